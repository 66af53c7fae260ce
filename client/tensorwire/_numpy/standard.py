"""The array API standard's functions that are not one op each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import together
from tensorwire._numpy.data_types import can_cast, errors_of, finfo, iinfo, isdtype, result_type
from tensorwire._numpy.inspection import __array_namespace_info__
from tensorwire._ops import main as ops
from tensorwire_api import errors, limits
from tensorwire_api.schema.argtypes import MismatchError, as_shape
from tensorwire_api.schema.checks import broadcast

__array_api_version__ = "2025.12"

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "broadcast_arrays",
    "broadcast_shapes",
    "can_cast",
    "finfo",
    "iinfo",
    "isdtype",
    "meshgrid",
    "result_type",
]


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


def meshgrid(
    *arrays: ArrayLike,
    indexing: Literal["xy", "ij"] = "xy",
    sparse: bool = False,
    copy: bool = True,
) -> tuple[Array, ...]:
    """The coordinates of every point of a grid, from the coordinates along each of its axes.

    With "xy" indexing the first two axes are swapped, as for an image. `sparse` leaves each result
    with length 1 on the other axes, and `copy=False` gives views, which take no memory.
    """
    with errors_of("meshgrid"):
        limits.DIMENSIONS.check(len(arrays))
        if indexing not in ("xy", "ij"):
            raise errors.InvalidValueError(
                "'{value}' is not one of {accepted}", value=indexing, accepted='"xy", "ij"'
            )
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grids = tuple(
        ops.reshape(x, [x.size if i == axis else 1 for i in range(len(axes))])
        for axis, x in zip(axes, together(*arrays), strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(map(ops.copy, grids)) if copy else grids
