"""Arrays as sets. All but `isin` wait, since only the values tell how long a result is."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._core.scalars import as_array
from tensorwire._numpy.normalize import Integer, Operand, called, normalized
from tensorwire._numpy.operands import axis_in
from tensorwire._ops import main as ops
from tensorwire_api import dtypes

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


def _standards(op: Callable[..., Any]) -> Callable[..., Any]:
    @called(op.__name__, op.__doc__ or "")
    def function(x: Operand) -> Any:
        return op(x)

    return function


unique_all, unique_counts = _standards(ops.unique_all), _standards(ops.unique_counts)
unique_inverse, unique_values = _standards(ops.unique_inverse), _standards(ops.unique_values)


def _row_ranks(rows: Array) -> Array:
    """A number for each row of a matrix, which orders the rows as a dictionary would.

    Each round makes one column of two, so the rounds grow only as the logarithm of the width.
    """
    ranks = ops.unique_inverse(rows).inverse_indices
    while ranks.shape[1] > 1:
        pairs = ops.pad(ranks, ((0, 0), (0, ranks.shape[1] % 2)))
        ranks = pairs[:, ::2] * ranks.size + pairs[:, 1::2]
        if ranks.shape[1] > 1:
            ranks = ops.unique_inverse(ranks).inverse_indices
    return ops.sum(ranks, axis=1)  # which is 0 for rows that are empty


@normalized
def unique(
    ar: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Integer | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along `axis`, in order. With `equal_nan`, NaNs are one.

    If asked for, there follow their first places, `ar` as places among them, and their counts.
    """
    asked = return_index, return_inverse, return_counts
    if axis is not None and axis_in(ar, axis) + ar.ndim > 1:
        x = ops.moveaxis(ar, axis, 0)
        _, *others = ops.unique_all(_row_ranks(ops.reshape(x, (len(x), math.prod(x.shape[1:])))))
        values = ops.take(ar, others[0], axis=axis)
        return (values, *itertools.compress(others, asked)) if any(asked) else values
    if return_index or return_inverse:
        values, first, inverse, counts = ops.unique_all(ar)
    else:
        values, counts = ops.unique_counts(ar) if return_counts else (ops.unique_values(ar), ar)
        first = inverse = counts  # none of which is asked for, unless it is `counts`
    if equal_nan and ar.dtype in dtypes.INEXACT and (nans := int(ops.isnan(values).sum())) > 1:
        last = values.size - nans  # they sort to the end
        values = values[: last + 1]
        first = first[: last + 1] if return_index else first
        inverse = ops.minimum(inverse, last) if return_inverse else inverse
        if return_counts:
            counts = counts[: last + 1]
            counts[last] = nans
    others = [first, as_array(inverse) if return_inverse else inverse, counts]
    return (values, *itertools.compress(others, asked)) if any(asked) else values


@normalized
def isin(
    element: Operand,
    test_elements: Operand,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element equals any of `test_elements`; with `invert`, whether none."""
    require_choice("isin", kind or "sort", ("sort", "table"))
    return as_array(ops.isin(element, test_elements, invert=bool(invert)))


def _distinct(x: Array, assume_unique: bool) -> Array:
    return ops.reshape(x, -1) if assume_unique else unique(x)


@normalized
def intersect1d(
    ar1: Operand, ar2: Operand, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The sorted values that both have; with `return_indices`, also where each has them first."""
    if not return_indices:
        both = ops.sort(ops.concat([_distinct(x, assume_unique) for x in (ar1, ar2)]))
        return both[:-1][both[:-1] == both[1:]]
    (first, in_first), (second, in_second) = (unique(x, return_index=True) for x in (ar1, ar2))
    both = ops.concat([first, second])
    order = ops.argsort(both)
    both, places = both[order], ops.concat([in_first, in_second])[order]
    (pairs,) = ops.nonzero(both[:-1] == both[1:])
    return both[pairs], places[pairs], places[pairs + 1]


@normalized
def union1d(ar1: Operand, ar2: Operand) -> Array:
    """The sorted values that either has."""
    return unique(ops.concat([ar1, ar2], axis=None))  # type: ignore[no-any-return]


@normalized
def setdiff1d(ar1: Operand, ar2: Operand, assume_unique: bool = False) -> Array:
    """The distinct values of `ar1` that `ar2` lacks: sorted, unless `assume_unique`."""
    values = _distinct(ar1, assume_unique)
    return values[ops.isin(values, ar2, invert=True)]


@normalized
def setxor1d(ar1: Operand, ar2: Operand, assume_unique: bool = False) -> Array:
    """The sorted values that just one of the two has."""
    both = ops.sort(ops.concat([_distinct(x, assume_unique) for x in (ar1, ar2)]))
    if not both.size:
        return both
    changes = ops.pad(both[:-1] != both[1:], 1, constant_values=True)
    return both[changes[:-1] & changes[1:]]
