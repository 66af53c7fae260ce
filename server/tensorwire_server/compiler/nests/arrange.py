"""The pass that orders each nest's loops, and that takes long reductions in two stages.

Afterwards no axis has length 1, and neighbours that step evenly are one axis. The last axis is the
one to vectorise. The reduced axes are neighbours: either the last ones, or just before the last.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import NamedTuple

from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Ints
from tensorwire_server.compiler.nests.builder import kept, packed
from tensorwire_server.compiler.nests.ir import Access, Block, Buffer, Nest, Target, each_replaced

_SHORT = 8  # elements; a loop of fewer does not fill a vector
_ROWS, _COLUMNS = 4, 1024  # results a thread, with which a reduction needs no stages
_ROW_RUN = 2**14  # values of a row that one stage combines, which is worth a thread's while


class _Order(NamedTuple):
    shape: Ints
    axes: Ints
    """For each new axis, the old one whose strides it has."""
    reduced: Ints
    axis: int


def arrange(body: Block, target: Target) -> Block:
    """A block whose nests are ready for a code generator."""
    return each_replaced(body, Nest, functools.partial(_arranged, target))


def _arranged(target: Target, nest: Nest) -> list[Nest]:
    if not nest.shape:
        return [nest]
    layouts = tuple([(x.strides, x.dtype.itemsize) for x in nest.accesses])
    shape, axes, nest.reduced, nest.axis = _order(nest.shape, nest.reduced, layouts)
    if shape != nest.shape or axes != tuple(range(len(axes))):
        nest.shape = shape
        nest.accesses = [
            Access(buffer, offset, tuple([strides[n] for n in axes]), dtype, anchor)
            for buffer, offset, strides, dtype, anchor in nest.accesses
        ]
    if not nest.reduced:
        nest.reduction = None
        return [nest]
    count, along_rows = math.prod(shape[n] for n in nest.reduced), len(shape) - 1 in nest.reduced
    run = _ROW_RUN if along_rows else target.column_run
    wide = math.prod(shape) // count >= (_ROWS if along_rows else _COLUMNS) * target.threads
    if count <= 2 * run or wide:
        return [nest]
    return [stage for each in _in_stages(nest, count, run) for stage in _arranged(target, each)]


@functools.lru_cache(4096)
def _order(shape: Ints, reduced: Ints, layouts: tuple[tuple[Ints, int], ...]) -> _Order:
    def steps(axis: int) -> list[int]:
        return [strides[axis] for strides, _ in layouts]

    def weight(axis: int) -> int:
        return sum(map(abs, steps(axis)))

    # Merge each axis into the next inner one that it continues.
    lengths: dict[int, int] = {}
    for axis in sorted((n for n, length in enumerate(shape) if length > 1), key=weight):
        for inner, length in lengths.items():
            alike = (inner in reduced) == (axis in reduced)
            if alike and steps(axis) == [length * step for step in steps(inner)]:
                lengths[inner] *= shape[axis]
                break
        else:
            lengths[axis] = shape[axis]
    if not lengths:
        return _Order((), (), (), 0)

    def cost(axis: int) -> float:
        """About the cycles that an element takes, were this the innermost axis."""
        apart = sum(strides[axis] not in (0, size) for strides, size in layouts)
        scalar = len(layouts) * (lengths[axis] < _SHORT)
        # A row's sum stays in registers, but takes longer to finish than a column's.
        ends = 16 / lengths[axis] if axis in reduced else 8 / lengths[axis] + 1 / 64
        return apart + scalar + ends + weight(axis) / 2**40

    last = min(lengths, key=cost)
    outer = sorted(
        (n for n in lengths if n != last), key=lambda n: (n in reduced, -abs(steps(n)[0]))
    )
    axes = (*outer, last)
    # Tiles of the axis with the results' greatest stride are slabs, which a group can share.
    others = [n for n, axis in enumerate(axes) if axis not in reduced]
    divided = max(others, key=lambda n: abs(steps(axes[n])[0]), default=-1)
    now_reduced = tuple(n for n, axis in enumerate(axes) if axis in reduced)
    return _Order(tuple(lengths[n] for n in axes), axes, now_reduced, divided)


def _in_stages(nest: Nest, count: int, run: int) -> list[Nest]:
    """Nests that reduce each run into a new buffer, and one that reduces that."""
    axis = nest.reduced[0]
    length, stores = nest.shape[axis], len(nest.results)
    each = max(run // (count // length), 1)  # of the outermost reduced axis, in one run
    runs, rest = divmod(length, each)
    results = with_length(kept(nest.shape, nest.reduced), axis, runs + bool(rest))
    partials = [
        Access(Buffer(math.prod(results) * size, writes=2), 0, packed(results, size), x.dtype)
        for x in nest.accesses[:stores]
        for size in [x.dtype.itemsize]
    ]

    def split(x: Access, first: int, outer: int, inner: int) -> Access:
        strides = (*x.strides[:axis], outer, inner, *x.strides[axis + 1 :])
        return x._replace(offset=x.offset + first * outer, strides=strides)

    stages = []
    for first, many, long in [(0, runs, each)] + [(runs, 1, rest)] * bool(rest):
        accesses = [split(x, first, x.strides[axis], 0) for x in partials]
        accesses += (
            split(x, first, each * x.strides[axis], x.strides[axis]) for x in nest.accesses[stores:]
        )
        shape = (*nest.shape[:axis], many, long, *nest.shape[axis + 1 :])
        reduced = tuple(n + 1 for n in nest.reduced)
        stages.append(replace(nest, shape=shape, accesses=accesses, reduced=reduced))
    code = tuple(("load", x.dtype, stores + n) for n, x in enumerate(partials))
    accesses = [*nest.accesses[:stores], *partials]
    last = Nest(results, accesses, [], code, tuple(range(stores)), nest.reduction, (axis,))
    return [*stages, last]
