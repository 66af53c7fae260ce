"""Errors that the server has told of, and that the program has yet to hear.

The server counts a stored error as reported once a reply has carried it. Only the client knows if
that reply was given up after a timeout or Ctrl-C, or went to another thread than the one whose op
had failed.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import weakref
from collections import deque
from typing import Any

from tensorwire._session import sites
from tensorwire._session.pending import Pending
from tensorwire_api import errors
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import status

_MOST_TOLD = 10
_MOST = 1024  # as many as the server keeps


def error_in(reply: pb.Reply | pb.FailedWrite) -> errors.Error:
    """The error that a reply carries, with the line that caused it."""
    return sites.located(status.from_status(reply.error), reply.site)


def tell(loss: str) -> None:
    """Report a loss where no exception could reach the program."""
    if sys.stderr is not None:
        print("tensorwire:", loss, file=sys.stderr, flush=True)


def _same(first: Any, second: pb.Reply) -> bool:
    return bool(first.site == second.site and first.error == second.error)


class Unheard:
    """One session's."""

    def __init__(self) -> None:
        self.failed_writes: deque[pb.FailedWrite] = deque(maxlen=_MOST)
        """To named tensors."""
        self.is_heard = True
        """False once the errors that are raised will be suppressed."""
        self._owed_writes: deque[pb.Reply] = deque(maxlen=_MOST)
        self._lock = threading.RLock()  # a finalizer may run in a thread that holds it
        self._awaited: list[Pending[pb.Reply]] = []
        self._failed: list[pb.Reply] = []
        self._owed: deque[tuple[weakref.ref[sites.Life], pb.Reply]] = deque(maxlen=_MOST)

    def __bool__(self) -> bool:
        """Whether any reply was given up that brought an op's error, or still may."""
        return bool(self._awaited or self._failed)

    def add(self, pending: Pending[pb.Reply]) -> None:
        """Take over a reply whose wait has ended early."""
        with self._lock:
            self._awaited.append(pending)
            self._sift()

    def give_back(self, reply: pb.Reply) -> None:
        """Take over a reply whose error was raised for a coroutine that had been cancelled."""
        answered: Pending[pb.Reply] = Pending()
        answered.give(reply)
        self.add(answered)

    def note(self, reply: pb.Reply, asker: int | None) -> None:
        """Look at a reply as it arrives, before the thread with the tag `asker` gets it."""
        if reply.HasField("failed_write"):
            self.failed_writes.append(
                pb.FailedWrite.FromString(reply.failed_write.SerializeToString())
            )
        if reply.first_report and (site := reply.call_site or reply.site):
            if (tag := sites.tag_of(site)) != asker:
                self._owed.append((sites.LIVES[tag], reply))
                if any(_same(write, reply) for write in self.failed_writes.copy()):
                    self._owed_writes.append(reply)

    def first(self) -> pb.Reply | None:
        """The oldest that was given up, and has come with an op's error."""
        with self._lock:
            self._sift()
            return self._failed[0] if self._failed else None

    def first_owed(self, *, of_write: bool = False) -> pb.Reply | None:
        """The oldest that brought another thread this thread's error, perhaps only of a write."""
        life = sites.THREAD.life
        mine = (reply for owner, reply in self._owed.copy() if owner() is life)
        return next((x for x in mine if not of_write or x in self._owed_writes.copy()), None)

    def forget(self, heard: pb.Reply) -> None:
        """Drop those with the same error as a reply that this thread is getting."""
        with self._lock:
            self._sift()
            self._failed = [each for each in self._failed if not _same(each, heard)]
            for write in self.failed_writes.copy():
                if self.is_heard and _same(write, heard):
                    self.failed_writes.remove(write)
            for entry in self._owed.copy():
                if entry[0]() is sites.THREAD.life and _same(entry[1], heard):
                    self._owed.remove(entry)

    def tell_of_failed_writes(self) -> None:
        """Write those that the program has not heard of to standard error, since it never will."""
        writes = [self.failed_writes.popleft() for _ in range(len(self.failed_writes))]
        for cause in dict.fromkeys(str(error_in(each)) for each in writes[:_MOST_TOLD]):
            tell(f"a write to a named tensor failed: {cause}")

    def _sift(self) -> None:
        while self._awaited and self._awaited[0].done:
            with contextlib.suppress(errors.Error):  # a dead link, which every later call reports
                reply = self._awaited.pop(0).take()
                if reply.site and status.from_status(reply.error).reason != "CANCELLED":
                    self._failed.append(reply)
