"""Reads the credentials again when their files change, or when told to."""

from __future__ import annotations

import logging
import queue
import stat
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tensorwire_api import errors

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_REMINDER_SECONDS = 86_400


@dataclass
class Watched:
    """Files that are read together. Make this before reading them, so no change is missed."""

    what: str
    paths: Sequence[Path]
    reload: Callable[[], None]

    def __post_init__(self) -> None:
        self._read = self._seen = self._versions()

    def look(self, *, forced: bool) -> None:
        """Reload if the files have changed and then stayed the same, as whole ones do."""
        before, self._seen = self._seen, self._versions()
        if (not forced and not before == self._seen != self._read) or "pipe" in self._seen:
            return
        self._read = self._seen
        try:
            self.reload()
        except (errors.Error, OSError) as error:
            log.error("cannot reload %s, so the old one stays in force: %s", self.what, error)
        else:
            log.info("reloaded %s", self.what)

    def _versions(self) -> list[object]:
        return [*map(_version, self.paths)]


def _version(path: Path) -> object:
    """It follows links, which is how Kubernetes swaps a Secret's files."""
    try:
        facts = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(facts.st_mode):
        return "pipe"  # as from a shell's <(...), which can be read only once
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


class Reloader:
    """A thread that looks at the files twice a second."""

    def __init__(
        self, watched: Sequence[Watched], enforce: Callable[[], None], remind: Callable[[], None]
    ) -> None:
        """`enforce` is called after each look, and `remind` once a day."""
        self._watched, self._enforce, self._remind = watched, enforce, remind
        self._orders: queue.SimpleQueue[bool] = queue.SimpleQueue()
        if watched:
            threading.Thread(target=self._run, name="reload", daemon=True).start()

    def order(self) -> None:
        """Have everything read again now. A signal handler may call this."""
        self._orders.put(True)

    def _run(self) -> None:
        reminded = time.monotonic()
        while True:
            try:
                forced = self._orders.get(timeout=_LOOK_SECONDS)
            except queue.Empty:
                forced = False
            try:
                for each in self._watched:
                    each.look(forced=forced)
                self._enforce()
            except Exception:  # or no token could ever be revoked again
                log.exception("reloading the credentials failed")
            if time.monotonic() > reminded + _REMINDER_SECONDS:
                reminded = time.monotonic()
                self._remind()
