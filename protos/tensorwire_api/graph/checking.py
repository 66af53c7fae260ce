"""The check that a graph passes before it is compiled. Passes and kernels rely on all of it."""

from __future__ import annotations

from tensorwire_api import errors, limits
from tensorwire_api.graph.nodes import Graph, Node, Parameter, Value
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import is_bound
from tensorwire_api.schema.index import basic_view, is_basic
from tensorwire_api.schema.spec import Scalar, Tensor, View, int_class


def check(graph: Graph) -> list[Call]:
    """What each node's declaration says of it. Raises a typed error if the graph is malformed."""
    limits.GRAPH_NODES.check(len(graph.nodes))
    live, parameters = set(graph.inputs), set(graph.parameters)
    defined = live | {*graph.buffers}
    _require(len(live) == len(graph.inputs), "an input is given twice")
    _require(graph.dead <= {*graph.buffers}, "a dead buffer is not an input's")
    for value in graph.inputs:
        _require(value.base is not None and value.base.base is None, "an input views no buffer")
        _require(
            value.anchor in (None, value) and _lies_inside(value), "an input leaves its buffer"
        )
    calls = []
    for number, node in enumerate(graph.nodes):
        try:
            _require(live.issuperset(node.tensors), "an operand is undefined or freed")
            given = (x for x in (*node.operands, *node.bounds) if type(x) is Parameter)
            _require(parameters.issuperset(given), "a parameter is not the graph's")
            calls.append(_check_node(node))
            if node.result is not None:
                _require(node.result not in defined, "its result is defined twice")
                defined.add(node.result)
                live.add(node.result)
            for value in node.frees:
                _require(value in live, "it frees a value that is undefined or freed")
                live.remove(value)
        except errors.Error as error:
            raise errors.reworded(error, "node {node}: {message}", node=number) from None
    _require(graph.dead.isdisjoint(x.buffer for x in live), "a dead buffer is still held")
    return calls


def _check_node(node: Node) -> Call:
    slots = {each.slot: each for each in node.form.call.operands if each.slot is not None}
    _require(len(slots) == len(node.operands), "it has the wrong number of operands")
    for slot, operand in enumerate(node.operands):
        example = slots[slot]
        if type(example) is Scalar:
            number = operand.example if type(operand) is Parameter else operand
            same = _class_of(number) == _class_of(example.value)
        else:
            same = type(operand) is Value and operand.spec.dtype == example.dtype
        _require(same, "an operand is not of the type that its form has")
    bounds = node.examples[len(node.tensors) :]
    fit = len(bounds) in (0, len(node.form.bounds)) and all(map(is_bound, bounds))
    _require(fit, "its bounds are not those that its form takes")
    call = node.form.infer(node.examples)
    _require(call.single and not call.waits, "its op does not have one result of a known shape")
    (output,), result = call.outputs, node.result
    _require((result is None) == (call.write is not None), "it has a result and writes, or neither")
    if isinstance(output, View):
        _require(_is_view(result, output, node), "its result is not the view that the op gives")
    elif result is not None:
        same = result.base is None and _same_layout(result.spec, output)
        _require(same, "its result is not the buffer that the op gives")
    if node.region is not None:
        x, index = call.arguments.get("x"), call.arguments.get("index", (True,))
        selected = is_basic(index) and _is_view(node.region, basic_view(x, index), node)  # type: ignore[arg-type]
        _require(selected, "its region is not what its index selects")
    _require(node.varies or not (result and result.resizes), "its result resizes with no cause")
    return call


def _class_of(number: object) -> object:
    return int_class(number) if type(number) is int else type(number)


def _same_layout(first: Tensor, second: Tensor) -> bool:
    return (first.shape, first.dtype, first.strides) == (second.shape, second.dtype, second.strides)


def _is_view(value: Value | None, view: View, node: Node) -> bool:
    of: Value = node.operands[view.base.slot]  # type: ignore[index, assignment]
    if value is None or value.base is not of.buffer or not _same_layout(value.spec, view):
        return False
    expected = (value, 0) if node.varies else (of.anchor, of.offset + view.offset)
    return (value.anchor, value.offset) == expected


def _lies_inside(value: Value) -> bool:
    spec = value.spec
    if value.anchor or not spec.size:  # a run takes its offset from a tensor that exists
        return True
    reach = [(length - 1) * step for length, step in zip(spec.shape, spec.strides, strict=True)]
    first = value.offset + sum(min(each, 0) for each in reach)
    end = value.offset + sum(max(each, 0) for each in reach) + spec.dtype.itemsize
    return first >= 0 and end <= value.buffer.spec.nbytes


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise errors.InvalidValueError("the graph is malformed: {fault}", fault=fault)
