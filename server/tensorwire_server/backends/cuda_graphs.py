"""Replays runs of our own kernels as CUDA graphs. The caller makes the GPU current.

A capture runs nothing, and a graph is launched into the default stream like all other work. Other
threads go on meanwhile, which needs three things:

- The capturing stream is non-blocking. With any other, the default stream could not be used.
- The mode is the relaxed one, which forbids no thread to allocate or free, not even the capturing
  one, where the garbage collector may.
- Nobody waits for the whole device, which is an error during any capture. They wait for the stream.
"""

from __future__ import annotations

import logging
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from tensorwire_server.backends import cuda_compiler
from tensorwire_server.backends.base import NDArray

log = logging.getLogger(__name__)

MOST_CAPTURED = 2**15
"""Launches in all of one GPU's graphs. Clients decide which graphs exist, so there is a bound."""

_AT_ONCE = 128  # addresses that one launch stores
_FILL = f"""
struct Words {{ long long at[{_AT_ONCE}]; }};
extern "C" __global__ void run(long long* table, long long first, const Words words) {{
  table[first + threadIdx.x] = words.at[threadIdx.x];
}}
"""
# Each step reads what another block wrote in the step before, so another order changes the result.
_TRIAL = """
struct Words { long long source, target, factor; };
extern "C" __global__ void run(unsigned long long* const* table, const Words words) {
  const unsigned n = blockIdx.x * blockDim.x + threadIdx.x, last = gridDim.x * blockDim.x - 1;
  table[words.target][n] = table[words.source][last - n] * words.factor + n;
}
"""


@dataclass(eq=False, slots=True)
class Launch:
    """A kernel with all of its arguments, which it keeps alive."""

    kernel: Any
    grid: tuple[int]
    block: tuple[int]
    arguments: tuple[Any, ...]


class Table:
    """Addresses in device memory, through which a graph's kernels find the arrays of each call."""

    def __init__(self, length: int, fill: Any) -> None:
        self._array, self._length, self._fill = cupy.empty(length, np.int64), length, fill
        self._held: list[int] | None = None

    def launch(self, kernel: Any, blocks: int, threads: int, words: NDArray) -> Launch:
        """A launch of a kernel that takes the table and some words."""
        return Launch(kernel, (blocks,), (threads,), (self._array, words))

    def fill(self, addresses: list[int]) -> None:
        """Queue a change to as many of these as it has room for. One thread may call at a time."""
        if addresses == self._held:
            return
        self._held = None
        for first in range(0, self._length, _AT_ONCE):
            # As a kernel's argument they are copied at once, with no pinned buffer to keep.
            count, words = min(self._length - first, _AT_ONCE), np.zeros(_AT_ONCE, np.int64)
            words[:count] = addresses[first : first + count]
            arguments = self._array, np.int64(first), cuda_compiler.by_value(words)
            self._fill((1,), (count,), arguments)
        self._held = addresses


class _Run:
    """Queues some launches. It keeps them, since a graph holds neither its code nor its arrays."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._launches, self._graph = launches, None

    def __call__(self) -> None:
        if self._graph is not None:
            self._graph.launch()
            return
        for each in self._launches:
            each.kernel(each.grid, each.block, each.arguments)

    def capture(self) -> None:
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture(cupy.cuda.runtime.streamCaptureModeRelaxed)
            try:
                self()
            finally:
                graph = stream.end_capture()
        self._graph = graph


class Graphs:
    """One GPU's graphs. Making it tries a graph against plain launches."""

    def __init__(self, name: str) -> None:
        self._name, self._fill = name, cuda_compiler.loaded(_FILL)
        self._room, self._lock = MOST_CAPTURED, threading.RLock()
        self.why_off: str | None = None
        try:
            if not np.array_equal(self._trial(replayed=False), self._trial(replayed=True)):
                self.why_off = "a graph gave other results than plain launches"
        except Exception as error:  # noqa: BLE001 (whatever it is, plain launches remain)
            self.why_off = f"a trial failed with {type(error).__name__}: {error}"
        if self.why_off:
            log.warning("replay as CUDA graphs is off on %s: %s", name, self.why_off)

    def table(self, length: int) -> Table:
        """A new table, which must be filled before it is used."""
        return Table(length, self._fill)

    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        """A function that queues the launches: as a graph, if one can be had and is of use."""
        run, count = _Run(launches), len(launches)
        if self.why_off or count < 2 or not self._take(count):
            return run
        weakref.finalize(run, self._take, -count)
        try:
            run.capture()
        except RuntimeError as error:  # which all of CUDA's are
            log.warning("a capture failed on %s, so its kernels run singly: %s", self._name, error)
        return run

    def _take(self, count: int) -> bool:
        with self._lock:
            fits = count <= self._room
            self._room -= count * fits
            return fits

    def _trial(self, *, replayed: bool) -> list[int]:
        """Checksums of three calls on different arrays, among CuPy's kernels and with no wait."""
        table, kernel, size = self.table(2), cuda_compiler.loaded(_TRIAL), 4 * 64
        steps = (np.array([n % 2, 1 - n % 2, 2 * n + 3], np.int64) for n in range(6))
        run = _Run([table.launch(kernel, 4, 64, cuda_compiler.by_value(each)) for each in steps])
        if replayed:
            run.capture()
        weights, sums = cupy.arange(1, 2 * size, 2, dtype=np.uint64), []
        pairs = [(cupy.empty(size, np.uint64), cupy.empty(size, np.uint64)) for _ in range(3)]
        for number, pair in enumerate(pairs):
            cupy.add(weights, np.uint64(number), out=pair[0])
            table.fill([each.data.ptr for each in pair])
            run()
            sums.append((pair[0] * weights).sum())
        return [*map(int, sums)]
