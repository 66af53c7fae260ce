"""Waiting that Ctrl-C cannot damage.

An interrupt inside `threading.Condition`, and so inside `Event`, `Future` or a gRPC call, can leave
its lock held for ever. So users' threads wait only on plain locks, and never call gRPC for long.
"""

from __future__ import annotations

import _thread
import contextlib
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 1.0


class _Thread(threading.local):
    does_io = False
    """Whether a session's messages need this thread. A user's finalizer, which the collector
    can run in it, must then not wait for the server."""


THREAD = _Thread()


class Pending(Generic[T]):
    """A value or an exception that one thread gives, once, and one other waits for."""

    __slots__ = ("_error", "_gate", "_value", "done")

    def __init__(self) -> None:
        self.done = False
        self._value: Any = None
        self._error: BaseException | None = None
        self._gate = threading.Lock()
        self._gate.acquire()

    def give(self, value: T | None = None, error: BaseException | None = None) -> None:
        """End the wait."""
        self._value, self._error, self.done = value, error, True
        self._gate.release()

    def wait(self, timeout: float | None = None) -> bool:
        """Whether it has been given, after waiting up to `timeout` seconds for that."""
        return self.done or self._gate.acquire(timeout=-1 if timeout is None else timeout)

    def take(self) -> T:
        """What was given. An exception is raised, and not kept, since it refers to this frame."""
        if self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None
        value: T = self._value
        return value


def in_thread(function: Callable[..., T], *arguments: Any) -> Pending[T]:
    """Call a function in a daemon thread, where no interrupt can reach it."""
    outcome: Pending[T] = Pending()

    def run() -> None:
        THREAD.does_io = True
        try:
            outcome.give(function(*arguments))
        except Exception as error:  # noqa: BLE001 (raised again by `take`)
            outcome.give(error=error)

    def start() -> None:
        try:
            threading.Thread(target=run, name="tensorwire", daemon=True).start()
        except RuntimeError as error:  # the system has no more threads to give
            outcome.give(error=error)

    # `Thread.start` waits on an `Event`, so a bare thread calls it. The function does not run in
    # that one, since gRPC would register it with `threading`, which would then list it for ever.
    _thread.start_new_thread(start, ())
    return outcome


class Worker:
    """Runs jobs in order, in a daemon thread that exists only while there have lately been some."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.RLock()  # a finalizer may run in a thread that holds it
        self._thread: int | None = None

    def submit(self, job: Callable[[], None]) -> None:
        """Queue a job, which must not raise."""
        with self._lock:
            if self._thread is None:
                # Not `Thread.start`, which waits for an `Event`.
                self._thread = _thread.start_new_thread(self._run, ())
            self._jobs.put(job)

    def finish(self) -> None:
        """Wait for the jobs so far, unless this is one of them."""
        if self._thread not in (None, threading.get_ident()):
            reached: Pending[None] = Pending()
            self.submit(reached.give)
            reached.wait()

    def _run(self) -> None:
        while True:
            with self._lock:
                if self._thread != threading.get_ident():  # an interrupt came as it was started
                    return
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except queue.Empty:
                with self._lock:
                    if self._jobs.empty():
                        self._thread = None
            except BaseException:  # noqa: BLE001 (from a future's callback; others still wait)
                pass


class _Guard(_thread.RLock):  # type: ignore[misc]
    """Stands in for a future's `Condition`. It is entered and left in C, and never waits."""

    def __init__(self) -> None:
        self.waiters: list[Pending[None]] = []

    def wait(self, timeout: float | None) -> None:
        """`SafeFuture` has waited already."""

    def notify_all(self) -> None:
        while self.waiters:
            self.waiters.pop().give()


class SafeFuture(Future[T]):
    """A future that is running from the start, and whose waits Ctrl-C cannot damage."""

    def __init__(self) -> None:
        super().__init__()
        self._guard = self._condition = _Guard()  # type: ignore[assignment]
        self.set_running_or_notify_cancel()

    def settle(self, function: Callable[..., T], *arguments: Any) -> None:
        """Finish with what the function returns or raises."""
        try:
            value = function(*arguments)
        except Exception as error:  # noqa: BLE001 (raised again by `result`)
            self.set_exception(error)
        else:
            self.set_result(value)

    def result(self, timeout: float | None = None) -> T:
        """The value, after waiting up to `timeout` seconds for it."""
        self._await(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """The error or None, after waiting up to `timeout` seconds for the outcome."""
        self._await(timeout)
        return super().exception(0)

    def _await(self, timeout: float | None) -> None:
        waiter: Pending[None] = Pending()
        with self._guard:
            if self.done():
                return
            self._guard.waiters.append(waiter)
        if not waiter.wait(timeout and max(timeout, 0)):
            with self._guard, contextlib.suppress(ValueError):
                self._guard.waiters.remove(waiter)
