"""Errors as PyTorch programs expect them, and going on after one.

Ops are queued, so one can fail after the program has moved on. Whatever depends on it then fails
too, and a tensor that such an op would have changed in place is marked. When the error is raised,
those marks are cleared: as after an exception in PyTorch, the later writes have not happened.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import torch

from tensorwire._core.array import Array
from tensorwire._session.recording import current
from tensorwire._session.session import Session
from tensorwire._torch import native
from tensorwire_api import errors

LARGE_BYTES = 2**18
"""Smaller results are never waited for."""
_MOST_UNREPORTED = 1024  # as many as the server keeps

_written: set[weakref.ref[Any]] = set()
_room: weakref.WeakKeyDictionary[Session, dict[int, int]] = weakref.WeakKeyDictionary()


def note_write(buffer: Any) -> None:
    """Remember a buffer that has been changed in place, for as long as it lives."""
    # Not a `WeakSet`, whose callback is Python: a Ctrl-C that landed there would be ignored.
    _written.add(weakref.ref(buffer, _written.discard))


def confirm(x: Array, index: int) -> None:
    """Wait for a large result if it may not fit, so that the error comes at the op that caused it.

    Each wait grants half of what is still free, so a program waits a few times in its first step,
    and not again until it needs more.
    """
    session = x.device.session
    room = _room.setdefault(session, {})
    if native.used[index] > room.get(index, 0) and current() is None:
        session._synchronize([x._id])
        state = session.devices()[index]
        room[index] = native.used[index] + (state.memory_total - state.memory_used) // 2


def _as_pytorchs(error: errors.Error) -> Any:
    if isinstance(error, errors.AllocationError):
        return torch.OutOfMemoryError(f"tensorwire out of memory: {error}")
    if isinstance(error, errors.TraceError) and current() is None:
        return RuntimeError(str(error))  # PyTorch's operators would swallow a TypeError
    if isinstance(error, errors.LinAlgError):
        return torch.linalg.LinAlgError(str(error))
    if isinstance(error, errors.DeviceMismatchError):
        return RuntimeError(f"Expected all tensors to be on the same device, but {error}")
    return None


def _recover_from(error: errors.Error, raised: Exception) -> Exception:
    if "line" in error.metadata and current() is None:  # a queued op has failed
        for other in _recover():
            raised.add_note(f"This failed too: {other}")
        for room in _room.values():
            room.clear()
    return raised


def _recover() -> list[str]:
    """Clear the marks, and give the other errors that may have caused some of them."""
    arrays: list[Any] = [getattr(each(), "array", None) for each in _written.copy()]
    # A named tensor keeps its mark, which is for other sessions too.
    arrays = [x for x in arrays if type(x) is Array and not x._name_cell()[0]]
    others = []
    for session in {*_room, *(x.device.session for x in arrays)}:
        with contextlib.suppress(errors.Error):  # it is closed or lost
            for x in arrays:
                if x.device.session is session:
                    x.clear_error()
            for _ in range(_MOST_UNREPORTED):
                session._require_usable()
                try:
                    session._synchronize([])
                    break
                except errors.WaitTimeoutError:
                    break
                except errors.Error as other:
                    others.append(str(other))
    return [*dict.fromkeys(others)][:10]


def hidden_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Between its graphs, `torch.compile` would take a kernel's Python for the user's."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as a kernel: its errors are translated, and no subclass of Tensor sees inside."""

    @hidden_from_dynamo
    def run(*values: Any, **settings: Any) -> Any:
        try:
            with torch._C.DisableTorchFunction():
                return function(*values, **settings)
        except errors.Error as error:
            if _as_pytorchs(error) is None:
                _recover_from(error, error)
                raise
            raise _recover_from(error, _as_pytorchs(error)) from error

    return run
