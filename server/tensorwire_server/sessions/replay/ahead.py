"""Reads a batch's records ahead of the interpreter, for as long as they could be replayed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.backends.base import Device
from tensorwire_server.executor.assign_plan import AssignPlan
from tensorwire_server.executor.backlog import Backlog, Fail, Load
from tensorwire_server.executor.launches import Number, Step, Value
from tensorwire_server.executor.plans import Plan, ViewPlan
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle, Snapshot, Storage
from tensorwire_server.sessions.records import Key, Template

_ENOUGH_OPS, _MOST_OPS = 48, 128
_MOST_WORDS = 2048


@dataclass(slots=True)
class Scene:
    """What replaying needs of a session."""

    tensors: dict[int, Handle]
    snapshots: dict[int, Snapshot]
    templates: dict[int, Template]
    plans: dict[Key, Plan]
    account: Account
    backlog: Backlog
    fail: Fail


@dataclass(eq=False, slots=True)
class Name:
    """An id that the records mention."""

    value: Value
    handle: Handle | None
    """Its tensor, if it had one before the records."""


@dataclass(slots=True)
class Record:
    """An op, and the frees that follow it."""

    plan: Plan
    site: int
    words: list[Any]
    """For each word: the int that it must be, a `Number`, a `Name`, or None if it is ignored."""
    step: Step | None
    result: Name | None
    frees: list[Name] = field(default_factory=list)
    freed_bytes: int = 0
    """What those frees give back of the memory that was held before the records."""


class _Names(dict[int, Name]):
    def __init__(self, tensors: dict[int, Handle]) -> None:
        self.tensors = tensors
        self.freed: set[int] = set()

    def __missing__(self, id_: int) -> Name:
        if id_ in self.freed:
            raise KeyError(id_)
        handle = self.tensors[id_]
        return self.setdefault(id_, Name(Value(handle.spec, is_input=True), handle))


def read_ahead(
    scene: Scene, code: list[int], start: int, device: Device, admits: Callable[[Plan, int], bool]
) -> list[Record]:
    """The records from `start` whose plans are known and can run together on the device."""
    names, words = _Names(scene.tensors), iter(code[start : start + _MOST_WORDS])
    records: list[Record] = []
    storages: dict[Value, Storage] = {}
    references: Counter[Storage] = Counter()
    load, named = Load(), False
    try:
        for word in words:
            if word < 0:
                name = names[-word]
                names.freed.add(-word)
                del names[-word]
                records[-1].frees.append(name)
                if storage := name.handle.storage if name.handle else storages.get(name.value.root):
                    references[storage] -= 1
                    if storage.refs + references[storage] == 0:
                        records[-1].freed_bytes += storage.spec.nbytes * len(storage.buffers)
                continue
            record = _read_op(scene, word, words, names, device)
            if record is None or len(records) == _MOST_OPS or not admits(record.plan, record.site):
                break
            first = records[0] if len(records) >= _ENOUGH_OPS else None
            if first and (record.plan, record.site) == (first.plan, first.site):
                return _to_a_low(records)
            for each in record.words:
                if type(each) is Name and each.handle is not None:
                    storages[each.value] = each.handle.storage
                    named |= each.handle.storage.named
            if record.step and not load.add(record.step, named=named):
                break
            if record.result and (storage := storages.get(record.result.value.root)):
                references[storage] += 1
            records.append(record)
    except (KeyError, StopIteration):
        pass  # an id, template or plan that is unknown, or a record that is cut off
    return records


def _to_a_low(records: list[Record]) -> list[Record]:
    """Rounds of a short loop, if they start where it holds least; or else the way to that place.

    That is between two statements, so stretches from there hand no temporaries to each other.
    """
    heads = [(each.plan, each.site) for each in records]
    period = [*heads, heads[0]].index(heads[0], 1)
    if period == len(heads) or heads[period:] != heads[:-period]:
        return records
    levels = [*_levels(records[:period])]
    _, growth, new_ids = levels[-1]
    low = -min(
        (period * held - n * growth, period * ids - n * new_ids, -n)
        for n, (_, held, ids) in enumerate(levels, 1)
    )[-1]
    return records if low == period else records[:low]


def peak_alone(records: Sequence[Record]) -> int:
    """The most extra memory that the records would take at once, were they interpreted."""
    return max(0, *(during for during, _, _ in _levels(records)))


def _levels(records: Sequence[Record]) -> Iterator[tuple[int, int, int]]:
    """For each record, the extra bytes while it runs, and the extra bytes and ids after it."""
    held = ids = 0
    names: dict[Value, int] = {}
    for record in records:
        during = 0
        if record.step:
            names |= dict.fromkeys(record.step.results, 0)
            held += sum(result.spec.nbytes for result in record.step.results)
            during = held + record.step.kernel.scratch
        if record.result and record.result.value.root in names:
            names[record.result.value.root] += 1
        for root in (name.value.root for name in record.frees if name.value.root in names):
            names[root] -= 1
            held -= 0 if names[root] else root.spec.nbytes
        held -= record.freed_bytes
        ids += bool(record.result) - len(record.frees)
        yield during, held, ids


def _read_op(
    scene: Scene, word: int, words: Iterator[int], names: _Names, device: Device
) -> Record | None:
    template = scene.templates[word]
    if template.results > 1 or pb.HOLE_COMPLEX in template.holes:
        return None
    site, *given = [next(words) for _ in range(1 + len(template.holes))]
    mentioned = {
        each: names[each]
        for hole, each in zip(template.holes, given, strict=True)
        if hole == pb.HOLE_TENSOR
    }
    if any(name.handle and name.handle.storage.home is not device for name in mentioned.values()):
        return None
    values = cast(Any, {id_: name.value for id_, name in mentioned.items()})
    key, read = template.read(template, iter(given), values)  # which looks only at their specs
    plan = scene.plans[key]
    operands: list[Any] = [Number() if type(each) is float else each for each in read]
    kernel = plan.kernel
    runs_alone = plan.recipe or not (kernel or isinstance(plan, ViewPlan))
    if runs_alone or plan.device is not device:
        return None
    numbers = (each for each in operands if type(each) is Number)
    roles: list[Any] = [word, None]
    for hole, each in zip(template.holes, given, strict=True):
        is_float = hole == pb.HOLE_FLOAT
        roles.append(names[each] if hole == pb.HOLE_TENSOR else next(numbers) if is_float else each)
    if isinstance(plan, ViewPlan):
        ((slot, spec, offset),) = plan.views
        base = operands[slot]
        results, step = [Value(spec, base.root, base.offset + offset)], None
    else:
        assert kernel is not None
        results = [Value(spec) for spec in plan.specs]
        step = Step(kernel, operands, results, plan)
        step = plan.shortened(step) if isinstance(plan, AssignPlan) else step
        if step and plan.written is not None and operands[plan.written].root.is_input:
            step = step._replace(changes=operands[plan.written].root)
    name = None
    if results:
        id_ = next(words)
        if id_ in names or id_ in names.freed or id_ in scene.tensors:
            return None
        roles.append(name := names.setdefault(id_, Name(results[0], None)))
    return Record(plan, site, roles, step, name)
