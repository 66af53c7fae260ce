"""Threads in which calls that wait run on behalf of coroutines.

A `ThreadPoolExecutor` would not do. It keeps each cancelled job, with its arguments, for as long as
its threads are stuck behind a dead server, and it makes the process wait for them at exit.
"""

from __future__ import annotations

import _thread
import asyncio
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from tensorwire._session import sites
from tensorwire._session.pending import Pending, SafeFuture

T = TypeVar("T")

AT_ONCE = 16
"""The awaitable calls that one session runs at once. The rest wait in line."""
_IDLE_SECONDS = 1.0


class Threads:
    """Runs calls in order of arrival, in a few threads that end after a second with none."""

    def __init__(self, most: int) -> None:
        self._most, self._running = most, 0
        self._line: OrderedDict[SafeFuture[Any], Callable[[], Any]] = OrderedDict()
        self._idle: list[Pending[None]] = []
        self._lock = threading.RLock()  # a finalizer may run in a thread that holds it

    async def run(self, call: Callable[[], T], tidy: Callable[[Future[T]], None]) -> T:
        """What the call gives. Its ops and errors count as those of the line that awaits this.

        If that is cancelled, a call that has not started never does. One that has runs to its end,
        and `tidy`, which must not wait, then gets the outcome.
        """
        future, borrow = SafeFuture[T](), sites.lend()

        def job() -> T:
            borrow()
            return call()

        with self._lock:
            if self._idle:
                self._idle.pop().give()
            elif self._running < self._most:
                _thread.start_new_thread(self._work, ())  # `Thread.start` would wait for it
                self._running += 1
            self._line[future] = job
        try:
            return await future
        except asyncio.CancelledError:
            with self._lock:
                has_started = self._line.pop(future, None) is None
            if has_started:
                future.add_done_callback(tidy)
            raise
        finally:
            del future  # or an error's traceback would keep it, and so itself, in a cycle

    def _work(self) -> None:
        while taken := self._take():
            taken[0].settle(taken[1])
            del taken  # which has the call's arrays

    def _take(self) -> tuple[SafeFuture[Any], Callable[[], Any]] | None:
        """The next job; or None, when none has come for a while and this thread is to end."""
        while True:
            with self._lock:
                if self._line:
                    return self._line.popitem(last=False)
                self._idle.append(bell := Pending[None]())
            bell.wait(_IDLE_SECONDS)
            with self._lock:
                if not bell.done:
                    self._idle.remove(bell)
                    self._running -= 1
                    return None
