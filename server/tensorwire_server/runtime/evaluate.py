"""The reference evaluator: a graph's nodes one by one, each inferred afresh by its declaration.

It uses nothing of the compiler, so every pass is tested against it. `execute` leaves it whatever
follows a failure, so errors spread just as they do between single ops.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorwire_api.graph import Graph, Node, Parameter, Value
from tensorwire_api.schema.forms import Form
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime.failures import Failures


def evaluate(
    graph: Graph,
    tensors: dict[Value, Handle],
    numbers: Mapping[Parameter, Any],
    failures: Failures,
    start: int = 0,
    failed: tuple[range, Exception] | None = None,
) -> list[Handle]:
    """The graph's outputs. This takes over `tensors`, the values that the nodes from `start` need.

    The kernels of the nodes in `failed` are taken to have raised its exception.
    """
    try:
        for number, node in enumerate(graph.nodes[start:], start):
            raised = failed[1] if failed and number in failed[0] and not node.is_view else None
            _run(node, tensors, numbers, failures, raised)
            for value in node.frees:
                if value in tensors:
                    tensors.pop(value).storage.drop()
        return [tensors.pop(value) for value in graph.outputs]
    finally:
        for handle in tensors.values():
            handle.storage.drop()


def _run(
    node: Node,
    tensors: dict[Value, Handle],
    numbers: Mapping[Parameter, Any],
    failures: Failures,
    raised: Exception | None,
) -> None:
    def given(x: Any) -> Any:
        return tensors[x] if type(x) is Value else numbers[x] if type(x) is Parameter else x

    operands, failures.latest = [*map(given, node.operands)], None
    sizes = [*(tensors[x].spec for x in node.tensors), *map(given, node.bounds)]
    plan = failures.engine.plan(Form(node.form.infer(sizes), node.form.names))
    try:
        if raised is not None:
            for x in node.tensors:
                tensors[x].storage.check()
            raise raised
        results = plan.run(operands, plan.sized, failures.account)
    except Exception as exception:  # noqa: BLE001 (every failure is stored)
        results = failures.store(exception, node.site, plan, plan.sized, operands, raised)
    if node.result is not None:
        (tensors[node.result],) = results
