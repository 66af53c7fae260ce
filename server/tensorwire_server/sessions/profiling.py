"""A session's profile: the time, ops and memory of each place in its client's program.

The interpreter only notes when each op starts, which also ends the one before it. Those notes are
added up later, many at a time. A GPU runs behind the host, so there a note holds an event.
"""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter, sub
from time import perf_counter
from typing import Any

from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.backends.base import Device
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.sessions.traces import Trace

_MOST_NOTES, _MOST_SITES, _MOST_SPANS = 1024, 50_000, 20_000
_AN_OP = 1000  # element steps that take as long as starting an op
# A step of these takes about as long as this many additions. Other ops declare their own work.
_SLOW_STEP = 12
_is_slow = re.compile(
    r"a?(sin|cos|tan)h?|atan2|exp.*|log(?!ical).*|(float_)?pow.*|hypot|cbrt|remainder|fmod|floor_divide"
    r"|gcd|lcm|nn\..*"
).fullmatch


class Meter(Account):
    """Stands for an identity's account in one session's ops, so that it sees only their memory."""

    __slots__ = ("_account", "_device", "gpus", "peak")

    def __init__(self, account: Account, devices: Iterable[Device]) -> None:
        super().__init__(None)
        self._account, self.peak = account, 0
        self._device: Device | None = None  # that of the last charge
        self.gpus = [each for each in devices if each.kind != "cpu"]
        """Those that the session has used. It only grows."""

    def charge(self, device: Device, size: int) -> None:
        """As the account does."""
        self._account.charge(device, size)
        self.used = used = self.used + size
        if used > self.peak:
            self.peak = used
        if device is not self._device:
            self._device = device
            self.gpus += [device] * (device.kind != "cpu" and device not in self.gpus)

    def refund(self, device: Device, size: int) -> None:
        """As the account does."""
        self._account.refund(device, size)
        self.used -= size

    def has_room(self, device: Device, size: int) -> bool:
        """As the account does."""
        return self._account.has_room(device, size)


class Profiler:
    """One profile, as it grows. The caller holds the server's lock."""

    def __init__(self, meter: Meter, lock: FairLock) -> None:
        self.meter, self._lock, self._began = meter, lock, perf_counter()
        self.seconds = 0.0
        """The time of the ops that have been added up."""
        #: Four items a note: what starts, its site, the time, and the peak since the note before.
        self._notes: list[Any] = []
        self._stamps: list[Any] = []
        """The GPUs' stamps for each note, from the first at which the session had used one."""
        self._sites: dict[int, list[Any]] = defaultdict(lambda: [0, 0.0, 0])
        self._traces: dict[Trace, list[Any]] = defaultdict(lambda: [0, 0.0, 0])
        self._spans: list[tuple[float, float, int, Any]] = []
        self._shortest_span = 0.0

    def note(self, what: Any, site: int) -> None:
        """An op of that name starts. With None, the session stops running for now."""
        meter = self.meter
        self._notes += what, site, perf_counter(), meter.peak
        meter.peak = meter.used
        if meter.gpus:
            self._stamps.append([each.stamp() for each in meter.gpus])

    def was_trace(self, trace: Trace) -> None:
        """The op that was noted last turned out to start a whole graph."""
        self._notes[-4] = trace

    def repeated(self, site: int, count: int) -> None:
        """The call that was noted last stood for that many more."""
        self._totals(site)[0] += count

    def pause(self, *, add_up: bool = False) -> None:
        """End the last op's time. With `add_up`, this waits for the GPUs."""
        self.note(None, 0)
        if add_up or len(self._notes) > 4 * _MOST_NOTES:
            notes, stamps, self._notes, self._stamps = self._notes, self._stamps, [], []
            self._lock.outside_if(bool(stamps) or len(notes) > 1024, self._add_up, notes, stamps)

    def _totals(self, site: int) -> list[Any]:
        return self._sites[site if site in self._sites or len(self._sites) < _MOST_SITES else 0]

    def _add_up(self, notes: list[Any], stamps: list[Any]) -> None:
        starts, spans, shortest = notes[2::4], self._spans, self._shortest_span
        times = [*map(sub, starts[1:], starts)]
        if stamps:  # a GPU that has nothing to do keeps pace with the host, so its time serves
            pairs = itertools.pairwise(stamps)
            times[len(starts) - len(stamps) :] = (
                max(map(_between, self.meter.gpus, *x)) for x in pairs
            )
        sites, total = self._sites, 0.0
        for what, site, start, seconds, peak in zip(
            notes[::4], notes[1::4], starts, times, notes[7::4], strict=False
        ):
            if type(what) is str:
                totals = sites.get(site) or self._totals(site)
            elif what is None:
                continue
            else:
                totals, what = self._traces[what], what.costs
            totals[0] += 1
            totals[1] += seconds
            total += seconds
            if peak > totals[2]:
                totals[2] = peak
            if seconds > shortest:
                spans.append((seconds, start, site, what))
        self.seconds += total
        if len(spans) > _MOST_SPANS:
            # The bar rises well past the median, or a loop of like ops would fill the list again.
            spans.sort(key=itemgetter(0), reverse=True)
            del spans[_MOST_SPANS // 2 :]
            self._shortest_span = 2 * spans[-1][0]
        if len(self._traces) > 256:  # or they would outlive their cache
            self._share_out()

    def _share_out(self) -> None:
        while self._traces:
            trace, (runs, seconds, peak) = self._traces.popitem()
            whole = sum(map(_weight, trace.costs))
            for cost in trace.costs:
                totals = self._totals(cost[0])
                totals[:] = (
                    totals[0] + runs,
                    totals[1] + seconds * _weight(cost) / whole,
                    max(totals[2], peak),
                )

    def report(self) -> pb.ProfileReport:
        """All that has been added up. This needs no lock."""
        self._share_out()
        report, free_at = pb.ProfileReport(), self._began
        for site, (ops, seconds, peak) in self._sites.items():
            report.sites.add(site=site, ops=ops, seconds=seconds, peak_bytes=peak)
        graphs: dict[int, tuple[int, str]] = {}
        for seconds, start, site, name in sorted(self._spans, key=itemgetter(1)):
            if type(name) is not str:
                if id(name) not in graphs:
                    site, op, _ = max(name, key=_weight)
                    graphs[id(name)] = site, f"{op} and {len(name) - 1} more" if name[1:] else op
                site, name = graphs[id(name)]
            start = max(start, free_at)  # a GPU starts a kernel when the one before has ended
            report.spans.add(site=site, name=name[:64], start=start - self._began, seconds=seconds)
            free_at = start + seconds
        return report


def _between(device: Device, first: Any, second: Any) -> float:
    return device.seconds_between(first, second)


def _weight(cost: tuple[int, str, int]) -> int:
    _, op, work = cost
    return _AN_OP + work * (_SLOW_STEP if _is_slow(op) else 1)
