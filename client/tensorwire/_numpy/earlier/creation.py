"""Making arrays."""

from __future__ import annotations

from typing import Literal

from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.checks import errors_of
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.earlier.manipulation import broadcast_arrays
from tensorwire._ops import main as ops
from tensorwire._session.device import Device
from tensorwire_api import errors, limits

__all__ = ["array", "ascontiguousarray", "identity", "meshgrid"]


def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Device | str | None = None,
) -> Array:
    """`asarray` that copies by default, with leading axes added to make at least `ndmin`."""
    limits.DIMENSIONS.check(ndmin)
    x = asarray(object, dtype, device=device, copy=copy)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """`a` if it is C-contiguous with at least one axis, and otherwise a copy that is."""
    x = array(a, dtype, copy=None, ndmin=1)
    return x if x._spec.contiguous else x.copy()


def identity(
    n: int, dtype: DTypeLike | None = None, *, device: Device | str | None = None
) -> Array:
    """The identity matrix."""
    return ops.eye(n, dtype=dtype, device=device)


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
