"""Which session is the default: the process's, unless this thread or task has chosen its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorwire._session.session import Session

OPEN: list[Session] = []
"""The sessions that are open. The last is the process's default."""

CHOSEN: ContextVar[tuple[Session, ...]] = ContextVar("tensorwire_default", default=())
"""The session of the nearest `as_default`, and then those that were opened or entered in its block.

The first stays the default even once it is closed, so that no op strays into another thread's.
"""

_WRITTEN: ContextVar[list[Session]] = ContextVar("tensorwire_written")
"""The replaceable session through which this thread or task has written to a name, if any.

A list, so that a task which synchronizes does so also for the code that started it.
"""


def note_write(session: Session) -> None:
    """The caller has queued a write to a named tensor. A loss that it has yet to hear of stays."""
    if session._is_implicit and not any(each._link.lost_work for each in _WRITTEN.get([])):
        _WRITTEN.set([session])


def forget_write(session: Session) -> None:
    """The caller is hearing of that session's loss."""
    if session in _WRITTEN.get([]):
        _WRITTEN.set([])


def take_lost_write() -> Session | None:
    """That session, if it has been lost with work queued. The caller is then taken to know."""
    written = _WRITTEN.get([])
    lost = next((each for each in written if each._link.lost_work), None)
    if lost is not None:
        written.clear()
    return lost


def put_on_top(session: Session) -> None:
    """Make a session the default until it is closed: the process's, and this thread's or task's."""
    is_listed = session in OPEN
    OPEN.append(session)
    if is_listed:
        OPEN.remove(session)  # its earlier place
    if chosen := CHOSEN.get():
        others = (each for each in chosen[1:] if not (each._closed or each is session))
        CHOSEN.set((chosen[0], *others, session))


@contextlib.contextmanager
def choosing(session: Session) -> Iterator[Session]:
    """What `Session.as_default` gives."""
    before = CHOSEN.get()
    try:
        CHOSEN.set((session,))
        yield session
    finally:
        CHOSEN.set(before)  # not `reset`, which fails if a framework leaves in another context


def current() -> Session | None:
    """The default, or None if one has to be opened. This never waits."""
    if chosen := CHOSEN.get():
        return next((each for each in reversed(chosen) if not each._closed), chosen[0])
    try:
        session = OPEN[-1]
    except IndexError:
        return None
    return None if session._is_implicit and session._link.failure is not None else session
