"""Kernels that add into bins."""

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops import counting
from tensorwire_api.ops.indexing import require_storable
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.indexing import getitem, getitem_shape
from tensorwire_server.kernels.registry import kernel, measure
from tensorwire_server.kernels.scalars import as_element

Range = tuple[float, ...] | None


@measure(counting.bincount)
def bincount_shape(
    xp: Namespace, x: NDArray, /, weights: NDArray | None, minlength: int
) -> list[Ints]:
    if not x.size:
        return [(minlength,)]
    require_at_least(0, **{"the least element": int(x.min())})
    return [(max(int(x.max()) + 1, minlength),)]


@kernel(counting.bincount)
def bincount(
    xp: Namespace, x: NDArray, /, weights: NDArray | None, minlength: int, *, result: Tensor
) -> NDArray:
    if not x.size:
        return xp.zeros(minlength, result.dtype)
    if weights is not None:
        weights = weights.astype(dtypes.float64, copy=False)
    return xp.bincount(x.astype(dtypes.int64, copy=False), weights, minlength)


@measure(counting.histogram)
def histogram_shapes(
    xp: Namespace, x: NDArray, /, bins: Any, range: Range, density: bool | None, weights: Any
) -> list[Ints]:
    require_at_least(1, **{"the number of bins": int(bins)})
    return [(int(bins),), (int(bins) + 1,)]


def _equal_edges(xp: Namespace, x: NDArray, count: int, span: Range, dtype: DType) -> NDArray:
    wide = dtypes.widened(dtype)
    low, high = span or (0, 1)
    if span is None and x.size:  # as scalars of the dtype, in which NumPy then takes the steps
        low, high = (wide.type(float(end)) for end in (x.min(), x.max()))
        counting.require_range(low, high)
    if low == high:
        low, high = low - 0.5, high + 0.5
    # Rounded before counting, so that the counts fit the edges that the caller gets.
    edges = xp.arange(count + 1, dtype=xp.result_type(low, high, 1.0))
    edges *= (high - low) / count  # NumPy's `linspace`, which rounds otherwise than CuPy's
    edges += low
    edges[-1] = high
    edges = edges.astype(dtype).astype(wide, copy=False)
    if not (edges[:-1] < edges[1:]).all():
        raise InvalidValueError(
            "{dtype} cannot hold the edges of {bins} bins from {low} to {high}",
            dtype=dtype,
            bins=count,
            low=low,
            high=high,
        )
    return edges


def _places(xp: Namespace, edges: NDArray, values: NDArray) -> NDArray:
    """How many edges lie at or below each value. The last bin includes its upper edge."""
    return xp.searchsorted(edges, values, side="right") - (values == edges[-1])


def _guessed_places(xp: Namespace, edges: NDArray, values: NDArray) -> NDArray:
    """The same for equal bins, in a fifth of the time: only a wrong guess is searched for."""
    count = edges.size - 1
    places = ((values - edges[0]) * (count / (edges[-1] - edges[0]))).astype(dtypes.int64)
    places.clip(0, count - 1, out=places)
    wrong = ~((edges[:-1].take(places) <= values) & (values < edges[1:].take(places)))
    places += 1
    places[wrong] = _places(xp, edges, values[wrong])
    return places


@kernel(counting.histogram, widen=dtypes.HALF)
def histogram(
    xp: Namespace,
    x: NDArray,
    /,
    bins: Any,
    range: Range,
    density: bool | None,
    weights: NDArray | None,
    *,
    result: tuple[Tensor, ...],
) -> tuple[NDArray, NDArray]:
    if equal := isinstance(bins, int) or not bins.ndim:
        bins = _equal_edges(xp, x, int(bins), range, result[1].dtype)
    elif not (bins[:-1] <= bins[1:]).all():
        raise InvalidValueError("the edges in bins must not decrease")
    edges = bins.astype(dtypes.promote(x.dtype, bins.dtype), copy=False)
    # With a bin before the first edge, and one for NaN and all else after the last.
    totals = xp.zeros(edges.size + 1, dtypes.int64 if weights is None else dtypes.float64)
    for index in slices(x.shape, counting.BINNING_BYTES):
        values = x[(*index, ...)].astype(edges.dtype, order="C").ravel()
        places = (_guessed_places if equal and xp is np else _places)(xp, edges, values)
        part = None if weights is None else weights[(*index, ...)].astype(dtypes.float64).ravel()
        totals += xp.bincount(places, part, totals.size)
    hist = totals[1:-1]
    if density:
        hist = hist / xp.diff(bins.astype(dtypes.float64)) / hist.sum()
    return hist.astype(dtypes.widened(result[0].dtype)), bins


@kernel(counting.scatter_add)
def scatter_add(xp: Namespace, x: NDArray, index: tuple[Any, ...], value: Any, /) -> None:
    advanced = any(isinstance(item, xp.ndarray | bool) for item in index)
    if advanced:
        getitem_shape(xp, x, index)  # which refuses masks whose counts do not broadcast
    # Reading a stand-in checks every bound.
    region = getitem(xp, xp.broadcast_to(xp.zeros((), bool), x.shape), index).shape
    wide = counting.scattered(x.dtype)
    value = xp.array(as_element(value, wide), dtype=wide)
    require_storable(value.shape, region)
    value = value.reshape(value.shape[max(value.ndim - len(region), 0) :])
    if 0 in region:
        return
    value, total = xp.broadcast_to(value, region), x.astype(wide, copy=False)
    if not advanced:
        total[index] += value
    else:
        index = tuple(
            item.copy() if isinstance(item, xp.ndarray) and xp.may_share_memory(x, item) else item
            for item in index
        )
        xp.add.at(total.real, index, value.real)
        if wide.kind == "c":  # which CuPy cannot scatter whole
            xp.add.at(total.imag, index, value.imag)
    if total is not x:
        x[...] = total
