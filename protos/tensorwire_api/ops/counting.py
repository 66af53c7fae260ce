"""Ops that add into bins."""

from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.elementwise import cannot_write
from tensorwire_api.ops.indexing import setitem
from tensorwire_api.ops.reductions import averaged
from tensorwire_api.schema.argtypes import Index, Operand, Written
from tensorwire_api.schema.checks import (
    promote,
    require_at_least,
    require_dtype,
    require_ndim,
    require_same_shape,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import SLICE_BYTES, slice_bytes
from tensorwire_api.schema.spec import Tensor, Unsized

#: Working memory to find one element's bin.
BINNING_BYTES = 48


def _require_weights(x: Tensor, weights: Tensor | None) -> None:
    if weights is not None:
        require_dtype(dtypes.REAL, weights=weights)
        require_same_shape(x=x, weights=weights)


@op
def bincount(x: Tensor, /, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2 ... occurs in `x`, or the sum of its `weights`. The call waits."""
    require_dtype(dtypes.BOOL + dtypes.INTEGER, x=x)
    require_ndim(1, x=x)
    require_at_least(0, minlength=minlength)
    _require_weights(x, weights)
    least = Tensor((minlength,), dtypes.int64 if weights is None else dtypes.float64)
    scratch = x.size * (9 if weights is None else 17)
    return Unsized(1, least.dtype).costs(work=4 * x.size, scratch=scratch)


class HistogramResult(NamedTuple):
    """What fell into each bin, and the edges, of which there is one more."""

    hist: Tensor
    bin_edges: Tensor


def require_range(low: float, high: float) -> None:
    """Equal bins can lie between the two."""
    if not -float("inf") < low <= high < float("inf"):
        raise InvalidValueError(
            "the range from {low} to {high} must be finite and in order", low=low, high=high
        )


@op
def histogram(
    x: Tensor,
    /,
    bins: int | Tensor = 10,
    range: tuple[float, ...] | None = None,
    density: bool | None = None,
    weights: Tensor | None = None,
) -> HistogramResult:
    """Count the elements of `x`, or sum their `weights`, in each bin.

    `bins` is the edges, or a number of equal bins over `range`, by default from the least element
    to the greatest. Only the last bin includes its right edge. `density` scales the integral to 1.
    """
    require_dtype(dtypes.REAL, x=x)
    _require_weights(x, weights)
    if range is not None:
        if len(range) != 2:
            raise InvalidValueError("range is {range}, and must be two numbers", range=range)
        require_range(*range)
    counted = dtypes.int64 if weights is None or weights.dtype.kind == "b" else weights.dtype
    counted = dtypes.float64 if density else counted
    scratch, edge = slice_bytes(x.shape, BINNING_BYTES), averaged(x.dtype)
    if not isinstance(bins, Tensor):
        count = bins
    elif bins.ndim == 0 and bins.dtype in dtypes.INTEGER:  # a count that only the data tells
        unsized = Unsized(1, counted).costs(work=64 * x.size, scratch=scratch)
        return HistogramResult(unsized, Unsized(1, edge))
    else:
        require_ndim(1, bins=bins)
        require_dtype(dtypes.REAL, bins=bins)
        count, edge = bins.size - 1, bins.dtype
    require_at_least(1, **{"the number of bins": count})
    passes = 4 + x.size * BINNING_BYTES // SLICE_BYTES
    work = x.size * (8 + 4 * count.bit_length()) + passes * count
    hist = Tensor((count,), counted).costs(work=work, scratch=scratch + BINNING_BYTES * count)
    return HistogramResult(hist, Tensor((count + 1,), edge))


def scattered(dtype: DType) -> DType:
    """The dtype in which to add: a GPU has atomic sums only of 32 and 64 bits."""
    if dtype.itemsize >= 4:
        return dtype
    return dtypes.float32 if dtype in dtypes.HALF else dtypes.int32


@op(sparse=True)
def scatter_add(x: Written, index: Index, value: Operand, /) -> Tensor:
    """Add `value` to `x[index]` in place, once for each time that an element is named.

    This is `numpy.add.at`, and returns `x`. If an index is out of range, nothing is written.
    """
    if not dtypes.can_cast(dtype := promote(x, value), x.dtype, same_kind=True):
        raise cannot_write(dtype, x.dtype)
    region, wide = setitem(x, index, value), scattered(x.dtype)
    staged = 0 if wide == x.dtype else x.size
    return x.written(region.shape, fills=False).costs(
        work=region.work + 16 * region.size + 2 * staged,
        scratch=2 * region.scratch + region.size + (staged + value.size) * wide.itemsize,
    )
