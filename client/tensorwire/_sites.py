"""Where in the user's program an op was queued, as one integer that travels with the op."""

from __future__ import annotations

import os
import sys
import threading
from types import FrameType

_LINE_BITS = 24
_MAX_FILES = 2**16
_PACKAGE = os.path.dirname(__file__) + os.sep
_OURS = -1

_names = [""]
_bases: dict[str, int] = {}
_lock = threading.RLock()


def here(depth: int = 3) -> int:
    """The site of the nearest caller outside this package, at least `depth` frames up."""
    try:
        frame: FrameType | None = sys._getframe(depth)
    except ValueError:  # called straight from C, as by a thread's target
        return 0
    while frame is not None:
        name = frame.f_code.co_filename
        base = _bases.get(name) or _register(name)
        if base != _OURS:
            return base and base + (frame.f_lineno or 0)
        frame = frame.f_back
    return 0


def _register(name: str) -> int:
    with _lock:
        if len(_names) >= _MAX_FILES:
            return 0
        _names.append(name)
        _bases[name] = _OURS if name.startswith(_PACKAGE) else len(_names) - 1 << _LINE_BITS
        return _bases[name]


def resolve(site: int) -> tuple[str, int]:
    """The file and line of a site."""
    return _names[site >> _LINE_BITS], site & (1 << _LINE_BITS) - 1
