"""The shared memory through which clients on this machine move bulk data.

A ring is a file with no path, made here and sealed, so no client can name one, or shrink one and
so fault the server. It serves one session for all its life, so it never holds another's bytes, and
one transfer at a time. Whoever gets no ring uses Upload and Download. The caller holds the
server's lock.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import secrets
import time
from collections.abc import Iterator

import numpy as np

from tensorwire_api.limits import MIB
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.sessions.session import Session

SLOTS, SLOT_BYTES = 3, 8 * MIB
MOST_RINGS = 8
_SHARE_OF_LIMIT = 20  # rings are not charged, so they take at most a twentieth as much again
IDLE_SECONDS = 10.0  # after which a ring makes way; a new one for each transfer is slower than none


class Ring:
    """One segment of shared memory."""

    def __init__(self) -> None:
        import fcntl  # which not every system has

        name = f"tensorwire-{secrets.token_hex(16)}"
        self._file = os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.fchmod(self._file, 0o600)
            os.ftruncate(self._file, SLOTS * SLOT_BYTES)
            seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
            fcntl.fcntl(self._file, fcntl.F_ADD_SEALS, seals)
            self._memory = mmap.mmap(self._file, SLOTS * SLOT_BYTES)
        except BaseException:
            os.close(self._file)
            raise
        self.slots = np.frombuffer(self._memory, np.uint8).reshape(SLOTS, SLOT_BYTES)
        self.description = pb.Ring(
            name=name, process=os.getpid(), file=self._file, slots=SLOTS, slot_bytes=SLOT_BYTES
        )
        self.busy, self.last_used = False, time.monotonic()

    def close(self) -> None:
        """Give the pages back now, even if the client still maps them."""
        with contextlib.suppress(OSError):
            self._memory.madvise(mmap.MADV_REMOVE)
        os.close(self._file)


class Rings:
    """At most one ring a session, and `MOST_RINGS` in all, or fewer where memory is short."""

    def __init__(self, host_limit: int) -> None:
        affordable = host_limit // (_SHARE_OF_LIMIT * SLOTS * SLOT_BYTES)
        self._most = min(max(affordable, 1), MOST_RINGS) if host_limit else MOST_RINGS
        self._rings: dict[Session, Ring] = {}

    @contextlib.contextmanager
    def lend(self, session: Session) -> Iterator[Ring | None]:
        """The session's ring, for one transfer; None if it is in use, or there can be none."""
        ring = self._rings.get(session) or self._make(session)
        if ring is None or ring.busy:
            yield None
            return
        ring.busy = True
        try:
            yield ring
        finally:
            ring.busy, ring.last_used = False, time.monotonic()
            if session.control.closed:
                self._free(session)

    def _make(self, session: Session) -> Ring | None:
        if len(self._rings) >= self._most:
            oldest, ring = min(self._rings.items(), key=lambda x: (x[1].busy, x[1].last_used))
            if ring.busy or time.monotonic() < ring.last_used + IDLE_SECONDS:
                return None
            self._free(oldest)
        try:
            ring = self._rings[session] = Ring()
        except (AttributeError, ImportError, OSError):  # not Linux, or out of files
            return None
        session.on_close.add(self._free)
        return ring

    def _free(self, session: Session) -> None:
        if session in self._rings and not self._rings[session].busy:
            self._rings.pop(session).close()
