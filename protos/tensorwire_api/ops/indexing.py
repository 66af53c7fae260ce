"""Ops that select and assign elements."""

from tensorwire_api import dtypes
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import Count, Index, IntTensor, Operand, Written
from tensorwire_api.schema.checks import (
    broadcast,
    require_assignable,
    require_broadcastable,
    require_ndim,
    resolve_axis,
)
from tensorwire_api.schema.declare import op, tensors_in
from tensorwire_api.schema.index import advanced_shape, basic_view, is_basic, is_mask
from tensorwire_api.schema.layout import select_axes, with_length
from tensorwire_api.schema.spec import Ints, Tensor, Unsized


def _index_bytes(index: Index) -> int:
    """Kernels hold each index tensor as int64 positions: for a mask, one array an axis."""
    return sum(8 * t.size * (t.ndim if is_mask(t) else 1) for t in tensors_in(index))


def _index_work(index: Index) -> int:
    return sum(t.size for t in tensors_in(index))


def _gathers_in_order(x: Tensor, index: Index) -> bool:
    """Whether NumPy gathers straight into C order. Otherwise the result is copied once more."""
    return isinstance(index[0], Tensor) and all(t.contiguous for t in (x, *tensors_in(index)))


@op(function=False, sparse=True, rule=rules.selection)
def getitem(x: Tensor, index: Index, /) -> Tensor:
    """`x[index]`: a view for a basic index, and a copy for tensors or an int on every axis."""
    if is_basic(index):
        view = basic_view(x, index)
        one_element = view.ndim == 0 and not any(item is Ellipsis for item in index)
        return Tensor((), x.dtype) if one_element else view
    masks = sum(map(is_mask, index))
    shape = advanced_shape(x.shape, index, [1] * masks)
    packed = len(shape) < 2 or _gathers_in_order(x, index)
    if masks:
        result: Tensor = Unsized(len(shape), x.dtype, copies=1 if packed else 2)
    else:
        result = Tensor(shape, x.dtype)
    scratch = _index_bytes(index) + (0 if packed else result.nbytes)
    return result.costs(work=_index_work(index), scratch=scratch)


@op(function=False, sparse=True)
def view_at(x: Tensor, position: IntTensor, /, axis: int = 0) -> Tensor:
    """The view of `x` at a 0-d `position` on `axis`, without that axis, as an int index gives."""
    require_ndim(0, position=position)
    axis = resolve_axis(axis, x)
    # The offset is left at 0 here. Only the server, which reads the position, can add it.
    return select_axes(x, [each for each in range(x.ndim) if each != axis])


def require_storable(value: Ints, region: Ints) -> None:
    """A value's shape broadcasts to a region, once leading axes of length 1 are dropped."""
    extra = max(len(value) - len(region), 0)
    require_broadcastable(value[extra:] if set(value[:extra]) == {1} else value, region)


@op(function=False, sparse=True, rule=rules.assignment)
def setitem(x: Written, index: Index, value: Operand, /) -> Tensor:
    """`x[index] = value`, as if `value` and `index` were read first."""
    require_assignable(value, x.dtype)
    if is_basic(index):
        region = basic_view(x, index).shape
        require_storable(value.shape, region)
        return x.written(region)
    masks = [item.size for item in tensors_in(index) if is_mask(item)]
    region = advanced_shape(x.shape, index, [1] * len(masks))
    if masks:  # only the kernel can tell how many elements are set, so take the most
        region = (*region, min(masks))
    else:
        require_storable(value.shape, region)
    cast = value.size * x.dtype.itemsize if value.dtype != x.dtype else 0
    write = x.written(region, fills=False)
    return write.costs(work=_index_work(index), scratch=_index_bytes(index) + cast)


@op(sparse=True)
def take(x: Tensor, indices: IntTensor, /, *, axis: int | None = None) -> Tensor:
    """Select elements of `x` along `axis`, which only a 1-d `x` may omit."""
    axis = resolve_axis(axis, x)
    result = Tensor(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype)
    packing = 0 if x.contiguous or result.ndim < 2 else result.nbytes
    return result.costs(scratch=_index_bytes((indices,)) + packing)


@op(sparse=True)
def take_along_axis(x: Tensor, indices: IntTensor, /, axis: int | None = -1) -> Tensor:
    """Select from each row of `x` along `axis` by the matching row of `indices`.

    The other axes broadcast. With `axis=None`, 1-d `indices` select from the flattened `x`.
    """
    flattened = x.nbytes if axis is None and not x.contiguous else 0
    x = Tensor((x.size,), x.dtype) if axis is None else x
    axis = resolve_axis(axis, x)
    require_ndim(x.ndim, indices=indices)
    result = Tensor(broadcast(with_length(x.shape, axis, 1), indices.shape), x.dtype)
    steps = result.size * x.ndim  # every axis is indexed
    return result.costs(work=steps + (flattened and x.size), scratch=16 * result.size + flattened)


@op(function=False)
def check_indices(x: IntTensor, /, length: Count, cause: str = "") -> Tensor:
    """`x` as int64, if every element is from 0 up to `length`. A `cause` words the error."""
    return Tensor(x.shape, dtypes.int64)
