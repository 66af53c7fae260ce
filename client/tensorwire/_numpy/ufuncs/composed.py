"""The ufuncs that are a few ops. Each gets arrays that have the dtypes of its loop."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.operands import cast
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors


def _widened(function: Callable[..., Array]) -> Callable[..., Array]:
    """Compute 16-bit floats in float32, and round once."""

    @functools.wraps(function)
    def wrapper(*operands: Array) -> Array:
        dtype = operands[0].dtype
        return cast(function(*(cast(x, dtypes.widened(dtype)) for x in operands)), dtype)

    return wrapper


@_widened
def radians(x: Array) -> Array:
    """Degrees as radians."""
    return x * (math.pi / 180)


@_widened
def degrees(x: Array) -> Array:
    """Radians as degrees."""
    return x * (180 / math.pi)


def rint(x: Array) -> Array:
    """The nearest whole number, with halves going to even."""
    return ops.round(x)


def fabs(x: Array) -> Array:
    """The absolute value, as a float."""
    return abs(x)


def float_power(x1: Array, x2: Array) -> Array:
    """`x1 ** x2` in double precision."""
    return x1**x2


def fmax(x1: Array, x2: Array) -> Array:
    """The greater of the two, which is NaN only if both are."""
    return ops.where((x1 >= x2) | (x2 != x2), x1, x2)


def fmin(x1: Array, x2: Array) -> Array:
    """The lesser of the two, which is NaN only if both are."""
    return ops.where((x1 <= x2) | (x2 != x2), x1, x2)


def fmod(x1: Array, x2: Array) -> Array:
    """The remainder that has the sign of `x1`, as in C."""
    if x1.dtype in dtypes.FLOAT:
        return ops.copysign(abs(x1) % abs(x2), x1)
    floored = x1 % x2  # `abs` would overflow at the least integer
    return ops.where((floored != 0) & ((x1 < 0) != (x2 < 0)), floored - x2, floored)


def divmod_(x1: Array, x2: Array) -> tuple[Array, Array]:
    """`x1 // x2` and `x1 % x2`."""
    return x1 // x2, x1 % x2


def modf(x: Array) -> tuple[Array, Array]:
    """The fractional and the whole part, each with the sign of `x`."""
    whole = ops.trunc(x)
    return ops.copysign(ops.where(ops.isinf(x), 0, x - whole), x), whole


def frexp(x: Array) -> tuple[Array, Array]:
    """The mantissa and the exponent that `ldexp` takes."""
    return ops.frexp(x)


def lcm(x1: Array, x2: Array) -> Array:
    """The least common multiple, which is never negative."""
    return abs(x1 // ops.gcd(x1, x2)) * abs(x2)


def heaviside(x1: Array, x2: Array) -> Array:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    return ops.where(x1 == 0, x2, ops.maximum(ops.sign(x1), 0))


@_widened
def logaddexp2(x1: Array, x2: Array) -> Array:
    """`log2(2**x1 + 2**x2)`, with no overflow on the way."""
    rest = ops.log1p(ops.exp2(-abs(x1 - x2))) * math.log2(math.e)
    return ops.maximum(x1, x2) + ops.where(x1 == x2, 1, rest)  # two infinities differ by NaN


def spacing(x: Array) -> Array:
    """The step from `x` to the next float away from zero; for float16, to the next above."""
    towards: Any = math.inf
    if x.dtype != dtypes.float16:
        towards = ops.where(
            x < 0, -math.inf, ops.full((), math.inf, dtype=x.dtype, device=x.device)
        )
    return ops.where(ops.isinf(x), math.nan, ops.nextafter(x, towards) - x)


def _require_axes(matrix: Array, vector: Array) -> None:
    if matrix.ndim < 2 or not vector.ndim:
        raise errors.ShapeError(
            "takes matrices and vectors, and not shapes {matrix} and {vector}",
            matrix=matrix.shape,
            vector=vector.shape,
        )


def matvec(x1: Array, x2: Array) -> Array:
    """Each matrix of `x1` times each vector of `x2`."""
    _require_axes(x1, x2)
    return (x1 @ x2[..., None])[..., 0]


def vecmat(x1: Array, x2: Array) -> Array:
    """The conjugate of each vector of `x1` times each matrix of `x2`."""
    _require_axes(x2, x1)
    return (x1.conj()[..., None, :] @ x2)[..., 0, :]
