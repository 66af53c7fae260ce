"""Translations of elementwise ops, of fills, and of reductions and what is built on them."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.graph import Node, Value
from tensorwire_api.ops import OPS, creation, elementwise, nn, norms, reductions, searching
from tensorwire_api.schema.checks import fits, resolve_axes
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.spec import Ints, Scalar, Tensor
from tensorwire_server.compiler.nests import expressions
from tensorwire_server.compiler.nests.builder import (
    Builder,
    along,
    counting,
    kept,
    packed,
    translates,
)
from tensorwire_server.compiler.nests.expressions import (
    NotGeneratedError,
    apply,
    cast,
    compare,
    number,
    where,
)
from tensorwire_server.compiler.nests.ir import Access, Apply, Expression

_COMBINES = {
    reductions.sum_: "add",
    reductions.prod: "multiply",
    reductions.max_: "maximum",
    reductions.min_: "minimum",
    reductions.any_: "maximum",
    reductions.all_: "minimum",
}


def _result(node: Node) -> Tensor:
    return node.result.spec  # type: ignore[union-attr]


def _first(builder: Builder, node: Node) -> Value:
    found: Value = builder.argument(node, node.form.call.arguments["x"])
    return found


@functools.lru_cache(1024)
def _signature(form: Form) -> tuple[tuple[tuple[Tensor, DType], ...], DType] | None:
    """Each operand with the dtype in which it is taken, and the dtype of the result."""
    op: Any = form.call.op
    *given, _ = form.call.arguments.values()
    inputs = tuple(each for each in given if isinstance(each, Tensor))
    *takes, gives = op.loop(inputs)
    usual = all(map(fits, takes, inputs)) and dtypes.bfloat16 not in takes
    return (tuple(zip(inputs, takes, strict=True)), gives) if usual else None


@translates(*(op for op in OPS.values() if isinstance(op, elementwise.Elementwise)))
def _elementwise(builder: Builder, node: Node) -> None:
    call, written = node.form.call, node.written
    if (signature := _signature(node.form)) is None:
        raise NotGeneratedError
    (inputs, gives), op = signature, call.op
    shape = (written.spec if written else _result(node)).shape
    operands = tuple([builder.operand(node, x, len(shape), dtype) for x, dtype in inputs])
    value: Any = None
    if op is elementwise.pow_:
        if type(inputs[1][0]) is Scalar:
            value = expressions.power(operands[0], builder.argument(node, inputs[1][0]))
        elif gives.kind == "i":  # a negative exponent is an error
            raise NotGeneratedError
    elif op is elementwise.clip:
        value, *bounds = operands
        for setting, name in ("min", "maximum"), ("max", "minimum"):
            if call.arguments[setting] is not None:
                value = expressions.elementwise(name, gives, (value, bounds.pop(0)), builder.target)
    elif op is elementwise.round_:
        if call.arguments["decimals"]:
            raise NotGeneratedError
        name = "positive" if gives in dtypes.INTEGER else "rint"
        value = expressions.elementwise(name, gives, operands, builder.target)
    value = value or expressions.elementwise(op.name, gives, operands, builder.target)
    if written:
        builder.write(written.buffer, builder.access(written), shape, value)
    else:
        builder.define(node, value)


@translates(searching.where)
def _where(builder: Builder, node: Node) -> None:
    result = _result(node)
    given = zip(node.form.call.operands, (dtypes.bool_, result.dtype, result.dtype), strict=True)
    builder.define(node, where(*(builder.operand(node, x, result.ndim, t) for x, t in given)))


@translates(creation.copy, creation.astype)
def _copy(builder: Builder, node: Node) -> None:
    builder.define(node, builder.access(_first(builder, node)))


@translates(creation.zeros, creation.zeros_like, creation.empty, creation.empty_like)
def _zeros(builder: Builder, node: Node) -> None:
    builder.define(node, number(0, _result(node).dtype))


@translates(creation.ones, creation.ones_like)
def _ones(builder: Builder, node: Node) -> None:
    builder.define(node, number(1, _result(node).dtype))


@translates(creation.full, creation.full_like)
def _full(builder: Builder, node: Node) -> None:
    result, value = _result(node), node.form.call.arguments["fill_value"]
    builder.define(node, builder.operand(node, value, result.ndim, result.dtype))


@translates(creation.arange)
def _arange(builder: Builder, node: Node) -> None:
    result, arguments = _result(node), builder.call(node).arguments
    start, step = 0 if arguments["stop"] is None else arguments["start"], arguments["step"]
    whole = type(start) is int and type(step) is int
    exact = 2**62 if result.dtype in dtypes.INTEGER else 2**24  # floats count exactly up to here
    if not whole or abs(start) + abs(step) * result.size > exact or result.dtype in dtypes.HALF:
        raise NotGeneratedError
    builder.define(node, counting([step * (result.size > 1)], start))


@translates(creation.eye, creation.tril, creation.triu)
def _by_diagonal(builder: Builder, node: Node) -> None:
    call, result = node.form.call, _result(node)
    *stack, rows, columns = result.shape
    diagonal = counting([0] * len(stack) + [-(rows > 1), int(columns > 1)])
    name = {"eye": "equal", "tril": "less_equal", "triu": "greater_equal"}[call.op.name]
    inside = compare(name, diagonal, min(max(call.arguments["k"], -rows), columns))
    if call.op is not creation.eye:
        inside = where(inside, builder.access(_first(builder, node)), 0)
    builder.define(node, inside)


def _reduced(builder: Builder, node: Node) -> tuple[Access, Ints, Ints]:
    """A reduction's operand, its shape, and the axes that go."""
    x, axis = _first(builder, node), node.form.call.arguments["axis"]
    axes = resolve_axes((axis,) if type(axis) is int else axis, x.spec)
    return builder.access(x), x.spec.shape, tuple(sorted(axes))


def _finish(builder: Builder, node: Node, shape: Ints, axes: Ints, value: Expression) -> None:
    if type(value) is Access and value.dtype == _result(node).dtype:
        builder.name(node.result, value)
    else:
        builder.define(node, value, kept(shape, axes))


@translates(*_COMBINES)
def _reduction(builder: Builder, node: Node) -> None:
    x, shape, axes = _reduced(builder, node)
    value = cast(x, dtypes.widened(_result(node).dtype))
    total = builder.reduce(_COMBINES[node.form.call.op], shape, axes, value)
    _finish(builder, node, shape, axes, total)


@translates(searching.count_nonzero)
def _count_nonzero(builder: Builder, node: Node) -> None:
    x, shape, axes = _reduced(builder, node)
    total = builder.reduce("add", shape, axes, cast(cast(x, dtypes.bool_), dtypes.int64))
    _finish(builder, node, shape, axes, total)


def _mean(builder: Builder, shape: Ints, axes: Ints, x: Expression, less: float = 0) -> Expression:
    count = math.prod(shape[n] for n in axes) - less
    if x.dtype not in (dtypes.float32, dtypes.float64) or not count > 0:
        raise NotGeneratedError
    return apply("divide", builder.reduce("add", shape, axes, x), count)


def _centred(builder: Builder, shape: Ints, axes: Ints, x: Expression) -> Access:
    centre = builder.compute(kept(shape, axes), _mean(builder, shape, axes, x))
    return builder.compute(shape, apply("subtract", x, centre))


@translates(reductions.mean)
def _average(builder: Builder, node: Node) -> None:
    x, shape, axes = _reduced(builder, node)
    x_wide = cast(x, dtypes.widened(_result(node).dtype))
    _finish(builder, node, shape, axes, _mean(builder, shape, axes, x_wide))


@translates(reductions.var, reductions.std)
def _spread(builder: Builder, node: Node) -> None:
    (x, shape, axes), call = _reduced(builder, node), node.form.call
    wide = dtypes.widened(call.arguments["dtype"] or reductions.averaged(x.dtype))
    centred = _centred(builder, shape, axes, cast(x, wide))
    squares = apply("multiply", centred, centred)
    value = _mean(builder, shape, axes, squares, call.arguments["correction"])
    _finish(builder, node, shape, axes, value if call.op.name == "var" else apply("sqrt", value))


@translates(norms.norm, norms.vector_norm, norms.matrix_norm)
def _length(builder: Builder, node: Node) -> None:
    x, call = _first(builder, node), node.form.call
    order, shape = call.arguments["ord"], x.spec.shape
    axes = resolve_axes(call.arguments.get("axis", (-2, -1)), x.spec)
    of_matrix = call.op is norms.matrix_norm or (call.op is norms.norm and len(axes) == 2)
    if order not in ((None, "fro") if of_matrix else (None, 1, 2, math.inf, -math.inf)):
        raise NotGeneratedError
    value, wide = builder.access(x), dtypes.widened(_result(node).dtype)
    size = Apply("abs", wide, (value if value.dtype.kind == "c" else cast(value, wide),))
    if order in (None, "fro", 2):
        total = apply("sqrt", builder.reduce("add", shape, axes, apply("multiply", size, size)))
    else:
        name = "add" if order == 1 else "maximum" if order > 0 else "minimum"
        total = builder.reduce(name, shape, axes, size)
    _finish(builder, node, shape, axes, total)


@translates(searching.argmax, searching.argmin)
def _position_of_extreme(builder: Builder, node: Node) -> None:
    x, shape, axes = _reduced(builder, node)
    name = "maximum" if node.form.call.op is searching.argmax else "minimum"
    found = compare("equal", x, builder.reduce(name, shape, axes, x))
    if x.dtype.kind == "f":  # if there is a NaN, it is the extreme
        found = apply("bitwise_or", found, compare("not_equal", x, x))
    place = along(axes[0], shape) if len(axes) == 1 else counting(packed(shape, 1))
    first = builder.reduce("minimum", shape, axes, where(found, place, np.iinfo(np.int64).max))
    builder.name(node.result, first)


def _as_wide_float(builder: Builder, node: Node) -> Expression:
    return cast(builder.access(_first(builder, node)), dtypes.widened(_result(node).dtype))


@translates(nn.silu, nn.gelu)
def _gate(builder: Builder, node: Node) -> None:
    x, call = _as_wide_float(builder, node), node.form.call
    if call.op is nn.silu:
        gate = expressions.sigmoid(x)
    elif call.arguments["approximate"] == "tanh":
        cubic = apply("add", x, apply("multiply", 0.044715, expressions.power(x, 3)))
        step = apply("tanh", apply("multiply", math.sqrt(2 / math.pi), cubic))
        gate = apply("multiply", 0.5, apply("add", 1, step))
    else:
        raise NotGeneratedError
    builder.define(node, apply("multiply", x, gate))


@translates(nn.softmax, nn.log_softmax)
def _softmax(builder: Builder, node: Node) -> None:
    (_, shape, axes), x = _reduced(builder, node), _as_wide_float(builder, node)
    shifted = apply("subtract", x, builder.reduce("maximum", shape, axes, x))
    weights = builder.compute(shape, apply("exp", shifted))
    total = builder.reduce("add", shape, axes, weights)
    if node.form.call.op is nn.softmax:
        builder.define(node, apply("divide", weights, total))
    else:
        logarithm = builder.compute(kept(shape, axes), apply("log", total))
        builder.define(node, apply("subtract", shifted, logarithm))


@translates(nn.layer_norm, nn.rms_norm)
def _norm(builder: Builder, node: Node) -> None:
    x, shape, call = _as_wide_float(builder, node), _result(node).shape, builder.call(node)
    axes = tuple(range(len(shape) - len(call.arguments["normalized_shape"]), len(shape)))
    if call.op is nn.layer_norm:
        x = _centred(builder, shape, axes, x)
    eps = float(np.finfo(x.dtype).eps) if call.arguments["eps"] is None else call.arguments["eps"]
    root = apply("sqrt", apply("add", _mean(builder, shape, axes, apply("multiply", x, x)), eps))
    value = apply("divide", x, builder.compute(kept(shape, axes), root))
    for setting, name in ("weight", "multiply"), ("bias", "add"):
        if (given := call.arguments.get(setting)) is not None:
            value = apply(name, value, builder.operand(node, given, len(shape), x.dtype))
    builder.define(node, value)
