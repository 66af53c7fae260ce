"""Telling the server how far a session's program is ahead of it, for `tensorwire top` to show.

The stream cannot carry that, since a busy server does not read it. A program that the server keeps
up with never sends a report.
"""

from __future__ import annotations

import contextlib
import time
from typing import Any

from tensorwire._session.transport.channel import Channel
from tensorwire_api.v1.service_pb2 import ReportQueueRequest

REPORT_SECONDS = 0.5
"""The least time between two reports, and from a batch that finds the server idle to the first."""
_DEADLINE_SECONDS = 10.0


class LagReports:
    """One session's. Only the thread that sends its batches uses this."""

    def __init__(self, channel: Channel) -> None:
        self.session = ""
        """The session's id, once it is known that the server takes reports."""
        self._channel, self._due, self._told = channel, 0.0, 0
        self._call: Any = None  # kept, since gRPC cancels a call that nothing refers to

    def start_over(self) -> None:
        """The server has answered every batch, and another is about to go."""
        self._due = time.monotonic() + REPORT_SECONDS

    def consider(self, ops: int) -> None:
        """Report this count of queued ops, if a report is due. This does not wait for an answer."""
        if ops == self._told or time.monotonic() < self._due or not self.session:
            return
        if self._call is None or self._call.done():
            self._told, self._due = ops, time.monotonic() + REPORT_SECONDS
            request = ReportQueueRequest(session=self.session, ops=ops).SerializeToString()
            with contextlib.suppress(ValueError):  # another thread has closed the channel
                start = self._channel.start("unary_unary", "ReportQueue")
                self._call = start(request, _DEADLINE_SECONDS)
