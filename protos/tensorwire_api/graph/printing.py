"""A graph as text, a line for each input and each node. `?` stands for what each run decides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from tensorwire_api.graph.functions import Block, Function, Loop
from tensorwire_api.graph.nodes import Graph, Node, Parameter, Value
from tensorwire_api.schema.forms import is_bound
from tensorwire_api.schema.spec import Tensor

_MOST_LINES, _MOST_COLUMNS = 1000, 200


def show(graph: Graph) -> str:
    """The graph's text. Buffers of inputs are `b0`, values `v0`, and parameters `p0`."""
    results = (node.result for node in graph.nodes if node.result)
    groups = {"b": graph.buffers, "v": (*graph.inputs, *results), "p": graph.parameters}
    names = {x: f"{letter}{n}" for letter, group in groups.items() for n, x in enumerate(group)}
    lines = []
    for x in graph.inputs:
        place = f"{names[x.buffer]} + {'?' if x.anchor else x.offset}"
        lines.append(f"{_typed(x, names)} = {place}{' (dead)' * (x.buffer in graph.dead)}")
    for node in graph.nodes:
        made = f"{_typed(node.result, names)} = " if node.result else ""
        frees = f"; free {', '.join(names[x] for x in node.frees)}" if node.frees else ""
        lines.append(f"{made}{_call(node, names)}{frees}")
    return "\n".join([*lines, " ".join(["return", *(names[x] for x in graph.outputs)])])


def show_function(function: Function) -> str:
    """The function's text, with each region indented. A long one is cut short."""
    numbers = count()
    names: dict[Any, str] = defaultdict(lambda: f"v{next(numbers)}")

    def all_lines() -> Iterator[str]:
        for x in function.inputs:
            strides = "" if x.spec.contiguous else f", strides {x.spec.strides}"
            yield f"{_typed(x, names)} = input on {x.spec.device}{strides}"
        yield from _lines(function.body, names, "")
        yield " ".join(["return", *(names[x] for x in function.outputs)])

    lines = [*islice(all_lines(), _MOST_LINES + 1)]
    if len(lines) > _MOST_LINES:
        lines[-1] = f"... (only the first {_MOST_LINES} lines are shown)"
    return "\n".join(x if len(x) <= _MOST_COLUMNS else f"{x[:_MOST_COLUMNS]}..." for x in lines)


def _lines(block: Block, names: dict[Any, str], indent: str) -> Iterator[str]:
    inner = indent + "    "
    for item in block:
        if isinstance(item, Node):
            made = ", ".join(_typed(x, names) for x in (item.result, *item.others) if x)
            source = "" if item.generator is None else f" from generator {item.generator}"
            yield f"{indent}{made}{' = ' * bool(made)}{_call(item, names)}{source}"
        elif isinstance(item, Loop):
            yield f"{indent}loop:"
            yield from _lines(item.test, names, inner)
            yield f"{indent}while {names[item.predicate]}:"
            yield from _lines(item.body, names, inner)
        else:
            yield f"{indent}if {names[item.predicate]}:"
            yield from _lines(item.if_true, names, inner)
            yield f"{indent}else:"
            yield from _lines(item.if_false, names, inner)


def _typed(value: Value, names: dict[Any, str]) -> str:
    lengths = ("?" if value.resizes else str(length) for length in value.spec.shape)
    return f"{names[value]}: {value.spec.dtype}[{', '.join(lengths)}]"


def _call(node: Node, names: dict[Any, str]) -> str:
    def text(value: Any, bounds: Iterator[Any]) -> str:
        if isinstance(value, Tensor):
            value = value.value if value.slot is None else node.operands[value.slot]  # type: ignore[attr-defined]
        elif is_bound(value):
            value = next(bounds, value)
        if isinstance(value, tuple):
            return f"[{', '.join(text(item, bounds) for item in value)}]"
        if isinstance(value, slice):
            parts = (value.start, value.stop, value.step)
            return ":".join("" if x is None else text(x, bounds) for x in parts).removesuffix(":")
        if value is Ellipsis:
            return "..."
        return names[value] if type(value) in (Value, Parameter) else str(value)

    call, bounds, shown = node.form.call, iter(node.bounds), []
    for name in node.form.names:
        parameter = call.op.signature.parameters[name]
        argument = text(call.arguments[name], bounds if parameter.type.bounds else iter(()))
        shown.append(f"{name}={argument}" if parameter.keyword_only else argument)
    return f"{call.op.name}({', '.join(shown)})"
