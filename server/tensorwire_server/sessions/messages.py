"""The server's tensors and devices as messages, and tensor specs from messages."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2, tensor_pb2
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime import Engine

_MARK_BYTES = 640  # so that a page of tensors that are all marked still fits a reply


def read_spec(engine: Engine, dtype: str, shape: Sequence[int], device: str) -> Tensor:
    """The spec that a request's fields give. An empty dtype or device is the default."""
    limits.DIMENSIONS.check(len(shape))  # before millions of lengths become Python ints
    spec = Tensor(as_shape(tuple(shape)), dtypes.as_dtype(dtype or "float64"))
    return engine.intern(spec, engine.device(device))


def read_layout(engine: Engine, given: session_pb2.Contents) -> Tensor:
    """The spec of a view, with its strides."""
    packed = read_spec(engine, given.dtype, given.shape, given.device)
    if len(given.strides) != packed.ndim or any(n % packed.dtype.itemsize for n in given.strides):
        raise errors.InvalidValueError(
            "an input of shape {shape} needs a stride of whole elements for each axis",
            shape=packed.shape,
        )
    spec = Tensor(packed.shape, packed.dtype, tuple(given.strides), readonly=given.readonly)
    spans = (abs(step) * (n - 1) for n, step in zip(spec.shape, spec.strides, strict=True))
    limits.TENSOR_BYTES.check(sum(spans))
    return engine.intern(spec, packed.device)


def describe(name: str, spec: Tensor, storage: Storage | None) -> tensor_pb2.Tensor:
    """A tensor, for a unary reply."""
    message = tensor_pb2.Tensor(
        name=name, dtype=dtypes.name(spec.dtype), shape=spec.shape, device=spec.device.name
    )
    if storage is not None:
        for device in sorted(storage.buffers, key=lambda device: device.bit):
            message.copies.add(device=device.name, current=bool(storage.current & device.bit))
    return message


def describe_named(name: str, handle: Handle) -> tensor_pb2.Tensor:
    """A name's tensor, with its version and any mark."""
    message = describe(name, handle.spec, storage := handle.storage)
    message.version, message.keep_on_failed_write = handle.stamp, storage.share().keeps
    if (failure := storage.failure) is not None:
        message.mark.reason, message.mark.session = failure.error.reason, failure.session_number
        message.mark.message = errors.clip(str(failure.error), _MARK_BYTES)
    return message


def add_contents(reply: session_pb2.Reply, spec: Tensor, data: bytes = b"") -> None:
    """Add a tensor to a session's reply."""
    reply.tensors.add(
        dtype=dtypes.name(spec.dtype),
        shape=spec.shape,
        device=spec.device.name,
        strides=spec.strides,
        readonly=spec.readonly,
        data=data,
    )


def describe_devices(engine: Engine) -> list[tensor_pb2.Device]:
    """Every device, with the default first."""
    return [
        tensor_pb2.Device(
            name=device.name, memory_used=device.used, memory_total=device.limit, **device.facts()
        )
        for device in engine.devices.values()
    ]
