import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes

UNARY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor isfinite
    isinf isnan log log10 log1p log2 logical_not negative positive reciprocal sign signbit sin sinh
    sqrt square tan tanh trunc real imag bitwise_count cbrt exp2
"""
BINARY = """
    add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
    logical_or logical_xor maximum minimum multiply not_equal remainder subtract
"""
SPECIAL = [np.nan, np.inf, -np.inf, -0.0, 0.0, 1.0]


@samples(*UNARY.split())
def unary(make):
    for shape in SHAPES:
        yield call(make(*shape))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly(SPECIAL))


@samples(*BINARY.split())
@samples("gcd", over=dtypes.INTEGER)
@samples("nextafter", over=tuple(each for each in dtypes.ALL if each not in dtypes.HALF))
def binary(make):
    for first, second in [((), ()), ((0, 3), (3,)), ((5,), (5,)), ((2, 1, 3), (4, 1))]:
        yield call(make(*first), make(*second))
    for scalar in True, 3, 2.5, 1j:
        yield call(make(4), scalar)
    yield call(2, make(4))
    yield call(make(4), np.arange(4, dtype="int8"))
    yield call(make(4), np.linspace(-1, 1, 4))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly(SPECIAL)[:, None], make.exactly(SPECIAL))


@samples("frexp")
def frexp(make):
    yield from unary(make)


@samples("ldexp")
def ldexp(make):
    yield call(make(2, 1), np.array([-3, 0, 2], "int8"))
    yield call(make(4), 3)
    yield call(make(0, 3), np.arange(3))
    yield call(1.5, make(4))


@samples("pow", tolerance=10)
def power(make):
    for shape in SHAPES:
        yield call(make(*shape), make(*shape, low=0, high=3))
    yield call(make(5), 2)
    yield call(make(5), 0.5)
    yield call(2, make(5, low=0))


@samples("clip", over=dtypes.INTEGER + dtypes.INEXACT)
def clip(make):
    for shape in SHAPES:
        yield call(make(*shape), make(*shape, high=0), make(*shape, low=0))
    yield call(make(2, 1), make(3), 3)
    yield call(make(5))
    yield call(make(5), min=1)
    yield call(make(5), max=make())
    yield call(make(5), max=2, min=0.5)
    yield call(make(5), -300, 300)
    yield call(make(5), 3, 1)
    if make.dtype in dtypes.FLOAT:
        special = make.exactly(SPECIAL)
        yield call(special[:, None, None], special[:, None], special)


@samples("round")
def round_(make):
    yield from unary(make)
    if make.dtype != dtypes.bool_:
        yield call(make(9), 1)
        yield call(make(9, high=30), decimals=-1)


def int8(*values):
    return tw.asarray(values, dtype="int8")


NEGATIVE_POWER = "pow: integers cannot be raised to a negative power; use floats"
bad(ShapeError, "add: shapes (2,) and (3,) do not broadcast", lambda: tw.ones(2) + tw.ones(3))
bad(InvalidValueError, "add: 128 is out of range for int8", lambda: int8(1) + 128)
bad(DTypeError, "bitwise_and: is not defined for float64 and int", lambda: tw.ones(2) & 1)
bad(DTypeError, "add: cannot write a float64 result into int8", lambda: int8(1).__iadd__(0.5))
bad(InvalidValueError, NEGATIVE_POWER, lambda: int8(2) ** -1)
bad(InvalidValueError, NEGATIVE_POWER, lambda: int8(2, 2) ** int8(1, -1))
bad(
    ShapeError,
    "add: shape (2, 2) does not broadcast to (2,)",
    lambda: tw.add(tw.ones((2, 2)), 1, out=tw.ones(2)),
)
bad(InvalidValueError, "clip: 300 is out of range for int8", lambda: tw.clip(int8(1), 300))
bad(InvalidValueError, "clip: -300 is out of range for int8", lambda: tw.clip(int8(1), max=-300))
bad(
    InvalidValueError,
    "round: decimals is 400, and must be from -308 to 308",
    lambda: tw.round(tw.ones(2), 400),
)
