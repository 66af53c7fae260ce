"""Applies the records of a session's batches to the session's tensors.

Two kinds of thing go wrong here. An op that fails stores its error in its results, or marks what
it would have written, and the batch goes on. A record that breaks the protocol raises, which ends
the session, since the client's picture of its tensors is then wrong.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorwire_api import dtypes, errors, limits, templates
from tensorwire_api.spec import Scalar, Tensor, int_class
from tensorwire_api.templates import word_to_float
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.executor import Engine, Plan
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Failure, Handle, Snapshot, Storage, StoredError
from tensorwire_server.sessions.messages import read_spec

_TENSOR, _BOOL, _INT, _FLOAT = pb.HOLE_TENSOR, pb.HOLE_BOOL, pb.HOLE_INT, pb.HOLE_FLOAT
_BOUND = pb.HOLE_BOUND
_PLAN_WORDS = 50_000  # the plan cache is emptied when its keys and results add up to this
_UNREPORTED = 1024
_TURN_SECONDS = 0.001


class _Template:
    """A template, with its holes listed so that a record can be read without walking it."""

    __slots__ = ("holes", "message", "results", "size")

    def __init__(self, message: pb.Template) -> None:
        if message.id == templates.CONSTANT:
            raise errors.InvalidValueError("template ids start at 1")
        limits.TEMPLATES.check(message.id)
        limits.RESULTS.check(message.results)
        serialized = message.SerializeToString()
        self.message = pb.Template.FromString(serialized)  # a part would keep its whole batch alive
        self.size = len(serialized)
        self.results = message.results
        self.holes: list[int] = []
        templates.decode(message, self.holes.append)


class Interpreter:
    """One session's tensors, templates and plans. The caller holds the server's lock."""

    def __init__(self, engine: Engine, account: Account, session: str) -> None:
        self.tensors: dict[int, Handle] = {}
        self.snapshots: dict[int, Snapshot] = {}
        self.unreported: dict[Failure, None] = {}
        """Stored errors that no reply has carried yet, oldest first."""
        self.outcome: Failure | None = None
        """The failure of the latest op, if it failed."""
        self.stopped = False
        """Set to abandon the batch that is running."""
        self._engine, self._account, self._session = engine, account, session
        self._templates: dict[int, _Template] = {}
        self._template_bytes = 0
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._plan_words = 0
        self._counted = 0

    def apply(self, batch: pb.Batch) -> None:
        """Define the batch's templates and run its records."""
        limits.BATCH_WORDS.check(len(batch.code))
        limits.TEMPLATES.check(len(batch.templates))
        if batch.forget_templates:
            self._templates, self._template_bytes = {}, 0
        for message in batch.templates:
            self._define(_Template(message))
        try:
            self._run(iter(batch.code[:]), iter(batch.constants))
        except StopIteration:
            raise errors.InvalidValueError(
                "batch {sequence} ends in the middle of a record", sequence=batch.sequence
            ) from None
        finally:
            self._recount()

    def find(self, id_: int) -> Handle:
        """The tensor with that id."""
        if id_ not in self.tensors:
            raise errors.NotFoundError("the session has no tensor with id {id}", id=id_)
        return self.tensors[id_]

    def require_new(self, id_: int) -> None:
        """Check that a client may bind this id."""
        if id_ <= 0:
            raise errors.InvalidValueError("tensor id {id} is not positive", id=id_)
        if id_ in self.tensors or id_ in self.snapshots:
            raise errors.AlreadyExistsError("the session already has a tensor with id {id}", id=id_)

    def failed(self, failure: Failure, spec: Tensor | None = None) -> Handle:
        """A tensor that holds an error instead of data."""
        if spec is None:
            spec = self._engine.intern(Tensor((0,), dtypes.float64), self._engine.device(None))
        storage = Storage(spec, self._account)
        storage.mark(failure)
        return Handle(storage, spec)

    def clear(self) -> None:
        """Free everything."""
        while self.tensors:
            self.tensors.popitem()[1].storage.drop()
        while self.snapshots:
            self.snapshots.popitem()[1].drop()
        self._plans.clear()
        self._recount()

    def _recount(self) -> None:
        count = len(self.tensors) + len(self.snapshots)
        self._account.tensors += count - self._counted
        self._counted = count

    def _define(self, template: _Template) -> None:
        old = self._templates.get(template.message.id)
        self._template_bytes += template.size - (old.size if old else 0)
        limits.TEMPLATE_BYTES.check(self._template_bytes)
        self._templates[template.message.id] = template

    def _run(self, words: Iterator[int], constants: Iterator[pb.Contents]) -> None:
        # The hot path: everything that a small op needs is a local name, and is done in line.
        take, tensors, snapshots = words.__next__, self.tensors, self.snapshots
        account, known, plans = self._account, self._templates, self._plans
        turns = self._engine.turns
        waiting, turn_ends = turns.waiting, 0.0
        room = limits.TENSORS.value - (account.tensors - self._counted) - len(snapshots)
        ops_left = limits.BATCH_OPS.value
        for word in words:
            if word < 0:
                if -word in snapshots:
                    snapshots.pop(-word).drop()
                else:
                    (tensors.pop(-word, None) or self.find(-word)).storage.drop()
                continue
            ops_left -= 1
            if ops_left < 0:
                limits.BATCH_OPS.check(limits.BATCH_OPS.value + 1)
            if waiting and time.monotonic() > turn_ends:
                turns.give_way()
                turn_ends = time.monotonic() + _TURN_SECONDS
            if self.stopped:
                return
            self.outcome = None
            site = take()
            template = known.get(word)
            if template is None:
                if word != templates.CONSTANT:
                    raise errors.InvalidValueError("template {id} is not defined", id=word)
                self._constant(site, take(), next(constants), len(tensors) < room)
                continue

            key: list[Any] = [template]
            operands: list[Any] = []
            for hole in template.holes:
                value = take()
                if hole == _TENSOR:
                    handle = tensors.get(value) or self.find(value)
                    operands.append(handle)
                    key.append(handle.spec)
                elif hole == _BOUND:
                    key.append(value)
                elif hole == _FLOAT:
                    operands.append(word_to_float(value))
                elif hole == _INT:
                    operands.append(value)
                    key.append(int_class(value))
                else:
                    operands.append(_rare_scalar(hole, value, take))
            if template.results == 1:
                ids: Sequence[int] = (take(),)
                if ids[0] <= 0 or ids[0] in tensors or ids[0] in snapshots:
                    self.require_new(ids[0])
            else:
                ids = self._new_ids(template.results, take)

            plan = None
            try:
                plan = plans.get(tuple(key)) or self._plan(template, key, operands)
                if len(tensors) >= room and ids:
                    limits.TENSORS.check(limits.TENSORS.value + len(ids))
                results = plan.run(operands, account)
            except Exception as exception:  # noqa: BLE001 (every failure is stored)
                self.outcome = self._failure_of(exception, site, plan, operands)
                results = self._store(self.outcome, template, plan, operands)
                self._require_within_reason(len(tensors) - room)
            if len(ids) == 1:
                tensors[ids[0]] = results[0]
            else:
                tensors.update(zip(ids, results, strict=True))

    def _new_ids(self, count: int, take: Callable[[], int]) -> list[int]:
        ids = [take() for _ in range(count)]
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

    def _plan(self, template: _Template, key: list[Any], operands: list[Any]) -> Plan:
        keyed, slots = iter(key[1:]), iter(enumerate(operands))

        def fill(hole: int) -> Any:
            keyed_value = next(keyed) if hole in (_TENSOR, _INT, _BOUND) else None
            if hole == _BOUND:
                return keyed_value
            slot, value = next(slots)
            return value.spec.in_slot(slot) if hole == _TENSOR else Scalar(value, slot)

        op = self._engine.op(template.message.op)
        call = op.infer(templates.decode(template.message, fill))
        if len(call.results) != template.results:
            raise errors.SignatureError(
                "{op}: gives {results} results, and the template has {given}",
                op=op.name,
                results=len(call.results),
                given=template.results,
            )
        plan = self._engine.plan(call)
        self._plan_words += len(key) + len(operands) + template.results + template.size // 8 + 8
        if self._plan_words > _PLAN_WORDS:
            self._plans.clear()
            self._plan_words = 0
        self._plans[tuple(key)] = plan
        return plan

    def _constant(self, site: int, id_: int, contents: pb.Contents, has_room: bool) -> None:
        self.require_new(id_)
        spec = None
        try:
            spec = read_spec(self._engine, contents.dtype, contents.shape, contents.device)
            limits.INLINE_BYTES.check(spec.nbytes, "use Upload")
            if not has_room:
                limits.TENSORS.check(limits.TENSORS.value + 1)
            self.tensors[id_] = self._engine.create(self._account, spec, contents.data)
        except Exception as exception:  # noqa: BLE001
            error = errors.in_op(self._engine.explain(exception), "asarray")
            self.outcome = self._new_failure(error, site)
            self.tensors[id_] = self.failed(self.outcome, spec)
            self._require_within_reason(len(self.tensors) - limits.TENSORS.value)

    def _failure_of(
        self, exception: Exception, site: int, plan: Plan | None, operands: list[Any]
    ) -> Failure:
        inherited = exception.failure if isinstance(exception, StoredError) else None
        if plan is None:
            # A result that failed with no plan has a made-up spec, which later checks trip over.
            held = (each.storage.failure for each in operands if type(each) is Handle)
            inherited = next(filter(None, held), None)
        if inherited is None:
            op = None if plan is None else plan.call.op
            return self._new_failure(self._engine.explain(exception, op), site)
        if inherited.session != self._session:  # news to this session, which must hear of it too
            return self._new_failure(inherited.error, site)
        return inherited

    def _store(
        self, failure: Failure, template: _Template, plan: Plan | None, operands: list[Any]
    ) -> list[Handle]:
        """Put an op's failure where its effects would have been."""
        if plan is None:
            return [self.failed(failure) for _ in range(template.results)]
        if plan.written is not None:
            storage = operands[plan.written].storage
            storage.mark(storage.failure or failure)
        return [self.failed(failure, spec) for spec in plan.specs]

    def _new_failure(self, error: errors.Error, site: int) -> Failure:
        failure = Failure(error, self._session, site)
        if len(self.unreported) < _UNREPORTED:
            self.unreported[failure] = None
        return failure


def _rare_scalar(hole: int, word: int, take: Callable[[], int]) -> bool | complex:
    return bool(word) if hole == _BOOL else complex(word_to_float(word), word_to_float(take()))
