"""Grids of coordinates, and the objects that make arrays from slices."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of, require_choice
from tensorwire._core.conversion import asarray
from tensorwire._numpy.creation.ranges import arange, linspace, number
from tensorwire._numpy.host import device_among
from tensorwire._numpy.normalize import DType, Operand, Place, Shape, normalized
from tensorwire._numpy.operands import NUMBERS, cast, common_dtype, spread
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors, limits

__all__ = ["c_", "fromfunction", "indices", "meshgrid", "mgrid", "ogrid", "r_"]


def _open(vectors: Sequence[Array]) -> tuple[Array, ...]:
    """Each vector along an axis of its own."""
    limits.DIMENSIONS.check(len(vectors))
    return tuple(spread(x, axis, len(vectors)) for axis, x in enumerate(vectors))


def _dense(vectors: Sequence[Array]) -> Array:
    shape = [len(x) for x in vectors]
    return ops.stack([ops.broadcast_to(x, shape) for x in _open(vectors)])


@normalized
def meshgrid(
    *xi: Operand, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """The coordinates of every point of a grid, from the coordinates along each of its axes.

    With "xy" indexing the first two axes are swapped, as for an image. `sparse` leaves each result
    with length 1 on the other axes, and `copy=False` gives views, which take no memory.
    """
    limits.DIMENSIONS.check(len(xi))
    require_choice("meshgrid", indexing, ("xy", "ij"))
    axes = [*range(len(xi))]
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    shape = [xi[axis].size for axis in axes]
    grids = [spread(ops.reshape(x, -1), axis, len(xi)) for axis, x in zip(axes, xi, strict=True)]
    grids = grids if sparse else [ops.broadcast_to(x, shape) for x in grids]
    return tuple(map(ops.copy, grids) if copy else grids)


@normalized
def indices(
    dimensions: Shape, dtype: DType | None = None, sparse: bool = False, *, device: Place = None
) -> Any:
    """The index along each axis of every element of a shape: stacked, or if `sparse` a tuple."""
    vectors = [cast(ops.arange(length, device=device), dtype) for length in dimensions]
    if sparse:
        return _open(vectors)
    return _dense(vectors) if vectors else ops.empty(0, dtype=dtype or dtypes.int64, device=device)


@normalized
def fromfunction(
    function: Callable[..., Any],
    shape: Shape,
    *,
    dtype: DType | None = None,
    like: Any = None,
    **kwargs: Any,
) -> Any:
    """What `function` gives for the arrays of `indices(shape)`. It is called once."""
    grids = indices(shape, dtype or dtypes.float64, device=device_among(like))
    return function(*grids, **kwargs)


def _parts(item: Any) -> tuple[Any, Any, Any]:
    if not isinstance(item, slice) or item.stop is None:
        raise errors.SignatureError("takes slices that have a stop")
    start, step = (0 if item.start is None else item.start), (1 if item.step is None else item.step)
    return number(start), number(item.stop), number(step)


def _range(item: slice) -> Array:
    """The values of a slice. An imaginary step is a count of values, which end at the stop."""
    start, stop, step = _parts(item)
    if isinstance(step, complex):
        return linspace(start, stop, int(abs(step)))  # type: ignore[no-any-return]
    return arange(start, stop, step)


class _Grid:
    """Index it with a slice for each axis. An imaginary step is a count, with the stop included."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        with errors_of(self._name):
            if isinstance(key, slice) and not isinstance(_parts(key)[2], complex):
                return _range(key)
            items = [*map(_parts, key if isinstance(key, tuple) else (key,))]
            whole = all(isinstance(each, int) for item in items for each in item)
            vectors = [
                self._vector(*item, dtypes.int64 if whole else dtypes.float64) for item in items
            ]
            if isinstance(key, slice):
                return vectors[0]
            return _open(vectors) if self._name == "ogrid" else _dense(vectors)

    @staticmethod
    def _vector(start: Any, stop: Any, step: Any, dtype: dtypes.DType) -> Array:
        if isinstance(step, complex):
            count = int(abs(step))
            step = (stop - start) / max(count - 1, 1)
        elif step:
            count = math.ceil((stop - start) / step)
        else:
            raise errors.InvalidValueError("a slice's step cannot be zero")
        return ops.arange(count, dtype=dtype) * step + start  # type: ignore[no-any-return]


mgrid, ogrid = _Grid("mgrid"), _Grid("ogrid")


class _Joiner:
    """Index it with arrays, numbers and slices, to join them.

    A first item such as "0,2,1" gives the axis, the fewest axes of each part, and where among
    those a smaller part's own axes start.
    """

    def __init__(self, name: str, settings: tuple[int, int, int]) -> None:
        self._name, self._settings = name, settings

    def __getitem__(self, key: Any) -> Array:
        items, settings = [*key] if isinstance(key, tuple) else [key], [*self._settings]
        with errors_of(self._name):
            if items and isinstance(items[0], str):
                words = items.pop(0).split(",")
                if len(words) > 3 or not all(x.strip().removeprefix("-").isdigit() for x in words):
                    raise errors.InvalidValueError("a directive is up to three ints, as in '0,2,1'")
                settings[: len(words)] = map(int, words)
            axis, ndim, start = settings
            device = device_among(items)
            items = [_range(x) if isinstance(x, slice) else x for x in items]
            items = [x if type(x) in NUMBERS else asarray(x, device=device) for x in items]
            dtype = common_dtype(*items)
            parts = [_with_axes(asarray(x, dtype, device=device), ndim, start) for x in items]
            return ops.concat(parts, axis=axis)


def _with_axes(x: Array, ndim: int, start: int) -> Array:
    if (added := ndim - x.ndim) <= 0:
        return x
    before = start + added + 1 if start < 0 else start
    return x[(*[None] * before, ..., *[None] * (added - before))]


r_, c_ = _Joiner("r_", (0, 1, -1)), _Joiner("c_", (-1, 2, 0))
