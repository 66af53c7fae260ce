"""Comparing whole arrays."""

from __future__ import annotations

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import to_host
from tensorwire._ops import main as ops
from tensorwire_api import errors

__all__ = ["allclose", "array_equal"]


def allclose(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Whether `isclose` holds for every element. This waits, and downloads only the answer."""
    return bool(ops.all(ops.isclose(x1, x2, rtol, atol, equal_nan)))


def array_equal(x1: ArrayLike, x2: ArrayLike, /, equal_nan: bool = False) -> bool:
    """Whether the shapes and the elements are equal. This waits, and downloads only the answer."""
    try:
        first, second = (x if isinstance(x, Array) else to_host(x) for x in (x1, x2))
    except errors.ShapeError:  # a ragged list, which NumPy too finds equal to nothing
        return False
    if first.shape != second.shape:
        return False
    same = ops.equal(first, second)
    if equal_nan:
        first, second = (asarray(x, device=same.device) for x in (first, second))
        same = ops.logical_or(same, ops.logical_and(ops.isnan(first), ops.isnan(second)))
    return bool(ops.all(same))
