"""Moving elements about, and repeating them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.scalars import as_array
from tensorwire._numpy.memory.flat import cycled
from tensorwire._numpy.normalize import Axes, Integer, Operand, Shape, normalized
from tensorwire._numpy.operands import along, as_indices, as_scalar, axes_in
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.ops import manipulation

__all__ = ["flip", "fliplr", "flipud", "repeat", "resize", "roll", "rot90", "tile"]


@normalized
def flip(m: Operand, axis: Axes = None) -> Array:
    """A view in reverse order along `axis`, by default along every axis."""
    return as_scalar(ops.flip(m, axis=axis))


@normalized
def flipud(m: Operand) -> Array:
    """A view with the first axis reversed."""
    if not m.ndim:
        raise errors.ShapeError("needs at least one axis")
    return m[::-1]


@normalized
def fliplr(m: Operand) -> Array:
    """A view with the second axis reversed."""
    if m.ndim < 2:
        raise errors.ShapeError("needs at least two axes")
    return m[:, ::-1]


@normalized
def rot90(m: Operand, k: Integer = 1, axes: Axes = (0, 1)) -> Array:
    """A view turned by `k` right angles, from the first of two axes towards the second."""
    if len(plane := axes_in(m, axes)) != 2:
        raise errors.InvalidValueError("axes must be a pair")
    first, second = plane
    flipped = ops.flip(m, axis=[(), (second,), plane, (first,)][k % 4])
    return flipped.swapaxes(first, second) if k % 2 else flipped


@normalized
def roll(a: Operand, shift: Axes, axis: Axes = None) -> Array:
    """Move elements `shift` places along `axis`; those that pass the end come in at the start.

    With no `axis`, the elements move in C order, and the shape stays.
    """
    return as_array(a._run(manipulation.roll, shift, axis))


@normalized
def tile(A: Operand, reps: Shape) -> Array:
    """Copies of `A` side by side, `reps` along each axis. The two align at the last axis."""
    return as_array(ops.tile(A, reps))


@normalized
def repeat(a: Operand, repeats: Any, axis: Integer | None = None) -> Array:
    """Each element repeated along `axis`, by default of the flattened `a`.

    `repeats` is one count, or a count for each element, which makes the call wait.
    """
    if not a.ndim:
        a, axis = along(a, axis)
    if isinstance(repeats, int | float | np.integer):
        return ops.repeat(a, int(repeats), axis=axis)
    return ops.repeat(a, as_indices(asarray(repeats, device=a.device)), axis=axis)


@normalized
def resize(a: Operand, new_shape: Shape) -> Array:
    """A new array of that shape, filled with the elements of `a` over and over."""
    if not a.size:
        return as_array(ops.zeros(new_shape, dtype=a.dtype, device=a.device))
    size = math.prod(new_shape)
    return as_array(ops.reshape(cycled(a, size), new_shape, copy=size <= a.size or None))
