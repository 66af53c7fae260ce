"""Products and factorisations of matrices, or of stacks of them in the leading axes."""

from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.checks import broadcast, promote, require_ndim
from tensorwire_api.declare import op
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import ShapeError
from tensorwire_api.ops.reductions import averaged
from tensorwire_api.spec import Tensor, extent

#: About how many multiply-adds BLAS does in the time of one elementwise step.
BLAS_SPEEDUP = 32


def product_work(multiply_adds: int, dtype: DType) -> int:
    """The work of a matrix product. Integers have no BLAS."""
    return multiply_adds // (BLAS_SPEEDUP if dtype in dtypes.INEXACT else 1)


def _packing_bytes(x: Tensor, dtype: DType) -> int:
    """The copy that is made of an operand which BLAS cannot take as it lies."""
    usable = x.dtype == dtype and x.dtype.itemsize in x.strides[-2:] and min(x.strides[-2:]) > 0
    return 0 if usable else x.size * dtype.itemsize


@op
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
            raise ShapeError(
                "{argument} has shape {shape}, and its last two axes must be square",
                argument=name,
                shape=x.shape,
            )


def factoring(x: Tensor, result: Tensor, *, passes: int = 1) -> Tensor:
    """`result` with the cost of factoring `x`, which NumPy does in double precision."""
    double = dtypes.promote(result.dtype, dtypes.float64).itemsize
    multiply_adds = (extent(x.shape) + extent(result.shape)) * min(x.shape[-2:])
    return result.costs(
        work=passes * multiply_adds // BLAS_SPEEDUP, scratch=2 * double * (x.size + result.size)
    )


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
