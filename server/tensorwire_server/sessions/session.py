"""One session: its batches are applied in order and exactly once, over any number of streams.

A batch outlives the stream that brought it, and its reply is kept until the client acknowledges it.
So a client that reconnects can simply send again all that it has no reply to. While no stream is
attached the batch waits between two ops, and if the client never returns the rest is dropped.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.memory.storage import Handle, Snapshot
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.sessions.interpreter import Interpreter
from tensorwire_server.sessions.names import Identity
from tensorwire_server.sessions.requests import Requests
from tensorwire_server.sessions.usage import Observer, Usage


def lost() -> errors.Error:
    """The error for a session that is gone, or that never was the caller's."""
    return errors.SessionLostError(
        "the session and its tensors are gone: it was closed, its grace period ran out, or the "
        "server restarted; connect again"
    )


class Session:
    """The tensors that a client holds by id, and its place in its stream of batches."""

    def __init__(self, engine: Engine, identity: Identity, number: int, observer: Observer) -> None:
        self.id = secrets.token_urlsafe(24)
        self.number = number
        """What logs and listings call the session, since its id is a secret."""
        self.identity = identity
        self.usage = Usage()
        self.opened_at = self.active_at = time.monotonic()
        self.on_close: set[Callable[[Session], None]] = set()
        """Called with the lock held."""
        self._engine, self._observer = engine, observer
        failures = Failures(engine, identity.account, self.id, observer.failed)
        self._state = Interpreter(failures, self._require_open)
        self._requests = Requests(engine, identity, self._state, self.id)
        self._one_batch = threading.Lock()  # a fenced stream may still be in the middle of one
        self.running = self.closed = False
        self._paused_seconds = 0.0
        self._may_go_on = threading.Event()
        self._applied = 0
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
        began, self._paused_seconds = time.monotonic(), 0.0
        with self._engine.lock:
            self.running = True
            try:
                self._require_open()
                self._state.apply(batch)
                self._require_open()
                self._requests.answer(batch, (response := pb.SessionResponse()).reply)
                self._applied += 1
            finally:
                self._count(began)
                self.running = False
                if self.closed:
                    self._state.clear()
        return response.SerializeToString()

    def _count(self, began: float) -> None:
        self.active_at = time.monotonic()
        ops, seconds = self._state.ops - self.usage.ops, self.active_at - began
        seconds -= self._paused_seconds
        self.usage.worked(ops, seconds)
        self.identity.usage.worked(ops, seconds)
        self._observer.batch_ended(seconds)

    @property
    def tensor_count(self) -> int:
        """How many tensors the client holds."""
        return len(self._state.tensors)

    def memory_held(self) -> int:
        """The bytes of the storages that they view. It needs no lock, since it walks a copy."""
        storages = {handle.storage for handle in self._state.tensors.copy().values()}
        return sum(each.spec.nbytes * len(each.buffers) for each in storages)

    def tensor(self, id_: int) -> Handle:
        """One of the session's tensors. The caller holds the lock, as for `snapshot`."""
        self._require_open()
        return self._state.find(id_)

    def snapshot(self, id_: int) -> Snapshot:
        """A snapshot that a read took, or a new one of a tensor. The caller drops it."""
        if id_ in self._state.snapshots:
            return self._state.snapshots[id_].another()
        return self._engine.copies.snapshot(self.tensor(id_))

    def pause(self) -> None:
        """Start no further op. The registry keeps this, `resume` and `close` from overlapping."""
        self._may_go_on.clear()
        self._state.held_up = self._wait_for_client

    def resume(self) -> None:
        """Undo `pause`."""
        self._state.held_up = None
        self._may_go_on.set()

    def close(self) -> None:
        """Free the tensors: now, or as soon as the op that is running ends. This takes the lock."""
        self.closed = True
        self._state.held_up = self._require_open
        self._may_go_on.set()
        with self._engine.lock:
            while self.on_close:
                self.on_close.pop()(self)
            if not self.running:
                self._state.clear()

    def _wait_for_client(self) -> None:
        began = time.monotonic()
        self._engine.lock.outside(self._may_go_on.wait)
        self._paused_seconds += time.monotonic() - began
        self._require_open()

    def _require_open(self) -> None:
        if self.closed:
            raise lost()
