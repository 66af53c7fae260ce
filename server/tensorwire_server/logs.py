"""The server's log, on standard error, as text or as a JSON object a line.

A record says who was calling, which the thread that serves a call states with `about`. Nothing that
a caller sends can start a line or reach a terminal as a control code. Session ids and tokens are
secrets, and are never given to this module: a session goes by its number.
"""

from __future__ import annotations

import atexit
import logging
import os
import sys
import threading
import time
from typing import Any

from tensorwire_api.errors import printable

log = logging.getLogger(__name__)

FORMATS = ("text", "json")
_CALLER = ("identity", "session", "peer", "method")
_STRAY_BYTES = 16_384  # a longer line becomes several records

_thread = threading.local()
_strays: _Strays | None = None


def about(**fields: object) -> None:
    """Add these fields to the records of this thread, until `forget`."""
    vars(_thread).update(fields)


def forget() -> None:
    """Undo `about`."""
    vars(_thread).clear()


def _add_caller(record: logging.LogRecord) -> bool:
    for name, value in vars(_thread).items():
        vars(record).setdefault(name, value)
    return True


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        known = vars(record)
        caller = " ".join(f"{name}={_word(known[name])}" for name in _CALLER if name in known)
        start = f"{self.formatTime(record)} {record.levelname} " + (caller and f"[{caller}] ")
        text = printable(start + record.getMessage().rstrip())
        if record.exc_info:
            # Indented, since an exception's message may hold a caller's text, line breaks and all.
            lines = self.formatException(record.exc_info).split("\n")
            text += "\n" + "\n  ".join(map(printable, lines))
        return text


def _word(value: object) -> str:
    text = str(value)
    return repr(text) if set(text) & set(" ='\"") else text


def _json() -> logging.Formatter:
    from pythonjsonlogger.json import JsonFormatter

    names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
    return JsonFormatter(
        "%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"
    )


class _Strays:
    """Makes records of what is written straight to standard error, as gRPC's own code does."""

    def __init__(self) -> None:
        self.stream = open(os.dup(2), "w", encoding="ascii")  # noqa: SIM115 (for the process's life)
        """The real standard error."""
        reading, writing = os.pipe()
        os.dup2(writing, 2)
        os.close(writing)
        self._reader = threading.Thread(target=self._read, args=[reading], name="log", daemon=True)
        self._reader.start()

    def _read(self, pipe: int) -> None:
        with open(pipe, "rb") as lines:
            while line := lines.readline(_STRAY_BYTES):
                if text := line.decode(errors="backslashreplace").rstrip():
                    logging.getLogger("stderr").warning("%s", text)

    def finish(self) -> None:
        sys.stderr.flush()
        os.dup2(self.stream.fileno(), 2)  # which closes the pipe
        self._reader.join(1)


def start(form: str) -> None:
    """Send records, warnings and uncaught exceptions to standard error, in one of `FORMATS`."""
    global _strays
    formatter = _json() if form == "json" else _Text()
    if form == "json":
        _strays = _Strays()
        atexit.register(_strays.finish)
        logging.raiseExceptions = False  # or failing to write a record would make more of them
    handler = logging.StreamHandler(_strays.stream if _strays else sys.stderr)
    handler.setFormatter(formatter)
    handler.addFilter(_add_caller)
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    sys.excepthook = _uncaught
    threading.excepthook = lambda it: _uncaught(it.exc_type, it.exc_value, it.exc_traceback)


def _uncaught(*exception: Any) -> None:
    log.error("uncaught exception", exc_info=exception)


def finish() -> None:
    """Write all that is under way. For an exit that skips the usual handlers."""
    if _strays is not None:
        _strays.finish()
    logging.shutdown()


class Ration:
    """Keeps callers from filling the disk: so many records a minute of each kind."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._minutes: dict[str, tuple[float, int]] = {}

    def take(self, kind: str) -> int | None:
        """None if the record must be left out; or else how many were, just before it."""
        now, skipped = time.monotonic(), 0
        with self._lock:
            began, count = self._minutes.get(kind, (now, 0))
            if now - began >= 60:
                began, count, skipped = now, 0, max(count - self._most, 0)
            self._minutes[kind] = began, count + 1
        return skipped if count < self._most else None
