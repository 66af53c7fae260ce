"""The solvers and factorisations of `scipy.linalg`. Leading axes count matrices.

Nothing is overwritten, and the server picks LAPACK's driver. `check_finite` waits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._core.reads import read
from tensorwire._numpy.normalize import (
    Axes,
    Data,
    Operand,
    Operands,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_inexact,
    as_matrix,
    as_vector,
    cast,
    holds,
)
from tensorwire._scipy.support import (
    as_real,
    choice,
    count_of,
    precise,
    run,
    run_several,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.linalg import require_square
from tensorwire_api.ops.scipy import linalg
from tensorwire_api.schema.checks import broadcast, require_at_least, require_ndim

__all__ = [
    "cho_factor",
    "cho_solve",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "expm",
    "inv",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "norm",
    "pinv",
    "qr",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
]

_TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


def _operands(check_finite: Any, *arrays: Array) -> list[Array]:
    """In the one dtype that LAPACK would take."""
    inexact = [
        xp.isfinite(each).all() for each in arrays if check_finite and each.dtype in dtypes.INEXACT
    ]
    if inexact and not holds(xp.stack(inexact)):
        raise errors.InvalidValueError("an array holds NaN or infinity")
    return [cast(each, precise(*arrays)) for each in arrays]


def _hermitian(a: Array, lower: Any, *, conjugate: bool = True) -> Array:
    """The matrix that one triangle of `a` stands for."""
    require_square(a=a._spec)
    rows = xp.arange(a.shape[-1], device=a.device)
    other = a.conj().mT if conjugate else a.mT
    found = xp.where(rows[:, None] > rows if lower else rows[:, None] < rows, a, other)
    return xp.where(rows[:, None] == rows, a.real, found) if conjugate else found


def _solved(solver: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """Gives `solver` equal stacks of matrices and of columns."""
    require_square(a=a._spec)
    columns = b if b.ndim > 1 else as_vector(b)[:, None]
    stack = broadcast(a.shape[:-2], columns.shape[:-2])
    found = solver(*(xp.broadcast_to(x, stack + x.shape[-2:]) for x in (a, columns)))
    return found if b.ndim > 1 else found[..., 0]


def _triangular(
    a: Array, b: Array, lower: Any, trans: Any = 0, unit_diagonal: Any = False
) -> Array:
    settings = {"lower": bool(lower), "unit_diagonal": bool(unit_diagonal)}
    trans = choice("trans", trans, _TRANSPOSITIONS)
    return _solved(lambda *pair: run(linalg.solve_triangular, *pair, trans, **settings), a, b)


@normalized
def solve_triangular(
    a: Operand,
    b: Operand,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Array:
    """Solves with one triangle of `a`, or with its transpose (1) or adjoint (2)."""
    a, b = _operands(check_finite, a, b)
    return _triangular(a, b, lower, trans, unit_diagonal)


def _assumed(a: Array, assume_a: Any, lower: Any) -> Array:
    """The matrix of which SciPy would read only a part."""
    kinds = {"symmetric": "sym", "hermitian": "her", "positive definite": "pos", "general": "gen"}
    bands = {
        "diagonal": (0, 0),
        "tridiagonal": (-1, 1),
        "upper triangular": (0, None),
        "lower triangular": (None, 0),
    }
    choice("assume_a", assume_a, (None, "banded", *kinds, *kinds.values(), *bands))
    if assume_a in bands:
        low, high = bands[assume_a]
        a = a if low is None else xp.triu(a, low)
        return a if high is None else xp.tril(a, high)
    if (kind := kinds.get(assume_a, assume_a)) in ("sym", "her", "pos"):
        return _hermitian(a, lower, conjugate=kind != "sym")
    return a


@normalized
def solve(
    a: Operand,
    b: Operand,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Array:
    """The `x` for which `a @ x` is `b`. `assume_a` says which part of `a` is read."""
    a, b = _operands(
        check_finite, as_matrix(a), b if {a.dtype, b.dtype} & {*dtypes.INEXACT} else as_double(b)
    )
    a = _assumed(a, assume_a, lower)
    if assume_a in ("pos", "positive definite"):
        return _by_cholesky(xp.linalg.cholesky(a.mT if transposed else a), True, b)
    return _solved(xp.linalg.solve, a.mT if transposed else a, b)


@normalized
def inv(
    a: Operand,
    overwrite_a: Any = False,
    check_finite: Any = True,
    *,
    assume_a: Any = None,
    lower: Any = False,
) -> Array:
    """The inverse."""
    return xp.linalg.inv(_assumed(_operands(check_finite, a)[0], assume_a, lower))


@normalized
def det(a: Operand, overwrite_a: Any = False, check_finite: Any = True) -> Array:
    """The determinant, in double precision."""
    return xp.linalg.det(as_double(_operands(check_finite, a)[0]))


@normalized
def lu_factor(a: Operand, overwrite_a: Any = False, check_finite: Any = True) -> tuple[Array, ...]:
    """`L` and `U` in one matrix, and the row with which each was swapped."""
    return run_several(linalg.lu_factor, *_operands(check_finite, a))[:2]


@normalized
def lu_solve(
    lu_and_piv: Operands,
    b: Operand,
    trans: Any = 0,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Array:
    """Solves with what `lu_factor` gave."""
    factors, pivots = lu_and_piv
    (b,), trans = _operands(check_finite, b), choice("trans", trans, _TRANSPOSITIONS)

    def solver(a: Array, columns: Array) -> Array:
        return run(linalg.lu_solve, a, xp.broadcast_to(pivots, a.shape[:-1]), columns, trans)

    return _solved(solver, *_operands(False, factors, b))


@normalized
def lu(
    a: Operand,
    permute_l: Any = False,
    overwrite_a: Any = False,
    check_finite: Any = True,
    p_indices: Any = False,
) -> tuple[Array, ...]:
    """`P`, `L` and `U`, whose product is `a`; or `P @ L` and `U`."""
    factors, pivots, rows = run_several(linalg.lu_factor, *_operands(check_finite, a))
    height, inner, order = a.shape[-2], pivots.shape[-1], xp.argsort(rows, -1)
    lower = xp.tril(factors[..., :inner], -1) + xp.eye(
        height, inner, dtype=factors.dtype, device=a.device
    )
    upper = xp.triu(factors[..., :inner, :])
    if permute_l:
        return xp.take_along_axis(lower, order[..., None], -2), upper
    if p_indices:
        return order.astype(dtypes.int32), lower, upper
    matrix = order[..., None] == xp.arange(height, device=a.device)
    return matrix.astype(dtypes.real_part(factors.dtype)), lower, upper


@normalized
def cholesky(
    a: Operand, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Array:
    """The upper, or `lower`, factor of a Hermitian positive-definite matrix, from that triangle."""
    return xp.linalg.cholesky(_operands(check_finite, as_matrix(a))[0], upper=not lower)


@normalized
def cho_factor(
    a: Operand, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> tuple[Array, Any]:
    """`cholesky`, in the form that `cho_solve` takes."""
    return cholesky(a, lower, check_finite=check_finite), lower


def _by_cholesky(factor: Array, lower: Any, b: Array) -> Array:
    def solver(a: Array, columns: Array) -> Array:
        return _triangular(
            a, _triangular(a, columns, lower, 2 * (not lower)), lower, 2 * bool(lower)
        )

    return _solved(solver, factor, b)


@normalized
def cho_solve(
    c_and_lower: Data, b: Operand, overwrite_b: Any = False, check_finite: Any = True
) -> Array:
    """Solves with what `cho_factor` gave."""
    factor, b = _operands(check_finite, *beside(Array, [c_and_lower[0], b]))
    return _by_cholesky(factor, c_and_lower[1], b)


@normalized
def expm(A: Operand) -> Array:
    """The matrix exponential."""
    return run(linalg.expm, *_operands(False, as_inexact(as_matrix(A) if A.size == 1 else A)))


@normalized
def lstsq(
    a: Operand,
    b: Operand,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> tuple[Any, ...]:
    """The least-squares solution, its squared residuals, the rank and the singular values."""
    choice("lapack_driver", lapack_driver, (None, "gelsd", "gelsy", "gelss"))
    a, b = _operands(check_finite, a, b)
    cond = float(np.finfo(a.dtype).eps) if cond is None else as_real(cond, "cond")
    x, residuals, rank, values = xp.linalg.lstsq(a, b, cond)
    if lapack_driver == "gelsy" or not residuals.size:
        residuals = xp.zeros(0, x.dtype, device=x.device)
    elif b.ndim == 1:
        residuals = residuals[0]
    return x, residuals, count_of(rank), None if lapack_driver == "gelsy" else values


def _subset(values: Array, by_index: Any, by_value: Any) -> slice:
    count = values.shape[-1]
    if by_index is not None and by_value is not None:
        raise errors.InvalidValueError("give subset_by_index or subset_by_value, not both")
    if by_value is not None:
        require_ndim(1, or_more=False, **{"with subset_by_value, the eigenvalues": values._spec})
        low, high = (as_real(each, "subset_by_value") for each in by_value)
        if not low < high:
            raise errors.InvalidValueError("subset_by_value must rise")
        return slice(*map(int, read((values <= low).sum(), (values <= high).sum())))
    first, final = (0, count - 1) if by_index is None else map(int, by_index)
    if by_index is not None and not 0 <= first <= final < count:
        raise errors.InvalidValueError(
            "subset_by_index must rise from 0 to {last} at most", last=count - 1
        )
    return slice(first, final + 1)


@normalized
def eigh(
    a: Operand,
    b: Operand | None = None,
    *,
    lower: Any = True,
    eigvals_only: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    type: Any = 1,
    check_finite: Any = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    """The rising eigenvalues, and the eigenvectors, of a Hermitian matrix or of a pair.

    By `type`, a pair's problem is `a @ v = w * b @ v`, `a @ b @ v = w * v` or `b @ a @ v = w * v`.
    """
    a, *others = (
        _hermitian(x, lower) for x in _operands(check_finite, a, *([] if b is None else [b]))
    )
    if others:  # the factor of `b` turns it into the problem of one matrix
        factor = xp.linalg.cholesky(others[0])
        if choice("type", type, (1, 2, 3)) == 1:
            a = _triangular(factor, _triangular(factor, a, True).conj().mT, True)
        else:
            a = factor.conj().mT @ a @ factor
    values, vectors = (xp.linalg.eigvalsh(a), None) if eigvals_only else xp.linalg.eigh(a)
    kept = _subset(values, subset_by_index, subset_by_value)
    if vectors is None:
        return values[..., kept]
    vectors = vectors[..., kept]
    if others:
        vectors = factor @ vectors if type == 3 else _triangular(factor, vectors, True, 2)
    return values[..., kept], vectors


@normalized
def eigvalsh(
    a: Operand,
    b: Operand | None = None,
    *,
    lower: Any = True,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    type: Any = 1,
    check_finite: Any = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    """The eigenvalues of `eigh`."""
    subsets = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    return eigh(
        a, b, lower=lower, eigvals_only=True, type=type, check_finite=check_finite, **subsets
    )


@normalized
def svd(
    a: Operand,
    full_matrices: Any = True,
    compute_uv: Any = True,
    overwrite_a: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = "gesdd",
) -> Any:
    """`U`, the singular values and `Vh`; or without `compute_uv` the values alone."""
    choice("lapack_driver", lapack_driver, ("gesdd", "gesvd"))
    (a,) = _operands(check_finite, a)
    return tuple(xp.linalg.svd(a, bool(full_matrices))) if compute_uv else xp.linalg.svdvals(a)


@normalized
def svdvals(a: Operand, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    """The singular values, from the greatest down."""
    return svd(a, compute_uv=False, check_finite=check_finite)


@normalized
def qr(
    a: Operand,
    overwrite_a: Any = False,
    lwork: Any = None,
    mode: Any = "full",
    pivoting: Any = False,
    check_finite: Any = True,
) -> tuple[Array, ...]:
    """`Q` unless `mode` is "r", then `R`, then with `pivoting` the order of the columns."""
    (a,) = _operands(check_finite, a)
    complete = choice("mode", mode, ("full", "qr", "r", "economic")) in ("full", "qr")
    if pivoting:
        q, r, *order = run_several(linalg.qr_pivoted, a, complete=complete)
    else:
        q, r, *order = xp.linalg.qr(a, "complete" if complete else "reduced")
    if mode == "r":
        return xp.pad(r, [(0, 0)] * (a.ndim - 2) + [(0, a.shape[-2] - r.shape[-2]), (0, 0)]), *order
    return q, r, *order


@normalized
def pinv(
    a: Operand,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: Any = False,
    check_finite: Any = True,
) -> Any:
    """The pseudo-inverse, from the singular values above `atol + rtol` times the greatest."""
    u, values, vh = svd(a, False, check_finite=check_finite)
    rtol = max(a.shape[-2:]) * float(np.finfo(u.dtype).eps) if rtol is None else rtol
    require_at_least(0, atol=atol or 0, rtol=rtol)
    kept = values > (atol or 0) + rtol * values[..., :1]
    found = (vh.conj().mT * xp.where(kept, 1 / values, 0)[..., None, :]) @ u.conj().mT
    return (found, kept.sum(-1)) if return_rank else found


@normalized
def norm(
    a: Operand, ord: Any = None, axis: Axes = None, keepdims: Any = False, check_finite: Any = True
) -> Array:
    """The norm of a vector or a matrix, as in NumPy."""
    (a,) = _operands(check_finite, as_inexact(a))
    if a.ndim == 1 and a.size and ord in (None, 2):  # scaled, so that no square leaves the dtype
        peak = abs(a).max()
        peak = xp.where((peak > 0) & xp.isfinite(peak), peak, 1)
        return xp.linalg.norm(a / peak, ord, axis, keepdims) * peak
    return xp.linalg.norm(a, ord, axis, keepdims)
