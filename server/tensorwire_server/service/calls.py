"""What every RPC goes through: who calls, parsing, errors to statuses, and shutting down.

Each RPC is served in grpcio's non-blocking form, as its own health service is. That form hands
over a callback with which any thread can end the call with a status, which is the only way to give
a typed error to a stream that is waiting for a message. Each is also served as a stream in both
directions, which is the same on the wire, so that the caller is known before a byte of its request
is read. Messages are parsed here, because a failure in grpcio's deserializer is a bare INTERNAL.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

import grpc
import numpy as np
from google.protobuf import message_factory
from google.protobuf.message import Message
from grpc_status import rpc_status

from tensorwire_api import errors, limits
from tensorwire_api.wire import status
from tensorwire_server import interrupts, logs
from tensorwire_server.backends import base
from tensorwire_server.runtime import Engine
from tensorwire_server.service.parsing import message_from
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.usage import Observer

# These are how a full server is relieved, so they are never refused for its being full.
_RELIEF = ("CloseSession", "CancelSession", "EndSession", "GetUsage")
# While the server drains, the RPCs of 0.1.0 get ABORTED, as their callers expect. Any other gets
# UNAVAILABLE, which gRPC's own retries and a proxy's understand.
_ABORTED_WHEN_DRAINING = {
    *("CreateTensor", "ReshapeTensor", "SyncTensor", "ReleaseCopy", "RunOp", "ReadTensor"),
    *("GetTensor", "DeleteTensor", "ListTensors", "ListOps", "ListDevices", "GetUsage"),
    *("Upload", "Download", "SharedTransfer", "Session", "CloseSession"),
}


class Rpc:
    """One call in progress."""

    identity: Identity
    token = b""
    """The digest of the caller's token, once it is known and if the server has tokens."""

    def __init__(
        self, method: str, context: grpc.ServicerContext, send: Callable[[bytes | None], None]
    ) -> None:
        self.method, self.context = method, context
        kind, _, place = context.peer().partition(":")
        self.peer = unquote(place) if kind in ("ipv4", "ipv6") else kind
        self.error: errors.Error | None = None
        """What the call ended with."""
        self.idle = False
        """True while a session's stream waits for a batch, when ending it interrupts nothing."""
        self._send = send
        self.heard = False
        """Whether the caller was still there when the call ended."""
        self._unfinished = threading.Lock()

    @property
    def active(self) -> bool:
        """Whether the caller can still hear."""
        return not self._unfinished.locked() and self.context.is_active()

    def require_active(self) -> None:
        """Raise if the caller has left, or its deadline has passed."""
        if not self.active or self.context.time_remaining() == 0:
            raise errors.CancelledError("the caller has left, or its deadline has passed")

    @property
    def reason(self) -> str:
        """How a call that is over has ended."""
        return self.error.reason if self.error else "OK" if self.heard else "CANCELLED"

    def received(self, messages: Iterator[bytes]) -> Iterator[bytes]:
        """The caller's messages, counted."""
        for message in messages:
            self.identity.usage.moved(received=len(message))
            yield message

    def send(self, reply: Message | bytes) -> None:
        """Send one message, waiting until gRPC has taken it."""
        message = reply if isinstance(reply, bytes) else reply.SerializeToString()
        self.identity.usage.moved(sent=len(message))
        self._send(message)

    def finish(self, error: errors.Error | None = None) -> None:
        """End the call, from any thread. Only the first to do so is heard."""
        if not self._unfinished.acquire(blocking=False):
            return
        self.heard = self.context.is_active()
        if isinstance(error, errors.AbortedError):
            if self.method not in _ABORTED_WHEN_DRAINING:
                error = errors.UnavailableError(str(error))
            error = errors.passing(error, 1)
        if error is not None:
            self.error = error
            if isinstance(error, errors.CancelledError) and self.context.time_remaining() == 0:
                # This reply can beat the caller's own timer, and must then say the same.
                error = errors.WaitTimeoutError("the call's deadline has passed")
            failed = rpc_status.to_status(status.to_status(error))
            self.context.set_code(failed.code)
            self.context.set_details(failed.details)
            self.context.set_trailing_metadata(failed.trailing_metadata)
        self._send(None)


def _only(messages: Iterator[bytes]) -> bytes:
    message = next(messages, None)
    if message is None:  # which is also how a cancelled call can look
        raise errors.InvalidValueError("the call ended with no request")
    return message


def _ignore_overflow() -> None:
    """Overflow and NaN are results here, and no user would see a warning about them."""
    np.seterr(all="ignore")


class _ThreadEach(ThreadPoolExecutor):
    """Gives each session's stream a thread that ends with it, and takes along what it has cached.

    It derives from a pool only because gRPC accepts nothing else.
    """

    def submit(self, function: Any, /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        future: Future[Any] = Future()

        def run() -> None:
            _ignore_overflow()
            base.THREAD.serves_session = True
            future.set_result(function(*arguments))

        threading.Thread(target=run, name="session", daemon=True).start()
        return future


class Calls:
    """The calls in progress."""

    def __init__(
        self,
        identify: Callable[[grpc.ServicerContext], tuple[Identity, bytes]],
        engine: Engine,
        observer: Observer,
        sessions: int,
        sessions_each: int | None,
    ) -> None:
        """`identify` gives a caller's identity and `token`. The counts are the flags' limits."""
        self.refusal: errors.Error | None = None
        """Once set, what every new call and batch gets."""
        self.activity = 0
        """Grows with each call and batch."""
        self._identify, self._engine, self._observer = identify, engine, observer
        most = 2 * sessions + 128  # each session's stream, and a transfer beside it
        self._limit = limits.Limit("calls in progress", most)
        each = 2 * sessions_each + 32 if sessions_each else most
        self._limit_each = limits.Limit("calls in progress of one identity", each)
        # A call holds a thread for as long as it is open. The spare ones are there to refuse with.
        self._pool = ThreadPoolExecutor(most + 16, "rpc", _ignore_overflow)
        self._changed = threading.Condition()
        self._running: set[Rpc] = set()
        self._counts: Counter[Identity] = Counter()

    def handler(self, method: Any, serve: Callable[[Rpc, Any], Any]) -> Any:
        """A gRPC handler for a method's descriptor.

        `serve` gets the parsed request or, for a client stream, an iterator of serialized ones.
        It returns the reply, or sends its replies itself and returns None.
        """
        kind = message_factory.GetMessageClass(method.input_type)
        streaming = method.name in ("Upload", "SharedTransfer", "Session")

        def behave(request: Any, context: grpc.ServicerContext, send: Any) -> None:
            rpc = Rpc(method.name, context, send)
            began = time.monotonic()
            logs.about(method=method.name, peer=rpc.peer)
            with self._changed:
                self._running.add(rpc)
            try:
                self._admit()
                self._recognize(rpc, counts=method.name not in _RELIEF)
                # Whatever the call waits for, it stops when its caller does.
                interrupts.THREAD.check = rpc.require_active
                context.add_callback(self._engine.lock.notify)
                request = rpc.received(request)
                if method.name == "Session":
                    request = self._batches(rpc, request)
                reply = serve(rpc, request if streaming else message_from(kind, _only(request)))
                if reply is not None:
                    rpc.send(reply)
                rpc.finish()
            except grpc.RpcError as gone:  # the caller has left
                gone.__traceback__ = None  # gRPC keeps it in a cycle, with a transfer's memory
            except Exception as exception:  # noqa: BLE001 (every failure becomes a status)
                rpc.finish(self._engine.explain(exception))
            finally:
                interrupts.THREAD.check = interrupts.never
                with self._changed:
                    self._running.remove(rpc)
                    if hasattr(rpc, "identity"):
                        self._counts[rpc.identity] -= 1
                    self._changed.notify_all()
                if rpc.error is not None and rpc.heard:
                    self._observer.failed(rpc.error)
                self._observer.call_ended(method.name, rpc.reason, time.monotonic() - began)
                logs.forget()

        behave.experimental_non_blocking = True  # type: ignore[attr-defined]
        pool = _ThreadEach() if method.name == "Session" else self._pool
        behave.experimental_thread_pool = pool  # type: ignore[attr-defined]
        return grpc.stream_stream_rpc_method_handler(behave)

    def drain(self, refusal: errors.Error, seconds: float) -> None:
        """Refuse new work, let running calls finish for a while, then end those that have not."""
        self.refusal = refusal
        with self._changed:
            for rpc in self._running:
                if rpc.idle:
                    rpc.finish(refusal)
            self._changed.wait_for(lambda: not any(rpc.active for rpc in self._running), seconds)
            for rpc in self._running:
                rpc.finish(refusal)

    def running(self) -> list[Rpc]:
        """Those whose caller is known."""
        with self._changed:
            return [rpc for rpc in self._running if hasattr(rpc, "identity")]

    def _recognize(self, rpc: Rpc, *, counts: bool) -> None:
        identity, rpc.token = self._identify(rpc.context)
        logs.about(identity=identity.name)
        with self._changed:
            rpc.identity = identity
            self._counts[identity] += 1
            if counts:
                self._limit.check(
                    len(self._running), "try again, or raise --max-sessions", retry_after=0.1
                )
                self._limit_each.check(
                    self._counts[identity],
                    "try again, or raise --sessions-per-identity",
                    retry_after=0.1,
                )

    def _admit(self) -> None:
        self.activity += 1
        if self.refusal is not None:
            raise errors.reworded(self.refusal)

    def _batches(self, rpc: Rpc, messages: Iterator[bytes]) -> Iterator[bytes]:
        while True:
            rpc.idle = True
            self._admit()
            message = next(messages, None)
            rpc.idle = False
            if message is None:
                return
            self._admit()
            yield message
