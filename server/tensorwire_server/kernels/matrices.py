"""Matrix routines that several kernels share, and that leave the interpreter to other threads.

NumPy's `matmul` and `linalg` keep the GIL whenever their result is small, however long they take,
and the server would answer nobody meanwhile. Such calls take another way here.
"""

import itertools
import math

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import LinAlgError
from tensorwire_server.backends.base import Namespace, NDArray

_SMALL_RESULT = 500  # NumPy's threshold
_BRIEF_PRODUCT = 2**20  # multiply-adds: about a millisecond, even without BLAS
_BRIEF_FACTORING = 2**26
MOST_INTEGER_ROWS = 65_535 * 128
"""Of one product on a GPU: CUDA's most blocks along a grid's second axis, of 128 rows each."""


def is_plain_product(size: int, inner: int) -> bool:
    """Whether `matmul` is brief, or lets go, for a result of that size."""
    return size > _SMALL_RESULT or size * inner <= _BRIEF_PRODUCT


def product(xp: Namespace, x1: NDArray, x2: NDArray) -> NDArray:
    """`x1 @ x2`."""
    if xp is not np:
        return _within_the_grid(xp, x1, x2)
    if x1.size * x2.size <= _BRIEF_PRODUCT:
        return np.matmul(x1, x2)
    if x2.size > _SMALL_RESULT * x1.shape[-1]:  # the usual case, known with no work on the shapes
        return np.matmul(x1, x2)
    inner, columns = x1.shape[-1], x2.shape[-1:] if x2.ndim > 1 else ()
    size = math.prod(np.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]) + x1.shape[-2:-1] + columns)
    if is_plain_product(size, inner):
        return np.matmul(x1, x2)
    if x1.dtype == x2.dtype and all(x.ndim <= 2 and x.flags.forc for x in (x1, x2)):
        return np.dot(x1, x2)  # which lets go, but would copy any other operand whole
    step = _BRIEF_PRODUCT // size
    parts = (slice(start, start + step) for start in range(0, inner, step))
    terms = (x1[..., part] @ (x2[..., part, :] if columns else x2[part]) for part in parts)
    return sum(terms, next(terms))


def _within_the_grid(xp: Namespace, x1: NDArray, x2: NDArray) -> NDArray:
    """In parts if need be: CuPy's product of integers can pass the limit of CUDA's grid."""
    most = MOST_INTEGER_ROWS
    rows, columns = x1.shape[-2] if x1.ndim > 1 else 1, x2.shape[-1] if x2.ndim > 1 else 1
    if max(rows, columns) <= most or dtypes.promote(x1.dtype, x2.dtype) in dtypes.INEXACT:
        return xp.matmul(x1, x2)
    left, right = x1 if x1.ndim > 1 else x1[None], x2 if x2.ndim > 1 else x2[:, None]
    stack = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    whole = xp.empty((*stack, rows, columns), dtypes.promote(x1.dtype, x2.dtype))
    for row, column in itertools.product(range(0, rows, most), range(0, columns, most)):
        down, across = slice(row, row + most), slice(column, column + most)
        whole[..., down, across] = xp.matmul(left[..., down, :], right[..., across])
    return whole.reshape(stack + (rows,) * (x1.ndim > 1) + (columns,) * (x2.ndim > 1))


def _keeps_the_gil(xp: Namespace, x: NDArray, results: int) -> bool:
    """Whether NumPy would, for long, in factoring `x` into that many values a matrix."""
    small = math.prod(x.shape[:-2]) * results <= _SMALL_RESULT
    return xp is np and small and x.size * min(x.shape[-2:]) > _BRIEF_FACTORING


def _in_double(x: NDArray) -> NDArray:
    """A copy that LAPACK can work in, with NumPy's precision."""
    return x.astype(dtypes.promote(x.dtype, dtypes.float64), order="F")


def _stacked(x: NDArray, each_matrix: list[tuple[NDArray, ...]]) -> tuple[NDArray, ...]:
    """Each result of a factorisation, from those for the matrices of `x`."""
    single = x.dtype in (dtypes.float32, dtypes.complex64)
    narrow = {"f": dtypes.float32, "c": dtypes.complex64} if single else {}
    return tuple(
        np.array(parts, narrow.get(parts[0].dtype.kind)).reshape(x.shape[:-2] + parts[0].shape)
        for parts in zip(*each_matrix, strict=True)
    )


def qr(xp: Namespace, x: NDArray, mode: str) -> tuple[NDArray, ...]:
    """`Q` and `R`; or, for the mode "r", the reduced `R` alone."""
    side = min(x.shape[-2:])
    if not _keeps_the_gil(xp, x, side):
        return (xp.linalg.qr(x, mode),) if mode == "r" else tuple(xp.linalg.qr(x, mode))
    import scipy.linalg  # slow to import

    def factor(matrix: NDArray) -> tuple[NDArray, ...]:
        theirs = {"reduced": "economic", "complete": "full", "r": "raw"}[mode]
        q, r = scipy.linalg.qr(_in_double(matrix), True, mode=theirs, check_finite=False)
        return (r,) if mode == "r" else (q, r)

    return _stacked(x, [factor(x[at]) for at in np.ndindex(x.shape[:-2])])


def slogdet(xp: Namespace, x: NDArray) -> tuple[NDArray, ...]:
    """The sign of the determinant, and the logarithm of its absolute value."""
    if not _keeps_the_gil(xp, x, 1):
        return tuple(xp.linalg.slogdet(x))
    import scipy.linalg

    def factor(matrix: NDArray) -> tuple[NDArray, ...]:
        matrix = _in_double(matrix)
        lu, pivots, _ = scipy.linalg.get_lapack_funcs("getrf", [matrix])(matrix, overwrite_a=True)
        swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
        sign = np.sign(lu.diagonal()).prod() * (-1 if swaps % 2 else 1)
        return sign, np.log(abs(lu.diagonal())).sum()

    return _stacked(x, [factor(x[at]) for at in np.ndindex(x.shape[:-2])])


def finite(xp: Namespace, x: NDArray) -> NDArray:
    """`x`, which must be finite."""
    if not xp.isfinite(x).all():
        raise LinAlgError("the matrix holds NaN or infinity")
    return x


def singular_values(xp: Namespace, x: NDArray) -> NDArray:
    """The singular values of each matrix, from the greatest down."""
    short, long = sorted(x.shape[-2:])
    if long > 2 * short and _keeps_the_gil(xp, x, short):  # `R` has the same ones, and is small
        (x,) = qr(xp, x if x.shape[-2] > x.shape[-1] else x.swapaxes(-1, -2), "r")
    return xp.linalg.svd(finite(xp, x), compute_uv=False)
