"""A session: waiting for the server, and closing."""

from __future__ import annotations

import _thread
import contextlib
import itertools
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import grpc
from google.protobuf.message import Message

from tensorwire._session import defaults, recording, sites
from tensorwire._session.defaults import OPEN
from tensorwire._session.device import Device, DeviceInfo
from tensorwire._session.ledger import Ledger
from tensorwire._session.pending import Pending, Worker, in_thread, serves_loop
from tensorwire._session.threads import AT_ONCE, Threads
from tensorwire._session.transport.backoff import pauses
from tensorwire._session.transport.channel import Channel
from tensorwire._session.transport.link import Link
from tensorwire._session.transport.private_server import PrivateServer
from tensorwire._session.transport.progress import Progress
from tensorwire._session.unheard import error_in, tell
from tensorwire_api import errors
from tensorwire_api.caches import Cache
from tensorwire_api.schema.argtypes import device_name
from tensorwire_api.schema.forms import Rules
from tensorwire_api.schema.interning import Interner
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import protocol
from tensorwire_api.wire.channels import with_port_hint, with_tls_hint

if TYPE_CHECKING:
    from tensorwire._awaitable.sessions import Awaitables
    from tensorwire._core.files import Files
    from tensorwire._profile.memory import Holdings
    from tensorwire._session.stored import Stored

    class _Extensions(Awaitables, Files, Holdings, Stored): ...
else:
    _Extensions = object  # see `extension.py`

T = TypeVar("T")

_CONNECT_SECONDS = 10.0
_GOODBYE_SECONDS = 2.0
_TRIES, _LONGEST_PAUSE = 12, 1.0  # about six seconds of pauses in all
_MOST_BREAKS = 1000
_PLAN_WORDS = 50_000  # of the keys, templates and results of all cached plans
_BINDING = frozenset(("lookup", "load", "call_published"))  # requests that make arrays


@dataclass(frozen=True)
class Stats:
    """What a session has done so far."""

    ops: int
    """Ops queued, counting each upload as one."""
    round_trips: int
    """Times that the program waited for the server."""
    bytes_uploaded: int
    bytes_downloaded: int
    implicit_downloads: int
    """Downloads that NumPy or another library caused, as `numpy.asarray` does."""


class Session(_Extensions):
    """A connection to a server, and the owner of the tensors made through it. See `connect`."""

    def __init__(
        self, channel: Channel, private: PrivateServer | None, timeout: float | None, eager: bool
    ) -> None:
        self._private, self._timeout, self._eager = private, timeout, eager
        self._plans: Cache[tuple[Any, ...], Any] = Cache(_PLAN_WORDS)
        self._intern = Interner()
        self._rules = Rules(self._intern)
        self._next_id = itertools.count(1).__next__
        self._round_trips = self._uploaded = self._downloaded = self._implicit_downloads = 0
        self._closed = self._failure_reported = self._forked = False
        self._is_implicit = False
        """Whether an op opened it, from `TENSORWIRE_ADDRESS`. Such a one is replaced once lost."""
        self._channel = channel
        self._ledger: Ledger | None = None
        """Set during a profile."""
        self._next_cancel = itertools.count(1).__next__
        self._reader = Worker()  # finishes the futures of `read_async`
        self._abandoned_reads: set[Future[Any]] = set()
        self._threads = Threads(AT_ONCE)
        may_return = private.is_running if private else lambda: True
        # With no plans, every op takes the slow path, which is where a dead session is noticed.
        self._link = Link(self._channel, self._plans.clear, may_return)
        self._queue, self._unheard = self._link.queue, self._link.unheard
        try:
            opened = self._await_opening(timeout or _CONNECT_SECONDS)
        except BaseException:
            self._disconnect()
            raise
        self._id, self._has_functions = opened.session, opened.functions
        self._has_cancel, self._has_publishing = opened.cancel, opened.publishing
        self._has_profiling, self._has_reports = opened.profiling, opened.reports
        self._has_shared_updates = opened.shared_updates
        try:
            protocol.require_spoken(opened.protocol_version)
        except errors.Error:
            self._leave()  # the server has opened a session, which would hold one of its slots
            raise
        self._devices = {name: Device(self, name) for name in opened.devices}
        self._default_device = self._devices[opened.devices[0]]

    @property
    def address(self) -> str:
        """Where the server listens, in the form that `connect` takes."""
        return str(self._channel.address)

    @property
    def alive(self) -> bool:
        """False once the session is closed or lost. This does not wait.

        A session whose connection has broken is alive for as long as that may still come back.
        """
        return not (self._closed or self._forked) and self._link.failure is None

    def as_default(self) -> contextlib.AbstractContextManager[Session]:
        """A context in which this is the default session, for this thread or asyncio task alone.

        Tasks that are started inside it inherit that. Leaving it closes nothing.
        """
        return defaults.choosing(self)

    def stats(self) -> Stats:
        """Counts of ops, waits and bytes. This does not wait."""
        return Stats(
            self._queue.ops,
            self._round_trips,
            self._uploaded,
            self._downloaded,
            self._implicit_downloads,
        )

    def devices(self) -> list[DeviceInfo]:
        """The server's devices, the default first, as they are after the ops queued so far."""
        return [
            DeviceInfo(
                self,
                each.name,
                each.memory_used,
                each.memory_total,
                each.memory_cached,
                each.model,
                each.compute_capability or None,
                each.multiprocessors or None,
                each.core_clock_khz or None,
                each.memory_clock_khz or None,
                each.ecc,
                each.board_group if each.HasField("board_group") else None,
            )
            for each in self._ask(report_devices={}).devices
        ]

    def cancel(self) -> None:
        """Drop the queued work that has not started, and stop loops. Any thread may call this.

        The results of that work, and the arrays that it would have written, hold `CancelledError`.
        A kernel that is running ends first, but this does not wait for it. The session goes on.
        """
        self._require_recent("cancel")
        number = self._next_cancel()
        self._send(cancel_ends={"number": number})
        self._call(
            "CancelSession", service_pb2.CancelSessionRequest(session=self._id, number=number)
        )

    def close(self) -> None:
        """Run what is queued, free the session's tensors, and raise an error not yet reported."""
        if self._closed or self._forked:
            return
        if not self._link.may_wait():  # in a finalizer
            _thread.start_new_thread(self.close, ())
            return
        try:
            self._reader.finish()
            while self._ledger is not None:  # the end of one profile may resume another
                self._ledger.profile._close(self)
            dead = self._link.failure is not None
            if not dead or (self._link.lost_work and not self._failure_reported):
                self._synchronize([], closing=True)
        except errors.PreconditionError:
            if not self._closed:  # or another thread has closed it meanwhile
                raise
        finally:
            self._leave()

    def __enter__(self) -> Self:
        self._require_usable()
        defaults.put_on_top(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, traceback: TracebackType | None
    ) -> None:
        if kind is not None and issubclass(kind, KeyboardInterrupt):
            self._leave()
        self._unheard.is_heard = kind is None
        with contextlib.suppress(*(errors.Error,) if kind else ()):
            self.close()

    def __repr__(self) -> str:
        state = "closed" if self._closed else "the parent process's" if self._forked else "lost"
        return f"<tensorwire.Session {self.address}{'' if self.alive else f', {state}'}>"

    def _await_opening(self, timeout: float) -> pb.Opened:
        if not self._link.opened.wait(timeout):
            silence = "no tensorwire server answers at {address} within {timeout} s"
            raise with_port_hint(
                errors.UnavailableError(silence, address=self.address, timeout=timeout),
                self._channel.address,
            )
        try:
            return self._link.opened.take()
        except errors.UnavailableError as error:
            hint = "check tls_ca, and tls_cert if it wants one"
            hint = hint if self._channel.encrypted else "if it uses TLS, pass tls_ca"
            raise with_tls_hint(error, self._channel.address, hint) from None

    def _device(self, name: str | None) -> Device:
        if name is None:
            return self._default_device
        found = self._devices.get(name) or self._devices.get(device_name(name))
        if found is None:
            raise errors.not_found("device", name, self._devices)
        return found

    def _require_recent(self, feature: str, has_it: bool | None = None) -> None:
        """`has_it` is what the server said of the feature; by default, what it said of `cancel`."""
        if not (self._has_cancel if has_it is None else has_it):
            raise errors.PreconditionError(f"the server is too old for {feature}; upgrade it")

    def _require_usable(self) -> None:
        if self._forked:
            raise errors.PreconditionError(
                "this session belongs to the parent process; after a fork, connect again, and "
                "pass tensors by name with publish and lookup"
            )
        if self._closed:
            raise _closed_error()
        if self._link.failure is not None:
            self._failure_reported = True
            defaults.forget_write(self)
            last_words = errors.AbortedError | errors.DeviceLostError
            if isinstance(self._link.failure, last_words) and not serves_loop():
                # By now another server may have taken its place.
                if isinstance(answer := self._say_goodbye(), errors.SessionLostError):
                    self._link.failure = answer
            raise errors.reworded(self._link.failure)

    def _send(self, after: list[Any] | None = None, **request: Any) -> Pending[pb.Reply]:
        """Queue a request, after an op if one is given."""
        recording.forbid_waiting()
        self._require_usable()
        self._round_trips += 1
        if self._has_reports and not _BINDING.isdisjoint(request):
            request["site"] = sites.here(2)
        return self._link.ask(request, after)

    def _wait(self, pending: Pending[pb.Reply]) -> pb.Reply:
        """The reply to a request, or the error that it carries."""
        began = (ledger := self._ledger) and time.perf_counter()
        try:
            if not pending.wait(self._timeout):
                raise errors.WaitTimeoutError(
                    "the server has not answered within {timeout} s", timeout=self._timeout
                )
        except BaseException:
            self._unheard.add(pending)
            raise
        try:
            reply = pending.take()
        except errors.Error:
            self._failure_reported = True
            defaults.forget_write(self)
            raise
        if ledger and began:
            ledger.waited(began, reply.profiled_seconds)
        if reply.HasField("error"):
            raise self._heard(reply)  # in no local, or its traceback would keep arrays in a cycle
        return reply

    def _heard(self, reply: pb.Reply) -> errors.Error:
        """The error of a reply, for raising. From now on it counts as reported."""
        self._unheard.forget(reply)
        error = error_in(reply)
        if reply.HasField("memory"):
            error = self._with_largest(error, reply.memory)
        vars(error)["_reply"] = reply  # see `Unheard.give_back`
        return error

    def _ask(self, **request: Any) -> pb.Reply:
        return self._wait(self._send(**request))

    def _synchronize(self, ids: list[int], *, closing: bool = False) -> pb.Reply:
        """Wait, and raise an error of these tensors; with none, the first that is unreported.

        An error that another thread has had is still unreported to the thread that caused it.
        """
        if self._unheard and not ids:
            self._ask()  # replies come in order, so after this one all of those are here
            if (reply := self._unheard.first()) is not None:
                raise self._heard(reply)
        answer = self._ask(synchronize={"ids": ids})
        if not (ids or closing) and (reply := self._unheard.first_owed()) is not None:
            raise self._heard(reply)
        return answer

    def _transfer(self, move: Callable[..., None], id_: int, size: int, *arguments: Any) -> None:
        """Run a bulk transfer, again if the connection breaks and the session survives."""
        place = service_pb2.SessionTensor(session=self._id, id=id_)

        def once() -> None:
            progress = Progress(move.__name__, size)
            try:
                moving = in_thread(move, self._channel, place, progress, *arguments)
                before = 0
                while not moving.wait(self._timeout):
                    if progress.done == before:
                        raise errors.WaitTimeoutError(
                            "the transfer has stood still for {timeout} s", timeout=self._timeout
                        )
                    before = progress.done
                moving.take()
            finally:
                progress.unwanted = True

        self._persist(f"the {move.__name__}", once, self._ask)

    def _call(self, method: str, request: Message, *, repeatable: bool = True) -> bytes:
        """Make a unary call, which does not wait for queued ops."""

        def once() -> bytes:
            calling = in_thread(self._channel.call, method, request, self._timeout)
            calling.wait()
            return calling.take()

        recording.forbid_waiting()
        return self._persist("the call", once, self._require_usable if repeatable else None)

    def _persist(
        self, what: str, attempt: Callable[[], T], recover: Callable[[], object] | None
    ) -> T:
        """Try, and while the connection fails, pause, `recover` and try again. With None, don't.

        A proxy that refuses the call will refuse it again, so that gets few tries. If the session's
        own connection broke too, the network was at fault, and the count starts again.
        """
        self._link.require_may_wait()
        count, waits = 0, pauses(_LONGEST_PAUSE)
        for total in itertools.count(1):
            count, connections = count + 1, self._link.connections
            self._require_usable()
            self._round_trips += 1
            began = time.perf_counter()
            try:
                result = attempt()
                if ledger := self._ledger:
                    ledger.waited(began)
                return result
            except (grpc.RpcError, ValueError, errors.Error) as failed:
                if self._closed:  # by another thread, which is the cause of whatever went wrong
                    raise _closed_error() from None
                if not isinstance(failed, grpc.RpcError):
                    raise
                failed.__traceback__ = None  # a cycle, which would keep the callers' arrays
                if not (
                    recover and isinstance(self._channel.error(failed), errors.UnavailableError)
                ):
                    raise self._channel.error(failed) from None
                if count == _TRIES or total == _MOST_BREAKS:
                    raise errors.reworded(
                        self._channel.error(failed),
                        f"{what} failed {total} times in a row; the last time: {{message}}",
                    ) from None
            time.sleep(next(waits))
            recover()
            if self._link.connections != connections:
                count, waits = 0, pauses(_LONGEST_PAUSE)
        raise AssertionError("the count has no end")

    def _leave(self) -> None:
        """Close without waiting for queued work."""
        if self._closed or self._forked:
            return
        alive = self._link.failure is None
        self._closed = True
        self._unlist()
        self._link.fail(errors.PreconditionError("the session was closed"))
        try:
            if self._private is None:
                self._tell_of_losses()
            if alive and self._private is None:
                deadline = time.monotonic() + _GOODBYE_SECONDS  # then the grace period sees to it
                while isinstance(self._say_goodbye(), errors.UnavailableError):
                    if time.monotonic() > deadline:
                        break
                    time.sleep(0.05)
        finally:
            self._disconnect()

    def _retire(self) -> None:
        """Let go of a lost session without closing it, so that its arrays keep their error."""
        self._unlist()
        if isinstance(last := self._link.failure, errors.AbortedError | errors.DeviceLostError):
            # Its words would mislead once another server has taken its place.
            self._link.failure = errors.SessionLostError(
                "the session was lost, and its tensors are gone: {cause}", cause=last
            )
        try:
            self._tell_of_losses()
        finally:
            self._disconnect()

    def _unlist(self) -> None:
        with contextlib.suppress(ValueError):
            while True:
                OPEN.remove(self)

    def _tell_of_losses(self) -> None:
        self._unheard.tell_of_failed_writes()
        lost, self._link.lost_named_writes = self._link.lost_named_writes, False
        if lost and not (self._failure_reported and self._unheard.is_heard):
            tell(f"writes to named tensors may not have arrived: {self._link.failure}")

    def _say_goodbye(self) -> errors.Error | None:
        """In a thread, since gRPC may start one of its own, which Ctrl-C could leave stuck."""
        if not self._link.may_wait():
            return None
        try:
            asking = in_thread(self._close_on_server)
        except RuntimeError:  # Python 3.12 starts no thread once it has begun to exit
            return self._close_on_server()
        asking.wait()
        return asking.take()

    def _close_on_server(self) -> errors.Error | None:
        request = service_pb2.CloseSessionRequest(session=self._id).SerializeToString()
        try:
            call = self._channel.start("unary_unary", "CloseSession")(request, _GOODBYE_SECONDS)
        except ValueError:  # another thread has closed the channel
            return None
        return None if call.exception() is None else self._channel.error(call)

    def _disconnect(self) -> None:
        self._link.fail(errors.PreconditionError("the session was closed"))
        self._channel.close()
        if self._private is not None:
            self._private.stop()


def _closed_error() -> errors.Error:
    return errors.PreconditionError("the session is closed, and its tensors are gone")
