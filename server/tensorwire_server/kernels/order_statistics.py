"""Kernels that pick elements by their rank. Each sorts a slice of rows at a time; NaN sorts last.

CuPy lacks `nanquantile` and most of NumPy's methods, and NumPy's loops over rows in Python.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import order_statistics
from tensorwire_api.ops.order_statistics import PICKING, require_fraction, row_bytes
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scans import scan

_LONG_ROW, _FEW = 2**14, 256  # for `top_k` to sift: elements of a row, and for each one chosen

# Alpha and beta of the continuous estimators in Hyndman and Fan (1996).
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def _rank(xp: Namespace, method: str, count: NDArray, q: NDArray) -> NDArray:
    """Where quantile `q` lies among `count` sorted elements. It may be past either end."""
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        return count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "closest_observation":
        return xp.rint(count * q) - 1
    if method.endswith("inverted_cdf"):
        rank = count * q - 1
        averaged = method == "averaged_inverted_cdf"
        return xp.where(rank % 1 == 0, rank + 0.5 * averaged, xp.ceil(rank))
    rank = (count - 1) * q
    if method == "midpoint":
        return (xp.floor(rank) + xp.ceil(rank)) / 2
    rounding = {"lower": xp.floor, "higher": xp.ceil, "nearest": xp.rint}.get(method)
    return rank if rounding is None else rounding(rank)


def _over_sorted_rows(
    xp: Namespace,
    x: NDArray,
    axis: Ints | None,
    result: Tensor,
    picks: int,
    pick: Callable[[NDArray, NDArray], NDArray],
    *,
    skip_nan: bool,
) -> NDArray:
    """Reduce with `pick`, which maps sorted rows and a column of counts to `picks` columns."""
    reduced = range(x.ndim) if axis is None else [each % x.ndim for each in axis]
    kept = [each for each in range(x.ndim) if each not in reduced]
    x = x.transpose(*kept, *reduced) if x.ndim else x
    outer, length = x.shape[: len(kept)], math.prod(x.shape[len(kept) :])
    found, done = xp.empty((picks, math.prod(outer)), result.dtype), 0
    if not length:
        found[...] = math.nan
        return found.reshape(result.shape)
    for index in slices(outer, row_bytes(length, x.dtype, picks)):
        rows = x[(*index, ...)].astype(dtypes.widened(x.dtype), order="C").reshape(-1, length)
        rows.sort(axis=1)
        count = xp.full((len(rows), 1), length)
        if skip_nan and rows.dtype.kind == "f":
            count = xp.maximum(count - xp.isnan(rows).sum(axis=1, keepdims=True), 1)
        picked = pick(rows, count)
        if not skip_nan and rows.dtype.kind == "f":
            picked = xp.where(xp.isnan(rows[:, -1:]), rows[:, -1:], picked)
        found[:, done : done + len(rows)] = picked.T
        done += len(rows)
    return found.reshape(result.shape)


def _quantile(op: Op, whole: int) -> None:
    @kernel(op)
    def quantile(
        xp: Namespace,
        x: NDArray,
        /,
        q: Any,
        axis: Ints | None,
        *,
        method: str,
        keepdims: bool,
        result: Tensor,
    ) -> NDArray:
        fractions = xp.asarray(q).astype(dtypes.float64).reshape(1, -1)
        if isinstance(q, xp.ndarray):
            require_fraction(float(fractions.min()), whole)
            require_fraction(float(fractions.max()), whole)
        fractions /= whole
        wide = dtypes.widened(result.dtype)

        def pick(rows: NDArray, count: NDArray) -> NDArray:
            rank = xp.minimum(xp.maximum(_rank(xp, method, count, fractions), 0), count - 1)
            before = rank.astype(dtypes.int64)
            low = xp.take_along_axis(rows, before, 1)
            if method in PICKING or wide.kind != "f":
                return low
            high = xp.take_along_axis(rows, xp.minimum(before + 1, count - 1), 1).astype(wide)
            low, part = low.astype(wide), (rank - before).astype(wide)
            # From the nearer end, so that the result cannot pass it.
            between = xp.where(
                part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part)
            )
            return xp.where((part == 0) | (low == high), low, between)  # inf * 0 would be NaN

        skip_nan = op.name.startswith("nan")
        return _over_sorted_rows(xp, x, axis, result, fractions.size, pick, skip_nan=skip_nan)


def _median(op: Op) -> None:
    @kernel(op)
    def median(
        xp: Namespace, x: NDArray, /, axis: Ints | None, *, keepdims: bool, result: Tensor
    ) -> NDArray:
        def pick(rows: NDArray, count: NDArray) -> NDArray:
            low, high = (
                xp.take_along_axis(rows, middle, 1).astype(dtypes.widened(result.dtype))
                for middle in ((count - 1) // 2, count // 2)
            )
            return xp.where(low == high, low, (low + high) / 2)

        skip_nan = op is order_statistics.nanmedian
        return _over_sorted_rows(xp, x, axis, result, 1, pick, skip_nan=skip_nan)


_quantile(order_statistics.quantile, 1)
_quantile(order_statistics.nanquantile, 1)
_quantile(order_statistics.percentile, 100)
_quantile(order_statistics.nanpercentile, 100)
_median(order_statistics.median)
_median(order_statistics.nanmedian)


def _top_indices(xp: Namespace, rows: NDArray, k: int, largest: bool) -> NDArray:
    """Only the chosen `k` get a stable sort, which is many times slower than a plain one."""
    place = rows.shape[1] - k if largest else k - 1
    last = xp.sort(rows, axis=1)[:, place, None]
    above, below = (rows, last) if largest else (last, rows)
    chosen = (above > below) | ((above != above) & (below == below))
    tied = (rows == last) | ((rows != rows) & (last != last))
    tied &= scan(xp, "cumsum", tied, 1, xp.empty(tied.shape, dtypes.int64)) <= (
        k - chosen.sum(axis=1, keepdims=True)
    )
    chosen |= tied
    step = -1 if largest else 1
    indices = xp.nonzero(chosen)[1].reshape(-1, k)[:, ::step]
    order = xp.argsort(xp.take_along_axis(rows, indices, 1), axis=1, kind="stable")
    return xp.take_along_axis(indices, order, 1)[:, ::step]


def _sifted_top_indices(row: NDArray, k: int, largest: bool) -> NDArray:
    """The same for a few of one long row, on a CPU, where this is ten times as fast.

    The `k`th best of a sample is no better than the row's own, so all that is worse can go first.
    """
    sample = np.sort(row[:: math.isqrt(len(row) // k)])
    bar = sample[-k if largest else k - 1]
    is_left = ~(row < bar if largest else row > bar)  # so that a NaN on either side stays
    if np.count_nonzero(is_left) > len(row) // 8:  # ties or NaNs, whose copies are not charged for
        return _top_indices(np, row[None], k, largest)[0]
    step = -1 if largest else 1
    left = np.flatnonzero(is_left)[::step]
    return left[np.argsort(row[left], kind="stable")[::step][:k]]


@kernel(order_statistics.top_k)
def top_k(
    xp: Namespace, x: NDArray, /, k: int, axis: int, *, largest: bool, result: tuple[Tensor, ...]
) -> list[NDArray]:
    found = [xp.empty(each.shape, each.dtype) for each in result]
    x, values, indices = (each.swapaxes(axis, -1) for each in (x, *found))
    for index in slices(x.shape[:-1], row_bytes(x.shape[-1], x.dtype, k)):
        rows = x[index].astype(dtypes.widened(x.dtype), order="C", copy=False)
        rows = rows.reshape(-1, x.shape[-1])
        if xp is np and rows.shape[1] >= max(_LONG_ROW, _FEW * k):
            top = np.stack([_sifted_top_indices(row, k, largest) for row in rows])
        else:
            top = _top_indices(xp, rows, k, largest)
        indices[index] = top.reshape(shape := indices[index].shape)
        values[index] = xp.take_along_axis(rows, top, 1).reshape(shape)
    return found
