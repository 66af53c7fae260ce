"""Finding and counting elements. `searchsorted` is the drop-in's alone."""

from __future__ import annotations

from collections.abc import Callable

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, Integer, Operand, Out, Reduced, called, normalized
from tensorwire._numpy.operands import as_vector, holds, reduced_axes
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = [
    "argmax",
    "argmin",
    "argwhere",
    "count_nonzero",
    "digitize",
    "flatnonzero",
    "nanargmax",
    "nanargmin",
]


def _position(op: Callable[..., Array], what: str) -> Callable[..., Array]:
    @called(op.__name__, f"The index of the first {what} along `axis`, or in the flattened array.")
    def function(
        a: Reduced, axis: Integer | None = None, out: Out = None, *, keepdims: bool = False
    ) -> Array:
        return op(a, axis=reduced_axes(a, axis), keepdims=bool(keepdims))

    return function


argmax, argmin = _position(ops.argmax, "greatest element"), _position(ops.argmin, "least element")
nanargmax = _position(ops.nanargmax, "greatest that is not NaN")
nanargmin = _position(ops.nanargmin, "least that is not NaN")


@normalized
def count_nonzero(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero, over `axis`, by default every axis."""
    return ops.count_nonzero(a, reduced_axes(a, axis), keepdims=bool(keepdims))


@normalized
def flatnonzero(a: Operand) -> Array:
    """The positions in the flattened array of the elements that are not zero. This waits."""
    return ops.nonzero(ops.reshape(a, -1))[0]


@normalized
def argwhere(a: Operand) -> Array:
    """A row of indices for each element that is not zero. This waits."""
    found = ops.stack(ops.nonzero(as_vector(a)), axis=1)
    return found if a.ndim else found[:, :0]


@normalized
def searchsorted(
    a: Operand, v: Operand, side: str = "left", sorter: Operand | None = None
) -> Array:
    """Where each of `v` would go in the ascending vector `a`, on that `side` of its equals."""
    return ops.searchsorted(a, v, side, sorter)  # type: ignore[arg-type]


@normalized
def digitize(x: Operand, bins: Operand, right: bool = False) -> Array:
    """The number of the bin of each element, among edges that rise or fall. This waits."""
    if dtypes.promote(x.dtype, bins.dtype) in dtypes.COMPLEX:
        raise errors.DTypeError("takes real numbers")
    if bins.ndim != 1:
        raise errors.ShapeError("bins has shape {shape}, and must be 1-d", shape=bins.shape)
    rising = ~ops.any(bins[1:] < bins[:-1])
    if not holds(rising | ~ops.any(bins[1:] > bins[:-1])):
        raise errors.InvalidValueError("bins must only rise, or only fall")
    found = ops.searchsorted(ops.where(rising, bins, bins[::-1]), x, "left" if right else "right")
    return ops.where(rising, found, len(bins) - found)
