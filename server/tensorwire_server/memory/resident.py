"""Keeps the host memory that the process really holds close to what its tensors are charged.

The allocator keeps freed blocks for reuse, which is fast, but a later tensor of another size may
fit none of them. So the process is measured each time that enough has been charged for it to reach
its ceiling. Freed pages are then given back if need be. If small tensors lie so scattered that they
keep those pages in use, they are first moved together. The caller holds the server's lock.
"""

from __future__ import annotations

import logging
import mmap
from collections.abc import Callable, Iterable

import numpy as np
import psutil

from tensorwire_api.limits import KIB, MIB
from tensorwire_server.backends.base import Device
from tensorwire_server.memory.storage import Storage

log = logging.getLogger(__name__)

BOOKKEEPING_BYTES = 640
"""What a tensor takes beside its elements."""
_LEAST_SLACK = 32 * MIB
_MOVED_BELOW = 128 * KIB  # the pages at the two ends of a larger buffer are under 7% of it
_SLAB_BYTES, _ALIGNMENT = MIB, 16
_SLABS_A_TRIM = 16


class Resident:
    """The `review` of the pool that all CPU devices share."""

    def __init__(
        self,
        host: Device,
        limit: int,
        count_tensors: Callable[[], int],
        storages: Callable[[], Iterable[Storage]],
    ) -> None:
        self._trim, self._pool, self._limit = host.trim, host.pool, limit
        self._count_tensors, self._storages = count_tensors, storages
        self._slack = max(limit // 8, _LEAST_SLACK)
        self._process = psutil.Process()
        self._idle = self._process.memory_info().rss
        self._immovable = 0
        """The excess that the last move could do nothing about, such as compiled code."""

    def review(self, size: int) -> int:
        """Make room for `size` more bytes, and say how many may follow before the next look."""
        room = self._limit + self._slack - self._pool.used - size
        # All that is resident may be freed memory, since a new buffer's pages can be untouched.
        if (credit := room - self._grown()) >= self._slack:
            return min(credit, 2 * self._slack)  # a library may be loaded before the next look
        self._trim()
        excess = self._excess()
        self._immovable = min(self._immovable, excess)
        if excess - self._immovable > max(room - self._slack, self._slack // 2):
            self._move_together()
            self._immovable = self._excess()
            log.info(
                "moved small tensors together: %d MiB freed", (excess - self._immovable) // MIB
            )
        return min(max(room - self._excess(), self._slack // 4), 2 * self._slack)

    def _grown(self) -> int:
        return self._process.memory_info().rss - self._idle

    def _excess(self) -> int:
        return max(self._grown() - self._pool.used - BOOKKEEPING_BYTES * self._count_tensors(), 0)

    def _move_together(self) -> None:
        """Copy each small buffer that no kernel or download is using into slabs, with no gaps."""
        movable = {x: None for x in self._storages() if 0 < x.spec.nbytes < _MOVED_BELOW}
        places, slab, end = [], None, _SLAB_BYTES
        # Every new array is made before an old one is freed, or it would settle in that one's page.
        for storage in (each for each in movable if not (each.claims or each.pins)):
            for device in (each for each in storage.buffers if each.kind == "cpu"):
                spec = storage.spec
                if end + spec.nbytes > _SLAB_BYTES:
                    slab, end = np.frombuffer(mmap.mmap(-1, _SLAB_BYTES), np.uint8), 0
                places.append((storage, device, np.ndarray(spec.shape, spec.dtype, slab, end), end))
                end += -(-spec.nbytes // _ALIGNMENT) * _ALIGNMENT
        slabs = 0
        for storage, device, new, offset in places:
            new[...] = storage.buffers[device]
            storage.buffers[device] = new
            slabs += not offset
            if not offset and not slabs % _SLABS_A_TRIM:
                self._trim()
        del places, movable
        self._trim()
