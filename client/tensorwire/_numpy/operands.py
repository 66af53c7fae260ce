"""Conversions of operands, and small pieces of indexing, that several chapters need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire._core.array import Array, Axes
from tensorwire._core.scalars import is_scalar
from tensorwire._ops import main as ops
from tensorwire._session import recording
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import resolve_axes, resolve_axis

NUMBERS = (bool, int, float, complex)


def cast(x: Array, dtype: dtypes.DType | None) -> Array:
    """`x` itself if it has that dtype or none is given, and otherwise a copy that has."""
    return x if dtype is None or x.dtype == dtype else x.astype(dtype)


def in_dtype(value: Any, dtype: dtypes.DType, device: Device) -> Array:
    """An array or a Python number as an array of that dtype. The number must fit it."""
    if isinstance(value, Array):
        return cast(value, dtype)
    return ops.full((), value, dtype=dtype, device=device)


def common_dtype(*values: Any) -> dtypes.DType:
    """The dtype to which arrays and Python numbers promote."""
    return dtypes.promote(*dict.fromkeys(map(promotable, values)))


def promotable(value: Any) -> dtypes.Promotable:
    """What an array or a Python number brings to promotion."""
    if type(value) is bool:
        return dtypes.bool_
    return type(value) if type(value) in NUMBERS else value.dtype


def as_inexact(x: Array) -> Array:
    """`x` if it is floating-point or complex, and otherwise a float64 copy."""
    return x if x.dtype in dtypes.INEXACT else x.astype(dtypes.float64)


def as_double(x: Array) -> Array:
    """`x` as float64, or as complex128 if it is complex."""
    return cast(x, dtypes.promote(x.dtype, dtypes.float64))


def as_indices(x: Array) -> Array:
    """Integers or bools as int64, in which arithmetic on them cannot overflow."""
    if x.size and x.dtype in dtypes.INEXACT:  # an empty list comes as floats
        raise errors.DTypeError("indices must be integers, not {dtype}", dtype=x.dtype)
    return cast(x, dtypes.int64)


def as_mask(x: Array) -> Array:
    """Whether each element is true."""
    return cast(x, dtypes.bool_)


def for_out(result: Array, out: Any) -> Array:
    """A result in the dtype of `out`, for the functions that cast to it whatever its kind."""
    return result if out is None else cast(result, dtypes.as_dtype(out.dtype))


def axis_in(x: Array, axis: int, *, added: int = 0) -> int:
    """`axis` counted from the front, among the axes of `x` and `added` new ones."""
    return resolve_axis(axis, x._spec, added=added)


def axes_in(x: Array, axis: Axes) -> tuple[int, ...]:
    """The axes that `axis` names, counted from the front. None names them all."""
    given = axis if axis is None else (*axis,) if isinstance(axis, Sequence) else (axis,)
    return resolve_axes(given, x._spec)


def reduced_axes(x: Array, axis: Any) -> Any:
    """`axis`; but None for the first or last axis of a 0-d array, which NumPy lets one reduce."""
    return None if not x._spec.shape and axis in (0, -1) else axis


def along(x: Array, axis: int | None) -> tuple[Array, int]:
    """`x` and an axis of it, from the front. With no axis, or if it is 0-d, it is flattened."""
    if axis is None or not x.ndim:
        x = ops.reshape(x, -1)
    return x, axis_in(x, axis or 0)


def at(axis: int, item: Any) -> tuple[Any, ...]:
    """The index that applies `item` to one axis."""
    return (*[slice(None)] * axis, item)


def spread(vector: Array, axis: int, ndim: int) -> Array:
    """A view of a vector that lies along one of `ndim` axes, so that it broadcasts."""
    return vector[(*[None] * axis, slice(None), *[None] * (ndim - axis - 1))]


def as_vector(x: Array) -> Array:
    """`x` with at least one axis."""
    return x if x.ndim else x[None]


def as_matrix(x: Array) -> Array:
    """`x` with at least two axes. A vector becomes a row."""
    return x if x.ndim > 1 else as_vector(x)[None]


def as_scalar(x: Array) -> Array:
    """`x`; but if it has no axes, its value as a scalar, which shares storage with nothing."""
    return x if x.ndim or is_scalar(x) else x[()]


def unraveled(positions: Array, shape: Sequence[int]) -> tuple[Array, ...]:
    """The coordinates of positions in C order. Only the first can be negative or out of range."""
    later: list[Array] = []
    for length in shape[:0:-1]:
        rows = positions // length
        later.append(positions - rows * length)
        positions = rows
    return positions, *later[::-1]


def flat_index(x: Array, positions: Array) -> tuple[Array, Any]:
    """An array and an index, which together get or set the elements of `x` at flat positions."""
    if x._spec.contiguous:
        return ops.reshape(x, -1), positions
    return x, unraveled(positions, x.shape)


def holds(condition: Array) -> bool:
    """Whether all of a check on values is true. This waits; while tracing, it is taken as true."""
    return recording.current() is not None or bool(ops.all(condition))


def is_fortran(x: Array, order: str | None) -> bool:
    """Whether `order` means Fortran's for `x`. "A" and "K" do if `x` is laid out so."""
    return x.flags.fnc if order in ("A", "K") else order == "F"


def packed(x: Array) -> Array:
    """A new result in C order: itself, or a copy if a view has left it otherwise."""
    return as_scalar(x) if x._spec.contiguous else ops.copy(x)


def transposed(x: Array) -> Array:
    """The transpose of a new result, which takes its place as the owner of the memory."""
    result = x.T
    result._base = None
    return result


def laid_out(x: Array, order: str | None) -> Array:
    """A new result as it is, or a copy with its first axis fastest if `order` is "F"."""
    if order != "F" or x.flags.f_contiguous:
        return x
    return transposed(ops.copy(x.T))
