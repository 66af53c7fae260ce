"""Runs elementwise steps on windows of a grid, such as a stencil's, along one axis.

NumPy copies short strided rows through a buffer, which takes longer than adding them. Windows with
the same strides line up in memory, gaps and all. So a step can run from a window's first element to
its last, into a result with the same gaps, whose contents nobody looks at.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.executor.launches import Step, Value

_MOST_SPAN = 1.25  # of the window's own size


def flattened(steps: Sequence[Step], kept: Sequence[Value]) -> list[Step] | None:
    """Steps that give the same `kept` values. None if there is no window to flatten."""
    packed = {*kept, *(each for step in steps for each in _must_be_packed(step))}
    windows: dict[Any, Value] = {}
    found = []
    for step in steps:
        operands = [windows.get(x, x) if type(x) is Value else x for x in step.operands]
        results = step.results
        if packed.isdisjoint(results) and (pitch := _common_pitch(step, operands)):
            assert step.plan is not None
            (result,), intern, device = results, step.plan.context.intern, step.plan.device
            shape, dtype = result.spec.shape, result.spec.dtype
            span = (_span(shape, pitch),)
            operands = [_along(x, span) if type(x) is Value else x for x in operands]
            results = [Value(intern(Tensor(span, dtype), device))]
            strides = tuple(each * dtype.itemsize for each in pitch)
            windows[result] = Value(Tensor(shape, dtype, strides), results[0])
        found.append(step._replace(operands=operands, results=results))
    return found if windows else None


def _must_be_packed(step: Step) -> list[Value]:
    """The results whose layout matters to a step: all but those that it reads elementwise."""
    assert step.plan is not None
    return [
        each.root
        for slot, each in enumerate(step.operands)
        if type(each) is Value and (each.base or slot == step.plan.written or not step.plan.link)
    ]


def _common_pitch(step: Step, operands: Sequence[Any]) -> Ints | None:
    """The strides, in elements, that all of an elementwise step's arrays share, with small gaps."""
    if not (step.kernel.elementwise and step.plan and step.plan.link):
        return None
    result, specs = step.results[0].spec, [each.spec for each in operands if type(each) is Value]
    layouts = {(x.shape, tuple(stride / x.dtype.itemsize for stride in x.strides)) for x in specs}
    if len(layouts) != 1 or specs[0].contiguous or result.dtype.char not in "fd":
        return None
    ((shape, exact),) = layouts
    pitch = tuple(map(int, exact))
    forwards = pitch == exact and min(pitch) == pitch[-1] == 1
    return pitch if forwards and _span(shape, pitch) <= _MOST_SPAN * result.size else None


def _span(shape: Ints, pitch: Ints) -> int:
    return 1 + sum((length - 1) * each for length, each in zip(shape, pitch, strict=True))


def _along(window: Value, span: Ints) -> Value:
    root, spec = window.root, Tensor(span, window.spec.dtype)
    whole = not root.is_input and (root.spec.shape, root.spec.dtype) == (span, spec.dtype)
    return root if whole else Value(spec, root, window.offset)
