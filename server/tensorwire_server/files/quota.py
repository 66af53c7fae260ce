"""How much of the disk one identity's files take, against `--disk-quota`."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tensorwire_api.limits import Limit

_ADVICE = (
    "remove some with delete_file, `tensorwire rm-file` or `tensorwire rm-function`, or raise the "
    "server's --disk-quota"
)
_TRUSTED_SECONDS = 10.0  # after which the files are counted again, since others may change them


class DiskQuota:
    """Counts the files that there will be: a replaced one's size makes way for the new one's."""

    def __init__(self, most: int | None, measure: Callable[[], int]) -> None:
        self._limit, self._measure = most and Limit("bytes of an identity's files", most), measure
        self._lock = threading.Lock()
        self._used = 0
        self._reserved: dict[int, int] = {}  # by thread
        self._stale_at = 0.0

    @contextmanager
    def reserving(self, size: int) -> Iterator[None]:
        """Set room aside while this thread writes a draft, so that saves share the quota."""
        with self._lock:
            self._require(size, sum(self._reserved.values()))
            self._reserved[threading.get_ident()] = max(size, 0)
        try:
            yield
        finally:
            with self._lock:
                self._reserved.pop(threading.get_ident(), None)

    @contextmanager
    def changing(self, growth: Callable[[], int]) -> Iterator[None]:
        """The context in which a file is added, replaced or removed, one at a time."""
        with self._lock:
            self._reserved.pop(threading.get_ident(), None)  # or the file would count twice
            self._require(size := growth(), 0)
            yield
            self._used += size

    def _require(self, size: int, reserved: int) -> None:
        if self._limit and size > 0:
            if (
                self._used + reserved + size > self._limit.value
                or time.monotonic() > self._stale_at
            ):
                self._used, self._stale_at = self._measure(), time.monotonic() + _TRUSTED_SECONDS
            self._limit.check(self._used + reserved + size, _ADVICE)
