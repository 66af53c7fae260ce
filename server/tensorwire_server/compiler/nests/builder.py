"""What the translation of every op needs: accesses for values, and adding statements."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.graph import Node, Value
from tensorwire_api.schema.declare import Call, Op
from tensorwire_api.schema.spec import Ints, Scalar, Tensor, c_strides
from tensorwire_server.compiler.nests.expressions import NotGeneratedError, apply, cast, number
from tensorwire_server.compiler.nests.ir import (
    Access,
    Apply,
    Block,
    Buffer,
    Check,
    Expression,
    Gather,
    Position,
    Statement,
    Target,
    UncompilableError,
    overlap,
    parts_of,
    rewritten,
)

_UNROLLED = 4  # values; a reduction of no more is a plain expression, and so can be inlined

Translation: TypeAlias = Callable[["Builder", Node], None]
TRANSLATIONS: dict[Op, Translation] = {}
"""Each either adds the statements for a node, or raises `NotGeneratedError` having changed none."""


def translates(*ops: Op) -> Callable[[Translation], Translation]:
    """Register the translation of these ops."""

    def register(function: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(ops, function))
        return function

    return register


@functools.lru_cache(4096)
def packed(shape: Ints, itemsize: int) -> Ints:
    """C-contiguous strides. As in every access, an axis of length 1 has stride 0."""
    return spread(shape, c_strides(shape, itemsize), len(shape))


@functools.lru_cache(4096)
def spread(shape: Ints, strides: Ints, ndim: int) -> Ints:
    """The strides of a layout once it is broadcast to `ndim` axes."""
    own = tuple([0 if length == 1 else step for length, step in zip(shape, strides, strict=True)])
    return ((0,) * ndim + own)[len(own) :]


def counting(strides: Sequence[int], start: int = 0) -> Access:
    """A number that depends on the index alone."""
    return Access(None, start, tuple(strides), dtypes.int64)


def along(axis: int, shape: Ints, start: int = 0) -> Access:
    """The index along one axis, plus `start`."""
    return counting([int(n == axis and length > 1) for n, length in enumerate(shape)], start)


def kept(shape: Ints, axes: Sequence[int]) -> Ints:
    """What a reduction leaves of a shape, with `keepdims`."""
    return tuple([1 if n in axes else length for n, length in enumerate(shape)])


class Builder:
    """The state of one function's translation."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.block: Block = []
        self.buffers: dict[Value, tuple[Buffer, int]] = {}
        """For each buffer of the graph, the one that holds it now, and its offset there."""
        self.anchors: dict[Value, tuple[Buffer, int]] = {}
        """For a view whose offset depends on the data, the anchor and the fixed part."""
        self.mapped: set[Buffer] = set()
        """Buffers that an elementwise statement defines, which a reader may yet absorb."""
        self._calls: dict[Any, Call] = {}

    def node(self, node: Node) -> None:
        """Add the statements or the library call for a node."""
        raise NotImplementedError

    def call(self, node: Node) -> Call:
        """What the declaration says of this very node. Its form has only an example's bounds."""
        key = node.form, *node.examples
        if key not in self._calls:
            self._calls[key] = node.form.infer(key[1:])
        return self._calls[key]

    def argument(self, node: Node, tensor: Any) -> Any:
        """The value or the number that stands for a tensor among a call's arguments."""
        if tensor.slot is None:
            return tensor.value
        return node.operands[tensor.slot]

    def access(self, value: Value, ndim: int | None = None) -> Access:
        """A value, broadcast to `ndim` axes; or with its leading axes of length 1 dropped."""
        spec, anchor = value.spec, None
        buffer, offset = self.buffers[value.base or value]
        if value.anchor:
            anchor, fixed = self.anchors[value.anchor]
            offset += fixed
        strides = spread(spec.shape, spec.strides, len(spec.shape) if ndim is None else ndim)
        return Access(buffer, offset + value.offset, strides, spec.dtype, anchor)

    def operand(self, node: Node, tensor: Tensor, ndim: int, dtype: DType) -> Expression:
        """One of a call's tensors or scalars, broadcast and cast."""
        given = self.argument(node, tensor)
        if type(tensor) is Scalar:
            return number(given, dtype)
        return cast(self.access(given, ndim), dtype)

    def temporary(self, shape: Ints, dtype: DType) -> Access:
        """All of a new buffer."""
        buffer = Buffer(math.prod(shape) * dtype.itemsize, self.block)
        return Access(buffer, 0, packed(shape, dtype.itemsize), dtype)

    def name(self, value: Value | None, whole: Access) -> None:
        """Let a buffer of the graph be that temporary from now on."""
        assert value is not None
        assert whole.buffer is not None
        self.buffers[value] = whole.buffer, 0

    def compute(self, shape: Ints, value: Expression) -> Access:
        """A new buffer that holds `value` at each index."""
        target = self.temporary(shape, value.dtype)
        self.mapped.add(target.buffer)  # type: ignore[arg-type]
        self._add(Statement(shape, target, value))
        return target

    def define(self, node: Node, value: Expression, shape: Ints | None = None) -> None:
        """Give a node its result. `shape` may be any that has the same elements in C order."""
        assert node.result is not None
        spec = node.result.spec
        self.name(node.result, self.compute(shape or spec.shape, cast(value, spec.dtype)))

    def write(self, owner: Value, target: Access, shape: Ints, value: Expression) -> None:
        """Assign to part of a buffer of the graph, as if `value` were read first."""
        buffer, value = target.buffer, cast(value, target.dtype)
        assert buffer is not None
        if value == target:  # the last step of `x[index] += y`
            return
        size = target.dtype.itemsize
        whole = target.strides == packed(shape, size) and math.prod(shape) * size == buffer.end
        if whole and buffer.region is self.block and not target.anchor:
            # With a new buffer for the new contents, each is written once, and can be inlined.
            self.name(owner, self.compute(shape, value))
            return
        if len(shape) and any(
            x.source.buffer is buffer
            if type(x) is Gather
            else type(x) is Access and x != target and overlap(x, shape, target, shape)
            for x in parts_of(value)
        ):
            value = self.compute(shape, value)
        self.store(target, shape, value)

    def store(self, target: Access, shape: Ints, value: Expression) -> None:
        """Assign a value that does not read the target's buffer at any other index."""
        self._add(Statement(shape, target, cast(value, target.dtype)))

    def reduce(self, name: str, shape: Ints, axes: Sequence[int], value: Expression) -> Access:
        """A new buffer with `value` combined along `axes`, as an access that broadcasts back."""
        if value.dtype in dtypes.HALF or (value.dtype.kind == "c" and name != "add"):
            raise NotGeneratedError
        axes, rest = tuple(n for n in axes if shape[n] > 1), kept(shape, axes)
        if math.prod(shape[n] for n in axes) > _UNROLLED:
            target = self.temporary(rest, value.dtype)
            self._add(Statement(shape, target, value, name, axes))
            return target
        ndim = range(len(shape))
        steps = [tuple(int(m == n and n not in axes) for m in ndim) for n in ndim]
        origins = itertools.product(*(range(shape[n] if n in axes else 1) for n in ndim))
        terms = [rewritten(value, lambda x, at=at: x.moved(at, steps)) for at in origins]  # type: ignore[misc]
        if name == "add" and value.dtype in dtypes.INEXACT:
            terms.append(0)  # a sum starts from 0.0, so that it is never -0.0
        return self.compute(rest, functools.reduce(functools.partial(apply, name), terms))

    def position(self, node: Node, index: Expression, x: Tensor, axis: int) -> Position:
        """The offset of an index from the data, along an axis of `x`."""
        if not x.shape[axis]:
            raise UncompilableError("it indexes an empty axis")
        if index.dtype == dtypes.uint64:  # a cast alone would make a huge index a negative one
            index = apply("minimum", index, 2**63 - 1)
        check = Check(x.shape[axis], x.strides[axis], axis, node)
        return Position(cast(index, dtypes.int64), dtypes.int64, check)

    def anchor(self, parent: Buffer | None, positions: Sequence[Position]) -> Buffer:
        """An anchor that holds the sum of some 0-d positions and of another anchor."""
        terms: list[Expression] = [*positions]
        low, high = (parent and parent.reach) or (0, 0)
        if parent:
            terms.append(Access(parent, 0, (), dtypes.int64))
        for check in (each.check for each in positions):
            last = (check.length - 1) * check.stride
            low, high = low + min(last, 0), high + max(last, 0)
        total = functools.reduce(lambda x, y: Apply("add", dtypes.int64, (x, y)), terms)
        anchor = self.compute((), total).buffer
        assert anchor is not None
        anchor.reach = low, high
        return anchor

    def _add(self, statement: Statement) -> None:
        statement.target.buffer.writes += 1  # type: ignore[union-attr]
        self.block.append(statement)
