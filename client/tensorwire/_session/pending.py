"""Waiting that Ctrl-C cannot damage.

An interrupt inside `threading.Condition`, and so inside `Event`, `Future` or a gRPC call, can leave
its lock held for ever. So users' threads wait only on plain locks, and never call gRPC for long.
A coroutine waits on a `LoopWaiter`, which leaves its event loop free.
"""

from __future__ import annotations

import _thread
import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from time import perf_counter
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 1.0


class _Thread(threading.local):
    does_io = False
    """Whether a session's messages need this thread. A user's finalizer, which the collector
    can run in it, must then not wait for the server."""
    waited = 0.0
    """The seconds for which this thread has waited so far."""
    awaits = False
    """Whether a coroutine in this thread has awaited anything of the SDK's."""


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
        if self.done:
            return True
        began = perf_counter()
        given = self._gate.acquire(timeout=-1 if timeout is None else timeout)
        THREAD.waited += perf_counter() - began
        return given

    def take(self) -> T:
        """What was given. An exception is raised, and not kept, since it refers to this frame."""
        if self._error is not None:
            try:
                raise self._error
            finally:
                self._error = None
        value: T = self._value
        return value


class LoopWaiter:
    """One wait of a coroutine, which any thread can end."""

    __slots__ = ("_woken",)

    def __init__(self) -> None:
        self._woken: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        THREAD.awaits = True

    def give(self) -> None:
        """End the wait."""
        with contextlib.suppress(RuntimeError):  # the loop has been closed
            self._woken.get_loop().call_soon_threadsafe(self._wake, True)

    async def wait(self, timeout: float | None = None) -> bool:
        """Whether it has been given, after waiting up to `timeout` seconds for that."""
        timer = timeout and self._woken.get_loop().call_later(timeout, self._wake, False)
        try:
            return await self._woken
        finally:
            if timer:
                timer.cancel()

    def _wake(self, given: bool) -> None:
        if not self._woken.done():
            self._woken.set_result(given)


def in_event_loop() -> bool:
    """Whether an event loop runs in this thread, as it does for every cell of a notebook."""
    return asyncio._get_running_loop() is not None


def serves_loop() -> bool:
    """Whether the caller is an event loop that awaits the SDK, and so expects no other wait."""
    return THREAD.awaits and in_event_loop()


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
        self.waiters: dict[Pending[None] | LoopWaiter, None] = {}

    def wait(self, timeout: float | None) -> None:
        """`SafeFuture` has waited already."""

    def notify_all(self) -> None:
        while self.waiters:
            self.waiters.popitem()[0].give()


class SafeFuture(Future[T]):
    """A future that is running from the start, and whose waits Ctrl-C cannot damage.

    It can be awaited too, by any number of coroutines. Cancelling one ends only its wait.
    """

    def __init__(self, abandoned: set[Future[T]] | None = None) -> None:
        """The future is in `abandoned` from when an await of it is cancelled until it is done."""
        super().__init__()
        self._abandoned = abandoned
        self._guard = self._condition = _Guard()  # type: ignore[assignment]
        self.set_running_or_notify_cancel()

    def settle(self, function: Callable[..., T], *arguments: Any) -> None:
        """Finish with what the function returns or raises."""
        try:
            value = function(*arguments)
        except Exception as error:  # noqa: BLE001 (raised again by `result`)
            self.set_exception(error)
            del self  # or the traceback would keep the future, and so itself, in a cycle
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

    def __await__(self) -> Generator[Any, None, T]:
        if self._enlist(waiter := LoopWaiter()):
            try:
                yield from waiter.wait().__await__()
            except asyncio.CancelledError:
                self._dismiss(waiter)
                if self._abandoned is not None and self not in self._abandoned:
                    self._abandoned.add(self)
                    self.add_done_callback(self._abandoned.discard)
                raise
        try:
            return super().result(0)
        finally:
            del self  # or an error's traceback would keep the future, and so itself, in a cycle

    def _await(self, timeout: float | None) -> None:
        waiter: Pending[None] = Pending()
        if self._enlist(waiter) and not waiter.wait(timeout and max(timeout, 0)):
            self._dismiss(waiter)

    def _enlist(self, waiter: Pending[None] | LoopWaiter) -> bool:
        """Have the outcome wake a waiter; or give False, if it has come already."""
        with self._guard:
            if self.done():
                return False
            self._guard.waiters[waiter] = None
            return True

    def _dismiss(self, waiter: Pending[None] | LoopWaiter) -> None:
        with self._guard:
            self._guard.waiters.pop(waiter, None)
