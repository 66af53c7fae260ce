"""Other shapes, orders of axes and broadcasts of an array. Most are views."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, Integer, Operand, Order, Shape, Viewed, normalized
from tensorwire._numpy.operands import as_matrix, as_vector, axis_in, is_fortran, reduced_axes
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.ops import manipulation
from tensorwire_api.schema.checks import broadcast

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "squeeze",
    "swapaxes",
    "transpose",
]


@normalized
def reshape(a: Operand, /, shape: Axes, order: Order = "C", *, copy: bool | None = None) -> Array:
    """The same elements, read and placed in `order`, in another shape: a view if one can be."""
    if order == "K":
        raise errors.InvalidValueError('order cannot be "K"')
    if order != "C" and is_fortran(a, order):
        backwards = shape[::-1] if isinstance(shape, tuple) else shape
        return a.T._view(manipulation.reshape, backwards, copy=copy).T
    return a._view(manipulation.reshape, shape, copy=copy)


def in_order(x: Array, order: str | None) -> Array:
    """A view whose C order is that `order` of `x`."""
    if order == "K" and all(x.strides):
        return ops.permute_dims(x, sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))
    return x.T if order != "C" and is_fortran(x, order) else x


@normalized
def ravel(a: Viewed, order: Order = "C") -> Array:
    """The elements along one axis: a view if they are contiguous, and otherwise a copy."""
    x = in_order(a, order)
    return ops.reshape(x, x.size, copy=None if x._spec.contiguous else True)


@normalized
def transpose(a: Operand, axes: Axes = None) -> Array:
    """A view with the axes in the order `axes`, by default reversed."""
    if axes is None:
        return a.T
    return a._view(manipulation.permute_dims, (axes,) if isinstance(axes, int) else axes)


permute_dims = transpose


@normalized
def matrix_transpose(x: Operand, /) -> Array:
    """A view with the last two axes swapped."""
    return x.mT


@normalized
def swapaxes(a: Operand, axis1: Integer, axis2: Integer) -> Array:
    """A view with two axes swapped."""
    order, first, second = [*range(a.ndim)], axis_in(a, axis1), axis_in(a, axis2)
    order[first], order[second] = second, first
    return ops.permute_dims(a, order)


@normalized
def moveaxis(a: Operand, source: Axes, destination: Axes) -> Array:
    """A view with each axis in `source` at its place in `destination`, and the rest in order."""
    return a._view(manipulation.moveaxis, source, destination)


@normalized
def rollaxis(a: Operand, axis: Integer, start: Integer = 0) -> Array:
    """A view with `axis` moved to just before the axis that is at `start`."""
    axis, start = axis_in(a, axis), start if start == a.ndim else axis_in(a, start)
    return ops.moveaxis(a, axis, start - (axis < start))


@normalized
def squeeze(a: Operand, axis: Axes = None) -> Array:
    """A view without the axes in `axis`, which have length 1; by default, without all such."""
    return a._view(manipulation.squeeze, reduced_axes(a, axis))


@normalized
def expand_dims(a: Viewed, axis: Axes = (0,)) -> Array:
    """A view with a new axis of length 1 at each position in `axis`."""
    return a._run(manipulation.expand_dims, axis)


def as_cube(x: Array) -> Array:
    """`x` with at least three axes. A vector lies along the second."""
    return x if x.ndim > 2 else as_matrix(x)[..., None]


def _one_or_all(arrays: tuple[Array, ...]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


@normalized
def atleast_1d(*arys: Viewed) -> Any:
    """The array, or a tuple of the arrays, with one axis if it had none."""
    return _one_or_all((*map(as_vector, arys),))


@normalized
def atleast_2d(*arys: Viewed) -> Any:
    """The array, or a tuple of the arrays, with leading axes added to make at least two."""
    return _one_or_all((*map(as_matrix, arys),))


@normalized
def atleast_3d(*arys: Viewed) -> Any:
    """The array, or a tuple of the arrays, as from `atleast_2d` and with a last axis if needed."""
    return _one_or_all((*map(as_cube, arys),))


@normalized
def broadcast_to(array: Viewed, shape: Shape, subok: bool = False) -> Array:
    """A read-only view that repeats `array` to fill `shape`."""
    return ops.broadcast_to(array, shape)


@normalized
def broadcast_shapes(*args: Shape) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    return broadcast(*args)


@normalized
def broadcast_arrays(*args: Viewed, subok: bool = False) -> tuple[Array, ...]:
    """The arrays in their common shape. Each that lacks it becomes a read-only view."""
    shape = broadcast(*(x.shape for x in args))
    return tuple(x if x.shape == shape else ops.broadcast_to(x, shape) for x in args)
