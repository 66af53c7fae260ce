"""EndSession and DeleteAllTensors: what an identity may do to itself, and an operator to anyone."""

from __future__ import annotations

import logging
from collections.abc import Collection

from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.runtime import Engine
from tensorwire_server.service.calls import Rpc
from tensorwire_server.sessions.registry import Registry

log = logging.getLogger(__name__)


class Interventions:
    """A method for each of the two RPCs."""

    def __init__(self, engine: Engine, registry: Registry, operators: Collection[str]) -> None:
        self._engine, self._registry, self._operators = engine, registry, operators

    def end_session(self, rpc: Rpc, request: pb.EndSessionRequest) -> pb.EndSessionResponse:
        """EndSession. Another's session gets the same answer as one that does not exist."""
        operator = rpc.identity.name in self._operators
        for session in (entry.session for entry in self._registry.entries()):
            if session.number == request.number and (operator or session.identity is rpc.identity):
                message = "the session and its tensors are gone: {identity} ended it"
                cause = errors.SessionLostError(message, identity=rpc.identity.name)
                self._registry.close(session, cause)
                return pb.EndSessionResponse()
        raise errors.missing(
            "session",
            "there is no session {number}"
            + ("" if operator else " of yours, and only an --operator can end another's")
            + "; `tensorwire top` lists them",
            number=request.number,
        )

    def delete_all(
        self, rpc: Rpc, request: pb.DeleteAllTensorsRequest
    ) -> pb.DeleteAllTensorsResponse:
        """DeleteAllTensors."""
        name = request.identity or rpc.identity.name
        if name != rpc.identity.name and rpc.identity.name not in self._operators:
            raise errors.PermissionDeniedError(
                "only an identity that the server names with --operator can drop another's names"
            )
        known = {each.name: each for each in self._registry.identities()}
        if name not in known:
            raise errors.not_found("identity", name, known)
        with self._engine.lock:
            deleted = known[name].names.delete_all()
        log.info("dropped all %d names of %s", deleted, name)
        return pb.DeleteAllTensorsResponse(deleted=deleted)
