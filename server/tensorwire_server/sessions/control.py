"""What other threads tell the thread that runs a session's batch: pause, cancel or stop.

That thread looks between two ops, and whenever it waits. None of this needs the server's lock.
"""

from __future__ import annotations

import threading
import time

from tensorwire_api import errors
from tensorwire_server.memory.fair_lock import FairLock


def lost() -> errors.Error:
    """The error for a session that is gone, or that never was the caller's."""
    return errors.SessionLostError(
        "the session and its tensors are gone: it was closed, its grace period ran out, or the "
        "server restarted; connect again"
    )


def cancelled() -> errors.Error:
    """The error of work that a cancel has dropped."""
    return errors.CancelledError("the session's work was cancelled")


class Control:
    """One session's signals."""

    def __init__(self, lock: FairLock) -> None:
        self.pending = False
        """Whether `attend` has anything to do. It is all that a small op looks at."""
        self.closed = self.cancelling = False
        self.paused_seconds = 0.0
        self._lock, self._changing = lock, threading.Lock()
        self._cancels_asked = self._cancels_ended = 0
        self._may_go_on = threading.Event()

    def pause(self) -> None:
        """Start no further op."""
        with self._changing:
            if not self.closed:
                self._may_go_on.clear()
            self._update()

    def resume(self) -> None:
        """Undo `pause`."""
        with self._changing:
            self._may_go_on.set()
            self._update()

    def close(self) -> None:
        """Abandon the batch."""
        self.closed = True
        self.resume()

    def cancel(self, *, asked: int = 0, ended: int = 0) -> None:
        """Note a cancel's number, as it comes by its own call or as the stream reaches its end."""
        with self._changing:
            self._cancels_asked = max(self._cancels_asked, asked)
            self._cancels_ended = max(self._cancels_ended, ended)
            self._update()

    def attend(self) -> bool:
        """Wait while paused, raise if closed, and say whether ops are to be dropped.

        The caller holds the server's lock.
        """
        if not self._may_go_on.is_set():
            began = time.monotonic()
            self._lock.outside(self._may_go_on.wait)
            self.paused_seconds += time.monotonic() - began
        self.require_open()
        return self.cancelling

    def require_open(self) -> None:
        """Raise if the session has ended."""
        if self.closed:
            raise lost()

    def require_wanted(self) -> None:
        """Raise if it has, or if its work is being cancelled."""
        if self.pending:
            self.require_open()
            if self.cancelling:
                raise cancelled()

    def _update(self) -> None:
        self.cancelling = self._cancels_asked > self._cancels_ended
        self.pending = self.closed or self.cancelling or not self._may_go_on.is_set()
        self._lock.notify()
