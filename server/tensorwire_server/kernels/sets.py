"""Kernels for sets of values. All sort, since NumPy's `unique` hashes, which is far slower."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import sets
from tensorwire_api.schema.checks import fits
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_comparable, spec_of
from tensorwire_server.kernels.scans import scan


def _sorted(x: NDArray) -> NDArray:
    flat = x.flatten()
    flat.sort()
    return flat


def _run_starts(xp: Namespace, ordered: NDArray) -> NDArray:
    """A mask of the first element in each run of equal ones."""
    starts = xp.ones(ordered.size, dtypes.bool_)
    xp.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def _run_lengths(xp: Namespace, starts: NDArray) -> NDArray:
    positions = xp.flatnonzero(starts)
    lengths = xp.full(positions.size, starts.size, dtypes.int64)
    lengths[:-1] = positions[1:]
    lengths -= positions
    return lengths


def _grouped(xp: Namespace, x: NDArray, kind: str | None) -> tuple[NDArray, ...]:
    """The distinct values, the order that sorts `x`, the starts of its runs, and the inverse."""
    flat = x.ravel()
    order = flat.argsort(kind=kind)
    flat = flat[order]
    starts = _run_starts(xp, flat)
    inverse = xp.empty(x.size, dtypes.int64)
    if x.size:
        inverse[order] = scan(xp, "cumsum", starts, 0, xp.empty(starts.shape, dtypes.int64))
        inverse -= 1
    return flat[starts], order, starts, inverse.reshape(x.shape)


@kernel(sets.unique_values, widen=dtypes.HALF)
def unique_values(xp: Namespace, x: NDArray, /) -> NDArray:
    ordered = _sorted(x)
    return ordered[_run_starts(xp, ordered)]


@kernel(sets.unique_counts, widen=dtypes.HALF)
def unique_counts(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    ordered = _sorted(x)
    starts = _run_starts(xp, ordered)
    return ordered[starts], _run_lengths(xp, starts)


@kernel(sets.unique_inverse, widen=dtypes.HALF)
def unique_inverse(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    values, _, _, inverse = _grouped(xp, x, None)
    return values, inverse


@kernel(sets.unique_all, widen=dtypes.HALF)
def unique_all(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    values, order, starts, inverse = _grouped(xp, x, "stable")
    return values, order[starts], inverse, _run_lengths(xp, starts)


def _among(xp: Namespace, x: NDArray, members: NDArray) -> NDArray:
    if not members.size:
        return xp.zeros(x.shape, dtypes.bool_)
    members = _sorted(members)
    return members[xp.searchsorted(members[:-1], x)] == x


@kernel(sets.isin)
def isin(xp: Namespace, x1: Any, x2: Any, /, *, invert: bool) -> NDArray:
    # The first two cases would promote to float64, in which large integers that differ are equal.
    given = {x.dtype for x in (x1, x2) if isinstance(x, xp.ndarray)}
    if not all(fits(dtype, spec_of(x)) for dtype in given for x in (x1, x2)):
        found = xp.zeros(getattr(x1, "shape", ()), dtypes.bool_)
    elif dtypes.uint64 in given and not given.isdisjoint(dtypes.SIGNED):
        members = x2[x2 >= 0].astype(dtypes.uint64)
        found = _among(xp, x1.astype(dtypes.uint64), members) & (x1 >= 0)
    else:
        found = _among(xp, *as_comparable(xp, x1, x2))
    return ~found if invert else found
