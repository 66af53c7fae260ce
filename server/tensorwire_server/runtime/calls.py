"""Calls a function through its compiled form, which is made at the first call.

Exclusion: a small call holds the server's lock throughout. Any other runs outside it, under a claim
on every argument. A loop gives that up every few milliseconds, between two rounds, so it keeps
nobody waiting.

Memory: the results and all working memory are charged before anything runs.
"""

from __future__ import annotations

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from tensorwire_api import errors
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_server import interrupts
from tensorwire_server.backends.base import THREAD
from tensorwire_server.compiler.codegen.frames import Frame, NodeError
from tensorwire_server.compiler.functions import CompiledFunction
from tensorwire_server.compiler.nests import Placement, UncompilableError
from tensorwire_server.compiler.nests.ir import Access, overlap
from tensorwire_server.memory.accounts import reserved
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Failure, Handle, Storage
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.functions import Defined, fail_call

log = logging.getLogger(__name__)

_MOST_VARIANTS = 4  # ways to overlap that are compiled; calls in yet another are evaluated
_REPEATED_WORK = 2**21  # element steps, which is about a millisecond
_MOST_COMPARED = 16  # arguments in one storage; more are all taken to overlap


class Pacing(NamedTuple):
    """How a long call keeps in touch with its session."""

    checkpoint: Callable[[], None]
    """Needs the lock, and no claim. It lets others have a turn, and may wait or raise."""
    require_wanted: Callable[[], None]
    """Raises if the session has ended, or the call has been cancelled. It needs no lock."""


def compiled_for(
    defined: Defined, inputs: Sequence[Handle], failures: Failures, pacing: Pacing
) -> CompiledFunction | str:
    """The function as compiled for these arguments, or else the reason why it is not."""
    engine, variants = failures.engine, defined.variants
    if not engine.fusion:
        return "the server runs with --no-fusion"
    placements = _placements(defined, inputs) if defined.written and len(inputs) > 1 else ()
    if placements not in variants:
        if placements and len(variants) >= _MOST_VARIANTS:
            return "its arguments have overlapped in too many ways"
        every = placements or [(n, 0) for n in range(len(inputs))]
        variants[placements] = engine.lock.outside(_compile, defined, every, pacing)
    found: CompiledFunction | str = variants[placements]
    return found


def _compile(
    defined: Defined, placements: Sequence[Placement], pacing: Pacing
) -> CompiledFunction | str:
    function = defined.function
    devices = [x.spec.device for x in function.inputs] + [x.device for x in defined.plans.values()]
    if not devices:
        return "it does nothing"
    try:
        return CompiledFunction(function, placements, devices[0], pacing.require_wanted)
    except UncompilableError as reason:
        return str(reason)
    except (errors.SessionLostError, errors.CancelledError):
        raise
    except Exception:
        log.exception("a function did not compile, so its ops run singly")
        return "the compiler failed, as the server's log shows"


def _placements(defined: Defined, inputs: Sequence[Handle]) -> tuple[Placement, ...]:
    """Nothing if no argument that is written overlaps another."""
    if len({each.storage for each in inputs}) == len(inputs):
        return ()
    sharing: dict[Storage, list[int]] = defaultdict(list)
    for n, each in enumerate(inputs):
        sharing[each.storage].append(n)

    def meet(*both: Handle) -> bool:
        parts = [
            (Access(None, x.offset or 0, x.spec.strides, x.spec.dtype), x.spec.shape) for x in both
        ]
        return overlap(*parts[0], *parts[1])

    found: dict[int, Placement] = {}
    for written in defined.written:
        members = sharing[inputs[written].storage]
        if written not in found and (
            len(members) > _MOST_COMPARED
            or any(n != written and meet(inputs[n], inputs[written]) for n in members)
        ):
            origin = inputs[members[0]].offset or 0
            found.update((n, (members[0], (inputs[n].offset or 0) - origin)) for n in members)
    return tuple(found.get(n, (n, 0)) for n in range(len(inputs))) if found else ()


def call_compiled(
    defined: Defined,
    inputs: Sequence[Handle],
    generators: list[tuple[int, int]],
    failures: Failures,
    site: int,
    pacing: Pacing,
    repeats: Callable[[int], int],
) -> list[Handle] | None:
    """The results of a call, which hold its error if it fails. The caller holds the lock.

    With None nothing has changed, and the call is left to the reference evaluator.

    A loop that steps arrays in place makes the same call again and again, and those share all that
    comes before the launches. `repeats` takes up to so many such calls, and says how many it took.
    """
    compiled = compiled_for(defined, inputs, failures, pacing)
    if isinstance(compiled, str):
        return None
    device, account = compiled.device, failures.account
    at_home = all([each.storage.home is device for each in inputs])  # noqa: C419 (quicker)
    if not at_home and not all(each.storage.current for each in inputs):
        return None  # an uninitialized argument, which only the evaluator can let a write fill
    held, started = 0, False
    try:
        account.charge(device, compiled.charge)
        held = compiled.charge
        arrays = [device.empty(compiled.arena), *inputs, *map(device.empty, compiled.new)]
        origins = [0, *[each.offset or 0 for each in inputs], *[0] * len(compiled.new)]
        frame = Frame(device, arrays, origins, generators)
        pauses = compiled.executable.run(frame)
        more = 0 if compiled.outputs else repeats(int(_REPEATED_WORK / compiled.work))
        started = True
        if more:
            frames = (Frame(device, arrays, origins, generators) for _ in range(more))
            pauses = chain(pauses, chain.from_iterable(map(compiled.executable.run, frames)))
        if at_home and compiled.work * (1 + more) <= SMALL_WORK:
            arrays[1 : 1 + len(inputs)] = [each.storage.buffers[device] for each in inputs]
            compiled.advance(pauses, interrupts.never)
        else:
            while not _advance_claimed(defined, compiled, inputs, frame, pauses, failures, pacing):
                pacing.checkpoint()
        results = _results(defined, compiled, inputs, frame, failures)
        held = compiled.working_memory  # the rest now belongs to the results' storages
    except NodeError as failed:
        return fail_call(defined, inputs, failures, failed.cause, failed.node)
    except Exception as exception:  # noqa: BLE001 (every failure is stored)
        return fail_call(defined, inputs, failures, exception, site=site, started=started)
    finally:
        account.refund(device, held)
    return results


def _advance_claimed(
    defined: Defined,
    compiled: CompiledFunction,
    inputs: Sequence[Handle],
    frame: Frame,
    pauses: Iterator[bool],
    failures: Failures,
    pacing: Pacing,
) -> bool:
    """Run up to the next pause between two rounds of a loop. True if the call has ended."""
    device, lock, copies = compiled.device, failures.engine.lock, failures.engine.copies
    THREAD.reserve = partial(reserved, lock, failures.account, device)
    written = {inputs[place].storage: None for place in defined.written}
    with Claim(lock, inputs, *written), contextlib.ExitStack() as writing:
        for each in inputs:
            each.storage.check()
            copies.make_current(each.storage, device)
        buffers = {
            x: writing.enter_context(copies.writing(x, device, whole=False)) for x in written
        }
        for slot, each in enumerate(inputs, 1):
            frame.arrays[slot] = buffers.get(each.storage, each.storage.buffers[device])
        try:
            try:
                return bool(lock.outside(compiled.advance, pauses, pacing.require_wanted))
            finally:
                writing.close()  # as after a success: whatever has been written is there to stay
        except errors.SessionLostError:
            halfway = errors.CancelledError("jit: the session that was writing this ended part-way")
            for storage in written:
                storage.fail_write(
                    Failure(halfway, failures.session, 0, 0, failures.session_number)
                )
            raise


def _results(
    defined: Defined,
    compiled: CompiledFunction,
    inputs: Sequence[Handle],
    frame: Frame,
    failures: Failures,
) -> list[Handle]:
    if not compiled.outputs:
        return []
    offsets = [*map(frame.offset, compiled.outputs)]
    storages: list[Any] = [None, *[each.storage for each in inputs]]
    for spec, array in zip(compiled.new, frame.arrays[len(storages) :], strict=True):
        storages.append(Storage(spec, failures.account, array))
    results = []
    for value, x, offset in zip(defined.function.outputs, compiled.outputs, offsets, strict=True):
        storage = storages[x.buffer.slot]  # type: ignore[union-attr]
        whole = not offset and value.spec is storage.spec
        results.append(Handle(storage, value.spec, None if whole else offset))
    return results
