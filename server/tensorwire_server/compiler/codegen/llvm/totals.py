"""The running results of a reduction."""

from __future__ import annotations

import math

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen.llvm.operations import Lanes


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
    """Adds floats in double precision, and keeps what each step rounds away (Knuth's TwoSum)."""

    def __init__(self, lanes: Lanes, name: str) -> None:
        super().__init__(lanes.of(dtypes.float64), name)
        self._given, self._lost = lanes, Total(self._lanes, name)

    def add(self, value: str) -> None:
        """Take in one more value."""
        x, before, value = self._lanes, self._get(), self._given.cast(value, dtypes.float64)
        self._set(after := x("fadd", before, value))
        taken = x("fsub", after, before)
        self._lost.add(
            x("fadd", x("fsub", before, x("fsub", after, taken)), x("fsub", value, taken))
        )

    def result(self) -> str:
        """The sum, in the values' own dtype."""
        x, total = self._lanes, self._get()
        # Beside an infinity, what was lost is NaN.
        exact = x.select(x.apply("isfinite", total), x("fadd", total, self._lost.result()), total)
        return x.cast(exact, self._given.dtype)
