"""Tensors as arrays, and arrays as tensors.

A tensor is a plain `torch.Tensor`, whose storage has a size and a made-up address. The storage's
Python object holds a `Buffer`, so the server's memory is freed with the last view. PyTorch does all
the arithmetic of views, and the server hears of one only when a kernel needs it.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire._core.handle import upload
from tensorwire._ops import main as xp
from tensorwire._session.device import Device
from tensorwire._session.recording import RECORDERS, current
from tensorwire._torch import failures, native, strides
from tensorwire._torch.devices import OURS, THEIRS, device_at, index_of
from tensorwire._torch.strides import Order
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import creation, layouts
from tensorwire_api.schema.spec import Ints

Tensor: TypeAlias = Any

_MOST_VIEWS = 16  # of one buffer
_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.PrivateUse1).raw_repr()
# The numbers of c10::ScalarType.
_FIRST = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool"
_CODES = {getattr(torch, name): code for code, name in enumerate(_FIRST.split())}
_CODES |= {torch.bfloat16: 15, torch.uint16: 27, torch.uint32: 28, torch.uint64: 29}


class Buffer:
    """The memory of one storage."""

    __slots__ = ("__weakref__", "array", "is_shared", "is_written", "views")

    def __init__(self, array: Array | None = None) -> None:
        self.array = array
        """All of it, in C order with any shape. None until it is first used."""
        self.views: dict[tuple[Any, ...], Array] = {}
        """By a tensor's shape, strides, offset and dtype."""
        self.is_shared = self.is_written = False
        """Shared means that the program has an array of the same memory."""

    def replace(self, array: Array | None) -> None:
        """Put other memory in its place."""
        self.array, self.views = array, {}


def buffer_of(storage: Any) -> Buffer:
    """That of a `torch.UntypedStorage`, which PyTorch may have made itself."""
    try:
        return storage._tensorwire
    except AttributeError:
        if not storage.resizable():  # C++ has made it from an address
            raise RuntimeError(
                "the address of a tensor on the tensorwire device is made up, so no other tensor "
                "can be made from it; use tensorwire.torch.to_array to share its memory"
            ) from None
        return vars(storage).setdefault("_tensorwire", Buffer())


def cast(x: Array, dtype: DType) -> Array:
    """`x` as `dtype`, which is `x` itself if it has it. A real dtype takes the real part."""
    if x._spec.dtype == dtype:
        return x
    x = xp.real(x) if x._spec.dtype.kind == "c" and dtype.kind not in "cb" else x
    return call(Array, creation.astype, (x, dtype))


def _elements(storage: Any, dtype: DType, *, writable: bool) -> Array:
    """All of a storage, as `dtype`."""
    buffer = buffer_of(storage)
    if (x := buffer.array) is None:
        stored = dtypes.uint8 if storage.nbytes() % dtype.itemsize else dtype
        device = device_at(storage.device.index)
        x = buffer.array = xp.empty(
            storage.nbytes() // stored.itemsize, dtype=stored, device=device
        )
        _note_allocation(x, storage.device.index)
    if x.dtype == dtype:
        return x
    # The server never lets a bool's byte be anything but 0 or 1. So bools become bytes before they
    # are written as something else, and other memory is read as a copy and written as bytes.
    if x.dtype == dtypes.bool_ and writable:
        if buffer.is_shared:
            raise RuntimeError("bools that an array shares cannot be written as another dtype")
        buffer.replace(x := cast(x, dtypes.uint8))
    as_bytes = xp.reshape(x, -1)._run(layouts.view, dtypes.uint8)
    if dtype == dtypes.bool_:
        return as_bytes if writable else as_bytes != 0
    return as_bytes[: x.nbytes - x.nbytes % dtype.itemsize]._run(layouts.view, dtype)


def view_of(tensor: Tensor, shape: Ints, steps: Ints, *, writable: bool = False) -> Array:
    """The elements that start where the tensor does, with these lengths and strides."""
    storage, offset, theirs = tensor.untyped_storage(), tensor.storage_offset(), tensor.dtype
    buffer, key = buffer_of(storage), (shape, steps, offset, theirs)
    found = buffer.views.get(key)
    if found is not None and not (writable and found._spec.readonly):
        return found
    dtype = OURS[theirs]
    if 0 in shape:
        device = device_at(tensor.device.index) if buffer.array is None else buffer.array.device
        return xp.empty(tuple(shape), dtype=dtype, device=device)
    whole, size = _elements(storage, dtype, writable=writable), dtype.itemsize
    in_bytes = tuple([step * size for step in steps])
    view = whole
    if whole._spec.shape != shape or whole._spec.strides != in_bytes:
        view = call(Array, layouts.as_strided, (whole, tuple(shape), in_bytes, offset * size))
    # A copy would go stale, and a traced view of a real array would outlive its trace.
    stored: Any = buffer.array
    if type(view) is type(stored) and (dtype != dtypes.bool_ or stored.dtype == dtype):
        if len(buffer.views) >= _MOST_VIEWS:
            buffer.views = {}
        buffer.views[key] = view
    return view


def array_of(tensor: Tensor, order: Order = None) -> Array:
    """The values of a tensor on the device, with its axes in `order`. Usually this is a view."""
    shape, steps = tensor.shape, tensor.stride()
    if order is not None:
        missing = len(order) - len(shape)  # as in broadcasting
        shape = tuple([1 if axis < missing else shape[axis - missing] for axis in order])
        steps = tuple([0 if axis < missing else steps[axis - missing] for axis in order])
    return _with_bits(tensor, view_of(tensor, shape, steps))


def _with_bits(tensor: Tensor, x: Array) -> Array:
    """PyTorch may only note in a view that its values are conjugated or negated."""
    x = xp.conj(x) if tensor.is_conj() else x
    return -x if tensor.is_neg() else x


@functools.lru_cache(4096)
def _packed(shape: Ints, steps: Ints) -> bytes:
    return struct.pack(f"{1 + 2 * len(shape)}q", len(shape), *shape, *steps)


@functools.lru_cache(4096)
def _layout(physical: Ints, order: Order) -> tuple[Ints, Ints, bytes]:
    shape = physical if order is None else tuple(n for _, n in sorted(zip(order, physical)))  # noqa: B905
    steps = strides.dense(shape, order)
    return shape, steps, _packed(shape, steps)


def blank(shape: Sequence[int], steps: Sequence[int], dtype: Any, index: int) -> Tensor:
    """A tensor that has no memory on the server yet."""
    if min(shape, default=0) < 0 or min(steps, default=0) < 0 or len(shape) != len(steps):
        torch.empty_strided(shape, steps, device="meta")  # for PyTorch's own error
        raise RuntimeError(f"sizes {shape} and strides {steps} must not be negative")
    most = max(strides.span(shape, steps), math.prod(length or 1 for length in shape))
    if most * OURS[dtype].itemsize >= native.MOST_BYTES:
        raise torch.OutOfMemoryError(f"tensorwire out of memory: no device holds sizes {shape}")
    return native.new_tensor(_packed(tuple(shape), tuple(steps)), _KEYS, _CODES[dtype], index)


def tensor_of(x: Array, order: Order = None) -> Tensor:
    """A tensor that owns `x`, which is in C order and has the tensor's axes in `order`."""
    spec = x._spec
    shape, steps, packed = _layout(spec.shape, order)
    dtype, index = THEIRS[spec.dtype], index_of(spec.device)
    tensor = native.new_tensor(packed, _KEYS, _CODES[dtype], index)
    buffer = tensor.untyped_storage()._tensorwire = Buffer(x)
    if order is None:
        buffer.views[shape, steps, 0, dtype] = x
    if spec.nbytes >= failures.LARGE_BYTES:
        failures.confirm(x, index)
    return tensor


def _note_allocation(x: Array, index: int) -> None:
    if x._spec.nbytes >= failures.LARGE_BYTES:
        failures.confirm(x, index)


def owned(x: Array, taken: set[int]) -> Array:
    """`x` or a copy, in C order and alone in its memory. `taken` has the ids of others' memory."""
    base, spec = x._base, x._spec
    if base is None:
        is_alone = id(x) not in taken
    else:
        is_alone = id(base) not in taken and base._spec.nbytes == spec.nbytes
        is_alone = is_alone and not (RECORDERS and current())  # where a base may be a stand-in
    if not (is_alone and spec.contiguous) or spec.readonly:
        return xp.copy(x)
    taken.add(id(x if base is None else base))
    return x


def memory_id(x: Array) -> int:
    """The same for all views of one array."""
    return id(x if x._base is None else x._base)


def target_of(tensor: Tensor) -> Array:
    """The view of a tensor that an op is about to change in place."""
    buffer = buffer_of(tensor.untyped_storage())
    if not buffer.is_written:
        failures.note_write(buffer)
        buffer.is_written = True
    return view_of(tensor, tensor.shape, tensor.stride(), writable=True)


def store(tensor: Tensor, value: Array, *, is_new: bool = False) -> None:
    """Write `value` into a tensor. If it `is_new`, nothing else holds it or its memory."""
    shape, steps, storage = tensor.shape, tensor.stride(), tensor.untyped_storage()
    buffer, dtype = buffer_of(storage), OURS[tensor.dtype]
    converted = _with_bits(tensor, cast(value, dtype))
    is_new, value = is_new or converted is not value, converted
    if 0 in shape:
        return
    fills = buffer.array is None and storage.nbytes() == tensor.nbytes
    if fills and (tensor.is_contiguous() or strides.is_dense(shape, steps)):
        value = value if value.shape == shape else xp.broadcast_to(value, tuple(shape))
        if not tensor.is_contiguous():
            value = xp.permute_dims(value, strides.order_of(steps) or tuple(range(len(shape))))
        buffer.array = owned(value, set()) if is_new else xp.copy(value)
        _note_allocation(buffer.array, tensor.device.index)
    elif not (target := target_of(tensor))._spec.readonly:
        target[...] = value
    elif any(length > 1 and not step for length, step in zip(shape, steps, strict=True)):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    else:  # the server takes any view that may overlap itself for read-only
        flat = xp.reshape(_elements(storage, dtype, writable=True), -1)
        places = xp.arange(flat.size, device=flat.device)
        in_bytes, start = tuple(8 * step for step in steps), 8 * tensor.storage_offset()
        flat[places._run(layouts.as_strided, tuple(shape), in_bytes, start)] = value


def device_of(tensor: Tensor) -> Device:
    """Where a tensor's memory is, or will be."""
    x = buffer_of(tensor.untyped_storage()).array
    return device_at(tensor.device.index) if x is None else x.device


def uploaded(tensor: Tensor, device: Device) -> Array:
    """The values of a tensor on the CPU."""
    tensor, dtype = tensor.detach().resolve_conj().resolve_neg(), OURS[tensor.dtype]
    # Under the name of an integer, since NumPy has no bfloat16 of its own.
    host = tensor.view(torch.int16) if dtype == dtypes.bfloat16 else tensor
    return upload(Array, np.from_dlpack(host).view(dtype), dtype, device)


def on_host(values: NDArray[Any]) -> Tensor:
    """A tensor on the CPU that shares a NumPy array's memory."""
    if values.dtype == dtypes.bfloat16:
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)
