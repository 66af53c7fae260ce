"""Running a session's call for a coroutine, and finding the default session for one."""

from __future__ import annotations

import _thread
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from tensorwire._session import defaults
from tensorwire._session.connect import default_session
from tensorwire._session.pending import SafeFuture
from tensorwire._session.recording import forbid_waiting
from tensorwire._session.session import Session
from tensorwire._session.threads import Threads
from tensorwire_api import errors

T = TypeVar("T")

_CONNECTING_AT_ONCE = 16


class _Process:
    """What all event loops share. A forked child starts afresh, since it has no other thread."""

    def __init__(self) -> None:
        self.connecting = Threads(_CONNECTING_AT_ONCE)
        self.opening: SafeFuture[Session] | None = None
        """The latest try to open a default session."""


PROCESS = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=PROCESS.__init__)  # type: ignore[misc]


async def default_session_async() -> Session:
    """`default_session`, for a coroutine. All that find none share one try to open it."""
    forbid_waiting()
    if (session := defaults.current()) is not None:
        return session
    if (opening := PROCESS.opening) is None or opening.done():
        opening = SafeFuture[Session]()
        _thread.start_new_thread(opening.settle, (default_session,))
        PROCESS.opening = opening
    try:
        return await opening
    except errors.Error as error:
        raise errors.reworded(error) from None  # one each, since raising adds to a traceback


async def run(session: Session, call: Callable[..., T], /, *values: Any, **named: Any) -> T:
    """What a call gives, with that session as its default."""
    forbid_waiting()
    if session._forked:  # its threads are the parent's
        session._require_usable()

    def job() -> T:
        with session.as_default():
            return call(*values, **named)

    def keep_unreported(outcome: Future[T]) -> None:
        if (reply := getattr(outcome.exception(), "_reply", None)) is not None:
            session._unheard.give_back(reply)

    return await session._threads.run(job, keep_unreported)
