"""Asking for and changing shapes; joining, splitting and broadcasting."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike, Order
from tensorwire._core.checks import axis_of, errors_of
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.operands import as_matrix, as_vector
from tensorwire._ops import main as ops
from tensorwire_api import errors, limits
from tensorwire_api.schema.argtypes import MismatchError, as_shape
from tensorwire_api.schema.checks import broadcast

__all__ = [
    "append",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "broadcast_arrays",
    "broadcast_shapes",
    "column_stack",
    "concatenate",
    "hstack",
    "ndim",
    "ravel",
    "shape",
    "size",
    "split",
    "swapaxes",
    "transpose",
    "vstack",
]


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The length of each axis."""
    return np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return np.ndim(a)


def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, or the length of one axis."""
    return np.size(a, axis)


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in the order `axes`, by default reversed."""
    return asarray(a).transpose(axes)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes swapped."""
    return asarray(a).swapaxes(axis1, axis2)


def ravel(a: ArrayLike, order: Order = "C") -> Array:
    """The elements along one axis: a view if they are contiguous, and otherwise a copy."""
    return asarray(a).ravel(order)


def atleast_1d(*arys: ArrayLike) -> Any:
    """The array, or a tuple of the arrays, with one axis if it had none."""
    found = tuple(map(as_vector, together(*arys)))
    return found[0] if len(found) == 1 else found


def atleast_2d(*arys: ArrayLike) -> Any:
    """The array, or a tuple of the arrays, with leading axes added to make at least two."""
    found = tuple(map(as_matrix, together(*arys)))
    return found[0] if len(found) == 1 else found


def _each(arrays: Iterable[ArrayLike], function: str) -> list[Array]:
    with errors_of(function):
        if not isinstance(arrays, Iterable):
            raise errors.SignatureError("takes arrays, not a {type}", type=type(arrays).__name__)
        return together(*arrays)


def concatenate(
    arrays: Iterable[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays along an axis that they have; with `axis=None`, end to end as flat ones."""
    parts = _each(arrays, "concatenate")
    parts = (
        parts if dtype is None else [x.astype(dtype, "K", "same_kind", copy=False) for x in parts]
    )
    return ops.concat(parts, axis=axis)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A copy of `arr` with `values` at the end of `axis`; by default both are flattened."""
    return concatenate((arr, values), axis)


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along their second axis, or vectors end to end."""
    parts = [*map(as_vector, _each(tup, "hstack"))]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0, dtype=dtype)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along their first axis, with each vector as a row."""
    return concatenate(map(as_matrix, _each(tup, "vstack")), dtype=dtype)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    """Join arrays along their second axis, with each vector as a column."""
    return concatenate([x if x.ndim > 1 else as_matrix(x).T for x in _each(tup, "column_stack")], 1)


def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """Views of `ary` cut along `axis`: at the given indices, or into that many near-equal parts."""
    x = asarray(ary)
    axis = axis_of(x, axis, "array_split")
    cuts: Any = indices_or_sections
    cuts = cuts.tolist() if isinstance(cuts, Array | np.ndarray | np.generic) else cuts
    if not isinstance(cuts, Iterable):
        if not isinstance(cuts, int) or not 0 < cuts <= limits.RESULTS.value:
            raise errors.InvalidValueError(
                "{op}: cannot cut into {sections} parts", op="array_split", sections=cuts
            )
        each, longer = divmod(x.shape[axis], cuts)
        cuts = [i * each + min(i, longer) for i in range(1, cuts)]
    before = (slice(None),) * axis
    return [x[*before, start:stop] for start, stop in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """`array_split`, where a number of parts must divide the length."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise errors.ShapeError(
            "{op}: axis {axis} of shape {shape} does not divide into {sections} equal parts",
            op="split",
            axis=axis,
            shape=np.shape(ary),
            sections=len(parts),
        )
    return parts


def broadcast_shapes(*shapes: int | Sequence[int]) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    with errors_of("broadcast_shapes"):
        try:
            return broadcast(*map(as_shape, shapes))
        except MismatchError:
            raise errors.SignatureError("each shape must be an int or a tuple of int") from None


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """The arrays in their common shape. Each that lacks it becomes a read-only view."""
    given = together(*arrays)
    with errors_of("broadcast_arrays"):
        shape = broadcast(*(x.shape for x in given))
    return tuple(x if x.shape == shape else ops.broadcast_to(x, shape) for x in given)
