"""Applies the records of a session's batches to the session's tensors.

Two kinds of thing go wrong here. An op that fails stores its error in its results, or marks what
it would have written, and the batch goes on. A record that breaks the protocol raises, which ends
the session, since the client's picture of its tensors is then wrong.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import length_hint
from typing import Any

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import templates
from tensorwire_server.executor import Engine, Plan
from tensorwire_server.executor.backlog import Backlog, Cause
from tensorwire_server.executor.plans import ViewPlan
from tensorwire_server.fusion.chain import Chain
from tensorwire_server.memory.accounts import SPARES, Account
from tensorwire_server.memory.storage import Failure, Handle, Snapshot, Storage, StoredError
from tensorwire_server.sessions.messages import read_spec
from tensorwire_server.sessions.records import Key, Template
from tensorwire_server.sessions.replay import Loops, Scene

_PLAN_WORDS = 50_000  # the plan cache is emptied when its keys and results add up to this
_UNREPORTED = 1024
_SPARE_BYTES = 16 * limits.KIB  # during a backlog, which may need a spare after its refund
_TURN_SECONDS = 0.001


class Interpreter:
    """One session's tensors, templates and plans. The caller holds the server's lock."""

    def __init__(self, engine: Engine, account: Account, session: str) -> None:
        self.tensors: dict[int, Handle] = {}
        self.snapshots: dict[int, Snapshot] = {}
        self.unreported: dict[Failure, None] = {}
        """Stored errors that no reply has carried yet, oldest first."""
        self.outcome: Failure | None = None
        """The failure of the latest op, if it failed."""
        self.held_up: Callable[[], None] | None = None
        """If set, called before the next op. It may wait, or raise to abandon the batch."""
        self.ops = 0
        """How many ops the finished batches held."""
        self.on_failure: Callable[[errors.Error], None] = lambda _: None
        """Called with each error as it is first stored."""
        self._engine, self._account, self._session = engine, account, session
        self._templates: dict[int, Template] = {}
        self._template_bytes = 0
        self._plans: dict[Key, Plan] = {}
        self._plan_words = 0
        self._counted = 0
        self._chain = Chain(engine.turns, account, self._store_deferred)
        self._backlog = Backlog(engine.turns, account, self._store_deferred)
        self._latest: Cause | None = None
        scene = self.tensors, self.snapshots, self._templates, self._plans, account
        self._loops = Loops(Scene(*scene, self._backlog, self._store_deferred))

    def apply(self, batch: pb.Batch) -> None:
        """Define the batch's templates and run its records."""
        code, constants = batch.code, batch.constants
        limits.BATCH_WORDS.check(len(code))
        limits.BATCH_OPS.check(len(constants))
        if batch.templates or batch.forget_templates:
            self._define_all(batch)
        self._account.drop_spares(room=SPARES)
        self._loops.looked_to = 0
        try:
            self._run(code[:], iter(constants))
            self._flush()
        except BaseException as error:
            self._chain.abandon()
            self._backlog.flush()
            if isinstance(error, StopIteration):
                raise errors.InvalidValueError(
                    "batch {sequence} ends in the middle of a record", sequence=batch.sequence
                ) from None
            raise
        finally:
            self._account.drop_spares(room=0)
            self._recount()

    def wait_for_backlog(self) -> None:
        """What any thread but the batch's own must do before it uses a tensor."""
        self._engine.turns.wait_until(lambda: not self._backlog.launches)

    def find(self, id_: int) -> Handle:
        """The tensor with that id."""
        if id_ not in self.tensors:
            raise _no_tensor(id_)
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
        self._loops.clear()
        self._recount()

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
            self._loops.clear()
        for message in batch.templates:
            self._define(Template(message))

    def _define(self, template: Template) -> None:
        old = self._templates.get(template.message.id)
        if old is not None:
            self._loops.clear()
        self._template_bytes += template.size - (old.size if old else 0)
        limits.TEMPLATE_BYTES.check(self._template_bytes)
        self._templates[template.message.id] = template

    def _run(self, code: list[int], constants: Iterator[pb.Contents]) -> None:
        # The hot path: everything that a small op needs is a local name, and is done in line.
        tensors, snapshots, known, plans = (
            self.tensors,
            self.snapshots,
            self._templates,
            self._plans,
        )
        account, turns = self._account, self._engine.turns
        spares, waiting, turn_ends = account.spares, turns.waiting, 0.0
        room = limits.TENSORS.value - (account.tensors - self._counted) - len(snapshots)
        ops_left, deferred = limits.BATCH_OPS.value, self._chain.held
        backlog, put_off = self._backlog, self._backlog.launches
        words, heads, fusing = iter(code), self._loops.heads, self._engine.fusion
        for word in words:
            if word < 0:
                handle = tensors.pop(-word, None)
                if handle is None:
                    self._free_snapshot(-word)
                    continue
                storage = handle.storage
                if storage.refs > 1:
                    storage.refs -= 1
                elif (
                    (wanted := spares.get(handle.spec)) is not None
                    and account.spare_room
                    and handle.offset is None
                    and storage.home is handle.spec.device
                    and len(storage.buffers) == 1
                    and not (put_off and storage.spec.nbytes > _SPARE_BYTES)
                ):
                    wanted.append(handle)
                    account.spare_room -= 1
                else:
                    if put_off:
                        backlog.before_freeing(storage.spec.nbytes)
                    storage.drop()
                continue
            ops_left -= 1
            if ops_left < 0:
                limits.BATCH_OPS.check(limits.BATCH_OPS.value + 1)
            if waiting and time.monotonic() > turn_ends:
                self._flush()
                turns.give_way()
                turn_ends = time.monotonic() + _TURN_SECONDS
            if (held_up := self.held_up) is not None:
                self._flush()
                held_up()
            self.outcome = plan = None
            site = next(words)
            template = known.get(word)
            if template is None:
                if word != templates.CONSTANT:
                    raise errors.InvalidValueError("template {id} is not defined", id=word)
                self._constant(site, next(words), next(constants), len(tensors) < room)
                continue
            try:
                key, operands = template.read(template, words, tensors)
            except KeyError as unknown:
                raise _no_tensor(unknown.args[0]) from None
            if template.results == 1:
                id_ = next(words)
                if id_ <= 0 or id_ in tensors or id_ in snapshots:
                    self.require_new(id_)
            else:
                ids = self._new_ids(template.results, words)
            try:
                plan = plans.get(key)
                if plan is None:
                    plan = self._plan(template, key, operands)
                elif fusing and not deferred:
                    head = heads.get((plan, site)) or self._loops.add(plan, site)
                    head.due -= 1
                    if head.stretches or head.due <= 0:
                        start = len(code) - length_hint(words) - template.words
                        most = min(ops_left + 1, room - len(tensors))
                        self._latest = cause = site, None
                        if stretch := self._loops.replay(head, cause, code, start, most):
                            ops_left -= stretch.ops - 1
                            rest = stretch.length - template.words
                            next(islice(words, rest, rest), None)
                            continue
                if len(tensors) >= room and template.results:
                    limits.TENSORS.check(limits.TENSORS.value + template.results)
                if deferred or plan.recipe:
                    results = self._run_beside_chain(plan, operands, site)
                elif put_off or (plan.large and fusing):
                    self._latest = latest = site, plan
                    results = backlog.run(latest, operands)
                else:
                    results = plan.run(operands, account)
            except Exception as exception:  # noqa: BLE001 (every failure is stored)
                self._flush()
                self.outcome = self._failure_of(exception, site, plan, operands)
                results = self._store(self.outcome, template, plan, operands)
                self._require_within_reason(len(tensors) - room)
            if template.results == 1:
                tensors[id_] = results[0]
            elif ids:
                tensors.update(zip(ids, results, strict=True))
        self.ops += limits.BATCH_OPS.value - ops_left

    def _run_beside_chain(self, plan: Plan, operands: Sequence[Any], site: int) -> Sequence[Handle]:
        """Add an op to the chain; or run it, after the chain if that could make a difference."""
        chain = self._chain
        self._latest = site, plan
        self._backlog.flush()
        if plan.recipe is not None:
            results = chain.add(plan.recipe, operands, plan.run, self._latest)
            if results is not None:
                return results
        elif type(plan) is not ViewPlan:
            if not (plan.trifling and chain.is_apart_from(operands, plan.device)):
                chain.flush()
        return plan.run(operands, self._account)

    def _flush(self) -> None:
        self._backlog.flush()
        self._chain.flush()

    def _store_deferred(self, exception: Exception, op: Cause, storages: Sequence[Storage]) -> None:
        failure = self._failure_of(exception, *op, ())
        for storage in storages:
            storage.mark(storage.failure or failure)
        if op is self._latest:
            self.outcome = failure

    def _free_snapshot(self, id_: int) -> None:
        if id_ not in self.snapshots:
            raise _no_tensor(id_)
        self.snapshots.pop(id_).drop()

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

    def _plan(self, template: Template, key: Key, operands: Sequence[Any]) -> Plan:
        op = self._engine.op(template.message.op)
        call = op.infer(template.arguments(key, operands))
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
            self._loops.clear()
            self._plan_words = 0
        self._plans[key] = plan
        return plan

    def _constant(self, site: int, id_: int, contents: pb.Contents, has_room: bool) -> None:
        self.require_new(id_)
        self._latest = None
        if any(length != 1 for length in contents.shape):  # but a NumPy scalar can pass
            self._flush()
        spec = None
        try:
            spec = read_spec(self._engine, contents.dtype, contents.shape, contents.device)
            limits.INLINE_BYTES.check(spec.nbytes, "use Upload")
            if not has_room:
                limits.TENSORS.check(limits.TENSORS.value + 1)
            self.tensors[id_] = self._engine.create(self._account, spec, contents.data)
        except Exception as exception:  # noqa: BLE001
            self._flush()  # so that errors are reported in their order
            error = errors.in_op(self._engine.explain(exception), "asarray")
            self.outcome = self._new_failure(error, site)
            self.tensors[id_] = self.failed(self.outcome, spec)
            self._require_within_reason(len(self.tensors) - limits.TENSORS.value)

    def _failure_of(
        self, exception: Exception, site: int, plan: Plan | None, operands: Sequence[Any]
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
        self, failure: Failure, template: Template, plan: Plan | None, operands: Sequence[Any]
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
        self.on_failure(error)
        if len(self.unreported) < _UNREPORTED:
            self.unreported[failure] = None
        return failure


def _no_tensor(id_: int) -> errors.Error:
    return errors.NotFoundError("the session has no tensor with id {id}", id=id_)
