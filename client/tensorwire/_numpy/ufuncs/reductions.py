"""The functions that are `reduce` or `accumulate` of a ufunc."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, DType, Integer, Operand, Out, Reduced, Where, called
from tensorwire._numpy.operands import along, for_out
from tensorwire._numpy.ufuncs import table
from tensorwire._numpy.ufuncs.folds import folded
from tensorwire._numpy.ufuncs.ufunc import ufunc
from tensorwire._ops import main as ops
from tensorwire_api import dtypes
from tensorwire_api.ops.reductions import summed

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "min",
    "prod",
    "sum",
]

_OVER = " over `axis`, by default every axis, of `initial` and the elements `where` it is true."


def _total(name: str, what: str, f: ufunc) -> Callable[..., Array]:
    @called(name, f"The {what}{_OVER}")
    def function(
        a: Reduced,
        axis: Axes = None,
        dtype: DType | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Where = True,
    ) -> Array:
        return folded(f, a, axis, dtype, out, keepdims, initial, where)

    return function


def _extreme(name: str, what: str, f: ufunc) -> Callable[..., Array]:
    @called(name, f"{what}{_OVER}")
    def function(
        a: Reduced,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Where = True,
    ) -> Array:
        return folded(f, a, axis, None, out, keepdims, initial, where)

    return function


def _in_dtype(x: Array, dtype: Any, out: Any) -> Any:
    if dtype is None and out is not None:
        return summed(dtypes.promote(x.dtype, dtypes.as_dtype(out.dtype)))
    return dtype


def _running(name: str, what: str, op: Callable[..., Array]) -> Callable[..., Array]:
    @called(name, f"The running {what} along `axis`, by default of the flattened `a`.")
    def function(
        a: Reduced, axis: Integer | None = None, dtype: DType | None = None, out: Out = None
    ) -> Array:
        x, axis = along(a, axis)
        return for_out(op(x, axis=axis, dtype=_in_dtype(x, dtype, out)), out)

    return function


def _cumulative(op: Callable[..., Array]) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        x: Operand,
        /,
        *,
        axis: Integer | None = None,
        dtype: DType | None = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> Array:
        dtype = _in_dtype(x, dtype, out)
        return for_out(op(x, axis=axis, dtype=dtype, include_initial=bool(include_initial)), out)

    return function


sum = _total("sum", "sum", table.add)
prod = _total("prod", "product", table.multiply)
max = amax = _extreme("max", "The greatest, or NaN if any is,", table.maximum)
min = amin = _extreme("min", "The least, or NaN if any is,", table.minimum)
all = _extreme("all", "The logical and", table.logical_and)
any = _extreme("any", "The logical or", table.logical_or)
cumsum = _running("cumsum", "sum", ops.cumulative_sum)
cumprod = _running("cumprod", "product", ops.cumulative_prod)
cumulative_sum = _cumulative(ops.cumulative_sum)
cumulative_prod = _cumulative(ops.cumulative_prod)
