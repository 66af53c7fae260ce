"""Ops that rearrange elements. Most give views."""

import itertools
import math

from tensorwire_api import dtypes, limits
from tensorwire_api.errors import InvalidValueError, ReshapeError, ShapeError
from tensorwire_api.schema.argtypes import IntOrInts, Lengths, Shape
from tensorwire_api.schema.checks import (
    promote,
    require_at_least,
    require_broadcastable,
    require_dtype,
    require_ndim,
    require_same_shape,
    resolve_axes,
    resolve_axis,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.index import basic_view
from tensorwire_api.schema.layout import broadcast_view, reshaped_view, select_axes, with_length
from tensorwire_api.schema.spec import Ints, Tensor, Unsized


def _complete(shape: Ints, x: Tensor) -> Ints:
    """`shape` with its -1, if it has one, replaced by what is left of the size of `x`."""
    limits.DIMENSIONS.check(len(shape))
    if shape.count(-1) > 1 or any(length < -1 for length in shape):
        raise ShapeError("shape {shape} may have one -1, and no other negative length", shape=shape)
    known = abs(math.prod(shape))
    completed = tuple(x.size // known if length == -1 and known else length for length in shape)
    if math.prod(completed) != x.size or -1 in completed:
        raise ReshapeError(
            "the {size} elements of shape {shape} do not fill shape {new_shape}",
            size=x.size,
            shape=x.shape,
            new_shape=shape,
        )
    return completed


@op
def reshape(x: Tensor, /, shape: Lengths, *, copy: bool | None = None) -> Tensor:
    """The same elements in another shape, where one length may be -1 for whatever is left.

    This is a view where the strides allow. `copy=True` always copies, and `copy=False` never.
    """
    shape = _complete(shape, x)
    view = None if copy else reshaped_view(x, shape)
    if view is None and copy is False:
        raise InvalidValueError("shape {shape} needs a copy of this view", shape=shape)
    return Tensor(shape, x.dtype) if view is None else view


@op
def permute_dims(x: Tensor, /, axes: tuple[int, ...]) -> Tensor:
    """A view with the axes in the order `axes`."""
    if len(axes) != x.ndim:
        raise ShapeError("{axes} must name each axis of shape {shape}", axes=axes, shape=x.shape)
    return select_axes(x, resolve_axes(axes, x))


@op
def moveaxis(x: Tensor, /, source: IntOrInts, destination: IntOrInts) -> Tensor:
    """A view with each axis in `source` at its place in `destination`, and the rest in order."""
    if len(source) != len(destination):
        raise InvalidValueError(
            "source {source} and destination {destination} must name as many axes",
            source=source,
            destination=destination,
        )
    moved = dict(zip(resolve_axes(destination, x), resolve_axes(source, x), strict=True))
    rest = (axis for axis in range(x.ndim) if axis not in moved.values())
    return select_axes(x, [moved[i] if i in moved else next(rest) for i in range(x.ndim)])


@op
def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes swapped."""
    require_ndim(2, or_more=True, x=x)
    return select_axes(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


@op
def expand_dims(x: Tensor, /, axis: IntOrInts = (0,)) -> Tensor:
    """A view with a new axis of length 1 at each position in `axis`."""
    added = resolve_axes(axis, x, added=len(axis))
    limits.DIMENSIONS.check(x.ndim + len(added))
    old = iter(range(x.ndim))
    return select_axes(x, [None if i in added else next(old) for i in range(x.ndim + len(added))])


@op
def squeeze(x: Tensor, /, axis: IntOrInts | None = None) -> Tensor:
    """A view without the axes in `axis`, which have length 1; by default, without all such."""
    ones = [i for i, length in enumerate(x.shape) if length == 1]
    dropped = ones if axis is None else resolve_axes(axis, x)
    if not set(dropped) <= set(ones):
        raise ShapeError(
            "axes {axes} of shape {shape} must have length 1", axes=axis, shape=x.shape
        )
    return select_axes(x, [i for i in range(x.ndim) if i not in dropped])


@op
def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    """A read-only view that repeats `x` to fill `shape`."""
    return broadcast_view(x, shape)


@op
def flip(x: Tensor, /, *, axis: IntOrInts | None = None) -> Tensor:
    """A view in reverse order along `axis`, by default along every axis."""
    flipped = resolve_axes(axis, x)
    return basic_view(x, [slice(None, None, -1 if i in flipped else 1) for i in range(x.ndim)])


@op
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """A view of each position along `axis`."""
    axis = resolve_axis(axis, x)
    limits.RESULTS.check(x.shape[axis])
    rest = select_axes(x, [i for i in range(x.ndim) if i != axis])
    step = x.strides[axis]
    return tuple(x.view(rest.shape, rest.strides, i * step) for i in range(x.shape[axis]))


@op
def concat(arrays: tuple[Tensor, ...], /, *, axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have; with `axis=None`, end to end as flat ones."""
    require_at_least(1, **{"the number of arrays": len(arrays)})
    if axis is None:
        return Tensor((sum(x.size for x in arrays),), promote(*arrays))
    first, axis = arrays[0], resolve_axis(axis, arrays[0])
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for x in arrays:
        if x.ndim != first.ndim or (x.shape[:axis], x.shape[axis + 1 :]) != (before, after):
            raise ShapeError(
                "shapes {first} and {other} may differ only along axis {axis}",
                first=first.shape,
                other=x.shape,
                axis=axis,
            )
    return Tensor((*before, sum(x.shape[axis] for x in arrays), *after), promote(*arrays))


@op
def stack(arrays: tuple[Tensor, ...], /, *, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    require_at_least(1, **{"the number of arrays": len(arrays)})
    first = arrays[0]
    for x in arrays:
        require_same_shape(first=first, another=x)
    axis = resolve_axis(axis, first, added=1)
    return Tensor((*first.shape[:axis], len(arrays), *first.shape[axis:]), promote(*arrays))


@op
def repeat(x: Tensor, repeats: int | Tensor, /, *, axis: int | None = None) -> Tensor:
    """Repeat each element along `axis`, by default of the flattened `x`.

    `repeats` is one count, or a tensor with a count for each element, which makes the call wait.
    """
    shape, along = ((x.size,), 0) if axis is None else (x.shape, resolve_axis(axis, x))
    flattened = 0 if x.contiguous else x.nbytes
    if isinstance(repeats, int):
        require_at_least(0, repeats=repeats)
        shape = with_length(shape, along, shape[along] * repeats)
        return Tensor(shape, x.dtype).costs(scratch=flattened)
    require_dtype(dtypes.INTEGER, repeats=repeats)
    require_broadcastable(repeats.shape, (shape[along],))
    return Unsized(len(shape), x.dtype).costs(scratch=flattened + 16 * shape[along])


def net_shifts(x: Tensor, shift: Ints, axis: Ints) -> dict[int, int]:
    """How far `roll` moves each axis that it moves at all, from 1 to its length less 1."""
    if len(shift) != len(axis) and 1 not in (len(shift), len(axis)):
        raise InvalidValueError(
            "shift {shift} must be one int, or one for each of axes {axes}", shift=shift, axes=axis
        )
    totals = [0] * x.ndim
    for i in range(len(axis) if len(shift) == 1 else len(shift)):
        totals[resolve_axis(axis[i % len(axis)], x)] += shift[i % len(shift)]
    net = (total % (length or 1) for total, length in zip(totals, x.shape, strict=True))
    return {along: places for along, places in enumerate(net) if places}


@op
def roll(x: Tensor, /, shift: IntOrInts, axis: IntOrInts | None = None) -> Tensor:
    """Move elements `shift` places along `axis`; those that pass the end come in at the start.

    With no `axis`, the elements move in C order, and the shape stays.
    """
    passes = 2 if axis is None else len(net_shifts(x, shift, axis))
    scratch = x.nbytes if passes > 1 else 0
    return Tensor(x.shape, x.dtype).costs(work=passes * x.size, scratch=scratch)


def tiling(shape: Ints, repetitions: Ints) -> list[tuple[int, int]]:
    """The count and the length of the tiles along each axis of the result of `tile`."""
    pairs = itertools.zip_longest(reversed(repetitions), reversed(shape), fillvalue=1)
    return list(pairs)[::-1]


@op
def tile(x: Tensor, repetitions: Shape, /) -> Tensor:
    """Copies of `x` side by side, `repetitions` along each axis. The two align at the last axis."""
    return Tensor(tuple(map(math.prod, tiling(x.shape, repetitions))), x.dtype)
