"""Differences, derivatives, integrals, interpolation and convolution.

`diff` is the drop-in's alone.
"""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast, require_choice
from tensorwire._numpy.normalize import Axes, Integer, Operand, Weak, normalized
from tensorwire._numpy.operands import (
    as_double,
    as_inexact,
    as_vector,
    at,
    axes_in,
    axis_in,
    cast,
    spread,
)
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import searching, windows

__all__ = ["convolve", "correlate", "ediff1d", "gradient", "interp", "trapezoid"]

_MODES = ("valid", "same", "full")


@normalized
def diff(
    a: Operand,
    n: Integer = 1,
    axis: Integer = -1,
    prepend: Weak | None = None,
    append: Weak | None = None,
) -> Array:
    """Each element less the one before it along `axis`, `n` times over; for bools, `!=`.

    `prepend` and `append` are first joined to it. With `n=0`, the result is `a` itself.
    """
    return ops.diff(a, n, axis, prepend=prepend, append=append) if n else a


@normalized
def ediff1d(ary: Operand, to_end: Operand | None = None, to_begin: Operand | None = None) -> Array:
    """The differences along the flattened array, with values joined on at either end."""
    x = ops.reshape(ary, -1)
    steps = x[1:] - x[:-1]
    parts = [each for each in (to_begin, steps, to_end) if each is not None]
    for each in parts:
        require_cast("ediff1d", each.dtype, x.dtype, "same_kind")
    return (
        steps if len(parts) == 1 else ops.concat([cast(each, x.dtype) for each in parts], axis=None)
    )


def _derivative(f: Array, axis: int, spacing: Any, edge_order: int) -> Array:
    """From the parabola through each three points, or at the ends of order 1, the line."""
    count, uneven = f.shape[axis], getattr(spacing, "ndim", 0) > 0
    if count <= edge_order or (uneven and spacing.shape != (count,)):
        raise errors.ShapeError(
            "an axis of length {length} is too short, or unlike its spacing", length=count
        )

    def part(x: Any, start: int | None, stop: int | None) -> Any:
        return x[at(axis, slice(start, stop))] if getattr(x, "ndim", 0) else x

    spacing = as_inexact(spacing) if isinstance(spacing, Array) else float(spacing)
    steps = spread(ops.diff(spacing), axis, f.ndim) if uneven else spacing
    before, after = part(steps, None, -1), part(steps, 1, None)
    low, middle, high = part(f, None, -2), part(f, 1, -1), part(f, 2, None)
    result = ops.empty(f.shape, dtype=f.dtype, device=f.device)
    inner = (high - low) / (before + after)
    if uneven:  # between even steps the middle has no weight, so its NaN must not spread
        weighted = before / after * (high - middle) + after / before * (middle - low)
        inner = ops.where(ops.all(steps == part(steps, 0, 1)), inner, weighted / (before + after))
    result[at(axis, slice(1, -1))] = inner
    for end in slice(None), slice(None, None, -1):
        x, near = f[at(axis, end)], steps[at(axis, end)] if uneven else steps
        first, second = part(near, 0, 1), part(near, 1, 2)
        slope = (part(x, 1, 2) - part(x, 0, 1)) / first
        if edge_order == 2:
            slope = slope - ((part(x, 2, 3) - part(x, 1, 2)) / second - slope) * (
                first / (first + second)
            )
        result[at(axis, slice(-1, None) if end.step else slice(1))] = -slope if end.step else slope
    return result


@normalized
def gradient(f: Operand, *varargs: Weak, axis: Axes = None, edge_order: Integer = 1) -> Any:
    """The derivative along each of `axis` by central differences: one array, or a tuple of them.

    `varargs` is one step for all axes, or for each a step or its coordinates. At the ends the
    differences are one-sided, and accurate to `edge_order`, which is 1 or 2.
    """
    axes, spacings = axes_in(f, axis), varargs or (1.0,)
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise errors.ArgumentCountError("needs a spacing for each of {count} axes", count=len(axes))
    if edge_order not in (1, 2):
        raise errors.InvalidValueError("edge_order must be 1 or 2")
    x = as_inexact(f)
    found = tuple(_derivative(x, *each, edge_order) for each in zip(axes, spacings, strict=True))
    return found[0] if len(found) == 1 else found


@normalized
def trapezoid(y: Operand, x: Operand | None = None, dx: Weak = 1.0, axis: Integer = -1) -> Array:
    """The integral along `axis` by the trapezoidal rule, over the points `x` or steps of `dx`."""
    inner = axis_in(y, axis)
    if x is not None:
        dx = spread(ops.diff(x), inner, y.ndim) if x.ndim == 1 else ops.diff(x, axis=axis)
    areas = dx * (y[at(inner, slice(1, None))] + y[at(inner, slice(-1))]) / 2.0
    return ops.sum(areas, axis=axis)


@normalized
def interp(
    x: Operand,
    xp: Operand,
    fp: Operand,
    left: Weak | None = None,
    right: Weak | None = None,
    period: Weak | None = None,
) -> Array:
    """The values at `x` of the line through the points (`xp`, `fp`), where `xp` increases.

    Outside them it is `left` and `right`, by default the first and last of `fp`. With a `period`,
    the points repeat, and may be in any order.
    """
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise errors.ShapeError(
            "xp and fp must be vectors of one length, but have shapes {first} and {second}",
            first=xp.shape,
            second=fp.shape,
        )
    if period is not None:
        if not isinstance(period, Array) and period == 0:
            raise errors.InvalidValueError("period cannot be zero")
        period = abs(period)
        x, xp = as_double(x) % period, as_double(xp) % period
        order = ops.argsort(xp)
        xp, fp = xp[order], fp[order]
        xp = ops.concat([xp[-1:] - period, xp, xp[:1] + period])
        return x._run(searching.interp, xp, ops.pad(fp, 1, "wrap"))
    found = x._run(searching.interp, xp, fp)
    found = found if left is None else ops.where(x < xp[0], left, found)
    return found if right is None else ops.where(x > xp[-1], right, found)


def _convolved(a: Array, v: Array, mode: Any, name: str) -> Array:
    mode = _MODES[mode] if type(mode) is int and 0 <= mode < 3 else mode
    require_choice(name, mode, _MODES)
    if a.ndim != 1 or v.ndim != 1 or not (a.size and v.size):
        raise errors.ShapeError("takes two vectors that are not empty")
    longer, shorter = (a, v) if a.size >= v.size else (v, a)
    return longer._run(windows.convolve, shorter, mode)


@normalized
def correlate(a: Operand, v: Operand, mode: str = "valid") -> Array:
    """The sum of `a[n + k] * conj(v[n])` for each shift `k`."""
    a, v = as_vector(a), as_vector(ops.conj(v) if v.dtype in dtypes.COMPLEX else v)
    if a.size < v.size:  # the mirror image, since "same" drops more at one end than at the other
        return ops.copy(_convolved(a[::-1], v, mode, "correlate")[::-1])
    return _convolved(a, v[::-1], mode, "correlate")


@normalized
def convolve(a: Operand, v: Operand, mode: str = "full") -> Array:
    """The sum of `a[n] * v[k - n]` for each `k`."""
    return _convolved(as_vector(a), as_vector(v), mode, "convolve")
