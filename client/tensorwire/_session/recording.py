"""Which threads are tracing a function for `jit`, as the layers below `_jit` need to know.

While a thread traces, its ops go to its recorder instead of a queue, and it may not wait for the
server. Other threads go on as ever.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from tensorwire._session import sites
from tensorwire_api import errors

RECORDERS: list[Any] = []
"""Those of all threads. Hot paths look here first, which is quicker than `current`."""


class _Thread(threading.local):
    recorder: Any = None


THREAD = _Thread()


def current() -> Any:
    """This thread's `Recorder`, or None."""
    return THREAD.recorder


@contextlib.contextmanager
def using(recorder: Any) -> Iterator[None]:
    """Send this thread's ops to a recorder; with None, to their sessions."""
    before, THREAD.recorder = THREAD.recorder, recorder
    try:
        yield
    finally:
        THREAD.recorder = before


def refusal(reason: str | errors.Error) -> errors.Error:
    """A `TraceError` that names the user's line."""
    error = errors.TraceError(reason) if isinstance(reason, str) else reason
    return sites.located(error, sites.here(1))


def forbid_waiting() -> None:
    """Raise if this thread is tracing."""
    if RECORDERS and THREAD.recorder is not None:
        raise refusal(
            "a function that is being traced cannot read a value or wait for the server; use "
            "tw.cond or tw.where in place of `if`, use tw.while_loop in place of `while`, or "
            "return the array and read it outside. NumPy's arrays, lists, `math`, `max` and `and` "
            "read too: use tw.asarray, tw.zeros, tw.stack, tw's functions and `&`"
        )
