"""Copies of an array with elements put in or taken out."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import first_handle, to_host
from tensorwire._core.reads import read
from tensorwire._numpy.normalize import Axes, Data, Integer, Operand, normalized
from tensorwire._numpy.operands import as_indices, at, axes_in, axis_in
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.index import out_of_range
from tensorwire_api.schema.layout import with_length

__all__ = ["delete", "insert", "trim_zeros"]

_FEW = 32  # places; up to here, joining the parts between them is quicker than a mask


def _places(obj: Any, x: Array, axis: int) -> Any:
    """The indices that `obj` names along an axis: a NumPy array, unless they are on the server."""
    if isinstance(obj, slice):
        return np.arange(*obj.indices(x.shape[axis]))
    places = to_host(obj) if first_handle(obj) is None else asarray(obj)
    if places.size and dtypes.kind(places.dtype) not in "biu":
        raise errors.IndexOutOfRangeError(
            "indices must be integers, not {dtype}", dtype=places.dtype
        )
    return places


def _along(x: Array, axis: int | None) -> tuple[Array, int]:
    return (ops.reshape(x, -1), 0) if axis is None else (x, axis_in(x, axis))


def _from_front(index: int, axis: int, length: int, last: int) -> int:
    if not -length <= index <= last:
        raise out_of_range(index, axis, length)
    return index + length * (index < 0)


@normalized
def delete(arr: Operand, obj: Any, axis: Integer | None = None) -> Array:
    """A copy without the positions `obj` along `axis`, by default of the flattened array.

    This waits for a mask, for indices on the server, and for more than 32 apart from each other.
    """
    x, axis = _along(arr, axis)
    length = x.shape[axis]
    if isinstance(obj, slice) and obj.step in (None, 1):
        start, stop, _ = obj.indices(length)
        return ops.concat(
            [x[at(axis, slice(start))], x[at(axis, slice(max(start, stop), None))]], axis=axis
        )
    places = _places(obj, x, axis)
    if places.dtype == dtypes.bool_:
        if places.shape != (length,):
            raise errors.ShapeError("a mask must have shape ({length},)", length=length)
        return x[at(axis, ~places)]
    if isinstance(places, np.ndarray) and places.size <= _FEW:
        gone = sorted({_from_front(int(i), axis, length, length - 1) for i in places.flat})
        kept = (slice(a + 1, b) for a, b in itertools.pairwise([-1, *gone, length]))
        return ops.concat([x[at(axis, each)] for each in kept], axis=axis)
    keep = ops.ones(length, dtype=dtypes.bool_, device=x.device)
    keep[as_indices(asarray(places, device=x.device))] = False
    return x[at(axis, keep)]


@normalized
def insert(arr: Operand, obj: Any, values: Data, axis: Integer | None = None) -> Array:
    """A copy with `values` before the positions `obj` along `axis`, or of the flattened array."""
    x, axis = _along(arr, axis)
    length, places = x.shape[axis], _places(obj, x, axis)
    if places.ndim > 1 or (places.dtype == dtypes.bool_ and not places.ndim):
        raise errors.ShapeError("obj must be an index, a slice, or a vector")
    if places.dtype == dtypes.bool_:
        places = places.nonzero()[0]
    values = asarray(values, x.dtype, device=x.device)
    if places.size == 1:
        place = _from_front(places.item(), axis, length, length)
        values = values[(*[None] * (x.ndim - values.ndim), ...)]
        if not places.ndim:  # `values` are then slices of `x`, stacked along their first axis
            values = ops.moveaxis(values, 0, axis)
        middle = ops.empty(
            with_length(x.shape, axis, values.shape[axis]), dtype=x.dtype, device=x.device
        )
        middle[...] = values
        return ops.concat(
            [x[at(axis, slice(place))], middle, x[at(axis, slice(place, None))]], axis=axis
        )
    places = as_indices(asarray(places, device=x.device))
    places = ops.where(places < 0, places + length, places)
    places += ops.argsort(ops.argsort(places))  # each moves on by those that go in before it
    total = length + places.size
    result = ops.empty(with_length(x.shape, axis, total), dtype=x.dtype, device=x.device)
    old = ops.ones(total, dtype=dtypes.bool_, device=x.device)
    old[places] = False
    result[at(axis, places)] = values
    result[at(axis, old)] = x
    return result


@normalized
def trim_zeros(filt: Any, trim: str = "fb", axis: Axes = None) -> Any:
    """A view without the zeros at the front and the back of `axis`, or every axis. This waits."""
    x, ends = asarray(filt), trim.lower()
    if ends not in ("f", "b", "fb", "bf"):
        raise errors.InvalidValueError(
            'trim is \'{value}\', and must be "f", "b" or "fb"', value=trim
        )
    index = [slice(None)] * x.ndim
    for each in axes_in(x, axis):
        used = ops.any(x, axis=[other for other in range(x.ndim) if other != each])
        found, first, last = (
            read(ops.any(used), ops.argmax(used), ops.argmax(used[::-1]))
            if used.size
            else (0, 0, 0)
        )
        start, stop = int(first) * ("f" in ends), len(used) - int(last) * ("b" in ends)
        index[each] = slice(start, stop) if found else slice(0)
    if not x.ndim:
        return filt
    return filt[index[0]] if x.ndim == 1 else x[tuple(index)]  # a list gives a list
