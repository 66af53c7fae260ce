"""Means and spreads. `var` and `std` are the drop-in's alone."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.creation.ranges import number
from tensorwire._numpy.normalize import (
    Axes,
    DType,
    Operand,
    Out,
    Reduced,
    Weak,
    Where,
    called,
    normalized,
)
from tensorwire._numpy.operands import as_scalar, axes_in, cast, for_out
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.reductions import averaged

__all__ = ["average", "mean", "nanmean", "nanstd", "nanvar"]


def _counted(x: Array, where: Any, skips_nan: bool) -> Any:
    """The mask of the elements that count, or True."""
    if skips_nan and x.dtype in dtypes.INEXACT:
        where = ~ops.isnan(x) & where
    return where if where is True else ops.broadcast_to(where, x.shape)


def _masked_mean(x: Array, mask: Array, axis: Any, dtype: Any, keepdims: bool) -> Array:
    total = ops.sum(
        ops.where(mask, x, False), axis=axis, dtype=dtypes.widened(dtype), keepdims=keepdims
    )
    return cast(total / ops.count_nonzero(mask, axis, keepdims=keepdims), total.dtype)


def _mean(op: Callable[..., Array], skips_nan: bool) -> Callable[..., Array]:
    def function(
        a: Reduced,
        axis: Axes = None,
        dtype: DType | None = None,
        out: Out = None,
        keepdims: bool = False,
        *,
        where: Where = True,
    ) -> Array:
        if dtype is None and out is not None:
            dtype = dtypes.promote(averaged(a.dtype), dtypes.as_dtype(out.dtype))
        if where is True:
            return for_out(op(a, axis=axis, dtype=dtype, keepdims=bool(keepdims)), out)
        dtype = dtype or averaged(a.dtype)
        found = _masked_mean(a, _counted(a, where, skips_nan), axis, dtype, bool(keepdims))
        return for_out(cast(found, dtype), out)

    return called(op.__name__, op.__doc__ or "")(function)


mean, nanmean = _mean(ops.mean, skips_nan=False), _mean(ops.nanmean, skips_nan=True)


def spread_function(name: str, *, no_freedom: float) -> Callable[..., Array]:
    """`var`, `std`, `nanvar` or `nanstd`.

    The squared deviations are divided by their count less `ddof`. If that is not above zero, they
    are divided by `no_freedom`.
    """
    op, skips_nan = getattr(ops, name), name.startswith("nan")

    @called(name, op.__doc__.partition("\n")[0] + " `correction` is another name for `ddof`.")
    def function(
        a: Reduced,
        axis: Axes = None,
        dtype: DType | None = None,
        out: Out = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Where = True,
        mean: Weak | None = None,
        correction: Any = 0.0,
    ) -> Array:
        ddof, correction, keepdims = number(ddof), number(correction), bool(keepdims)
        if ddof and correction:
            raise errors.InvalidValueError("takes ddof or correction, but not both")
        ddof, count = ddof or correction, math.prod(a.shape[each] for each in axes_in(a, axis))
        if where is True and mean is None and count > ddof:
            lost = {"ddof" if skips_nan else "correction": ddof}
            return for_out(op(a, axis=axis, dtype=dtype, keepdims=keepdims, **lost), out)
        dtype = dtype or averaged(a.dtype)
        mask = ops.broadcast_to(ops.full((), True, device=a.device), a.shape)
        mask = _counted(a, mask & where, skips_nan)
        x = cast(a, dtypes.widened(dtype))
        deviations = abs(x - (_masked_mean(x, mask, axis, dtype, True) if mean is None else mean))
        total = ops.sum(ops.where(mask, deviations * deviations, 0), axis=axis, keepdims=keepdims)
        freedom = ops.count_nonzero(mask, axis, keepdims=keepdims) - ddof
        found = total / ops.where(freedom > 0, freedom, no_freedom)
        found = ops.sqrt(found) if name.endswith("std") else found
        return for_out(cast(found, dtypes.real_part(dtype)), out)

    return function


var, std = spread_function("var", no_freedom=0.0), spread_function("std", no_freedom=0.0)
nanvar = spread_function("nanvar", no_freedom=math.nan)
nanstd = spread_function("nanstd", no_freedom=math.nan)


def aligned_weights(x: Array, weights: Array, axis: Any) -> Array:
    """Weights in the shape of `x` or of its `axis`, as a view that broadcasts against `x`."""
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise errors.SignatureError("needs axis, since weights and a differ in shape")
    axes = axes_in(x, axis)
    if weights.shape != tuple(x.shape[each] for each in axes):
        raise errors.ShapeError(
            "weights of shape {weights} do not fit axis {axis} of shape {shape}",
            weights=weights.shape,
            axis=axis,
            shape=x.shape,
        )
    return ops.moveaxis(weights[(..., *[None] * (x.ndim - len(axes)))], range(len(axes)), axes)


@normalized
def average(
    a: Operand,
    axis: Axes = None,
    weights: Operand | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The mean over `axis`, with `weights` in the shape of `a` or of those axes.

    `returned` adds the sum of the weights. If that is zero, the mean is NaN or infinite.
    """
    keepdims, total = bool(keepdims), None
    if weights is None:
        found = ops.mean(a, axis=axis, keepdims=keepdims)
    else:
        w, dtype = (
            aligned_weights(a, weights, axis),
            dtypes.promote(averaged(a.dtype), weights.dtype),
        )
        w = cast(w, dtypes.widened(dtype))  # 16-bit sums would overflow
        total = ops.sum(w, axis=axis, keepdims=keepdims)
        found = cast(ops.sum(a * w, axis=axis, keepdims=keepdims) / total, dtype)
    if not returned:
        return found
    if total is None:
        return found, ops.full_like(found, a.size / max(found.size, 1))
    return found, as_scalar(ops.broadcast_to(total, found.shape).astype(found.dtype))
