"""Waiting for queued ops, reading several arrays in one round trip, and reading without waiting.

A read takes its place in the queue at the call. There the server copies small arrays into its
reply, and takes snapshots of large ones, so no later write can show in the values.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from tensorwire._core.array import Array
from tensorwire._core.handle import Handle, values_of
from tensorwire._session.connect import default_session
from tensorwire._session.defaults import CHOSEN, OPEN, take_lost_write
from tensorwire._session.pending import Pending, SafeFuture, in_event_loop
from tensorwire._session.recording import forbid_waiting
from tensorwire._session.session import Session
from tensorwire_api import errors, limits
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb

Values: TypeAlias = tuple[NDArray[Any], ...]

_ABANDONED = limits.Limit("unanswered reads whose awaits were cancelled", 4096)
# Backlogs that may be queued before `read_async` blocks an event loop. Ops block at one, and a
# coroutine that awaits its reads adds few, so only a loop that never awaits them gets this far.
_LOOP_ALLOWANCE = 2


class _Group(NamedTuple):
    """Neighbouring arguments that one reply answers."""

    session: Session
    reply: Pending[pb.Reply]
    parts: list[tuple[Tensor, int]]
    """Each one's spec, and its snapshot's id or 0."""
    snapshots: dict[int, Handle]
    """Dropping one frees it."""


def read(*arrays: Array) -> Values:
    """The values of the arrays, as a tuple of new NumPy arrays, after one round trip for all.

    An array over 1 MiB needs a transfer of its own as well. If arrays hold errors, the first one's
    is raised.
    """
    return _collect(_ask("read", arrays))


def read_async(*arrays: Array) -> SafeFuture[Values]:
    """Like `read`, but returns a future at once, so that the program can go on queuing ops.

    The values are those at this place in the program, whatever is written later. An array's error
    becomes the future's. The future cannot be cancelled. A session's futures finish in order, in
    one thread, which also runs their callbacks: a callback must not wait for a later future.

    The future can be awaited, which leaves the event loop free. Cancelling that ends only the wait.
    """
    if arrays and isinstance(arrays[0], Array):
        abandoned = arrays[0].device.session._abandoned_reads
        _ABANDONED.check(len(abandoned), "await session.drain() before each read", retry_after=1)
    if not (groups := _ask("read_async", arrays)):
        (empty := SafeFuture[Values]()).set_result(())
        return empty
    session, future = groups[0].session, SafeFuture[Values](abandoned)
    session._reader.submit(lambda: future.settle(_collect, groups))
    # Or a program that never waits could queue without end.
    session._link.nudge(session._timeout, _LOOP_ALLOWANCE if in_event_loop() else 1)
    return future


def synchronize(*arrays: Array) -> None:
    """Wait for the queued ops, and raise the first error that has not been reported.

    Given arrays, raise only an error that one of them holds, or that of a failed write to one.
    """
    ids: dict[Session, list[int]] = {} if arrays else {untold_loss() or default_session(): []}
    for x in arrays:
        if not isinstance(x, Array):
            raise errors.SignatureError(
                "synchronize: takes arrays, not {type}", type=type(x).__name__
            )
        ids.setdefault(x.device.session, []).append(x._id)
    for session, own in ids.items():
        session._synchronize(own)
        # A write that left no mark is reported once, and another thread may have had it.
        if any(x._named and x._named[0] for x in arrays):
            if (reply := session._unheard.first_owed(of_write=True)) is not None:
                raise session._heard(reply)


def untold_loss() -> Session | None:
    """The default session, if it has been lost with work queued, and the caller has not heard.

    One that the caller has written through counts even if another caller has had it replaced.
    """
    if (written := take_lost_write()) is not None:
        return written
    for session in () if CHOSEN.get() else OPEN[-1:]:
        if session._link.lost_work and not session._failure_reported:
            return session
    return None


def _ask(op: str, arrays: tuple[Array, ...]) -> list[_Group]:
    forbid_waiting()
    runs: list[tuple[Session, list[Array]]] = []
    room = 0
    for x in arrays:
        if not isinstance(x, Array):
            raise errors.SignatureError(
                "{op}: takes arrays, not {type}", op=op, type=type(x).__name__
            )
        session = x.device.session
        size = limits.DESCRIPTION_BYTES + (0 if _is_large(x) else x._spec.nbytes)
        if size > room or session is not runs[-1][0]:
            runs.append((session, []))
            room = limits.REPLY_BYTES.value
        runs[-1][1].append(x)
        room -= size
    for session in {session for session, _ in runs}:
        session._require_usable()
        session._round_trips += 1  # its requests are all sent before the first reply is awaited
    return [_ask_group(*run) for run in runs]


def _is_large(x: Array) -> bool:
    return x._spec.nbytes > limits.INLINE_BYTES.value


def _ask_group(session: Session, arrays: list[Array]) -> _Group:
    reads = [pb.Read(id=x._id, snapshot=session._next_id() if _is_large(x) else 0) for x in arrays]
    reply = session._link.ask({"read_several": pb.ReadSeveral(reads=reads)})
    parts = [(x._spec, each.snapshot) for x, each in zip(arrays, reads, strict=True)]
    return _Group(session, reply, parts, {id_: Handle(id_, spec) for spec, id_ in parts if id_})


def _collect(groups: list[_Group]) -> Values:
    values = []
    try:
        for session, reply, parts, snapshots in groups:
            for (spec, id_), contents in zip(parts, session._wait(reply).tensors, strict=True):
                values.append(values_of(spec, contents, id_))
                snapshots.pop(id_, None)
    finally:
        for group in groups:  # now, since a traceback would keep them
            group.snapshots.clear()
    return tuple(values)
