"""Ranges, medians and quantiles."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.normalize import Axes, Operand, Out, Weak, called, normalized
from tensorwire._numpy.operands import as_double, as_scalar, axes_in, for_out, holds, reduced_axes
from tensorwire._numpy.statistics.averages import aligned_weights
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.reductions import reduced_shape

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "ptp", "quantile"]


@normalized
def ptp(a: Operand, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    settings: Any = {"axis": reduced_axes(a, axis), "keepdims": bool(keepdims)}
    return ops.max(a, **settings) - ops.min(a, **settings)


def _as_rows(x: Array, axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """A matrix with a row for each element of a reduction's result, which has that shape."""
    return ops.reshape(ops.moveaxis(x, axes, range(-len(axes), 0)), (math.prod(shape), -1))


def _complex_median(x: Array, axis: Any, keepdims: bool, skips_nan: bool) -> Array:
    """The op takes only real numbers, but `sort` orders these too, with NaN last."""
    axes = axes_in(x, axis)
    shape = reduced_shape(x._spec, axes, keepdims, identity=False)
    rows = ops.sort(_as_rows(x, axes, shape))
    count = ops.count_nonzero(rows == rows, 1, keepdims=True)
    middle = (
        ops.take_along_axis(rows, (count - 1) // 2) + ops.take_along_axis(rows, count // 2)
    ) / 2
    found = middle if skips_nan else ops.where(count < rows.shape[1], rows[:, -1:], middle)
    return as_scalar(ops.reshape(found, shape))


def _median(op: Callable[..., Array]) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Array:
        if a.dtype in dtypes.COMPLEX:
            return for_out(_complex_median(a, axis, bool(keepdims), op is ops.nanmedian), out)
        return for_out(op(a, axis, keepdims=bool(keepdims)), out)

    return function


def _weighted(
    x: Array, q: Array, weights: Array, axis: Any, keepdims: bool, skips_nan: bool
) -> Array:
    """The first element, in sorted order, by which the weights add up to `q` of their sum."""
    weights = ops.broadcast_to(as_double(aligned_weights(x, weights, axis)), x.shape)
    if not (holds(weights >= 0) and holds((q >= 0) & (q <= 1))):
        raise errors.InvalidValueError("q is out of range, or a weight is negative")
    axes = axes_in(x, axis)
    shape = reduced_shape(x._spec, axes, keepdims, identity=False)
    x, weights = _as_rows(x, axes, shape), _as_rows(weights, axes, shape)
    order = ops.argsort(x)
    x, weights = ops.take_along_axis(x, order), ops.take_along_axis(weights, order)
    shares = ops.cumulative_sum(ops.where(x != x, 0, weights) if skips_nan else weights, axis=1)
    shares = shares / shares[:, -1:]
    # A binary search in every row at once. Elements with no weight before the first are skipped.
    wanted = ops.reshape(q, (1, -1))
    found = ops.zeros((len(x), q.size), dtype=dtypes.int64, device=x.device)
    for power in reversed(range(x.shape[1].bit_length())):
        further = ops.minimum(found + 2**power, x.shape[1] - 1)
        share = ops.take_along_axis(shares, ops.maximum(further - 1, 0))
        found = ops.where((share < wanted) | (share == 0), further, found)
    picked = ops.take_along_axis(x, found)
    if not skips_nan:
        picked = ops.where(x[:, -1:] != x[:, -1:], x[:, -1:], picked)
    return as_scalar(ops.reshape(picked.T, q.shape + shape))


def _quantile(op: Callable[..., Array], whole: int) -> Callable[..., Array]:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        q: Weak,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Operand | None = None,
    ) -> Array:
        if weights is None:
            return for_out(op(a, q, axis, method=method, keepdims=bool(keepdims)), out)
        if method != "inverted_cdf":
            raise errors.InvalidValueError('only the method "inverted_cdf" takes weights')
        fractions, skips_nan = asarray(q, device=a.device) / whole, op.__name__.startswith("nan")
        return for_out(_weighted(a, fractions, weights, axis, bool(keepdims), skips_nan), out)

    return function


median, nanmedian = _median(ops.median), _median(ops.nanmedian)
quantile, nanquantile = _quantile(ops.quantile, 1), _quantile(ops.nanquantile, 1)
percentile, nanpercentile = _quantile(ops.percentile, 100), _quantile(ops.nanpercentile, 100)
