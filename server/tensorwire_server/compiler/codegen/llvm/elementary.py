"""`exp`, `log`, `tanh`, `sin` and `cos` as plain arithmetic, which vectorises and needs no call.

Each reduces its argument to a short interval, and sums a Taylor series there. They are within
three units in the last place, and give NumPy's answers for infinities, NaN and signed zeros.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType

if TYPE_CHECKING:
    from tensorwire_server.compiler.codegen.llvm.operations import Lanes

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_MOST_ANGLE = 2.0**20


def _parts(value: Fraction, bits: int, count: int) -> list[float]:
    """Floats that add up to `value`. All but the last are short, so their multiples are exact."""
    parts = []
    for _ in range(count - 1):
        unit = Fraction(2) ** (math.frexp(value)[1] - bits)
        parts.append(float(value // unit * unit))
        value -= Fraction(parts[-1])
    return [*parts, float(value)]


class _Floats:
    """Arithmetic on the values and the bits of one float dtype."""

    def __init__(self, x: Lanes) -> None:
        self.x, self.double, info = x, x.dtype.itemsize == 8, np.finfo(x.dtype)
        self.whole = x.of(dtypes.int64 if self.double else dtypes.int32)
        self.digits, self.bias = info.nmant, info.maxexp - 1
        self.ln2 = _parts(_LN2, 32 if self.double else 12, 2)
        # Adding this rounds to an integer, which then stands in the sum's lowest bits.
        self.shifter = 1.5 * 2.0**self.digits

    def bits(self, a: str) -> str:
        return self.x.convert("bitcast", a, self.whole.dtype)

    def of_bits(self, a: str) -> str:
        return self.whole.convert("bitcast", a, self.x.dtype)

    def multiply_add(self, a: str | float, b: str | float, c: str | float) -> str:
        return self.x.intrinsic("fmuladd", a, b, c)

    def series(self, a: str, coefficients: Sequence[float]) -> str:
        total = self.x.value(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self.multiply_add(total, a, coefficient)
        return total

    def reduced(self, a: str, parts: Sequence[float]) -> tuple[str, str]:
        """The nearest count of a unit, with `shifter` added, and what is left of `a`."""
        shifted = self.multiply_add(a, 1 / sum(parts), self.shifter)
        count = self.x("fsub", shifted, self.shifter)
        for part in parts:
            a = self.multiply_add(count, -part, a)
        return shifted, a

    def two_to(self, shifted: str) -> str:
        return self.of_bits(
            self.whole("shl", self.whole("add", self.bits(shifted), self.bias), self.digits)
        )

    def small_expm1(self, a: str) -> str:
        terms = [1 / math.factorial(n) for n in range(2, 14 if self.double else 8)]
        return self.multiply_add(self.x("fmul", a, a), self.series(a, terms), a)

    def at_most(self, a: str, most: float) -> str:
        return self.x.select(self.x("fcmp ogt", a, most), most, a)  # NaN passes


def _exp(x: Lanes, a: str) -> str:
    f = _Floats(x)
    limit = 760.0 if f.double else 110.0  # past which the result is 0 or infinite anyway
    shifted, rest = f.reduced(
        f.at_most(x.select(x("fcmp olt", a, -limit), -limit, a), limit), f.ln2
    )
    # The power of two goes in two halves, since alone it could overflow or be subnormal.
    half = f.multiply_add(x("fsub", shifted, f.shifter), 0.5, f.shifter)
    other = x("fsub", shifted, x("fsub", half, f.shifter))
    return x("fmul", x("fmul", x("fadd", f.small_expm1(rest), 1), f.two_to(half)), f.two_to(other))


def _tanh(x: Lanes, a: str) -> str:
    f = _Floats(x)
    size = f.at_most(x.intrinsic("fabs", a), 20.0)
    shifted, rest = f.reduced(x("fadd", size, size), f.ln2)
    scale = f.two_to(shifted)
    expm1 = f.multiply_add(scale, f.small_expm1(rest), x("fsub", scale, 1))
    return x.intrinsic("copysign", x("fdiv", expm1, x("fadd", expm1, 2)), a)


def _log(x: Lanes, a: str) -> str:
    f = _Floats(x)
    subnormal, whole = x("fcmp olt", a, 2.0 ** (1 - f.bias)), f.whole
    bits = f.bits(x.select(subnormal, x("fmul", a, 2.0**f.digits), a))
    # As a power of two times a number between the roots of 1/2 and of 2.
    least = int(np.array(math.sqrt(0.5), x.dtype).view(whole.dtype))
    power = whole("ashr", whole("sub", bits, least), f.digits)
    near = x("fsub", f.of_bits(whole("sub", bits, whole("shl", power, f.digits))), 1)
    count = x.of(dtypes.int32).cast(whole.cast(power, dtypes.int32), x.dtype)
    count = x("fsub", count, x.select(subnormal, f.digits, 0))
    ratio = x("fdiv", near, x("fadd", near, 2))
    square = x("fmul", ratio, ratio)
    tail = x("fmul", square, f.series(square, [2 / n for n in range(3, 23 if f.double else 11, 2)]))
    small = f.multiply_add(count, f.ln2[1], x("fmul", ratio, x("fsub", tail, near)))
    value = f.multiply_add(count, f.ln2[0], x("fadd", small, near))
    value = x.select(x("fcmp ogt", a, 0), value, x.select(x("fcmp oeq", a, 0), -math.inf, math.nan))
    return x.select(x("fcmp oeq", a, math.inf), a, value)


def _wave(name: str) -> Callable[[Lanes, str], str]:
    def wave(x: Lanes, a: str) -> str:
        f, text = _Floats(x), x.text
        shifted, rest = f.reduced(a, _parts(_HALF_PI, 33, 4))
        square, quadrant = x("fmul", rest, rest), f.whole("add", f.bits(shifted), name == "cos")
        terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(18)]
        sine = f.multiply_add(x("fmul", rest, square), f.series(square, terms[3::2]), rest)
        even = f.whole("icmp eq", f.whole("and", quadrant, 1), 0)
        value = x.select(even, sine, f.series(square, terms[::2]))
        sign = f.whole("shl", f.whole("and", quadrant, 2), 62)
        value = f.of_bits(f.whole("xor", f.bits(value), sign))
        if name == "sin":
            value = x.select(x("fcmp oeq", a, 0), a, value)
        # A huge angle needs more digits of pi, which the C library has.
        huge, result = x("fcmp ogt", x.intrinsic("fabs", a), _MOST_ANGLE), text.variable(x.type)
        lanes = text(f"bitcast {x.of(dtypes.bool_).type} {huge} to i{x.width}")
        text.do(f"store {x.type} {value}, ptr {result}")
        with text.when(text(f"icmp ne i{x.width} {lanes}, 0")):
            text.do(f"store {x.type} {x.select(huge, x.intrinsic(name, a), value)}, ptr {result}")
        return text(f"load {x.type}, ptr {result}")

    return wave


FUNCTIONS: dict[tuple[str, DType], Callable[[Lanes, str], str]] = {
    **{
        (name, dtype): function
        for name, function in {"exp": _exp, "log": _log, "tanh": _tanh}.items()
        for dtype in (dtypes.float32, dtypes.float64)
    },
    # In float32, NumPy's own are vectorised.
    **{(name, dtypes.float64): _wave(name) for name in ("sin", "cos")},
}
