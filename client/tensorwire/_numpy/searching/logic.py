"""Tests of elements, and comparisons of whole arrays, which wait but download only the answer."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.conversion import together
from tensorwire._core.dispatch import first_handle, to_host
from tensorwire._numpy.normalize import Operand, Out, Weak, normalized
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = [
    "allclose",
    "array_equal",
    "array_equiv",
    "isclose",
    "iscomplex",
    "isneginf",
    "isposinf",
    "isreal",
]


@normalized
def isclose(
    a: Weak, b: Weak, rtol: Weak = 1e-05, atol: Weak = 1e-08, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    return ops.isclose(a, b, rtol, atol, bool(equal_nan))


@normalized
def allclose(
    a: Weak, b: Weak, rtol: Weak = 1e-05, atol: Weak = 1e-08, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds for every element."""
    return bool(ops.all(ops.isclose(a, b, rtol, atol, bool(equal_nan))))


def _comparable(*values: Any) -> list[Array] | None:
    """The values as arrays; or None if one is ragged or not numbers, and so equals no array."""
    try:
        given = [x if first_handle([x]) is not None else to_host(x) for x in values]
    except errors.ShapeError:
        return None
    is_other = any(getattr(x, "dtype", dtypes.bool_).kind in "OSUTmM" for x in given)
    return None if is_other and first_handle(given) is not None else together(*given)


@normalized
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the shapes and the elements are equal."""
    if (pair := _comparable(a1, a2)) is None or pair[0].shape != pair[1].shape:
        return False
    first, second = pair
    same = first == second
    return bool(ops.all(same | (ops.isnan(first) & ops.isnan(second)) if equal_nan else same))


@normalized
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether the shapes broadcast and the elements are then equal."""
    if (pair := _comparable(a1, a2)) is None:
        return False
    lengths = zip(*(x.shape[::-1] for x in pair), strict=False)
    return all(m == n or 1 in (m, n) for m, n in lengths) and bool(ops.all(pair[0] == pair[1]))


@normalized
def iscomplex(x: Operand) -> Array:
    """Whether the imaginary part is not zero."""
    return x.imag != 0  # type: ignore[no-any-return]


@normalized
def isreal(x: Operand) -> Array:
    """Whether the imaginary part is zero."""
    return x.imag == 0  # type: ignore[no-any-return]


@normalized
def isposinf(x: Operand, out: Out = None) -> Array:
    """Whether `x` is positive infinity."""
    return ops.isinf(x) & ~ops.signbit(x)


@normalized
def isneginf(x: Operand, out: Out = None) -> Array:
    """Whether `x` is negative infinity."""
    return ops.isinf(x) & ops.signbit(x)
