"""Reductions and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import linalg
from tensorwire._ops import main as xp
from tensorwire._torch.axes import along, axes_of, axis_of, positions
from tensorwire._torch.registry import expect, lowers, wide
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import folds


def _accumulated(x: Array, dtype: DType | None) -> DType:
    return dtype or (dtypes.int64 if x.dtype.kind in "biu" else x.dtype)


@lowers("sum.dim_IntList")
def _sum(x: Array, dims: Any, keep: bool, dtype: Any) -> Array:
    dtype = _accumulated(x, dtype)
    x = x if dtype == dtypes.int64 and x.dtype.kind in "bi" else cast(x, dtype)
    return xp.sum(x, axis=axes_of(x, dims), dtype=dtype, keepdims=keep)


@lowers("sum")
def _sum_all(x: Array, dtype: Any) -> Array:
    return _sum(x, None, False, dtype)


@lowers("nansum")
def _nansum(x: Array, dims: Any, keep: bool, dtype: Any) -> Array:
    return _sum(xp.where(xp.isnan(x), xp.zeros_like(x), x), dims, keep, dtype)


@lowers("prod.dim_int")
def _prod(x: Array, dim: Any, keep: bool, dtype: Any) -> Array:
    dtype = _accumulated(x, dtype)
    return xp.prod(cast(x, dtype), axis=axes_of(x, dim), dtype=dtype, keepdims=keep)


@lowers("prod")
def _prod_all(x: Array, dtype: Any) -> Array:
    return _prod(x, None, False, dtype)


@lowers("mean.dim")
def _mean(x: Array, dims: Any, keep: bool, dtype: Any) -> Array:
    x = cast(x, dtype or x.dtype)
    expect(x.dtype in dtypes.INEXACT)
    return xp.mean(x, axis=axes_of(x, dims), keepdims=keep)


@lowers("mean")
def _mean_all(x: Array, dtype: Any) -> Array:
    return _mean(x, None, False, dtype)


@lowers("var.correction")
def _var(x: Array, dims: Any, correction: Any, keep: bool) -> Array:
    expect(x.dtype in dtypes.INEXACT)
    less = 1.0 if correction is None else float(correction)
    return xp.var(x, axis=axes_of(x, dims), correction=less, keepdims=keep)


@lowers("std.correction", widen=True)
def _std(x: Array, dims: Any, correction: Any, keep: bool) -> Array:
    return xp.sqrt(_var(x, dims, correction, keep))


@lowers("var_mean.correction")
def _var_mean(x: Array, dims: Any, correction: Any, keep: bool) -> tuple[Array, Array]:
    return _var(x, dims, correction, keep), _mean(x, dims, keep, None)


@lowers("std_mean.correction", widen=True)
def _std_mean(x: Array, dims: Any, correction: Any, keep: bool) -> tuple[Array, Array]:
    return _std(x, dims, correction, keep), _mean(x, dims, keep, None)


@lowers("linalg_vector_norm")
def _vector_norm(x: Array, order: Any, dims: Any, keep: bool, dtype: Any) -> Array:
    expect(x.dtype in dtypes.INEXACT and (dtype is None or dtypes.can_cast(x.dtype, dtype)))
    x, axes = cast(x, dtype or x.dtype), axes_of(x, dims)
    expect(0 <= order < math.inf or all(x.shape[axis] for axis in axes))
    return linalg.vector_norm(x, axis=axes, keepdims=keep, ord=order)


@lowers("norm.ScalarOpt_dim", "norm.ScalarOpt_dim_dtype")
def _norm(x: Array, order: Any, dims: Any, keep: bool, dtype: Any = None) -> Array:
    return _vector_norm(cast(x, dtype or x.dtype), 2 if order is None else order, dims, keep, None)


@lowers("count_nonzero.dim_IntList")
def _count_nonzero(x: Array, dims: Any) -> Array:
    return xp.count_nonzero(x, axis=axes_of(x, dims))


def _lower_truth(name: str) -> None:
    @lowers(name, f"{name}.dim", f"{name}.dims")
    def truth(x: Array, dims: Any = None, keep: bool = False) -> Array:
        found = getattr(xp, name)(x, axis=() if dims == [] else axes_of(x, dims), keepdims=keep)
        return cast(found, x.dtype) if x.dtype == dtypes.uint8 else found


def _lower_extreme(name: str, ufunc: str) -> None:
    extreme, place_of = getattr(xp, name), getattr(xp, f"arg{name}")

    @lowers(name, f"a{name}")
    def value(x: Array, dims: Any = None, keep: bool = False) -> Array:
        expect(x.dtype.kind != "c")
        return extreme(x, axis=axes_of(x, dims), keepdims=keep)

    @lowers(f"arg{name}")
    @along
    def place(x: Array, dim: int | None, keep: bool) -> Array:
        expect(x.dtype.kind not in "bc")
        return place_of(x, axis=dim, keepdims=keep)

    @lowers(f"{name}.dim")
    @along
    def both(x: Array, dim: int, keep: bool) -> tuple[Array, Array]:
        return value(x, dim, keep), place_of(x, axis=dim, keepdims=keep)

    @lowers(f"cum{name}")
    @along
    def running(x: Array, dim: int) -> tuple[Array, Array]:
        values = x._run(folds.accumulate, ufunc, axis := axis_of(x, dim))
        latest = xp.where((x == values) | xp.isnan(x), positions(x, axis), 0)
        return values, latest._run(folds.accumulate, "maximum", axis)


def _lower_running(name: str, function: Callable[..., Array]) -> None:
    @lowers(name)
    @along
    def running(x: Array, dim: int, dtype: Any) -> Array:
        dtype = _accumulated(x, dtype)
        return function(cast(x, dtype), axis=dim, dtype=dtype)


_lower_truth("all")
_lower_truth("any")
_lower_extreme("max", "maximum")
_lower_extreme("min", "minimum")
_lower_running("cumsum", xp.cumulative_sum)
_lower_running("cumprod", xp.cumulative_prod)


@lowers("aminmax")
def _aminmax(x: Array, dim: int | None, keep: bool) -> tuple[Array, Array]:
    expect(x.dtype.kind != "c")
    axes = axes_of(x, dim)
    return xp.min(x, axis=axes, keepdims=keep), xp.max(x, axis=axes, keepdims=keep)


@lowers("_logcumsumexp")
@along
def _logcumsumexp(x: Array, dim: int) -> Array:
    return cast(wide(x)._run(folds.accumulate, "logaddexp", dim), x.dtype)


@lowers("equal")
def _equal(x: Array, y: Array) -> bool:
    return x.shape == y.shape and bool(xp.all(x == y))


@lowers("_assert_async", "_assert_async.msg")
def _assert(x: Array, message: str = "Expected Tensor with single nonzero value") -> None:
    if not x:
        raise RuntimeError(message)
