"""Ops that find elements."""

from typing import Literal

from tensorwire_api import dtypes
from tensorwire_api.ops.reductions import reduced_shape
from tensorwire_api.ops.sorting import sorting_work
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import IntOrInts, IntTensor, Operand
from tensorwire_api.schema.checks import (
    broadcast,
    comparable,
    promote,
    require_at_least,
    require_dtype,
    require_ndim,
    require_same_shape,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Tensor, Unsized


def _position(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    shape = reduced_shape(x, None if axis is None else (axis,), keepdims, identity=False)
    packed = x.contiguous and axis in (None, -1, x.ndim - 1)  # or else NumPy packs a copy
    return Tensor(shape, dtypes.int64).costs(scratch=0 if packed else x.nbytes)


@op(rule=rules.reduction)
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first greatest element along `axis`, by default of the flattened `x`."""
    return _position(x, axis, keepdims)


@op(rule=rules.reduction)
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first least element along `axis`, by default of the flattened `x`."""
    return _position(x, axis, keepdims)


@op
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """The indices of the elements that are not zero: one tensor for each axis. The call waits."""
    require_ndim(1, or_more=True, x=x)
    return tuple(Unsized(1, dtypes.int64).costs(scratch=8 * x.size) for _ in x.shape)


@op
def count_nonzero(x: Tensor, /, axis: IntOrInts | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, over `axis`, by default every axis."""
    result = Tensor(reduced_shape(x, axis, keepdims), dtypes.int64)
    return result.costs(scratch=0 if axis is None else x.size)


@op
def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    side: Literal["left", "right"] = "left",
    sorter: IntTensor | None = None,
) -> Tensor:
    """Where each element of `x2` would go in the ascending 1-d `x1`, on that `side` of its equals.

    If `x1` is not sorted, `sorter` gives the indices that sort it.
    """
    require_ndim(1, x1=x1)
    itemsize = dtypes.widened(comparable(x1, x2)).itemsize
    scratch = sum(x.size * itemsize for x in (x1, x2))
    if sorter is not None:
        require_same_shape(x1=x1, sorter=sorter)
        scratch += x1.nbytes + 8 * sorter.size
    result = Tensor(x2.shape, dtypes.int64)
    return result.costs(work=sorting_work(x2.size, x1.size), scratch=scratch)


@op(function=False)
def interp(x: Tensor, knots: Tensor, values: Tensor, /) -> Tensor:
    """At each of `x`, the line through the points (`knots`, `values`), in double precision.

    `knots` must increase. Outside them the result is the first or the last of `values`.
    """
    require_dtype(dtypes.REAL, x=x, knots=knots)
    require_ndim(1, knots=knots)
    require_same_shape(knots=knots, values=values)
    require_at_least(1, **{"the number of knots": knots.size})
    result = Tensor(x.shape, dtypes.promote(values.dtype, dtypes.float64))
    return result.costs(
        work=sorting_work(x.size, knots.size) + 8 * (x.size + knots.size),
        scratch=16 * x.size + (8 + 2 * result.dtype.itemsize) * knots.size,
    )


@op(can_fail=False)
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    result = Tensor(broadcast(condition.shape, x1.shape, x2.shape), promote(x1, x2))
    taken_as = (condition, dtypes.bool_), (x1, result.dtype), (x2, result.dtype)
    casts = sum(x.size * dtype.itemsize for x, dtype in taken_as if x.dtype != dtype)
    packed = all(x.contiguous for x, _ in taken_as)  # or else the result may need packing too
    return result.costs(scratch=casts + (0 if packed else result.nbytes))
