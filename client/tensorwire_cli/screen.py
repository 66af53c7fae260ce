"""`top` on a terminal, which is put back as it was on q, Ctrl-C, Ctrl-Z and SIGTERM."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live

from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_cli.remote import Remote
from tensorwire_cli.top import Overview

_TICK_SECONDS = 0.1  # how soon a new size of the terminal is noticed
_PASSING = (
    errors.UnavailableError,
    errors.WaitTimeoutError,
    errors.AbortedError,
    errors.DeviceLostError,
    errors.LimitError,
)


class _Suspended(BaseException):
    """Ctrl-Z was pressed."""


def _suspend(*_: object) -> None:
    raise _Suspended


def watch(remote: Remote, first: pb.GetUsageResponse, interval: float) -> None:
    """Show the server until the user quits. If it goes away, say so, and wait for it."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    while True:
        try:
            with _keys() as pressed, Live(screen=True, auto_refresh=False) as live:
                return _refresh(remote, first, interval, live, pressed)
        except _Suspended:
            os.kill(os.getpid(), signal.SIGTSTP)
            with contextlib.suppress(errors.Error):
                first = remote.usage()


def _refresh(
    remote: Remote,
    first: pb.GetUsageResponse,
    interval: float,
    live: Live,
    pressed: Callable[[float], bytes],
) -> None:
    address, console = str(remote.address), Console()
    latest: pb.GetUsageResponse | None = first
    view, trouble = Overview(address, first), None
    while True:
        drawn_at, due = None, time.monotonic() + interval
        while drawn_at is None or time.monotonic() < due:
            if drawn_at != console.size:
                drawn_at = console.size
                live.update(view.fitted(*drawn_at, trouble), refresh=True)
            if b"q" in pressed(min(interval, _TICK_SECONDS)).lower():
                return
        try:
            before, latest, trouble = latest, remote.usage(), None
            view = Overview(address, latest, before)
        except _PASSING as error:
            latest, trouble = None, error


def _no_keys(seconds: float) -> bytes:
    time.sleep(seconds)
    return b""


@contextlib.contextmanager
def _keys() -> Iterator[Callable[[float], bytes]]:
    """A way to wait so long for keys, which are not echoed."""
    if sys.platform == "win32" or not os.isatty(0):
        yield _no_keys
        return
    import termios
    import tty

    def pressed(seconds: float) -> bytes:
        # Nothing to read from a terminal that is ready means that it has gone.
        return (os.read(0, 64) or b"q") if select.select([0], [], [], seconds)[0] else b""

    modes = termios.tcgetattr(0)
    try:
        tty.setcbreak(0)
        signal.signal(signal.SIGTSTP, _suspend)
        yield pressed
    finally:
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        termios.tcsetattr(0, termios.TCSAFLUSH, modes)
