"""Moves bytes between the host and one GPU through pinned buffers of a fixed size.

CuPy's own pool of pinned memory grows with the largest transfer, and never shrinks. The caller
makes the GPU current.
"""

from __future__ import annotations

import threading
from typing import Any

import cupy
import numpy as np

from tensorwire_api.limits import MIB
from tensorwire_api.wire.chunks import as_bytes, blocks
from tensorwire_server.backends.base import NDArray

BUFFER_BYTES = 8 * MIB


class _Pinned:
    """A pinned buffer, and an event to mark the last copy that uses it."""

    def __init__(self) -> None:
        self.data = np.frombuffer(cupy.cuda.alloc_pinned_memory(BUFFER_BYTES), "u1", BUFFER_BYTES)
        self.address: int = self.data.ctypes.data
        self.copied = cupy.cuda.Event(disable_timing=True)


class Uploads:
    """Fills one buffer while the GPU reads the other, so an upload seldom waits for a kernel."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._filling, self._draining = _Pinned(), _Pinned()
        self._taken = 0

    def store(self, target: Any, data: memoryview) -> None:
        """Queue a copy to a device pointer. The caller may reuse `data` at once."""
        host, done = np.asarray(data), 0
        with self._lock:
            while done < len(host):
                if self._taken == BUFFER_BYTES:
                    self._filling.copied.record()
                    self._draining.copied.synchronize()
                    self._filling, self._draining, self._taken = self._draining, self._filling, 0
                start, size = self._taken, min(len(host) - done, BUFFER_BYTES - self._taken)
                self._filling.data[start : start + size] = host[done : done + size]
                (target + done).copy_from_host_async(self._filling.address + start, size)
                self._taken += size
                done += size


class Downloads:
    """Reads an array a block at a time, so that packing a view takes little device memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._buffer = _Pinned()

    def fetch(self, array: NDArray) -> np.ndarray[Any, Any]:
        """The array's values after all kernels queued so far, in C order."""
        host, buffer = np.empty(array.shape, array.dtype), self._buffer
        flat, done = np.asarray(as_bytes(host)), 0
        for block in blocks(array.shape, array.itemsize, BUFFER_BYTES):
            packed = cupy.ascontiguousarray(array[block])
            with self._lock:
                packed.data.copy_to_host_async(buffer.address, packed.nbytes)
                buffer.copied.record()
                buffer.copied.synchronize()
                flat[done : done + packed.nbytes] = buffer.data[: packed.nbytes]
            done += packed.nbytes
        return host
