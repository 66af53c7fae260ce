"""Replies that nobody waits for any more, after a timeout or Ctrl-C.

The server counts a stored error as reported once a reply has carried it. If that reply was given
up, only the client knows that the program has yet to hear of it.
"""

from __future__ import annotations

import contextlib
import threading

from tensorwire._session.pending import Pending
from tensorwire_api import errors
from tensorwire_api.v1 import session_pb2 as pb


class Unheard:
    """Keeps the replies that are still to come, and those that brought an op's error."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._awaited: list[Pending[pb.Reply]] = []
        self._failed: list[pb.Reply] = []

    def __bool__(self) -> bool:
        return bool(self._awaited or self._failed)

    def add(self, pending: Pending[pb.Reply]) -> None:
        """Take over a reply whose wait has ended early."""
        with self._lock:
            self._awaited.append(pending)
            self._sift()

    def first(self) -> pb.Reply | None:
        """The oldest that has come with an op's error."""
        with self._lock:
            self._sift()
            return self._failed[0] if self._failed else None

    def forget(self, heard: pb.Reply) -> None:
        """Drop those with the same error as a reply that the program is getting."""
        with self._lock:
            self._sift()
            self._failed = [
                each
                for each in self._failed
                if (each.site, each.error) != (heard.site, heard.error)
            ]

    def _sift(self) -> None:
        while self._awaited and self._awaited[0].done:
            with contextlib.suppress(errors.Error):  # a dead link, which every later call reports
                reply = self._awaited.pop(0).take()
                if reply.site:
                    self._failed.append(reply)
