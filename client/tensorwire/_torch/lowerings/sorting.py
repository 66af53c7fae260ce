"""Sorting, searching, counting and sets."""

from __future__ import annotations

import math
from typing import Any

from tensorwire import numpy as composed
from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.axes import along, axis_of, positions
from tensorwire._torch.registry import LackingError, expect, lowers
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes


@lowers("sort.stable")
@along
def _sort(x: Array, stable: Any, dim: int, descending: bool) -> tuple[Array, Array]:
    expect(x.dtype.kind != "c")
    order = xp.argsort(x, axis=dim, descending=descending)
    return xp.take_along_axis(x, order, dim), order


@lowers("topk")
@along
def _topk(x: Array, k: int, dim: int, largest: bool, _: bool) -> tuple[Array, ...]:
    expect(0 <= k <= x.shape[dim] and x.dtype.kind not in "bc")
    return tuple(xp.top_k(x, k, axis=dim, largest=largest))


def _ranked(x: Array, dim: int, keep: bool, rank: Any) -> tuple[Array, Array]:
    """The element that would be at `rank` along an axis that was sorted, and its place."""
    order, axis = xp.argsort(x, axis=dim), axis_of(x, dim)
    if isinstance(rank, int):
        place = order[(*[slice(None)] * axis, slice(rank, rank + 1))]
    else:
        place = xp.take_along_axis(order, rank, axis)
    value = xp.take_along_axis(x, place, axis)
    return (value, place) if keep else (xp.squeeze(value, axis), xp.squeeze(place, axis))


@lowers("kthvalue")
@along
def _kthvalue(x: Array, k: int, dim: int, keep: bool) -> tuple[Array, Array]:
    expect(1 <= k <= x.shape[dim])
    return _ranked(x, dim, keep, k - 1)


def _lower_median(name: str, skips_nan: bool) -> None:
    @lowers(f"{name}.dim")
    @along
    def median(x: Array, dim: int, keep: bool) -> tuple[Array, Array]:
        expect(length := x.shape[dim])
        numbers = xp.count_nonzero(~xp.isnan(x), axis=dim, keepdims=True)  # NaN sorts last
        middle = xp.maximum(numbers - 1, 0) // 2
        rank = middle if skips_nan else xp.where(numbers < length, numbers, middle)
        return _ranked(x, dim, keep, rank)

    lowers(name)(lambda x: median(xp.reshape(x, -1), 0, False)[0])


_lower_median("median", skips_nan=False)
_lower_median("nanmedian", skips_nan=True)


@lowers("mode")
@along
def _mode(x: Array, dim: int, keep: bool) -> tuple[Array, Array]:
    expect(x.shape[dim])
    ordered, axis = xp.sort(x, axis=dim), axis_of(x, dim)
    places = positions(x, axis)
    starts = xp.where(ordered != xp.roll(ordered, 1, axis=axis), places, 0)
    run = places - composed.maximum.accumulate(starts, axis=axis)
    return _ranked(x, dim, keep, xp.argmax(run, axis=axis, keepdims=True))


@lowers("searchsorted.Tensor", "searchsorted.Scalar")
def _searchsorted(
    edges: Array, x: Any, as_int32: bool, right: bool, side: Any = None, sorter: Any = None
) -> Array:
    expect(edges.ndim and side in (None, "left", "right") and not (right and side == "left"))
    right = right or side == "right"
    edges = edges if sorter is None else xp.take_along_axis(edges, sorter, -1)
    if edges.ndim == 1:
        found = xp.searchsorted(edges, x, side="right" if right else "left")
    else:  # a row of edges for each row of `x`
        expect(isinstance(x, Array) and x.shape[:-1] == edges.shape[:-1])
        edges, x = edges[..., None, :], x[..., None]
        found = xp.count_nonzero(~(edges > x) if right else ~(edges >= x), axis=-1)
    return cast(found, dtypes.int32 if as_int32 else dtypes.int64)


@lowers("bucketize.Tensor", "bucketize.Scalar")
def _bucketize(x: Any, edges: Array, as_int32: bool, right: bool) -> Array:
    expect(edges.ndim == 1)
    return _searchsorted(edges, x, as_int32, right)


@lowers("isin.Tensor_Tensor", "isin.Tensor_Scalar", "isin.Scalar_Tensor")
def _isin(x: Any, members: Any, _: bool, invert: bool) -> Array:
    return xp.isin(x, members, invert=invert)


@lowers("_unique2")
def _unique(x: Array, _: bool, inverse: bool, counts: bool) -> tuple[Array, ...]:
    found, unasked = xp.unique_all(x), xp.empty(0, dtype=dtypes.int64, device=x.device)
    places = found.inverse_indices if inverse or counts else unasked
    return found.values, places, found.counts if counts else unasked


@lowers("_unique")
def _unique_and_inverse(x: Array, is_sorted: bool, inverse: bool) -> tuple[Array, ...]:
    return _unique(x, is_sorted, inverse, False)[:2]


@lowers("unique_consecutive")
def _unique_consecutive(x: Array, inverse: bool, counts: bool, dim: Any) -> tuple[Array, ...]:
    if dim is not None or not x.size:
        raise LackingError
    flat = xp.reshape(x, -1)
    is_start = flat != xp.roll(flat, 1)
    is_start[0] = True
    (starts,), unasked = xp.nonzero(is_start), xp.empty(0, dtype=dtypes.int64, device=x.device)
    return (
        flat[starts],
        xp.reshape(xp.cumulative_sum(is_start) - 1, x.shape) if inverse else unasked,
        composed.diff(starts, append=x.size) if counts else unasked,
    )


@lowers("bincount")
def _bincount(x: Array, weights: Array | None, least: int) -> Array:
    expect(x.dtype in dtypes.INTEGER)
    counts = xp.bincount(x, weights, minlength=least)
    is_single = weights is not None and weights.dtype == dtypes.float32
    return cast(counts, dtypes.float32) if is_single else counts


@lowers("nonzero")
def _nonzero(x: Array) -> Array:
    found = xp.stack(xp.nonzero(x if x.ndim else x[None]), axis=1)
    return found if x.ndim else found[:, :0]


@lowers("histc")
def _histc(x: Array, bins: int, low: Any, high: Any) -> Array:
    expect(bins > 0 and low <= high and x.dtype.kind in "iuf")  # integers as on CUDA
    if low == high and x.size:
        low, high = float(xp.min(x)), float(xp.max(x))
    low, high = (low - 1, high + 1) if low == high else (low, high)
    expect(math.isfinite(high - low))
    flat, counts = xp.reshape(x, -1), xp.zeros(bins, dtype=dtypes.int64, device=x.device)
    flat = flat if x.dtype.kind == "f" else cast(flat, dtypes.float64)
    inside = (flat >= low) & (flat <= high)
    place = cast(xp.where(inside, (flat - low) * bins / (high - low), 0), dtypes.int64)
    return cast(xp.scatter_add(counts, xp.minimum(place, bins - 1), inside), x.dtype)
