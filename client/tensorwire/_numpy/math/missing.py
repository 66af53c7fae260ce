"""Sums, products and extremes that skip NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, DType, Integer, Operand, Out, Where, called
from tensorwire._numpy.operands import along, for_out, reduced_axes
from tensorwire._numpy.ufuncs import table
from tensorwire._numpy.ufuncs.folds import folded
from tensorwire._numpy.ufuncs.ufunc import ufunc
from tensorwire._ops import main as ops
from tensorwire_api import dtypes

__all__ = ["nancumprod", "nancumsum", "nanmax", "nanmin", "nanprod", "nansum"]


def _total(op: Callable[..., Array], f: ufunc) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        axis: Axes = None,
        dtype: DType | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Where = True,
    ) -> Array:
        if out is None and initial is None and where is True:
            return op(a, reduced_axes(a, axis), dtype, keepdims=bool(keepdims))
        x = ops.where(ops.isnan(a), f.identity, a) if a.dtype in dtypes.INEXACT else a
        return folded(f, x, axis, dtype, out, keepdims, initial, where)

    return function


def _extreme(op: Callable[..., Array], f: ufunc) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Where = True,
    ) -> Array:
        if out is None and initial is None and where is True:
            return op(a, reduced_axes(a, axis), keepdims=bool(keepdims))
        return folded(f, a, axis, None, out, keepdims, initial, where)

    return function


def _running(op: Callable[..., Array]) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand, axis: Integer | None = None, dtype: DType | None = None, out: Out = None
    ) -> Array:
        return for_out(op(*along(a, axis), dtype), out)

    return function


nansum, nanprod = _total(ops.nansum, table.add), _total(ops.nanprod, table.multiply)
nanmax, nanmin = _extreme(ops.nanmax, table.fmax), _extreme(ops.nanmin, table.fmin)
nancumsum, nancumprod = _running(ops.nancumsum), _running(ops.nancumprod)
