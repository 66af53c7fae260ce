"""Factorisations and solvers.

PyTorch's `_ex` ops report a bad matrix in `info`, where ours fail. So these wait, as they do on
CUDA, and leave a matrix that has failed to the CPU.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire._core.reads import synchronize
from tensorwire._ops import linalg
from tensorwire._ops import main as xp
from tensorwire._torch.registry import LackingError, expect, lowers
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import linalg as lapack


def _matrices(*arrays: Array, square: bool = True) -> None:
    first = arrays[0]
    expect(all(x.ndim > 1 and x.dtype == first.dtype for x in arrays))
    expect(first.dtype in dtypes.INEXACT and first.dtype not in dtypes.HALF)
    expect(not square or first.shape[-1] == first.shape[-2])


def _adjoint(x: Array) -> Array:
    return xp.conj(x).mT if x.dtype.kind == "c" else x.mT


def _none(x: Array) -> Array:
    return xp.empty(0, dtype=x.dtype, device=x.device)


def _success(result: Array, stack: tuple[int, ...]) -> Array:
    """The `info` of a result that has not failed."""
    try:
        synchronize(result)
    except errors.LinAlgError:
        raise LackingError from None
    return xp.zeros(stack, dtype=dtypes.int32, device=result.device)


def _stacked(a: Array, b: Array) -> tuple[Array, Array]:
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return xp.broadcast_to(a, stack + a.shape[-2:]), xp.broadcast_to(b, stack + b.shape[-2:])


@lowers("linalg_cholesky_ex")
def _cholesky_ex(x: Array, upper: bool, _: bool) -> tuple[Array, Array]:
    _matrices(x)
    factor = linalg.cholesky(x, upper=upper)
    return factor, _success(factor, x.shape[:-2])


@lowers("linalg_inv_ex")
def _inv_ex(x: Array, _: bool) -> tuple[Array, Array]:
    _matrices(x)
    inverse = linalg.inv(x)
    return inverse, _success(inverse, x.shape[:-2])


@lowers("linalg_lu_factor_ex")
def _lu_factor(x: Array, pivot: bool = True, check: bool = False) -> tuple[Array, Array, Array]:
    _matrices(x, square=False)
    expect(pivot)
    factors, pivots, _ = call(Array, lapack.lu_factor, (x,))
    # `info` is the place of the first zero on the diagonal, counted from 1.
    zeros = xp.cumulative_sum(linalg.diagonal(factors) == 0, axis=-1) > 0
    info = xp.where(xp.any(zeros, axis=-1), xp.count_nonzero(~zeros, axis=-1) + 1, 0)
    if check and xp.any(info):
        raise LackingError
    return factors, pivots + 1, cast(info, dtypes.int32)


@lowers("lu_unpack")
def _lu_unpack(factors: Array, pivots: Array, data: bool, permutation: bool) -> tuple[Array, ...]:
    _matrices(factors, square=False)
    (*stack, rows, columns), unasked = factors.shape, _none(factors)
    inner, matrix = min(rows, columns), unasked
    if permutation:
        expect(pivots.dtype == dtypes.int32 and pivots.shape == (*stack, inner))
        places = xp.arange(rows, device=factors.device)
        order = xp.broadcast_to(places, (*stack, rows))
        for row in range(inner):  # where each row has gone after the swaps so far
            other = pivots[..., row, None] - 1
            order = xp.where(order == row, other, xp.where(order == other, row, order))
        matrix = cast(order[..., None] == places, factors.dtype)
    if not data:
        return matrix, unasked, _none(factors)
    ones = xp.eye(rows, inner, dtype=factors.dtype, device=factors.device)
    return matrix, xp.tril(factors[..., :inner], k=-1) + ones, xp.triu(factors[..., :inner, :])


@lowers("linalg_lu")
def _lu(x: Array, pivot: bool) -> tuple[Array, ...]:
    return _lu_unpack(*_lu_factor(x, pivot)[:2], True, True)


@lowers("linalg_lu_solve")
def _lu_solve(factors: Array, pivots: Array, b: Array, left: bool, adjoint: bool) -> Array:
    _matrices(factors, b)
    if not left:
        return _adjoint(_lu_solve(factors, pivots, _adjoint(b), True, not adjoint))
    factors, b = _stacked(factors, b)
    pivots = xp.broadcast_to(pivots - 1, factors.shape[:-1])
    return factors._run(lapack.lu_solve, pivots, b, "C" if adjoint else "N")


@lowers("_linalg_solve_ex")
def _solve(a: Array, b: Array, left: bool, check: bool) -> tuple[Array, ...]:
    _matrices(a)
    factors, pivots, info = _lu_factor(a, True, check)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    expect(left or not is_vector)
    found = _lu_solve(factors, pivots, b[..., None] if is_vector else b, left, False)
    return found[..., 0] if is_vector else found, factors, pivots, info


def _for_determinant(x: Array) -> tuple[Array, Array]:
    """PyTorch's gradient takes the factors of a real matrix in C order for its transpose's."""
    return _lu_factor(x.mT if x._spec.contiguous and x.dtype.kind != "c" else x)[:2]


@lowers("_linalg_slogdet")
def _slogdet(x: Array) -> tuple[Array, ...]:
    _matrices(x)
    return *linalg.slogdet(x), *_for_determinant(x)


@lowers("_linalg_det")
def _det(x: Array) -> tuple[Array, ...]:
    _matrices(x)
    return linalg.det(x), *_for_determinant(x)


@lowers("linalg_solve_triangular")
def _solve_triangular(a: Array, b: Array, upper: bool, left: bool, unit: bool) -> Array:
    _matrices(a, b)
    if not left:
        return _solve_triangular(a.mT, b.mT, not upper, True, unit).mT
    a, b = _stacked(a, b)
    return a._run(lapack.solve_triangular, b, lower=not upper, unit_diagonal=unit)


@lowers("triangular_solve")
def _triangular_solve(b: Array, a: Array, upper: bool, flip: bool, unit: bool) -> tuple[Array, ...]:
    return _solve_triangular(a.mT if flip else a, b, upper != flip, True, unit), _stacked(a, b)[0]


@lowers("_cholesky_solve_helper")
def _cholesky_solve(b: Array, factor: Array, upper: bool) -> Array:
    lower = _adjoint(factor) if upper else factor
    halfway = _solve_triangular(lower, b, False, True, False)
    return _solve_triangular(_adjoint(lower), halfway, True, True, False)


@lowers("cholesky_inverse")
def _cholesky_inverse(factor: Array, upper: bool) -> Array:
    ones = xp.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    return _cholesky_solve(ones, factor, upper)


@lowers("linalg_qr")
def _qr(x: Array, mode: str) -> tuple[Array, Array]:
    _matrices(x, square=False)
    q, r = linalg.qr(x, mode="reduced" if mode == "r" else mode)  # type: ignore[arg-type]
    return _none(x) if mode == "r" else q, r


@lowers("_linalg_svd")
def _svd(x: Array, full: bool, with_vectors: bool, driver: Any) -> tuple[Array, ...]:
    _matrices(x, square=False)
    if with_vectors:
        return tuple(linalg.svd(x, full_matrices=full))
    return _none(x), linalg.svdvals(x), _none(x)


@lowers("_linalg_eigh")
def _eigh(x: Array, triangle: str, with_vectors: bool) -> tuple[Array, ...]:
    _matrices(x)
    expect(triangle.upper() in ("L", "U"))
    x = x if triangle.upper() == "L" else _adjoint(x)
    return tuple(linalg.eigh(x)) if with_vectors else (linalg.eigvalsh(x), _none(x))


@lowers("linalg_matrix_exp", widen=True)
def _matrix_exp(x: Array) -> Array:
    _matrices(x)
    return x._run(lapack.expm)
