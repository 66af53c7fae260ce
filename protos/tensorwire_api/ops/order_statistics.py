"""Ops that pick elements by their rank: quantiles, medians and the top k."""

import math
from typing import Literal, NamedTuple, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.reductions import averaged, reduced_shape
from tensorwire_api.schema.argtypes import IntOrInts
from tensorwire_api.schema.checks import require_dtype, resolve_axes, resolve_axis
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor, extent

Method: TypeAlias = Literal[
    "linear",
    "lower",
    "higher",
    "nearest",
    "midpoint",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]
#: The methods whose result is always one of the elements.
PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def row_bytes(length: int, dtype: DType, picks: int) -> int:
    """Working memory to sort one row, with masks and a GPU's keys, and take `picks` from it."""
    return length * (2 * dtypes.widened(dtype).itemsize + 20) + 128 * picks


def _ranking(x: Tensor, axis: Ints | None, picks: int, result: Tensor) -> Tensor:
    """`result` with the cost of sorting `x` over `axis`."""
    require_dtype(dtypes.REAL, x=x)
    length = math.prod(x.shape[each] for each in resolve_axes(axis, x))
    return result.costs(
        work=extent(x.shape) * length.bit_length() + 32 * result.size,
        scratch=slice_bytes(reduced_shape(x, axis, False), row_bytes(length, x.dtype, picks)),
    )


def require_fraction(q: float, whole: int) -> None:
    """`q` is a quantile, if `whole` is 1, or a percentile."""
    if not 0 <= q <= whole:
        raise InvalidValueError("q is {q}, and must be from 0 to {whole}", q=q, whole=whole)


def _quantile(name: str, doc: str, whole: int) -> Op:
    def declaration(
        x: Tensor,
        /,
        q: int | float | Tensor,
        axis: IntOrInts | None = None,
        *,
        method: Method = "linear",
        keepdims: bool = False,
    ) -> Tensor:
        if isinstance(q, Tensor):
            require_dtype(dtypes.REAL, q=q)
            leading, integral = q.shape, q.dtype not in dtypes.FLOAT
            dtype = dtypes.promote(x.dtype, averaged(q.dtype))
        else:
            require_fraction(q, whole)
            leading, integral, dtype = (), isinstance(q, int), averaged(x.dtype)
        if method in PICKING or (integral and whole == 1 and method == "linear"):
            dtype = x.dtype
        shape = leading + reduced_shape(x, axis, keepdims, identity=dtype in dtypes.FLOAT)
        return _ranking(x, axis, math.prod(leading), Tensor(shape, dtype))

    declaration.__doc__ = (
        f"{doc}\n\nThis is over `axis`, by default every axis. `q` is from 0 to {whole}, and its"
        " axes come first\nin the result. Each `method` is NumPy's."
    )
    return Op(declaration, name)


def _median(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor, /, axis: IntOrInts | None = None, *, keepdims: bool = False
    ) -> Tensor:
        return _ranking(x, axis, 1, Tensor(reduced_shape(x, axis, keepdims), averaged(x.dtype)))

    declaration.__doc__ = doc + "\n\nThis is over `axis`, by default every axis."
    return Op(declaration, name)


quantile = _quantile("quantile", "The quantiles `q`, or NaN if any element is.", 1)
percentile = _quantile("percentile", "The percentiles `q`, or NaN if any element is.", 100)
nanquantile = _quantile("nanquantile", "The quantiles `q` of the elements that are not NaN.", 1)
nanpercentile = _quantile(
    "nanpercentile", "The percentiles `q` of the elements that are not NaN.", 100
)
median = _median("median", "The middle element or the mean of the middle two; NaN if any is.")
nanmedian = _median("nanmedian", "The median of the elements that are not NaN.")


class TopKResult(NamedTuple):
    """The chosen elements, and where they lie along the axis."""

    values: Tensor
    indices: Tensor


@op
def top_k(x: Tensor, /, k: int, axis: int = -1, *, largest: bool = True) -> TopKResult:
    """The `k` greatest elements along `axis`, greatest first; or the least, least first.

    Of equal elements the earlier comes first. NaN counts as greater than any number.
    """
    axis = resolve_axis(axis, x)
    if not 0 <= k <= x.shape[axis]:
        raise InvalidValueError(
            "k is {k}, and must be from 0 to the axis's length, {length}", k=k, length=x.shape[axis]
        )
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    return TopKResult(_ranking(x, (axis,), k, Tensor(shape, x.dtype)), Tensor(shape, dtypes.int64))
