"""`tw.benchmark`: the time of a function, with its results computed and waited for.

Ops are queued, so a clock around a call measures only the queuing. Nor is a wait after the call
enough, since the server skips work whose result has been dropped by then.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from tensorwire._profile.holders import handles_in
from tensorwire._session.connect import default_session
from tensorwire._session.pending import THREAD
from tensorwire._session.recording import forbid_waiting
from tensorwire._session.session import Session
from tensorwire_api import errors

_LEAST_RUNS, _MOST_RUNS, _SECONDS = 5, 10_000, 1.0


@dataclass(frozen=True)
class Timing:
    """What `benchmark` has measured, in seconds a call. Each figure is a median of the runs."""

    seconds: float
    """From the call until its work had ended."""
    client_seconds: float
    """The part that this process spent in the function, apart from waiting for the server."""
    server_seconds: float
    """The part that the server spent on the work. It can overlap the client's."""
    first_seconds: float
    """The first call, which plans, traces and compiles. It is not one of the runs."""
    times: tuple[float, ...] = field(repr=False)
    """Each run's."""

    def __repr__(self) -> str:
        return f"<tensorwire timing: {_time(self.seconds)} a call>"

    def __str__(self) -> str:
        def share(seconds: float) -> str:
            return f"{_time(seconds)} ({seconds / self.seconds:.0%})"

        rest = max(self.seconds - self.client_seconds - self.server_seconds, 0)
        return (
            f"{_time(self.seconds)} a call, the median of {len(self.times):,} "
            f"({_time(min(self.times))} to {_time(max(self.times))}); "
            f"the first took {_time(self.first_seconds)}\n"
            f"client {share(self.client_seconds)}, server {share(self.server_seconds)}, "
            f"between them {share(rest)}"
        )


class _Run(NamedTuple):
    seconds: float
    client: float
    server: float
    gave_nothing: bool


def benchmark(f: Callable[..., Any], /, *args: Any, runs: int | None = None) -> Timing:
    """Time `f(*args)` with its results computed and waited for, print that, and return it.

    `f` must return what it computes, unless it writes it, since an unused result may be skipped.

    Args:
        f: The function. An error of its ops is raised.
        *args: Its arguments, the same at each call. Upload them first, or that is timed too.
        runs: How many calls to time, after a first one. By default a second's worth, or 5.
    """
    forbid_waiting()
    if not callable(f):
        raise errors.SignatureError(
            "benchmark: takes a function, not {type}; write benchmark(f, x), or use a lambda",
            type=type(f).__name__,
        )
    if runs is not None and not (hasattr(runs, "__index__") and operator.index(runs) > 0):
        raise errors.InvalidValueError("benchmark: runs is {value}, not a count", value=runs)
    stopwatch = _Stopwatch(f, args)
    first, timed = stopwatch.run(is_first=True), list[_Run]()
    ends = perf_counter() + _SECONDS
    while len(timed) < (runs or _LEAST_RUNS) or (
        runs is None and len(timed) < _MOST_RUNS and perf_counter() < ends
    ):
        timed.append(stopwatch.run())
    times, client, server, _ = zip(*timed, strict=True)
    timing = Timing(median(times), median(client), median(server), first.seconds, times)
    print(timing)
    if first.gave_nothing:
        print("The function returns nothing, so whatever it computes and drops may be skipped.")
    return timing


class _Stopwatch:
    """Times calls, in the sessions of their arguments and results, or else in the default."""

    def __init__(self, f: Callable[..., Any], args: Sequence[Any]) -> None:
        self._f, self._args = f, args
        self._busy: dict[Session, float] = {}
        """For each session that is watched, its time on the server when it was last waited for."""
        self._wait_for(_sessions_in(args) or [default_session()])

    def run(self, *, is_first: bool = False) -> _Run:
        """Time one call. The first shows which other sessions the results are in."""
        waited, began = THREAD.waited, perf_counter()
        result = self._f(*self._args)
        if is_first and (
            inspect.iscoroutine(result) or isinstance(result, Iterator | AsyncIterator)
        ):
            raise errors.SignatureError(
                "benchmark: the function gives a {type}, whose work would not run; give a plain "
                "function that returns its arrays",
                type=type(result).__name__,
            )
        client = perf_counter() - began - (THREAD.waited - waited)
        server = self._wait_for([*self._busy, *(_sessions_in(result) if is_first else ())])
        return _Run(perf_counter() - began, client, server, result is None)

    def _wait_for(self, sessions: Sequence[Session]) -> float:
        """The server's time for these sessions since they were last waited for."""
        seconds = 0.0
        for session in dict.fromkeys(sessions):
            session._require_recent("benchmark", session._has_reports)
            busy = session._synchronize([]).busy_seconds
            seconds += busy - self._busy.get(session, busy)
            self._busy[session] = busy
        return seconds


def _sessions_in(value: Any) -> list[Session]:
    return [each._spec.device.session for each in handles_in(value)]


def _time(seconds: float) -> str:
    """With three digits, or as many as its whole part has."""
    shown = float(f"{seconds:.3g}")  # which may round up into the next unit
    scale, unit = (1, "s") if shown >= 1 else (1e3, "ms") if shown >= 1e-3 else (1e6, "us")
    value = seconds * scale
    return f"{value:,.{(value < 99.95) + (value < 9.995)}f} {unit}"
