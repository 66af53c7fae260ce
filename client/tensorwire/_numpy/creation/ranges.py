"""Evenly spaced values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.host import device_among
from tensorwire._numpy.normalize import DType, Integer, Place, Weak, normalized
from tensorwire._numpy.operands import (
    NUMBERS,
    as_scalar,
    cast,
    common_dtype,
    holds,
    in_dtype,
    spread,
)
from tensorwire._ops import main as ops
from tensorwire._session.connect import resolve_device
from tensorwire_api import dtypes, errors

__all__ = ["arange", "geomspace", "linspace", "logspace"]


def number(value: Any) -> Any:
    """A Python number for one of NumPy's scalars, or for an array of one element, which is read."""
    if isinstance(value, Array | np.ndarray | np.generic):
        value = value.item()
    return int(value) if type(value) is bool else value


@normalized
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: DType | None = None,
    *,
    device: Place = None,
    like: Any = None,
) -> Array:
    """Values `step` apart, from `start` up to but not including `stop`; or from 0 up to `start`."""
    bounds = (stop, None) if start is None else (start, stop)
    return ops.arange(
        *map(number, (*bounds, 1 if step is None else step)), dtype=dtype, device=device
    )


def _as_python(value: Any) -> Any:
    """A NumPy scalar that would give a double-precision result, as a Python number."""
    doubles = np.float64 | np.complex128
    return value.item() if isinstance(value, doubles | np.integer) else value


def _floating(start: Any, stop: Any, device: Any) -> tuple[Array, Array]:
    """Both ends as arrays of the dtype in which the values are computed."""
    device = device or device_among(start, stop) or resolve_device(None)
    ends = [x if type(x) in NUMBERS else asarray(x, device=device) for x in (start, stop)]
    dtype = common_dtype(*ends, 1.0)
    return in_dtype(ends[0], dtype, device), in_dtype(ends[1], dtype, device)


def _placed(values: Array, axis: int, dtype: Any) -> Array:
    return cast(ops.moveaxis(values, 0, axis) if axis else values, dtype)


@normalized
def linspace(
    start: Any,
    stop: Any,
    num: Integer = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: Integer = 0,
    *,
    device: Place = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, which is the last only with `endpoint`.

    The ends may be arrays, and the values then lie along `axis`. `retstep` adds the step.
    """
    ends, steps = (_as_python(start), _as_python(stop)), num - bool(endpoint)
    if num < 0:
        raise errors.InvalidValueError("num is {value}, and must be at least 0", value=num)
    if all(type(each) in NUMBERS for each in ends) and not (retstep or axis):
        return ops.linspace(*ends, num, dtype=dtype, device=device, endpoint=bool(endpoint))
    start, stop = _floating(start, stop, device)
    span = stop - start
    step = span / steps if steps > 0 else in_dtype(math.nan, dtypes.float64, span.device)
    counts = ops.arange(num, dtype=span.dtype, device=span.device)
    values = spread(counts, 0, span.ndim + 1) * (step if steps > 0 else span) + start
    if endpoint and num > 1:
        values[-1] = stop
    values = _placed(ops.floor(values) if dtype in dtypes.INTEGER else values, axis, dtype)
    return (values, as_scalar(step)) if retstep else values


@normalized
def logspace(
    start: Weak,
    stop: Weak,
    num: Integer = 50,
    endpoint: bool = True,
    base: Weak = 10.0,
    dtype: DType | None = None,
    axis: Integer = 0,
) -> Array:
    """`base` to each power of a `linspace`."""
    start, stop = _floating(start, stop, device_among(base))
    start = start[(*[None] * (getattr(base, "ndim", 0) - start.ndim), ...)]
    return _placed(base ** linspace(start, stop, num, endpoint), axis, dtype)


@normalized
def geomspace(
    start: Weak,
    stop: Weak,
    num: Integer = 50,
    endpoint: bool = True,
    dtype: DType | None = None,
    axis: Integer = 0,
) -> Array:
    """`num` values from `start` to `stop`, each a fixed multiple of the one before."""
    nonzero = (start != 0) & (stop != 0)
    if not (holds(nonzero) if isinstance(nonzero, Array) else nonzero):
        raise errors.InvalidValueError("a geometric sequence cannot include zero")
    start, stop = _floating(start, stop, None)
    inner = dtypes.promote(start.dtype, dtype or dtypes.float64, dtypes.float64)
    sign = ops.sign(cast(start, inner))
    start, stop = start / sign, stop / sign
    values = 10.0 ** linspace(ops.log10(start), ops.log10(stop), num, endpoint)
    values[:1] = start  # the ends are exact
    if endpoint and num > 1:
        values[-1] = stop
    return _placed(values * sign, axis, dtype)
