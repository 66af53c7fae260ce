"""Upload, Download and SharedTransfer. Bytes move a chunk at a time, outside the server's lock."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from tensorwire_api import errors
from tensorwire_api.limits import Limit
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_api.wire import bulk
from tensorwire_api.wire.chunks import as_bytes, blocks
from tensorwire_api.wire.ring import End
from tensorwire_server.backends.base import NDArray
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Handle, Progress, Snapshot, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.parsing import parsed
from tensorwire_server.service.rings import Ring, Rings
from tensorwire_server.sessions.messages import describe, describe_named, read_spec
from tensorwire_server.sessions.names import require_valid, version_in
from tensorwire_server.sessions.registry import Registry

Chunks = Iterator[Any]


class Transfers:
    """Bulk data, to and from named tensors and the tensors of sessions."""

    def __init__(self, engine: Engine, registry: Registry) -> None:
        self._engine, self._registry = engine, registry
        self._rings = Rings(engine.host_limit)

    def upload(self, rpc: Rpc, messages: Iterator[bytes]) -> tensor_pb2.Tensor:
        """Receive a tensor into new memory, and only then put it in its place."""
        chunks = (parsed(bulk.unframe, message, pb.UploadRequest) for message in messages)
        header = next(chunks, None)
        kind = header.WhichOneof("kind") if isinstance(header, pb.UploadRequest) else None
        if header is None or kind is None:
            raise errors.InvalidValueError("an upload starts with `tensor` or `session_tensor`")
        with self._engine.lock:
            if kind == "tensor":
                return self._upload_named(rpc, header.tensor, chunks)
            return self._upload_to_session(rpc, header.session_tensor, chunks)

    def download(self, rpc: Rpc, request: pb.DownloadRequest) -> None:
        """Send a tensor's value as it is now, whatever is written meanwhile."""

        def send() -> None:
            rpc.send(pb.DownloadResponse(tensor=header))
            for chunk in _chunks(rpc, snapshot):
                rpc.send(bulk.frame(chunk))

        with self._engine.lock, ExitStack() as stack:
            if request.HasField("session_tensor"):
                session = self._registry.find(rpc.identity, request.session_tensor.session)
                snapshot = stack.enter_context(session.downloading(request.session_tensor.id))
                header = describe("", snapshot.spec, None)
            else:
                with rpc.identity.names.reserved([request.name]):
                    handle = rpc.identity.names.find(request.name)
                    snapshot = self._engine.copies.snapshot(handle)
                stack.callback(snapshot.drop)
                snapshot.progress = Progress()
                header = describe_named(request.name, handle)
            self._engine.lock.outside(send)

    def shared(self, rpc: Rpc, messages: Iterator[bytes]) -> None:
        """An upload or a download through the session's ring, if it can have one."""
        requests = (parsed(pb.SharedRequest.FromString, message) for message in messages)
        header = next(requests, pb.SharedRequest())
        kind = header.WhichOneof("kind")
        if kind not in ("upload", "download"):
            raise errors.InvalidValueError("a shared transfer starts with `upload` or `download`")
        place = header.upload if kind == "upload" else header.download
        session = self._registry.find(rpc.identity, place.session)
        if not rpc.context.peer().startswith("unix:"):
            return
        with self._engine.lock, self._rings.lend(session) as ring:
            if ring is None:
                return
            if kind == "upload":
                self._upload_to_session(rpc, place, _received(rpc, ring, requests))
                return
            with session.downloading(place.id) as snapshot:
                chunks = _chunks(rpc, snapshot)
                self._engine.lock.outside(lambda: _offer(rpc, ring, requests, "sent").send(chunks))

    def _upload_named(self, rpc: Rpc, header: pb.NewTensor, chunks: Chunks) -> tensor_pb2.Tensor:
        identity, versions = rpc.identity, version_in(header)
        require_valid([header.name])
        identity.names.require_free([header.name], header.replace, versions)
        spec = read_spec(self._engine, header.dtype, header.shape, header.device)
        handle = Handle(Storage(spec, identity.account, self._receive(rpc, spec, chunks)), spec)
        handle = identity.names.assign(header.name, handle, header.replace, versions)
        return describe_named(header.name, handle)

    def _upload_to_session(
        self, rpc: Rpc, header: pb.SessionTensor, chunks: Chunks
    ) -> tensor_pb2.Tensor:
        handle = self._registry.find(rpc.identity, header.session).tensor(header.id)
        storage, spec = handle.storage, handle.spec
        storage.check()
        storage.check_target()
        if handle.offset is not None:
            raise errors.InvalidValueError("tensor {id} is a view", id=header.id)
        if not storage.buffers:
            with Claim(self._engine.lock, [], storage):  # a second try waits for the first to end
                if not storage.buffers:
                    storage.add_buffer(spec.device, self._receive(rpc, spec, chunks))
                    storage.current = spec.device.bit
        return describe("", spec, storage)

    def _receive(self, rpc: Rpc, spec: Tensor, chunks: Chunks) -> NDArray:
        def fill() -> None:
            for offset, data in bulk.placed(chunks, spec.nbytes):
                self._engine.store(spec, buffer, offset, data)
            if not rpc.active:
                raise errors.IncompleteTransferError("the upload was cancelled")

        with self._engine.copies.allocating(rpc.identity.account, spec.device, spec) as buffer:
            self._engine.lock.outside(fill)
        return buffer


def _chunks(rpc: Rpc, snapshot: Snapshot) -> Iterator[memoryview]:
    spec = snapshot.spec
    Limit("elements of one download", spec.device.work_limit).check(spec.size)
    for block in blocks(spec.shape, spec.dtype.itemsize):
        rpc.require_active()
        if snapshot.progress is not None:
            snapshot.progress.note()
        yield as_bytes(spec.device.fetch(snapshot.array[block]))


def _offer(rpc: Rpc, ring: Ring, requests: Iterator[pb.SharedRequest], direction: str) -> End:
    rpc.send(pb.SharedResponse(ring=ring.description))
    heard = (request.slot for request in requests)

    def tell(size: int) -> None:
        rpc.identity.usage.moved(**{direction: size})
        rpc.send(pb.SharedResponse(slot=size))

    return End(ring.slots, tell, heard)


def _received(rpc: Rpc, ring: Ring, requests: Iterator[pb.SharedRequest]) -> Chunks:
    """The ring is offered only when a chunk is wanted: not if an earlier try filled the tensor."""
    yield from _offer(rpc, ring, requests, "received").receive()
