"""The functions that keep the standard's parameters or answers, where NumPy's are otherwise."""

from __future__ import annotations

import math
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.linear_algebra import linalg
from tensorwire._numpy.math import elementary
from tensorwire._numpy.normalize import Integer, Operand, Out, Weak, normalized
from tensorwire._numpy.operands import as_vector
from tensorwire._numpy.searching.sorting import require_no_fields
from tensorwire._numpy.statistics.averages import spread_function
from tensorwire._ops import linalg as linalg_ops
from tensorwire._ops import main as ops

__all__ = ["argsort", "clip", "diff", "searchsorted", "sort", "std", "var"]

var, std = spread_function("var", no_freedom=math.nan), spread_function("std", no_freedom=math.nan)
var.__module__ = std.__module__ = __name__  # where a pickle finds them


@normalized
def sort(
    a: Operand,
    axis: Integer | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A copy sorted along `axis`; with `axis=None`, of the flattened array. NaN is greatest.

    Whatever `kind` says, equal elements keep their order unless `stable` is false.
    """
    require_no_fields(order)
    return ops.sort(a, axis, descending=descending, stable=stable is not False)


@normalized
def argsort(
    a: Operand,
    axis: Integer | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The indices that `sort` the array."""
    require_no_fields(order)
    return ops.argsort(as_vector(a), axis, descending=descending, stable=stable is not False)


@normalized
def searchsorted(a: Operand, v: Weak, side: str = "left", sorter: Operand | None = None) -> Array:
    """Where each of `v` would go in the ascending vector `a`. A number takes the dtype of `a`."""
    return ops.searchsorted(a, v, side, sorter)  # type: ignore[arg-type]


@normalized
def diff(
    a: Operand,
    n: Integer = 1,
    axis: Integer = -1,
    prepend: Weak | None = None,
    append: Weak | None = None,
) -> Array:
    """Each element less the one before it along `axis`, `n` times over; for bools, `!=`.

    `prepend` and `append` are first joined to it, even if `n` is 0.
    """
    return ops.diff(a, n, axis, prepend=prepend, append=append)


@normalized
def clip(
    a: Weak,
    min: Weak | None = None,
    max: Weak | None = None,
    out: Out = None,
    *,
    a_min: Weak | None = None,
    a_max: Weak | None = None,
    **kwargs: Any,
) -> Array:
    """`a`, raised to `min` and lowered to `max`, or NaN if any of them is."""
    low, high = a_min if min is None else min, a_max if max is None else max
    return elementary.clip(a, low, high, out, **kwargs)


@normalized
def eig(a: Operand) -> linalg_ops.EigResult:
    """The eigenvalues and right eigenvectors of a square matrix. They are always complex."""
    return linalg_ops.eig(a)


@normalized
def eigvals(a: Operand) -> Array:
    """The eigenvalues of a square matrix. They are always complex."""
    return linalg_ops.eigvals(a)


@normalized
def pinv(
    a: Operand, rcond: Weak | None = None, hermitian: bool = False, *, rtol: Weak | None = None
) -> Array:
    """The pseudo-inverse, by default from the singular values that `matrix_rank` counts."""
    return linalg.pinv(a, rcond, rtol=rtol)
