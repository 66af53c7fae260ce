"""The pass that groups neighbouring large nests, to run tile by tile and over threads.

Nests can share a group if each row of every buffer that the group writes is used by that row
alone. A buffer that nothing outside the group uses is then *local*: it needs room for just one tile
a thread, and stays in the cache. So a softmax, a norm or all-pairs forces need no large temporary.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tensorwire_api.schema.layout import with_length
from tensorwire_server.compiler.nests.arena import aligned, buffers_of
from tensorwire_server.compiler.nests.ir import (
    ARENA,
    REGIONS,
    Block,
    Buffer,
    Group,
    Nest,
    items_in,
)

# In elements: of the nest that starts a group, and of a tile.
_LARGE, _TILE = 2**15, 2**12
_THREADED = 2**19  # elements times instructions; less takes no longer than waking a thread
_MOST_NESTS, _LEAST_ROWS = 32, 8


def tile(body: Block, threads: int) -> Block:
    """A block with groups in place of its large nests."""
    users = Counter(buffer for item in items_in(body) for buffer in buffers_of(item))
    return _grouped(body, users, threads)


def _grouped(block: Block, users: Counter[Buffer], threads: int) -> Block:
    found: Block = []
    nests: list[Nest] = []
    for item in block:
        divisible = type(item) is Nest and item.shape and item.axis >= 0
        if nests and not (divisible and len(nests) < _MOST_NESTS and _can_join(nests, item)):
            found.append(_group(nests, users, threads))
            nests = []
        if divisible and (nests or math.prod(item.shape) >= _LARGE):
            nests.append(item)
        elif type(item) in REGIONS:
            first, second = (_grouped(each, users, threads) for each in item[1:])
            found.append(type(item)(item.predicate, first, second))
        else:
            found.append(item)
    return [*found, _group(nests, users, threads)] if nests else found


def _rows(nests: list[Nest]) -> int:
    return math.gcd(*(nest.shape[nest.axis] for nest in nests))


def _first_rows(nests: list[Nest], rows: int, buffer: Any) -> Iterator[tuple[Any, int, int]]:
    """For each use of a buffer: what tells its rows apart, and the span of its first row."""
    for nest in nests:
        unit = nest.shape[nest.axis] // rows
        gathered = {each[3] for each in nest.code if each[0] == "gather"}
        for number, x in enumerate(nest.accesses):
            if x.buffer is buffer:
                pitch = 0 if number in gathered else unit * x.strides[nest.axis]
                yield (pitch, x.anchor), *x.span(with_length(nest.shape, nest.axis, unit))


def _slab(nests: list[Nest], rows: int, buffer: Any) -> tuple[int, int] | None:
    """Where a buffer's first row starts and the pitch of its rows, if no two rows overlap."""
    pitches, starts, ends = zip(*_first_rows(nests, rows, buffer), strict=True)
    pitch = pitches[0][0]
    apart = len({*pitches}) == 1 and max(ends) - min(starts) <= abs(pitch)
    return (min(starts), pitch) if apart else None


def _can_join(nests: list[Nest], new: Nest) -> bool:
    every = [*nests, new]
    rows = _rows(every)
    if rows < min(_LEAST_ROWS, _rows(nests)):
        return False
    written = {x.buffer for nest in every for x in nest.accesses[: len(nest.results)]}
    shared = {x.buffer for nest in nests for x in nest.accesses} & {x.buffer for x in new.accesses}
    return bool(shared - {None}) and all(_slab(every, rows, each) for each in shared & written)


def _group(nests: list[Nest], users: Counter[Buffer], threads: int) -> Group:
    rows, sizes = _rows(nests), [math.prod(nest.shape) for nest in nests]
    count = -(-_TILE * rows // max(sizes))
    if any(nest.reduced and nest.axis == len(nest.shape) - 1 for nest in nests):
        count = max(count, min(-(-rows // threads), _TILE))  # narrow columns would waste the cache
    scratch = Buffer(0)
    inside = Counter(buffer for nest in nests for buffer in buffers_of(nest))
    for buffer in (x for x, uses in inside.items() if uses == users[x] and x.slot == ARENA):
        anchored = buffer.reach or any(x.anchor for nest in nests for x in nest.accesses)
        if not anchored and (slab := _slab(nests, rows, buffer)) and slab[1] > 0:
            buffer.local, buffer.place = True, scratch.end - slab[0]
            scratch.end += aligned(min(count, rows) * slab[1])
    work = sum(size * len(nest.code) for size, nest in zip(sizes, nests, strict=True))
    return Group(nests, rows, count, threads > 1 and work >= _THREADED and rows > count, scratch)
