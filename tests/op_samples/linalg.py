import numpy as np

import tensorwire as tw
from op_samples import bad, call, samples
from tensorwire.errors import LinAlgError, ShapeError
from tensorwire_api import dtypes


def positive_definite(make, *batch, n=3):
    """A Hermitian matrix with a dominant diagonal."""
    if make.dtype == bool:
        return np.broadcast_to(np.eye(n, dtype=bool), (*batch, n, n)).copy()
    lower = np.tril(make(*batch, n, n, low=0, high=1).astype(complex), -1)
    matrix = lower + lower.conj().swapaxes(-1, -2) + 2 * n * np.eye(n)
    return make.exactly(matrix if make.dtype in dtypes.COMPLEX else matrix.real)


@samples("matmul", tolerance=4)
def matmul(make):
    pairs = [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 2))]
    for first, second in [*pairs, ((2, 0), (0, 3)), ((0, 2), (2, 3))]:
        yield call(make(*first), make(*second))
    yield call(make(2, 2), np.eye(2))


@samples("linalg.inv", "linalg.slogdet", tolerance=10)
def square(make):
    yield call(positive_definite(make))
    yield call(positive_definite(make, 2, 1))
    yield call(positive_definite(make, 0))
    yield call(make(0, 0))


@samples("linalg.cholesky", tolerance=10)
def cholesky(make):
    yield from square(make)
    yield call(np.triu(positive_definite(make)), upper=True)


@samples("linalg.solve", tolerance=10)
def solve(make):
    yield call(positive_definite(make), make(3))
    yield call(positive_definite(make, 2), make(3))
    yield call(positive_definite(make, 2, 1), make(4, 3, 2))
    yield call(positive_definite(make), make(3, 0))


bad(
    ShapeError,
    "matmul: the inner lengths of (2, 3) and (2, 3) differ",
    lambda: tw.ones((2, 3)) @ tw.ones((2, 3)),
)
bad(
    ShapeError,
    "linalg.inv: x has shape (2, 3), and its last two axes must be square",
    lambda: tw.linalg.inv(tw.ones((2, 3))),
)
bad(LinAlgError, "linalg.inv: Singular matrix", lambda: tw.linalg.inv(tw.ones((2, 2))))
