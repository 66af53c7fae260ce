"""The calls that wait for one function, and which of them run together.

There is no thread here, and no timer. The caller at the head of the line runs the next batch
itself, with the rows of those behind it, so a lone call is not delayed. Callers wait without the
server's lock, and each is woken by itself.
"""

from __future__ import annotations

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorwire_api import errors, limits
from tensorwire_server import interrupts

_LOOK_SECONDS = 0.05  # how soon a caller that has left gives up its place
_RETRY_SECONDS = 0.1


class Ticket:
    """One call."""

    def __init__(self, rows: int, inline_bytes: int, arguments: Any, results: Any) -> None:
        self.rows, self.inline_bytes = rows, inline_bytes
        self.arguments, self.results = arguments, results
        self.check = interrupts.THREAD.check
        self.done = 0
        """How many of its rows have their results."""
        self.error: errors.Error | None = None
        self.alone = False
        """Set once a batch that it shared has failed, to find out whose fault that was."""
        self.most_rows = limits.ROWS.value
        """Of a batch that it leads. It falls when memory is short."""
        self.bell: queue.SimpleQueue[None] = queue.SimpleQueue()

    def why_gone(self) -> errors.Error | None:
        """The error that says that its caller has left, if it has."""
        try:
            self.check()
        except errors.Error as error:
            return errors.reworded(error)
        return None


class Batch(NamedTuple):
    """The next rows of some calls, to be padded up to `size`."""

    parts: list[tuple[Ticket, int]]
    """Each call, with how many of its rows."""
    size: int


class Line:
    """First come, first served, except that a long call goes to the back after each batch."""

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        """A batch has one of these rising `sizes`, from 1. Up to `width` batches run at once."""
        self._sizes, self._free = sizes, width
        self._lock = threading.Lock()
        self._waiting: deque[Ticket] = deque()
        self._calls = self._bytes = 0

    def pass_through(self, ticket: Ticket, run: Callable[[Batch], None]) -> None:
        """Return when all of a call's rows have been run, by this thread or others; or raise."""
        if not ticket.rows:
            return
        with self._lock:
            limits.WAITING_CALLS.check(self._calls + 1, retry_after=_RETRY_SECONDS)
            limits.WAITING_BYTES.check(
                self._bytes + ticket.inline_bytes, retry_after=_RETRY_SECONDS
            )
            self._calls, self._bytes = self._calls + 1, self._bytes + ticket.inline_bytes
            self._waiting.append(ticket)
        try:
            while batch := self._await_turn(ticket):
                try:
                    run(batch)
                except errors.Error as error:
                    self._end(batch, errors.reworded(error))
                else:
                    self._end(batch, None)
        finally:
            with self._lock:
                self._calls, self._bytes = self._calls - 1, self._bytes - ticket.inline_bytes
        if ticket.error is not None:
            raise errors.reworded(ticket.error)

    def _await_turn(self, ticket: Ticket) -> Batch | None:
        while True:
            with self._lock:
                if ticket.error is not None or ticket.done == ticket.rows:
                    return None
                if ticket in self._waiting:  # and otherwise another thread is running its rows
                    if error := ticket.why_gone():
                        self._waiting.remove(ticket)
                        self._wake_head()
                        ticket.error = error
                        return None
                    if self._free and self._waiting[0] is ticket:
                        return self._take()
            with contextlib.suppress(queue.Empty):
                ticket.bell.get(timeout=_LOOK_SECONDS)

    def _take(self) -> Batch:
        head, *others = self._waiting
        if head.alone or len(self._sizes) == 1:
            others = []
        members = [head, *(each for each in others if not (each.alone or each.why_gone()))]
        sizes = [size for size in self._sizes if size <= head.most_rows]
        rows = sum(each.rows - each.done for each in members)
        # Padding is fine up to twice the rows. Past that, a second batch costs less.
        room = size = next(
            (size for size in sizes if rows <= size <= 2 * rows),
            max(size for size in sizes if size <= rows),
        )
        parts = []
        for each in members:
            if count := min(each.rows - each.done, room):
                self._waiting.remove(each)
                parts.append((each, count))
                room -= count
        self._free -= 1
        self._wake_head()
        return Batch(parts, size)

    def _end(self, batch: Batch, error: errors.Error | None) -> None:
        with self._lock:
            self._free += 1
            again = []
            for ticket, count in batch.parts:
                if error is None:
                    ticket.done += count
                    self._waiting.extend([ticket] * (ticket.done < ticket.rows))
                elif isinstance(error, errors.AllocationError) and batch.size > 1:
                    ticket.most_rows = batch.size - 1
                    again.append(ticket)
                elif len(batch.parts) > 1:
                    ticket.alone = True
                    again.append(ticket)
                else:
                    ticket.error = error
            self._waiting.extendleft(reversed(again))
            self._wake_head()
            for ticket, _ in batch.parts[1:]:
                ticket.bell.put(None)

    def _wake_head(self) -> None:
        if self._waiting and self._free:
            self._waiting[0].bell.put(None)
