"""What `scipy.linalg` has beyond NumPy's, for matrices or stacks of them in the leading axes."""

import math
from typing import Literal, NamedTuple, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.errors import ShapeError
from tensorwire_api.ops.linalg import factoring, product_work, require_square
from tensorwire_api.ops.scipy.signal import PRECISE
from tensorwire_api.schema.argtypes import IntTensor
from tensorwire_api.schema.checks import require_dtype, require_ndim, require_same_dtype
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_api.schema.spec import Tensor

Transposition: TypeAlias = Literal["N", "T", "C"]

_A_CALL = 30_000  # element steps, which is what Python takes for each matrix of a stack


def _one_by_one(x: Tensor, result: Tensor, *others: Tensor, passes: int = 1) -> Tensor:
    require_ndim(2, or_more=True, a=x)
    require_dtype(PRECISE, a=x)
    factoring(x, result, *others, passes=passes)
    calls = math.prod(x.shape[:-2]) * (_A_CALL + 100 * min(x.shape[-2:]))
    return result.costs(work=result.work + calls, scratch=result.scratch)


def _solution(a: Tensor, b: Tensor) -> Tensor:
    require_square(a=a)
    require_same_dtype(a=a, b=b)
    if b.shape[:-1] != a.shape[:-1]:
        raise ShapeError("{x1} and {x2} have different numbers of rows", x1=a.shape, x2=b.shape)
    return _one_by_one(a, Tensor(b.shape, b.dtype))


class LUFactors(NamedTuple):
    """`x[rows]` is `L @ U`. `lu` holds both, and row `i` was swapped with row `pivots[i]`."""

    lu: Tensor
    pivots: Tensor
    rows: Tensor


@op(namespace="linalg", function=False)
def lu_factor(x: Tensor, /) -> LUFactors:
    """The LU factorisation, with partial pivoting."""
    lu = _one_by_one(x, Tensor(x.shape, x.dtype))
    pivots = Tensor((*x.shape[:-2], min(x.shape[-2:])), dtypes.int32)
    return LUFactors(lu, pivots, Tensor(x.shape[:-1], dtypes.int64))


@op(namespace="linalg", function=False)
def lu_solve(lu: Tensor, pivots: IntTensor, b: Tensor, /, trans: Transposition = "N") -> Tensor:
    """Solves for the columns of `b`, given the factors of a matrix. `trans` is as in LAPACK."""
    if pivots.shape != lu.shape[:-1]:
        raise ShapeError("pivots {x2} do not suit factors {x1}", x1=lu.shape, x2=pivots.shape)
    return _solution(lu, b)


@op(namespace="linalg", function=False, waits=True)
def solve_triangular(
    a: Tensor,
    b: Tensor,
    /,
    trans: Transposition = "N",
    *,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Tensor:
    """Solves for the columns of `b`, with one triangle of `a`. `trans` is as in LAPACK."""
    return _solution(a, b)


class PivotedQR(NamedTuple):
    """`x[:, columns]` is `Q @ R`."""

    Q: Tensor
    R: Tensor
    columns: Tensor


@op(namespace="linalg", function=False)
def qr_pivoted(x: Tensor, /, *, complete: bool = False) -> PivotedQR:
    """The QR factorisation whose diagonal falls in size. `Q` is square if it is `complete`."""
    require_ndim(2, or_more=True, a=x)
    *stack, rows, columns = x.shape
    inner = rows if complete else min(rows, columns)
    q, r = Tensor((*stack, rows, inner), x.dtype), Tensor((*stack, inner, columns), x.dtype)
    return PivotedQR(_one_by_one(x, q, r, passes=16), r, Tensor((*stack, columns), dtypes.int32))


@op(namespace="linalg", function=False)
def expm(x: Tensor, /) -> Tensor:
    """The matrix exponential."""
    require_square(a=x)
    result = _one_by_one(x, Tensor(x.shape, x.dtype))
    products = 16 * product_work(x.size * x.shape[-1], x.dtype)
    # It squares as often as the values need, so it is never brief enough for the server's lock.
    work, double = 4 * result.work + products + SMALL_WORK, dtypes.promote(x.dtype, dtypes.float64)
    return result.costs(work=work, scratch=12 * double.itemsize * x.shape[-1] ** 2)
