"""What the client itself knows of a profile: the waits and the bytes of each site."""

from __future__ import annotations

import threading
import time
from collections import Counter, defaultdict
from typing import Any

from tensorwire._session import sites

_MOST_SPANS = 20_000


class Ledger:
    """Any thread may add to it."""

    def __init__(self, round_trip: float, profile: Any) -> None:
        """`round_trip` is the time of a wait for nothing."""
        self.profile, self.began = profile, time.perf_counter()
        self.counts: dict[int, Counter[str]] = defaultdict(Counter)
        """By site, and then by the name of a field of `Line`."""
        self.waits: list[tuple[int, float, float]] = []
        """The site, start and length of each of the first waits."""
        self._round_trip, self._server_seconds, self._lock = round_trip, 0.0, threading.Lock()

    def count(self, field: str, amount: int) -> None:
        """Add to the count of the caller's line."""
        with self._lock:
            self.counts[sites.here(2)][field] += amount

    def waited(self, began: float, server_seconds: float = 0) -> None:
        """A wait has ended. The time of the ops that it waited for belongs to their lines."""
        seconds, site = time.perf_counter() - began, sites.here(2)
        with self._lock:
            worked = max(server_seconds - self._server_seconds, 0)
            self._server_seconds += worked
            if not site:  # the SDK's own thread, which holds up no line
                return
            counts: Any = self.counts[site]
            counts["waits"] += 1
            counts["wait_seconds"] += max(seconds - worked, min(seconds, self._round_trip))
            if len(self.waits) < _MOST_SPANS:
                self.waits.append((site, began, seconds))
