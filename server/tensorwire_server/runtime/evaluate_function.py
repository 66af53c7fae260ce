"""The reference evaluator for functions: node by node, each through its plan.

It uses nothing of the compiler, so generated code is tested against it. Each op is atomic, as it
is outside a function, and nothing is held between two ops: a loop that never ends delays nobody.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tensorwire_api.graph import Node, Value
from tensorwire_api.graph.functions import Block, Branch, Loop, is_random, stream_of
from tensorwire_api.schema.forms import Sized
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.functions import Defined, fail_call
from tensorwire_server.runtime.plans import Plan


class _Op(NamedTuple):
    node: Node
    plan: Plan
    sized: Sized
    results: tuple[Value, ...]
    draws: bool


#: An op, or a `Loop` or a `Branch` of schedules, with the values whose last use it is.
_Schedule = list[tuple[Any, tuple[Value, ...]]]


class _FailedError(Exception):
    """Ends a call. Its arguments are the cause, and the node if there is one."""


def evaluate_function(
    defined: Defined,
    inputs: Sequence[Handle],
    generators: list[tuple[int, int]],
    failures: Failures,
    checkpoint: Callable[[], None],
) -> list[Handle]:
    """The results of a call, which hold its error if it fails. The inputs stay the caller's.

    `checkpoint` is called before each op, with the lock held. It may wait, or raise.
    """
    function = defined.function
    if defined.schedule is None:
        defined.schedule, _ = _schedule(defined, function.body, function.outputs, checkpoint)
    run = _Run(generators, failures, checkpoint)
    run.tensors.update(zip(function.inputs, (each.another() for each in inputs), strict=True))
    try:
        run.block(defined.schedule)
        return [run.tensors[value].another() for value in function.outputs]
    except _FailedError as failed:
        return fail_call(defined, inputs, failures, *failed.args)
    finally:
        while run.tensors:
            run.tensors.popitem()[1].storage.drop()


def _schedule(
    defined: Defined, block: Block, kept: Iterable[Value], checkpoint: Callable[[], None]
) -> tuple[_Schedule, set[Value]]:
    """A block's schedule, which frees none of `kept`, and the values that it needs from outside."""
    own = {x for item in block if type(item) is Node for x in _results(item)}
    needed, schedule = set(kept), []
    for item in reversed(block):
        checkpoint()
        step: Any
        if isinstance(item, Node):
            plan = defined.plans[item.form]
            sized = plan.sized if plan.rule is None else plan.rule(*item.examples)
            assert sized is not None
            step = _Op(item, plan, sized, _results(item), is_random(item.form))
            used = {*item.tensors, *step.results}
        elif isinstance(item, Loop):
            test, in_test = _schedule(defined, item.test, [item.predicate], checkpoint)
            body, in_body = _schedule(defined, item.body, (), checkpoint)
            # The predicate's last use is the loop's own, unless it was defined before the loop.
            ends = () if item.predicate in in_test else (item.predicate,)
            step, used = (test, item.predicate, ends, body), in_test | in_body
        else:
            yes, in_yes = _schedule(defined, item.if_true, (), checkpoint)
            no, in_no = _schedule(defined, item.if_false, (), checkpoint)
            step, used = Branch(item.predicate, yes, no), {item.predicate} | in_yes | in_no  # type: ignore[arg-type]
        schedule.append((step, tuple((used - needed) & own)))
        needed |= used
    return schedule[::-1], needed - own


def _results(node: Node) -> tuple[Value, ...]:
    return () if node.result is None else (node.result, *node.others)


class _Run:
    """One call. It holds a reference to each of `tensors`."""

    def __init__(
        self, generators: list[tuple[int, int]], failures: Failures, checkpoint: Callable[[], None]
    ) -> None:
        self.tensors: dict[Value, Handle] = {}
        self._generators, self._checkpoint = generators, checkpoint
        self._account, self._copies = failures.account, failures.engine.copies
        self._draws: Counter[int] = Counter()

    def block(self, schedule: _Schedule) -> None:
        for step, frees in schedule:
            self._checkpoint()
            if type(step) is _Op:
                self._op(step)
            elif type(step) is Branch:
                self.block(step.if_true if self._is_true(step.predicate) else step.if_false)  # type: ignore[arg-type]
            else:
                self._loop(*step)
            self._free(frees)

    def _op(self, op: _Op) -> None:
        tensors, node = self.tensors, op.node
        operands: list[Any] = [tensors[x] if type(x) is Value else x for x in node.operands]
        if op.draws:
            operands[:2] = stream_of(node, self._generators, self._draws[id(op)])
            self._draws[id(op)] += 1
        try:
            results = op.plan.run(operands, op.sized, self._account)
        except Exception as exception:  # noqa: BLE001 (every failure is stored)
            raise _FailedError(exception, node) from None
        tensors.update(zip(op.results, results, strict=True))

    def _loop(
        self, test: _Schedule, predicate: Value, ends: tuple[Value, ...], body: _Schedule
    ) -> None:
        while True:
            self._checkpoint()  # both blocks may be empty
            self.block(test)
            goes_on = self._is_true(predicate)
            self._free(ends)
            if not goes_on:
                return
            self.block(body)

    def _is_true(self, predicate: Value) -> bool:
        try:
            return any(self._copies.read(self.tensors[predicate]))
        except Exception as exception:  # noqa: BLE001
            raise _FailedError(exception) from None

    def _free(self, values: tuple[Value, ...]) -> None:
        for value in values:
            self.tensors.pop(value).storage.drop()
