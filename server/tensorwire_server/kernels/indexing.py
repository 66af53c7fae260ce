"""Kernels that select and assign elements."""

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops import indexing
from tensorwire_api.schema.index import advanced_shape, locate, out_of_range
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel, measure
from tensorwire_server.kernels.scalars import as_element

Index = tuple[Any, ...]


def checked(indices: NDArray, axis: int, length: int) -> NDArray:
    """`indices` as int64, all in range. CuPy would wrap around, and so would a cast from uint64."""
    if indices.size:
        ends = (indices.item(),) if indices.size == 1 else (int(indices.min()), int(indices.max()))
        for end in ends:
            if not -length <= end < length:
                raise out_of_range(end, axis, length)
    return indices.astype(dtypes.int64, copy=False)


def _is_array(item: Any) -> bool:
    return hasattr(item, "dtype")


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype == dtypes.bool_


def _specs(index: Index) -> Index:
    return tuple(Tensor(item.shape, item.dtype) if _is_array(item) else item for item in index)


def _checked_index(x: NDArray, index: Index) -> Index:
    if not any(map(_is_array, index)):
        return index
    return tuple(
        checked(item, axes.start, x.shape[axes.start])
        if _is_array(item) and not _is_mask(item)
        else item
        for item, (_, axes) in zip(index, locate(x.shape, _specs(index)), strict=False)
    )


def _selected_shape(xp: Namespace, x: NDArray, index: Index) -> Ints:
    counts = [int(xp.count_nonzero(item)) for item in index if _is_mask(item)]
    return advanced_shape(x.shape, _specs(index), counts)


@measure(indexing.getitem)
def getitem_shape(xp: Namespace, x: NDArray, index: Index, /) -> list[Ints]:
    return [_selected_shape(xp, x, index)]


@kernel(indexing.getitem)
def getitem(xp: Namespace, x: NDArray, index: Index, /) -> NDArray:
    return x[_checked_index(x, index)]


@kernel(indexing.setitem)
def setitem(xp: Namespace, x: NDArray, index: Index, value: Any, /) -> None:
    if any(_is_array(item) or isinstance(item, bool) for item in index):
        _scatter(xp, x, index, as_element(value, x.dtype))
    else:
        assign(xp, x[index if Ellipsis in index else (*index, ...)], value)


def assign(xp: Namespace, region: NDArray, value: Any) -> None:
    """`region[...] = value`, as if `value` were read first."""
    if type(value) is not xp.ndarray:
        value = as_element(value, region.dtype)
    # CuPy looks for no overlap, and NumPy misses one between 1-d views with different steps.
    elif (xp is not np or value.strides != region.strides) and xp.may_share_memory(region, value):
        if _where(region) == _where(value):  # the last step of `x[index] += y`
            return
        value = value.copy()
    region[...] = value


def _where(array: NDArray) -> tuple[Any, ...]:
    address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
    return address, array.shape, array.strides, array.dtype


def _scatter(xp: Namespace, x: NDArray, index: Index, value: Any) -> None:
    def unshared(item: Any) -> Any:
        shared = isinstance(item, xp.ndarray) and xp.may_share_memory(x, item)
        return item.copy() if shared else item

    index = tuple(map(unshared, _checked_index(x, index)))
    if isinstance(value, xp.ndarray):
        region = _selected_shape(xp, x, index)
        indexing.require_storable(value.shape, region)
        value = unshared(value).reshape(value.shape[max(value.ndim - len(region), 0) :])
    elif len(index) > 1:
        _selected_shape(xp, x, index)  # which refuses masks whose counts do not broadcast
    x[index] = value


@kernel(indexing.take)
def take(xp: Namespace, x: NDArray, indices: NDArray, /, *, axis: int | None) -> NDArray:
    axis = (axis or 0) % x.ndim
    indices = checked(indices, axis, x.shape[axis])
    if x.flags.c_contiguous:
        return x.take(indices, axis=axis)
    return x[(*[slice(None)] * axis, indices)]  # `take` would first pack all of x


@kernel(indexing.take_along_axis)
def take_along_axis(xp: Namespace, x: NDArray, indices: NDArray, /, axis: int | None) -> NDArray:
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis % x.ndim)
    return xp.take_along_axis(x, checked(indices, axis, x.shape[axis]), axis)


@kernel(indexing.check_indices)
def check_indices(xp: Namespace, x: NDArray, /, length: int, cause: str) -> NDArray:
    for end in int(x.min()), int(x.max()):
        if not 0 <= end < length:
            raise (
                InvalidValueError("{cause}", cause=cause) if cause else out_of_range(end, 0, length)
            )
    return x.astype(dtypes.int64)
