"""The first pass: each node of a function becomes statements, or else a library call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.graph import Node, Value, functions
from tensorwire_api.ops import indexing, layouts, memory
from tensorwire_api.schema.forms import costs
from tensorwire_server.compiler.nests import arithmetic, products, selections  # noqa: F401
from tensorwire_server.compiler.nests.builder import TRANSLATIONS, Builder
from tensorwire_server.compiler.nests.expressions import NotGeneratedError
from tensorwire_server.compiler.nests.ir import (
    Access,
    Block,
    Buffer,
    Either,
    LibraryCall,
    Repeat,
    Target,
    UncompilableError,
    Window,
)
from tensorwire_server.kernels import registry
from tensorwire_server.kernels.registry import Bound, Style

#: For an input: the first input that it may overlap, or itself; and its offset from that one.
Placement: TypeAlias = tuple[int, int]

_OF_MEMORY = (
    *(memory.uninitialized, memory.sync, memory.to_device, memory.clear_error),
    *(layouts.view, layouts.distance),
)


def translate(
    function: functions.Function, placements: Sequence[Placement], target: Target
) -> tuple[Block, list[Access], list[Buffer], list[Block]]:
    """The function's body, where each output lies, the new buffers among those, and every block."""
    translator = _Translator(target)
    shared: dict[int, Buffer] = {}
    for x, (first, offset) in zip(function.inputs, placements, strict=True):
        translator.require_here(x)
        buffer = shared.setdefault(first, Buffer(0, slot=first + 1))
        translator.buffers[x] = buffer, offset
        if x.spec.size:
            start, end = translator.access(x).span(x.spec.shape)
            buffer.start, buffer.end = min(buffer.start, start), max(buffer.end, end)
    body = translator.region(function.body)
    outputs, new = [*map(translator.access, function.outputs)], list[Buffer]()
    for x, output in zip(function.outputs, outputs, strict=True):
        if output.buffer and not output.buffer.slot:
            new.append(output.buffer)
            output.buffer.slot, output.buffer.spec = len(placements) + len(new), x.buffer.spec
        if output.anchor:
            output.anchor.writes += 1  # as if written again, so that no pass takes it away
    return body, outputs, new, translator.blocks


class _Translator(Builder):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._dtypes = target.dtypes | {*dtypes.COMPLEX}
        self._kernels: dict[int, Bound] = {}
        self.blocks: list[Block] = []

    def require_here(self, value: Value) -> None:
        if value.spec.device is not self.target.device:
            raise UncompilableError("it uses several devices")

    def region(self, block: functions.Block) -> Block:
        outer, self.block = self.block, []
        self.blocks.append(self.block)
        for item in block:
            if isinstance(item, Node):
                self.node(item)
            elif isinstance(item, functions.Loop):
                test, predicate = self._test(item)
                self.block.append(Repeat(predicate, test, self.region(item.body)))
            else:
                predicate = self.compute((), self.access(item.predicate))
                first = self.region(item.if_true)
                self.block.append(Either(predicate, first, self.region(item.if_false)))
        inner, self.block = self.block, outer
        return inner

    def _test(self, loop: functions.Loop) -> tuple[Block, Access]:
        """A loop's test, which ends by copying the predicate to a place that needs no anchor."""
        outer, self.block = self.block, self.region(loop.test)
        predicate = self.compute((), self.access(loop.predicate))
        test, self.block = self.block, outer
        return test, predicate

    def node(self, node: Node) -> None:
        op, result = node.form.call.op, node.result
        if op in _OF_MEMORY:
            raise UncompilableError(f"it uses {op.name}")
        if op is indexing.view_at:
            return self._view_at(node)
        if result and result.base and all(each.base for each in node.others):
            return None
        values = node.tensors
        if result:
            self.require_here(result)
            values.append(result)
        translation = TRANSLATIONS.get(op)
        if translation and all(x.spec.size and x.spec.dtype in self._dtypes for x in values):
            try:
                return translation(self, node)
            except NotGeneratedError:
                pass  # any statements that it has added are dead code
        return self._library_call(node)

    def _view_at(self, node: Node) -> None:
        assert node.result is not None
        x, index, axis = node.form.call.arguments.values()
        x, index = self.argument(node, x), self.argument(node, index)
        position = self.position(node, self.access(index), x.spec, axis % x.spec.ndim)
        parent = self.access(x)
        fixed = parent.offset - self.buffers[x.buffer][1]
        self.anchors[node.result] = self.anchor(parent.anchor, [position]), fixed

    def _library_call(self, node: Node) -> None:
        call, written = self.call(node), node.written
        made = [each for each in (node.result, *node.others) if each]
        if any(each.base for each in made):
            raise UncompilableError(f"{call.op.name} gives both views and new arrays")
        for each in made:
            self.name(each, self.temporary(each.spec.shape, each.spec.dtype))
        if not any(each.size for each in call.outputs):
            return
        if id(call) not in self._kernels:
            self._kernels[id(call)] = registry.bind(call, self.target.device)
        bound = self._kernels[id(call)]
        used = {each.slot for each in call.reads} | {call.write and call.write.target.slot}
        operands: list[Any] = [
            x if type(x) is not Value else self._window(x) if slot in used else None
            for slot, x in enumerate(node.operands)
        ]
        work, scratch = costs(call, bound.scratch)
        fills = bound.any_size if bound.style is Style.FILLS else None
        if not fills and (call.write is None or call.write.fills):
            # Its results are copied into place, or its operands out of a write's way.
            scratch += sum(each.nbytes for each in call.outputs)
        results, changed = [*map(self._window, made)], self._window(written) if written else None
        compute = fills or bound.compute
        item = LibraryCall(node, compute, operands, results, bool(fills), changed, work, scratch)
        for window in item.writes:
            window.access.buffer.writes += 1  # type: ignore[union-attr]
        self.block.append(item)

    def _window(self, value: Value) -> Window:
        return Window(self.access(value), value.spec)
