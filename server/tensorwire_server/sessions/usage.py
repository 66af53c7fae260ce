"""What callers have done so far. It is counted for each call, message and batch, never each op."""

from __future__ import annotations

import logging
import threading

from tensorwire_api import errors
from tensorwire_server.logs import Ration

log = logging.getLogger(__name__)

_RECORDS_A_MINUTE = 20  # for each reason


class Usage:
    """The totals of an identity or a session. Any thread may add to them, or read them."""

    def __init__(self) -> None:
        self.ops = self.received = self.sent = 0
        self.seconds = 0.0
        self._lock = threading.Lock()

    def worked(self, ops: int, seconds: float) -> None:
        """Count a batch, or the op of a unary call."""
        with self._lock:
            self.ops += ops
            self.seconds += seconds

    def moved(self, *, received: int = 0, sent: int = 0) -> None:
        """Count bytes."""
        with self._lock:
            self.received += received
            self.sent += sent


class Observer:
    """Hears of calls, batches and errors, and logs the errors. The metrics extend it."""

    def __init__(self) -> None:
        self._ration = Ration(_RECORDS_A_MINUTE)

    def call_ended(self, method: str, reason: str, seconds: float) -> None:
        """`reason` is an error's, or OK, or CANCELLED if the caller left."""

    def batch_ended(self, seconds: float) -> None:
        """A session's batch has been applied and answered."""

    def function_called(self, identity: str, name: str, reason: str, seconds: float) -> None:
        """A call of a published function has ended."""

    def function_ran(self, identity: str, name: str, rows: int) -> None:
        """A published function is about to run, on that many rows of one or more calls."""

    def failed(self, error: errors.Error) -> None:
        """An error has arisen. Ops that inherit it, and reads that report it, are not told of."""
        skipped = self._ration.take(error.reason)
        if skipped is None:
            return
        fields: dict[str, object] = {"reason": error.reason}
        if "op" in error.metadata:
            fields["op"] = error.metadata["op"]
        if isinstance(error, errors.UnknownError) and "id" in error.metadata:
            fields["error_id"] = error.metadata["id"]
        if skipped:
            fields["skipped"] = skipped
        level = logging.WARNING if isinstance(error, errors.AuthenticationError) else logging.INFO
        note = f" (after {skipped} with this reason that were left out)" if skipped else ""
        log.log(level, "%s: %s%s", error.reason, error, note, extra=fields)
