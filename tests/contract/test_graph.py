"""A graph prints as text, and its check refuses whatever the passes could not rely on."""

import dataclasses

import numpy as np
import pytest

from support.graphs import Builder
from tensorwire_api import errors, limits
from tensorwire_api.graph import Parameter, Value, check, show
from tensorwire_api.schema.spec import Tensor

FLOAT64 = np.dtype("float64")


@pytest.fixture
def graph():
    """`m[i, :2] = sum(x * rate) + m[1]`, after which nobody holds `x`."""
    g = Builder()
    m, x = g.input(np.ones((3, 2))), g.input(np.ones(2), dead=True)
    scaled = g.multiply(x, Parameter(0.5))
    g.free(x)
    total = g.add(g.sum(scaled, keepdims=True), row := g.getitem(m, 1))
    g.free(scaled, row)
    g.setitem(m, (Parameter(2), slice(2)), total)
    return g.graph


def test_a_graph_as_text(graph):
    assert [call.op.name for call in check(graph)][::4] == ["multiply", "setitem"]
    assert show(graph).splitlines() == [
        "v0: float64[3, 2] = b0 + 0",
        "v1: float64[2] = b1 + 0 (dead)",
        "v2: float64[2] = multiply(v1, p0); free v1",
        "v3: float64[1] = sum(v2, keepdims=True)",
        "v4: float64[2] = getitem(v0, [1])",
        "v5: float64[2] = add(v3, v4); free v2, v4",
        "setitem(v0, [p1, :2], v5)",
        "return v3 v5",
    ]


def changed(graph, number, **fields):
    nodes = [*graph.nodes]
    nodes[number] = nodes[number]._replace(**fields)
    return graph._replace(nodes=tuple(nodes))


def moved(value, offset):
    return dataclasses.replace(value, offset=value.offset + offset)


def with_input(graph, value):
    return graph._replace(inputs=(*graph.inputs, value))


FAULTS = {
    "an input is given twice": lambda g: with_input(g, g.inputs[0]),
    "an input views no buffer": lambda g: with_input(g, Value(g.inputs[0].spec)),
    "an input leaves its buffer": lambda g: with_input(g, moved(g.inputs[0], 8)),
    "a dead buffer is not an input's": lambda g: g._replace(dead={g.nodes[0].result}),
    "a dead buffer is still held": lambda g: g._replace(dead={g.inputs[0].buffer}),
    "node 0: .*a parameter is not the graph's": lambda g: g._replace(parameters=()),
    "node 0: .*undefined or freed": lambda g: g._replace(nodes=g.nodes[1:]),
    "node 1: .*undefined or freed": lambda g: changed(g, 1, operands=(g.inputs[1],)),
    "node 1: .*frees a value": lambda g: changed(g, 1, frees=(g.inputs[1],)),
    "node 1: .*wrong number of operands": lambda g: changed(g, 1, operands=()),
    "node 0: .*not of the type": lambda g: changed(g, 0, operands=(g.inputs[1], 2)),
    "node 3: .*defined twice": lambda g: changed(g, 3, result=g.nodes[0].result),
    "node 1: .*not the buffer": lambda g: changed(g, 1, result=Value(Tensor((9,), FLOAT64))),
    "node 1: .*or neither": lambda g: changed(g, 1, result=None),
    "node 2: .*not the view": lambda g: changed(g, 2, result=moved(g.nodes[2].result, 8)),
    "node 4: .*its region": lambda g: changed(g, 4, region=g.inputs[0]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_graph_is_refused(graph, fault):
    with pytest.raises(errors.InvalidValueError, match=fault):
        check(FAULTS[fault](graph))


@pytest.mark.parametrize("bounds", [(1, 1), (1.5,), (2**63,)])
def test_a_node_with_other_bounds_than_its_form_is_refused(graph, bounds):
    with pytest.raises(errors.InvalidValueError, match=r"node 2: .*bounds"):
        check(changed(graph, 2, bounds=bounds))


def test_a_bad_bound_gets_the_declarations_error(graph):
    with pytest.raises(errors.IndexOutOfRangeError, match="node 2: getitem: "):
        check(changed(graph, 2, bounds=(3,)))


def test_a_graph_has_a_limit(graph):
    with pytest.raises(errors.LimitError):
        check(graph._replace(nodes=graph.nodes[2:3] * (limits.GRAPH_NODES.value + 1)))
