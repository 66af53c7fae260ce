"""Runs a program on the CPU: in cache-sized tiles, through NumPy's own ufuncs, over threads.

Each step is the very function that the op would run alone, so the bits are the same. What is
saved is the trip to memory, and the page faults, of every intermediate result.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tensorwire_api.dtypes import DType, Number
from tensorwire_api.limits import MIB
from tensorwire_api.wire.chunks import blocks
from tensorwire_server.backends.base import Compute, NDArray
from tensorwire_server.backends.cpu import CORES
from tensorwire_server.compiler.codegen.program import Program, Runner

# Of the widest value, and of a thread's registers together. Threads hand over the GIL at each call,
# so a tile is never cut to less than a quarter, whether for many registers or for many threads.
_TILE_BYTES = MIB
_BUFFER_ITEMS = 1024  # NumPy copies strided rows that are shorter than its buffer, by default 8192
_TILES_A_TURN = 4  # so that two threads seldom fault on one huge page
_HELPERS = min(CORES, 8) - 1  # more would only queue for the GIL
_pool = ThreadPoolExecutor(max(_HELPERS, 1), "tile")


@functools.lru_cache(maxsize=256)
def runner(program: Program) -> Runner:
    """The program, with a place found for each of its values."""
    return _Tiled(program)


def _copy(x: NDArray, *, out: NDArray) -> None:
    out[...] = x


class _Tiled:
    """Works on one list of cells: the arrays' tiles, the outputs', the scalars, then registers."""

    def __init__(self, program: Program) -> None:
        arrays, outputs = len(program.arrays), len(program.outputs)
        first_step = arrays + len(program.scalars)
        cell = {n: n if n < arrays else n + outputs for n in range(first_step)}
        last_use = {n: at for at, step in enumerate(program.steps) for n in step.operands}
        self._registers: list[DType] = []
        self._code: list[tuple[Compute, list[int], int]] = []
        stores: list[tuple[Compute, list[int], int]] = []
        free: dict[DType, list[int]] = {}
        for at, step in enumerate(program.steps):
            value, dtype = first_step + at, step.operation.gives
            for n in set(step.operands):
                if n >= first_step and last_use[n] == at and n not in program.outputs:
                    free.setdefault(program.steps[n - first_step].operation.gives, []).append(
                        cell[n]
                    )
            # An output may be an input's memory, so it is written only when no step needs that.
            inputs_done = all(
                last_use.get(n, 0) <= at for n in range(arrays) if program.arrays[n] == dtype
            )
            if value in program.outputs and inputs_done:
                cell[value] = arrays + program.outputs.index(value)
            else:
                if not free.get(dtype):
                    free[dtype] = [first_step + outputs + len(self._registers)]
                    self._registers.append(dtype)
                cell[value] = free[dtype].pop()
                if value in program.outputs:
                    stores.append((_copy, [cell[value]], arrays + program.outputs.index(value)))
            self._code.append(
                (step.operation.function, [cell[n] for n in step.operands], cell[value])
            )
        self._code += stores
        widest = max(
            each.itemsize for each in (*program.arrays, *(s.operation.gives for s in program.steps))
        )
        self._least = _TILE_BYTES // widest // 4
        self._most = _TILE_BYTES // max(widest, sum(each.itemsize for each in self._registers))

    def __call__(
        self, arrays: Sequence[NDArray], scalars: Sequence[Number], outputs: Sequence[NDArray]
    ) -> None:
        wholes = _merge_axes([*arrays, *outputs])
        tile = max(self._least, min(self._most, -(-wholes[0].size // (_HELPERS + 1))))
        tiles = list(blocks(wholes[0].shape, 1, tile))
        turn = min(_TILES_A_TURN, len(tiles) // (_HELPERS + 1)) or 1
        turns = [tiles[start : start + turn] for start in range(0, len(tiles), turn)]
        work = functools.partial(self._work, wholes, scalars, tile, iter(turns))
        helpers = [_pool.submit(work) for _ in range(min(_HELPERS, len(turns) - 1))]
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():  # which it does if other sessions have kept the pool busy
                    helper.result()

    @np.errstate(all="ignore")  # which also puts the buffer size back afterwards
    def _work(
        self,
        wholes: list[NDArray],
        scalars: Sequence[Number],
        tile: int,
        turns: Iterator[list[Any]],
    ) -> None:
        np.setbufsize(_BUFFER_ITEMS)
        memory = [np.empty(tile, dtype) for dtype in self._registers]
        shape, rest = None, []
        for turn in turns:
            for index in turn:
                cells = [whole[index] for whole in wholes]
                if cells[0].shape != shape:
                    shape, size = cells[0].shape, cells[0].size
                    rest = [*scalars, *(each[:size].reshape(shape) for each in memory)]
                cells += rest
                for function, operands, result in self._code:
                    function(*map(cells.__getitem__, operands), out=cells[result])


def _merge_axes(arrays: list[NDArray]) -> list[NDArray]:
    """Views with as few axes as all the layouts allow, so that the ufuncs' loops are long."""
    shape: list[int] = []
    before: list[int] = []
    for axis, length in enumerate(arrays[0].shape):
        if length > 1:
            strides = [array.strides[axis] for array in arrays]
            if shape and before == [length * stride for stride in strides]:
                shape[-1] *= length
            else:
                shape.append(length)
            before = strides
    return [array.reshape(shape, copy=False) for array in arrays]
