"""NumPy's common numerical functions that are a few of our ops each, with its parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.manipulation import atleast_2d
from tensorwire._numpy.methods import Axes, axis_of
from tensorwire._ops import linalg
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["average", "corrcoef", "cov", "cross", "gradient", "interp", "ptp"]


def _inexact(x: Array) -> Array:
    return x if x.dtype in dtypes.INEXACT else x.astype(dtypes.float64)


def _double(x: Array) -> Array:
    return x.astype(dtypes.promote(x.dtype, dtypes.float64), copy=False)


def _axes(x: Array, axis: Axes, op: str) -> list[int]:
    given = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    return [axis_of(x, each, op) for each in given]


def cross(a: ArrayLike, b: ArrayLike, *, axis: int | None = None) -> Array:
    """The cross product of vectors of length 3 along `axis`, by default the last."""
    first, second = (ops.moveaxis(x, -1 if axis is None else axis, -1) for x in together(a, b))
    return ops.moveaxis(linalg.cross(first, second), -1, -1 if axis is None else axis)


def ptp(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    x = asarray(a)
    return ops.max(x, axis=axis, keepdims=keepdims) - ops.min(x, axis=axis, keepdims=keepdims)


def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike | None = None, *, keepdims: bool = False
) -> Array:
    """The mean over `axis`, with `weights` in the shape of `a` or of those axes.

    Weights that sum to zero give NaN or an infinity.
    """
    if weights is None:
        return ops.mean(a, axis=axis, keepdims=keepdims)
    x, w = together(a, weights)
    if w.shape != x.shape:
        axes = _axes(x, axis, "average")
        if w.shape != tuple(x.shape[each] for each in axes):
            raise errors.ShapeError(
                "{op}: weights of shape {weights} do not fit axis {axis} of shape {shape}",
                op="average",
                weights=w.shape,
                axis=axis,
                shape=x.shape,
            )
        w = ops.moveaxis(w[(..., *[None] * (x.ndim - w.ndim))], range(w.ndim), axes)
    dtype = dtypes.promote(x.dtype if x.dtype in dtypes.INEXACT else dtypes.float64, w.dtype)
    w = w.astype(dtypes.promote(dtype, dtypes.float32), copy=False)  # 16-bit sums would overflow
    found = (x * w).sum(axis, keepdims=keepdims) / w.sum(axis, keepdims=keepdims)
    return found.astype(dtype, copy=False)


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Array:
    """The covariances of the variables in `m` and `y`: their rows, or else their columns."""
    given = together(m) if y is None else together(m, y)
    if any(x.ndim > 2 for x in given):
        raise errors.ShapeError("{op}: takes vectors and matrices", op="cov")
    rows = _double(ops.concat([atleast_2d(x if rowvar else x.T) for x in given]))
    rows = rows - rows.mean(1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return (rows @ rows.T.conj() / float(max(freedom, 0))).squeeze()


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True) -> Array:
    """Pearson's correlations of the variables in `x` and `y`: their rows, or else their columns."""
    covariances = cov(x, y, rowvar)
    if not covariances.ndim:
        return covariances / covariances
    spread = ops.sqrt(covariances.diagonal().real)
    found = covariances / spread[:, None] / spread
    found.real = found.real.clip(-1, 1)
    return found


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
    at, knots, values = map(_double, together(x, xp, fp))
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
    steps = ops.diff(_inexact(spacing)) if spacing.ndim else ops.broadcast_to(spacing, count - 1)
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
    x, axes = _inexact(x), _axes(x, axis, "gradient")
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
