"""What the end of a process, or a fork, does to its sessions.

A write to a named tensor is only queued, like any op, and others will read that tensor. So it must
arrive before the process ends, and if it fails, someone must be told.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading

from tensorwire._session.defaults import CHOSEN, OPEN, note_write
from tensorwire._session.pending import serves_loop
from tensorwire._session.queue import NAMED_WRITE
from tensorwire._session.session import Session
from tensorwire_api import errors

_inherited: list[Session] = []
_is_fork = False
_watched_by_multiprocessing = 0  # the id of the process for which it has been asked
_past_the_hook = False


def _may_end_unannounced() -> bool:
    """A `multiprocessing.Pool` kills its workers, and a bare fork usually ends in `os._exit`."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return _is_fork
    return _past_the_hook or bool(multiprocessing.current_process().daemon)


def after_named_write(session: Session) -> None:
    """Have the write arrive: before the exit, or now if no code of ours may run at the exit.

    A wait would stop an event loop, so a program that awaits the session has to await that too.
    """
    session._queue.records.append(NAMED_WRITE)
    note_write(session)
    if _may_end_unannounced() and session._private is None and session._link.may_wait():
        if not serves_loop():
            session._ask()
            session._unheard.tell_of_failed_writes()


def watch_worker() -> None:
    """A forked worker of `multiprocessing` skips `atexit`, and has hooks of its own."""
    global _watched_by_multiprocessing
    util = sys.modules.get("multiprocessing.util")
    if util is not None and _watched_by_multiprocessing != os.getpid():
        _watched_by_multiprocessing = os.getpid()

        def hook(_: object = None) -> None:
            util.Finalize(None, _end_worker, exitpriority=0)

        hook()
        util.register_after_fork(watch_worker, hook)  # a worker starts by dropping those it has


def _end_worker() -> None:
    global _past_the_hook
    if sys.modules["multiprocessing"].parent_process() is None:
        return
    others = (each for each in threading.enumerate() if each is not threading.current_thread())
    if all(each.daemon for each in others):
        _leave_all()
        return
    _past_the_hook = True  # threads that the worker has yet to wait for may go on writing
    for session in OPEN.copy():
        with contextlib.suppress(errors.Error):
            after_named_write(session)


@atexit.register
def _leave_all() -> None:
    for session in reversed(OPEN.copy()):
        try:
            if session._private is None:
                session._link.finish_named_writes(session._timeout)
        finally:
            session._leave()


def _disown_all() -> None:
    """In a forked child, where using or even closing an inherited channel hangs."""
    global _is_fork
    _is_fork = True
    for session in OPEN:
        session._forked = True
        session._plans.clear()
        session._queue.end()
        if session._private is not None:
            session._private.let_go()
    _inherited.extend(OPEN)  # so that they are never finalized
    OPEN.clear()
    CHOSEN.set(())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
