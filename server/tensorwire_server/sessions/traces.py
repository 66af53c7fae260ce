"""A trace: a compiled graph, with the records that it stands for and the guards that it needs.

Records match if they differ from the trace's own only in ids and parameters. They are checked all
at once, which takes far less time than interpreting them.
"""

from __future__ import annotations

import logging
import struct
import threading
from functools import partial
from operator import add
from typing import Any

from tensorwire_api.graph import Parameter, Value
from tensorwire_api.schema.interning import layout_of
from tensorwire_api.schema.spec import int_class
from tensorwire_server.compiler import compile_graph
from tensorwire_server.compiler.lower import picker
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime.execute import execute
from tensorwire_server.sessions.collect import Collected, Scene

log = logging.getLogger(__name__)

FUSED_AFTER = {"cpu": 16, "cuda": 4}
"""Runs, after which a trace has its small ops fused too, by a thread in the background."""
_compiling = threading.Lock()


class _Pattern:
    """The words of some records, with gaps for ids and parameters."""

    def __init__(self, collected: Collected, values: list[Value]) -> None:
        words: list[Any] = []
        frees: dict[int, Value] = {}
        for record in collected.records:
            words += record.words
            frees.update(enumerate(record.node.frees, len(words)))
            words += [None] * len(record.node.frees)
        self.length = len(words)
        uses = {place: word for place, word in enumerate(words) if type(word) is Value}
        first = {value: place for place, value in reversed([*uses.items(), *frees.items()])}
        number = {value: n for n, value in enumerate(values)}
        self._fixed = picker([place for place, word in enumerate(words) if type(word) is int])
        self._expected = self._fixed(words)
        self._first = picker([first[value] for value in values])
        self._uses, self._used = picker([*uses]), picker([number[x] for x in uses.values()])
        self._frees, self._freed = picker([*frees]), picker([number[x] for x in frees.values()])
        places = {word: place for place, word in enumerate(words) if type(word) is Parameter}
        parameters = collected.graph.parameters
        floats = [places[each] for each in parameters if type(each.example) is float]
        self._floats = picker(floats)
        self._ints = picker([places[each] for each in parameters[len(floats) :]])
        self._as_words = struct.Struct(f"<{len(floats)}q").pack
        self._as_floats = struct.Struct(f"<{len(floats)}d").unpack
        # A plan holds for one class of each int operand.
        operands = (x for record in collected.records for x in record.node.operands)
        ints = [x for x in operands if type(x) is Parameter and type(x.example) is int]
        self._operands = picker([places[each] for each in ints])
        self._classes = [int_class(each.example) for each in ints]  # type: ignore[arg-type]

    def ids(self, words: list[int]) -> list[int] | None:
        """The id of each value, if the words match. They are distinct and positive."""
        if len(words) != self.length or self._fixed(words) != self._expected:
            return None
        ids = [*map(abs, self._first(words))]
        if (
            self._uses(words) != self._used(ids)
            or any(map(add, self._frees(words), self._freed(ids)))
            or len({0, *ids}) <= len(ids)
            or [*map(int_class, self._operands(words))] != self._classes
        ):
            return None
        return ids

    def numbers(self, words: list[int]) -> tuple[Any, ...]:
        """The value of each parameter."""
        return *self._as_floats(self._as_words(*self._floats(words))), *self._ints(words)


class Trace:
    """Applies records that match its own, all or none."""

    def __init__(self, scene: Scene, collected: Collected) -> None:
        graph, records = collected.graph, collected.records
        results = [node.result for node in graph.nodes if node.result]
        values = [*graph.inputs, *results]
        self._pattern = _Pattern(collected, values)
        self.ops, self.length, self.misses = len(records), self._pattern.length, 0
        self.costs = [(x.head[1], x.plan.call.op.name, x.sized[2]) for x in records]
        """Each op's site, name and work, for a profile."""
        self.next_word: list[int] | None = None
        """If set, what must follow the records: see `loops`."""
        self._templates = {each.head[0]: scene.templates[each.head[0]] for each in records}.items()
        self._graph, buffers = graph, graph.buffers
        owners = [each.buffer for each in graph.inputs]
        self._distinct = picker([*map(owners.index, buffers)])
        self._shared = picker([*map(buffers.index, owners)])
        self._fixed_buffers = [(n, x.spec) for n, x in enumerate(buffers) if not x.resizes]
        holders = collected.holders.items()
        self._deaths = [(buffers.index(x), count, x in graph.dead) for x, count in holders]
        freed = {value for node in graph.nodes for value in node.frees}
        self._freed = picker([n for n, value in enumerate(graph.inputs) if value in freed])
        self._outputs = picker([*map(values.index, graph.outputs)])
        sites = {node.result: node.site for node in graph.nodes}
        self._sites = [sites[each] for each in graph.outputs]
        device = records[0].plan.device
        self._compile = partial(compile_graph, graph, collected.kernels, device)
        self._compiled = self._compile()
        self._runs_unfused: int | None = FUSED_AFTER[device.kind]

    def apply(self, scene: Scene, code: list[int], start: int) -> bool:
        """Do what the records at `start` say. If this is false, no tensor has changed."""
        words, tensors = code[start : start + self.length], scene.tensors
        ids = self._pattern.ids(words)
        if ids is None or not self._templates <= scene.templates.items():
            return False
        count = len(self._graph.inputs)
        new, inputs = ids[count:], [*map(tensors.get, ids[:count])]
        if not (tensors.keys().isdisjoint(new) and scene.snapshots.keys().isdisjoint(new)):
            return False
        if None in inputs or (storages := self._storages(inputs)) is None:  # type: ignore[arg-type]
            return False
        numbers = self._pattern.numbers(words)
        outputs = execute(self._compiled, inputs, storages, numbers, scene.failures)  # type: ignore[arg-type]
        if outputs is None:
            return False
        for id_, handle, site in zip(self._outputs(ids), outputs, self._sites):  # noqa: B905
            tensors[id_], handle.stamp = handle, site
        for id_ in self._freed(ids):
            if (freed := tensors.pop(id_, None)) is not None:  # unless the session has closed
                freed.storage.drop()
        if self._runs_unfused is not None:
            self._runs_unfused -= 1
            if self._runs_unfused <= 0 and _compiling.acquire(blocking=False):
                self._runs_unfused = None
                threading.Thread(target=self._fuse, name="compile", daemon=True).start()
        return True

    def _storages(self, inputs: list[Handle]) -> Any:
        """The storage of each buffer, if all that the graph has fixed holds for these inputs."""
        for handle, value in zip(inputs, self._graph.inputs):  # noqa: B905
            spec, traced = handle.spec, value.spec
            if spec is not traced and (
                spec.kind is not traced.kind
                or (not value.resizes and layout_of(spec) != layout_of(traced))
            ):
                return None
            if value.anchor is None and (handle.offset or 0) != value.offset:
                return None
        owners = [handle.storage for handle in inputs]
        storages: list[Storage] = [*self._distinct(owners)]
        if [*self._shared(storages)] != owners or len({*storages}) < len(storages):
            return None
        for number, traced in self._fixed_buffers:
            spec = storages[number].spec
            if spec is not traced and layout_of(spec) != layout_of(traced):
                return None
        for number, count, dead in self._deaths:
            if (storages[number].refs == count) is not dead:
                return None
        return storages

    def _fuse(self) -> None:
        try:
            fused = self._compile(fuse_small=True)
            if fused.kernels < self._compiled.kernels:  # or else it has only lost `flatten`
                self._compiled = fused
        except Exception:
            log.exception("a trace stays unfused")
        finally:
            _compiling.release()
