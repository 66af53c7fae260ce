"""Keeps the handles of cuBLAS and cuSOLVER, and cuFFT's plans, to a few threads.

CuPy makes them for each thread that calls a library, outside its pool, and keeps them until the
thread ends. The server has hundreds of threads. So only the first few sessions call libraries
themselves, and every other thread hands its calls to a helper. All of them use the GPU's one
stream, and a caller waits for its helper, so the order of its kernels stays the same.
"""

from __future__ import annotations

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tensorwire_server import interrupts
from tensorwire_server.backends import base
from tensorwire_server.backends.base import Compute

SESSIONS, HELPERS = 6, 4

_permits = threading.Semaphore(SESSIONS)


class _Permit:
    """Held by a thread for as long as it lives."""


class _Thread(threading.local):
    permit: _Permit | None = None


_thread = _Thread()
_helpers = ThreadPoolExecutor(HELPERS, "library", lambda: setattr(_thread, "permit", _Permit()))


def call(compute: Compute, *operands: Any) -> Any:
    """Run a function that makes its own GPU current, in this thread or in a helper."""
    if _thread.permit is None:
        if not (base.THREAD.serves_session and _permits.acquire(blocking=False)):
            return _in_helper(compute, operands)
        _thread.permit = _Permit()
        weakref.finalize(_thread.permit, _permits.release)
    return compute(*operands)


def _in_helper(compute: Compute, operands: tuple[Any, ...]) -> Any:
    # The arrays travel in lists that are emptied, so that the helper keeps none past the call.
    given, made = [operands], list[Any]()
    check, reserve = interrupts.THREAD.check, base.THREAD.reserve

    def as_the_caller() -> None:
        interrupts.THREAD.check, base.THREAD.reserve = check, reserve
        try:
            made.append(compute(*given.pop()))
        finally:
            del interrupts.THREAD.check, base.THREAD.reserve

    _helpers.submit(as_the_caller).result()
    return made.pop()
