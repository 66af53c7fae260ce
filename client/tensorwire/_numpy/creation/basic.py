"""Arrays that hold one value throughout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.scalars import as_array
from tensorwire._numpy.normalize import DType, Operand, Order, Place, Shape, called, normalized
from tensorwire._numpy.operands import NUMBERS, transposed
from tensorwire._ops import main as ops
from tensorwire_api import errors

__all__ = ["empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def made(op: Callable[..., Array], shape: Any, order: Any, *value: Any, **settings: Any) -> Array:
    """What an op makes in a shape, laid out in Fortran's order if that is asked for."""
    if order == "F" and len(shape) > 1:
        return transposed(op(shape[::-1], *value, **settings))
    return as_array(op(shape, *value, **settings))


def _filled(shape: Any, value: Any, order: Any, dtype: Any, device: Any) -> Array:
    if type(value) not in NUMBERS:
        value = asarray(value, dtype, device=device)
        device = value.device
    if type(value) in NUMBERS or not value.ndim:
        return made(ops.full, shape, order, value, dtype=dtype, device=device)
    result = made(ops.empty, shape, order, dtype=value.dtype, device=device)
    result[...] = value
    return result


def _require_order(order: str | None) -> None:
    if order in ("A", "K"):
        raise errors.InvalidValueError('order must be "C" or "F"')


def _maker(op: Callable[..., Array]) -> Callable[..., Array]:
    @called(op.__name__, (op.__doc__ or "").replace("A tensor", "An array"))
    def function(
        shape: Shape,
        dtype: DType | None = None,
        order: Order = "C",
        *,
        device: Place = None,
        like: Any = None,
    ) -> Array:
        _require_order(order)
        return made(op, shape, order, dtype=dtype, device=device)

    return function


def _like_maker(op: Callable[..., Array], what: str) -> Callable[..., Array]:
    @called(f"{op.__name__}_like", f"{what} with the shape, dtype and device of `a`, by default.")
    def function(
        a: Operand,
        dtype: DType | None = None,
        order: Order = "K",
        subok: bool = True,
        shape: Shape | None = None,
        *,
        device: Place = None,
    ) -> Array:
        shape = a.shape if shape is None else shape
        return made(op, shape, order, dtype=dtype or a.dtype, device=device or a.device)

    return function


empty, zeros, ones = _maker(ops.empty), _maker(ops.zeros), _maker(ops.ones)
empty_like = _like_maker(ops.empty, "An array to be filled,")
zeros_like, ones_like = _like_maker(ops.zeros, "Zeros"), _like_maker(ops.ones, "Ones")


@normalized
def full(
    shape: Shape,
    fill_value: Any,
    dtype: DType | None = None,
    order: Order = "C",
    *,
    device: Place = None,
    like: Any = None,
) -> Array:
    """An array that repeats `fill_value`, which broadcasts."""
    _require_order(order)
    return _filled(shape, fill_value, order, dtype, device)


@normalized
def full_like(
    a: Operand,
    fill_value: Any,
    dtype: DType | None = None,
    order: Order = "K",
    subok: bool = True,
    shape: Shape | None = None,
    *,
    device: Place = None,
) -> Array:
    """`fill_value` with the shape, dtype and device of `a`, by default."""
    shape = a.shape if shape is None else shape
    return _filled(shape, fill_value, order, dtype or a.dtype, device or a.device)
