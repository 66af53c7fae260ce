"""Making published functions: from a session's own, and from their files at start."""

from __future__ import annotations

import itertools
import logging
import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from tensorwire_api import errors, limits
from tensorwire_api.v1 import function_file_pb2
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.files import formats
from tensorwire_server.files.folders import function_file
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.functions import Defined
from tensorwire_server.serving import files
from tensorwire_server.serving.function import Published
from tensorwire_server.serving.variants import Variant
from tensorwire_server.sessions.definitions import Definition
from tensorwire_server.sessions.identity import Identity
from tensorwire_server.sessions.interpreter import Interpreter
from tensorwire_server.sessions.messages import read_layout, read_spec
from tensorwire_server.sessions.names import require_valid
from tensorwire_server.sessions.planner import Planner

log = logging.getLogger(__name__)


def publish(identity: Identity, state: Interpreter, request: pb.PublishFunction) -> None:
    """Answer a session's request. The caller holds the server's lock."""
    engine, catalog, name = state.failures.engine, identity.functions, request.header.name
    require_valid([name], "function")
    limits.VARIANTS.check(len(request.variants))
    engine.lock.outside(catalog.await_loading)
    catalog.require_free(name, request.replace)
    variants = []
    for each in request.variants:
        limits.FUNCTION_INPUTS.check(len(each.closed_over) + len(each.seeds))
        closed_over = [*map(state.find, each.closed_over)]
        variants.append(Variant(state.functions.find(each.function), closed_over, each.seeds[:]))
    function = Published(engine, identity.account, request.header, variants)
    engine.lock.outside(
        lambda: catalog.publish(function, persist=request.persist, replace=request.replace)
    )


def call(
    identity: Identity, name: str, arguments: dict[str, Handle], leading: list[str]
) -> tuple[pb.FunctionHeader, list[Handle]]:
    """Call a function with a session's tensors. The caller does not hold the server's lock."""
    with identity.functions.calling(name) as function:
        signature = function.signature
        signature.require_arguments(arguments)
        if [*signature.parameters][: len(leading)] != leading:
            message = "the order of the parameters has changed; expected {signature}"
            raise errors.SignatureError(message, signature=signature.text)
        ordered = [arguments[each] for each in signature.parameters]
        for parameter, x in zip(signature.parameters, ordered, strict=True):
            with signature.reading(parameter) as spec:
                signature.require_fit(spec, x.spec.dtype, x.spec.shape)
        rows = signature.rows_in([x.spec.shape for x in ordered])
        return function.header, function.call(ordered, rows, signature.results)  # type: ignore[return-value]


def restore_all(
    engine: Engine, found: Sequence[tuple[str, Path]], identity: Callable[[str], Identity]
) -> None:
    """Publish each file's function again. One that cannot be is logged, and left in place."""
    for owner, path in found:
        try:
            function = restore(engine, identity(owner), path)
        except OSError as error:
            log.error("skipped %s: %s", path, error)
        except Exception as exception:  # noqa: BLE001 (no file may stop the others)
            log.error("skipped %s: %s", path, engine.explain(exception))
        else:
            identity(owner).functions.bind(function)
            log.info("published %s again, for %s", function.signature.name, owner)


def restore(engine: Engine, identity: Identity, path: Path) -> Published:
    """The function in a file."""
    with ExitStack() as opened:
        message, members = files.open_file(path, opened)
        require_valid([name := message.header.name], "function")
        if function_file(name) != path.name:
            raise errors.InvalidValueError(
                "it holds '{name}', whose file is named {file}", name=name, file=function_file(name)
            )
        identity.functions.require_free(name, replace=False)
        limits.VARIANTS.check(len(message.variants))
        with engine.lock, ExitStack() as held:
            views = _views(engine, identity, message, members, held)
            planner, variants = Planner(engine), []
            for each in message.variants:
                limits.FUNCTION_INPUTS.check(len(each.closed_over) + len(each.seeds))
                if max(each.closed_over, default=-1) >= len(views):
                    raise errors.InvalidValueError("it closes over a tensor that it lacks")
                closed_over = [views[place] for place in each.closed_over]
                variants.append(
                    Variant(_define(engine, planner, each.parts), closed_over, each.seeds[:])
                )
            # It starts anywhere, or each restart would draw the same random values again.
            function = Published(
                engine, identity.account, message.header, variants, secrets.randbits(62)
            )
    function.persisted = True
    return function


def _views(
    engine: Engine,
    identity: Identity,
    message: function_file_pb2.FunctionFile,
    members: Sequence[formats.Member],
    held: ExitStack,
) -> list[Handle]:
    storages, views, account = [], [], identity.account
    for layout, member in zip(message.storages, members, strict=True):
        spec = read_spec(engine, layout.dtype, layout.shape, layout.device)
        files.require_holds(member, spec)
        account.charge(spec.device, spec.nbytes)  # to find out before it is read
        account.refund(spec.device, spec.nbytes)
        data = as_bytes(engine.lock.outside(member.read))
        storages.append(engine.create(account, spec, data).storage)
        held.callback(storages[-1].drop)
    for view in engine.lock.paced(message.views):
        if view.storage >= len(storages):
            raise errors.InvalidValueError("a view names a storage that the file lacks")
        spec = read_layout(engine, view.layout)
        views.append(files.view_of(storages[view.storage], spec, view.offset))
        held.callback(views[-1].storage.drop)
    return views


def _define(engine: Engine, planner: Planner, parts: Sequence[pb.FunctionPart]) -> Defined:
    turns = engine.lock.paced(itertools.repeat(None))
    definition = Definition(engine, planner, lambda _: next(turns))
    for part in parts:
        limits.BATCH_WORDS.check(len(part.code))
        if (defined := definition.read(part)) is not None:
            return defined
    raise errors.InvalidValueError("a graph lacks its last part")
