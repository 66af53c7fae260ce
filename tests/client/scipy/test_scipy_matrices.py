"""`tensorwire.scipy.linalg` and `spatial.distance` against SciPy."""
# ruff: noqa: E501

import numpy as np
import pytest

import tensorwire as tw
from support.scipy_parity import check, table
from tensorwire import errors
from tensorwire.scipy import linalg, spatial

SOLVERS = """
    linalg.solve(<m|stack>, <c|cs>, transposed=<BOOL>)
    linalg.solve(spd + xp.tril(m, -1), c, <BOOL>, assume_a=<'sym'|'her'|'pos'|'diagonal'|'tridiagonal'|'upper triangular'|'lower triangular'>)
    linalg.solve_triangular(<spd|stack + spd>, <c|cs>, <0|'T'|2>, <BOOL>, <BOOL>)
    (linalg.inv(<m|stack>), linalg.det(<m|stack>), linalg.norm(m<|, 'fro', None, True|, 2, 0>), linalg.norm(w, 1))
    linalg.lu_factor(<m|tall|k|stack|m[:0, :0] + 0.0>)
    linalg.lu_solve(linalg.lu_factor(m), <c|cs>, <0|1|2>)
    linalg.lu(<m|tall|k|stack><|, True|, p_indices=True>)
    (linalg.cholesky(spd, <BOOL>), linalg.cho_solve(linalg.cho_factor(spd + xp.triu(m, 1) * 0, <BOOL>), <c|cs>))
    linalg.expm(<m|stack / 9|m[:1, :1]|m[:0, :0]|spd * -300.0|xp.tile(m, (40, 40)) / 900>)
    linalg.expm(np.<diag(-np.logspace(0, 8, 193)).astype('f')|kron(np.eye(65), [[-1.3, 0, 0], [1.3, -1e15, 0], [0, 1e15, 0]])|array([[-1.3, 0], [1.3, -1e17]])>)
    (linalg.solve(spd.real.astype('uint8'), np.int16([1, 2, 3, 4, 5])), xp.log1p(linalg.norm(<[1e200, 1e200]|[1e-200]|[0.0]|taps * 1j>) * 1e100))
    linalg.lstsq(<tall, v[:9]|tall, x.T|k, c[:3]|xp.hstack([tall, tall]), v[:9], 1e-5>)
    linalg.eigh(m<|, spd|, spd, type=2|, spd, type=3>, lower=<BOOL>, eigvals_only=True<|, subset_by_index=(1, 2)|, subset_by_value=(0, 9)>)
    [abs(each) for each in linalg.eigh(m + m.conj().T<|, spd|, spd, type=2|, spd, type=3><|, subset_by_index=(1, 2)>)]
    (linalg.eigvalsh(stack), linalg.svdvals(tall), linalg.svd(k, compute_uv=False), linalg.pinv(tall<|, return_rank=True|, atol=12>))
    [abs(each) for each in linalg.svd(<m|k, False|stack>)]
    [abs(each) for each in linalg.qr(<m|k|tall>, mode=<'full'|'r'|'economic'>, pivoting=<BOOL>)]
"""
MATRICES = """
    linalg.<toeplitz|hankel>(<c|c, u|c[:1], u|[1, 2]>)
    linalg.<toeplitz|circulant|fiedler|companion|fiedler_companion>(<c|u|u[:2]|u[:3]|u[:4]|k> + 1)
    (linalg.leslie(c, u[:4]), linalg.khatri_rao(k, x[:, :4]), linalg.block_diag(k, c, 1, w))
    linalg.convolution_matrix(<c|k>, <2|4|8>, <EXTENT>)
    linalg.<hadamard|hilbert|invhilbert|helmert|dft|pascal|invpascal>(<1|4|7>)
    linalg.<pascal|invpascal>(6, <'symmetric'|'lower'|'upper'>, <BOOL>)
    (linalg.helmert(4, True), linalg.dft(5, <'n'|'sqrtn'>), linalg.invhilbert(9, True), linalg.invhilbert(30), linalg.hadamard(8, 'f'))
"""
METRICS = "'braycurtis'|'canberra'|'chebyshev'|'cityblock'|'correlation'|'cosine'|'euclidean'|'hamming'|'jensenshannon'|'minkowski'|'SE'|'sqeuclid'"
BINARY = "'dice'|'jaccard'|'rogerstanimoto'|'russellrao'|'sokalsneath'|'yule'|'hamming'"
DISTANCES = f"""
    distance.<cdist(x[:3], gappy[1:]|pdist(x>, <{METRICS}><|, w=abs(v[:9])>)
    distance.<cdist(mask[:3], ~mask|pdist(mask|pdist(thin>, <{BINARY}><|, w=abs(v[:9])>)
    distance.pdist(tall, <'minkowski', p=0.5|'minkowski', p=3|'minkowski', p=np.inf|'mahalanobis'|'mahalanobis', VI=spd[:3, :3]|'seuclidean', V=[1, 2, 3]>)
    (distance.cdist(tall, tall[:2] + 1, <'mahalanobis'|'seuclidean'>), distance.pdist(x[:<0|1>]), distance.cdist(x, x, out=xp.empty((7, 7))))
    distance.squareform(<v[:10]|v[:1]|v[:0]|v[:4]|m|m, checks=False|m[:1, :1] * 0|distance.squareform(v[:21]), 'tovector'>)
"""


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(SOLVERS, "float64", "float32", "int64", "complex128")
)
def test_solvers_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(("line", "dtypes"), table(MATRICES, "float64", "int64", "complex128"))
def test_special_matrices_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(("line", "dtypes"), table(DISTANCES, "float64", "float32", "uint8"))
def test_distances_agree_with_scipy(line, dtypes):
    check(line, dtypes, 1e-8)


@pytest.mark.parametrize("lower", [False, True])
def test_a_large_triangle_is_solved_in_blocks(session, lower):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(501, 501)) + 60 * np.eye(501), rng.normal(size=(501, 2100))
    found = linalg.solve_triangular(a, b, lower=lower).numpy()
    np.testing.assert_allclose((np.tril if lower else np.triu)(a) @ found, b, atol=1e-11)


@pytest.mark.usefixtures("backend", "session")
@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (errors.IndexOutOfRangeError, "pivot", lambda x: linalg.lu_solve((x, [0, 10**9]), x)),
        (errors.LinAlgError, "singular", lambda x: linalg.solve_triangular(x * 0, x)),
        (errors.LinAlgError, "positive definite", lambda x: linalg.cholesky(-x)),
        (errors.InvalidValueError, "NaN", lambda x: linalg.lu(x * np.nan)),
        (errors.SignatureError, "no callback runs", lambda x: spatial.distance.pdist(x, max)),
    ],
)
def test_a_bad_call_gets_a_typed_error(kind, message, call):
    with pytest.raises(kind, match=message):
        call(tw.ones((2, 2))).numpy()
