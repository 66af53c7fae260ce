"""Translations of ops that select, assign and rearrange elements: all are index arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.graph import Node, Value
from tensorwire_api.ops import indexing, manipulation, windows
from tensorwire_api.schema.index import basic_view, is_basic, is_mask, locate
from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.compiler.nests.builder import Builder, along, spread, translates
from tensorwire_server.compiler.nests.expressions import NotGeneratedError, cast, number, where
from tensorwire_server.compiler.nests.ir import Access, Choice, Expression, Gather, Position

_MOST_PIECES = 4  # of a join that its readers may absorb; each adds a cut to their nests
_MOST_PADDED_AXES = 4

#: Along one axis: where a piece starts, the index in the source of its first element, and the step
#: from there. With None for that index, the piece is filled with a constant.
_Piece: TypeAlias = tuple[int, int | None, int]


def _operand(builder: Builder, node: Node) -> tuple[Value, Ints]:
    """The argument `x`, and the shape of the result."""
    shape = node.result.spec.shape if node.result else ()
    return builder.argument(node, node.form.call.arguments["x"]), shape


def _selected(builder: Builder, node: Node, x: Value, index: Sequence[Any]) -> tuple[Access, Ints]:
    """What an index selects, with each tensor in it taken for 0 unless all are 0-d."""
    tensors = _tensors(x.spec, index)
    lone = not any(item.ndim for item, _ in tensors)
    positions = _positions(builder, node, x, index, 0) if lone else ()
    if any(not x.spec.shape[axis] for _, axis in tensors):
        raise NotGeneratedError
    view = basic_view(x.spec, [0 if isinstance(item, Tensor) else item for item in index])
    buffer, offset, _, dtype, anchor = builder.access(x)
    anchor = builder.anchor(anchor, positions) if positions else anchor
    strides = spread(view.shape, view.strides, view.ndim)
    return Access(buffer, offset + view.offset, strides, dtype, anchor), view.shape


def _tensors(x: Tensor, index: Sequence[Any]) -> list[tuple[Tensor, int]]:
    """The integer tensors of an index, each with its axis."""
    if any(is_mask(item) or type(item) is bool for item in index):
        raise NotGeneratedError
    return [(item, axes.start) for item, axes in locate(x.shape, index) if isinstance(item, Tensor)]


def _positions(
    builder: Builder, node: Node, x: Value, index: Sequence[Any], ndim: int, after: int = 0
) -> tuple[Position, ...]:
    found = []
    for item, axis in _tensors(x.spec, index):
        indices = builder.access(builder.argument(node, item), ndim)
        indices = indices._replace(strides=indices.strides + (0,) * after)
        found.append(builder.position(node, indices, x.spec, axis))
    return tuple(found)


def _gather(builder: Builder, node: Node, index: Sequence[Any]) -> None:
    x, shape = _operand(builder, node)
    source, rest = _selected(builder, node, x, index)
    if picked := len(shape) - len(rest):
        places = [n for n, item in enumerate(index) if isinstance(item, Tensor | int)]
        before = [*locate(x.spec.shape, index)][: places[0]]
        first = sum(1 if item is None else len(axes) for item, axes in before)
        if places[-1] - places[0] >= len(places):  # split by a basic item, so the picks go in front
            first = 0
        strides = *source.strides[:first], *[0] * picked, *source.strides[first:]
        positions = _positions(builder, node, x, index, first + picked, len(rest) - first)
        builder.define(node, Gather(source._replace(strides=strides), source.dtype, positions))
    else:
        builder.define(node, source)


@translates(indexing.getitem)
def _getitem(builder: Builder, node: Node) -> None:
    if node.region:
        builder.define(node, builder.access(node.region))
    else:
        _gather(builder, node, builder.call(node).arguments["index"])


@translates(indexing.take)
def _take(builder: Builder, node: Node) -> None:
    x, indices, axis = node.form.call.arguments.values()
    _gather(builder, node, (*[slice(None)] * ((axis or 0) % x.ndim), indices))


@translates(indexing.take_along_axis)
def _take_along_axis(builder: Builder, node: Node) -> None:
    (x, _), arguments = _operand(builder, node), node.form.call.arguments
    if arguments["axis"] is None:
        raise NotGeneratedError
    axis, source = arguments["axis"] % x.spec.ndim, builder.access(x)
    indices = builder.access(builder.argument(node, arguments["indices"]))
    position = builder.position(node, indices, x.spec, axis)
    source = source._replace(strides=with_length(source.strides, axis, 0))
    builder.define(node, Gather(source, source.dtype, (position,)))


@translates(indexing.setitem)
def _setitem(builder: Builder, node: Node) -> None:
    (x, _), mask = _operand(builder, node), None
    if node.region:
        given = node.form.call.arguments["value"]
        target, shape = builder.access(node.region), node.region.spec.shape
    else:
        _, index, given = builder.call(node).arguments.values()
        if len(index) == 1 and is_mask(index[0]) and not given.ndim:
            if index[0].shape != x.spec.shape[: index[0].ndim]:
                raise NotGeneratedError
            target, shape = builder.access(x), x.spec.shape
            mask = builder.access(builder.argument(node, index[0]))
            mask = mask._replace(strides=(mask.strides + (0,) * len(shape))[: len(shape)])
        elif is_basic(index) or not any(item.ndim for item, _ in _tensors(x.spec, index)):
            target, shape = _selected(builder, node, x, index)
        else:
            raise NotGeneratedError
    if 0 not in shape:
        value = builder.operand(node, given, len(shape), target.dtype)
        builder.write(x.buffer, target, shape, where(mask, value, target) if mask else value)


@translates(manipulation.reshape)
def _reshape(builder: Builder, node: Node) -> None:
    x, _ = _operand(builder, node)
    builder.define(node, builder.access(x), x.spec.shape)


@translates(manipulation.tile)
def _tile(builder: Builder, node: Node) -> None:
    x, _ = _operand(builder, node)
    tiling = manipulation.tiling(x.spec.shape, builder.call(node).arguments["repetitions"])
    source = builder.access(x, len(tiling))
    strides = tuple(step for stride in source.strides for step in (0, stride))
    builder.define(node, source._replace(strides=strides), sum(tiling, ()))


@translates(manipulation.repeat)
def _repeat(builder: Builder, node: Node) -> None:
    (x, _), arguments = _operand(builder, node), node.form.call.arguments
    source, shape, axis = builder.access(x), x.spec.shape, arguments["axis"]
    at = len(shape) if axis is None else axis % len(shape) + 1
    source = source._replace(strides=(*source.strides[:at], 0, *source.strides[at:]))
    builder.define(node, source, (*shape[:at], arguments["repeats"], *shape[at:]))


def _chosen(shape: Ints, axis: int, pieces: Sequence[tuple[int, Expression]]) -> Expression:
    """Each expression from its start along an axis up to the next one's."""
    start, value = pieces[-1]
    for earlier, below in reversed(pieces[:-1]):
        start, value = earlier, Choice(along(axis, shape, -start), value.dtype, below, value)
    return value


@translates(manipulation.concat, manipulation.stack)
def _join(builder: Builder, node: Node) -> None:
    assert node.result is not None
    (arrays, axis), result = node.form.call.arguments.values(), node.result.spec
    if axis is None:
        raise NotGeneratedError
    axis, start, parts = axis % result.ndim, 0, []
    for x in (builder.argument(node, each) for each in arrays):
        source, length = builder.access(x), 1
        if node.form.call.op is manipulation.stack:
            source = source._replace(strides=(*source.strides[:axis], 0, *source.strides[axis:]))
        else:
            length = x.spec.shape[axis]
        parts.append((start, length, source))
        start += length
    if len(parts) <= _MOST_PIECES and builder.mapped.isdisjoint(x.buffer for _, _, x in parts):
        moved = [(n, x._replace(offset=x.offset - n * x.strides[axis])) for n, _, x in parts]
        pieces = [(start, cast(source, result.dtype)) for start, source in moved]
        builder.define(node, _chosen(result.shape, axis, pieces))
        return
    # Each part is stored in its place, and so can be computed straight into it.
    whole = builder.temporary(result.shape, result.dtype)
    for start, length, source in parts:
        shape = with_length(result.shape, axis, length)
        strides = spread(shape, whole.strides, result.ndim)
        target = whole._replace(offset=start * whole.strides[axis], strides=strides)
        builder.store(target, shape, source)
    builder.name(node.result, whole)


def _pieced(
    source: Access, shape: Ints, axes: Sequence[tuple[int, list[_Piece]]], fill: Any = None
) -> Expression:
    if not axes:
        return source
    (axis, pieces), values = axes[0], []
    for start, first, step in pieces:
        value, stride = fill, source.strides[axis]
        if first is not None:
            offset = source.offset + (first - start * step) * stride
            strides = with_length(source.strides, axis, step * stride)
            value = _pieced(source._replace(offset=offset, strides=strides), shape, axes[1:], fill)
        values.append((start, value))
    return _chosen(shape, axis, values)


@translates(manipulation.roll)
def _roll(builder: Builder, node: Node) -> None:
    (x, shape), (_, shift, axis) = _operand(builder, node), node.form.call.arguments.values()
    if axis == () or (axis is None and len(shape) != 1):
        raise NotGeneratedError
    shifts = manipulation.net_shifts(x.spec, shift, axis or (0,))
    if len(shifts) > _MOST_PADDED_AXES:
        raise NotGeneratedError
    axes: Any = [(n, [(0, shape[n] - by, 1), (by, 0, 1)]) for n, by in shifts.items()]
    builder.define(node, _pieced(builder.access(x), shape, axes))


@translates(windows.pad)
def _pad(builder: Builder, node: Node) -> None:
    (x, shape), (_, widths, mode, given) = (
        _operand(builder, node),
        node.form.call.arguments.values(),
    )
    axes = []
    for axis, (before, after) in enumerate(windows.pad_pairs(widths, len(shape))):
        length = x.spec.shape[axis]
        ends: dict[str, Any] = {
            "constant": (None, None, 0),
            "edge": (0, length - 1, 0),
            "wrap": (length - before, 0, 1),
            "symmetric": (before - 1, length - 1, -1),
            "reflect": (before, length - 2, -1),
        }
        low, high, step = ends[mode]
        if step and max(before, after) >= length:  # it would go round more than once
            raise NotGeneratedError
        pieces = [(0, low, step)] * bool(before) + [(before, 0, 1)]
        pieces += [(before + length, high, step)] * bool(after)
        axes += [(axis, pieces)] * (len(pieces) > 1)
    if len(axes) > _MOST_PADDED_AXES or (given and given.ndim) or x.spec.dtype in dtypes.HALF:
        raise NotGeneratedError
    dtype = x.spec.dtype
    fill = builder.operand(node, given, len(shape), dtype) if given else number(0, dtype)
    builder.define(node, _pieced(builder.access(x), shape, axes, fill))
