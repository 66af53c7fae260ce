"""Writing elements by indices or by masks, in place."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.indexing.taking import bounded
from tensorwire._numpy.memory.flat import cycled, put_flat
from tensorwire._numpy.normalize import Integer, Operand, Target, normalized
from tensorwire._numpy.operands import as_indices, as_mask, axis_in, flat_index, spread
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.ops import layouts

__all__ = ["fill_diagonal", "place", "put", "put_along_axis", "putmask"]


@normalized
def put(a: Target, ind: Operand, v: Any, mode: str = "raise") -> None:
    """Write `v`, over and over, to the positions `ind` of the flattened array."""
    put_flat(a, bounded(ind, a.size, mode, "put"), v)


@normalized
def put_along_axis(arr: Target, indices: Operand, values: Any, axis: Integer | None) -> None:
    """Write `values` into each row along `axis`, at the matching row of `indices`."""
    if indices.ndim != (1 if axis is None else arr.ndim):
        raise errors.ShapeError(
            "indices of shape {indices} do not fit shape {shape}",
            indices=indices.shape,
            shape=arr.shape,
        )
    if axis is None:
        target, index = flat_index(arr, as_indices(indices))
        target[index] = values
        return
    axis = axis_in(arr, axis)
    index = [
        indices if n == axis else spread(ops.arange(length, device=arr.device), n, arr.ndim)
        for n, length in enumerate(arr.shape)
    ]
    arr[tuple(index)] = values


def _mask_and_values(x: Array, mask: Array, values: Any) -> tuple[Array, Array]:
    if mask.size != x.size:
        raise errors.ShapeError(
            "a mask of shape {mask} does not fit shape {shape}", mask=mask.shape, shape=x.shape
        )
    return ops.reshape(as_mask(mask), x.shape), asarray(values, x.dtype, device=x.device)


@normalized
def putmask(a: Target, /, mask: Operand, values: Any) -> None:
    """Where `mask` is true, write what `values`, repeated to the size of `a`, has there."""
    mask, values = _mask_and_values(a, mask, values)
    if values.size > 1:
        a[...] = ops.where(mask, ops.reshape(cycled(values, a.size), a.shape), a)
    elif values.size:
        a[mask] = ops.reshape(values, ())


@normalized
def place(arr: Target, mask: Operand, vals: Any) -> None:
    """Write `vals` in turn, over and over, to the elements where `mask` is true. This waits."""
    mask, values = _mask_and_values(arr, mask, vals)
    if count := int(ops.count_nonzero(mask)):
        if not values.size:
            raise errors.InvalidValueError("vals is empty")
        arr[mask] = cycled(values, count)


@normalized
def fill_diagonal(a: Target, val: Any, wrap: bool = False) -> None:
    """Write `val`, over and over, along the main diagonal.

    With `wrap`, the diagonal of a tall matrix starts again after a row is skipped.
    """
    if a.ndim < 2 or (a.ndim > 2 and len({*a.shape}) > 1):
        raise errors.ShapeError("takes a matrix, or equal axes, not shape {shape}", shape=a.shape)
    if wrap and a.shape[0] > a.shape[1]:
        a.flat[:: a.shape[1] + 1] = val
        return
    diagonal = a._run(layouts.as_strided, min(a.shape), sum(a.strides))
    if isinstance(val, int | float | complex):
        diagonal[...] = val
    elif (values := asarray(val, a.dtype, device=a.device)).size:
        diagonal[...] = cycled(values, diagonal.size)
