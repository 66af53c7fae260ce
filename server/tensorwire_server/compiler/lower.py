"""The last pass: a schedule as flat lists of calls, with no bookkeeping between them.

A run works on one list of *cells*, which hold its parameters, specs, offsets and arrays. It has two
phases. *Sizing* applies the rules of the nodes that vary, and so checks every bound and finds the
memory and work, before anything has changed. Then come the *launches*.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import add, itemgetter, length_hint
from typing import Any, NamedTuple

from tensorwire_api.graph import Graph, Node, Parameter, Value
from tensorwire_api.schema.forms import SMALL_WORK, Form, Rule
from tensorwire_api.schema.interning import layout_of
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Device
from tensorwire_server.compiler import fuse
from tensorwire_server.compiler.buffers import LastUses, Scheduled
from tensorwire_server.compiler.steps import Kernel
from tensorwire_server.kernels.registry import Style

Cells = list[Any]
MOST_WORK = 2**27
"""Element steps of a graph's unfused nodes. A run cannot be interrupted, so it must be short."""
_NOTHING, _ZERO = range(2)  # the cell for results that nobody wants, and one that holds 0


def picker(places: Sequence[int]) -> Callable[[Any], Sequence[Any]]:
    """Takes those items out of a list, with no Python in between."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class _Sizing(NamedTuple):
    rule: Rule
    sizes: Compute
    cell: int
    """The first of three, for the spec, the offset and the working memory."""
    anchor: int
    offset: int
    """With the cell `anchor`, where the first operand lies."""
    fixed: Tensor | None
    """The spec that the rule must give, if the passes have relied on it."""
    allowed: range
    """The sizes of result for which the node's step was chosen."""


class Compiled:
    """A graph, ready for `execute`."""

    def __init__(
        self,
        graph: Graph,
        kernels: Mapping[Form, Kernel],
        schedule: Sequence[Scheduled],
        last_uses: LastUses,
        aliases: Mapping[Value, Value],
        device: Device,
    ) -> None:
        """`aliases` has the values that a pass has laid out in another way."""
        self.graph, self.device, self._last_uses, self.aliases = graph, device, last_uses, aliases
        self.buffers, self.outputs, self.kernels = graph.buffers, graph.outputs, len(schedule)
        self.written = {node.written.buffer for node in graph.nodes if node.written}
        self._cells: Cells = [None, 0]
        self._arrays: dict[Any, int] = {x: self._cell() for x in (*self.buffers, *graph.parameters)}
        self._views: dict[Value, list[int]] = {}
        self._sized: dict[Value, int] = {}  # the first cell of a `_Sizing`
        self._given = [
            (number, self._sized.setdefault(x, self._cell(None, None, 0)))
            for number, x in enumerate((*graph.inputs, *self.buffers))
            if x.resizes or x.anchor
        ]
        varying = {n: node for n, node in enumerate(graph.nodes) if node.varies}
        sizing = {n: self._sizing(node, kernels[node.form]) for n, node in varying.items()}
        self._rules: list[Any] = [*map(tuple, sizing.values())]  # plain tuples unpack faster
        self._launches: list[tuple[Compute, Compute, int, list[int]]] = []
        self._nodes: list[range] = []  # for each launch
        # For each step: the bytes held in buffers of a fixed size; the cell of its working memory;
        # and those of the specs of the resizing buffers that it makes, and that die before it.
        self._levels: list[tuple[int, int, list[int], list[int]]] = []
        self._work = self._peak = 0
        for scheduled in schedule:
            step, dropped, _, held = scheduled
            self._lower(scheduled)
            alone = len(step.nodes) == 1 and any(x.resizes for x in (*step.values, *step.new))
            own = sizing[step.nodes.start].cell + 2 if alone else _ZERO
            held += 0 if alone else step.scratch
            self._work += 0 if alone else step.work
            self._peak = max(self._peak, held)
            made, gone = (
                [self._sized[x] for x in each if x.resizes] for each in (step.new, dropped)
            )
            self._levels.append((held, own, made, gone))
        if not any(own != _ZERO or made or gone for _, own, made, gone in self._levels):
            self._levels = []
        self._run = device.bind(_run)

    def size(self, tensors: Sequence[Any], numbers: Sequence[Any]) -> tuple[Cells, int, int] | None:
        """The cells for a run, its work and its peak of bytes. None if a node refuses its sizes.

        `tensors` has the `spec` and `offset` of each input, and then the `spec` of each buffer.
        """
        cells, work, first = self._cells.copy(), self._work, 2 + len(self.buffers)
        cells[first : first + len(numbers)] = numbers
        for number, cell in self._given:
            tensor = tensors[number]
            cells[cell], cells[cell + 1] = tensor.spec, getattr(tensor, "offset", 0) or 0
        for rule, sizes, cell, anchor, offset, fixed, allowed in self._rules:
            if (sized := rule(*sizes(cells))) is None:
                return None
            spec, inside, more, cells[cell + 2] = sized
            if spec is not fixed:
                if spec.size not in allowed or (fixed and layout_of(spec) != layout_of(fixed)):
                    return None
            cells[cell], cells[cell + 1] = spec, cells[anchor] + offset + inside
            work += more
        if work > self._work + MOST_WORK:
            return None
        peak, resized = 0 if self._levels else self._peak, 0
        for held, scratch, made, gone in self._levels:
            for cell in made:
                resized += cells[cell].nbytes
            for cell in gone:
                resized -= cells[cell].nbytes
            if held + resized + cells[scratch] > peak:
                peak = held + resized + cells[scratch]
        return cells, work, peak

    def launch(self, cells: Cells, buffers: list[Any]) -> tuple[range, Exception] | None:
        """Run the kernels on the inputs' buffers. If one fails, gives its nodes and its error."""
        cells[2 : 2 + len(buffers)] = buffers
        buffers.clear()  # so that emptying a cell frees its array
        rest = iter(self._launches)
        try:
            self._run(rest, cells)
        except Exception as exception:  # noqa: BLE001 (`execute` stores it)
            return self._nodes[-1 - length_hint(rest)], exception
        return None

    def alive_at(self, number: int) -> list[Value]:
        """The values that are held before that node, and that it or a later one may need."""
        held = self.graph.live_before(number)
        return [each for each in held if self._last_uses[each.buffer] >= number]

    def place(self, value: Value, cells: Cells) -> tuple[Tensor, int]:
        """A value's spec, and its offset in its buffer, in that run."""
        spec = cells[self._sized[value]] if value.resizes else value.spec
        return spec, value.offset + (cells[self._sized[value.anchor] + 1] if value.anchor else 0)

    def array(self, buffer: Value, cells: Cells) -> Any:
        """What that run has in a buffer that is alive."""
        return cells[self._arrays[buffer]]

    def _cell(self, *contents: Any) -> int:
        self._cells += contents or (None,)
        return len(self._cells) - (len(contents) or 1)

    def _spec(self, value: Value) -> int:
        return self._sized[value] if value.resizes else self._cell(value.spec)

    def _anchor(self, value: Value | None) -> int:
        return self._sized[value.anchor] + 1 if value and value.anchor else _ZERO

    def _sizing(self, node: Node, kernel: Kernel) -> _Sizing:
        assert kernel.rule is not None
        bounds = (self._argument(each) for each in node.bounds)
        sizes, cell = picker([*map(self._spec, node.tensors), *bounds]), self._cell(None, None, 0)
        described = [each for each in (node.region, node.result) if each]
        self._sized.update(dict.fromkeys(described, cell))
        fixed = next((each.spec for each in described if not each.resizes), None)
        first = node.tensors[0] if node.tensors else None
        most = fuse.LEAST_SIZE if kernel.recipe and not fixed else 2**63
        if node.written and any(
            x is not node.written and x.buffer is node.written.buffer for x in node.tensors
        ):
            most = most if fixed else SMALL_WORK  # a larger overlap needs a copy that is charged
        allowed = range(0 if node.is_view else 1, most)
        offset = first.offset if first else 0
        return _Sizing(kernel.rule, sizes, cell, self._anchor(first), offset, fixed, allowed)

    def _lower(self, scheduled: Scheduled) -> None:
        step, dropped, donors, _ = scheduled
        emptied = [cell for x in dropped for cell in (self._arrays[x], *self._views.pop(x, ()))]
        if emptied:
            # A ufunc returns its `out`, so `_NOTHING` may hold one of these arrays too.
            self._emit(None, [], _NOTHING, [*emptied, _NOTHING])
        for new in step.new:
            if new in donors:
                self._arrays[new] = self._arrays[donors[new]]
                self._views[new] = self._views.setdefault(donors[new], [])
            else:
                self._arrays[new] = self._cell()
                if step.style is Style.FILLS:
                    self._allocate(new)
        places = [self._argument(each) for each in step.arguments]
        if step.style is Style.SIZED:
            places.append(self._spec(step.new[0]))
        returns = step.new and step.style is not Style.FILLS
        self._emit(step.function, places, self._arrays[step.new[0]] if returns else _NOTHING)
        self._nodes += [step.nodes] * (len(self._launches) - len(self._nodes))

    def _allocate(self, new: Value) -> None:
        if new.resizes or new.spec.size > SMALL_WORK:
            self._emit(self.device.empty, [self._spec(new)], self._arrays[new])
        else:  # which saves a call of Python
            first = self._cell(new.spec.shape, new.spec.dtype)
            self._emit(self.device.xp.empty, [first, first + 1], self._arrays[new])

    def _argument(self, operand: Any) -> int:
        if type(operand) not in (Value, Parameter):
            return self._cell(operand)
        if operand not in self._arrays:  # a view, which is made when a kernel first needs it
            offset = self._anchor(operand)
            if operand.offset and operand.anchor:
                self._emit(add, [offset, self._cell(operand.offset)], offset := self._cell())
            elif operand.offset:
                offset = self._cell(operand.offset)
            cell = self._arrays[operand] = self._cell()
            self._views.setdefault(operand.buffer, []).append(cell)
            places = [self._arrays[operand.buffer], self._spec(operand), offset]
            self._emit(self.device.view, places, cell)
        return self._arrays[operand]

    def _emit(
        self, function: Compute | None, places: list[int], result: int, emptied: Sequence[int] = ()
    ) -> None:
        if function is None and self._launches:
            self._launches[-1][-1].extend(emptied)
        else:
            self._launches.append((function or tuple, picker(places), result, [*emptied]))


def _run(launches: Iterator[tuple[Compute, Compute, int, list[int]]], cells: Cells) -> None:
    for function, arguments, result, emptied in launches:
        cells[result] = function(*arguments(cells))
        for cell in emptied:
            cells[cell] = None
