"""Ops that take a tensor as a set of values. As in the standard, no NaN equals another."""

from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.ops.sorting import sorting_work
from tensorwire_api.schema.argtypes import Operand
from tensorwire_api.schema.checks import comparable
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Tensor, Unsized


class UniqueAllResult(NamedTuple):
    """What `unique_all` gives."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` gives."""

    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` gives."""

    values: Tensor
    inverse_indices: Tensor


def _values(x: Tensor, *, index_arrays: int) -> Tensor:
    """The distinct values, with the cost of a kernel that holds that many arrays of indices."""
    vectorised = index_arrays < 2 and x.dtype not in dtypes.COMPLEX
    return Unsized(1, x.dtype, at_most=x.size).costs(
        work=sorting_work(x.size, x.size, vectorised=vectorised),
        scratch=x.size * (2 * dtypes.widened(x.dtype).itemsize + 2 + 8 * index_arrays),
    )


def _one_for_each_value(x: Tensor) -> Tensor:
    return Unsized(1, dtypes.int64, at_most=x.size)


@op
def unique_values(x: Tensor, /) -> Tensor:
    """The distinct elements, sorted. Each NaN is distinct. The call waits."""
    return _values(x, index_arrays=0)


@op
def unique_counts(x: Tensor, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs. The call waits."""
    return UniqueCountsResult(_values(x, index_arrays=1), _one_for_each_value(x))


@op
def unique_inverse(x: Tensor, /) -> UniqueInverseResult:
    """`unique_values`, and the indices into them that give `x` back. The call waits."""
    return UniqueInverseResult(_values(x, index_arrays=3), Tensor(x.shape, dtypes.int64))


@op
def unique_all(x: Tensor, /) -> UniqueAllResult:
    """`unique_values`, where each is first in the flattened `x`, the inverse indices and counts.

    The call waits.
    """
    return UniqueAllResult(
        _values(x, index_arrays=3),
        _one_for_each_value(x),
        Tensor(x.shape, dtypes.int64),
        _one_for_each_value(x),
    )


@op
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Whether each element of `x1` equals any element of `x2`; with `invert`, whether none."""
    itemsize = dtypes.widened(comparable(x1, x2)).itemsize
    return Tensor(x1.shape, dtypes.bool_).costs(
        work=sorting_work(x1.size + x2.size, x2.size),
        scratch=x1.size * (3 * itemsize + 9) + x2.size * (3 * itemsize + 1),
    )
