"""A pass that runs elementwise steps on windows of a grid, such as a stencil's, along one axis.

NumPy copies short strided rows through a buffer, which takes longer than adding them. Windows with
the same strides line up in memory, gaps and all. So a step can run from a window's first element to
its last, into a result with the same gaps, whose contents nobody looks at.
"""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire_api.graph import Graph, Value
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.compiler.steps import Reuse, Step

_MOST_SPAN = 1.25  # times the window's own size


def flatten(graph: Graph, steps: Sequence[Step]) -> tuple[list[Step], dict[Value, Value]]:
    """The new steps, and for each result that now has gaps, the window that stands for it."""
    # A result keeps its layout unless all that ever happens to it is to be read elementwise.
    views = (x for node in graph.nodes for x in (node.result, node.region) if x and x.base)
    others = (x for step in steps for x in step.values if not step.fusible or x is step.written)
    packed = {each.buffer for each in (*graph.outputs, *views, *others)}
    windows: dict[Value, Value] = {}
    found = []
    for step in steps:
        arguments = [windows.get(x, x) if type(x) is Value else x for x in step.arguments]
        step = step._replace(arguments=arguments, fusible=None)
        result = step.new[0] if step.reuse is Reuse.OPERANDS else None
        if (
            result
            and result not in packed
            and (pitch := _common_pitch(result.spec, step.values[:-1]))
        ):
            shape, dtype = result.spec.shape, result.spec.dtype
            flat = Value(Tensor(span := (_span(shape, pitch),), dtype))
            strides = tuple(each * dtype.itemsize for each in pitch)
            windows[result] = flat.view(Tensor(shape, dtype, strides))
            arguments = [_along(x, span) if type(x) is Value else x for x in arguments[:-1]]
            step = step._replace(arguments=[*arguments, flat], new=[flat])
        found.append(step)
    return found, windows


def _common_pitch(result: Tensor, operands: Sequence[Value]) -> Ints | None:
    """The strides, in elements, that all the operands share, if they leave only small gaps."""
    specs = [each.spec for each in operands]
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
    buffer, spec = window.buffer, Tensor(span, window.spec.dtype)
    whole = (buffer.spec.shape, buffer.spec.dtype) == (span, spec.dtype) and not buffer.resizes
    return buffer if whole and not window.anchor else window.view(spec)
