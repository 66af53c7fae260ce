"""Ops that find elements."""

from tensorwire_api import dtypes
from tensorwire_api.argtypes import Operand
from tensorwire_api.checks import broadcast, promote, require_ndim
from tensorwire_api.declare import op
from tensorwire_api.ops.reductions import reduced_shape
from tensorwire_api.spec import Tensor, Unsized


def _position(x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    shape = reduced_shape(x, None if axis is None else (axis,), keepdims, identity=False)
    packed = x.contiguous and axis in (None, -1, x.ndim - 1)  # or else NumPy packs a copy
    return Tensor(shape, dtypes.int64).costs(scratch=0 if packed else x.nbytes)


@op
def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first greatest element along `axis`, by default of the flattened `x`."""
    return _position(x, axis, keepdims)


@op
def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first least element along `axis`, by default of the flattened `x`."""
    return _position(x, axis, keepdims)


@op
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """The indices of the elements that are not zero: one tensor for each axis. The call waits."""
    require_ndim(1, or_more=True, x=x)
    return tuple(Unsized(1, dtypes.int64).costs(scratch=8 * x.size) for _ in x.shape)


@op
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where `condition` is true, and `x2` elsewhere."""
    return Tensor(broadcast(condition.shape, x1.shape, x2.shape), promote(x1, x2))
