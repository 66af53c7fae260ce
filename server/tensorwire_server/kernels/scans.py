"""Kernels that run along one axis."""

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import scans
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element

MOST_SCANNED = 2**29
"""Elements of one call of CuPy's scan. It counts in 32 bits, after padding rows to up to twice
their length, and past that it is wrong with no error."""


def _along(x: NDArray, axis: int, start: int | None, stop: int | None) -> NDArray:
    return x[(*[slice(None)] * (axis % x.ndim), slice(start, stop))]


def scan(xp: Namespace, function: str, x: NDArray, axis: int, out: NDArray) -> NDArray:
    """Fill `out` with the "cumsum" or the "cumprod" of `x`, in its own dtype, and return it."""
    if xp is np or x.size <= MOST_SCANNED:
        if x.size:
            getattr(xp, function)(x, axis, out.dtype, out)
        return out
    longest = x.shape.index(max(x.shape))
    half = x.shape[longest] // 2
    scan(xp, function, _along(x, longest, 0, half), axis, first := _along(out, longest, 0, half))
    scan(
        xp, function, _along(x, longest, half, None), axis, rest := _along(out, longest, half, None)
    )
    if longest == axis % x.ndim:
        carried = _along(first, axis, -1, None).copy()
        (xp.add if function == "cumsum" else xp.multiply)(rest, carried, out=rest)
    return out


def _cumulative(op: Op, function: str, initial: int) -> None:
    @kernel(op, widen=dtypes.HALF)
    def accumulate(
        xp: Namespace,
        x: NDArray,
        /,
        *,
        axis: int | None,
        dtype: DType | None,
        include_initial: bool,
        result: Tensor,
    ) -> NDArray:
        axis, totals = axis or 0, xp.empty(result.shape, dtypes.widened(result.dtype))
        if include_initial:
            _along(totals, axis, 0, 1)[...] = initial
        rest = _along(totals, axis, int(include_initial), None)
        scan(xp, function, x.reshape(rest.shape), axis, rest)
        return totals


_cumulative(scans.cumulative_sum, "cumsum", 0)
_cumulative(scans.cumulative_prod, "cumprod", 1)


@kernel(scans.diff, widen=dtypes.HALF)
def diff(
    xp: Namespace, x: NDArray, /, n: int, axis: int, *, prepend: Any, append: Any, result: Tensor
) -> NDArray:
    if prepend is not None or append is not None:
        dtype, one_slice = dtypes.widened(result.dtype), with_length(x.shape, axis % x.ndim, 1)
        parts = [xp.asarray(as_element(p, dtype)) for p in (prepend, x, append) if p is not None]
        parts = [part if part.ndim else xp.broadcast_to(part, one_slice) for part in parts]
        x = xp.concatenate(parts, axis, dtype=dtype)
    difference = xp.not_equal if x.dtype == dtypes.bool_ else xp.subtract
    for _ in range(n):
        later, earlier = _along(x, axis, 1, None), _along(x, axis, None, -1)
        x = difference(later, earlier, out=xp.empty(later.shape, x.dtype))
    return x
