"""A schedule as a table of int64, which one native loop walks with the GIL released.

Each entry has a kind, the distance to the entry that follows it, and then:

- A kernel's address: the length of the nest's `axis`, and its words.
- `_GROUP`: rows; rows a tile; tiles; whether to use threads; the place and the size of a thread's
  scratch; tiles between two pauses. Then comes an entry for each nest, with the length of one row
  in place of its axis's.
- `_BRANCH`: the slot and offset of a bool. If that is true, the entry right behind follows instead.
- `_JUMP`: the fuel that it takes.
- `_HOST`: nothing, and Python goes on.
"""

from __future__ import annotations

import ctypes
import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorwire_server.backends.base import NDArray
from tensorwire_server.compiler.codegen.frames import Frame, addresses, index_error
from tensorwire_server.compiler.codegen.llvm import THREADS, loader, products
from tensorwire_server.compiler.codegen.llvm.walker import POOL, PRODUCT, walk
from tensorwire_server.compiler.codegen.signatures import (
    FAILED_CHECK,
    FAILED_INDEX,
    FUEL,
    PROGRESS,
    SLOTS,
    Kernels,
    split,
)
from tensorwire_server.compiler.nests.ir import (
    Block,
    Check,
    Group,
    LibraryCall,
    Nest,
    Repeat,
)

_HOST, _JUMP, _BRANCH, _GROUP = range(4)
# Fuel counts instructions on elements. A tank lasts a few milliseconds.
_TANK, _LAUNCH, _LIBRARY_CALL = 2**23, 64, 2**15
_BY_BLAS = 4  # for each of a product's element steps
_STRAIGHT = 2**28  # between two pauses where there is no loop
_pointer_at = ctypes.c_size_t.from_address
_DATA = object.__basicsize__  # in NumPy's C API, an array's first field is its data's address


def _address(x: NDArray) -> int:
    """`x.ctypes.data`, in an eighth of the time."""
    return _pointer_at(id(x) + _DATA).value


class Table:
    """An `Executable` for the CPU."""

    def __init__(self, body: Block, stop: Callable[[], None]) -> None:
        self._words, self._checks = array("q"), list[Check]()
        self._kernels = Kernels(loader.compiled, stop)
        self._calls: dict[int, LibraryCall] = {}
        self._add(body)
        self._end = self._entry(_HOST)
        self._start, self.kernels = self._words.buffer_info()[0], len(self._kernels)

    def run(self, frame: Frame) -> Iterator[bool]:
        """Do one call."""
        place, words, paused = 0, self._words, True
        while True:
            if paused:
                state = array("q", (0, 0, _TANK, 0, *addresses(frame, _address)))
            place = walk(self._start, state.buffer_info()[0], place, POOL)
            if state[FAILED_CHECK]:
                raise index_error(self._checks[state[FAILED_CHECK] - 1], state[FAILED_INDEX])
            if place == self._end:
                return
            if call := self._calls.get(place):
                frame.call(call)
            yield (paused := state[FUEL] < 0)
            place += 0 if state[PROGRESS] else words[place + 1]

    def launch(self, arrays: Sequence[NDArray], scalars: bytes) -> None:
        """Run a table that cannot fail or loop, on a slot for each array and one for `scalars`."""
        state = array("q", (0, 0, 0, 0, 0, *map(_address, arrays), 0))
        state.frombytes(scalars)
        frame, last = state.buffer_info()[0], SLOTS + 1 + len(arrays)
        state[last] = frame + 8 * (last + 1)
        place = 0
        while (place := walk(self._start, frame, place, POOL)) != self._end:
            place += 0 if state[PROGRESS] else self._words[place + 1]

    def _entry(self, kind: int, *rest: int) -> int:
        place = len(self._words)
        self._words.extend((kind, 2 + len(rest), *rest))
        return place

    def _follow(self, entry: int, place: int | None = None) -> None:
        self._words[entry + 1] = (len(self._words) if place is None else place) - entry

    def _add(self, block: Block) -> int:
        """Add a block's entries, and give the most fuel that one pass through them takes."""
        total = paused = 0
        for item in block:
            if type(item) is Nest:
                total += self._launch(item, 1)
            elif type(item) is Group:
                total += self._group(item)
            elif type(item) is LibraryCall:
                total += self._library_call(item)
            else:
                total += self._region(item)
            if total > paused + _STRAIGHT:
                self._entry(_HOST)
                paused = total
        return min(total, _TANK + 1)

    def _launch(self, nest: Nest, rows: int) -> int:
        signature, words = split(nest, self._checks)
        length = nest.shape[signature.axis] // rows if signature.axis >= 0 else 1
        self._entry(self._kernels[signature]["kernel"], length, *words)
        return _LAUNCH + math.prod(nest.shape) * len(nest.code)

    def _group(self, item: Group) -> int:
        nests, rows, tile, threaded, scratch = item
        tiles = -(-rows // tile)
        entry = self._entry(_GROUP, rows, tile, tiles, threaded, scratch.place, scratch.end, 0)
        cost = sum(self._launch(nest, rows) for nest in nests)
        self._words[entry + 8] = max(min(tiles * _STRAIGHT // cost, tiles), THREADS)
        self._follow(entry)
        return cost

    def _library_call(self, item: LibraryCall) -> int:
        if words := products.words_for(item):
            self._entry(PRODUCT, 1, *words)
            return _LAUNCH + _BY_BLAS * item.work
        self._calls[self._entry(_HOST)] = item
        return _LIBRARY_CALL + item.work

    def _region(self, item: Any) -> int:
        start, (buffer, offset, *_) = len(self._words), item.predicate
        cost = self._add(item.first) if type(item) is Repeat else 0
        branch = self._entry(_BRANCH, buffer.slot, buffer.place + offset)
        if type(item) is Repeat:
            cost += _LAUNCH + self._add(item.second)
            self._follow(self._entry(_JUMP, cost), start)
            self._follow(branch)
            return cost
        cost, jump = self._add(item.first), self._entry(_JUMP, 0)
        self._follow(branch)
        cost = max(cost, self._add(item.second))
        self._follow(jump)
        return cost
