"""Covariances and correlations."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.scalars import as_array
from tensorwire._numpy.normalize import DType, Integer, Operand, normalized
from tensorwire._numpy.operands import as_double, as_matrix, cast, common_dtype, holds
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["corrcoef", "cov"]


def _weights(given: Array | None, count: int, name: str) -> Any:
    if given is None:
        return 1.0
    if given.shape != (count,):
        raise errors.ShapeError("{argument} must have shape ({count},)", argument=name, count=count)
    if name == "fweights" and not holds(given == ops.round(given)):
        raise errors.DTypeError("fweights must be whole numbers")
    if not holds(~(given < 0)):
        raise errors.InvalidValueError("{argument} cannot be negative", argument=name)
    return as_double(given)


@normalized
def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Integer | None = None,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
    *,
    dtype: DType | None = None,
) -> Array:
    """The covariances of the variables in `m` and `y`: their rows, or else their columns.

    `fweights` counts each observation, and `aweights` says how much it matters. With either, this
    waits to check them.
    """
    given = [m] if y is None else [m, y]
    if any(x.ndim > 2 for x in given):
        raise errors.ShapeError("takes vectors and matrices")
    dtype = dtype or dtypes.promote(common_dtype(*given), dtypes.float64)
    parts = [as_matrix(m if rowvar else m.T)]
    if not len(parts[0]):
        return ops.empty((0, 0), device=m.device)
    if y is not None:
        parts.append(as_matrix(y) if rowvar or len(as_matrix(y)) == 1 else y.T)
    rows = cast(parts[0] if y is None else ops.concat(parts), dtype)
    count, ddof = rows.shape[1], int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = rows = rows - ops.mean(rows, axis=1, keepdims=True)
        freedom: Any = float(max(count - ddof, 0))
    else:
        importance = _weights(aweights, count, "aweights")
        weights = _weights(fweights, count, "fweights") * importance
        total = ops.sum(weights)
        rows = rows - (rows @ weights / total)[:, None]
        weighted = rows * weights
        freedom = ops.maximum(total - ddof * ops.sum(weights * importance) / total, 0)
    found = cast(
        rows @ (ops.conj(weighted) if dtype in dtypes.COMPLEX else weighted).T / freedom, dtype
    )
    return as_array(found[0, 0]) if len(found) == 1 else found


@normalized
def corrcoef(
    x: Operand, y: Operand | None = None, rowvar: bool = True, *, dtype: DType | None = None
) -> Array:
    """Pearson's correlations of the variables in `x` and `y`: their rows, or else their columns."""
    covariances = cov(x, y, rowvar, dtype=dtype)
    if not covariances.ndim:
        return covariances / covariances
    spread = ops.sqrt(ops.diagonal(covariances).real)
    found = covariances / spread[:, None] / spread
    for part in (found.real, found.imag) if found.dtype in dtypes.COMPLEX else (found,):
        ops.clip(part, -1, 1, out=part)
    return found
