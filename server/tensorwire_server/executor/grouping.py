"""Makes one step of each run of elementwise steps, for a GPU, where launches are what costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorwire_api.schema.layout import broadcast_view
from tensorwire_server.backends.base import Device
from tensorwire_server.executor.launches import Step, Value
from tensorwire_server.executor.plans import Kernel
from tensorwire_server.fusion import cuda, planner

_MOST_STEPS = 32  # their operands must fit a kernel's arguments


def grouped(steps: Sequence[Step], kept: Sequence[Value], device: Device) -> list[Step]:
    """Steps that give the same `kept` values in fewer launches. This compiles their kernels."""
    needed, found = set(kept), []
    for group in reversed(list(_groups(steps))):
        if not _joins(group[0]):
            found += group
        elif any(step.results[0] in needed for step in group):
            found.append(_as_one(group, needed, device))
        else:
            continue
        needed.update(each.root for each in found[-1].operands if type(each) is Value)
    return found[::-1]


def _joins(step: Step) -> bool:
    return bool(step.results and step.plan and step.plan.link)


def _groups(steps: Sequence[Step]) -> Iterator[list[Step]]:
    group: list[Step] = []
    for step in steps:
        if group and not _continues(group, step):
            yield group
            group = []
        group.append(step)
    if group:
        yield group


def _continues(group: list[Step], step: Step) -> bool:
    """Whether one pass can do both: no element of the step depends on another of the group's."""
    if not (_joins(group[0]) and _joins(step)) or len(group) == _MOST_STEPS:
        return False
    made = [each.results[0] for each in group]
    viewed = any(type(each) is Value and each.base in made for each in step.operands)
    return not viewed and step.results[0].spec.shape == made[0].spec.shape


def _as_one(group: list[Step], needed: set[Value], device: Device) -> Step:
    links = [
        (recipe, [step.operands[slot] for slot in recipe.inputs], step.results[0])
        for step in group
        if step.plan and (recipe := step.plan.link)
    ]
    program, arrays, scalars, outputs = planner.compose(links, Value, needed.__contains__)
    shape = outputs[0].spec.shape
    layouts = [broadcast_view(each.spec, shape) for each in (*arrays, *outputs)]
    work = sum(step.kernel.work for step in group)
    kernel = Kernel(cuda.prepared(program, device, layouts), work, 0, fills=True, elementwise=True)
    return Step(kernel, [*arrays, *scalars], outputs)
