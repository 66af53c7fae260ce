"""The graph: values that are defined once, and nodes in program order.

It holds no storage, account or lock. Memory is explicit: every value is a *buffer* or a view of
one, different buffers never overlap, and a write is a node, ordered like any other. What changes
from run to run is marked, and everything else is fixed, so passes may rely on it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorwire_api.dtypes import Number
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.spec import Tensor, View


@dataclass(eq=False, slots=True)
class Parameter:
    """A scalar operand or a bound that arrives with each run."""

    example: Number


@dataclass(eq=False, slots=True)
class Value:
    """A tensor of the graph."""

    spec: Tensor
    base: Value | None = None
    """The buffer that it views; None if it is a buffer."""
    offset: int = 0
    """Bytes from the first element of `anchor`, or with none from the start of the buffer."""
    anchor: Value | None = None
    """A view, perhaps this one, whose offset is known only when the graph runs."""
    resizes: bool = False
    """Whether its shape and strides change from run to run. `spec` is then only an example."""

    @property
    def buffer(self) -> Value:
        """The value that owns its memory."""
        return self.base or self

    def view(self, spec: Tensor, offset: int | None = 0, *, resizes: bool = False) -> Value:
        """A view that starts `offset` bytes into this value; with None, wherever each run says."""
        if offset is not None:
            return Value(spec, self.buffer, self.offset + offset, self.anchor, resizes)
        view = Value(spec, self.buffer, resizes=resizes)
        view.anchor = view
        return view


class Node(NamedTuple):
    """One call of a declared op."""

    form: Form
    operands: tuple[Value | Parameter | Number, ...]
    bounds: tuple[Parameter | int, ...]
    """With none, it has those of its form's example."""
    result: Value | None
    """A new buffer or a view. A node that writes has none."""
    region: Value | None
    """The view of the first operand that a basic index assigns to, or copies an element from."""
    site: int
    """The place in the client's program."""
    frees: tuple[Value, ...] = ()
    """The values that the program lets go of after this node."""
    others: tuple[Value, ...] = ()
    """In a function, the results after the first."""
    generator: int | None = None
    """In a function, which of the call's generators gives a random op its seed and counter."""

    @property
    def tensors(self) -> list[Value]:
        """The operands that are tensors."""
        return [each for each in self.operands if type(each) is Value]

    @property
    def is_view(self) -> bool:
        """Whether it only makes a view, and so runs no kernel."""
        return isinstance(self.form.call.outputs[0], View)

    @property
    def written(self) -> Value | None:
        """The operand that it writes into."""
        write = self.form.call.write
        target: Any = write and self.operands[write.target.slot]  # type: ignore[index]
        return target  # type: ignore[no-any-return]

    @property
    def varies(self) -> bool:
        """Whether its sizes change from run to run, so that each run must apply its rule."""
        return any(x.resizes for x in self.tensors) or Parameter in map(type, self.bounds)

    @property
    def examples(self) -> list[Any]:
        """Its sizes in the run from which the graph was made."""
        bounds = (each.example if type(each) is Parameter else each for each in self.bounds)
        return [*(x.spec for x in self.tensors), *bounds]


class Graph(NamedTuple):
    """Nodes to run in order, on one device."""

    inputs: tuple[Value, ...]
    """Views of buffers that exist beforehand. Inputs overlap only if they share a buffer."""
    parameters: tuple[Parameter, ...]
    nodes: tuple[Node, ...]
    dead: frozenset[Value] = frozenset()
    """Buffers of inputs that nothing but the graph's own values refers to."""

    @property
    def buffers(self) -> list[Value]:
        """The inputs' buffers, each once."""
        return [*dict.fromkeys(each.buffer for each in self.inputs)]

    def live_before(self, number: int) -> list[Value]:
        """The inputs and results that the program holds just before that node."""
        earlier = self.nodes[:number]
        freed = {value for node in earlier for value in node.frees}
        made = (node.result for node in earlier if node.result)
        return [value for value in (*self.inputs, *made) if value not in freed]

    @property
    def outputs(self) -> list[Value]:
        """The results that the program still holds at the end."""
        inputs = set(self.inputs)
        return [each for each in self.live_before(len(self.nodes)) if each not in inputs]
