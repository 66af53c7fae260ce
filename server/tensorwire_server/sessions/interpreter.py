"""Applies the records of a session's batches to the session's tensors.

An op runs at once, through its plan, unless a trace starts at it: then a whole graph does.

Two kinds of thing go wrong here. An op that fails stores its error in its results, or marks what
it would have written, and the batch goes on. A record that breaks the protocol raises, which ends
the session, since the client's picture of its tensors is then wrong.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import length_hint

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import templates
from tensorwire_server.compiler import fuse
from tensorwire_server.memory.fair_lock import TURN_SECONDS
from tensorwire_server.memory.storage import Handle, Snapshot
from tensorwire_server.runtime.calls import Pacing
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.plans import ViewPlan
from tensorwire_server.sessions.collect import Scene
from tensorwire_server.sessions.control import Control, cancelled
from tensorwire_server.sessions.functions import Functions
from tensorwire_server.sessions.loops import Loops
from tensorwire_server.sessions.messages import read_spec
from tensorwire_server.sessions.planner import Planner
from tensorwire_server.sessions.profiling import Meter, Profiler
from tensorwire_server.sessions.records import ParsedTemplate, Repeats

_CONSTANT_WORDS = 3


class Interpreter:
    """One session's tensors, templates and plans. The caller holds the server's lock."""

    def __init__(self, failures: Failures, control: Control) -> None:
        self.tensors: dict[int, Handle] = {}
        self.snapshots: dict[int, Snapshot] = {}
        self.failures = failures
        self.ops = 0
        """How many ops the finished batches held."""
        self.profiler: Profiler | None = None
        pacing = Pacing(self._checkpoint, control.require_wanted)
        self.functions = Functions(failures, pacing, self._give_way)
        self._control, self._turn_ends = control, 0.0
        self._engine, self._account = failures.engine, failures.account
        self._templates: dict[int, ParsedTemplate] = {}
        self._template_bytes = self._counted = 0
        self._batch: tuple[int, list[int], Iterator[int]] | None = None
        """While one runs: the ops before it, its words, and those that have yet to be read."""
        self._forget_plans()

    def prepare(self, batch: pb.Batch) -> None:
        """Define the batch's templates. This alone needs no lock."""
        limits.BATCH_WORDS.check(len(batch.code))
        limits.BATCH_OPS.check(len(batch.constants))
        if batch.templates or batch.forget_templates:
            self._define_all(batch)

    def apply(self, batch: pb.Batch) -> None:
        """Define a prepared batch's functions, and run its records."""
        if batch.functions:
            self._define_functions(batch.functions)
        try:
            self._run(batch.code[:], iter(batch.constants))
        except StopIteration:
            raise errors.InvalidValueError(
                "batch {sequence} ends in the middle of a record", sequence=batch.sequence
            ) from None
        finally:
            self._batch = None
            self._recount()
        if self.profiler is not None:
            self.profiler.pause(add_up=batch.HasField("request"))

    def progress(self) -> tuple[int, int]:
        """How many ops have ended, and how many of this batch have not. Any thread may ask.

        It counts the batch's records afresh, so that running them pays nothing for this.
        """
        if (batch := self._batch) is None:
            return self.ops, 0
        ended, code, words = batch
        read, place, remaining = len(code) - length_hint(words), 0, 0
        while place < len(code):
            if code[place] < 0:
                place += 1
                continue
            template = self._templates.get(code[place])
            place += template.words if template else _CONSTANT_WORDS
            ended, remaining = ended + (place < read), remaining + (place >= read)
        return ended, remaining

    def profile(self, on: bool) -> Profiler | None:
        """Start a new profile or none, and give the one that this ends."""
        ended, self.profiler, self.failures.account = self.profiler, None, self._account
        if on:
            held = {each.spec.device for each in self._engine.lock.paced([*self.tensors.values()])}
            meter = Meter(self._account, {self._engine.device(None), *held})
            self.profiler, self.failures.account = Profiler(meter, self._engine.lock), meter
        return ended

    def find(self, id_: int) -> Handle:
        """The tensor with that id."""
        if id_ not in self.tensors:
            raise _no_tensor(id_)
        return self.tensors[id_]

    def require_new(self, id_: int) -> None:
        """Check that a client may bind this id."""
        if id_ <= 0:
            raise errors.InvalidValueError("tensor id {id} is not positive", id=id_)
        if id_ in self.tensors or id_ in self.snapshots or id_ in self.functions:
            raise errors.AlreadyExistsError("the session already has a tensor with id {id}", id=id_)

    def free_tensors(self) -> None:
        """Free them all. A kernel that is still running keeps its own, by its claim."""
        paced, tensors, snapshots = self._engine.lock.paced, self.tensors, self.snapshots
        for _ in paced(iter(tensors.__len__, 0)):
            tensors.popitem()[1].storage.drop()
        for _ in paced(iter(snapshots.__len__, 0)):
            snapshots.popitem()[1].drop()
        tensors.clear()  # which gives back its table
        self._recount()

    def clear(self) -> None:
        """Free everything, while no batch is running."""
        self.free_tensors()
        self.functions.clear()
        self._forget_plans()

    def _give_way(self) -> bool:
        """What `_run` does before each op, for the work that takes many ops' time."""
        lock = self._engine.lock
        if lock.waiting and time.monotonic() > self._turn_ends:
            lock.give_way()
            self._turn_ends = time.monotonic() + TURN_SECONDS
        return self._control.pending and self._control.attend()

    def _checkpoint(self) -> None:
        if self._give_way():
            raise cancelled()

    def _define_functions(self, parts: Sequence[pb.FunctionPart]) -> None:
        limits.BATCH_OPS.check(len(parts))
        for part in parts:
            if part.id not in self.functions:
                self.require_new(part.id)
            self.functions.define(part, self._planner)

    def _forget_plans(self) -> None:
        self._planner = planner = Planner(self._engine)
        scene = Scene(self.tensors, self.snapshots, self._templates, planner, self.failures)
        self._loops = Loops(scene)

    def _recount(self) -> None:
        count = len(self.tensors) + len(self.snapshots)
        self._account.tensors += count - self._counted
        self._counted = count

    def _define_all(self, batch: pb.Batch) -> None:
        limits.TEMPLATES.check(len(batch.templates))
        limits.TEMPLATE_BYTES.check(sum(each.ByteSize() for each in batch.templates))
        if batch.forget_templates:
            self._templates.clear()
            self._template_bytes = 0
        for message in batch.templates:
            self._define(ParsedTemplate(message))

    def _define(self, template: ParsedTemplate) -> None:
        old = self._templates.get(template.message.id)
        self._template_bytes += template.size - (old.size if old else 0)
        limits.TEMPLATE_BYTES.check(self._template_bytes)
        self._templates[template.message.id] = template

    def _run(self, code: list[int], constants: Iterator[pb.Contents]) -> None:
        # The hot path: everything that a small op needs is a local name, and is done in line.
        tensors, snapshots, known = self.tensors, self.snapshots, self._templates
        failures, lock, profiler = self.failures, self._engine.lock, self.profiler
        account = failures.account
        plans, loops, fusing = self._planner.by_form, self._loops, self._engine.fusion
        heads, large, control = loops.heads, fuse.LEAST_SIZE, self._control
        room = limits.TENSORS.value - (self._account.tensors - self._counted) - len(snapshots)
        words, ops_left, turn_ends = iter(code), limits.BATCH_OPS.value, 0.0
        results: Sequence[Handle]
        self._batch = self.ops, code, words
        for word in words:
            if lock.waiting and time.monotonic() > turn_ends:
                if profiler:
                    profiler.note(None, 0)
                lock.give_way()
                turn_ends = time.monotonic() + TURN_SECONDS
            if word < 0:
                handle = tensors.pop(-word, None)
                if handle is None:
                    self._free_other(-word)
                elif handle.storage.refs > 1:
                    handle.storage.refs -= 1
                else:
                    handle.storage.drop()
                continue
            ops_left -= 1
            if ops_left < 0:
                limits.BATCH_OPS.check(limits.BATCH_OPS.value + 1)
            dropping = control.pending and control.attend()
            failures.latest = None
            site = next(words)
            template = known.get(word)
            if profiler:
                profiler.note(template.op if template else "asarray", site)
            if template is None:
                if word != templates.CONSTANT:
                    raise errors.InvalidValueError("template {id} is not defined", id=word)
                self._constant(site, next(words), next(constants), len(tensors) < room)
                continue
            try:
                key, operands, sizes = template.read(template, words, tensors)
            except KeyError as unknown:
                raise _no_tensor(unknown.args[0]) from None
            if template.results == 1:
                id_ = next(words)
                if id_ <= 0 or id_ in tensors or id_ in snapshots:
                    self.require_new(id_)
            else:
                ids = self._new_ids(template.results, words) if template.results else []
            plan = plans.get(key)
            if plan is None and template.is_call:
                repeats = Repeats(code, words, template.words, ops_left)
                results = self.functions.call(
                    template, site, operands, room - len(tensors), repeats.take
                )
                ops_left -= repeats.taken
                if profiler:
                    profiler.repeated(site, repeats.taken)
                for handle in results:
                    handle.stamp = site
                tensors.update(zip([id_] if template.results == 1 else ids, results, strict=True))
                self._require_within_reason(len(tensors) - room)
                continue
            try:
                if plan is None or (sized := plan.rule(*sizes)) is None:
                    plan, sized = self._planner.find(key, operands, sizes)
                    dropping = control.pending and control.attend()  # that may have taken long
            except Exception as exception:  # noqa: BLE001 (every failure is stored)
                results = failures.store_unplanned(exception, site, template.results, operands)
                self._require_within_reason(len(tensors) - room)
            else:
                if fusing and not dropping:
                    head = heads.get((word, site)) or loops.add(word, site)
                    head.due -= 1
                    if head.traces or head.due <= 0 or sized[2] >= large:
                        start = len(code) - length_hint(words) - template.words
                        most = min(ops_left + 1, room - len(tensors))
                        if trace := loops.replay(head, plan, sized, code, start, most):
                            ops_left -= trace.ops - 1
                            if profiler:
                                profiler.was_trace(trace)
                            rest = trace.length - template.words
                            next(islice(words, rest, rest), None)
                            continue
                try:
                    if dropping and type(plan) is not ViewPlan:
                        raise cancelled()
                    if len(tensors) >= room and template.results:
                        limits.TENSORS.check(limits.TENSORS.value + template.results)
                    results = plan.run(operands, sized, account)
                except Exception as exception:  # noqa: BLE001
                    results = failures.store(exception, site, plan, sized, operands)
                    self._require_within_reason(len(tensors) - room)
            if template.results == 1:
                tensors[id_] = handle = results[0]
                if failures.latest is None:  # a failed result holds no memory, and must take little
                    handle.stamp = site
            elif ids:
                for handle in results:
                    handle.stamp = site
                tensors.update(zip(ids, results, strict=True))
        self.ops += limits.BATCH_OPS.value - ops_left

    def _free_other(self, id_: int) -> None:
        if id_ in self.snapshots:
            self.snapshots.pop(id_).drop()
        elif id_ in self.functions:
            self.functions.free(id_)
        else:
            raise _no_tensor(id_)

    def _new_ids(self, count: int, words: Iterator[int]) -> list[int]:
        ids = [next(words) for _ in range(count)]
        for id_ in ids:
            self.require_new(id_)
        if len(set(ids)) < count:
            raise errors.AlreadyExistsError("a record gives one id to two of its results")
        return ids

    @staticmethod
    def _require_within_reason(excess: int) -> None:
        """Past the limit, results hold an error. Those take memory too, so they have an end."""
        if excess > limits.TENSORS.value // 4:
            limits.TENSORS.check(limits.TENSORS.value + excess)

    def _constant(self, site: int, id_: int, contents: pb.Contents, has_room: bool) -> None:
        self.require_new(id_)
        spec = None
        try:
            spec = read_spec(self._engine, contents.dtype, contents.shape, contents.device)
            limits.INLINE_BYTES.check(spec.nbytes, "use Upload")
            if not has_room:
                limits.TENSORS.check(limits.TENSORS.value + 1)
            self.tensors[id_] = self._engine.create(self.failures.account, spec, contents.data)
            self.tensors[id_].stamp = site
        except Exception as exception:  # noqa: BLE001
            error = errors.in_op(self._engine.explain(exception), "asarray")
            self.tensors[id_] = self.failures.tensor(self.failures.new(error, site), spec)
            self._require_within_reason(len(self.tensors) - limits.TENSORS.value)


def _no_tensor(id_: int) -> errors.Error:
    return errors.NotFoundError("the session has no tensor with id {id}", id=id_)
