"""The server's one lock, which threads get in the order in which they asked.

Small ops run under it, which makes them atomic at no cost an op. It is also faster than no lock:
many threads that each make short NumPy calls spend their time handing over the GIL.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from tensorwire_server import interrupts

T = TypeVar("T")

TURN_SECONDS = 0.001
"""How long a thread keeps the lock, between two ops, while others wait."""
MANY = 256
"""Tensors. Python that does something for each of more takes longer than a turn."""


def _closed_gate() -> threading.Lock:
    gate = threading.Lock()
    gate.acquire()
    return gate


class FairLock:
    """A first-come lock, with a condition to wait on."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._held = False
        self._sleepers: deque[threading.Lock] = deque()
        self.waiting: deque[threading.Lock] = deque()
        """Empty unless another thread wants a turn. Long holders look at it between ops."""

    def __enter__(self) -> None:
        with self._mutex:
            if not self._held:
                self._held = True
                return
            gate = _closed_gate()
            self.waiting.append(gate)
        gate.acquire()

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            if self.waiting:
                self.waiting.popleft().release()
            else:
                self._held = False

    def outside(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a slow function without the lock, and take a new turn afterwards."""
        self.__exit__()
        try:
            return function(*arguments)
        finally:
            self.__enter__()

    def outside_if(self, slow: bool, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that needs no lock. If it is quick, a new turn would cost more."""
        return self.outside(function, *arguments) if slow else function(*arguments)

    def paced(self, items: Iterable[T]) -> Iterator[T]:
        """The items, with a turn for other threads between two of them now and then."""
        turn_ends = time.monotonic() + TURN_SECONDS
        for item in items:
            yield item
            if self.waiting and time.monotonic() > turn_ends:
                self.give_way()
                turn_ends = time.monotonic() + TURN_SECONDS

    def give_way(self) -> None:
        """Go to the back of the line."""
        self.__exit__()
        self.__enter__()

    def wait_until(self, ready: Callable[[], object], every: float = -1) -> None:
        """Sleep without the lock until `ready`, or raise if the thread's work becomes unwanted.

        Both are tried after each `notify`, and if `every` is given, after that many seconds.
        """
        while not ready():
            self._sleepers.append(gate := _closed_gate())
            interrupts.THREAD.check()  # only now, since a `notify` can come without the lock
            if not ready():
                self.outside(gate.acquire, True, every)
                interrupts.THREAD.check()

    def notify(self) -> None:
        """Wake every thread that is in `wait_until`. This needs no lock, and never waits."""
        for _ in range(len(self._sleepers)):
            with contextlib.suppress(IndexError):  # another thread is waking them too
                self._sleepers.popleft().release()
