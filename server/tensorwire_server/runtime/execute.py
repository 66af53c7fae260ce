"""Runs a compiled graph: checks its sizes, claims, charges, launches, and stores failures.

Exclusion: a run is atomic, as one op is. A small one holds the server's lock throughout, and a
large one runs outside it, under a claim on every storage that it uses.

Failure: all that can be refused is refused before the first launch, with nothing changed. If a
launch fails, the values that are alive become tensors, and the reference evaluator does the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire_api.errors import AllocationError, CancelledError
from tensorwire_api.graph import Value
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_server.compiler import Compiled
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime.evaluate import evaluate
from tensorwire_server.runtime.failures import Failures

_Outcome = tuple[dict[Value, Handle], tuple[range, Exception] | None]


def execute(
    compiled: Compiled,
    inputs: Sequence[Handle],
    storages: Sequence[Storage],
    numbers: Sequence[Any],
    failures: Failures,
) -> list[Handle] | None:
    """The graph's outputs, given its inputs, a storage for each buffer, and its parameters.

    The caller holds the lock, and keeps its handles, although dead storages are left empty. With
    None nothing has changed, and the ops must be run singly, which also finds any error.
    """
    if (sized := compiled.size([*inputs, *storages], numbers)) is None:
        return None
    (cells, work, peak), device = sized, compiled.device
    owners = dict(zip(compiled.buffers, storages))  # noqa: B905
    if any(len(owners[each].buffers) != 1 for each in compiled.graph.dead):
        return None
    large = work > SMALL_WORK
    if not large and all(storage.home is device for storage in storages):
        outcome = _launch(compiled, cells, peak, owners, failures, large)
    else:
        changed = [
            owners[each] for each in (*compiled.written, *compiled.graph.dead) if each in owners
        ]
        try:
            with Claim(failures.engine.lock, inputs, *changed):
                if any(each.failure or not each.current & device.bit for each in storages):
                    return None
                if any(each.pins or each.current != device.bit for each in changed):
                    return None
                outcome = _launch(compiled, cells, peak, owners, failures, large)
        except CancelledError:  # while it waited for its claim
            return None
    if outcome is None:
        return None
    (tensors, failed), failures.latest = outcome, None
    if failed is None:
        return [*tensors.values()]
    given = dict(zip(compiled.graph.parameters, numbers, strict=True))
    return evaluate(compiled.graph, tensors, given, failures, failed[0].start, failed)


def _launch(
    compiled: Compiled,
    cells: list[Any],
    peak: int,
    owners: dict[Value, Storage],
    failures: Failures,
    large: bool,
) -> _Outcome | None:
    """Tensors for the values that are alive when the launches end, and the failure if any."""
    device, account, engine = compiled.device, failures.account, failures.engine
    try:
        account.charge(device, peak)
    except AllocationError:
        return None
    arrays, unowned = [storage.buffers[device] for storage in owners.values()], peak
    for buffer in compiled.graph.dead:
        storage = owners.pop(buffer)
        storage.give_up_buffer()
        unowned += storage.spec.nbytes
    tensors = {}
    try:
        launch = compiled.launch
        failed = engine.lock.outside(launch, cells, arrays) if large else launch(cells, arrays)
        for value in compiled.outputs if failed is None else compiled.alive_at(failed[0].start):
            placed = compiled.aliases.get(value, value)
            buffer, (spec, offset) = placed.buffer, compiled.place(placed, cells)
            if buffer not in owners:
                whole = spec if placed is buffer else compiled.place(buffer, cells)[0]
                whole = whole if whole.kind is not None else engine.intern(whole, device)
                owners[buffer] = Storage(whole, account, compiled.array(buffer, cells))
                unowned -= whole.nbytes
            spec = spec if placed is value else engine.intern(spec, device)
            tensors[value] = Handle(owners[buffer], spec, offset if placed.base else None)
    finally:
        cells.clear()  # which a failure's traceback would otherwise keep
        account.refund(device, unowned)
    return tensors, failed
