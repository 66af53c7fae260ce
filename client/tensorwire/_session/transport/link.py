"""A session's stream: sending batches, matching replies to them, and reconnecting.

Daemon threads do all of the I/O. gRPC's own run `_requests` and `_deserialize`, and `_read` asks
for each reply. Users' threads only append to the queue and wait on plain locks, so Ctrl-C cannot
break the stream. A batch is kept until its reply has come, and is sent again on a new stream.
"""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, cast

import grpc

from tensorwire._session import sites
from tensorwire._session.pending import THREAD, LoopWaiter, Pending, in_thread, serves_loop
from tensorwire._session.queue import NAMED_WRITE, SEND_AT, Cut, OpRecord, Queue, Request
from tensorwire._session.threads import AT_ONCE
from tensorwire._session.transport.backoff import pauses
from tensorwire._session.transport.channel import Channel
from tensorwire._session.transport.lag import REPORT_SECONDS, LagReports
from tensorwire._session.unheard import Unheard
from tensorwire_api import errors
from tensorwire_api.limits import INLINE_BYTES, MIB
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import protocol

_WINDOW = 8  # batches that may await their replies
_BACKLOG_WORDS, _BACKLOG_BYTES = 32_768, 4 * MIB  # beyond these, the caller waits
_BACKLOG_REQUESTS = 2048  # these hold up only `drain`, since a thread waits for its own anyway
# Parts of a full backlog. `drain` waits from the first, so that the ops after it have the rest, and
# is woken at the second, so that many coroutines are not all woken for room that only one can use.
_DRAIN_FROM, _DRAIN_TO = 0.5, 0.25
# What the threads of awaitable calls can queue behind an event loop's back: a backlog, and then an
# inline upload each. It does not count against the loop's own ops.
_THREADS_BYTES = _BACKLOG_BYTES + AT_ONCE * INLINE_BYTES.value
_LINGER_SECONDS = 0.001
_LOOK_SECONDS = 0.05  # between an idle sender's looks for frees, which ring no bell
_LONGEST_PAUSE, _FIRST_TRY_SECONDS = 0.25, 0.4
_STEADY_SECONDS = 1.0
_STATUS_TRIES = 8  # extra ones, to learn the status of a proxy that ends the stream


class Link:
    """The stream of one session, over as many connections as it takes."""

    def __init__(
        self, channel: Channel, on_failure: Callable[[], None], may_return: Callable[[], bool]
    ) -> None:
        """`may_return` says whether a server that has stopped answering could still be there."""
        self.queue = Queue()
        self.opened: Pending[pb.Opened] = Pending()
        self.failure: errors.Error | None = None
        """Why the link is dead for good, once it is."""
        self.lost_work = False
        """Whether ops were still outstanding then."""
        self.lost_named_writes = False
        """Whether any of those wrote to a named tensor."""
        self.connections = 0
        """How often the server has opened or resumed the session."""
        self.unheard = Unheard()
        self._channel, self._on_failure, self._may_return = channel, on_failure, may_return
        self._lock = threading.RLock()
        self._watchers: list[Pending[None]] = []
        self._draining: dict[LoopWaiter, None] = {}
        self._unsent_requests = 0
        self._lag = LagReports(channel)
        self._unanswered: deque[Cut] = deque()
        self._acknowledged = 0
        self._opened: pb.Opened | None = None
        in_thread(self._read)

    def ask(self, fields: dict[str, Any], after: OpRecord | None = None) -> Pending[pb.Reply]:
        """Send all that is queued, then a request."""
        self.require_may_wait()
        request = Request(fields, Pending(), after, sites.THREAD.tag)
        with self._lock:  # so that a failure either finds the request or is seen here
            if self.failure is not None:
                raise errors.reworded(self.failure)
            self.queue.records.append(request)
            self._unsent_requests += 1
        self.queue.wake(urgent=True)
        return request.reply

    def may_wait(self) -> bool:
        """False in a finalizer that has interrupted what a reply would need."""
        return not (THREAD.does_io or self._lock._is_owned())  # type: ignore[attr-defined]

    def require_may_wait(self) -> None:
        """Raise if it is."""
        if not self.may_wait():
            raise errors.PreconditionError(
                "a finalizer cannot wait for the server here, since the garbage collector has run "
                "it inside the session's own work; read the value before the object is dropped"
            )

    def nudge(self, timeout: float | None, allowance: float = 1) -> None:
        """Tell the sender that ops are due, and wait while over `allowance` backlogs are queued."""
        if not self.queue.due:
            self.queue.wake(urgent=False)
            return
        self.queue.wake(urgent=True)
        time.sleep(0)  # or the sender waits 5 ms for the GIL
        spare = _THREADS_BYTES if serves_loop() else 0
        if self._backed_up(allowance, spare) and self.may_wait():
            if not self._wait_while(lambda: self._backed_up(allowance, spare), timeout):
                raise errors.WaitTimeoutError(
                    "the server has taken no more ops for {timeout} s; this one stays queued",
                    timeout=timeout,
                )

    async def drain(self, timeout: float | None) -> None:
        """Wait, with the event loop free, until half a backlog fits or the link has failed."""
        while self._crowded(_DRAIN_FROM):
            waiter, acknowledged = LoopWaiter(), self._acknowledged
            with self._lock:
                if not self._crowded(_DRAIN_FROM):
                    return
                self._draining[waiter] = None
            self.queue.wake(urgent=True)
            try:
                if not await waiter.wait(timeout) and self._acknowledged == acknowledged:
                    raise errors.WaitTimeoutError(
                        "the server has taken no more ops for {timeout} s", timeout=timeout
                    )
            finally:
                with self._lock:
                    self._draining.pop(waiter, None)

    def finish_named_writes(self, timeout: float | None) -> None:
        """Wait until the writes to named tensors so far are applied, and send nothing later."""
        with self._lock:
            if self.failure is not None:
                return
            self.queue.seal_after_named_writes()
        self.queue.wake(urgent=True)
        self._wait_while(self._owes_named_writes, timeout)

    def fail(self, error: errors.Error) -> None:
        """End the link. Everything that waits, or asks later, gets `error`."""
        with self._lock:
            if self.failure is not None:
                return
            self.failure = error
            self.lost_named_writes = self._owes_named_writes()
            unsent = self.queue.end()
            self.lost_work = any(cut.has_work for cut in self._unanswered) or any(
                type(record) not in (int, Request) for record in unsent
            )
            waiting: list[Any] = [cut.request.reply for cut in self._unanswered if cut.request]
            waiting += (record.reply for record in unsent if type(record) is Request)
            self._unanswered.clear()
            self._retire_sender()
            self._on_failure()
            self._notify()
            for each in (*waiting, self.opened):
                if not each.done:
                    each.give(error=errors.reworded(error))

    def _wait_while(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """False if the condition still holds after `timeout` seconds with no progress."""
        while True:
            with self._lock:
                if not condition():
                    return True
                self._watchers.append(progress := Pending[None]())
            if not progress.wait(timeout):
                return False

    def _notify(self) -> None:
        while self._watchers:
            self._watchers.pop().give()
        if self._draining and not self._crowded(_DRAIN_TO):
            woken, self._draining = self._draining, {}
            for waiter in woken:
                waiter.give()

    def _backed_up(self, part: float, spare_bytes: int = 0) -> bool:
        """Whether more than that part of a full backlog waits to be sent."""
        held = self.queue.bytes_in - self.queue.bytes_out - spare_bytes
        backlog = len(self.queue.records) > part * _BACKLOG_WORDS or held > part * _BACKLOG_BYTES
        return backlog and self.failure is None

    def _crowded(self, part: float) -> bool:
        """The same, counting requests too."""
        many = self._unsent_requests > part * _BACKLOG_REQUESTS and self.failure is None
        return many or self._backed_up(part)

    def _owes_named_writes(self) -> bool:
        unsent = any(record is NAMED_WRITE for record in self.queue.records.copy())
        return unsent or any(cut.writes_names for cut in self._unanswered)

    def _retire_sender(self) -> None:
        old, self.queue.bell = self.queue.bell, queue.SimpleQueue()
        old.put(None)

    def _read(self) -> None:
        give_up, pause = None, pauses(_LONGEST_PAUSE)
        last: errors.Error = errors.UnavailableError()
        status_tries = _STATUS_TRIES
        while True:
            up_since, acknowledged = None, self._acknowledged
            try:
                for problems in self._open_stream():
                    up_since = up_since or time.monotonic()
                    if problems:
                        raise problems.pop()
                error: errors.Error = errors.UnavailableError("the server ended the stream")
            except grpc.RpcError as failed:
                error = self._channel.error(failed)
            except Exception as exception:  # noqa: BLE001 (nobody else could tell the waiters)
                error = _unexpected(exception)
            if self.failure is not None:
                return
            if error.metadata.get("http_status") == "" and last.metadata.get("http_status"):
                error = last  # gRPC tells a proxy's status on some tries only
            last = error
            if error.metadata.get("http_status") == "" and status_tries:
                status_tries -= 1
                continue
            # A stream that keeps breaking on one batch, as at a proxy's size limit, is not back.
            stuck = self._unanswered and self._acknowledged == acknowledged
            if up_since and (not stuck or time.monotonic() > up_since + _STEADY_SECONDS):
                give_up, pause = None, pauses(_LONGEST_PAUSE)
            if isinstance(error, errors.UnavailableError):
                opened = self._opened
                patience = max(opened.grace_seconds, 1) if opened else _FIRST_TRY_SECONDS
                give_up = give_up or time.monotonic() + patience
                if time.monotonic() < give_up and self._may_return():
                    time.sleep(next(pause))
                    continue
                if opened:
                    lost = "the session is lost: its connection did not come back ({cause})"
                    error = errors.SessionLostError(lost, cause=error)
            self.fail(error)
            return

    def _open_stream(self) -> Iterator[list[Exception]]:
        with self._lock:
            self._retire_sender()
            session = self._opened.session if self._opened else ""
            opening = pb.Open(protocol_version=protocol.NEWEST, session=session)
            first = [pb.SessionRequest(open=opening).SerializeToString()]
            first += (cut.message for cut in self._unanswered)
            requests = self._requests(first, self.queue.bell)
        start = self._channel.start("stream_stream", "Session", self._deserialize)
        return cast(Iterator[list[Exception]], start(requests))

    def _deserialize(self, message: bytes) -> list[Exception]:
        """Hand a reply over from gRPC's own thread, and not one thread later, from `_read`."""
        THREAD.does_io = True
        try:
            self._receive(pb.SessionResponse.FromString(message))
        except Exception as exception:  # noqa: BLE001 (gRPC would only log it)
            return [exception]
        return []

    def _receive(self, response: pb.SessionResponse) -> None:
        with self._lock:
            if self.failure is not None:
                return
            if response.HasField("opened"):
                self.connections += 1
                if self._opened is None:
                    self._opened = response.opened
                    self._lag.session = response.opened.session if response.opened.reports else ""
                    self.opened.give(response.opened)
                return
            if not response.HasField("reply"):
                return  # gRPC may hand over such a message for a proxy's error page, then fail
            cut = self._unanswered[0]
            if cut.sequence != response.reply.sequence:
                raise AssertionError(f"reply {response.reply.sequence} came for {cut.sequence}")
            self.unheard.note(response.reply, cut.request and cut.request.asker)
            self._acknowledged = self._unanswered.popleft().sequence
            if len(self._unanswered) == _WINDOW - 1:
                self.queue.bell.put(None)
            if cut.writes_names:
                self._notify()
        if cut.request is not None:
            cut.request.reply.give(response.reply)

    def _requests(self, first: list[bytes], bell: queue.SimpleQueue[None]) -> Iterator[bytes]:
        """The messages of one stream. This ends when `bell` is no longer the queue's."""
        THREAD.does_io = True
        while first:
            yield first.pop(0)
        pending, send_by = self.queue, None
        while True:
            with self._lock:
                if pending.bell is not bell or self.failure is not None:
                    return
                full = len(self._unanswered) >= _WINDOW
                ripe = pending.urgent or (send_by is not None and time.monotonic() >= send_by)
                cut = self._cut() if pending.records and ripe and not full else None
                is_ahead = bool(self._unanswered)
            if is_ahead:
                self._lag.consider(pending.ops)
            if cut is not None:
                send_by = None
                yield cut.message
            elif not pending.records:
                pending.due = 0
                if not pending.records:  # looked at again, since appending takes no lock
                    with contextlib.suppress(queue.Empty):
                        bell.get(timeout=_LOOK_SECONDS)
                pending.due = pending.due or pending.ops + SEND_AT
            elif full:
                with contextlib.suppress(queue.Empty):
                    bell.get(timeout=REPORT_SECONDS)
            else:
                send_by = send_by or time.monotonic() + _LINGER_SECONDS
                with contextlib.suppress(queue.Empty):
                    bell.get(timeout=max(send_by - time.monotonic(), 0))

    def _cut(self) -> Cut:
        self.queue.urgent = False
        try:
            cut = self.queue.cut(self._acknowledged)
        except Exception as exception:  # which gRPC would report as a broken connection
            self.fail(_unexpected(exception))
            raise
        if self.queue.records:
            self.queue.urgent = True
        if not self._unanswered:
            self._lag.start_over()
        if cut.request is not None:
            # With nothing left, the count starts again, in case Ctrl-C has made it miss one.
            self._unsent_requests = self._unsent_requests - 1 if self.queue.records else 0
        self._unanswered.append(cut)
        self._notify()
        return cut


def _unexpected(exception: Exception) -> errors.Error:
    return errors.UnknownError("the stream failed: {cause}", cause=repr(exception))
