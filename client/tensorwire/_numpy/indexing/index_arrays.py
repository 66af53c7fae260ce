"""Making arrays of indices, and converting between flat positions and coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._numpy.indexing.taking import bounded
from tensorwire._numpy.normalize import Integer, Operand, Operands, Order, Place, Shape, normalized
from tensorwire._numpy.operands import as_indices, as_scalar, holds, spread, unraveled
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors, limits

__all__ = [
    "diag_indices",
    "diag_indices_from",
    "ix_",
    "mask_indices",
    "ravel_multi_index",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]


@normalized
def ix_(*args: Operand) -> tuple[Array, ...]:
    """Each vector of indices along an axis of its own, so that together they select a block."""
    if any(x.ndim != 1 for x in args):
        raise errors.ShapeError("takes vectors")
    vectors = (
        ops.nonzero(x)[0] if x.dtype == dtypes.bool_ else x if x.size else as_indices(x)
        for x in args
    )
    return tuple(spread(x, axis, len(args)) for axis, x in enumerate(vectors))


@normalized
def diag_indices(n: Integer, ndim: Integer = 2, *, device: Place = None) -> tuple[Array, ...]:
    """The indices of the main diagonal of an array whose axes all have length `n`."""
    limits.DIMENSIONS.check(ndim)
    return (ops.arange(n, device=device),) * ndim


@normalized
def diag_indices_from(arr: Operand) -> tuple[Array, ...]:
    """`diag_indices` for that array."""
    if arr.ndim < 2 or len({*arr.shape}) > 1:
        raise errors.ShapeError("needs two or more equal axes, not shape {shape}", shape=arr.shape)
    return diag_indices(len(arr), arr.ndim, device=arr.device)


def _runs(firsts: Array, counts: Array, total: int) -> tuple[Array, Array]:
    """The rows and columns of a run in each row. The total is known, so that nothing waits."""
    ends = ops.cumulative_sum(counts)
    steps = ops.zeros(total + 1, dtype=dtypes.int64, device=counts.device)
    rows = ops.cumulative_sum(ops.scatter_add(steps, ends, 1)[:total])
    return rows, ops.arange(total, device=counts.device) + (firsts + counts - ends)[rows]


def _left_of(n: int, k: int, m: int, device: Any) -> tuple[Array, int]:
    """How many elements of each row lie left of diagonal `k`, and their sum."""
    total = np.clip(np.arange(n) + k, 0, m).sum()
    return ops.clip(ops.arange(n, device=device) + k, 0, m), int(total)


@normalized
def tril_indices(
    n: Integer, k: Integer = 0, m: Integer | None = None, *, device: Place = None
) -> tuple[Array, Array]:
    """The rows and columns of an `n` by `m` matrix's elements on and below diagonal `k`."""
    counts, total = _left_of(n, k + 1, n if m is None else m, device)
    return _runs(ops.zeros_like(counts), counts, total)


@normalized
def triu_indices(
    n: Integer, k: Integer = 0, m: Integer | None = None, *, device: Place = None
) -> tuple[Array, Array]:
    """The rows and columns of an `n` by `m` matrix's elements on and above diagonal `k`."""
    m = n if m is None else m
    firsts, skipped = _left_of(n, k, m, device)
    return _runs(firsts, m - firsts, n * m - skipped)


def _sides(x: Array) -> tuple[int, ...]:
    if x.ndim != 2:
        raise errors.ShapeError("takes a matrix, not shape {shape}", shape=x.shape)
    return x.shape


@normalized
def tril_indices_from(arr: Operand, k: Integer = 0) -> tuple[Array, Array]:
    """`tril_indices` for that matrix."""
    rows, columns = _sides(arr)
    return tril_indices(rows, k, columns, device=arr.device)


@normalized
def triu_indices_from(arr: Operand, k: Integer = 0) -> tuple[Array, Array]:
    """`triu_indices` for that matrix."""
    rows, columns = _sides(arr)
    return triu_indices(rows, k, columns, device=arr.device)


@normalized
def mask_indices(n: Integer, mask_func: Callable[..., Any], k: Any = 0) -> tuple[Array, ...]:
    """The indices of what `mask_func`, such as `triu`, leaves of a square matrix. This waits."""
    return ops.nonzero(mask_func(ops.ones((n, n), dtype=dtypes.int64), k))


def _is_fortran(order: str | None) -> bool:
    if order in ("A", "K"):
        raise errors.InvalidValueError('order must be "C" or "F"')
    return order == "F"


@normalized
def unravel_index(indices: Operand, shape: Shape, order: Order = "C") -> tuple[Array, ...]:
    """The coordinates in `shape` of flat positions. This waits, to check them."""
    positions, size, step = as_indices(indices), math.prod(shape), -1 if _is_fortran(order) else 1
    if not holds((positions >= 0) & (positions < size)):
        raise errors.InvalidValueError("indices must be from 0 to {last}", last=size - 1)
    if len(shape) < 2:
        return (ops.copy(positions),) * len(shape)
    return unraveled(positions, shape[::step])[::step]


@normalized
def ravel_multi_index(
    multi_index: Operands, dims: Shape, mode: Any = "raise", order: Order = "C"
) -> Array:
    """The flat positions of coordinates in `dims`. With mode "raise", this waits to check them."""
    modes = [mode] * len(dims) if isinstance(mode, str) else mode
    if not 0 < len(dims) == len(multi_index) == len(modes):
        raise errors.InvalidValueError("needs coordinates and a mode for each of dims")
    if math.prod(dims) >= 2**63:
        raise errors.InvalidValueError("dims {dims} has too many elements", dims=dims)
    positions: Any = 0
    inside: Any = True
    axes = [*zip(multi_index, dims, modes, strict=True)]
    for coordinates, length, each in axes[:: -1 if _is_fortran(order) else 1]:
        index = bounded(coordinates, length, each, "ravel_multi_index")
        positions = positions * length + index
        if each == "raise" or not length:
            inside = (index >= 0) & (index < length) & inside
    if inside is not True and not holds(inside):
        raise errors.InvalidValueError("a coordinate is out of range for {dims}", dims=dims)
    return as_scalar(positions)
