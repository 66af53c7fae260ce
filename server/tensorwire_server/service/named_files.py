"""LoadFile and SaveFile: files to and from named tensors, for callers that have no session."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack

from tensorwire_api import errors, limits
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import tensor_pb2
from tensorwire_server.files import formats
from tensorwire_server.memory.fair_lock import MANY
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime import Engine
from tensorwire_server.service.calls import Rpc
from tensorwire_server.service.named import require_describable
from tensorwire_server.sessions import loading
from tensorwire_server.sessions.messages import describe_named
from tensorwire_server.sessions.names import require_valid, versions_in


class NamedFiles:
    """A method for each of the two RPCs."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, engine.lock

    def load(self, rpc: Rpc, request: pb.LoadFileRequest) -> pb.LoadFileResponse:
        """LoadFile. Other callers can use the old tensors of these names while the disk is read."""
        names, versions, given = rpc.identity.names, versions_in(request), _by_key(request)
        keys, device = [*given] if request.names else None, self._engine.device(request.device)
        known = [*given.values()] if keys or formats.suffix_of(request.path) == ".npy" else []
        require_valid(known)
        with self._lock, ExitStack() as stack:
            names.require_free(known, request.replace, versions)  # which may spare the reading
            loaded = loading.load(self._engine, rpc.identity, request.path, keys, device)
            for handle in loaded.values():
                stack.callback(handle.storage.drop)
            named = {given[key] if keys else request.name + key: x for key, x in loaded.items()}
            outputs = sorted(named)
            self._lock.outside_if(len(outputs) > MANY, _require_fit, named)
            with names.reserved(versions, outputs):
                handles = [named[name].another() for name in outputs]
                names.bind(outputs, handles, request.replace, versions)
                return pb.LoadFileResponse(tensors=self._described(outputs, handles))

    def save(self, rpc: Rpc, request: pb.SaveFileRequest) -> pb.SaveFileResponse:
        """SaveFile. The names can be bound anew, and written, while the disk is written."""
        names, given = rpc.identity.names, _by_key(request)
        if not (request.name if formats.suffix_of(request.path) == ".npy" else request.names):
            raise errors.InvalidValueError("a .npy file takes `name`, and the others take `names`")
        with self._lock, ExitStack() as stack:
            with names.reserved(given.values()):
                tensors = {key: names.find(name) for key, name in self._lock.paced(given.items())}
                require_describable([*given.values()], [each.spec for each in tensors.values()])
                described = self._described([*given.values()], [*tensors.values()])
                snapshots = loading.snapshots(self._engine, tensors, stack)
            loading.write(self._engine, rpc.identity, request.path, snapshots, request.replace)
        return pb.SaveFileResponse(tensors=described)

    def _described(self, names: list[str], handles: list[Handle]) -> list[tensor_pb2.Tensor]:
        return self._lock.outside_if(len(names) > MANY, list, map(describe_named, names, handles))


def _by_key(request: pb.LoadFileRequest | pb.SaveFileRequest) -> dict[str, str]:
    """The request's names, in the order of their keys. A lone `name` has the empty key."""
    if request.name and request.names:
        raise errors.InvalidValueError("give `name` or `names`, and not both")
    limits.FILE_ARRAYS.check(len(request.names))
    given = dict(sorted(request.names.items())) or {"": request.name}
    for key, name in given.items():
        limits.PATH_LENGTH.check(len(key))
        limits.NAME_LENGTH.check(len(name))
    return given


def _require_fit(named: Mapping[str, Handle]) -> None:
    require_valid([*named])
    require_describable([*named], [each.spec for each in named.values()])
