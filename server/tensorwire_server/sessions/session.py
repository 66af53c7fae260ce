"""One session: its batches are applied in order and exactly once, over any number of streams.

A batch outlives the stream that brought it, and its reply is kept until the client acknowledges it.
So a client that reconnects can simply send again all that it has no reply to. While no stream is
attached the batch waits between two ops, and if the client never returns the rest is dropped.
"""

from __future__ import annotations

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server import interrupts
from tensorwire_server.memory.storage import Handle, Snapshot, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.sessions.control import Control, lost
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.interpreter import Interpreter
from tensorwire_server.sessions.requests import Requests
from tensorwire_server.sessions.usage import Observer, Usage


class Session:
    """The tensors that a client holds by id, and its place in its stream of batches."""

    def __init__(self, engine: Engine, identity: Identity, number: int, observer: Observer) -> None:
        self.id = secrets.token_urlsafe(24)
        self.number = number
        """What logs and listings call the session, since its id is a secret."""
        self.identity = identity
        self.usage = Usage()
        self.opened_at = self.active_at = time.monotonic()
        self.client_ops = 0
        """How many ops the client has said that it has queued, since the session opened."""
        self.on_close: set[Callable[[Session], None]] = set()
        """Called with the lock held."""
        self._engine, self._observer = engine, observer
        failures = Failures(engine, identity.account, self.id, observer.failed, number)
        self.control = Control(engine.lock)
        self._state = Interpreter(failures, self.control)
        self._requests = Requests(identity, self._state, self.control, self._busy_seconds)
        self._one_batch = threading.Lock()  # a fenced stream may still be in the middle of one
        self.running = False
        self._applied, self._began = 0, 0.0
        self._kept: dict[int, bytes] = {}

    def apply(self, batch: pb.Batch) -> bytes:
        """The serialized `SessionResponse` to a batch, which is run unless it has been already."""
        with self._one_batch:
            for sequence in [each for each in self._kept if each <= batch.acknowledged]:
                del self._kept[sequence]
            if batch.sequence not in self._kept:
                self._kept[batch.sequence] = self._run(batch)
            return self._kept[batch.sequence]

    def _run(self, batch: pb.Batch) -> bytes:
        if batch.sequence != self._applied + 1:
            raise errors.InvalidValueError(
                "batch {sequence} came where batch {expected} was due",
                sequence=batch.sequence,
                expected=self._applied + 1,
            )
        limits.UNACKNOWLEDGED.check(len(self._kept) + 1)
        control = self.control
        self._began, control.paused_seconds = time.monotonic(), 0.0
        self._state.prepare(batch)
        interrupts.THREAD.check = control.require_wanted
        with self._engine.lock:
            self.running = True
            try:
                control.require_open()
                self._state.apply(batch)
                control.require_open()
                self._requests.answer(batch, (response := pb.SessionResponse()).reply)
                self._applied += 1
            finally:
                self._count()
                self.running = False
                if control.closed:
                    self._state.clear()
                    raise lost()  # in place of any error that came of its tensors being gone
        return response.SerializeToString()

    def _busy_seconds(self) -> float:
        """The time of all batches, up to this point of the one that runs."""
        return self.usage.seconds + time.monotonic() - self._began - self.control.paused_seconds

    def _count(self) -> None:
        self.active_at = time.monotonic()
        ops, seconds = self._state.ops - self.usage.ops, self.active_at - self._began
        seconds -= self.control.paused_seconds
        self.usage.worked(ops, seconds)
        self.identity.usage.worked(ops, seconds)
        self._observer.batch_ended(seconds)

    @property
    def tensor_count(self) -> int:
        """How many tensors the client holds."""
        return len(self._state.tensors)

    def queued_ops(self) -> int:
        """How many ops have yet to end, as far as the server knows. This needs no lock."""
        ended, remaining = self._state.progress()
        return max(self.client_ops - ended, remaining)

    def storages(self) -> Iterator[Storage]:
        """Those that its tensors view. It needs no lock, since it walks a copy."""
        return (handle.storage for handle in self._state.tensors.copy().values())

    def tensor(self, id_: int) -> Handle:
        """One of the session's tensors. The caller holds the lock, as for `downloading`."""
        self.control.require_open()
        return self._state.find(id_)

    @contextlib.contextmanager
    def downloading(self, id_: int) -> Iterator[Snapshot]:
        """The snapshot that a read took, or a new one of a tensor. Raise unless all is sent."""
        kept = self._state.snapshots.get(id_)
        if kept is not None and kept.array is None:
            raise errors.AllocationError(
                "the value was sent once, and its memory has since gone to a write; read it again"
            )
        snapshot = kept.another() if kept else self._engine.copies.snapshot(self.tensor(id_))
        snapshot.progress = self._requests.progress
        snapshot.progress.note()
        try:
            yield snapshot
            if kept is not None:
                kept.delivered = True
        finally:
            snapshot.drop()

    def close(self) -> None:
        """Free the tensors, and stop the batch after its running op. This takes the lock."""
        self.control.close()
        with self._engine.lock:
            while self.on_close:
                self.on_close.pop()(self)
            if self.running:
                self._state.free_tensors()
            else:
                self._state.clear()
