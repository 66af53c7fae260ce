"""A function: a graph with loops and branches, whose sizes are all fixed.

A *region* is a block of nodes inside a loop or a branch. It has no arguments and no results: it
reads and writes the values that were defined before it, and its own values end with it. So a loop's
state is a few buffers that its body overwrites.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from tensorwire_api.errors import TraceError
from tensorwire_api.graph.nodes import Node, Value
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.spec import Unsized

Block: TypeAlias = "list[Node | Loop | Branch]"

_STRIDE = 0x1E37_79B9_7F4A_7C15  # odd, so that no two rounds agree even in their low bits


class Loop(NamedTuple):
    """Runs `test`, and while `predicate` is true, `body` and then `test` again."""

    test: Block
    predicate: Value
    """A 0-d bool."""
    body: Block


class Branch(NamedTuple):
    """Runs one of two blocks."""

    predicate: Value
    """A 0-d bool."""
    if_true: Block
    if_false: Block


class Function(NamedTuple):
    """What `jit` records. No value resizes, and no operand or bound is a `Parameter`."""

    inputs: tuple[Value, ...]
    """Each stands as a buffer of its own, with its argument's layout, strided or not.

    The offsets of its views count from its first element. The arguments of a call may overlap.
    """
    body: Block
    outputs: tuple[Value, ...]
    generators: int = 0
    """How many seeds and counters arrive with each call."""


def nodes_in(block: Block) -> Iterator[Node]:
    """Every node, at any depth, in program order."""
    for item in block:
        if type(item) is Node:
            yield item
        elif type(item) is Loop:
            yield from nodes_in(item.test)
            yield from nodes_in(item.body)
        elif type(item) is Branch:
            yield from nodes_in(item.if_true)
            yield from nodes_in(item.if_false)


def require_traceable(call: Call) -> None:
    """Refuse a call that cannot be a node of a function.

    An op that waits only so that it can fail at the call, as `solve` does, can be one.
    """
    if not call.outputs:
        raise TraceError("{op}: cannot be part of a function; call it outside", op=call.op.name)
    if any(isinstance(result, Unsized) for result in call.results):
        raise TraceError(
            "{op}: the shape of its result depends on the data, so it cannot be traced; "
            "keep the shape fixed with tw.where, or call it outside the function",
            op=call.op.name,
        )


def is_random(form: Form) -> bool:
    """Whether its nodes take their first two operands from `stream_of`."""
    return form.call.op.name.startswith("random.")


def stream_of(node: Node, generators: list[tuple[int, int]], earlier: int) -> tuple[int, int]:
    """The seed and counter of a random op that has run `earlier` times before in this call."""
    seed, first = (node.operands[0], 0) if node.generator is None else generators[node.generator]
    return seed, (first + node.operands[1] + earlier * _STRIDE) % 2**63  # type: ignore[operator, return-value]
