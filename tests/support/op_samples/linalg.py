import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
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


@samples("linalg.inv", "linalg.slogdet", "linalg.det", tolerance=10)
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


@samples("linalg.matrix_power", tolerance=10)
def matrix_power(make):
    for n in -2, 0, 1, 3:
        yield call(positive_definite(make, 2), n)
    yield call(make(2, 2, low=0, high=1), 5)
    yield call(make(0, 0), 2)


RECTANGLES = [(4, 3), (2, 3, 4), (0, 2, 3), (0, 3), (3, 0)]


@samples("linalg.qr", tolerance=10)
def qr(make):
    for shape in RECTANGLES:
        yield call(make(*shape))
        yield call(make(*shape), mode="complete")


@samples("linalg.svd", tolerance=10)
def svd(make):
    for shape in RECTANGLES:
        yield call(make(*shape))
        yield call(make(*shape), full_matrices=False)


@samples("linalg.svdvals", tolerance=10)
def svdvals(make):
    for shape in RECTANGLES:
        yield call(make(*shape))


def rank_of(x, rtol=None):
    return np.linalg.matrix_rank(x, rtol=rtol) if x.size else np.zeros(x.shape[:-2], "int64")


def pseudo_inverse(x, rtol=None):
    return np.linalg.pinv(x if x.dtype.kind in "fc" else x.astype(float), rtol=rtol)


@samples("linalg.matrix_rank", oracle=rank_of)
@samples("linalg.pinv", oracle=pseudo_inverse, tolerance=50)
def with_a_tolerance(make):
    yield from svdvals(make)
    yield call(make.exactly([[1, 2], [2, 4], [0, 0]]))
    yield call(make(2, 4, 3), rtol=0.45)
    yield call(make(2, 4, 3), rtol=np.array([0.01, 0.9]))


@samples("linalg.lstsq", tolerance=50)
def lstsq(make):
    for rows, columns in (20, 3), (4, 3), (3, 3), (2, 4), (0, 2), (3, 0):
        yield call(make(rows, columns), make(rows))
        yield call(make(rows, columns), make(rows, 2), rcond=1e-6)
    yield call(make.exactly([[1, 2], [2, 4], [0, 0]]), make(3))
    yield call(make(9, 3), np.arange(9.0), rcond=0.6)
    yield call(make(9, 2), make(9, 0), -1)


@samples("linalg.eigh", "linalg.eigvalsh", tolerance=10)
def hermitian(make):
    yield from square(make)
    yield call(make(3, 3))


def complex_eig(x):
    return [part.astype(np.result_type(part, "complex64")) for part in np.linalg.eig(x)]


@samples("linalg.eig", oracle=complex_eig, tolerance=10)
@samples("linalg.eigvals", oracle=lambda x: complex_eig(x)[0], tolerance=10)
def eig(make):
    yield from square(make)
    yield call(make.exactly([[0, 1, 0], [0, 0, 1], [1, 0, 0]]))


for name in "svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh", "pinv", "matrix_rank":
    bad(
        LinAlgError,
        f"linalg.{name}: the matrix holds NaN or infinity",
        lambda name=name: getattr(tw.linalg, name)([[np.inf, 1, 1], [1, 1, 1], [1, 1, 1]]),
    )
bad(
    ShapeError,
    "linalg.lstsq: x2 has shape (2,), and must be 1-d or 2-d with 3 rows",
    lambda: tw.linalg.lstsq(tw.ones((3, 2)), tw.ones(2)),
)
bad(
    ShapeError,
    "linalg.pinv: shape (3,) does not broadcast to (2,)",
    lambda: tw.linalg.pinv(tw.ones((2, 3, 3)), rtol=tw.ones(3)),
)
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
