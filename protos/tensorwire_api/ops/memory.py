"""Ops on a storage's device copies. The executor runs these itself; they have no kernels."""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.schema.argtypes import Device, Shape, Unread
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Tensor


@op
def uninitialized(
    shape: Shape, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """A tensor that has no memory, and cannot be read, until it is overwritten whole."""
    return Tensor(shape, dtype or dtypes.float64)


@op(function=False)
def sync(x: Unread, /, device: Device) -> Tensor:
    """Make the copy on `device` current, and return a tensor there that shares the storage."""
    return x.alias()


@op(function=False)
def to_device(x: Unread, /, device: Device) -> Tensor:
    """An independent copy of `x` on `device`."""
    return Tensor(x.shape, x.dtype)


@op(function=False, waits=True)
def release(x: Unread, /, device: Device, *, discard: bool = False) -> None:
    """Drop the copy on `device`. Only with `discard` may that be the last current one."""


@op(function=False)
def clear_error(x: Unread, /) -> None:
    """Remove the mark that a failed write left, so that the earlier bytes can be read again."""
