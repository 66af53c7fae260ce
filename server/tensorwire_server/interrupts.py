"""Lets a thread that waits deep inside an op find out that nobody wants the op any more.

The thread that serves a call or a batch says how to tell. Every wait of the server's lock looks.
"""

from __future__ import annotations

import threading
from collections.abc import Callable

Check = Callable[[], None]
"""Raises a typed error if the work is unwanted. Any thread may call it, with no lock."""


def never() -> None:
    """The check of work that is always wanted."""


class _Thread(threading.local):
    check: Check = staticmethod(never)


THREAD = _Thread()
