"""A session's functions: defining, calling, explaining and freeing them.

A definition that is refused does not end the session. Its id holds the error, as a failed op's
result does, and every call of it fails with that. The caller holds the server's lock.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tensorwire_api import errors, limits
from tensorwire_api.graph.printing import show_function
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import call_holes
from tensorwire_server.memory.storage import Failure, Handle, StoredError
from tensorwire_server.runtime.calls import Pacing, call_compiled, compiled_for
from tensorwire_server.runtime.evaluate_function import evaluate_function
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.functions import Defined, check_inputs, fail_call
from tensorwire_server.sessions.definitions import Definition
from tensorwire_server.sessions.planner import Planner
from tensorwire_server.sessions.records import ParsedTemplate


@dataclass(slots=True)
class _Entry:
    """What a function's id stands for: `unfinished` at first, and then `defined` or `error`."""

    writes: int
    """A bit for each input that the client says it writes. They matter only if it is refused."""
    unfinished: Definition | None = None
    defined: Defined | None = None
    holes: list[int] | None = None
    """Those that a call's template must have."""
    error: errors.Error | None = None
    site: int = 0
    nodes: int = 0
    """How many are charged to the identity."""
    complete: bool = False


class Functions:
    """The functions of one session, by id."""

    def __init__(self, failures: Failures, pacing: Pacing, give_way: Callable[[], object]) -> None:
        """`give_way` is a checkpoint that ignores cancelling, which never spoils a definition."""
        self._failures, self._pacing, self._give_way = failures, pacing, give_way
        self._engine, self._account = failures.engine, failures.account
        self._entries: dict[int, _Entry] = {}

    def __contains__(self, id_: int) -> bool:
        return id_ in self._entries

    def define(self, part: pb.FunctionPart, planner: Planner) -> None:
        """Take a part of a function. This raises only if the part breaks the protocol."""
        limits.BATCH_WORDS.check(len(part.code))
        limits.FUNCTION_INPUTS.check(len(part.writes))
        limits.FUNCTION_INPUTS.check(max(part.writes, default=0))
        if (entry := self._entries.get(part.id)) is None:
            limits.FUNCTIONS.check(len(self._entries) + 1)
            entry = self._entries[part.id] = _Entry(sum(1 << n for n in set(part.writes)))
            entry.unfinished = Definition(self._engine, planner, partial(self._charge, entry))
        if entry.complete:
            raise errors.AlreadyExistsError("function {id} has had its last part", id=part.id)
        entry.complete = part.last
        if (definition := entry.unfinished) is None:
            return
        try:
            defined = definition.read(part)
        except errors.SessionLostError:
            raise
        except Exception as exception:  # noqa: BLE001 (every failure is stored)
            entry.error, entry.site = self._engine.explain(exception), definition.site
            self._release(entry)
            return
        if defined is not None:
            entry.unfinished, entry.defined = None, defined
            entry.holes = call_holes(len(defined.function.inputs), defined.function.generators)

    def call(
        self,
        template: ParsedTemplate,
        site: int,
        operands: Sequence[Any],
        room: int,
        repeats: Callable[[int], int],
    ) -> list[Handle]:
        """The results of a call's record, given `room` for tensors. They hold any error.

        `repeats` is `Repeats.take` for that record.
        """
        failures, pacing = self._failures, self._pacing
        entry = self._entries.get(operands[0]) if operands else None
        defined = entry.defined if entry and entry.holes == template.holes else None
        if defined is None or len(defined.function.outputs) != template.results:
            return self._refuse(entry, template, site, operands)
        end = 1 + len(defined.function.inputs)
        inputs, numbers = operands[1:end], operands[end:]
        try:
            pacing.require_wanted()
            check_inputs(defined, inputs)
            if template.results > max(room, 0):
                limits.TENSORS.check(limits.TENSORS.value - room + template.results)
            if numbers and min(numbers) < 0:
                raise errors.InvalidValueError("jit: a seed or counter is negative")
        except (errors.Error, StoredError) as exception:
            return fail_call(defined, inputs, failures, exception, site=site, started=False)
        generators = [*zip(numbers[::2], numbers[1::2], strict=True)] if numbers else []
        failures.call_site = site
        try:
            results = call_compiled(defined, inputs, generators, failures, site, pacing, repeats)
            if results is None:
                return evaluate_function(defined, inputs, generators, failures, pacing.checkpoint)
        except errors.CancelledError as cancelled:
            return fail_call(defined, inputs, failures, cancelled, site=site)
        finally:
            failures.call_site = 0
        return results

    def find(self, id_: int) -> Defined:
        """The function with that id. If it was refused, this raises its error."""
        entry = self._entries.get(id_)
        if entry is not None and entry.error is not None:
            raise StoredError(Failure(entry.error, self._failures.session, entry.site))
        if entry is None or (defined := entry.defined) is None:
            raise errors.NotFoundError("the session has no function with id {id}", id=id_)
        return defined

    def explain(self, id_: int, inputs: Sequence[Handle]) -> str:
        """What a call of the function with these inputs would do, as text."""
        defined = self.find(id_)
        if len(inputs) != len(defined.function.inputs):
            raise _wrong_counts(defined)
        check_inputs(defined, inputs)
        compiled = compiled_for(defined, inputs, self._failures, self._pacing)
        how = f"not compiled: {compiled}" if isinstance(compiled, str) else compiled.explain()
        return f"{self._engine.lock.outside(show_function, defined.function)}\n\n{how}"

    def free(self, id_: int) -> None:
        """Forget a function."""
        self._release(self._entries.pop(id_))

    def clear(self) -> None:
        """Forget them all."""
        while self._entries:
            self._release(self._entries.popitem()[1])

    def _charge(self, entry: _Entry, nodes: int) -> None:
        self._give_way()
        limits.IDENTITY_NODES.check(self._account.nodes + nodes)
        entry.nodes += nodes
        self._account.nodes += nodes

    def _release(self, entry: _Entry) -> None:
        self._account.nodes -= entry.nodes
        entry.nodes, entry.unfinished, entry.defined = 0, None, None

    def _refuse(
        self, entry: _Entry | None, template: ParsedTemplate, site: int, operands: Sequence[Any]
    ) -> list[Handle]:
        """The results of a call that has no function to fit it."""
        error: errors.Error = errors.NotFoundError("jit: the session has no such function")
        if entry is not None and entry.error is not None:
            error, site = entry.error, entry.site or site
        elif entry is not None and entry.defined is not None:
            error = _wrong_counts(entry.defined)
        failure = self._failures.new(error, site)
        inputs = [each for each in operands if type(each) is Handle]
        for place, handle in enumerate(inputs):
            if entry is not None and entry.writes >> place & 1:
                self._failures.mark(handle, failure, untouched=True)
        return [self._failures.tensor(failure) for _ in range(template.results)]


def _wrong_counts(defined: Defined) -> errors.Error:
    return errors.SignatureError(
        "jit: the function takes {inputs} tensors and {generators} generators, and gives {results} "
        "results",
        inputs=len(defined.function.inputs),
        generators=defined.function.generators,
        results=len(defined.function.outputs),
    )
