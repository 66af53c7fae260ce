"""Reads the parts of a function into a graph that is right by construction.

Native code is generated from that graph, so nothing in it is taken on trust. The client states only
the inputs' layouts, which each call's arguments must match. Every other spec and offset comes from
a declaration or its rule, and an operand can only be a value that is defined and still in scope.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.graph import Node, Value
from tensorwire_api.graph.functions import (
    Block,
    Branch,
    Function,
    Loop,
    is_random,
    require_traceable,
)
from tensorwire_api.limits import KIB
from tensorwire_api.ops import indexing
from tensorwire_api.schema.forms import Form, Sized
from tensorwire_api.schema.spec import View
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import BRANCH, DRAW, ELSE, END, LOOP, TEST
from tensorwire_server.runtime import Engine, Plan
from tensorwire_server.runtime.functions import Defined
from tensorwire_server.sessions.messages import read_layout
from tensorwire_server.sessions.planner import Planner
from tensorwire_server.sessions.records import ParsedTemplate

# The limits on nodes are there to bound memory, so whatever else takes memory counts as nodes too.
_WORDS_A_NODE, _TEMPLATE_BYTES_A_NODE, _NODES_A_FORM = 32, 64, 4


@dataclass(slots=True)
class _Region:
    opener: int
    """The record that began it; 0 for the function's own block."""
    predicate: Any = None
    earlier: Block = field(default_factory=list)
    """The loop's test, or the branch's first block."""
    block: Block = field(default_factory=list)
    ids: list[int] = field(default_factory=list)


class Definition:
    """A function whose last part has not come yet. After an error it is of no further use."""

    def __init__(self, engine: Engine, planner: Planner, charge: Callable[[int], None]) -> None:
        """`charge` is called with a count of nodes before they are made, and may raise."""
        self._parts: list[bytes] = []
        self._nodes = 0
        self.site = 0
        """That of the latest op."""
        self._engine, self._planner, self._on_charge = engine, planner, charge
        self._templates: dict[int, ParsedTemplate] = {}
        self._values: dict[int, Value] = {}
        self._inputs: list[Value] = []
        self._regions = [_Region(0)]
        self._plans: dict[Form, Plan] = {}
        self._written: set[Value] = set()
        self._generators: int | None = None

    def read(self, part: pb.FunctionPart) -> Defined | None:
        """Take the next part. With the last, give the function."""
        if self._generators is None:
            self._begin(part)
        elif part.inputs or part.generators:
            raise errors.InvalidValueError("only a function's first part has inputs and generators")
        limits.TEMPLATES.check(len(part.templates))
        self._parts.append(part.SerializeToString())
        for message in part.templates:
            self._charge(1 + message.ByteSize() // _TEMPLATE_BYTES_A_NODE)
            slow = message.ByteSize() > KIB
            self._templates[message.id] = self._engine.lock.outside_if(
                slow, ParsedTemplate, message
            )
        words = iter(part.code[:])
        try:
            for word in words:
                if word == DRAW:
                    self._op(generator=next(words), word=next(words), words=words)
                elif word < 0:
                    self._structure(word, words)
                else:
                    self._op(word, words)
        except StopIteration:
            raise errors.InvalidValueError("a part ends in the middle of a record") from None
        if part.last:
            return self._finish(part)
        if part.outputs:
            raise errors.InvalidValueError("only a function's last part has outputs")
        return None

    def _charge(self, nodes: int) -> None:
        limits.FUNCTION_NODES.check(self._nodes + nodes, "use fori_loop in place of a Python loop")
        self._on_charge(nodes)
        self._nodes += nodes

    def _begin(self, part: pb.FunctionPart) -> None:
        limits.FUNCTION_INPUTS.check(len(part.inputs) + part.generators)
        self._generators = part.generators
        for each in part.inputs:
            self._charge(1)
            self._inputs.append(value := Value(read_layout(self._engine, each.layout)))
            self._bind(each.id, value)

    def _finish(self, part: pb.FunctionPart) -> Defined:
        if len(self._regions) > 1:
            raise errors.InvalidValueError("the function ends inside a loop or a branch")
        limits.FUNCTION_OUTPUTS.check(len(part.outputs))
        self._charge(len(part.outputs) // _WORDS_A_NODE)
        outputs, body = tuple(map(self._value, part.outputs)), self._regions[0].block
        function = Function(tuple(self._inputs), body, outputs, self._generators or 0)
        written = (place for place, x in enumerate(self._inputs) if x in self._written)
        return Defined(function, self._plans, tuple(written), self._parts, self._nodes)

    def _value(self, id_: int) -> Value:
        if id_ not in self._values:
            raise _no_value(id_)
        return self._values[id_]

    def _bind(self, id_: int, value: Value) -> None:
        if id_ in self._values:
            raise errors.AlreadyExistsError("the function already has a value with id {id}", id=id_)
        self._values[id_] = value
        self._regions[-1].ids.append(id_)

    def _structure(self, word: int, words: Iterator[int]) -> None:
        regions = self._regions
        predicate = self._predicate(next(words)) if word in (TEST, BRANCH) else None
        if word in (LOOP, BRANCH):
            self._charge(1)
            limits.FUNCTION_NESTING.check(len(regions))
            regions.append(_Region(word, predicate))
            return
        if (regions[-1].opener, word) not in (
            (LOOP, TEST),
            (BRANCH, ELSE),
            (TEST, END),
            (ELSE, END),
        ):
            raise errors.InvalidValueError("record {word} has no meaning in this place", word=word)
        ended = regions.pop()
        for id_ in ended.ids:
            del self._values[id_]
        if word != END:
            regions.append(_Region(word, predicate or ended.predicate, ended.block))
        elif ended.opener == TEST:
            regions[-1].block.append(Loop(ended.earlier, ended.predicate, ended.block))
        else:
            regions[-1].block.append(Branch(ended.predicate, ended.earlier, ended.block))

    def _predicate(self, id_: int) -> Value:
        value = self._value(id_)
        if value.spec.shape or value.spec.dtype != dtypes.bool_:
            raise errors.DTypeError(
                "a predicate is a 0-d bool, and this is {dtype} with shape {shape}",
                dtype=value.spec.dtype,
                shape=value.spec.shape,
            )
        return value

    def _op(self, word: int, words: Iterator[int], generator: int | None = None) -> None:
        self.site = next(words)
        if (template := self._templates.get(word)) is None:
            raise errors.InvalidValueError("template {id} is not defined", id=word)
        self._charge((template.results or 1) + template.words // _WORDS_A_NODE)
        try:
            key, operands, sizes = template.read(template, words, self._values)
        except KeyError as unknown:
            raise _no_value(unknown.args[0]) from None
        plan, sized = self._planner.find(key, operands, sizes)
        if plan.form not in self._plans:
            self._admit(plan)
        if sized[2] > plan.device.work_limit:
            _refuse_work(plan, sized[2])
        if generator is not None:
            if not (is_random(plan.form) and 0 <= generator < (self._generators or 0)):
                raise errors.InvalidValueError(
                    "{op}: cannot draw from generator {number}",
                    op=plan.call.op.name,
                    number=generator,
                )
        results = _results(plan, sized, operands)
        for result in results:
            self._bind(next(words), result)
        if plan.written is not None:
            self._written.add(operands[plan.written].buffer)
        bounds = () if plan.rule is None else sizes[len(sizes) - template.bounds :]
        region = operands[0].view(sized[0], sized[1]) if plan.has_region else None
        first, others = (results[0], results[1:]) if results else (None, ())
        self._regions[-1].block.append(
            Node(
                plan.form, tuple(operands), bounds, first, region, self.site, (), others, generator
            )
        )

    def _admit(self, plan: Plan) -> None:
        call = plan.call
        require_traceable(call)
        if is_random(plan.form):
            if (call.arguments["seed"].slot, call.arguments["counter"].slot) != (0, 1):
                raise errors.SignatureError(
                    "{op}: in a function, its first holes are its seed and counter", op=call.op.name
                )
        self._charge(_NODES_A_FORM)
        self._plans[plan.form] = plan


def _results(plan: Plan, sized: Sized, operands: Any) -> tuple[Value, ...]:
    declared = plan.call.results
    if plan.call.single and declared:
        (result,) = declared
        if not isinstance(result, View):
            return (Value(sized[0]),)
        offset = None if plan.call.op is indexing.view_at else sized[1]
        return (operands[result.base.slot].view(sized[0], offset),)
    return tuple(
        operands[each.base.slot].view(spec, each.offset) if isinstance(each, View) else Value(spec)
        for each, spec in zip(declared, plan.specs, strict=False)
    )


def _refuse_work(plan: Plan, work: int) -> None:
    try:
        limits.Limit("element steps of one op", plan.device.work_limit).check(work, "work in parts")
    except errors.Error as error:
        raise errors.in_op(error, plan.call.op.name) from None


def _no_value(id_: int) -> errors.Error:
    return errors.NotFoundError("the function has no value with id {id} in this place", id=id_)
