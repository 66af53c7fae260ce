"""Steps, which the passes work on, and the first pass, which selects a step for each node.

A step is one call of a kernel. Views need no step, since a value says where it lies. After this
pass, two operands that are the same elements in the same order are the same `Value`.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tensorwire_api.graph import Graph, Node, Value
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import SMALL_WORK, Form, Rule, costs
from tensorwire_server.backends.base import Compute
from tensorwire_server.compiler.codegen.program import Operation
from tensorwire_server.compiler.recipes import Recipe, suits_layouts
from tensorwire_server.kernels.registry import Style


class Kernel(NamedTuple):
    """How a form runs. A view has only a rule."""

    rule: Rule | None
    """None if it serves just one set of sizes."""
    function: Compute | None = None
    style: Style = Style.PLAIN
    scratch: int = 0
    """Bytes of working memory beyond what the declaration says."""
    recipe: Recipe | None = None
    """Set if it can be fused."""


class Fusible(NamedTuple):
    """A step as a fused kernel would do it."""

    operations: tuple[Operation, ...]
    inputs: list[Any]
    output: Value


class Reuse(enum.Enum):
    """Which dead buffers a step can put its results in."""

    NONE = enum.auto()  # its kernel allocates
    EARLIER = enum.auto()  # those that died before it
    OPERANDS = enum.auto()  # also those that it is the last to read, element by element


class Step(NamedTuple):
    """One call of a kernel."""

    nodes: range
    """The nodes that fail if it does. All that come before them have been done."""
    function: Compute
    arguments: list[Any]
    """Values, parameters and plain numbers."""
    new: list[Value]
    """The buffers that it makes. If the kernel fills them, they are among the arguments too."""
    style: Style
    reuse: Reuse = Reuse.NONE
    work: int = 0
    scratch: int = 0
    written: Value | None = None
    fusible: Fusible | None = None

    @property
    def values(self) -> list[Value]:
        """The arguments that are tensors."""
        return [each for each in self.arguments if type(each) is Value]


class _Places(dict[Any, Value]):
    """The one value that stands for each set of elements."""

    def __call__(self, value: Any) -> Any:
        if type(value) is not Value or value.resizes:
            return value
        if not value.buffer.resizes:
            self.setdefault(_place(value.buffer), value.buffer)
        return self.setdefault(_place(value), value)


def _place(x: Value) -> Any:
    return x.buffer, x.anchor, x.offset, x.spec.shape, x.spec.strides, x.spec.dtype


def select(graph: Graph, calls: Sequence[Call], kernels: Mapping[Form, Kernel]) -> list[Step]:
    """The steps of the nodes that do something, given what their declarations said."""
    places = _Places()
    found = (
        _step(range(number, number + 1), node, call, kernels[node.form], places)
        for number, (node, call) in enumerate(zip(graph.nodes, calls, strict=True))
        if not node.is_view
    )
    return [step for step in found if step is not None]


def _squaring(step: Fusible) -> Fusible:
    """`x ** 2` as a square, which every code generator has."""
    (first, *rest), (x, *exponent) = step.operations, step.inputs
    is_square = first.name == "pow" and type(exponent[0]) is int and exponent[0] == 2
    if not (is_square and type(x) is Value and x.spec.dtype.kind == "f"):
        return step
    square = Operation("square", first.takes[:1], first.gives, partial(_squared, first.function))
    return Fusible((square, *rest), [x], step.output)


def _squared(power: Compute, x: Any, *, out: Any) -> None:
    power(x, 2, out=out)


def _step(nodes: range, node: Node, call: Call, kernel: Kernel, places: _Places) -> Step | None:
    assert kernel.function is not None
    operands = [places(each) for each in node.operands]
    if node.region is not None:
        operands[0] = places(node.region)
    slot = call.write.target.slot if call.write else None
    written = None if slot is None else operands[slot]
    if node.region and written and operands[1] is written:
        return None  # the copy onto itself that ends `x[index] += y`
    output = written or node.result
    assert output is not None
    values = [each for each in operands if type(each) is Value]
    work, scratch = costs(call, kernel.scratch)
    overlaps = written and any(x.buffer is written.buffer and x is not written for x in values)
    resizes = any(each.resizes for each in (output, *values))
    if overlaps and work > SMALL_WORK and not resizes:
        scratch += output.spec.nbytes  # the kernel copies that operand first
    fusible, recipe = None, kernel.recipe
    if recipe and not (overlaps or resizes) and suits_layouts(recipe, [x.spec for x in values]):
        fusible = _squaring(
            Fusible(recipe.operations, [operands[n] for n in recipe.inputs], output)
        )
    new, reuse = [] if written else [output], Reuse.NONE
    if kernel.style is Style.FILLS and new:
        operands.append(output)
        # NumPy is slower in place on one element, and rounds complex numbers otherwise.
        in_place = fusible and output.spec.size > 1 and output.spec.dtype.kind != "c"
        reuse = Reuse.OPERANDS if in_place else Reuse.EARLIER
    return Step(
        nodes, kernel.function, operands, new, kernel.style, reuse, work, scratch, written, fusible
    )
