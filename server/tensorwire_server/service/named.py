"""The unary RPCs, on named tensors. Each checks all that it can before it changes anything.

Calls that overlap give the result of some order of them, as `sessions/names.py` explains.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import OPS, manipulation, memory
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.declare import Call, Op
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.signature import REQUIRED
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.memory.accounts import require_possible
from tensorwire_server.memory.fair_lock import MANY
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime import Engine, Plan
from tensorwire_server.service import json_values
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.json_args import Arguments
from tensorwire_server.service.pages import page_of
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.messages import describe_devices, describe_named, read_spec
from tensorwire_server.sessions.names import Names, require_valid, version_in, versions_in


class Named:
    """A method for each unary RPC."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, engine.lock

    def create(self, rpc: Rpc, request: pb.CreateTensorRequest) -> tensor_pb2.Tensor:
        """CreateTensor."""
        identity, versions = rpc.identity, version_in(request)
        limits.DIMENSIONS.check(len(request.shape))
        require_valid([request.name])
        with self._lock:
            identity.names.require_free([request.name], request.replace, versions)
            spec = read_spec(self._engine, request.dtype, (), request.device)
        data: bytes | memoryview | None = request.data if request.HasField("data") else None
        dtype, shape = request.dtype, tuple(request.shape)
        if request.HasField("values"):
            array = json_values.to_array(request.values, spec.dtype if dtype else None)
            dtype, shape, data = (
                dtypes.name(array.dtype),
                json_values.fit(array.shape, shape),
                as_bytes(array),
            )
        with self._lock:
            spec = read_spec(self._engine, dtype, shape, request.device)
            if data is None:
                require_possible(spec.device, spec.nbytes)
                handle = Handle(Storage(spec, identity.account), spec)
            else:
                handle = self._engine.create(identity.account, spec, data)
            handle = identity.names.assign(request.name, handle, request.replace, versions)
            return describe_named(request.name, handle)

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
        op, names, outputs = self._engine.op(request.op), rpc.identity.names, list(request.outputs)
        # First too, since the op may not fit the tensors that have replaced the expected ones.
        names.require_versions(versions := versions_in(request))
        arguments, plan = self._prepare(op, names, request)
        with self._lock, names.reserved([*arguments.names, *versions], outputs):
            names.require_versions(versions)
            if not arguments.are_current():  # a name was bound anew before it was reserved
                arguments, plan = self._lock.outside(self._prepare, op, names, request)
                rpc.require_active()
            names.require_free(outputs, request.replace, versions)
            handles = self._run(rpc.identity, plan, arguments.operands)
            if (slot := plan.written) is None:
                names.bind(outputs, handles, request.replace, versions)
            else:
                outputs, handles = [arguments.names[slot]], [arguments.operands[slot]]
            tensors = map(describe_named, outputs, handles)
            return self._lock.outside_if(
                len(outputs) > MANY, lambda: pb.RunOpResponse(tensors=tensors)
            )

    def read(self, rpc: Rpc, request: pb.ReadTensorRequest) -> tensor_pb2.Tensor:
        """ReadTensor."""
        names = rpc.identity.names
        with self._lock, names.reserved([request.name]):
            handle = names.find(request.name)
            json_values.require_sendable(handle.spec)
            data = self._engine.copies.read(handle)
            reply = describe_named(request.name, handle)
        array = np.frombuffer(data, handle.spec.dtype).reshape(handle.spec.shape)
        json_values.write_array(reply.values, array)
        json_values.require_fits(reply.ByteSize())
        return reply

    def get(self, rpc: Rpc, request: pb.GetTensorRequest) -> tensor_pb2.Tensor:
        """GetTensor."""
        with self._lock:
            return describe_named(request.name, rpc.identity.names.find(request.name))

    def delete(self, rpc: Rpc, request: pb.DeleteTensorRequest) -> pb.DeleteTensorResponse:
        """DeleteTensor."""
        with self._lock:
            rpc.identity.names.delete(request.name, version_in(request))
        return pb.DeleteTensorResponse()

    def list_tensors(self, rpc: Rpc, request: pb.ListTensorsRequest) -> pb.ListTensorsResponse:
        """ListTensors. It reads a copy of the table, and so needs no lock."""
        tensors = rpc.identity.names.tensors.copy()
        names, token = page_of(tensors, request)
        page = [describe_named(name, tensors[name]) for name in names]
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

    def _prepare(self, op: Op, names: Names, request: pb.RunOpRequest) -> tuple[Arguments, Plan]:
        """Check and plan a call, for the tensors that its names have now. This needs no lock."""
        while True:
            try:
                return (arguments := Arguments(names)), self._check(op, arguments, request)
            except errors.Error:
                if (
                    arguments.are_current()
                ):  # or those tensors may never have had the names together
                    raise

    def _check(self, op: Op, arguments: Arguments, request: pb.RunOpRequest) -> Plan:
        outputs = request.outputs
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
        require_valid(outputs[:])
        require_describable(outputs, call.results)
        return self._plan(call)

    def _plan(self, call: Call) -> Plan:
        try:
            return self._engine.plan(Form(call, call.arguments))
        except Exception as exception:  # noqa: BLE001 (explained with the op's name)
            raise self._engine.explain(exception, call.op) from None

    def _apply(self, rpc: Rpc, op: Op, name: str, **settings: Any) -> tensor_pb2.Tensor:
        """Run an op on a named tensor, and bind the name to the result if there is one."""
        names = rpc.identity.names
        with self._lock, names.reserved(binds=[name]):
            handle = names.find(name)
            plan = self._plan(op.infer({"x": handle.spec.in_slot(0), **settings}))
            for result in self._run(rpc.identity, plan, [handle]):
                names.bind([name], [handle := result], replace=True)
            return describe_named(name, handle)

    def _run(self, identity: Identity, plan: Plan, operands: list[Handle]) -> Sequence[Handle]:
        began = time.monotonic()
        try:
            if plan.call.op is memory.sync:  # a session would store this in the result
                operands[0].storage.check()
            return plan.run(operands, plan.sized, identity.account)
        except Exception as exception:  # noqa: BLE001 (explained with the op's name)
            raise self._engine.explain(exception, plan.call.op) from None
        finally:
            identity.usage.worked(1, time.monotonic() - began)


def require_describable(names: Sequence[str], results: Sequence[Tensor]) -> None:
    """Refuse beforehand a call that would work but whose reply no client would accept."""
    size = sum(
        len(name.encode()) + 9 * spec.ndim + 80 for name, spec in zip(names, results, strict=True)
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
