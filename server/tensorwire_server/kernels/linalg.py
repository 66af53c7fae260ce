"""Kernels for the matrix product and for factorisations."""

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import linalg
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels import matrices
from tensorwire_server.kernels.matrices import finite
from tensorwire_server.kernels.registry import kernel


@kernel(linalg.matmul, widen=dtypes.HALF)
def matmul(xp: Namespace, x1: NDArray, x2: NDArray, /) -> NDArray:
    return matrices.product(xp, x1, x2)


@kernel(linalg.cholesky, widen=dtypes.HALF)
def cholesky(xp: Namespace, x: NDArray, /, *, upper: bool) -> NDArray:
    if upper:  # which CuPy lacks. NumPy reads the upper triangle for it.
        return xp.linalg.cholesky(x.swapaxes(-1, -2)).swapaxes(-1, -2)
    return xp.linalg.cholesky(x)


@kernel(linalg.inv, widen=dtypes.HALF)
def inv(xp: Namespace, x: NDArray, /) -> NDArray:
    return xp.linalg.inv(x)


@kernel(linalg.solve, widen=dtypes.HALF)
def solve(xp: Namespace, x1: NDArray, x2: NDArray, /, *, result: Tensor) -> NDArray:
    columns = x2[:, None] if x2.ndim == 1 else x2
    batch = result.shape[: -min(x2.ndim, 2)]
    # CuPy does not broadcast the batch.
    a, b = (xp.broadcast_to(x, batch + x.shape[-2:]) for x in (x1, columns))
    return xp.linalg.solve(a, b).reshape(result.shape)


@kernel(linalg.slogdet, widen=dtypes.HALF)
def slogdet(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    return matrices.slogdet(xp, x)


@kernel(linalg.det, widen=dtypes.HALF)
def det(xp: Namespace, x: NDArray, /, *, result: Tensor) -> NDArray:
    # In single precision the logarithm would lose the determinant's last digits.
    double = dtypes.promote(x.dtype, dtypes.float64)
    sign, logarithm = matrices.slogdet(xp, x.astype(double, copy=False))
    return (sign * xp.exp(logarithm)).astype(dtypes.widened(result.dtype))


@kernel(linalg.matrix_power, widen=dtypes.HALF)
def matrix_power(xp: Namespace, x: NDArray, n: int, /) -> NDArray:
    # NumPy's own abs of `n` overflows at -2**63.
    return xp.linalg.matrix_power(xp.linalg.inv(x) if n < 0 else x, abs(n))


@kernel(linalg.qr, widen=dtypes.HALF)
def qr(xp: Namespace, x: NDArray, /, mode: str) -> tuple[NDArray, ...]:
    return matrices.qr(xp, x, mode)


@kernel(linalg.svd, widen=dtypes.HALF)
def svd(xp: Namespace, x: NDArray, /, full_matrices: bool) -> tuple[NDArray, ...]:
    return tuple(xp.linalg.svd(finite(xp, x), full_matrices))


@kernel(linalg.svdvals, widen=dtypes.HALF)
def svdvals(xp: Namespace, x: NDArray, /) -> NDArray:
    return matrices.singular_values(xp, x)


def _significant(xp: Namespace, x: NDArray, values: NDArray, rtol: NDArray | None) -> NDArray:
    """Which of the singular values of `x` do not count as zero."""
    if rtol is None:
        rtol = max(x.shape[-2:]) * np.finfo(values.dtype).eps
    return values > xp.asarray(rtol, "float64")[..., None] * values[..., :1]


def _adjoint(x: NDArray) -> NDArray:
    return x.swapaxes(-1, -2).conj()


@kernel(linalg.matrix_rank, widen=dtypes.HALF)
def matrix_rank(xp: Namespace, x: NDArray, /, *, rtol: NDArray | None) -> NDArray:
    return _significant(xp, x, matrices.singular_values(xp, x), rtol).sum(-1, dtype="int64")


@kernel(linalg.pinv, widen=dtypes.HALF)
def pinv(xp: Namespace, x: NDArray, /, *, rtol: NDArray | None) -> NDArray:
    u, values, vh = svd(xp, x, False)
    inverses = xp.where(_significant(xp, x, values, rtol), 1 / values, 0)
    return (_adjoint(vh) * inverses[..., None, :]) @ _adjoint(u)


@kernel(linalg.lstsq, widen=dtypes.HALF)
def lstsq(
    xp: Namespace, x1: NDArray, x2: NDArray, /, rcond: float | None, *, result: tuple[Tensor, ...]
) -> list[NDArray]:
    rows, columns = x1.shape
    double = dtypes.promote(result[0].dtype, dtypes.float64)
    a, b = (x.astype(double, copy=False) for x in (x1, x2 if x2.ndim == 2 else x2[:, None]))
    if rows > 2 * (columns + b.shape[1]):  # a rotation to fewer rows changes no distance
        (r,) = matrices.qr(xp, xp.concatenate([a, b], axis=1), "r")
        a, b = r[:, :columns], r[:, columns:]
    u, values, vh = svd(xp, a, False)
    if rcond is not None and not 0 <= rcond < 1:  # as LAPACK reads it
        rcond = float(np.finfo(double).eps)
    kept = _significant(xp, x1, values, rcond)
    weights = xp.where(kept, 1 / values, 0)[:, None] * matrices.product(xp, _adjoint(u), b)
    solution, rank = _adjoint(vh) @ weights, kept.sum()
    determined = rows > columns and int(rank) == columns
    residuals = xp.square(abs(b - a @ solution)).sum(axis=0) if determined else values[:0]
    found = solution.reshape(result[0].shape), residuals, rank, values
    return [x.astype(dtypes.widened(spec.dtype)) for x, spec in zip(found, result, strict=True)]


@kernel(linalg.eigh, widen=dtypes.HALF)
def eigh(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    return tuple(xp.linalg.eigh(finite(xp, xp.tril(x))))


@kernel(linalg.eigvalsh, widen=dtypes.HALF)
def eigvalsh(xp: Namespace, x: NDArray, /) -> NDArray:
    return xp.linalg.eigvalsh(finite(xp, xp.tril(x)))


@kernel(linalg.eig, widen=dtypes.HALF)
def eig(xp: Namespace, x: NDArray, /, *, result: tuple[Tensor, ...]) -> list[NDArray]:
    return [part.astype(result[0].dtype, copy=False) for part in xp.linalg.eig(finite(xp, x))]


@kernel(linalg.eigvals, widen=dtypes.HALF)
def eigvals(xp: Namespace, x: NDArray, /, *, result: Tensor) -> NDArray:
    return xp.linalg.eigvals(finite(xp, x)).astype(result.dtype, copy=False)
