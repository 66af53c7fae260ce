"""The matrix product, and factorisations of matrices or of stacks of them in the leading axes.

Ops that iterate to a singular value or an eigenvalue refuse a matrix that is not finite, on which
LAPACK may never return.
"""

from typing import Literal, NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import MatrixShapeError, ShapeError
from tensorwire_api.ops.reductions import averaged
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import Operand
from tensorwire_api.schema.checks import (
    broadcast,
    promote,
    require_broadcastable,
    require_dtype,
    require_ndim,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.rules import BLAS_SPEEDUP
from tensorwire_api.schema.spec import Tensor, Unsized, extent

# The time of each factorisation, in matrix products of the same size.
_QR, _EIGH, _SVD, _EIG = 4, 8, 16, 64


def product_work(multiply_adds: int, dtype: DType) -> int:
    """The work of a matrix product. Integers have no BLAS."""
    return multiply_adds // (BLAS_SPEEDUP if dtype in dtypes.INEXACT else 1)


def _packing_bytes(x: Tensor, dtype: DType) -> int:
    """The copy that is made of an operand which BLAS cannot take as it lies."""
    usable = x.dtype == dtype and x.dtype.itemsize in x.strides[-2:] and min(x.strides[-2:]) > 0
    return 0 if usable else x.size * dtype.itemsize


@op(can_fail=False, rule=rules.product)
def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix product `x1 @ x2`. A 1-d operand is a row on the left, a column on the right."""
    require_ndim(1, or_more=True, x1=x1, x2=x2)
    inner = x1.shape[-1]
    if inner != x2.shape[max(x2.ndim - 2, 0)]:
        raise ShapeError("the inner lengths of {x1} and {x2} differ", x1=x1.shape, x2=x2.shape)
    columns = x2.shape[-1:] if x2.ndim > 1 else ()
    shape = broadcast(x1.shape[:-2], x2.shape[:-2]) + x1.shape[-2:-1] + columns
    dtype = promote(x1, x2)
    return Tensor(shape, dtype).costs(
        work=product_work(extent(shape) * inner, dtype),
        scratch=_packing_bytes(x1, dtype) + _packing_bytes(x2, dtype),
    )


def require_square(**tensors: Tensor) -> None:
    """Each tensor is a square matrix, or a stack of them."""
    for name, x in tensors.items():
        if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
            raise MatrixShapeError(
                "{argument} has shape {shape}, and its last two axes must be square",
                argument=name,
                shape=x.shape,
            )


def factoring(x: Tensor, result: Tensor, *others: Tensor, passes: int = 1) -> Tensor:
    """`result` with the cost of factoring `x` into it and `others`, in NumPy's double precision."""
    double = dtypes.promote(x.dtype, result.dtype, dtypes.float64).itemsize
    tensors, side = (x, result, *others), min(x.shape[-2:])
    elements = sum(extent(each.shape) for each in tensors)
    return result.costs(
        work=passes * elements * (side + BLAS_SPEEDUP) // BLAS_SPEEDUP,
        scratch=2 * double * sum(each.size for each in tensors),
    )


def _iterating(x: Tensor, result: Tensor, *others: Tensor, passes: int) -> Tensor:
    """The same for a method that finds vectors, whose workspace holds several square matrices."""
    factoring(x, result, *others, passes=passes)
    workspace = 4 * dtypes.promote(x.dtype, dtypes.float64).itemsize * min(x.shape[-2:]) ** 2
    return result.costs(work=result.work, scratch=result.scratch + workspace)


def magnitude(dtype: DType) -> DType:
    """The dtype of a norm or a singular value."""
    return dtypes.real_part(averaged(dtype))


@op(namespace="linalg", waits=True)
def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """The lower, or `upper`, triangular factor of a Hermitian positive-definite matrix."""
    require_square(x=x)
    return factoring(x, Tensor(x.shape, averaged(x.dtype)))


@op(namespace="linalg", waits=True)
def inv(x: Tensor, /) -> Tensor:
    """The inverse of a matrix."""
    require_square(x=x)
    return factoring(x, Tensor(x.shape, averaged(x.dtype)))


@op(namespace="linalg", waits=True)
def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The `x` for which `x1 @ x` is `x2`. Only a 1-d `x2` is a vector; otherwise it has columns."""
    require_square(x1=x1)
    require_ndim(1, or_more=True, x2=x2)
    if x1.shape[-1] != x2.shape[max(x2.ndim - 2, 0)]:
        raise ShapeError("{x1} and {x2} have different numbers of rows", x1=x1.shape, x2=x2.shape)
    batch = broadcast(x1.shape[:-2], x2.shape[:-2])
    dtype = dtypes.promote(averaged(x1.dtype), averaged(x2.dtype))
    return factoring(Tensor(batch + x1.shape[-2:], dtype), Tensor(batch + x2.shape[-2:], dtype))


class SlogdetResult(NamedTuple):
    """A determinant is `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


@op(namespace="linalg")
def slogdet(x: Tensor, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its absolute value."""
    require_square(x=x)
    dtype = averaged(x.dtype)
    sign = factoring(x, Tensor(x.shape[:-2], dtype))
    return SlogdetResult(sign, Tensor(x.shape[:-2], dtypes.real_part(dtype)))


@op(namespace="linalg")
def det(x: Tensor, /) -> Tensor:
    """The determinant."""
    sign: Tensor = slogdet(x).sign
    return sign


@op(namespace="linalg")
def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """A square matrix multiplied by itself `n` times; for a negative `n`, its inverse."""
    require_square(x=x)
    result = inv(x) if n < 0 else Tensor(x.shape, x.dtype)
    one_product = extent(x.shape) + product_work(extent(x.shape) * x.shape[-1], result.dtype)
    return Tensor(x.shape, result.dtype).costs(
        work=result.work + 2 * n.bit_length() * one_product,
        scratch=result.scratch + 3 * x.size * dtypes.widened(result.dtype).itemsize,
    )


class QRResult(NamedTuple):
    """A matrix is `Q @ R`, where `Q` has orthonormal columns and `R` is upper triangular."""

    Q: Tensor
    R: Tensor


@op(namespace="linalg")
def qr(x: Tensor, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """The QR factorisation. `Q` is square if `mode` is "complete"."""
    require_ndim(2, or_more=True, x=x)
    *batch, rows, columns = x.shape
    inner = rows if mode == "complete" else min(rows, columns)
    q = Tensor((*batch, rows, inner), averaged(x.dtype))
    r = Tensor((*batch, inner, columns), q.dtype)
    return QRResult(factoring(x, q, r, passes=_QR), r)


class SVDResult(NamedTuple):
    """A matrix is `(U * S) @ Vh`, over the first `len(S)` columns of `U` and rows of `Vh`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


@op(namespace="linalg")
def svd(x: Tensor, /, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition. `U` and `Vh` are square if `full_matrices` is true."""
    values = svdvals(x)
    *batch, rows, columns = x.shape
    left, right = (rows, columns) if full_matrices else (min(rows, columns),) * 2
    u = Tensor((*batch, rows, left), averaged(x.dtype))
    vh = Tensor((*batch, right, columns), u.dtype)
    return SVDResult(_iterating(x, u, vh, passes=_SVD), values.costs(), vh)


@op(namespace="linalg")
def svdvals(x: Tensor, /) -> Tensor:
    """The singular values, from the greatest down."""
    require_ndim(2, or_more=True, x=x)
    values = Tensor((*x.shape[:-2], min(x.shape[-2:])), magnitude(x.dtype))
    return factoring(x, values, passes=_SVD)


def _require_tolerance(x: Tensor, rtol: Tensor | None) -> None:
    if rtol is not None:
        require_dtype(dtypes.REAL, rtol=rtol)
        require_broadcastable(rtol.shape, x.shape[:-2])


@op(namespace="linalg")
def matrix_rank(x: Tensor, /, *, rtol: Operand | None = None) -> Tensor:
    """How many singular values exceed `rtol` times the greatest.

    By default `rtol` is the dtype's epsilon times the matrix's longer side.
    """
    values = svdvals(x)
    _require_tolerance(x, rtol)
    return Tensor(x.shape[:-2], dtypes.int64).costs(work=values.work, scratch=values.scratch)


@op(namespace="linalg")
def pinv(x: Tensor, /, *, rtol: Operand | None = None) -> Tensor:
    """The pseudo-inverse, from the singular values that `matrix_rank` counts."""
    u, _, vh = svd(x, False)
    _require_tolerance(x, rtol)
    result = Tensor((*x.shape[:-2], x.shape[-1], x.shape[-2]), u.dtype)
    return _iterating(x, result, u, vh, passes=_SVD)


class LstsqResult(NamedTuple):
    """A least-squares solution, with the rank and the singular values of the matrix."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@op(namespace="linalg")
def lstsq(x1: Tensor, x2: Tensor, /, rcond: float | None = None) -> LstsqResult:
    """The shortest `x` that brings `x1 @ x` nearest to `x2`, which is a vector or has columns.

    Singular values up to `rcond` times the greatest count as zero. As in NumPy, `residuals` has
    each column's sum of squares if `x1` is tall and of full rank, and is empty otherwise. So for a
    tall `x1` the call waits.
    """
    if x1.ndim != 2:
        raise MatrixShapeError("x1 has shape {shape}, and must be 2-d", shape=x1.shape)
    rows, columns = x1.shape
    if x2.ndim not in (1, 2) or x2.shape[0] != rows:
        raise MatrixShapeError(
            "x2 has shape {shape}, and must be 1-d or 2-d with {rows} rows",
            shape=x2.shape,
            rows=rows,
        )
    dtype = dtypes.promote(averaged(x1.dtype), averaged(x2.dtype))
    real, sides = dtypes.real_part(dtype), x2.shape[1] if x2.ndim == 2 else 1
    both = Tensor((rows, columns + sides), dtype)
    solution = Tensor((columns, *x2.shape[1:]), dtype)
    return LstsqResult(
        _iterating(both, solution, both, x1, passes=_SVD),
        Unsized(1, real, at_most=sides) if rows > columns else Tensor((0,), real),
        Tensor((), dtypes.int32),
        Tensor((min(rows, columns),), real),
    )


class EighResult(NamedTuple):
    """Real eigenvalues in ascending order, and a unit eigenvector in each column."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@op(namespace="linalg")
def eigh(x: Tensor, /) -> EighResult:
    """The eigenvalues and eigenvectors of a Hermitian matrix, read from its lower triangle."""
    values = eigvalsh(x).costs()
    return EighResult(values, _iterating(x, Tensor(x.shape, averaged(x.dtype)), passes=_EIGH))


@op(namespace="linalg")
def eigvalsh(x: Tensor, /) -> Tensor:
    """The eigenvalues of a Hermitian matrix, read from its lower triangle, in ascending order."""
    require_square(x=x)
    return factoring(x, Tensor(x.shape[:-1], magnitude(x.dtype)), passes=_EIGH)


class EigResult(NamedTuple):
    """Complex eigenvalues in no particular order, and a unit eigenvector in each column."""

    eigenvalues: Tensor
    eigenvectors: Tensor


@op(namespace="linalg")
def eig(x: Tensor, /) -> EigResult:
    """The eigenvalues and right eigenvectors of a square matrix. They are always complex."""
    values = eigvals(x).costs()
    return EigResult(values, _iterating(x, Tensor(x.shape, values.dtype), passes=_EIG))


@op(namespace="linalg")
def eigvals(x: Tensor, /) -> Tensor:
    """The eigenvalues of a square matrix. They are always complex."""
    require_square(x=x)
    dtype = dtypes.promote(averaged(x.dtype), dtypes.complex64)
    return factoring(x, Tensor(x.shape[:-1], dtype), passes=_EIG)
