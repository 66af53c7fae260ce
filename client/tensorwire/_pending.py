"""Waiting that Ctrl-C cannot damage.

An interrupt inside `threading.Condition`, and so inside `Event`, `Future` or a gRPC call, can leave
its lock held for ever. So users' threads wait only on plain locks, and never call gRPC for long.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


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
        try:
            outcome.give(function(*arguments))
        except Exception as error:  # noqa: BLE001 (raised again by `take`)
            outcome.give(error=error)

    threading.Thread(target=run, name="tensorwire", daemon=True).start()
    return outcome
