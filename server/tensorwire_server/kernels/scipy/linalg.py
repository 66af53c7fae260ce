"""Kernels for LU factors, triangular systems and the matrix exponential."""

import math
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import IndexOutOfRangeError, LinAlgError
from tensorwire_api.ops.linalg import product_work
from tensorwire_api.ops.scipy import linalg
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.matrices import finite, product
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.support import Iterations, each_matrix, from_host, to_host

# SciPy's `solve_triangular` and `expm` keep the GIL, so they get no more than this many rows.
_SMALL, _COLUMNS_AT_ONCE = 192, 2048
# The degree of the Pade approximant, and the norm up to which it is exact in double precision
# (Higham, "The scaling and squaring method for the matrix exponential revisited", 2005).
_DEGREE, _EXACT_NORM = 13, 5.37


@kernel(linalg.lu_factor)
def lu_factor(xp: Namespace, x: NDArray, /, *, result: Any) -> list[NDArray]:
    def factor(matrix: NDArray) -> tuple[NDArray, ...]:
        rows = np.arange(len(matrix))
        if not matrix.size:
            return matrix, xp.zeros(0, dtypes.int32), from_host(xp, rows)
        lu, pivots = scipy_module(xp, "linalg").lu_factor(matrix, check_finite=False)
        for row, other in enumerate(to_host(xp, pivots).tolist()):
            rows[row], rows[other] = rows[other], rows[row]
        return lu, pivots, from_host(xp, rows)

    return each_matrix(xp, factor, result, x)


@kernel(linalg.lu_solve)
def lu_solve(
    xp: Namespace, lu: NDArray, pivots: NDArray, b: NDArray, /, trans: str, *, result: Tensor
) -> NDArray:
    if int(pivots.min()) < 0 or int(pivots.max()) >= lu.shape[-1]:
        raise IndexOutOfRangeError("a pivot is not among {rows} rows", rows=lu.shape[-1])

    def solve(factors: NDArray, swaps: NDArray, right: NDArray) -> list[NDArray]:
        pair, number = (factors, swaps.astype(dtypes.int32)), "NTC".index(trans)
        return [scipy_module(xp, "linalg").lu_solve(pair, right, number, check_finite=False)]

    return each_matrix(xp, solve, [result], lu, pivots, b)[0]


@kernel(linalg.solve_triangular)
def solve_triangular(
    xp: Namespace,
    a: NDArray,
    b: NDArray,
    /,
    trans: str,
    *,
    lower: bool,
    unit_diagonal: bool,
    result: Tensor,
) -> NDArray:
    if not unit_diagonal and (a.diagonal(0, -2, -1) == 0).any():  # which CuPy does not notice
        raise LinAlgError("the matrix is singular: its diagonal has a zero")
    if trans != "N":
        a, lower = (a.conj() if trans == "C" else a).swapaxes(-1, -2), not lower
    routine = scipy_module(xp, "linalg").solve_triangular

    def in_place(matrix: NDArray, x: NDArray) -> list[NDArray]:
        if xp is np and len(matrix) > _SMALL:
            halves = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
            first, second = halves if lower else halves[::-1]
            in_place(matrix[first, first], x[first])
            x[second] -= product(xp, matrix[second, first], x[first])
            in_place(matrix[second, second], x[second])
            return [x]
        step = _COLUMNS_AT_ONCE if xp is np else x.shape[1]
        for start in range(0, x.shape[1], step):
            part = x[:, start : start + step]
            part[...] = routine(matrix, part, 0, lower, unit_diagonal, check_finite=False)
        return [x]

    return each_matrix(xp, lambda matrix, x: in_place(matrix, x.copy()), [result], a, b)[0]


@kernel(linalg.qr_pivoted)
def qr_pivoted(xp: Namespace, x: NDArray, /, *, complete: bool, result: Any) -> list[NDArray]:
    def factor(matrix: NDArray) -> Any:
        if not matrix.size:
            (rows, inner), columns = result[0].shape[-2:], matrix.shape[1]
            return np.eye(rows, inner), np.zeros((inner, columns)), np.arange(columns)
        mode = "full" if complete else "economic"
        return scipy_module(np, "linalg").qr(matrix, mode=mode, pivoting=True, check_finite=False)

    found = each_matrix(np, factor, result, to_host(xp, finite(xp, x)))  # CuPy does not pivot
    return [from_host(xp, each) for each in found]


@kernel(linalg.expm)
def expm(xp: Namespace, x: NDArray, /, *, result: Tensor) -> NDArray:
    loop = Iterations(xp)

    def exponential(matrix: NDArray) -> list[Any]:
        if not math.isfinite(norm := float(abs(matrix).sum(axis=0).max())):
            return [np.nan]
        if len(matrix) <= _SMALL:
            return [from_host(xp, scipy_module(np, "linalg").expm(to_host(xp, matrix)))]
        # Not CuPy's either, which takes out the mean of the diagonal and so overflows if stiff.
        squarings = math.ceil(math.log2(max(norm / _EXACT_NORM, 1)))
        scaled = matrix.astype(dtypes.promote(matrix.dtype, dtypes.float64)) * 0.5**squarings
        is_triangle = not (xp.tril(matrix, -1).any() and xp.triu(matrix, 1).any())
        found, diagonal, places = _pade(xp, scaled), scaled.diagonal(), xp.arange(len(matrix))
        for _ in range(squarings):
            loop.count(product_work(len(matrix) ** 3, matrix.dtype))
            found, diagonal = found @ found, 2 * diagonal
            if is_triangle:  # beside a fast rate, a slow one would be lost in rounding
                found[places, places] = xp.exp(diagonal)
        return [found]

    return each_matrix(xp, exponential, [result], x)[0]


def _pade(xp: Namespace, x: NDArray) -> NDArray:
    power, square = xp.eye(len(x), dtype=x.dtype), x @ x
    even, odd = xp.zeros(x.shape, x.dtype), xp.zeros(x.shape, x.dtype)
    for k in range(0, _DEGREE, 2):
        power = power @ square if k else power
        even += power * (math.comb(_DEGREE, k) / math.perm(2 * _DEGREE, k))
        odd += power * (math.comb(_DEGREE, k + 1) / math.perm(2 * _DEGREE, k + 1))
    odd = x @ odd
    return xp.linalg.solve(even - odd, even + odd)
