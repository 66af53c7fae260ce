"""Functions of each element that are not ufuncs. `clip` is the drop-in's alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call
from tensorwire._core.downloads import store
from tensorwire._core.scalars import as_array, is_scalar
from tensorwire._numpy.host import downloaded
from tensorwire._numpy.normalize import Data, Integer, Operand, Out, Weak, normalized
from tensorwire._numpy.operands import as_inexact, at, axis_in, common_dtype
from tensorwire._numpy.ufuncs import table
from tensorwire._ops import main as ops
from tensorwire._ops import special
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import missing

__all__ = [
    "angle",
    "around",
    "fix",
    "i0",
    "imag",
    "nan_to_num",
    "real",
    "real_if_close",
    "round",
    "sinc",
    "unwrap",
]


@normalized
def clip(
    a: Operand,
    a_min: Weak | None = None,
    a_max: Weak | None = None,
    out: Out = None,
    *,
    min: Weak | None = None,
    max: Weak | None = None,
    **kwargs: Any,
) -> Array:
    """`a`, raised to `a_min` and lowered to `a_max`, which may also be called `min` and `max`."""
    if any(x is not None for x in (min, max)):
        if any(x is not None for x in (a_min, a_max)):
            raise errors.InvalidValueError("takes a_min and a_max, or min and max, but not both")
        a_min, a_max = min, max
    if not kwargs:
        return ops.clip(a, a_min, a_max) if out is None else ops.clip(a, a_min, a_max, out=out)
    clipped = ops.clip(a, a_min, a_max)
    return table.maximum(clipped, clipped, out, **kwargs)  # type: ignore[no-any-return]  # for a ufunc's keywords


@normalized
def round(a: Weak, decimals: Integer = 0, out: Out = None) -> Array:
    """Rounded to `decimals` places, with halves going to even."""
    return ops.round(a, decimals) if out is None else ops.round(a, decimals, out=out)


around = round


@normalized
def fix(x: Operand, out: Out = None) -> Array:
    """Rounded towards zero."""
    return ops.trunc(x)


@normalized
def real(val: Operand) -> Array:
    """A view of the real part."""
    return val.real


@normalized
def imag(val: Operand) -> Array:
    """A view of the imaginary part; zeros if the array is real."""
    return val.imag


@normalized
def angle(z: Operand, deg: bool = False) -> Array:
    """The angle of each complex number from the positive real axis."""
    radians = ops.atan2(z.imag if z.dtype in dtypes.COMPLEX else 0, z.real)
    return radians * (180 / math.pi) if deg else radians


@normalized
def real_if_close(a: Operand, tol: float = 100) -> Array:
    """The real part if each imaginary one is under `tol` epsilons, and else `a`. This waits."""
    a = as_array(ops.copy(a)) if is_scalar(a) else a
    if a.dtype not in dtypes.COMPLEX:
        return a
    limit = tol * float(np.finfo(a.dtype).eps) if tol > 1 else tol
    return a.real if ops.all(abs(a.imag) < limit) else a


@normalized
def nan_to_num(
    x: Data, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    """`x` with numbers for NaN and the infinities: by default 0 and the ends of the dtype.

    Unless `copy` is true, an array is changed in place and returned.
    """
    target, x = x, asarray(x)
    given = {"nan": nan, "posinf": posinf, "neginf": neginf}
    numbers = {n: v for n, v in given.items() if isinstance(v, int | float | np.number | None)}
    cleaned: Array = call(Array, missing.nan_to_num, (x,), numbers)
    for name in given.keys() - numbers.keys() if x.dtype in dtypes.INEXACT else ():
        value = asarray(given[name], dtypes.real_part(x.dtype), device=x.device)
        for part in (ops.real, ops.imag)[: 1 + (x.dtype in dtypes.COMPLEX)]:
            old = part(x)
            found = (
                old != old
                if name == "nan"
                else old == (math.inf if name == "posinf" else -math.inf)
            )
            part(cleaned)[...] = ops.where(found, value, part(cleaned))
    if copy or not x.ndim:
        return cleaned
    return store(target, cleaned) if isinstance(target, Array | np.ndarray) else cleaned


@normalized
def sinc(x: Operand) -> Array:
    """`sin(pi * x) / (pi * x)`, which is 1 at 0."""
    turned = math.pi * x
    return ops.where(turned == 0, 1, ops.sin(turned) / turned)


@normalized
def i0(x: Operand) -> Array:
    """The modified Bessel function of the first kind, of order 0."""
    return as_array(special.i0(as_inexact(x)))


@normalized
def unwrap(
    p: Operand, discont: Any = None, axis: Integer = -1, *, period: Any = 2 * math.pi
) -> Array:
    """`p` with whole periods added, so that no step along `axis` is more than `discont`."""
    if not p.ndim:
        raise errors.ShapeError("needs at least one axis")
    period, axis = np.asarray(downloaded(period)).item(), axis_in(p, axis)
    steps = ops.diff(p, axis=axis)
    dtype = common_dtype(steps, period)
    half = period // 2 if dtype in dtypes.INTEGER else period / 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:  # a step of just half a period keeps its sign
        wrapped = ops.where((wrapped == -half) & (steps > 0), half, wrapped)
    small = abs(steps) < (period / 2 if discont is None else discont)
    result = p.astype(dtype)
    result[at(axis, slice(1, None))] += ops.cumulative_sum(
        ops.where(small, 0, wrapped - steps), axis=axis, dtype=dtype
    )
    return result
