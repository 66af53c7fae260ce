"""The running results of a reduction."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen.llvm.operands import StackArray
from tensorwire_server.compiler.codegen.llvm.operations import Lanes
from tensorwire_server.compiler.codegen.llvm.text import Text


def identity(name: str, dtype: DType) -> float:
    """What a reduction by that elementwise op starts from."""
    if name in ("add", "multiply"):
        return name == "multiply"
    least, most = -math.inf, math.inf
    if dtype.kind != "f":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least if name == "maximum" else most


class Total:
    """Combines values, lane by lane. It starts afresh where it is made."""

    def __init__(self, lanes: Lanes, name: str) -> None:
        self._lanes, self._name, self._place = lanes, name, lanes.text.variable(lanes.type)
        self._set(lanes.value(identity(name, lanes.dtype)))

    def _get(self) -> str:
        return self._lanes.text(f"load {self._lanes.type}, ptr {self._place}")

    def _set(self, value: str) -> None:
        self._lanes.text.do(f"store {self._lanes.type} {value}, ptr {self._place}")

    def add(self, value: str) -> None:
        """Take in one more value in each lane."""
        self._set(self._lanes.apply(self._name, self._get(), value))

    def result(self) -> str:
        """The lanes combined, half with half."""
        lanes, value = self._lanes, self._get()
        while (half := lanes.width // 2) >= 1:
            parts = []
            for first in 0, half:
                picks = ", ".join(f"i32 {n}" for n in range(first, first + half))
                shuffle = f"shufflevector {lanes.type} {value}, {lanes.type} poison, <{half} x i32>"
                single = f"extractelement {lanes.type} {value}, i32 {first}"
                parts.append(lanes.text(f"{shuffle} <{picks}>" if half > 1 else single))
            lanes = Lanes(lanes.text, lanes.dtype, half)
            value = lanes.apply(self._name, *parts)
        return value


class CompensatedSum(Total):
    """Adds floats in double precision, and keeps what each step rounds away."""

    def __init__(self, lanes: Lanes, name: str) -> None:
        super().__init__(lanes.of(dtypes.float64), name)
        self._given, self._lost = lanes, Total(self._lanes, name)

    def add(self, value: str) -> None:
        """Take in one more value."""
        total, lost = _two_sum(self._lanes, self._get(), self._given.cast(value, dtypes.float64))
        self._set(total)
        self._lost.add(lost)

    def result(self) -> str:
        """The sum, in the values' own dtype."""
        exact = _corrected(self._lanes, self._get(), self._lost.result())
        return self._lanes.cast(exact, self._given.dtype)


def _two_sum(x: Lanes, a: str, b: str) -> tuple[str, str]:
    """The sum of two floats, and what rounding has taken from it (Knuth's TwoSum)."""
    total = x("fadd", a, b)
    taken = x("fsub", total, a)
    return total, x("fadd", x("fsub", a, x("fsub", total, taken)), x("fsub", b, taken))


def _corrected(x: Lanes, total: str, lost: str) -> str:
    """Beside an infinity, what was lost is NaN, and is left out."""
    return x.select(x.apply("isfinite", total), x("fadd", total, lost), total)


class Columns:
    """Combines rows, with a result for each column of a block."""

    def __init__(self, text: Text, dtype: DType, size: int, name: str) -> None:
        self._lanes, self._name = partial(Lanes, text, dtype), name
        self._start, self._totals = identity(name, dtype), StackArray(text, dtype, size)

    def clear(self, width: int, index: str) -> None:
        """Start these columns afresh."""
        self._totals.write(width, index, self._lanes(width).value(self._start))

    def add(self, width: int, index: str, value: str) -> None:
        """Take in one more value for each."""
        total = self._lanes(width).apply(self._name, self._totals.read(width, index), value)
        self._totals.write(width, index, total)

    def result(self, width: int, index: str) -> str:
        """Their results."""
        return self._totals.read(width, index)


class CompensatedColumns(Columns):
    """Adds rows of floats. Only those since the last `settle` are added without compensation."""

    def __init__(self, text: Text, dtype: DType, size: int, name: str) -> None:
        super().__init__(text, dtype, size, name)
        self._settled, self._lost = (Columns(text, dtype, size, name) for _ in range(2))

    def clear(self, width: int, index: str) -> None:
        """Start these columns afresh."""
        for each in self, self._settled, self._lost:
            Columns.clear(each, width, index)

    def settle(self, width: int, index: str) -> None:
        """Move the latest rows' sums into the compensated ones."""
        parts = self._settled.result(width, index), self._totals.read(width, index)
        total, lost = _two_sum(self._lanes(width), *parts)
        self._settled._totals.write(width, index, total)
        self._lost.add(width, index, lost)
        super().clear(width, index)

    def result(self, width: int, index: str) -> str:
        """Their sums."""
        self.settle(width, index)
        parts = (each.result(width, index) for each in (self._settled, self._lost))
        return _corrected(self._lanes(width), *parts)
