"""NumPy's indexing rules, on shapes alone.

Ints, slices, None and an ellipsis are basic, and select a view. Tensors and bools are advanced,
and select a copy; beside one of those, an int counts as advanced too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tensorwire_api import dtypes, limits
from tensorwire_api.errors import IndexOutOfRangeError, InvalidValueError, ShapeError
from tensorwire_api.schema.argtypes import IndexItem
from tensorwire_api.schema.checks import broadcast
from tensorwire_api.schema.spec import Ints, Tensor, View


def is_mask(item: IndexItem) -> bool:
    """Whether the item is a boolean tensor."""
    return isinstance(item, Tensor) and item.dtype == dtypes.bool_


def is_basic(index: Sequence[IndexItem]) -> bool:
    """Whether the index selects a view."""
    return not any(isinstance(item, Tensor | bool) for item in index)


def _axes_used(item: IndexItem) -> int:
    if isinstance(item, Tensor):
        return item.ndim if is_mask(item) else 1
    return 0 if item is None or item is Ellipsis or isinstance(item, bool) else 1


def locate(shape: Ints, index: Sequence[IndexItem]) -> Iterator[tuple[IndexItem, range]]:
    """Each item with the axes that it applies to. An ellipsis is added if there is none."""
    spare = len(shape) - sum(map(_axes_used, index))
    if spare < 0:
        raise IndexOutOfRangeError(
            "{count} indices are too many for shape {shape}", count=len(shape) - spare, shape=shape
        )
    ellipses = sum(item is Ellipsis for item in index)
    if ellipses > 1:
        raise IndexOutOfRangeError("an index can have only one ellipsis")
    axis = 0
    for item in index if ellipses else (*index, ...):
        used = spare if item is Ellipsis else _axes_used(item)
        yield item, range(axis, axis + used)
        axis += used


def out_of_range(index: int, axis: int, length: int) -> IndexOutOfRangeError:
    """The one error for a bad index, whether a declaration or a kernel finds it."""
    return IndexOutOfRangeError(
        "index {index} is out of range for axis {axis} with length {length}",
        index=index,
        axis=axis,
        length=length,
    )


def _position(index: int, axis: int, length: int) -> int:
    if not -length <= index < length:
        raise out_of_range(index, axis, length)
    return index % length


def _span(item: slice, length: int) -> range:
    if item.step == 0:
        raise InvalidValueError("a slice's step cannot be zero")
    return range(length)[item]


def basic_view(x: Tensor, index: Sequence[IndexItem]) -> View:
    """The view that a basic index selects."""
    shape: list[int] = []
    strides: list[int] = []
    offset = 0
    for item, axes in locate(x.shape, index):
        axis = axes.start
        if isinstance(item, slice):
            span = _span(item, x.shape[axis])
            offset += span.start * x.strides[axis]
            shape.append(len(span))
            strides.append(span.step * x.strides[axis])
        elif isinstance(item, int):
            offset += _position(item, axis, x.shape[axis]) * x.strides[axis]
        elif item is None:
            shape.append(1)
            strides.append(0)
        else:
            shape += x.shape[axis : axes.stop]
            strides += x.strides[axis : axes.stop]
    return x.view(tuple(shape), tuple(strides), offset)


def advanced_shape(shape: Ints, index: Sequence[IndexItem], counts: Sequence[int]) -> Ints:
    """The shape that an advanced index selects, given how many elements each mask has set."""
    # Each is one more index array, of which NumPy takes 63, and yet it uses up no axis.
    limits.LONE_BOOLS.check(
        sum(isinstance(item, Tensor | bool) and not _axes_used(item) for item in index)
    )
    remaining = iter(counts)
    kept: list[int] = []
    picked: list[Ints] = []
    places: list[int] = []
    first = 0
    for place, (item, axes) in enumerate(locate(shape, index)):
        if isinstance(item, Tensor | int):
            first = first if places else len(kept)
            places.append(place)
            picked.append(_picked(item, shape, axes, remaining))
        elif isinstance(item, slice):
            kept.append(len(_span(item, shape[axes.start])))
        else:
            kept += (1,) if item is None else shape[axes.start : axes.stop]
    if places[-1] - places[0] >= len(places):  # split by a basic item, so the picks go in front
        first = 0
    try:
        return (*kept[:first], *broadcast(*picked), *kept[first:])
    except ShapeError as error:
        message = "index shapes {shapes} do not broadcast"
        raise IndexOutOfRangeError(message, **error.metadata) from None


def _picked(item: Tensor | int, shape: Ints, axes: range, counts: Iterator[int]) -> Ints:
    if isinstance(item, bool):
        return (int(item),)
    if isinstance(item, int):
        _position(item, axes.start, shape[axes.start])
        return ()
    if is_mask(item):
        covered = shape[axes.start : axes.stop]
        # NumPy lets an empty axis of a mask stand against any length.
        if any(
            length not in (0, wanted) for length, wanted in zip(item.shape, covered, strict=True)
        ):
            raise IndexOutOfRangeError(
                "a mask of shape {mask} does not fit axes of shape {shape}",
                mask=item.shape,
                shape=covered,
            )
        return (next(counts),)
    if item.dtype not in dtypes.INTEGER:
        raise IndexOutOfRangeError(
            "an index must be integer or bool, not {dtype}", dtype=item.dtype
        )
    return item.shape
