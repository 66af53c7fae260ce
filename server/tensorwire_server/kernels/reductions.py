"""Kernels that reduce axes."""

import math

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import reductions
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel


def _reduction(op: Op) -> None:
    @kernel(op, widen=(dtypes.bfloat16,))
    def reduce(xp: Namespace, x: NDArray, /, *, axis: Ints | None, keepdims: bool) -> NDArray:
        return getattr(x, op.name)(axis=axis, keepdims=keepdims)


def _accumulation(op: Op) -> None:
    @kernel(op)
    def accumulate(
        xp: Namespace,
        x: NDArray,
        /,
        *,
        axis: Ints | None,
        dtype: DType | None,
        keepdims: bool,
        result: Tensor,
    ) -> NDArray:
        wide = dtypes.widened(result.dtype)
        total = getattr(x, op.name)(axis=axis, dtype=wide, keepdims=keepdims)
        return total if wide is result.dtype else total.astype(result.dtype)


for _op in reductions.max_, reductions.min_, reductions.all_, reductions.any_:
    _reduction(_op)
for _op in reductions.sum_, reductions.prod:
    _accumulation(_op)


@kernel(reductions.mean)
def mean(
    xp: Namespace,
    x: NDArray,
    /,
    *,
    axis: Ints | None,
    dtype: DType | None,
    keepdims: bool,
    result: Tensor,
) -> NDArray:
    total = x.sum(axis=axis, dtype=dtypes.widened(result.dtype), keepdims=keepdims)
    return (total / dtypes.int64.type(_count(x, axis))).astype(result.dtype)


def _count(x: NDArray, axis: Ints | None) -> int:
    return int(x.size) if axis is None else math.prod(x.shape[each] for each in axis)


def _spread(op: Op, *, root: bool) -> None:
    @kernel(op)
    def spread(
        xp: Namespace,
        x: NDArray,
        /,
        *,
        axis: Ints | None,
        correction: float,
        dtype: DType | None,
        keepdims: bool,
        result: Tensor,
    ) -> NDArray:
        count = _count(x, axis)
        if not (count and count - correction > 0):
            return xp.full(result.shape, math.nan, dtypes.float32).astype(result.dtype)
        wide = dtypes.widened(dtype or reductions.averaged(x.dtype))
        values = x.astype(wide, copy=False)
        centre = values.sum(axis=axis, keepdims=True) / count
        deviations = xp.subtract(values, centre, out=xp.empty_like(x) if values is x else values)
        parts = [deviations.real, deviations.imag] if wide in dtypes.COMPLEX else [deviations]
        totals = [xp.square(part, out=part).sum(axis=axis, keepdims=keepdims) for part in parts]
        variance = sum(totals[1:], totals[0]) / (count - correction)
        return (xp.sqrt(variance) if root else variance).astype(result.dtype, copy=False)


_spread(reductions.var, root=False)
_spread(reductions.std, root=True)
