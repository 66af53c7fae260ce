"""Translations of the products that BLAS would not do faster."""

from __future__ import annotations

import math

from tensorwire_api import dtypes
from tensorwire_api.graph import Node, Value
from tensorwire_api.ops import linalg, products
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.compiler.nests.builder import Builder, kept, translates
from tensorwire_server.compiler.nests.expressions import NotGeneratedError, apply, cast
from tensorwire_server.compiler.nests.ir import Access

# In multiply-adds: of a whole product, and of each one in a stack. Up to these, calling BLAS takes
# longer than it saves.
_SMALL, _TINY, _SMALL_BY_VECTOR = 2**15, 2**9, 2**18


def _operands(builder: Builder, node: Node) -> list[Value]:
    return [builder.argument(node, x) for x in node.form.call.operands]


def _sum_of_products(builder: Builder, node: Node, shape: Ints, axes: Ints, *both: Access) -> None:
    assert node.result is not None
    dtype = node.result.spec.dtype
    terms = apply("multiply", *(cast(x, dtypes.widened(dtype)) for x in both))
    if not axes:
        builder.define(node, terms, shape)
    elif (total := builder.reduce("add", shape, axes, terms)).dtype == dtype:
        builder.name(node.result, total)
    else:
        builder.define(node, total, kept(shape, axes))


@translates(linalg.matmul, products.dot)
def _matmul(builder: Builder, node: Node) -> None:
    assert node.result is not None
    (x1, x2), result = _operands(builder, node), node.result.spec
    first, second = x1.spec, x2.spec
    if node.form.call.op is products.dot and not (first.ndim and second.ndim in (1, 2)):
        raise NotGeneratedError
    if first.ndim > 2 and second.ndim <= 2 and first.contiguous:
        return _as_one_matrix(builder, node, x1, x2)
    stack = result.shape[: result.ndim - (first.ndim > 1) - (second.ndim > 1)]
    rows, inner = (1, *first.shape)[-2:]
    columns, ndim = second.shape[-1] if second.ndim > 1 else 1, len(stack) + 2
    left = builder.access(x1, ndim)
    right = builder.access(x2, ndim if second.ndim > 1 else ndim - 1)
    each, count = rows * inner * columns, math.prod(stack)
    generated = result.dtype not in dtypes.INEXACT or each <= _TINY or each * count <= _SMALL
    if not generated and 1 in (rows, columns):
        # BLAS would need a computed matrix in memory first, and here it is never stored.
        computed = (left if columns == 1 else right).buffer in builder.mapped
        generated = computed or each <= _SMALL_BY_VECTOR or not builder.target.tiles
    if not generated:
        raise NotGeneratedError
    steps = right.strides if second.ndim > 1 else (*right.strides, 0)
    left = left._replace(strides=(*left.strides, 0))
    right = right._replace(strides=(*steps[:-2], 0, *steps[-2:]))
    return _sum_of_products(builder, node, (*stack, rows, inner, columns), (ndim - 1,), left, right)


def _as_one_matrix(builder: Builder, node: Node, stack: Value, other: Value) -> None:
    """A stack of matrices times one matrix is one tall product, and not many small ones."""
    assert node.result is not None
    inner, result = stack.spec.shape[-1], node.result.spec
    rows = stack.spec.size // inner
    tall = stack.view(Tensor((rows, inner), stack.spec.dtype))
    product = Value(Tensor((rows, *other.spec.shape[1:]), result.dtype))
    tall.spec.device = product.spec.device = result.device
    in_order = node.form.call.operands[0].slot == 0
    builder.node(
        node._replace(operands=(tall, other) if in_order else (other, tall), result=product)
    )
    builder.buffers[node.result] = builder.buffers[product]


@translates(products.outer, products.linalg_outer)
def _outer(builder: Builder, node: Node) -> None:
    x1, x2 = _operands(builder, node)
    shape, left = x1.spec.shape + x2.spec.shape, builder.access(x1)
    left = left._replace(strides=left.strides + (0,) * x2.spec.ndim)
    _sum_of_products(builder, node, shape, (), left, builder.access(x2, len(shape)))


@translates(products.vecdot)
def _vecdot(builder: Builder, node: Node) -> None:
    assert node.result is not None
    both, result = _operands(builder, node), node.result.spec
    if both[0].spec.dtype in dtypes.COMPLEX:
        raise NotGeneratedError
    axis, accesses = node.form.call.arguments["axis"], []
    for x in both:
        strides = [*builder.access(x).strides]
        strides.append(strides.pop(axis))
        padding = (0,) * (result.ndim + 1 - len(strides))
        accesses.append(builder.access(x)._replace(strides=(*padding, *strides)))
    shape = *result.shape, both[0].spec.shape[axis]
    _sum_of_products(builder, node, shape, (result.ndim,), *accesses)
