"""NumPy's `linalg`. `eig`, `eigvals` and `pinv` are the drop-in's alone."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._numpy.creation.ranges import number
from tensorwire._numpy.host import uploaded
from tensorwire._numpy.linear_algebra.products import tensordot
from tensorwire._numpy.manipulation.shapes import matrix_transpose
from tensorwire._numpy.normalize import (
    Axes,
    DType,
    Integer,
    Operand,
    Operands,
    Out,
    Weak,
    called,
    normalized,
)
from tensorwire._numpy.operands import axes_in, cast
from tensorwire._numpy.ufuncs.table import matmul, vecdot
from tensorwire._ops import linalg
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = [
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]


def _matrices(x: Array) -> Array:
    if x.ndim < 2:
        raise errors.MatrixShapeError("x has shape {shape}, and must be 2-d or more", shape=x.shape)
    return x


def _of_matrix(op: Callable[..., Any]) -> Callable[..., Any]:
    @called(op.__name__, op.__doc__ or "")
    def function(a: Operand) -> Any:
        return op(a)

    return function


det, slogdet, inv = _of_matrix(linalg.det), _of_matrix(linalg.slogdet), _of_matrix(linalg.inv)


@normalized
def outer(x1: Operand, x2: Operand, /) -> Array:
    """The matrix of each element of the vector `x1` times each of the vector `x2`."""
    return linalg.outer(x1, x2)


@normalized
def cross(x1: Operand, x2: Operand, /, *, axis: Integer = -1) -> Array:
    """The cross product of the three-element vectors along `axis`."""
    return linalg.cross(x1, x2, axis=axis)


@normalized
def diagonal(x: Operand, /, *, offset: Integer = 0) -> Array:
    """A read-only view of each matrix's diagonal, `offset` above the main one."""
    return linalg.diagonal(x, offset=offset)


@normalized
def trace(x: Operand, /, *, offset: Integer = 0, dtype: DType | None = None) -> Array:
    """The sum along each matrix's diagonal."""
    return linalg.trace(x, offset=offset, dtype=dtype)


@normalized
def matrix_power(a: Operand, n: Integer) -> Array:
    """A square matrix multiplied by itself `n` times; for a negative `n`, its inverse."""
    return linalg.matrix_power(a, n)


def _product(arrays: list[Array], best: dict[Any, tuple[int, int]], i: int, j: int) -> Array:
    if j == i + 1:
        return arrays[i]
    _, k = best[i, j]
    return _product(arrays, best, i, k) @ _product(arrays, best, k, j)


@normalized
def multi_dot(arrays: Operands, *, out: Out = None) -> Array:
    """The product of matrices, in the order that takes least work. The ends may be vectors."""
    if len(arrays) < 2:
        raise errors.InvalidValueError("needs at least two arrays")
    if len(arrays) == 2:
        return ops.dot(*arrays)
    if any(x.ndim != 2 for x in arrays[1:-1]) or {arrays[0].ndim, arrays[-1].ndim} - {1, 2}:
        raise errors.MatrixShapeError("takes matrices, and vectors only at the ends")
    sides = [
        math.prod(arrays[0].shape[:-1]),
        *map(len, arrays[1:]),
        math.prod(arrays[-1].shape[1:]),
    ]
    # For each run of arrays, the least work of its product, and where it is last split.
    best = {(i, i + 1): (0, 0) for i in range(len(arrays))}
    for length in range(2, len(sides)):
        for i, j in zip(range(len(sides)), range(length, len(sides)), strict=False):
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sides[i] * sides[k] * sides[j], k)
                for k in range(i + 1, j)
            )
    return _product(arrays, best, 0, len(arrays))


@normalized
def cholesky(a: Operand, /, *, upper: bool = False) -> Array:
    """The lower, or `upper`, factor of a Hermitian positive-definite matrix. This waits."""
    return linalg.cholesky(a, upper=bool(upper))


@normalized
def qr(a: Operand, mode: str = "reduced") -> Any:
    """The QR factorisation; with mode "r", only R. Mode "raw" is LAPACK's, and runs on the host."""
    require_choice("qr", mode, ("reduced", "complete", "r", "raw"))
    if mode == "raw":
        return uploaded(np.linalg.qr(_matrices(a).numpy(), "raw"), a.device)
    return linalg.qr(_matrices(a)).R if mode == "r" else linalg.qr(_matrices(a), mode)  # type: ignore[arg-type]


@normalized
def svd(
    a: Operand, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition; without `compute_uv`, only the values."""
    return linalg.svd(_matrices(a), bool(full_matrices)) if compute_uv else svdvals(a)


@normalized
def svdvals(x: Operand, /) -> Array:
    """The singular values, from the greatest down."""
    return linalg.svdvals(_matrices(x))


def _lower(a: Array, triangle: str) -> Array:
    require_choice("eigh", triangle.upper(), ("L", "U"))
    return a if triangle.upper() == "L" else _matrices(a).mT.conj()


@normalized
def eigh(a: Operand, UPLO: str = "L") -> linalg.EighResult:
    """The eigenvalues and eigenvectors of a Hermitian matrix, read from one triangle."""
    return linalg.eigh(_lower(a, UPLO))


@normalized
def eigvalsh(a: Operand, UPLO: str = "L") -> Array:
    """The eigenvalues of a Hermitian matrix, read from one triangle, in ascending order."""
    return linalg.eigvalsh(_lower(a, UPLO))


def _is_real(a: Array, values: Array) -> bool:
    return a.dtype not in dtypes.COMPLEX and not ops.any(values.imag)


@normalized
def eig(a: Operand) -> linalg.EigResult:
    """The eigenvalues and right eigenvectors. They are real if they can be, so this waits."""
    found = linalg.eig(a)
    return linalg.EigResult(*(ops.copy(x.real) for x in found)) if _is_real(a, found[0]) else found


@normalized
def eigvals(a: Operand) -> Array:
    """The eigenvalues. They are real if they can be, so this waits."""
    values = linalg.eigvals(a)
    return ops.copy(values.real) if _is_real(a, values) else values


@normalized
def solve(a: Operand, b: Operand) -> Array:
    """The `x` for which `a @ x` is `b`. Only a 1-d `b` is a vector. This waits."""
    return linalg.solve(a, b)


@normalized
def lstsq(a: Operand, b: Operand, rcond: Any = None) -> linalg.LstsqResult:
    """The shortest `x` that brings `a @ x` nearest to `b`; its residuals, rank, singular values."""
    return linalg.lstsq(a, b, number(rcond))


@normalized
def tensorsolve(a: Operand, b: Operand, axes: Axes = None) -> Array:
    """The `x` for which `tensordot(a, x, x.ndim)` is `b`. `axes` of `a` are first moved last."""
    moved = () if axes is None else axes_in(a, axes)
    a = ops.moveaxis(a, moved, range(-len(moved), 0))
    shape = a.shape[b.ndim :]
    if a.size != math.prod(shape) ** 2:
        raise errors.MatrixShapeError("shape {shape} is not square for that b", shape=a.shape)
    square = ops.reshape(a, (math.prod(shape),) * 2)
    return ops.reshape(linalg.solve(square, ops.reshape(b, -1)), shape)


@normalized
def tensorinv(a: Operand, ind: Integer = 2) -> Array:
    """The inverse of `a` under `tensordot` over `ind` axes."""
    if ind < 1:
        raise errors.InvalidValueError("ind is {value}, and must be at least 1", value=ind)
    inverse = linalg.inv(ops.reshape(a, (math.prod(a.shape[:ind]), -1)))
    return ops.reshape(inverse, a.shape[ind:] + a.shape[:ind])


@normalized
def pinv(
    a: Operand, rcond: Weak | None = None, hermitian: bool = False, *, rtol: Weak | None = 1e-15
) -> Array:
    """The pseudo-inverse, without singular values up to `rcond` or `rtol` times the greatest."""
    return linalg.pinv(_matrices(a), rtol=rtol if rcond is None else rcond)


@normalized
def matrix_rank(
    A: Operand, tol: Weak | None = None, hermitian: bool = False, *, rtol: Weak | None = None
) -> Array:
    """How many singular values exceed `tol`, or `rtol` times the greatest."""
    if tol is not None and rtol is not None:
        raise errors.InvalidValueError("takes tol or rtol, but not both")
    if A.ndim < 2:
        return cast(ops.any(A), dtypes.int64)
    if tol is None:
        return linalg.matrix_rank(A, rtol=rtol)
    return ops.count_nonzero(
        linalg.svdvals(A) > (tol[..., None] if isinstance(tol, Array) else tol), -1
    )


@normalized
def norm(x: Operand, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """A norm of vectors along one axis, or of matrices along two."""
    return linalg.norm(x, number(ord), axis, bool(keepdims))


@normalized
def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """A norm of each matrix."""
    return linalg.matrix_norm(x, keepdims=bool(keepdims), ord="fro" if ord is None else number(ord))


@normalized
def vector_norm(x: Operand, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `axis`, by default every axis."""
    if isinstance(ord, str):
        raise errors.InvalidValueError("ord '{value}' is for matrices", value=ord)
    return linalg.vector_norm(x, axis=axis, keepdims=bool(keepdims), ord=number(ord))


@normalized
def cond(x: Operand, p: Any = None) -> Array:
    """The norm `p` of each matrix times that of its inverse. It is infinite for a singular one."""
    if 0 in _matrices(x).shape[-2:]:
        raise errors.MatrixShapeError("is not defined for an empty matrix")
    if p in (None, 2, -2):
        values = linalg.svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
        return ops.where(ops.isnan(ratio), math.inf, ratio)
    singular = linalg.slogdet(x).sign == 0
    identity = ops.eye(x.shape[-1], dtype=x.dtype, device=x.device)
    inverse = linalg.inv(ops.where(singular[..., None, None], identity, x))
    return ops.where(singular, math.inf, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p))
