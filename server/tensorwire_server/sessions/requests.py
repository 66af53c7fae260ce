"""Answers the request that may end a batch. The caller holds the server's lock."""

from __future__ import annotations

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import status
from tensorwire_server.memory.storage import Failure, StoredError
from tensorwire_server.runtime import Engine
from tensorwire_server.sessions import loading
from tensorwire_server.sessions.interpreter import Interpreter
from tensorwire_server.sessions.messages import add_contents, describe_devices
from tensorwire_server.sessions.names import Identity


class Requests:
    """A method for each field of `Batch.request`."""

    def __init__(
        self, engine: Engine, identity: Identity, state: Interpreter, session: str
    ) -> None:
        self._engine, self._identity, self._state, self._session = engine, identity, state, session
        self._failures = state.failures

    def answer(self, batch: pb.Batch, reply: pb.Reply) -> None:
        """Fill in the reply to a batch whose records have been applied."""
        reply.sequence = batch.sequence
        kind = batch.WhichOneof("request")
        if kind is None:
            return
        bound = self._new_ids(batch, kind)
        try:
            getattr(self, f"_{kind}")(getattr(batch, kind), reply)
        except Exception as exception:  # noqa: BLE001 (every failure is answered)
            if isinstance(exception, StoredError):
                failure = exception.failure
            else:
                failure = Failure(self._engine.explain(exception), self._session, 0)
                self._failures.on_failure(failure.error)
            self._failures.unreported.pop(failure, None)
            reply.error.CopyFrom(status.to_status(failure.error))
            reply.site = failure.site if failure.session == self._session else 0
            reply.ClearField("tensors")
            for id_ in bound:
                if id_ not in self._state.snapshots:
                    self._state.tensors[id_] = self._failures.tensor(failure)

    def _new_ids(self, batch: pb.Batch, kind: str) -> list[int]:
        """The ids that the request binds, whether or not it fails."""
        if kind == "read_several":
            limits.READS.check(len(batch.read_several.reads))
            ids = [each.snapshot for each in batch.read_several.reads if each.snapshot]
            if len(set(ids)) < len(ids):
                raise errors.AlreadyExistsError("a request gives one id to two of its snapshots")
        elif kind == "lookup":
            ids = [batch.lookup.id]
        else:
            ids = [batch.read.snapshot] if batch.read.snapshot else []
        for id_ in ids:
            self._state.require_new(id_)
        return ids

    def _read_several(self, request: pb.ReadSeveral, reply: pb.Reply) -> None:
        size = 0
        for each in request.reads:
            handle = self._state.find(each.id)
            handle.storage.check()
            size += limits.DESCRIPTION_BYTES + (0 if each.snapshot else handle.spec.nbytes)
            limits.REPLY_BYTES.check(size, "ask for fewer tensors at once")
            self._read(each, reply)

    def _read(self, request: pb.Read, reply: pb.Reply) -> None:
        handle = self._state.find(request.id)
        if request.snapshot:
            limits.TENSORS.check(self._identity.account.tensors + 1)
            self._state.snapshots[request.snapshot] = self._engine.copies.snapshot(handle)
            add_contents(reply, handle.spec)
        else:
            handle.storage.check()
            limits.INLINE_BYTES.check(handle.spec.nbytes, "use a snapshot and Download")
            add_contents(reply, handle.spec, self._engine.copies.read(handle))

    def _synchronize(self, request: pb.Synchronize, reply: pb.Reply) -> None:
        limits.SEQUENCE_ITEMS.check(len(request.ids))
        self._engine.synchronize()
        for id_ in request.ids:
            self._state.find(id_).storage.check()
        if not request.ids and self._failures.unreported:
            raise StoredError(next(iter(self._failures.unreported)))

    def _outcome(self, request: pb.Outcome, reply: pb.Reply) -> None:
        if self._failures.latest is not None:
            raise StoredError(self._failures.latest)
        limits.SEQUENCE_ITEMS.check(len(request.ids))
        self._engine.synchronize()
        for id_ in request.ids:
            add_contents(reply, self._state.find(id_).spec)

    def _publish(self, request: pb.Publish, reply: pb.Reply) -> None:
        handle = self._state.find(request.id)
        handle.storage.check()
        self._identity.bind([request.name], [handle.another()], request.replace)

    def _lookup(self, request: pb.Lookup, reply: pb.Reply) -> None:
        limits.TENSORS.check(self._identity.account.tensors + 1)
        handle = self._state.tensors[request.id] = self._identity.find(request.name).another()
        add_contents(reply, handle.spec)

    def _load(self, request: pb.Load, reply: pb.Reply) -> None:
        device = self._engine.device(request.device)
        handles = loading.load(self._engine, self._identity, request.path, device)
        ids = range(request.first_id, request.first_id + len(handles))
        try:
            for id_ in ids:
                self._state.require_new(id_)
        except errors.Error:
            for handle in handles.values():
                handle.storage.drop()
            raise
        self._state.tensors.update(zip(ids, handles.values(), strict=True))
        reply.names.extend(handles)
        for handle in handles.values():
            add_contents(reply, handle.spec)

    def _save(self, request: pb.Save, reply: pb.Reply) -> None:
        limits.FILE_ARRAYS.check(len(request.ids))
        if not len(request.ids) == len(request.names) == len(set(request.names)):
            raise errors.InvalidValueError("save: each id needs a name of its own")
        tensors = dict(zip(request.names, map(self._state.find, request.ids), strict=True))
        loading.save(self._engine, self._identity, request.path, tensors, request.replace)

    def _report_devices(self, request: pb.ReportDevices, reply: pb.Reply) -> None:
        reply.devices.extend(describe_devices(self._engine))

    def _explain(self, request: pb.Explain, reply: pb.Reply) -> None:
        limits.FUNCTION_INPUTS.check(len(request.inputs))
        inputs = [*map(self._state.find, request.inputs)]
        reply.text = self._state.functions.explain(request.function, inputs)
