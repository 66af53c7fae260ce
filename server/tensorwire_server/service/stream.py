"""The RPCs that carry and close a session."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import protocol
from tensorwire_server import logs
from tensorwire_server.runtime import Engine
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.parsing import message_from
from tensorwire_server.sessions.registry import Registry


class Streams:
    """Ties sessions to the streams that carry them."""

    def __init__(self, engine: Engine, registry: Registry) -> None:
        self._engine, self._registry = engine, registry

    def session(self, rpc: Rpc, messages: Iterator[bytes]) -> None:
        """Open or resume a session, then answer its batches until the stream ends."""
        first = message_from(pb.SessionRequest, next(messages, b""))
        if not first.HasField("open"):
            raise errors.InvalidValueError("a session's stream starts with `open`")
        version = protocol.agree(first.open.protocol_version)
        fence = rpc.finish
        session = self._registry.attach(
            rpc.identity, first.open.session, fence, rpc.peer, rpc.token
        )
        logs.about(session=session.number)
        # Not in a `finally`: the grace period starts when the client goes, even in a long batch.
        if not rpc.context.add_callback(partial(self._registry.detach, session, fence)):
            self._registry.detach(session, fence)
        opened = pb.Opened(
            protocol_version=version,
            session=session.id,
            devices=list(self._engine.devices),
            grace_seconds=self._registry.grace,
            functions=True,
            cancel=True,
            publishing=True,
            profiling=True,
            shared_updates=True,
            reports=True,
        )
        rpc.send(pb.SessionResponse(opened=opened))
        for message in messages:
            if not rpc.active:
                return
            try:
                request = message_from(pb.SessionRequest, message)
                protocol.require_known(request)
                if not request.HasField("batch"):
                    raise errors.InvalidValueError("after `open`, every message is a batch")
                reply = session.apply(request.batch)
            except Exception:
                if rpc.active:  # a fenced stream's stale batch says nothing about the session
                    self._registry.close(session)
                raise
            rpc.send(reply)

    def close(
        self, rpc: Rpc, request: service_pb2.CloseSessionRequest
    ) -> service_pb2.CloseSessionResponse:
        """Free a session now."""
        self._registry.close(self._registry.find(rpc.identity, request.session))
        return service_pb2.CloseSessionResponse()

    def cancel(
        self, rpc: Rpc, request: service_pb2.CancelSessionRequest
    ) -> service_pb2.CancelSessionResponse:
        """Have a session drop its work. This never waits for the server's lock."""
        self._registry.find(rpc.identity, request.session).control.cancel(asked=request.number)
        return service_pb2.CancelSessionResponse()

    def report_queue(
        self, rpc: Rpc, request: service_pb2.ReportQueueRequest
    ) -> service_pb2.ReportQueueResponse:
        """Note how far a client has got. This never waits for the server's lock."""
        self._registry.find(rpc.identity, request.session).client_ops = request.ops
        return service_pb2.ReportQueueResponse()
