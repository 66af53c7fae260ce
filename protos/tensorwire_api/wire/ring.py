"""Moving bytes through a ring of slots in shared memory, as either end does it.

The sender fills the slots in turn, and announces each. The receiver empties it, and says so. So the
two copies overlap, and each slot belongs to one end at a time. See `SharedTransfer` in the service.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorwire_api.errors import IncompleteTransferError, InvalidValueError


class End(NamedTuple):
    """One end's view of the ring, and its line to the other end."""

    slots: NDArray[np.uint8]
    """A row for each slot."""
    tell: Callable[[int], Any]
    heard: Iterator[int]

    def send(self, chunks: Iterator[memoryview]) -> None:
        """Send chunks, none larger than a slot, and wait until all have been taken."""
        count, room = self.slots.shape
        turn = used = 0
        for chunk in chunks:
            if used + len(chunk) > room:
                self.tell(used)
                turn, used = turn + 1, 0
                if turn >= count:
                    self._await_slot()
            # Through NumPy, which copies without the GIL.
            self.slots[turn % count, used : used + len(chunk)] = np.asarray(chunk)
            used += len(chunk)
        if used:
            self.tell(used)
            for _ in range(min(turn + 1, count)):
                self._await_slot()

    def receive(self) -> Iterator[memoryview]:
        """The filled part of each slot, which is the caller's until it asks for the next."""
        count, room = self.slots.shape
        for turn, size in enumerate(self.heard):
            if not 0 < size <= room:
                raise InvalidValueError(
                    "a slot holds from 1 to {limit} bytes, not {size}", limit=room, size=size
                )
            yield self.slots[turn % count, :size].data
            self.tell(size)

    def _await_slot(self) -> None:
        if next(self.heard, None) is None:
            raise IncompleteTransferError("the transfer ended before every slot had been emptied")
