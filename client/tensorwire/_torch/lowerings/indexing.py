"""Gathering, scattering and embeddings."""

from __future__ import annotations

from typing import Any

import torch

from tensorwire import numpy as composed
from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._ops import nn
from tensorwire._torch.axes import along, as_vector, axis_of, checked, positions
from tensorwire._torch.devices import OURS
from tensorwire._torch.registry import LackingError, as_arrays, expect, kernel, lowers
from tensorwire._torch.tensors import Tensor, cast, target_of
from tensorwire_api import dtypes

_ALL = slice(None)
_UFUNCS = {"prod": "multiply", "multiply": "multiply", "amax": "maximum", "amin": "minimum"}


def _index(indices: list[Array | None]) -> tuple[Any, ...]:
    kinds = (dtypes.int64, dtypes.int32, dtypes.bool_, dtypes.uint8)
    expect(indices and all(each is None or each.dtype in kinds for each in indices))
    return tuple(
        _ALL if each is None else each != 0 if each.dtype == dtypes.uint8 else each
        for each in indices
    )


@lowers("index.Tensor", "_unsafe_index.Tensor", indices=True)
def _select(x: Array, indices: list[Array | None]) -> Array:
    return x[_index(indices)]


def _add_at(x: Array, index: Any, values: Any) -> Array:
    if x.dtype == dtypes.bool_:
        x[...] = xp.scatter_add(cast(x, dtypes.int64), index, values) != 0
        return x
    return xp.scatter_add(x, index, values)


@kernel("_index_put_impl_")
def _index_put(tensor: Tensor, indices: Any, source: Tensor, accumulate: bool, _: bool) -> Tensor:
    _, indices, values = as_arrays([tensor, indices, source], set(), indices=True)
    if tensor.is_conj() or tensor.is_neg() or (x := target_of(tensor))._spec.readonly:
        raise LackingError
    expect(source.dtype is tensor.dtype or not values.ndim)
    index, values = _index(indices), cast(values, OURS[tensor.dtype])
    if accumulate:
        _add_at(x, index, values)
    elif len(index) == 1 and index[0].dtype == dtypes.bool_ and not values.ndim:
        mask = index[0]
        expect(mask.shape == x.shape[: mask.ndim])
        x[...] = xp.where(mask[(..., *[None] * (x.ndim - mask.ndim))], values, x)
    else:
        x[index] = values
    return tensor


@lowers("index_select")
@along
def _index_select(x: Array, dim: int, indices: Array) -> Array:
    expect(indices.ndim < 2)
    return xp.take(x, checked(as_vector(indices), x.shape[dim]), axis=dim)


def _cropped(x: Array, shape: tuple[int, ...], but: int | None = None) -> Array:
    """The corner of `x` that indices of this shape reach."""
    expect(x.ndim == len(shape))
    lengths = [x.shape[axis] if axis == but else length for axis, length in enumerate(shape)]
    expect(all(length <= most for length, most in zip(lengths, x.shape, strict=True)))
    return x if x.shape == tuple(lengths) else x[tuple(map(slice, lengths))]


@lowers("gather")
def _gather(x: Array, dim: int, indices: Array, _: bool) -> Array:
    axis, shape = axis_of(x, dim), indices.shape
    if not indices.size:
        return xp.empty(shape, dtype=x.dtype, device=x.device)
    x, indices = as_vector(x), as_vector(indices)
    found = xp.take_along_axis(
        _cropped(x, indices.shape, axis), checked(indices, x.shape[axis]), axis
    )
    return found if found.shape == shape else xp.reshape(found, shape)


def _combine(x: Array, index: Any, values: Any, how: str | None, include_self: bool) -> Array:
    """A copy of `x`, in which `values` have replaced or joined the elements at `index`."""
    result = xp.copy(x)
    if how is None or not include_self:
        # For an extreme, any one of the values will do as a start.
        result[index] = values if how in (None, "amax", "amin") else int(how == "prod")
    if how in _UFUNCS:
        getattr(composed, _UFUNCS[how]).at(result, index, values)
    elif how is not None:
        expect(how in ("sum", "add", "mean"))
        _add_at(result, index, values)
    if how != "mean":
        return result
    counts = xp.full(x.shape, int(include_self), dtype=dtypes.int64, device=x.device)
    counts = cast(xp.maximum(xp.scatter_add(counts, index, 1), 1), x.dtype)
    return result // counts if x.dtype.kind in "iu" else result / counts


@lowers("scatter.src", "scatter.value", "scatter.reduce", "scatter.value_reduce")
@lowers("scatter_reduce.two")
@along
def _scatter(
    x: Array, dim: int, indices: Array, values: Any, how: Any = None, include_self: bool = True
) -> Array:
    axis = axis_of(x, dim)
    if not indices.size:
        return x
    indices = as_vector(indices)
    _cropped(x, indices.shape, axis)
    if isinstance(values, Array):
        expect(values.dtype == x.dtype)
        values = _cropped(as_vector(values), indices.shape)
    else:
        values = cast(xp.full((), values, device=x.device), x.dtype)
    index = [positions(indices, each) for each in range(x.ndim) if each != axis]
    index.insert(axis, checked(indices, x.shape[axis]))
    return _combine(x, tuple(index), values, how, include_self)


@lowers("scatter_add")
def _scatter_add(x: Array, dim: int, indices: Array, values: Array) -> Array:
    return _scatter(x, dim, indices, values, "sum")


@lowers("index_copy", "index_reduce")
@along
def _index_reduce(
    x: Array, dim: int, indices: Array, values: Array, how: Any = None, include_self: bool = True
) -> Array:
    axis, values = axis_of(x, dim), as_vector(values)
    shape = (*x.shape[:axis], indices.size, *x.shape[axis + 1 :])
    expect(indices.ndim < 2 and values.dtype == x.dtype and values.shape == shape)
    index = (*[_ALL] * axis, checked(as_vector(indices), x.shape[axis]))
    return _combine(x, index, values, how, include_self)


@lowers("index_add")
def _index_add(x: Array, dim: int, indices: Array, values: Array, alpha: Any) -> Array:
    scaled = values if alpha == 1 else cast(values * alpha, values.dtype)
    return _index_reduce(x, dim, indices, scaled, "sum")


@lowers("index_fill.int_Scalar", "index_fill.int_Tensor")
@along
def _index_fill(x: Array, dim: int, indices: Array, value: Any) -> Array:
    expect(indices.ndim < 2 and indices.dtype == dtypes.int64)
    value = value if isinstance(value, Array) else xp.full((), value, device=x.device)
    expect(value.size == 1)
    return _combine(x, (*[_ALL] * axis_of(x, dim), indices), cast(value, x.dtype), None, True)


@lowers("take")
def _take(x: Array, indices: Array) -> Array:
    expect(indices.dtype == dtypes.int64)
    return xp.take(xp.reshape(x, -1), indices)


@lowers("put")
def _put(x: Array, indices: Array, values: Array, accumulate: bool) -> Array:
    expect(indices.size == values.size and values.dtype == x.dtype and indices.dtype.kind == "i")
    flat, indices, values = (xp.reshape(each, -1) for each in (x, indices, values))
    return xp.reshape(_combine(flat, indices, values, "sum" if accumulate else None, True), x.shape)


@lowers("masked_select")
def _masked_select(x: Array, mask: Array) -> Array:
    expect(mask.dtype == dtypes.bool_)
    x, mask = composed.broadcast_arrays(as_vector(x), mask)
    return x[mask]


@lowers("masked_scatter")
def _masked_scatter(x: Array, mask: Array, values: Array) -> Array:
    expect(mask.dtype == dtypes.bool_ and values.dtype == x.dtype)
    x, mask = composed.broadcast_arrays(x, mask)
    if not values.size:
        expect(not xp.any(mask))
        return x
    places = xp.maximum(xp.cumulative_sum(xp.reshape(mask, -1)) - 1, 0)
    return xp.where(mask, xp.reshape(xp.reshape(values, -1)[places], x.shape), x)


@lowers("repeat_interleave.Tensor")
def _repeat_interleave(counts: Array, total: int | None) -> Array:
    expect(counts.ndim == 1 and counts.dtype.kind == "i")
    if total is None:
        return xp.repeat(xp.arange(counts.size, dtype=counts.dtype, device=counts.device), counts)
    places = xp.arange(total, device=counts.device)  # with the size known, nothing waits
    return cast(xp.searchsorted(xp.cumulative_sum(counts), places, side="right"), counts.dtype)


@lowers("embedding")
def _embedding(weight: Array, indices: Array, *_: Any) -> Array:
    expect(indices.dtype in (dtypes.int32, dtypes.int64))
    return nn.embedding(indices, weight)


@lowers("embedding_dense_backward", widen=True)
def _embedding_backward(
    grad: Array, indices: Array, rows: int, padding: int, by_frequency: bool
) -> Array:
    indices, width = xp.reshape(indices, -1), grad.shape[-1]
    result = xp.zeros((rows, width), dtype=grad.dtype, device=grad.device)
    xp.scatter_add(result, indices, xp.reshape(grad, (indices.size, width)))
    if by_frequency:
        counts = xp.scatter_add(
            xp.zeros((rows, 1), dtype=grad.dtype, device=grad.device), indices, 1
        )
        result = result / xp.maximum(counts, 1)
    if 0 <= padding < rows:
        result[padding] = 0
    return result


@kernel("embedding_renorm_")
def _embedding_renorm(weight: Tensor, indices: Tensor, most: float, order: float) -> Tensor:
    indices = indices.reshape(-1).long()
    rows = weight.detach()[indices]
    norms = torch.linalg.vector_norm(rows, order, dim=1, keepdim=True)
    weight.detach()[indices] = torch.where(norms > most, rows * (most / (norms + 1e-7)), rows)
    return weight
