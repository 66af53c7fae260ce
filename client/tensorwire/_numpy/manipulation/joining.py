"""Joining arrays, and splitting one into views."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast
from tensorwire._core.conversion import together
from tensorwire._numpy.host import downloaded
from tensorwire._numpy.manipulation.shapes import as_cube
from tensorwire._numpy.normalize import (
    Data,
    DType,
    Integer,
    Operand,
    Operands,
    Out,
    called,
    normalized,
)
from tensorwire._numpy.operands import as_matrix, as_vector, at, axis_in, cast, common_dtype
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors, limits

__all__ = [
    "append",
    "array_split",
    "block",
    "column_stack",
    "concat",
    "concatenate",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "row_stack",
    "split",
    "stack",
    "unstack",
    "vsplit",
    "vstack",
]


def _cast_all(arrays: list[Array], out: Any, dtype: Any, casting: str, name: str) -> list[Array]:
    if out is not None and dtype is not None:
        raise errors.SignatureError("takes out or dtype, but not both")
    if not arrays or (out is None and dtype is None and casting == "same_kind"):
        return arrays
    dtype = dtype or (common_dtype(*arrays) if out is None else dtypes.as_dtype(out.dtype))
    for x in arrays:
        require_cast(name, x.dtype, dtype, casting)
    return [cast(x, dtype) for x in arrays]


def _concat(arrays: list[Array], axis: int | None) -> Array:
    most = limits.SEQUENCE_ITEMS.value
    if len(arrays) > most:
        arrays = [ops.concat(arrays[i : i + most], axis=axis) for i in range(0, len(arrays), most)]
    return ops.concat(arrays, axis=axis)


@normalized
def concatenate(
    arrays: Operands,
    /,
    axis: Integer | None = 0,
    out: Out = None,
    *,
    dtype: DType | None = None,
    casting: str = "same_kind",
) -> Array:
    """Join arrays along an axis that they have; with `axis=None`, end to end as flat ones."""
    return _concat(_cast_all(arrays, out, dtype, casting, "concatenate"), axis)


concat = concatenate


@normalized
def stack(
    arrays: Operands,
    axis: Integer = 0,
    out: Out = None,
    *,
    dtype: DType | None = None,
    casting: str = "same_kind",
) -> Array:
    """Join arrays of one shape along a new axis."""
    arrays, most = _cast_all(arrays, out, dtype, casting, "stack"), limits.SEQUENCE_ITEMS.value
    parts = [ops.stack(arrays[i : i + most], axis=axis) for i in range(0, len(arrays) or 1, most)]
    return parts[0] if len(parts) == 1 else ops.concat(parts, axis=axis)


@normalized
def append(arr: Operand, values: Operand, axis: Integer | None = None) -> Array:
    """A copy of `arr` with `values` at the end of `axis`; by default both are flattened."""
    return ops.concat((arr, values), axis=axis)


@normalized
def hstack(tup: Operands, *, dtype: DType | None = None, casting: str = "same_kind") -> Array:
    """Join arrays along their second axis, or vectors end to end."""
    parts = _cast_all([*map(as_vector, tup)], None, dtype, casting, "hstack")
    return _concat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@normalized
def vstack(tup: Operands, *, dtype: DType | None = None, casting: str = "same_kind") -> Array:
    """Join arrays along their first axis, with each vector as a row."""
    return _concat(_cast_all([*map(as_matrix, tup)], None, dtype, casting, "vstack"), 0)


row_stack = vstack


@normalized
def dstack(tup: Operands) -> Array:
    """Join arrays along their third axis, as from `atleast_3d`."""
    return _concat([*map(as_cube, tup)], 2)


@normalized
def column_stack(tup: Operands) -> Array:
    """Join arrays along their second axis, with each vector as a column."""
    return _concat([x if x.ndim > 1 else as_vector(x)[:, None] for x in tup], 1)


def _leaves(nest: Any, depth: int = 0) -> Iterable[tuple[Any, int]]:
    limits.DIMENSIONS.check(depth)
    if isinstance(nest, tuple):
        raise errors.SignatureError("blocks are arranged in lists, not tuples")
    if not isinstance(nest, list):
        return [(nest, depth)]
    if not nest:
        raise errors.InvalidValueError("a list of blocks is empty")
    return [leaf for item in nest for leaf in _leaves(item, depth + 1)]


def _joined(nest: Any, axis: int, blocks: Iterator[Array]) -> Array:
    return (
        _concat([_joined(item, axis + 1, blocks) for item in nest], axis) if axis else next(blocks)
    )


@normalized
def block(arrays: Data) -> Array:
    """Join nested lists of arrays: the innermost along the last axis, and so on outwards."""
    leaves, depths = zip(*_leaves(arrays), strict=True)
    if len({*depths}) > 1:
        raise errors.ShapeError("the blocks are not all nested to one depth")
    blocks = together(*leaves)
    if not depths[0]:
        return blocks[0].__copy__()
    ndim = max(depths[0], *(x.ndim for x in blocks))
    padded = (x if x.ndim == ndim else x[(None,) * (ndim - x.ndim)] for x in blocks)
    return _joined(arrays, -depths[0], padded)


@normalized
def unstack(x: Operand, /, *, axis: Integer = 0) -> tuple[Array, ...]:
    """A view of each position along `axis`; of a vector, its elements."""
    limits.RESULTS.check(x.shape[axis_in(x, axis)])
    return tuple(x) if x.ndim == 1 else ops.unstack(x, axis=axis)


def _parts(x: Array, cuts: Any, axis: int, *, equal: bool) -> list[Array]:
    axis, cuts = axis_in(x, axis), downloaded(cuts)
    if not isinstance(cuts, Iterable) or not getattr(cuts, "ndim", 1):
        count = int(cuts)
        if not 0 < count <= limits.RESULTS.value:
            raise errors.InvalidValueError("cannot cut into {sections} parts", sections=cuts)
        each, longer = divmod(x.shape[axis], count)
        if longer and equal:
            raise errors.ShapeError(
                "axis {axis} of shape {shape} does not divide into {sections} equal parts",
                axis=axis,
                shape=x.shape,
                sections=count,
            )
        cuts = [i * each + min(i, longer) for i in range(1, count)]
    return [x[at(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


@normalized
def array_split(ary: Operand, indices_or_sections: Any, axis: Integer = 0) -> list[Array]:
    """Views of `ary` cut along `axis`: at the given indices, or into that many near-equal parts."""
    return _parts(ary, indices_or_sections, axis, equal=False)


@normalized
def split(ary: Operand, indices_or_sections: Any, axis: Integer = 0) -> list[Array]:
    """`array_split`, where a number of parts must divide the length."""
    return _parts(ary, indices_or_sections, axis, equal=True)


def _splitter(name: str, axis: int, least: int, which: str) -> Callable[..., list[Array]]:
    @called(name, f"`split` along the {which}.")
    def function(ary: Operand, indices_or_sections: Any) -> list[Array]:
        if ary.ndim < least:
            raise errors.ShapeError("needs at least {count} axes", count=least)
        return _parts(ary, indices_or_sections, min(axis, ary.ndim - 1), equal=True)

    return function


vsplit = _splitter("vsplit", 0, 2, "first axis")
hsplit = _splitter("hsplit", 1, 1, "second axis, or a vector's only one")
dsplit = _splitter("dsplit", 2, 3, "third axis")
