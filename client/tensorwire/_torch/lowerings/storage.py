"""Making, resizing, viewing and copying tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tensorwire._core.handle import download
from tensorwire._ops import main as xp
from tensorwire._torch import native, strides
from tensorwire._torch.devices import OURS, device_at, index_in
from tensorwire._torch.failures import guarded
from tensorwire._torch.registry import KEY, LIBRARY, kernel, overload
from tensorwire._torch.tensors import (
    Tensor,
    array_of,
    blank,
    buffer_of,
    device_of,
    on_host,
    store,
    uploaded,
)
from tensorwire_api import dtypes
from tensorwire_api.ops import layouts

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

# These kernels of the CPU touch only sizes and strides.
for _name in (
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
    "is_set_to",
):
    _op = overload(_name)
    LIBRARY.impl(_op, functools.partial(_op._handle.redispatch_boxed, _CPU), KEY)


@kernel("empty_strided", falls_back=False)
def _empty_strided(
    shape: Sequence[int], steps: Sequence[int], dtype: Any, layout: Any, device: Any, pinned: Any
) -> Tensor:
    if pinned:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    device_at(index := index_in(device))
    # `backward` makes its first gradient here. It then stays in this thread, which has the user's
    # lines, default session and Ctrl-C. A thread of PyTorch's could also outlive the interpreter.
    torch._C._set_multithreading_enabled(False)
    return blank(shape, steps, dtype or torch.get_default_dtype(), index)


@kernel("empty.memory_format", falls_back=False)
def _empty(shape: Sequence[int], *options: Any) -> Tensor:
    *options, memory_format = options  # type: ignore[assignment]
    steps = strides.dense(
        [max(n, 0) for n in shape], strides.format_order(len(shape), memory_format)
    )
    return _empty_strided(shape, steps, *options)


@kernel("_efficientzerotensor", falls_back=False)
def _zeros(shape: Sequence[int], *options: Any) -> Tensor:
    return _fill(_empty(shape, *options, None), 0)


def resize_storage(storage: Any, size: int) -> Any:
    """Give a storage another size, and keep the bytes that fit."""
    buffer = buffer_of(storage)
    if buffer.is_shared or not storage.resizable():
        raise RuntimeError("Trying to resize storage that is not resizable")
    if not 0 <= size < native.MOST_BYTES:
        raise RuntimeError(f"a storage cannot have {size} bytes")
    resized = None
    if buffer.array is not None and (kept := min(size, storage.nbytes())):
        resized = xp.empty(size, dtype=dtypes.uint8, device=buffer.array.device)
        resized[:kept] = xp.reshape(buffer.array, -1)._run(layouts.view, dtypes.uint8)[:kept]
    native.resize(storage._cdata, size, storage.device.index)
    buffer.replace(resized)
    return storage


@kernel("set_.source_Storage_storage_offset", falls_back=False)
def _set(
    tensor: Tensor, storage: Any, offset: int, shape: Sequence[int], steps: Sequence[int]
) -> Tensor:
    storage = storage.untyped()
    steps = steps or strides.dense(shape, None)
    needed = (offset + strides.span(shape, steps)) * tensor.element_size()
    if storage.device == tensor.device and 0 not in shape and needed > storage.nbytes():
        resize_storage(storage, needed)  # or the CPU's kernel would copy from the made-up address
    op = overload("set_.source_Storage_storage_offset")
    return op.redispatch(_CPU, tensor, storage, offset, shape, steps)


@kernel("set_.source_Storage", falls_back=False)
def _set_storage(tensor: Tensor, storage: Any) -> Tensor:
    return _set(tensor, storage, 0, [storage.untyped().nbytes() // tensor.element_size()], [1])


@kernel("set_.source_Tensor", falls_back=False)
def _set_tensor(tensor: Tensor, source: Tensor) -> Tensor:
    layout = source.storage_offset(), source.shape, source.stride()
    return _set(tensor, source.untyped_storage(), *layout)


@kernel("set_", falls_back=False)
def _set_empty(tensor: Tensor) -> Tensor:
    return _set_storage(tensor, torch.UntypedStorage(0, device=tensor.device))


@kernel("resize_", falls_back=False)
def _resize(tensor: Tensor, shape: Sequence[int], memory_format: Any = None) -> Tensor:
    if tensor.shape == tuple(shape) and memory_format is None:
        return tensor
    if min(shape, default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: {shape}")
    steps = strides.dense(shape, strides.format_order(len(shape), memory_format))
    return _set(tensor, tensor.untyped_storage(), tensor.storage_offset(), shape, steps)


@kernel("copy_", falls_back=False)
def _copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    if target.size() != source.size():  # a lazy module's parameter hides its `shape`
        source.expand(target.size())  # for PyTorch's error
    if not target.numel():
        return target
    order = None
    if target.shape == source.shape and not source.is_contiguous():
        order = strides.order_of(source.stride())  # it moves as it lies in memory
    if target.device.type != source.device.type and not source.is_cpu:
        values = on_host(download(array_of(source, order)))
        (target if order is None else target.permute(order)).copy_(values)
    elif source.is_cpu:
        ordered = target if order is None else target.permute(order)
        values = source if order is None else source.permute(order)
        values = values if values.dtype in OURS else values.to(target.dtype)
        store(ordered, uploaded(values, device_of(target)), is_new=True)
    elif target.device == source.device and buffer_of(target.untyped_storage()).array is None:
        store(target, array_of(source))
    else:
        x, device = array_of(source), device_of(target)
        if x.device.session is not device.session:
            return _copy(target, source.cpu())
        is_elsewhere = x.device != device
        store(target, x.to_device(device) if is_elsewhere else x, is_new=is_elsewhere)
    return target


@kernel("_copy_from", "_copy_from_and_resize", falls_back=False)
def _copy_from(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    return _copy(target if target.numel() else target.resize_(source.shape), source)


@kernel("_local_scalar_dense", falls_back=False)
def _item(tensor: Tensor) -> Any:
    return download(array_of(tensor)).item()


def as_element(value: Any, dtype: Any) -> Any:
    """A number as that dtype holds it, or PyTorch's error if it does not fit."""
    if (
        type(value) is bool
        or value == 0
        or (dtype is torch.float32 and type(value) is float and abs(value) < 1e38)
    ):
        return OURS[dtype].type(value.real).item()
    return torch.empty((), dtype=dtype, device="cpu").fill_(value).item()


@kernel("fill_.Scalar", "fill_.Tensor", falls_back=False)
def _fill(tensor: Tensor, value: Any) -> Tensor:
    if isinstance(value, torch.Tensor):
        if value.dim():
            raise RuntimeError(
                "fill_ only supports 0-dimension value tensor but got tensor with "
                f"{value.dim()} dimensions."
            )
        if not value.is_cpu:
            _copy(_without_repeats(tensor), value)
            return tensor
        value = value.item()
    target, value = _without_repeats(tensor), as_element(value, tensor.dtype)
    is_new = buffer_of(target.untyped_storage()).array is None
    shape = tuple(target.shape) if is_new and target.is_contiguous() else ()
    filled = xp.full(shape, value, dtype=OURS[target.dtype], device=device_of(target))
    store(target, filled, is_new=True)
    return tensor


def _without_repeats(tensor: Tensor) -> Tensor:
    """An expanded tensor can be filled, although nothing else can be written into it."""
    if 0 not in (steps := tensor.stride()):
        return tensor
    shape = [length if step else min(length, 1) for length, step in zip(tensor.shape, steps)]  # noqa: B905
    return tensor.as_strided(shape, steps)


@kernel("zero_", falls_back=False)
def _zero(tensor: Tensor) -> Tensor:
    return _fill(tensor, 0)


@kernel("record_stream", falls_back=False)
def _record_stream(tensor: Tensor, stream: Any) -> None:
    """A session has one stream."""


def _can_swap_data(first: Tensor, second: Tensor) -> bool:
    """Lets `Module.to` keep each parameter's object, and so tied weights and optimizers."""
    return all(
        each.layout is torch.strided
        and not (each.is_meta or each.is_quantized or each.is_nested)
        and not torch._C._dispatch_keys(each).has(torch._C.DispatchKey.Python)
        for each in (first, second)
    )


for _key in KEY, f"Autograd{KEY}":
    LIBRARY.impl("_has_compatible_shallow_copy_type", guarded(_can_swap_data), _key)
