"""Runs a program on the CPU as native code, if that gives the bits of its ops run singly.

Arithmetic has one right answer. For every other op the kernel calls NumPy's own loop.
"""

from __future__ import annotations

import functools
import logging
import math
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.caches import Cache
from tensorwire_api.dtypes import DType, Number
from tensorwire_api.schema.spec import Ints
from tensorwire_server.backends.base import Compute, Device, NDArray
from tensorwire_server.compiler.codegen import llvm, tiles
from tensorwire_server.compiler.codegen.llvm import operations, ufunc_loops
from tensorwire_server.compiler.codegen.program import Operation, Program, Runner
from tensorwire_server.compiler.nests.arrange import arrange
from tensorwire_server.compiler.nests.ir import Access, Buffer, Instruction, Nest
from tensorwire_server.compiler.nests.tile import tile

log = logging.getLogger(__name__)

WORTH_COMPILING = 2**26
"""Element steps that a program runs in tiles first. They take about as long as compiling does."""
_EXACT = {"add", "subtract", "multiply", "divide", "negative", "abs", "sqrt", "where"}
_EXACT |= {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_AS_BITWISE = {f"logical_{x}": f"bitwise_{x}" for x in ("and", "or", "xor")}
_AS_BITWISE["logical_not"] = "bitwise_invert"
_CANNOT = ("pow", "clip", "round")  # NumPy's results depend on more than the loop's operands
_later = ThreadPoolExecutor(1, "compile").submit

_Layout = tuple[Ints, tuple[Ints, ...]]


def _name(operation: Operation) -> str | None:
    """The instruction that does an operation, if there is one."""
    name, takes = operation.name, operation.takes
    if not operations.DTYPES.issuperset((*takes, operation.gives)) or name.startswith(_CANNOT):
        return None
    if name == "astype":  # out of range, NumPy's own casts to an integer differ among themselves
        return None if takes[0].kind == "f" and operation.gives.kind in "iu" else name
    if name in ("square", "where", *_AS_BITWISE):
        return name
    if len({*takes}) == 1 and (takes[0].kind != "f" or name in _EXACT):
        if operations.is_generated(name, takes[0]):
            return name
    return ufunc_loops.PREFIX + name if ufunc_loops.find(name, takes) else None


def supports(operation: Operation, operands: Sequence[DType]) -> bool:
    """Whether native code can do an operation on arrays of these dtypes."""
    return operations.DTYPES.issuperset(operands) and _name(operation) is not None


def _nest(program: Program, layout: _Layout) -> tuple[Nest, list[tuple[int, str]]]:
    """A program's nest, and for each use of a scalar, its number and how it is packed.

    The slots are the arrays, then the outputs, and then one that has the scalars.
    """
    (shape, strides), count = layout, len(program.arrays)
    first_step = count + len(program.scalars)
    kinds = [
        *program.arrays,
        *(program.steps[n - first_step].operation.gives for n in program.outputs),
    ]
    arrays = [Access(Buffer(0, slot=n + 1), 0, strides[n], each) for n, each in enumerate(kinds)]
    accesses, numbers = [*arrays[count:], *arrays[:count]], Buffer(0, slot=len(kinds) + 1)
    code: list[Instruction] = [
        ("load", x, len(kinds) - count + n) for n, x in enumerate(program.arrays)
    ]
    values, scalars = [*range(count), *[-1] * len(program.scalars)], list[tuple[int, str]]()

    def emit(*instruction: Any) -> int:
        code.append(instruction)
        return len(code) - 1

    def cast(value: int, dtype: DType) -> int:
        return value if code[value][1] == dtype else emit("astype", dtype, value)

    def operand(number: int, dtype: DType) -> int:
        if values[number] >= 0:
            return cast(values[number], dtype)
        wide = dtypes.int64 if dtype.kind in "iu" else dtypes.float64
        accesses.append(Access(numbers, 8 * len(scalars), (0,) * len(shape), wide))
        scalars.append((number - count, "q" if dtype.kind in "iu" else "d"))
        return cast(emit("load", wide, len(accesses) - 1), dtype)

    for step in program.steps:
        name, gives = _name(step.operation), step.operation.gives
        given = [*map(operand, step.operands, step.operation.takes)]
        if name in _AS_BITWISE:
            name, given = _AS_BITWISE[name], [cast(each, gives) for each in given]
        elif name == "square":
            name, given = "multiply", given * 2
        values.append(cast(given[0], gives) if name == "astype" else emit(name, gives, *given))
    results = tuple(values[n] for n in program.outputs)
    return Nest(shape, accesses, [], tuple(code), results), scalars


@functools.lru_cache(1024)
def prepared(program: Program, device: Device, layout: _Layout) -> Compute:
    """A function of a supported program's arrays, scalars and outputs, compiled now."""
    nest, scalars = _nest(program, layout)
    body = tile(arrange([nest], llvm.target(device)), llvm.THREADS)
    launch, count, outputs = llvm.assemble(body).launch, len(program.arrays), len(program.outputs)
    pack = struct.Struct("".join(format_ for _, format_ in scalars)).pack
    places = [count + number for number, _ in scalars]
    return lambda *given: launch(
        given[:count] + given[-outputs:], pack(*[given[n] for n in places])
    )


@functools.lru_cache(256)
def runner(program: Program, device: Device) -> Runner:
    """Runs in tiles until that has taken long enough, and is then compiled in the background."""
    native = complex not in program.scalars and all(
        supports(step.operation, program.arrays) for step in program.steps
    )
    return _Warming(program, device) if native else tiles.runner(program)


class _Warming:
    def __init__(self, program: Program, device: Device) -> None:
        self._device = device
        self._program, self._tiled, self._work = program, tiles.runner(program), 0
        self._native: Cache[_Layout, Compute | None] = Cache(16)

    def __call__(
        self, arrays: Sequence[NDArray], scalars: Sequence[Number], outputs: Sequence[NDArray]
    ) -> None:
        layout = outputs[0].shape, tuple([each.strides for each in (*arrays, *outputs)])
        if layout not in self._native:
            self._work += math.prod(layout[0]) * len(self._program.steps)
            if self._work >= WORTH_COMPILING:
                self._work = 0
                self._native.add(layout, None)
                _later(self._compile, layout)
        if launch := self._native.get(layout):
            launch(*arrays, *scalars, *outputs)
        else:
            self._tiled(arrays, scalars, outputs)

    def _compile(self, layout: _Layout) -> None:
        try:
            self._native.add(layout, prepared(self._program, self._device, layout))
        except Exception:
            log.exception("a fusion group did not compile, so it stays in tiles")
