"""Sizes, places and lines of code, as the tables show them."""

from __future__ import annotations

import contextlib
import os

from tensorwire_api.errors import printable

_CODE_WIDTH = 100


def size(count: int) -> str:
    """Bytes, in the largest unit that leaves at least one."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{count} B"


def relative(place: str) -> str:
    """A `file:line`, without the working directory."""
    with contextlib.suppress(OSError):  # it has been removed
        place = place.removeprefix(os.path.join(os.getcwd(), ""))
    return printable(place)


def code(source: str) -> str:
    """A line of the program, cut short if it is long."""
    text = printable(source)
    return text if len(text) <= _CODE_WIDTH else text[: _CODE_WIDTH - 3] + "..."
