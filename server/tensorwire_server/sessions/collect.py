"""Reads a batch's records ahead of the interpreter, and collects them into a graph.

The whole batch is at hand, frees included, so nothing is ever left pending: a graph is collected
and then run. Collecting changes no tensor, and simply stops at a record that is wrong or unusual,
which the interpreter then meets in its turn.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from tensorwire_api.graph import Graph, Node, Parameter, Value
from tensorwire_api.schema.forms import Form, Sized
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.templates import word_to_float
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import Kernel
from tensorwire_server.memory.storage import Handle, Snapshot, Storage
from tensorwire_server.runtime import Plan
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.sessions.planner import Planner
from tensorwire_server.sessions.records import ParsedTemplate

_MOST_WORDS = 2048
_VARIED = object()


class Scene(NamedTuple):
    """What collecting and replaying need of a session."""

    tensors: dict[int, Handle]
    snapshots: dict[int, Snapshot]
    templates: dict[int, ParsedTemplate]
    planner: Planner
    failures: Failures


class History(dict[Any, Any]):
    """The bounds, ints, shapes and offsets in the records that have followed one op so far.

    One that has had two values is left open in the next graph. The rest are fixed in it.
    """

    def varies(self, key: Any, value: Any) -> bool:
        """Note a value, and say whether there has been another."""
        if self.setdefault(key, value) != value:
            self[key] = _VARIED
        return self[key] is _VARIED


@dataclass(slots=True)
class Record:
    """An op, and the frees that follow it."""

    head: tuple[int, int]
    """The template's id and the site."""
    node: Node
    plan: Plan
    sized: Sized
    words: list[Any]
    """For each word up to the frees: the int that it must be, its `Parameter`, or its `Value`."""


class Collected(NamedTuple):
    """A graph, and how it lay in the batch."""

    graph: Graph
    kernels: dict[Form, Kernel]
    records: list[Record]
    holders: dict[Value, int]
    """For each buffer whose values are all freed, how many of them are inputs."""


class _UnusualError(Exception):
    """A record cannot be a node."""


class _Collector(dict[int, Value]):
    """The value of each id that is bound, as the records go by."""

    def __init__(self, scene: Scene, device: Device, history: History, resizing: bool) -> None:
        self.scene, self.device, self.history, self.resizing = scene, device, history, resizing
        self.inputs: dict[Value, Storage] = {}
        self._buffers: dict[Storage, Value] = {}
        self._freed: set[int] = set()
        # A key in the history is a record's place and head, and the number of a value in it.
        self._place: Any = None
        self._asked = 0

    def records(self, words: Iterator[int]) -> Iterator[Record]:
        """Each is complete, with its frees, when the next one comes."""
        record, count = None, 0
        for word in words:
            if word >= 0:
                head = word, next(words)
                self._place, self._asked, count = (count, head), 0, count + 1
                yield (record := self._op(head, words))
            elif record is not None:
                value = self[-word]
                if value in self.inputs and len(self.inputs[value].buffers) > 1:
                    return
                record.node = record.node._replace(frees=(*record.node.frees, self.pop(-word)))
                self._freed.add(-word)

    def __missing__(self, id_: int) -> Value:
        handle = self.scene.tensors[id_]
        storage, spec = handle.storage, handle.spec
        current = storage.current & self.device.bit and spec.device is self.device
        if id_ in self._freed or storage.failure or not current:
            raise _UnusualError
        resizes = self._resizes(storage.spec)
        buffer = self._buffers.setdefault(storage, Value(storage.spec, resizes=resizes))
        offset = None if self._varies(handle.offset or 0) else handle.offset or 0
        self[id_] = value = buffer.view(spec, offset, resizes=self._resizes(spec))
        self.inputs[value] = storage
        return value

    def _varies(self, value: Any) -> bool:
        self._asked += 1
        return self.history.varies((self._place, self._asked), value)

    def _resizes(self, spec: Tensor) -> bool:
        return self._varies((spec.shape, spec.strides)) and self.resizing

    def _op(self, head: tuple[int, int], words: Iterator[int]) -> Record:
        template = self.scene.templates[head[0]]
        given = [*islice(words, template.words - 2)]
        if template.is_call or template.results > 1 or len(given) < template.words - 2:
            raise _UnusualError
        key, read, sizes = template.read(template, iter(given), self)
        plan, sized = self.scene.planner.find(key, read, sizes)
        if plan.kernel is None or plan.device is not self.device:
            raise _UnusualError
        node, pattern = self._node(template, plan, iter(read), iter(given), head[1])
        spec, offset, work, _ = sized
        resizes, view = self._resizes(spec) and node.varies, node.is_view
        possible = spec.size and work <= self.device.work_limit and spec.nbytes <= self.device.limit
        if (node.varies and plan.rule is None) or not (view or possible):
            raise _UnusualError
        part = None
        if view or plan.has_region:
            part = node.tensors[0].view(spec, None if node.varies else offset, resizes=resizes)
        result = None
        if template.results:
            id_, scene = given[-1], self.scene
            if id_ <= 0 or any(id_ in each for each in (self, self._freed, *scene[:2])):
                raise _UnusualError
            self[id_] = result = part if part and view else Value(spec, resizes=resizes)
            pattern.append(result)
        node = node._replace(result=result, region=None if view else part)
        return Record(head, node, plan, sized, [*head, *pattern])

    def _node(
        self,
        template: ParsedTemplate,
        plan: Plan,
        read: Iterator[Any],
        words: Iterator[int],
        site: int,
    ) -> tuple[Node, list[Any]]:
        """A node that has no result yet, and what stands for the words of its holes."""
        operands, bounds, pattern = [], [], list[Any]()
        for hole in template.holes:
            word = next(words)
            stands: Any = word
            if hole == pb.HOLE_FLOAT:
                stands = Parameter(word_to_float(word))
            elif hole in (pb.HOLE_INT, pb.HOLE_BOUND) and self._varies(word):
                stands = Parameter(word)
            if hole == pb.HOLE_BOUND:
                if plan.rule is not None:
                    bounds.append(stands)
                elif stands is not word:  # its plan serves only these bounds
                    raise _UnusualError
            else:
                operand = next(read)
                stands = operand if hole == pb.HOLE_TENSOR else stands
                operands.append(stands if type(stands) is Parameter else operand)
            pattern += (stands, next(words)) if hole == pb.HOLE_COMPLEX else (stands,)
        return Node(plan.form, tuple(operands), tuple(bounds), None, None, site), pattern


def collect(
    scene: Scene,
    code: list[int],
    start: int,
    device: Device,
    history: History,
    choose: Callable[[Iterator[Record]], list[Record]],
    *,
    resizing: bool,
) -> Collected | None:
    """The graph of the first records from `start`, as many as `choose` takes; None for none.

    Without `resizing`, every shape is fixed in it, even one that has varied.
    """
    collector = _Collector(scene, device, history, resizing)

    def usual_records() -> Iterator[Record]:
        try:
            yield from collector.records(iter(code[start : start + _MOST_WORDS]))
        except Exception:  # noqa: BLE001 (the interpreter will meet it, and report it)
            return

    if not (records := choose(usual_records())):
        return None
    nodes = tuple(record.node for record in records)
    mentioned = {x: None for node in nodes for x in (*node.tensors, *node.frees)}
    inputs = tuple(each for each in mentioned if each in collector.inputs)
    parameters = [x for record in records for x in record.words if type(x) is Parameter]
    parameters.sort(key=lambda each: type(each.example) is int)
    graph = Graph(inputs, tuple(parameters), nodes)
    held = {each.buffer for each in graph.live_before(len(nodes))}
    holders = Counter(each.buffer for each in inputs if each.buffer not in held)
    dead = (x.buffer for x in inputs if collector.inputs[x].refs == holders.get(x.buffer))
    kernels: Any = {record.plan.form: record.plan.kernel for record in records}
    return Collected(graph._replace(dead=frozenset(dead)), kernels, records, holders)
