"""Counting values into bins."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.creation.ranges import linspace, number
from tensorwire._numpy.data_types.queries import ndim
from tensorwire._numpy.normalize import Integer, Operand, normalized
from tensorwire._numpy.operands import as_indices, as_inexact, cast, holds, spread
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.counting import require_range

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]


@normalized
def bincount(x: Operand, /, weights: Operand | None = None, minlength: Integer = 0) -> Array:
    """How often each of 0, 1, 2 ... occurs in `x`, or the sum of its `weights`. This waits."""
    return ops.bincount(x if x.size else as_indices(x), weights, minlength)


def _span(x: Array) -> float:
    return float(ops.max(x) - ops.min(x))


def _sqrt(x: Array, _: Any) -> float:
    return _span(x) / math.sqrt(x.size)


def _sturges(x: Array, _: Any) -> float:
    return _span(x) / (math.log2(x.size) + 1)


def _freedman_diaconis(x: Array, _: Any) -> float:
    lower, upper = ops.percentile(x, [25, 75]).tolist()
    return float(2 * (upper - lower) * x.size ** (-1 / 3))


def _doane(x: Array, _: Any) -> float:
    count, deviation = x.size, float(ops.std(x))
    if count < 3 or not deviation > 0:
        return 0.0
    skewness = float(ops.mean(((x - ops.mean(x)) / deviation) ** 3))
    its_error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    return _span(x) / (1 + math.log2(count) + math.log2(1 + abs(skewness) / its_error))


def _stone(x: Array, ends: tuple[float, float]) -> float:
    """The width whose leave-one-out estimate of the squared error is least."""
    count, span = x.size, _span(x)
    if count < 2 or not span:
        return 0.0

    def error(bins: int) -> Array:
        shares = ops.histogram(x, bins, ends).hist / count
        return (2 - (count + 1) * (shares @ shares)) / ((count - 1) * span / bins)

    most = max(100, int(math.sqrt(count)))
    return span / (1 + int(ops.argmin(ops.stack([error(n + 1) for n in range(most)]))))


#: For each rule that `bins` may name, the width of a bin.
_WIDTHS: dict[str, Callable[[Array, Any], float]] = {
    "auto": lambda x, _: min(max(_freedman_diaconis(x, _), _sqrt(x, _) / 2), _sturges(x, _)),
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": lambda x, _: _span(x) / (2 * x.size ** (1 / 3)),
    "scott": lambda x, _: (24 * math.sqrt(math.pi) / x.size) ** (1 / 3) * float(ops.std(x)),
    "sqrt": _sqrt,
    "stone": _stone,
    "sturges": _sturges,
}


def _ends(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    if len(given) != 2:
        raise errors.InvalidValueError("a range must be two numbers")
    low, high = map(number, given)
    require_range(low, high)
    return low, high


def _bins(x: Array, bins: Any, ends: Any, weights: Any) -> Any:
    """A count of bins in place of a rule's name. Finding it waits."""
    if not isinstance(bins, str):
        return bins
    require_choice("histogram", bins, [*_WIDTHS])
    if weights is not None:
        raise errors.SignatureError("a rule for the bins takes no weights")
    values = as_inexact(x if ends is None else x[(x >= ends[0]) & (x <= ends[1])])
    if not values.size:
        return 1
    low, high = ends or (float(ops.min(values)), float(ops.max(values)))
    require_range(low, high)
    width = _WIDTHS[bins](ops.reshape(values, -1), (low, high))
    width = max(width, 1) if width and x.dtype not in dtypes.INEXACT else width
    return math.ceil((high - low) / width) if width else 1


@normalized
def histogram(
    a: Operand,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> ops.HistogramResult:
    """Count the elements, or sum their `weights`, in each bin; and give the edges.

    `bins` is the edges, or a number of equal bins over `range`, or the name of a rule for that
    number. Only the last bin includes its right edge. `density` scales the integral to 1.
    """
    ends = _ends(range)
    bins = _bins(a, bins, ends, weights)
    if weights is not None and weights.dtype in dtypes.COMPLEX:
        (real, edges), (imag, _) = (
            histogram(a, bins, ends, None, w) for w in (weights.real, weights.imag)
        )
        sums = real + 1j * imag
        return ops.HistogramResult(
            sums / ops.diff(edges) / ops.sum(sums) if density else sums, edges
        )
    return ops.histogram(
        a, int(bins) if isinstance(bins, np.integer) else bins, ends, bool(density), weights
    )


@normalized
def histogram_bin_edges(
    a: Operand, bins: Any = 10, range: Any = None, weights: Operand | None = None
) -> Array:
    """The edges that `histogram` would give."""
    ends = _ends(range)
    bins = _bins(a, bins, ends, weights)
    # Only the least and the greatest element decide them.
    return histogram(ops.stack([ops.min(a), ops.max(a)]) if a.size else a, bins, ends).bin_edges


def _edges(x: Array, bins: Any, ends: Any) -> Array:
    if ndim(bins):
        edges = asarray(bins, device=x.device)
        if edges.ndim != 1 or not holds(~(edges[:-1] > edges[1:])):
            raise errors.InvalidValueError("the edges must be a vector that does not decrease")
        return edges
    if not hasattr(bins, "__index__"):
        raise errors.SignatureError("a number of bins must be an int")
    if bins < 1:
        raise errors.InvalidValueError("there must be at least one bin")
    low: Any
    high: Any
    if ends is None and x.size:
        low, high = as_inexact(ops.min(x)), as_inexact(ops.max(x))
        if not holds(ops.isfinite(low) & ops.isfinite(high)):
            raise errors.InvalidValueError("the values must be finite, unless a range is given")
        margin = cast(low == high, low.dtype) / 2
    else:
        low, high = _ends(ends) or (0, 1)
        margin = (low == high) / 2
    return linspace(low - margin, high + margin, bins + 1, device=x.device)  # type: ignore[no-any-return]


@normalized
def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, list[Array]]:
    """`histogram` of points: the rows of a matrix, or a list with an array for each coordinate."""
    points = together(weights, sample)[1] if weights is not None else asarray(sample)
    if points.ndim > 2:
        raise errors.ShapeError("sample has shape {shape}, and must be 2-d", shape=points.shape)
    as_rows = getattr(sample, "ndim", 0) == 2
    columns = [*(points.T if as_rows else points)] if points.ndim == 2 else [points]
    each_bins = bins if isinstance(bins, list | tuple) or ndim(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(columns) == len(each_bins) == len(ranges):
        raise errors.InvalidValueError("bins and range need an entry for each coordinate")
    edges = [_edges(*each) for each in zip(columns, each_bins, ranges, strict=True)]
    # Each axis gets a bin before its first edge and one after its last, which are then dropped.
    shape, places = [len(each) + 1 for each in edges], 0
    for x, each in zip(columns, edges, strict=True):
        place = ops.searchsorted(each, x, "right") - cast(x == each[-1], dtypes.int64)
        places = places * (len(each) + 1) + place  # type: ignore[assignment]
    totals = ops.zeros(math.prod(shape), device=points.device)
    ops.scatter_add(totals, places, 1 if weights is None else weights)
    counts = ops.copy(ops.reshape(totals, shape)[(slice(1, -1),) * len(shape)])
    if density:
        counts = counts / ops.sum(counts)
        for axis, each in enumerate(edges):
            counts = counts / spread(ops.diff(each), axis, len(edges))
    return counts, edges


@normalized
def histogram2d(
    x: Operand,
    y: Operand,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, Array, Array]:
    """`histogram` of points in a plane: the counts, and the edges along `x` and along `y`."""
    if (isinstance(bins, list | tuple) or ndim(bins)) and len(bins) not in (1, 2):
        bins = [bins, bins]
    counts, (x_edges, y_edges) = histogramdd([x, y], bins, range, density, weights)
    return counts, x_edges, y_edges
