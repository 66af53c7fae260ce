"""The server's one lock, which threads get in the order in which they asked.

Small ops run under it, which makes them atomic at no cost an op. It is also faster than no lock:
many threads that each make short NumPy calls spend their time handing over the GIL.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def _closed_gate() -> threading.Lock:
    gate = threading.Lock()
    gate.acquire()
    return gate


class FairLock:
    """A first-come lock, with a condition to wait on."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._held = False
        self._sleepers: list[threading.Lock] = []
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

    def give_way(self) -> None:
        """Go to the back of the line."""
        self.__exit__()
        self.__enter__()

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Sleep without the lock until `ready`, which is tried after each `notify`."""
        while not ready():
            gate = _closed_gate()
            self._sleepers.append(gate)
            self.outside(gate.acquire)

    def notify(self) -> None:
        """Wake every thread that is in `wait_until`."""
        while self._sleepers:
            self._sleepers.pop().release()
