"""Questions about an array-like that need none of its values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.dispatch import first_handle, to_host
from tensorwire._core.scalars import is_scalar
from tensorwire._numpy.normalize import Axes, normalized
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import resolve_axes
from tensorwire_api.schema.spec import Tensor

__all__ = ["isfortran", "isscalar", "ndim", "shape", "size"]


@normalized
def shape(a: Any) -> tuple[int, ...]:
    """The length of each axis."""
    if hasattr(a, "shape"):
        return tuple(a.shape)
    if first_handle(a) is None:
        return to_host(a).shape
    first, *others = dict.fromkeys(map(shape, a))
    if others:
        raise errors.ShapeError(
            "items have shapes {first} and {other}", first=first, other=others[0]
        )
    return (len(a), *first)


@normalized
def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


@normalized
def size(a: Any, axis: Axes = None) -> int:
    """The number of elements, over `axis` or else over every axis."""
    spec = Tensor(shape(a), dtypes.bool_)
    axes = resolve_axes((axis,) if isinstance(axis, int) else axis, spec)
    return math.prod(spec.shape[each] for each in axes)


def isscalar(element: Any) -> bool:
    """Whether it is a number or a string, or a 0-d result that stands for a NumPy scalar."""
    return is_scalar(element) if isinstance(element, Array) else np.isscalar(element)


def isfortran(a: Array) -> bool:
    """Whether the first axis is the fastest in memory, and the array is not C-contiguous too."""
    return a.flags.fnc
