"""The NumPy back end."""

from __future__ import annotations

import ctypes
import platform
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import psutil

from tensorwire_api.limits import KIB, MIB
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server import processors
from tensorwire_server.backends.base import Device, Namespace, NDArray

CORES = processors.count()

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# NumPy aligns to 16 bytes, so BLAS's wide loads would straddle cache lines.
_CACHE_LINE, _ALIGNED_FROM = 64, 256 * KIB
_SHARE_FOR_TENSORS = 0.8  # the rest is for the process itself and for small working memory


def host_capacity() -> int:
    """The bytes that all CPU devices together may hold, inside the machine or the container."""
    stated = (path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists())
    limits = [psutil.virtual_memory().total, *(int(text) for text in stated if text != "max")]
    return int(min(limits) * _SHARE_FOR_TENSORS)


def tune_allocator() -> None:
    """Have glibc reuse freed blocks instead of mapping new ones. Call before any thread starts.

    Page faults otherwise cost a third of a transfer's time. With one arena, `trim` can give back
    what any thread freed.
    """
    if _GLIBC is not None:
        trim_threshold, top_pad, mmap_threshold, arena_max = -1, -2, -3, -8  # from malloc.h
        _GLIBC.mallopt(mmap_threshold, 32 * MIB)
        _GLIBC.mallopt(trim_threshold, 256 * MIB)
        _GLIBC.mallopt(top_pad, 64 * MIB)
        _GLIBC.mallopt(arena_max, 1)


class CpuDevice(Device):
    """Host memory. Each `cpu:N` is a memory space of its own, as a GPU is."""

    kind = "cpu"
    xp: ClassVar[Namespace] = np
    work_limit = 2**36

    def empty(self, spec: Tensor) -> NDArray:
        if spec.nbytes < _ALIGNED_FROM:
            return np.empty(spec.shape, spec.dtype)
        raw = np.empty(spec.nbytes + _CACHE_LINE, np.uint8)
        return np.ndarray(spec.shape, spec.dtype, raw, -raw.ctypes.data % _CACHE_LINE)

    def view(self, buffer: NDArray, spec: Tensor, offset: int) -> NDArray:
        if not spec.size:
            return self.empty(spec)
        return np.ndarray(spec.shape, spec.dtype, buffer, offset, spec.strides)

    def store(self, buffer: NDArray, offset: int, data: memoryview) -> None:
        # Through NumPy, which copies without the GIL.
        np.asarray(as_bytes(buffer))[offset : offset + len(data)] = np.asarray(data)

    def fetch(self, array: NDArray) -> np.ndarray[Any, Any]:
        return np.asarray(array, order="C")

    def reaches(self, other: Device) -> bool:
        return other is self or other.kind != "cpu"

    def facts(self) -> dict[str, Any]:
        return {"model": platform.machine(), "multiprocessors": CORES}

    def trim(self) -> None:
        if _GLIBC is not None:
            _GLIBC.malloc_trim(0)
