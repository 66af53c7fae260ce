"""Where in the user's program an op was queued, as one integer that travels with the op.

A site is a code object and an instruction. Finding the line takes as long as the rest of queuing
an op, so that is left until there is an error to report. Its highest bits number the thread, so
that an error can reach the thread that caused it.
"""

from __future__ import annotations

import contextlib
import heapq
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import NamedTuple

from tensorwire._session import notebook
from tensorwire_api import errors
from tensorwire_api.wire.protocol import THREAD_SHIFT

_OFFSET_BITS = 24
_MAX_CODES = 2**16
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OURS = -1

_codes: list[CodeType] = []  # which keeps each alive, and so its id its own
_cells: dict[int, str] = {}  # by a code's number, if it is a notebook's
BASES: dict[int, int] = {}
"""By the id of a code object. If positive, a site is this, the frame's `f_lasti` and the tag."""
_LIBRARY_TESTS: list[Callable[[str], bool]] = []
_lock = threading.RLock()
_unused_tags: list[int] = []
_new_tag = itertools.count(0, 1 << THREAD_SHIFT).__next__


class Life:
    """Is freed when its thread ends."""


class _Thread(threading.local):
    caller = 0
    """The site of calls that come from no code of the program's."""

    def __init__(self) -> None:
        # The server finds loops by their sites, so a new thread reuses an ended one's tag.
        try:
            self.tag = heapq.heappop(_unused_tags)
        except IndexError:
            self.tag = _new_tag()
        self.life = Life()
        LIVES[self.tag] = weakref.ref(self.life)
        weakref.finalize(self.life, heapq.heappush, _unused_tags, self.tag).atexit = False


LIVES: dict[int, weakref.ref[Life]] = {}
"""By tag, the thread that has it or had it last."""
THREAD = _Thread()


def lend() -> Callable[[], None]:
    """A function after which a thread of the SDK's own stands for this one, at its present site."""
    facts = THREAD.tag, THREAD.life, here(1)

    def borrow() -> None:
        THREAD.tag, THREAD.life, THREAD.caller = facts

    return borrow


def tag_of(site: int) -> int:
    """The tag of the thread that queued an op."""
    return site >> THREAD_SHIFT << THREAD_SHIFT


def here(depth: int = 3) -> int:
    """The site of the nearest caller outside this package, at least `depth` frames up; or 0."""
    try:
        frame: FrameType | None = sys._getframe(depth)
    except ValueError:  # called straight from C, as by a thread's target
        return 0
    while frame is not None:
        base = BASES.get(id(frame.f_code)) or _register(frame.f_code)
        if base != _OURS:
            return base and base + frame.f_lasti + THREAD.tag
        frame = frame.f_back
    return THREAD.caller


@contextlib.contextmanager
def skipping(is_library: Callable[[str], bool]) -> Iterator[None]:
    """For a while, a site lies in no file of which that is true, but in what called it."""
    try:
        _LIBRARY_TESTS.append(is_library)
        _classify_again()
        yield
    finally:
        _LIBRARY_TESTS.remove(is_library)
        _classify_again()


def _classify_again() -> None:
    with _lock:
        BASES.update((id(code), _base(code, number)) for number, code in enumerate(_codes, 1))


def _base(code: CodeType, number: int) -> int:
    file = code.co_filename
    skipped = file.startswith(_PACKAGE) or any(test(file) for test in _LIBRARY_TESTS)
    return _OURS if skipped else number << _OFFSET_BITS


def _register(code: CodeType) -> int:
    with _lock:
        if len(_codes) >= _MAX_CODES:
            return 0
        _codes.append(code)
        base = BASES[id(code)] = _base(code, len(_codes))
        if cell := notebook.cell_of(code.co_filename):
            _cells[len(_codes)] = cell
        return base


def resolve(site: int) -> tuple[str, int]:
    """The file and line of a site."""
    number, offset = divmod(site - tag_of(site), 1 << _OFFSET_BITS)
    code = _codes[number - 1]
    lines = (line for start, end, line in code.co_lines() if start <= offset < end)
    return code.co_filename, next(lines, None) or code.co_firstlineno


class Place(NamedTuple):
    """A line of the program. With no file, it stands for work that came from none."""

    file: str = ""
    line: int = 0
    cell: str = ""
    """Such as `In[3]`, if the line is in a notebook."""

    def __str__(self) -> str:
        if not self.file:
            return "(elsewhere)"
        if self.cell and not notebook.is_magic(self.file):
            return f"Cell {self.cell}, line {self.line}"
        return f"Cell {self.cell}, " * bool(self.cell) + f"{self.file}:{self.line}"


def place(site: int) -> Place:
    """Where a site is, which may be 0."""
    if not site:
        return Place()
    return Place(*resolve(site), _cells.get((site - tag_of(site)) >> _OFFSET_BITS, ""))


def located(error: errors.Error, site: int) -> errors.Error:
    """The error, with the line of the site after its message."""
    if not site:
        return error
    file, line, cell = found = place(site)
    if not cell:
        return errors.reworded(error, "{message} (at {file}:{line})", file=file, line=line)
    where = {"place": found, "cell": cell, "file": file, "line": line}
    return errors.reworded(error, "{message} (at {place})", **where)
