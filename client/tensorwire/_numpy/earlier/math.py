"""Mathematical functions, and NumPy's names for those that the standard calls otherwise."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike, Axes
from tensorwire._core.conversion import asarray, together
from tensorwire._core.dispatch import call
from tensorwire._numpy.operands import as_double, as_inexact, axes_of
from tensorwire._ops import linalg
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.ops import missing

__all__ = [
    "absolute",
    "amax",
    "amin",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "conjugate",
    "cross",
    "cumprod",
    "cumsum",
    "gradient",
    "interp",
    "mod",
    "nan_to_num",
    "power",
    "true_divide",
]

absolute, around, conjugate = ops.abs, ops.round, ops.conj
amax, amin = ops.max, ops.min
arccos, arcsin, arctan, arctan2 = ops.acos, ops.asin, ops.atan, ops.atan2
arccosh, arcsinh, arctanh = ops.acosh, ops.asinh, ops.atanh
mod, power, true_divide = ops.remainder, ops.pow, ops.divide


def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """The running sum along `axis`, by default of the flattened `a`."""
    return asarray(a).cumsum(axis, dtype)


def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """The running product along `axis`, by default of the flattened `a`."""
    return asarray(a).cumprod(axis, dtype)


def nan_to_num(
    x: ArrayLike,
    /,
    copy: bool | None = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Array:
    """`x` with numbers for NaN and the infinities: by default 0 and the ends of the dtype.

    Unless `copy` is true, an array on the server is changed in place and returned.
    """
    x = asarray(x)
    settings = {"nan": nan, "posinf": posinf, "neginf": neginf}
    cleaned: Array = call(Array, missing.nan_to_num, (x,), settings)
    if copy:
        return cleaned
    x[...] = cleaned
    return x


def cross(a: ArrayLike, b: ArrayLike, *, axis: int | None = None) -> Array:
    """The cross product of vectors of length 3 along `axis`, by default the last."""
    first, second = (ops.moveaxis(x, -1 if axis is None else axis, -1) for x in together(a, b))
    return ops.moveaxis(linalg.cross(first, second), -1, -1 if axis is None else axis)


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
) -> Array:
    """The values at `x` of the line through the points (`xp`, `fp`), where `xp` increases.

    Outside them it is `left` and `right`, by default the first and last of `fp`.
    """
    at, knots, values = map(as_double, together(x, xp, fp))
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise errors.ShapeError(
            "{op}: xp and fp must be vectors of one length, but have shapes {first} and {second}",
            op="interp",
            first=knots.shape,
            second=values.shape,
        )
    below = ops.maximum(ops.searchsorted(knots, at, "right") - 1, 0)
    above = ops.minimum(below + 1, knots.size - 1)
    x0, y0 = knots[below], values[below]
    found = ops.where(at == x0, y0, (values[above] - y0) / (knots[above] - x0) * (at - x0) + y0)
    found = ops.where(at < knots[0], values[0] if left is None else left, found)
    return ops.where(at > knots[-1], values[-1] if right is None else right, found)


def _slope(f: Array, spacing: Array, edge_order: int) -> Array:
    """The derivative along the first axis, from the parabola through each three points."""
    count = len(f)
    if count <= edge_order or spacing.shape not in ((), (count,)):
        raise errors.ShapeError(
            "{op}: an axis of length {length} is too short, or unlike its spacing of shape {shape}",
            op="gradient",
            length=count,
            shape=spacing.shape,
        )
    steps = ops.diff(as_inexact(spacing)) if spacing.ndim else ops.broadcast_to(spacing, count - 1)
    steps = steps[(..., *[None] * (f.ndim - 1))]
    slopes = (f[1:] - f[:-1]) / steps
    spans = steps[:-1] + steps[1:]
    bends = (slopes[1:] - slopes[:-1]) / spans
    inner = slopes[:-1] + bends * steps[:-1]
    # Between even steps the middle point has no weight, so its NaN must not spread.
    even = (steps == steps[0]).all()
    inner = ops.where(even, (f[2:] - f[:-2]) / spans, inner)
    first, last = slopes[:1], slopes[-1:]
    if edge_order == 2:
        first, last = first - bends[:1] * steps[:1], last + bends[-1:] * steps[-1:]
    return ops.concat([first, inner, last]).astype(f.dtype, copy=False)


def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Axes = None, edge_order: int = 1) -> Any:
    """The derivative along each of `axis` by central differences: one array, or a tuple of them.

    `varargs` is one step for all axes, or for each a step or its coordinates. At the ends the
    differences are one-sided, and accurate to `edge_order`, which is 1 or 2.
    """
    x, *spacings = together(f, *(varargs or (1.0,)))
    x, axes = as_inexact(x), axes_of(x, axis, "gradient")
    if len(spacings) == 1 and not spacings[0].ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise errors.InvalidValueError(
            "{op}: needs a spacing for each of {count} axes, and an edge_order of 1 or 2",
            op="gradient",
            count=len(axes),
        )
    found = tuple(
        _slope(x.swapaxes(0, each), spacing, edge_order).swapaxes(0, each)
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return found[0] if len(found) == 1 else found
