"""Answers the request that may end a batch. The caller holds the server's lock."""

from __future__ import annotations

from collections.abc import Callable

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import status
from tensorwire_server.memory.storage import Failure, Handle, Progress, StoredError
from tensorwire_server.runtime.failures import LookupSite
from tensorwire_server.serving.catalog import describe
from tensorwire_server.sessions import holdings, loading, publishing
from tensorwire_server.sessions.control import Control
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.interpreter import Interpreter
from tensorwire_server.sessions.messages import add_contents, describe_devices

_LARGEST = 5  # storages that come with an error of memory
_WEIGHED_AGAIN = 10_000  # tensors, past which a stored error gets that list only the first time


class Requests:
    """A method for each field of `Batch.request`."""

    def __init__(
        self, identity: Identity, state: Interpreter, control: Control, busy: Callable[[], float]
    ) -> None:
        """`busy` gives the seconds that the session's batches have taken so far."""
        self.progress = Progress()
        self._busy, self._site = busy, 0
        self._identity, self._state, self._control = identity, state, control
        self._failures, self._engine = state.failures, state.failures.engine
        self._session, self._lock = state.failures.session, self._engine.lock

    def answer(self, batch: pb.Batch, reply: pb.Reply) -> None:
        """Fill in the reply to a batch whose records have been applied."""
        reply.sequence = batch.sequence
        if (failure := self._failures.named_write) is not None:
            self._failures.named_write = None
            reply.failed_write.error.CopyFrom(status.to_status(failure.error))
            reply.failed_write.site = failure.site
        kind = batch.WhichOneof("request")
        if kind is None:
            return
        if self._state.profiler is not None:
            reply.profiled_seconds = self._state.profiler.seconds
        bound, self._site = self._new_ids(batch, kind), batch.site
        try:
            getattr(self, f"_{kind}")(getattr(batch, kind), reply)
        except Exception as exception:  # noqa: BLE001 (every failure is answered)
            self._control.require_open()
            if isinstance(exception, StoredError):
                failure = exception.failure
            else:
                failure = Failure(self._engine.explain(exception), self._session, 0)
                self._failures.on_failure(failure.error)
            if kind in ("synchronize", "outcome"):  # a read of an operand tells of no write
                self._failures.unmarked.pop(failure, None)
            self._report(failure, reply, is_stored=isinstance(exception, StoredError))
            for id_ in bound:
                if id_ not in self._state.snapshots:
                    self._state.tensors[id_] = self._failures.tensor(failure)

    def _report(self, failure: Failure, reply: pb.Reply, *, is_stored: bool) -> None:
        reply.ClearField("tensors")
        reply.first_report = failure in self._failures.unreported
        self._failures.unreported.pop(failure, None)
        if failure.session != self._session:
            reply.error.CopyFrom(status.to_status(failure.as_inherited()))
            return
        reply.error.CopyFrom(status.to_status(failure.error))
        reply.site, reply.call_site = failure.site, failure.call_site
        is_new = reply.first_report or not is_stored
        if isinstance(failure.error, errors.AllocationError):
            if is_new or len(self._state.tensors) <= _WEIGHED_AGAIN:
                self._weigh(_LARGEST, reply)

    def _weigh(self, most: int, reply: pb.Reply) -> None:
        tensors, names = self._state.tensors, self._identity.names
        report = self._lock.outside(holdings.report, [*tensors], [*tensors.values()], names, most)
        reply.memory.CopyFrom(report)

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
        for each in self._lock.paced(request.reads):
            handle = self._state.find(each.id)
            handle.storage.check()
            size += limits.DESCRIPTION_BYTES + (0 if each.snapshot else handle.spec.nbytes)
            limits.REPLY_BYTES.check(size, "ask for fewer tensors at once")
            self._read(each, reply)

    def _read(self, request: pb.Read, reply: pb.Reply) -> None:
        handle = self._state.find(request.id)
        if request.snapshot:
            limits.TENSORS.check(self._identity.account.tensors + 1)
            taken = self._state.snapshots[request.snapshot] = self._engine.copies.snapshot(handle)
            taken.progress = self.progress
            self.progress.note()
            add_contents(reply, handle.spec)
        else:
            handle.storage.check()
            limits.INLINE_BYTES.check(handle.spec.nbytes, "use a snapshot and Download")
            add_contents(reply, handle.spec, self._engine.copies.read(handle))

    def _synchronize(self, request: pb.Synchronize, reply: pb.Reply) -> None:
        limits.SEQUENCE_ITEMS.check(len(request.ids))
        self._engine.synchronize()
        reply.busy_seconds = self._busy()
        asked = []
        for id_ in self._lock.paced(request.ids):
            asked.append(self._state.find(id_))
            asked[-1].storage.check()
        if not request.ids:
            self._control.require_wanted()  # the work that it waited for may have been dropped
            if self._failures.unreported:
                raise StoredError(next(iter(self._failures.unreported)))
        if self._failures.unmarked and (failure := self._failures.unmarked_for(asked)):
            raise StoredError(failure)

    def _cancel_ends(self, request: pb.CancelEnds, reply: pb.Reply) -> None:
        self._control.cancel(ended=request.number)

    def _outcome(self, request: pb.Outcome, reply: pb.Reply) -> None:
        if self._failures.latest is not None:
            raise StoredError(self._failures.latest)
        limits.SEQUENCE_ITEMS.check(len(request.ids))
        self._engine.synchronize()
        for id_ in self._lock.paced(request.ids):
            add_contents(reply, self._state.find(id_).spec)

    def _publish(self, request: pb.Publish, reply: pb.Reply) -> None:
        handle = self._state.find(request.id)
        handle.storage.check()
        old = self._state.find(request.replacing).storage if request.replacing else None
        self._identity.names.assign(request.name, handle.another(), request.replace, replacing=old)
        handle.storage.share().keeps = request.keep_on_failed_write

    def _lookup(self, request: pb.Lookup, reply: pb.Reply) -> None:
        limits.TENSORS.check(self._identity.account.tensors + 1)
        handle = self._state.tensors[request.id] = self._identity.names.find(request.name).another()
        handle.stamp = LookupSite(self._site)
        add_contents(reply, handle.spec)

    def _load(self, request: pb.Load, reply: pb.Reply) -> None:
        self._control.require_wanted()
        device = self._engine.device(request.device)
        limits.FILE_ARRAYS.check(len(request.only.names))
        keys = request.only.names[:] if request.HasField("only") else None
        handles = loading.load(self._engine, self._identity, request.path, keys, device)
        self._bind_all(request.first_id, handles, reply)

    def _bind_all(self, first_id: int, handles: dict[str, Handle], reply: pb.Reply) -> None:
        ids = range(first_id, first_id + len(handles))
        try:
            limits.TENSORS.check(self._identity.account.tensors + len(ids))
            for id_ in ids:
                self._state.require_new(id_)
        except errors.Error:
            for handle in handles.values():
                handle.storage.drop()
            raise
        self._state.tensors.update(zip(ids, handles.values(), strict=True))
        reply.names.extend(handles)
        for handle in self._lock.paced(handles.values()):
            handle.stamp = self._site
            add_contents(reply, handle.spec)

    def _save(self, request: pb.Save, reply: pb.Reply) -> None:
        self._control.require_wanted()
        limits.FILE_ARRAYS.check(len(request.ids))
        if not len(request.ids) == len(request.names) == len(set(request.names)):
            raise errors.InvalidValueError("save: each id needs a name of its own")
        tensors = dict(zip(request.names, map(self._state.find, request.ids), strict=True))
        loading.save(self._engine, self._identity, request.path, tensors, request.replace)

    def _report_devices(self, request: pb.ReportDevices, reply: pb.Reply) -> None:
        reply.devices.extend(describe_devices(self._engine))

    def _report_memory(self, request: pb.ReportMemory, reply: pb.Reply) -> None:
        self._weigh(holdings.LISTED, reply)

    def _explain(self, request: pb.Explain, reply: pb.Reply) -> None:
        limits.FUNCTION_INPUTS.check(len(request.inputs))
        inputs = [*map(self._state.find, request.inputs)]
        reply.text = self._state.functions.explain(request.function, inputs)

    def _profile(self, request: pb.Profile, reply: pb.Reply) -> None:
        self._engine.synchronize()
        if (ended := self._state.profile(request.on)) is not None and not request.on:
            reply.report.CopyFrom(self._lock.outside(ended.report))

    def _publish_function(self, request: pb.PublishFunction, reply: pb.Reply) -> None:
        self._control.require_wanted()
        publishing.publish(self._identity, self._state, request)

    def _lookup_function(self, request: pb.LookupFunction, reply: pb.Reply) -> None:
        catalog = self._identity.functions
        reply.function.CopyFrom(self._lock.outside(lambda: describe(catalog.find(request.name))))

    def _call_published(self, request: pb.CallPublished, reply: pb.Reply) -> None:
        limits.FUNCTION_INPUTS.check(len(request.arguments))
        found = {name: self._state.find(id_) for name, id_ in request.arguments.items()}
        for each in found.values():
            each.storage.check()
        held = {name: each.another() for name, each in found.items()}  # in case the session closes
        try:
            header, results = self._lock.outside(
                publishing.call, self._identity, request.name, held, request.leading[:]
            )
        finally:
            for each in held.values():
                each.storage.drop()
        self._bind_all(request.first_id, dict(zip(header.results, results, strict=True)), reply)
        reply.text = header.structure
