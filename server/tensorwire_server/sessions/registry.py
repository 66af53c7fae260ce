"""The server's identities and sessions, and how long a session outlives its connection."""

from __future__ import annotations

import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tensorwire_api import errors
from tensorwire_api.limits import Limit
from tensorwire_server.memory.storage import Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.sessions.control import lost
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.session import Session
from tensorwire_server.sessions.usage import Observer

log = logging.getLogger(__name__)

#: Ends a stream with an error. It also stands for that stream, so a late word from an old one is
#: ignored.
Fence = Callable[[errors.Error], None]


@dataclass
class Entry:
    """A session, and its connection."""

    session: Session
    peer: str = ""
    token: bytes = b""
    """The digest of the token that its latest stream gave, if the server has tokens."""
    stream: Fence | None = None
    expiry: threading.Timer | None = None

    @property
    def connected(self) -> bool:
        """False during the grace period."""
        return self.stream is not None

    def tell(self, event: str) -> None:
        """Log what has happened to it. Never with the registry's lock: a log can be slow."""
        session = self.session
        fields = {"identity": session.identity.name, "session": session.number, "peer": self.peer}
        log.info("session %s", event, extra=fields)


class Registry:
    """Has a lock of its own, never held for long, so gRPC's callbacks may call `detach`."""

    def __init__(
        self,
        engine: Engine,
        identities: Callable[[str], Identity],
        observer: Observer,
        *,
        grace: float,
        sessions: int,
        sessions_each: int | None = None,
    ) -> None:
        self.grace = grace
        self._engine, self._new_identity, self._observer = engine, identities, observer
        self._numbers = itertools.count(1)
        self.limit = Limit("sessions of this server", sessions)
        self._limit_each = Limit("sessions of one identity", sessions_each or sessions)
        self._lock = threading.Lock()
        self._identities: dict[str, Identity] = {}
        self._entries: dict[str, Entry] = {}

    def identity(self, name: str) -> Identity:
        """The identity of that name, which starts with no tensors."""
        with self._lock:
            if name not in self._identities:
                self._identities[name] = self._new_identity(name)
            return self._identities[name]

    def identities(self) -> list[Identity]:
        """All that have called, in the order of their first calls."""
        with self._lock:
            return list(self._identities.values())

    def entries(self) -> list[Entry]:
        """The open sessions."""
        with self._lock:
            return list(self._entries.values())

    def storages(self) -> Iterator[Storage]:
        """Those of every session and name."""
        for entry in self.entries():
            yield from entry.session.storages()
        for identity in self.identities():
            yield from (handle.storage for handle in list(identity.names.tensors.values()))
            yield from identity.functions.storages()

    def count_tensors(self) -> int:
        """How many tensors all sessions and names hold."""
        named = sum(len(each.names.tensors) for each in self.identities())
        return named + sum(each.session.tensor_count for each in self.entries())

    def attach(
        self, identity: Identity, id_: str, stream: Fence, peer: str, token: bytes
    ) -> Session:
        """Give a stream a new session, or with an id take one over from its earlier stream."""
        with self._lock:
            if id_:
                entry = self._entry(identity, id_)
            else:
                self.limit.check(
                    len(self._entries) + 1, "close one, or raise --max-sessions", retry_after=1
                )
                self._limit_each.check(
                    1 + sum(each.session.identity is identity for each in self._entries.values()),
                    "close one, end one with `tensorwire kill`, or raise --sessions-per-identity",
                    retry_after=1,
                )
                entry = Entry(Session(self._engine, identity, next(self._numbers), self._observer))
                self._entries[entry.session.id] = entry
            earlier, entry.stream, entry.peer, entry.token = entry.stream, stream, peer, token
            entry.session.control.resume()
            if entry.expiry is not None:
                entry.expiry.cancel()
                entry.expiry = None
        entry.tell("resumed" if id_ else "opened")
        if earlier is not None:
            earlier(errors.PreconditionError("another stream has taken over this session"))
        return entry.session

    def detach(self, session: Session, stream: Fence) -> None:
        """A stream has ended: start the grace period, unless another has taken over."""
        with self._lock:
            entry = self._entries.get(session.id)
            if entry is not None and entry.stream is stream:
                entry.stream = None
                session.control.pause()
                entry.expiry = threading.Timer(self.grace, self._expire, [entry])
                entry.expiry.daemon = True
                entry.expiry.start()

    def find(self, identity: Identity, id_: str) -> Session:
        """One of the identity's sessions."""
        with self._lock:
            return self._entry(identity, id_).session

    def close(self, session: Session, cause: errors.Error | None = None) -> None:
        """End a session and free its tensors. Its client is told the `cause`, if there is one."""
        with self._lock:
            entry = self._entries.pop(session.id, None)
            if entry is not None and entry.expiry is not None:
                entry.expiry.cancel()
        if entry is not None:
            entry.tell(f"closed after {session.usage.ops} ops" + (f": {cause}" if cause else ""))
            if cause is not None and entry.stream is not None:
                entry.stream(cause)
        session.close()

    def _expire(self, entry: Entry) -> None:
        with self._lock:
            if entry.expiry is not threading.current_thread():  # resumed at the last moment
                return
            self._entries.pop(entry.session.id, None)
        entry.tell(f"did not come back after {entry.session.usage.ops} ops; freeing it")
        entry.session.close()

    def _entry(self, identity: Identity, id_: str) -> Entry:
        entry = self._entries.get(id_)
        if entry is None or entry.session.identity is not identity:
            raise lost()
        return entry
