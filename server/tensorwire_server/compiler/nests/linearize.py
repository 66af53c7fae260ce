"""The pass that writes each statement out as flat code on real numbers, with no choices left.

It also checks that every access stays inside its buffer, so that a mistake in the index arithmetic
of an earlier pass cannot reach native code.
"""

from __future__ import annotations

import itertools
from operator import mul
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.schema.spec import Ints
from tensorwire_server.compiler.nests.expressions import number
from tensorwire_server.compiler.nests.ir import (
    Access,
    Apply,
    Block,
    Choice,
    Gather,
    Instruction,
    Nest,
    Number,
    Position,
    Statement,
    each_replaced,
    parts_of,
)
from tensorwire_server.compiler.nests.pairs import take_apart


def linearize(body: Block) -> Block:
    """A block with nests in place of statements."""
    return each_replaced(body, Statement, _nests)


def _nests(item: Statement) -> list[Nest]:
    whole = _Writer(item, None, item.shape)
    try:
        return [whole.nest()]
    except _CutError:
        pass
    cuts = [{0, length} for length in item.shape]
    for x in (x for value in (item.value, *item.inlined.values()) for x in parts_of(value)):
        for axis, step in enumerate(x.place.strides) if type(x) is Choice else ():
            if step:  # the first index at which the sign is no longer that at the far left
                first = -(x.place.offset // step) if step > 0 else x.place.offset // -step + 1
                cuts[axis].add(min(max(first, 0), item.shape[axis]))
    boxes = itertools.product(*(itertools.pairwise(sorted(each)) for each in cuts))
    return [
        _Writer(item, tuple(low for low, _ in box), tuple(high - low for low, high in box)).nest()
        for box in boxes
    ]


class _CutError(Exception):
    """The statement has a choice, which few have."""


class _Writer:
    """Writes the nest for one box of a statement's indices."""

    def __init__(self, item: Statement, origin: Ints | None, shape: Ints) -> None:
        self._item, self._origin, self._shape = item, origin, shape
        self._accesses: list[Access] = []
        self._numbers: list[Any] = []
        self._code: dict[Instruction, int] = {}
        self._loads: dict[Access, Any] = {}
        self._values: dict[int, Any] = {}

    def nest(self) -> Nest:
        item = self._item
        self._add(item.target)
        value = self._value(item.value)
        results = value if type(value) is tuple else (value,)
        code = tuple(self._code)
        return Nest(
            self._shape, self._accesses, self._numbers, code, results, item.reduction, item.reduced
        )

    def _emit(self, *instruction: Any) -> int:
        return self._code.setdefault(instruction, len(self._code))

    def _constant(self, value: float, dtype: DType) -> Any:
        return self._value(number(value, dtype))

    def _add(self, access: Access, below: int = 0, above: int = 0) -> list[tuple[DType, int]]:
        """The dtype and the number of an access, or of each part of a complex one."""
        if self._origin is not None:
            offset = access.offset + sum(map(mul, self._origin, access.strides))
            access = access._replace(offset=offset)
        if buffer := access.buffer:
            low, high = access.span(self._shape)
            least, most = (access.anchor and access.anchor.reach) or (0, 0)
            if low + least + below < buffer.start or high + most + above > buffer.end:
                raise AssertionError("an access leaves its buffer")
        if access.dtype.kind != "c":
            self._accesses.append(access)
            return [(access.dtype, len(self._accesses) - 1)]
        part = dtypes.real_part(access.dtype)
        for offset in access.offset, access.offset + part.itemsize:
            self._accesses.append(access._replace(offset=offset, dtype=part))
        return [(part, len(self._accesses) - 2), (part, len(self._accesses) - 1)]

    def _value(self, x: Any) -> Any:
        """The instruction that gives an expression, or a pair of them."""
        kind = type(x)
        if kind is Access:
            if x not in self._loads:
                self._loads[x] = self._load(x)
            return self._loads[x]
        if kind is Number:
            self._numbers.append(x.word)
            return self._emit("number", x.dtype, len(self._numbers) - 1)
        if id(x) not in self._values:  # an expression such as a square names one operand twice
            self._values[id(x)] = self._computed(x), x
        return self._values[id(x)][0]

    def _load(self, x: Access) -> Any:
        if x in self._item.inlined:
            return self._value(self._item.inlined[x])
        return _one_or_pair([self._emit("load" if x.buffer else "index", *n) for n in self._add(x)])

    def _computed(self, x: Apply | Position | Gather | Choice) -> Any:
        if isinstance(x, Apply):
            operands, takes = [*map(self._value, x.operands)], x.operands[-1].dtype
            if "c" in (takes.kind, x.dtype.kind):
                return take_apart(self._emit, self._constant, x.name, takes, x.dtype, *operands)
            return self._emit(x.name, x.dtype, *operands)
        if isinstance(x, Position):
            index = self._value(x.operand)
            self._numbers += x.check.length, x.check.stride, x.check
            return self._emit("position", x.dtype, index, len(self._numbers) - 3)
        if isinstance(x, Gather):
            offset, *others = map(self._value, x.positions)
            for other in others:
                offset = self._emit("add", dtypes.int64, offset, other)
            lasts = [(each.check.length - 1) * each.check.stride for each in x.positions]
            parts = self._add(
                x.source, sum(min(n, 0) for n in lasts), sum(max(n, 0) for n in lasts)
            )
            return _one_or_pair([self._emit("gather", dtype, offset, n) for dtype, n in parts])
        if self._origin is None:
            raise _CutError
        place = x.place.offset + sum(map(mul, self._origin, x.place.strides))
        return self._value(x.below if place < 0 else x.above)


def _one_or_pair(parts: list[int]) -> Any:
    return parts[0] if len(parts) == 1 else tuple(parts)
