"""A pass that makes one kernel of each fusion group: a run of elementwise steps of one shape.

A step joins a group only if no element then depends on another: each buffer that the group writes
must be used through one view alone. A group stores only the results that outlive it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.graph import Parameter, Value
from tensorwire_api.schema.layout import broadcast_view
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import codegen
from tensorwire_server.compiler.buffers import LastUses
from tensorwire_server.compiler.codegen.program import Instruction, Operation, Program
from tensorwire_server.compiler.steps import Fusible, Reuse, Step
from tensorwire_server.kernels.registry import Style

LEAST_SIZE = 2**18
"""Elements. On a CPU a smaller op runs from the cache already, so fusing it gains nothing."""
_MOST_STEPS, _MOST_BUFFERS = 48, 64  # on a GPU, the operands must fit a kernel's arguments


@dataclass
class _FusionGroup:
    members: list[Step] = field(default_factory=list)
    hoisted: list[Step] = field(default_factory=list)
    """Steps from among the members that each make one number, and so can run ahead of them."""
    views: dict[Value, Value | None] = field(default_factory=dict)
    """For each buffer that the members use, its one view, or None if there are several."""
    changed: set[Value] = field(default_factory=set)

    def accepts(self, step: Fusible) -> bool:
        first, output = self.members[0].fusible, step.output
        assert first is not None
        return (
            len(self.members) < _MOST_STEPS
            and len(self.views) < _MOST_BUFFERS
            and output.spec.shape == first.output.spec.shape
            and self.views.get(output.buffer, output) is output
            and all(self.views[x.buffer] is x for x in _values(step) if x.buffer in self.changed)
        )

    def add(self, step: Step) -> None:
        assert step.fusible is not None
        self.members.append(step)
        for x in (*_values(step.fusible), step.fusible.output):
            self.views[x.buffer] = x if self.views.get(x.buffer, x) is x else None
        self.changed.add(step.fusible.output.buffer)

    def can_hoist(self, step: Step) -> bool:
        one_number = bool(step.new) and step.new[0].spec.size == 1 and not step.new[0].resizes
        return one_number and self.changed.isdisjoint(x.buffer for x in step.values)


def _values(step: Fusible) -> list[Value]:
    return [each for each in step.inputs if type(each) is Value]


def is_large(step: Step) -> bool:
    """Whether a step is worth fusing on any device."""
    return step.fusible is not None and step.fusible.output.spec.size >= LEAST_SIZE


def _suits_small(step: Fusible, device: Device) -> bool:
    numbers = (
        x.example if type(x) is Parameter else x for x in step.inputs if type(x) is not Value
    )
    kinds = [x.spec.dtype for x in _values(step)] + [dtypes.DEFAULTS[type(x)] for x in numbers]
    return all(codegen.supports_small(each, kinds, device) for each in step.operations)


def fuse(
    steps: Sequence[Step],
    last_uses: LastUses,
    device: Device,
    cuts: Collection[int],
    *,
    small: bool,
) -> list[Step]:
    """Steps with the same effects. No group goes on past a node in `cuts`.

    Only large steps are fused, unless `small` is set.
    """
    found: list[Step] = []
    group, waiting = _FusionGroup(), list[Step]()
    for step in steps:
        if step.fusible and (is_large(step) or (small and _suits_small(step.fusible, device))):
            if group.members:
                passed = range(group.members[-1].nodes.stop, step.nodes.stop)
                if any(number in cuts for number in passed) or not group.accepts(step.fusible):
                    found += (*_steps_of(group, last_uses, device), *waiting)
                    group, waiting = _FusionGroup(), []
            group.hoisted += waiting
            group.add(step)
            waiting = []
        elif group.members and is_large(group.members[0]) and group.can_hoist(step):
            waiting.append(step)
        else:
            found += (*_steps_of(group, last_uses, device), *waiting, step)
            group, waiting = _FusionGroup(), []
    return [*found, *_steps_of(group, last_uses, device), *waiting]


def _steps_of(group: _FusionGroup, last_uses: LastUses, device: Device) -> Iterator[Step]:
    if not group.members:
        return
    nodes = range(group.members[0].nodes.start, group.members[-1].nodes.stop)
    for step in group.hoisted:  # if one fails, none of the group's nodes has been done
        yield step._replace(nodes=nodes[:0])
    parts = [step.fusible for step in group.members if step.fusible]
    large = is_large(group.members[0])
    if not (large or codegen.pays(len(parts), parts[0].output.spec.size, device)):
        yield from group.members
        return
    stored = [*{x.output: None for x in parts if last_uses[x.output.buffer] >= nodes.stop}]
    if not stored:
        return
    program, arrays, scalars = _compose(parts, stored)
    shape = stored[0].spec.shape
    arrays = [x if x.spec.shape == shape else x.view(broadcast_view(x.spec, shape)) for x in arrays]
    layouts = None if large else [x.spec for x in (*arrays, *stored)]
    yield Step(
        nodes,
        codegen.kernel(program, device, layouts),
        [*arrays, *scalars, *stored],
        [new for step in group.members for new in step.new if new in stored],
        Style.FILLS,
        Reuse.OPERANDS,
        sum(step.work for step in group.members),
    )


def _compose(parts: list[Fusible], stored: list[Value]) -> tuple[Program, list[Value], list[Any]]:
    """The program of a group, and the arrays and scalars that it reads."""
    arrays: dict[Value, int] = {}
    scalars: list[Any] = []
    code: list[tuple[Operation, list[tuple[int, int]]]] = []
    latest: dict[Value, int] = {}
    of_array, of_scalar, of_code = range(3)

    def source(operand: Any) -> tuple[int, int]:
        if type(operand) is not Value:
            scalars.append(operand)
            return of_scalar, len(scalars) - 1
        if operand in latest:
            return of_code, latest[operand]
        return of_array, arrays.setdefault(operand, len(arrays))

    for operations, inputs, output in parts:
        operands = [source(operand) for operand in inputs]
        for operation in operations:
            code.append((operation, operands))
            operands = [(of_code, len(code) - 1)]
        latest[output] = len(code) - 1

    first = 0, len(arrays), len(arrays) + len(scalars)
    program = Program(
        tuple(each.spec.dtype for each in arrays),
        tuple(type(each.example if type(each) is Parameter else each) for each in scalars),
        tuple(Instruction(each, tuple(first[of] + n for of, n in uses)) for each, uses in code),
        tuple(first[of_code] + latest[each] for each in stored),
    )
    return program, [*arrays], scalars
