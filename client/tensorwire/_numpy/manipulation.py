"""NumPy's own names and spellings, for code that says `import tensorwire as np`.

Each is another name for one of our functions, or a few of them put together. NumPy's functions of
the same names come here too, so the parameters are NumPy's, in its order.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import F, asarray, together
from tensorwire._numpy.data_types import errors_of
from tensorwire._numpy.methods import Order, axis_of
from tensorwire._ops import main as ops
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors, limits

__all__ = [
    "absolute",
    "amax",
    "amin",
    "append",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argwhere",
    "around",
    "array",
    "array_split",
    "ascontiguousarray",
    "atleast_1d",
    "atleast_2d",
    "bool_",
    "column_stack",
    "concatenate",
    "conjugate",
    "cumprod",
    "cumsum",
    "flatnonzero",
    "hstack",
    "identity",
    "intp",
    "invert",
    "left_shift",
    "mod",
    "ndarray",
    "ndim",
    "power",
    "ravel",
    "right_shift",
    "shape",
    "size",
    "split",
    "swapaxes",
    "transpose",
    "true_divide",
    "unique",
    "vstack",
    "where",
]

absolute, around, conjugate = ops.abs, ops.round, ops.conj
amax, amin = ops.max, ops.min
arccos, arcsin, arctan, arctan2 = ops.acos, ops.asin, ops.atan, ops.atan2
arccosh, arcsinh, arctanh = ops.acosh, ops.asinh, ops.atanh
invert = ops.bitwise_invert
left_shift, right_shift = ops.bitwise_left_shift, ops.bitwise_right_shift
mod, power, true_divide = ops.remainder, ops.pow, ops.divide
bool_, intp = dtypes.bool_, dtypes.int64
ndarray = Array


def _or_nonzero(function: F) -> F:
    """Also take a condition alone, as NumPy does."""

    @functools.wraps(function)
    def either(*values: Any, **named: Any) -> Any:
        return (ops.nonzero if len(values) == 1 and not named else function)(*values, **named)

    return either  # type: ignore[return-value]


where = _or_nonzero(ops.where)


def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    ndmin: int = 0,
    device: Device | str | None = None,
) -> Array:
    """`asarray` that copies by default, with leading axes added to make at least `ndmin`."""
    limits.DIMENSIONS.check(ndmin)
    x = asarray(object, dtype, device=device, copy=copy)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """`a` if it is C-contiguous with at least one axis, and otherwise a copy that is."""
    x = array(a, dtype, copy=None, ndmin=1)
    return x if x._spec.contiguous else x.copy()


def identity(
    n: int, dtype: DTypeLike | None = None, *, device: Device | str | None = None
) -> Array:
    """The identity matrix."""
    return ops.eye(n, dtype=dtype, device=device)


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The length of each axis."""
    return np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return np.ndim(a)


def size(a: ArrayLike, axis: int | None = None) -> int:
    """The number of elements, or the length of one axis."""
    return np.size(a, axis)


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in the order `axes`, by default reversed."""
    return asarray(a).transpose(axes)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes swapped."""
    return asarray(a).swapaxes(axis1, axis2)


def ravel(a: ArrayLike, order: Order = "C") -> Array:
    """The elements along one axis: a view if they are contiguous, and otherwise a copy."""
    return asarray(a).ravel(order)


def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """The running sum along `axis`, by default of the flattened `a`."""
    return asarray(a).cumsum(axis, dtype)


def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """The running product along `axis`, by default of the flattened `a`."""
    return asarray(a).cumprod(axis, dtype)


def _vector(x: Array) -> Array:
    return x if x.ndim else x[None]


def _matrix(x: Array) -> Array:
    return x if x.ndim > 1 else _vector(x)[None]


def atleast_1d(*arys: ArrayLike) -> Any:
    """The array, or a tuple of the arrays, with one axis if it had none."""
    found = tuple(map(_vector, together(*arys)))
    return found[0] if len(found) == 1 else found


def atleast_2d(*arys: ArrayLike) -> Any:
    """The array, or a tuple of the arrays, with leading axes added to make at least two."""
    found = tuple(map(_matrix, together(*arys)))
    return found[0] if len(found) == 1 else found


def _each(arrays: Iterable[ArrayLike], function: str) -> list[Array]:
    with errors_of(function):
        if not isinstance(arrays, Iterable):
            raise errors.SignatureError("takes arrays, not a {type}", type=type(arrays).__name__)
        return together(*arrays)


def concatenate(
    arrays: Iterable[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays along an axis that they have; with `axis=None`, end to end as flat ones."""
    parts = _each(arrays, "concatenate")
    parts = (
        parts if dtype is None else [x.astype(dtype, "K", "same_kind", copy=False) for x in parts]
    )
    return ops.concat(parts, axis=axis)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A copy of `arr` with `values` at the end of `axis`; by default both are flattened."""
    return concatenate((arr, values), axis)


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along their second axis, or vectors end to end."""
    parts = [*map(_vector, _each(tup, "hstack"))]
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0, dtype=dtype)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays along their first axis, with each vector as a row."""
    return concatenate(map(_matrix, _each(tup, "vstack")), dtype=dtype)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    """Join arrays along their second axis, with each vector as a column."""
    return concatenate([x if x.ndim > 1 else _matrix(x).T for x in _each(tup, "column_stack")], 1)


def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """Views of `ary` cut along `axis`: at the given indices, or into that many near-equal parts."""
    x = asarray(ary)
    axis = axis_of(x, axis, "array_split")
    cuts: Any = indices_or_sections
    cuts = cuts.tolist() if isinstance(cuts, Array | np.ndarray | np.generic) else cuts
    if not isinstance(cuts, Iterable):
        if not isinstance(cuts, int) or not 0 < cuts <= limits.RESULTS.value:
            raise errors.InvalidValueError(
                "{op}: cannot cut into {sections} parts", op="array_split", sections=cuts
            )
        each, longer = divmod(x.shape[axis], cuts)
        cuts = [i * each + min(i, longer) for i in range(1, cuts)]
    before = (slice(None),) * axis
    return [x[*before, start:stop] for start, stop in itertools.pairwise([0, *cuts, None])]


def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[Array]:
    """`array_split`, where a number of parts must divide the length."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise errors.ShapeError(
            "{op}: axis {axis} of shape {shape} does not divide into {sections} equal parts",
            op="split",
            axis=axis,
            shape=np.shape(ary),
            sections=len(parts),
        )
    return parts


def flatnonzero(a: ArrayLike) -> Array:
    """The indices, in the flattened `a`, of the elements that are not zero. This waits."""
    return ops.nonzero(ravel(a))[0]


def argwhere(a: ArrayLike) -> Array:
    """A row of indices for each element that is not zero. This waits."""
    x = asarray(a)
    return ops.stack(ops.nonzero(_vector(x)), axis=1)[:, : x.ndim]


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, in order. With `equal_nan`, all NaNs count as one. This waits.

    If asked for, there follow their first places, `ar` as places among them, and their counts.
    """
    x = asarray(ar)
    asked = return_index, return_inverse, return_counts
    values, *others = ops.unique_all(x) if any(asked) else (ops.unique_values(x),)
    if equal_nan and x.dtype in dtypes.INEXACT and (nans := int(ops.isnan(values).sum())) > 1:
        last = values.size - nans  # they sort to the end
        values = values[: last + 1]
        if others:
            first, inverse, counts = others
            counts[last] = nans
            others = [first[: last + 1], ops.minimum(inverse, last), counts[: last + 1]]
    return (values, *itertools.compress(others, asked)) if others else values
