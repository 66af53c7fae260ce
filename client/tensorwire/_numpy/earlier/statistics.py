"""Ranges, averages and correlations."""

from __future__ import annotations

from tensorwire._core.array import Array, ArrayLike, Axes
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.operands import as_double, as_matrix, axes_of
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["average", "corrcoef", "cov", "ptp"]


def ptp(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest element less the least."""
    x = asarray(a)
    return ops.max(x, axis=axis, keepdims=keepdims) - ops.min(x, axis=axis, keepdims=keepdims)


def average(
    a: ArrayLike, axis: Axes = None, weights: ArrayLike | None = None, *, keepdims: bool = False
) -> Array:
    """The mean over `axis`, with `weights` in the shape of `a` or of those axes.

    Weights that sum to zero give NaN or an infinity.
    """
    if weights is None:
        return ops.mean(a, axis=axis, keepdims=keepdims)
    x, w = together(a, weights)
    if w.shape != x.shape:
        axes = axes_of(x, axis, "average")
        if w.shape != tuple(x.shape[each] for each in axes):
            raise errors.ShapeError(
                "{op}: weights of shape {weights} do not fit axis {axis} of shape {shape}",
                op="average",
                weights=w.shape,
                axis=axis,
                shape=x.shape,
            )
        w = ops.moveaxis(w[(..., *[None] * (x.ndim - w.ndim))], range(w.ndim), axes)
    dtype = dtypes.promote(x.dtype if x.dtype in dtypes.INEXACT else dtypes.float64, w.dtype)
    w = w.astype(dtypes.promote(dtype, dtypes.float32), copy=False)  # 16-bit sums would overflow
    found = (x * w).sum(axis, keepdims=keepdims) / w.sum(axis, keepdims=keepdims)
    return found.astype(dtype, copy=False)


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Array:
    """The covariances of the variables in `m` and `y`: their rows, or else their columns."""
    given = together(m) if y is None else together(m, y)
    if any(x.ndim > 2 for x in given):
        raise errors.ShapeError("{op}: takes vectors and matrices", op="cov")
    rows = as_double(ops.concat([as_matrix(x if rowvar else x.T) for x in given]))
    rows = rows - rows.mean(1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return (rows @ rows.T.conj() / float(max(freedom, 0))).squeeze()


def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True) -> Array:
    """Pearson's correlations of the variables in `x` and `y`: their rows, or else their columns."""
    covariances = cov(x, y, rowvar)
    if not covariances.ndim:
        return covariances / covariances
    spread = ops.sqrt(covariances.diagonal().real)
    found = covariances / spread[:, None] / spread
    found.real = found.real.clip(-1, 1)
    return found
