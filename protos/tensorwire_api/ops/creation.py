"""Ops that make tensors."""

import math

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import Count, Device, Operand, Shape, Unread
from tensorwire_api.schema.checks import (
    require_assignable,
    require_at_least,
    require_dtype,
    require_ndim,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Scalar, Tensor


@op
def zeros(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of zeros."""
    return Tensor(shape, dtype or dtypes.float64)


@op
def ones(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor of ones."""
    return Tensor(shape, dtype or dtypes.float64)


@op
def empty(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor to be filled. It starts as zeros, so that nobody sees another user's bytes."""
    return Tensor(shape, dtype or dtypes.float64)


def _filled(shape: Shape, fill_value: Tensor, dtype: DType) -> Tensor:
    require_ndim(0, fill_value=fill_value)
    require_assignable(fill_value, dtype)
    return Tensor(shape, dtype)


@op
def full(
    shape: Shape, fill_value: Operand, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor whose every element is `fill_value`."""
    return _filled(shape, fill_value, dtype or fill_value.dtype)


@op
def zeros_like(x: Unread, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Zeros in the shape of `x`."""
    return Tensor(x.shape, dtype or x.dtype)


@op
def ones_like(x: Unread, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Ones in the shape of `x`."""
    return Tensor(x.shape, dtype or x.dtype)


@op
def empty_like(x: Unread, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """A tensor to be filled, in the shape of `x`. It starts as zeros."""
    return Tensor(x.shape, dtype or x.dtype)


@op
def full_like(
    x: Unread, /, fill_value: Operand, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """`fill_value` in the shape of `x`."""
    return _filled(x.shape, fill_value, dtype or x.dtype)


@op
def arange(
    start: Count | float,
    /,
    stop: Count | float | None = None,
    step: int | float = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """Values `step` apart, from `start` up to but not including `stop`; or from 0 up to `start`."""
    start, stop = (0, start) if stop is None else (start, stop)
    whole = all(isinstance(value, int) for value in (start, stop, step))
    steps = (stop - start) / step if step else math.nan
    if not math.isfinite(steps):
        raise InvalidValueError(
            "no number of steps of {step} leads from {start} to {stop}",
            start=start,
            stop=stop,
            step=step,
        )
    length = int(-((start - stop) // step)) if whole else math.ceil(steps)
    length = max(length, 1) if start != stop and (stop > start) == (step > 0) else 0
    result = Tensor((length,), dtype or (dtypes.int64 if whole else dtypes.float64))
    require_dtype(dtypes.INTEGER + dtypes.INEXACT, result=result)
    if length:
        require_assignable(Scalar(int(start)), result.dtype)
    return result.costs(scratch=2 * result.nbytes if result.dtype in dtypes.HALF else 0)


@op
def linspace(
    start: complex,
    stop: complex,
    /,
    num: Count = 50,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, which is the last only with `endpoint`."""
    require_at_least(0, num=num)
    computed = Tensor((num,), dtypes.promote(dtypes.float64, Scalar(start + stop).promotable))
    require_assignable(computed, dtype or computed.dtype)
    return Tensor((num,), dtype or computed.dtype).costs(scratch=computed.nbytes)


@op
def eye(
    n_rows: Count,
    n_cols: Count | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:
    """A matrix of zeros with ones on diagonal `k`, which is above the main one if positive."""
    n_cols = n_rows if n_cols is None else n_cols
    require_at_least(0, n_rows=n_rows, n_cols=n_cols)
    return Tensor((n_rows, n_cols), dtype or dtypes.float64)


def _triangle(x: Tensor) -> Tensor:
    require_ndim(2, or_more=True, x=x)
    rows, columns = x.shape[-2:]
    packing = 0 if x.contiguous else x.nbytes  # the result first takes the layout of `x`
    return Tensor(x.shape, x.dtype).costs(scratch=rows * columns + 8 * (rows + columns) + packing)


@op
def tril(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x` with zeros above diagonal `k`, which is above the main one if positive."""
    return _triangle(x)


@op
def triu(x: Tensor, /, k: int = 0) -> Tensor:
    """Each matrix of `x` with zeros below diagonal `k`, which is above the main one if positive."""
    return _triangle(x)


@op(can_fail=False, rule=rules.elementwise)
def copy(x: Tensor, /) -> Tensor:
    """An independent, C-contiguous copy of `x`."""
    return Tensor(x.shape, x.dtype)


@op(function=False, can_fail=False, rule=rules.elementwise)
def astype(x: Tensor, dtype: DType, /) -> Tensor:
    """A copy of `x` as `dtype`."""
    require_assignable(x, dtype)
    return Tensor(x.shape, dtype)
