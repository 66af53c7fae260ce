"""Kernels that run along one axis."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import scans
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element


def _along(x: NDArray, axis: int, start: int | None, stop: int | None) -> NDArray:
    return x[(*[slice(None)] * (axis % x.ndim), slice(start, stop))]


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
        if x.size:
            rest = _along(totals, axis, int(include_initial), None)
            getattr(xp, function)(x.reshape(rest.shape), axis, totals.dtype, rest)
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
