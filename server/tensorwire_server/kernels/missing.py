"""Kernels that take NaN for a missing value."""

import math
from typing import Any

import ml_dtypes

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops import missing
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scans import scan


def _filled(xp: Namespace, x: NDArray, value: float) -> NDArray:
    return xp.where(xp.isnan(x), x.dtype.type(value), x) if x.dtype.kind in "fc" else x


def _mean(
    xp: Namespace, x: NDArray, axis: Ints | None, dtype: DType | None
) -> tuple[NDArray, NDArray]:
    """The mean and the count of what is present, both with the reduced axes kept."""
    if x.dtype.kind in "fc":
        count = (x == x).sum(axis=axis, keepdims=True)
    else:
        count = xp.asarray(x.size if axis is None else math.prod(x.shape[each] for each in axis))
        dtype = dtype or dtypes.float64
    total = _filled(xp, x, 0).sum(axis=axis, dtype=dtype, keepdims=True)
    return xp.asarray(total / count).astype(total.dtype, copy=False), count


def _total(op: Op) -> None:
    @kernel(op, widen=dtypes.HALF)
    def total(
        xp: Namespace,
        x: NDArray,
        /,
        axis: Ints | None,
        dtype: DType | None,
        *,
        keepdims: bool,
        result: Tensor,
    ) -> NDArray:
        if op is missing.nanmean:
            return _mean(xp, x, axis, dtype)[0].reshape(result.shape)
        reduce = _filled(xp, x, 0).sum if op is missing.nansum else _filled(xp, x, 1).prod
        return reduce(axis=axis, dtype=dtype, keepdims=keepdims)


def _spread(op: Op) -> None:
    @kernel(op, widen=dtypes.HALF)
    def spread(
        xp: Namespace,
        x: NDArray,
        /,
        axis: Ints | None,
        dtype: DType | None,
        *,
        ddof: float,
        keepdims: bool,
        result: Tensor,
    ) -> NDArray:
        mean, count = _mean(xp, x, axis, dtype)
        deviations, inexact = xp.asarray(x - mean), x.dtype.kind in "fc"
        if inexact:
            xp.copyto(deviations, 0, where=xp.isnan(x))
        squares = deviations.real
        squares *= squares
        if deviations.dtype.kind == "c":
            squares += xp.square(deviations.imag)
        wide = dtypes.widened(result.dtype)
        variance = squares.sum(axis=axis, dtype=wide, keepdims=True) / xp.maximum(count - ddof, 0)
        if inexact:  # for integers NumPy divides by zero instead
            variance = xp.where(count > ddof, variance, xp.nan)
        found = xp.sqrt(variance) if op is missing.nanstd else variance
        return found.astype(wide).reshape(result.shape)


def _extreme(op: Op) -> None:
    @kernel(op, widen=(dtypes.bfloat16,))
    def extreme(xp: Namespace, x: NDArray, /, axis: Ints | None, *, keepdims: bool) -> NDArray:
        return getattr(xp, op.name)(x, axis=axis, keepdims=keepdims)


def _position(op: Op, method: str, never: float) -> None:
    @kernel(op, widen=dtypes.HALF)
    def position(xp: Namespace, x: NDArray, /, axis: int | None, *, keepdims: bool) -> NDArray:
        if x.dtype.kind in "fc" and xp.isnan(x).all(axis=axis).any():
            raise InvalidValueError("a slice is all NaN, so it has no such index")
        return getattr(_filled(xp, x, never), method)(axis=axis, keepdims=keepdims)


def _running(op: Op, method: str, identity: int) -> None:
    @kernel(op, widen=dtypes.HALF)
    def running(
        xp: Namespace, x: NDArray, /, axis: int | None, dtype: DType | None, *, result: Tensor
    ) -> NDArray:
        totals = xp.empty(result.shape, dtypes.widened(result.dtype))
        return scan(xp, method, _filled(xp, x, identity).reshape(result.shape), axis or 0, totals)


for _op in missing.nansum, missing.nanprod, missing.nanmean:
    _total(_op)
_spread(missing.nanvar)
_spread(missing.nanstd)
_extreme(missing.nanmax)
_extreme(missing.nanmin)
_position(missing.nanargmax, "argmax", -math.inf)
_position(missing.nanargmin, "argmin", math.inf)
_running(missing.nancumsum, "cumsum", 0)
_running(missing.nancumprod, "cumprod", 1)


@kernel(missing.nan_to_num, widen=(dtypes.bfloat16,))
def nan_to_num(
    xp: Namespace,
    x: NDArray,
    /,
    *,
    nan: float,
    posinf: float | None,
    neginf: float | None,
    result: Tensor,
) -> NDArray:
    if x.dtype.kind not in "fc":
        return x
    info = ml_dtypes.finfo(dtypes.real_part(result.dtype))  # type: ignore[no-untyped-call]
    end = float(info.max)
    high, low = end if posinf is None else posinf, -end if neginf is None else neginf
    cleaned = x.copy(order="C")
    parts: list[Any] = [(cleaned.real, x.real)]
    if x.dtype.kind == "c":
        parts.append((cleaned.imag, x.imag))
    for part, source in parts:
        xp.copyto(part, part.dtype.type(nan), where=xp.isnan(source))
        xp.copyto(part, part.dtype.type(high), where=source == math.inf)
        xp.copyto(part, part.dtype.type(low), where=source == -math.inf)
    return cleaned
