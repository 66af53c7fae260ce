"""The unary RPCs, on named tensors. Each checks all that it can before it changes anything."""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import OPS, manipulation, memory
from tensorwire_api.schema.argtypes import Role, as_shape
from tensorwire_api.schema.declare import Call, Op
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.signature import REQUIRED
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.memory.accounts import require_possible
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.service import json_values
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.json_args import Arguments
from tensorwire_server.sessions.messages import describe, describe_devices, read_spec
from tensorwire_server.sessions.names import Identity

_PAGE = 1000  # tensors; with the longest names and 64 copies each, that is under 3 MiB


def _described(name: str, handle: Handle) -> tensor_pb2.Tensor:
    return describe(name, handle.spec, handle.storage)


class Named:
    """A method for each unary RPC."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, engine.lock

    def create(self, rpc: Rpc, request: pb.CreateTensorRequest) -> tensor_pb2.Tensor:
        """CreateTensor."""
        identity = rpc.identity
        limits.DIMENSIONS.check(len(request.shape))
        with self._lock:
            identity.require_free([request.name], request.replace)
            spec = read_spec(self._engine, request.dtype, (), request.device)
        data: bytes | memoryview | None = request.data if request.HasField("data") else None
        dtype, shape = request.dtype, tuple(request.shape)
        if request.HasField("values"):
            array = json_values.to_array(request.values, spec.dtype if dtype else None)
            dtype, shape, data = dtypes.name(array.dtype), _fit(array.shape, shape), as_bytes(array)
        with self._lock:
            spec = read_spec(self._engine, dtype, shape, request.device)
            if data is None:
                require_possible(spec.device, spec.nbytes)
                handle = Handle(Storage(spec, identity.account), spec)
            else:
                handle = self._engine.create(identity.account, spec, data)
            identity.bind([request.name], [handle], request.replace)
            return _described(request.name, handle)

    def reshape(self, rpc: Rpc, request: pb.ReshapeTensorRequest) -> tensor_pb2.Tensor:
        """ReshapeTensor."""
        limits.DIMENSIONS.check(len(request.shape))
        return self._apply(rpc, manipulation.reshape, request.name, shape=tuple(request.shape))

    def sync(self, rpc: Rpc, request: pb.SyncTensorRequest) -> tensor_pb2.Tensor:
        """SyncTensor."""
        return self._apply(rpc, memory.sync, request.name, device=self._stated(request.device))

    def release(self, rpc: Rpc, request: pb.ReleaseCopyRequest) -> tensor_pb2.Tensor:
        """ReleaseCopy."""
        device = self._stated(request.device)
        return self._apply(
            rpc, memory.release, request.name, device=device, discard=request.discard
        )

    def run_op(self, rpc: Rpc, request: pb.RunOpRequest) -> pb.RunOpResponse:
        """RunOp."""
        limits.RESULTS.check(len(request.outputs))
        op, identity, outputs = self._engine.op(request.op), rpc.identity, list(request.outputs)
        with self._lock:
            arguments = Arguments(identity)
            try:
                given = arguments.read(op, request.args)
            except errors.Error as error:
                raise errors.in_op(error, op.name) from None
            call = op.infer(given)
            if len(outputs) != len(call.results):
                raise errors.SignatureError(
                    "{op}: `outputs` has {given} names, and this call needs {results}",
                    op=op.name,
                    given=len(outputs),
                    results=len(call.results),
                )
            identity.require_free(outputs, request.replace)
            _require_describable(outputs, call.results)
            handles = self._run(identity, call, arguments.operands)
            identity.bind(outputs, handles, request.replace)
            if call.write is not None and (slot := call.write.target.slot) is not None:
                outputs, handles = [arguments.names[slot]], [arguments.operands[slot]]
            return pb.RunOpResponse(tensors=map(_described, outputs, handles))

    def read(self, rpc: Rpc, request: pb.ReadTensorRequest) -> tensor_pb2.Tensor:
        """ReadTensor."""
        with self._lock:
            handle = rpc.identity.find(request.name)
            json_values.require_sendable(handle.spec)
            data = self._engine.copies.read(handle)
            reply = _described(request.name, handle)
        array = np.frombuffer(data, handle.spec.dtype).reshape(handle.spec.shape)
        json_values.write_array(reply.values, array)
        json_values.require_fits(reply.ByteSize())
        return reply

    def get(self, rpc: Rpc, request: pb.GetTensorRequest) -> tensor_pb2.Tensor:
        """GetTensor."""
        with self._lock:
            return _described(request.name, rpc.identity.find(request.name))

    def delete(self, rpc: Rpc, request: pb.DeleteTensorRequest) -> pb.DeleteTensorResponse:
        """DeleteTensor."""
        with self._lock:
            rpc.identity.delete(request.name)
        return pb.DeleteTensorResponse()

    def list_tensors(self, rpc: Rpc, request: pb.ListTensorsRequest) -> pb.ListTensorsResponse:
        """ListTensors."""
        tensors, after = rpc.identity.tensors, request.page_token
        with self._lock:
            everything = list(tensors)
        names = heapq.nsmallest(_PAGE + 1, (name for name in everything if name > after))
        with self._lock:
            page = [_described(name, tensors[name]) for name in names[:_PAGE] if name in tensors]
        token = names[_PAGE - 1] if len(names) > _PAGE else ""
        return pb.ListTensorsResponse(tensors=page, next_page_token=token)

    def list_ops(self, rpc: Rpc, request: pb.ListOpsRequest) -> pb.ListOpsResponse:
        """ListOps."""
        return pb.ListOpsResponse(ops=[_describe_op(OPS[name]) for name in sorted(OPS)])

    def list_devices(self, rpc: Rpc, request: pb.ListDevicesRequest) -> pb.ListDevicesResponse:
        """ListDevices."""
        with self._lock:
            return pb.ListDevicesResponse(devices=describe_devices(self._engine))

    def _stated(self, device: str) -> str:
        if not device:
            known = ", ".join(self._engine.devices)
            raise errors.InvalidValueError("`device` must be one of {devices}", devices=known)
        return device

    def _apply(self, rpc: Rpc, op: Op, name: str, **settings: Any) -> tensor_pb2.Tensor:
        """Run an op on a named tensor, and bind the name to the result if there is one."""
        identity = rpc.identity
        with self._lock:
            arguments = Arguments(identity)
            call = op.infer({"x": arguments.tensor(name), **settings})
            (handle,) = arguments.operands
            for result in self._run(identity, call, arguments.operands):
                if identity.tensors.get(name) is handle:
                    identity.bind([name], [result], replace=True)
                else:  # the name was deleted or replaced meanwhile, which counts as later
                    result.storage.drop()
                handle = result
            return _described(name, handle)

    def _run(self, identity: Identity, call: Call, operands: list[Handle]) -> Sequence[Handle]:
        began = time.monotonic()
        try:
            if call.op is memory.sync:  # a session would store this in the result
                operands[0].storage.check()
            plan = self._engine.plan(Form(call, call.arguments))
            return plan.run(operands, plan.sized, identity.account)
        except Exception as exception:  # noqa: BLE001 (explained with the op's name)
            raise self._engine.explain(exception, call.op) from None
        finally:
            identity.usage.worked(1, time.monotonic() - began)


def _fit(found: Ints, stated: Ints) -> Ints:
    """The shape of a new tensor: the stated one, if the values are flat or nested that way."""
    if not stated:
        return found
    same_count = math.prod(as_shape(stated)) == math.prod(found)
    if not same_count or (len(found) > 1 and found != stated[: len(found)]):
        raise errors.ShapeError(
            "`values` has shape {found}, which does not fill `shape` {shape}",
            found=found,
            shape=stated,
        )
    return stated


def _require_describable(names: Sequence[str], results: Sequence[Tensor]) -> None:
    """Refuse beforehand a call that would work but whose reply no client would accept."""
    size = sum(
        len(name.encode()) + 9 * spec.ndim + 64 for name, spec in zip(names, results, strict=True)
    )
    limits.REPLY_BYTES.check(size, "make fewer results at a time")


def _describe_op(op: Op) -> tensor_pb2.Op:
    message = tensor_pb2.Op(name=op.name, signature=str(op.signature), doc=op.doc)
    for each in op.signature.parameters.values():
        message.parameters.add(
            name=each.name,
            type=each.type.label,
            required=each.default is REQUIRED,
            default_value="" if each.default is REQUIRED else repr(each.default),
            written=each.role is Role.WRITTEN,
        )
    return message
