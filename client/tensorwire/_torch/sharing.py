"""Views both ways between tensors and the program's own arrays."""

from __future__ import annotations

import torch

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire._torch import native, strides
from tensorwire._torch.devices import OURS, THEIRS, index_of
from tensorwire._torch.failures import guarded
from tensorwire._torch.tensors import Buffer, Tensor, blank, buffer_of, view_of
from tensorwire_api import errors
from tensorwire_api.ops import layouts


def alias(x: Array) -> Array:
    """Another object for the same view, whose shape and flags can change without harm."""
    return call(Array, layouts.as_strided, (x, x.shape, x.strides))


def to_array(tensor: Tensor, /) -> Array:
    """An array that shares a tensor's memory. Autograd does not see what is done with it."""
    if not isinstance(tensor, torch.Tensor):
        message = "to_array: takes a tensor, not {type}"
        raise errors.SignatureError(message, type=type(tensor).__name__)
    if tensor.device.type != native.NAME:
        raise errors.DeviceMismatchError(
            "to_array: the tensor is on {device}; move it with .to('tensorwire')",
            device=tensor.device,
        )
    if tensor.is_conj() or tensor.is_neg():
        raise errors.InvalidValueError(
            "to_array: the tensor's memory does not hold its values; call .clone() first"
        )
    x = guarded(view_of)(tensor, tensor.shape, tensor.stride(), writable=True)
    buffer = buffer_of(tensor.untyped_storage())
    if x.dtype != OURS[tensor.dtype]:  # bools in memory of another dtype, as after `torch.load`
        if buffer.is_shared or x.nbytes != tensor.untyped_storage().nbytes():
            raise errors.InvalidValueError("to_array: these bools view other memory; clone them")
        buffer.replace(view_of(tensor, (x.nbytes,), (1,)))
        return to_array(tensor)
    buffer.is_shared = True
    return alias(x)


def to_tensor(x: Array, /) -> Tensor:
    """A tensor on the tensorwire device that shares an array's memory."""
    if not isinstance(x, Array):
        raise errors.SignatureError("to_tensor: takes an array, not {type}", type=type(x).__name__)
    x, size = x._place(None), x.itemsize
    if min(x.strides, default=0) < 0:
        raise errors.InvalidValueError(
            "to_tensor: a tensor has no negative strides; copy the array"
        )
    steps = tuple(step // size for step in x.strides)
    tensor = blank(x.shape, steps, THEIRS[x.dtype], index_of(x.device))
    whole = (
        alias(x)
        if x._spec.contiguous
        else x._run(layouts.as_strided, strides.span(x.shape, steps), size)
    )
    buffer = tensor.untyped_storage()._tensorwire = Buffer(whole)
    buffer.is_shared = True
    return tensor
