"""What the SDK knows of IPython, which runs notebooks. It never imports IPython itself."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

# The file names under which %time and %timeit compile what they are given.
_MAGIC_FILES = ("<timed ", "<magic-timeit")


def shell() -> Any:
    """The running IPython shell, or None."""
    find = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return find and find()


def cell_of(file: str) -> str:
    """The cell, such as `In[3]`, that has this file name; or "".

    A cell that is run again gets the same file name and a new number, so ask while its code runs.
    """
    # IPython's own tracebacks name cells with this, which older versions lack.
    label = getattr(getattr(shell(), "compile", None), "format_code_name", None)
    if label is None:
        return ""
    found = label(file)
    frame: FrameType | None = sys._getframe() if is_magic(file) else None
    while frame is not None and not found:
        found, frame = label(frame.f_code.co_filename), frame.f_back
    return str(found[1]) if found else ""


def is_magic(file: str) -> bool:
    """Whether it is code that a magic runs, whose lines are not numbered as its cell's are."""
    return file.startswith(_MAGIC_FILES)
