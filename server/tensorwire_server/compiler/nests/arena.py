"""The pass that gives each temporary buffer its place in the arena.

A buffer lives from its first use to its last. If that is inside a loop that began after the first,
it lives until the loop ends. Buffers that are never alive together share memory.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tensorwire_server.compiler.nests.ir import (
    ARENA,
    REGIONS,
    Access,
    Block,
    Buffer,
    Group,
    LibraryCall,
    Nest,
    Repeat,
    items_in,
)

ALIGNMENT = 256
"""Bytes. It is a multiple of a cache line, and what cuBLAS likes best."""


def aligned(size: int) -> int:
    """`size`, rounded up to the alignment."""
    return -(-size // ALIGNMENT) * ALIGNMENT


def buffers_of(item: Any) -> set[Buffer]:
    """The buffers and anchors that an item uses itself, and not through the items inside it."""
    kind, accesses = type(item), []
    if kind is Group:
        return {item.scratch}.union(*map(buffers_of, item.nests))
    if kind is Nest:
        accesses = item.accesses
    elif kind is LibraryCall:
        accesses = [each.access for each in (*item.reads, *item.results)]
    else:
        accesses = [item.predicate]
    return {each for x in accesses for each in (x.buffer, x.anchor) if each}


def assign(body: Block, outputs: Sequence[Access], threads: int) -> tuple[int, int]:
    """Set each buffer's `place`. Gives the arena's size, and the most that a library call needs."""
    lives = _Lives()
    lives.walk(body)
    lives.use({x.anchor for x in outputs if x.anchor})
    shared = {x.scratch for x in items_in(body) if type(x) is Group and x.threaded}
    sizes = {x: aligned(x.end) * (threads if x in shared else 1) for x in lives.first}
    ends: dict[int, list[Buffer]] = defaultdict(list)
    for buffer, last in lives.last.items():
        ends[last].append(buffer)
    gaps, now = _Gaps(), 0
    for buffer, first in lives.first.items():
        for moment in range(now, first):
            for dead in ends.get(moment, ()):
                gaps.give(dead.place, sizes[dead])
        now, buffer.place = first, gaps.take(sizes[buffer])
    calls = (each for each in items_in(body) if type(each) is LibraryCall)
    return gaps.top, max((each.scratch for each in calls), default=0)


class _Lives:
    def __init__(self) -> None:
        self.first: dict[Buffer, int] = {}
        self.last: dict[Buffer, int] = {}
        self._now = 0
        self._loops: list[tuple[int, set[Buffer]]] = []

    def use(self, buffers: set[Buffer]) -> None:
        self._now += 1
        for buffer in buffers:
            if buffer.slot == ARENA and buffer.end and not buffer.local:
                first, self.last[buffer] = self.first.setdefault(buffer, self._now), self._now
                if self._loops and first <= self._loops[-1][0]:
                    self._loops[-1][1].add(buffer)

    def walk(self, block: Block) -> None:
        for item in block:
            if type(item) not in REGIONS:
                self.use(buffers_of(item))
            elif type(item) is Repeat:
                self._loops.append((self._now, set()))
                self.walk(item.first)
                self.use(buffers_of(item))
                self.walk(item.second)
                self.use(self._loops.pop()[1])
            else:
                self.use(buffers_of(item))
                self.walk(item.first)
                self.walk(item.second)


class _Gaps:
    """The free parts of the arena. A buffer takes the smallest that fits."""

    def __init__(self) -> None:
        self.top = 0
        self._by_size: list[tuple[int, int]] = []
        self._ends: dict[int, int] = {}
        self._starts: dict[int, int] = {}

    def take(self, size: int) -> int:
        found = bisect.bisect_left(self._by_size, (size, 0))
        if found < len(self._by_size):
            start = self._by_size[found][1]
            if rest := self._remove(start) - start - size:
                self.give(start + size, rest)
            return start
        start = self._starts.get(self.top, self.top)
        if start < self.top:
            self._remove(start)
        self.top = start + size
        return start

    def give(self, start: int, size: int) -> None:
        end = start + size
        if end in self._ends:
            end = self._remove(end)
        if start in self._starts:
            self._remove(start := self._starts[start])
        self._ends[start], self._starts[end] = end, start
        bisect.insort(self._by_size, (end - start, start))

    def _remove(self, start: int) -> int:
        end = self._ends.pop(start)
        del self._starts[end]
        del self._by_size[bisect.bisect_left(self._by_size, (end - start, start))]
        return end
