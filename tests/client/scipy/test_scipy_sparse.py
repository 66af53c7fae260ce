"""`tensorwire.scipy.sparse` against SciPy."""
# ruff: noqa: E501

import pickle
import threading

import numpy as np
import pytest
import scipy.sparse

import tensorwire as tw
from support.parity import spent
from support.scipy_parity import check, table
from tensorwire import errors
from tensorwire.scipy import sparse

A, B = "sparse.<FORMAT>_array(gappy)", "sparse.<FORMAT>_array(thin)"
ARRAYS = f"""
    [(a, a.format, a.shape, a.nnz, a.dtype, a.T, a.T.format, a.tocsr(), a.tocsc(), a.tocoo(), a.copy()) for a in [{A}]]
    [(a.data, a.indices.tolist(), a.indptr.tolist()) for a in [sparse.<csr|csc>_array(gappy)]]
    sparse.<FORMAT>_<array|matrix>(<(3, 4)|(u, ([0, 1, 1, 2, 0, 1, 0], [3, 1, 1, 0, 2, 2, 3]))|(u[:2], ([0, 1], [3, 1])), (4, 5), complex|[[1, 0], [0, 2]]|(u[:0], ([], [])), (0, 2)>)
    sparse.<csr|csc>_array((c, [2, 0, 2, 1, 1], [0, 3, 3, 5])<|, (3, 3)>)<|.multiply(2)| @ c[:3]| + sparse.eye_array(3)|.tocoo().power(2)>
    {A} <+|-|*> {B}
    {A} @ {B}.T
    {A} <+ x|- x|* x|* x[0]|* x[:, :1]|* 2|* 2.5|/ 2|/ (x + 1)|** 2|+ 0|+ 1|@ tall|@ v[:9]|@ u|@ tall[:, :0]>
    <x + |x - |x * |2 * |np.float32(2) * |u @ |x.T @ |np.ones(7) @ |0 - |-|abs>({A})
    {A}.<sum()|sum(0)|sum(-1)|real.sum(1, 'f')|mean()|mean(0)|mean(1)|diagonal()|diagonal(3)|diagonal(-8)|trace()|count_nonzero()|conj()|real|imag|astype(complex)|dot(v[:9])>
    [[each.tolist() for each in sparse.csr_array(gappy).nonzero()], sparse.issparse(x), sparse.issparse({A})]
    dense(sparse.<csr|csc>_<array|matrix>(gappy)[<1|2:5|1, 3|:, 4|::2, 1:|[3, 1, 3]|[0, 1], [2, 2]|:, [1, -1]|mask[:, 0]|mask|[0, 1], 1|..., 2>])
    [(a[0, 1], a[[0, 1], [1, 0]], a[:, :1], a[:1].nnz) for a in [sparse.csr_array(([np.inf + 0j, 1, 0, np.nan], [0, 1, 2, 0], [0, 3, 4]))]]
    (sparse.csr_matrix(c), (sparse.csr_matrix(m) ** 0).toarray(), sparse.csr_array(gappy).count_nonzero(<0|1>).astype(int))
    sparse.<FORMAT>_matrix(gappy) <* tall|* v[:9]|* sparse.csr_matrix(thin).T|* 3|.sum(0)|.multiply(x)|.tocsr()[:, :7] ** 3>
"""
BUILDERS = f"""
    sparse.<diags_array|diags>(<[c, c[:4]], offsets=[0, 1]|c|c, offsets=-2|[1, -2, 1], offsets=[-1, 0, 1], shape=(4, 6)|[[1, 2], [3]], offsets=[0, 5], shape=(2, 6)>, dtype=<None|complex>, format=<None|'csc'>)
    (sparse.diags_array([1, 2]), sparse.identity(3), sparse.<eye_array|eye>(3, <None|5|1>, k=<0|1|-2|9>, dtype=<float|int>))
    sparse.kron(<sparse.coo_array(gappy)|k|sparse.csr_matrix(k)>, <sparse.csr_array(k)|w>, <None|'csr'>)
    sparse.kronsum(sparse.csr_array(m), <sparse.eye_array(2)|x[:3, :3]>)
    sparse.<hstack|vstack|block_diag>([{A}, sparse.csr_array(thin)])
    sparse.<block_array|bmat>([[sparse.csr_matrix(gappy), None], [tall.T, k]], format=<None|'csc'>)
"""
BAND = "sparse.<csr|coo>_array(band.astype(x.dtype))"
SOLVERS = f"""
    sparse.linalg.<cg|gmres>({BAND}, <load|load[:, None]|load * 0|load + 1j>, <None|load>, rtol=1e-12)
    sparse.linalg.<cg|gmres>(band, load, <None|'Mb'>, M=sparse.diags_array(1 / band.diagonal()), rtol=1e-12)
    (sparse.linalg.cg(band, load, maxiter=3), sparse.linalg.gmres(band, load, restart=4, maxiter=2))
    sparse.linalg.<cg|gmres>(sparse.eye_array(60), load<|, load>)
    sparse.linalg.spsolve(sparse.<csr|csc>_array(<m|m * (1 - np.eye(5))>), <c|cs|cs[:, :1]|sparse.csc_array(cs)>)
    [abs(each) for each in sparse.linalg.eigsh(sparse.csr_array(band - 9 * np.eye(60)), <1|4>, <which='LM'|which='LA'|which='SA'|which='SM'|which='BE'|sigma=3.0|sparse.diags_array(load**2 + 1)>)]
    sparse.linalg.eigsh(band - 30 * np.eye(60), 3, <which='LM'|which='LA'|which='SA'|which='SM'|sigma=3.0>, return_eigenvectors=False)
    xp.sort(sparse.linalg.eigsh(sparse.csr_array(xp.kron(spd, spd)), 3, v0=v[:25])[0])
"""


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(
    ("line", "dtypes"), table(ARRAYS, "float64", "float32", "int8", "bool", "complex128")
)
def test_arrays_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(("line", "dtypes"), table(BUILDERS, "float64", "int64", "complex64"))
def test_builders_agree_with_scipy(line, dtypes):
    check(line, dtypes)


@pytest.mark.usefixtures("session")
@pytest.mark.parametrize(("line", "dtypes"), table(SOLVERS, "float64", "complex128"))
def test_solvers_agree_with_scipy(line, dtypes):
    check(line, dtypes, 1e-8)


def chain(side):
    return sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dia", "lil"])
def test_an_array_comes_from_scipy_and_goes_back(session, format):
    theirs = scipy.sparse.random_array((5, 7), density=0.4, rng=0).asformat(format)
    ours = sparse.csc_array(theirs)
    assert type(ours.to_scipy()) is scipy.sparse.csc_array
    for found in ours, pickle.loads(pickle.dumps(ours)), ours + theirs - theirs:
        np.testing.assert_allclose(found.to_scipy().toarray(), theirs.toarray())
    with pytest.raises(errors.DTypeError, match="to_scipy"):
        np.asarray(ours)


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("solver", [sparse.linalg.cg, sparse.linalg.gmres])
def test_a_solver_is_one_round_trip_and_stops_at_nan(session, solver):
    a, b = chain(50), tw.ones(50)
    with spent(session) as cost:
        x, info = solver(a, b, rtol=1e-9)
    assert (cost.round_trips, info) == (1, 0)
    np.testing.assert_allclose((a @ x).numpy(), 1, 1e-7)
    x, info = solver(a, b * np.nan, maxiter=10**15)
    assert (bool(tw.isnan(x).all()), info) == (True, 10**15)


@pytest.mark.usefixtures("backend")
def test_a_cancel_stops_a_solver_between_two_steps(session):
    a, b = chain(100_000), tw.ones(100_000)
    (timer := threading.Timer(0.3, session.cancel)).start()
    with pytest.raises(errors.CancelledError):
        sparse.linalg.gmres(a, b, rtol=0)
    timer.join()


def test_a_solver_traces_with_a_matrix_in_any_form(session):
    a, b = chain(6), tw.ones(6)
    for given in a.tocsc(), a.tocoo(), a.toarray(), a.to_scipy():
        solve = tw.jit(lambda b, m=given: (sparse.linalg.spsolve(m, b), sparse.linalg.cg(m, b)[0]))
        for x in solve(b):
            np.testing.assert_allclose((a @ x).numpy(), 1)


def test_a_factorisation_and_a_product_are_charged_for_what_they_fill_in(start_server):
    with tw.connect(start_server("--quota", "40MiB").address) as session:
        rng, side = np.random.default_rng(0), 5000
        a = sparse.csr_array(scipy.sparse.random_array((side, side), density=1e-3, rng=rng))
        column = sparse.csr_array(np.ones((side, 1)))
        a, used = a + sparse.eye_array(side), session.devices()[0].memory_used
        for call in lambda: sparse.linalg.spsolve(a, tw.ones(side)), lambda: column @ column.T:
            with pytest.raises(errors.AllocationError):
                call()
        assert float(sparse.linalg.spsolve(chain(side), tw.ones(side))[0]) == pytest.approx(
            side / 2
        )
        assert session.devices()[0].memory_used <= used + 2**16


@pytest.mark.usefixtures("backend", "session")
@pytest.mark.parametrize(
    ("indices", "indptr"),
    [
        ([0, 2], [0, 1, 2]),
        ([0, -1], [0, 1, 2]),
        ([0, 1], [0, 9, 2]),
        ([0, 1], [1, 1, 2]),
        ([0, 1], [0, 1, 3]),
    ],
)
def test_a_bad_structure_is_refused_when_given_and_whenever_it_is_used(indices, indptr):
    bad = errors.IndexOutOfRangeError, errors.InvalidValueError
    with pytest.raises(bad, match=r"indices has|indptr must"):
        sparse.csr_array(([1.0, 1], indices, indptr), (2, 2))
    a, b = sparse.eye_array(2), tw.ones(2)
    a.indices[...], a.indptr[...] = indices, indptr
    for use in (
        "a @ b",
        "a.T @ b",
        "a @ a",
        "a + a",
        "a.tocsc()",
        "cg(a, b)",
        "spsolve(a, b)",
        "eigsh(a, 1)",
    ):
        with pytest.raises(bad, match=r"indices has|indptr must"):
            tw.synchronize(eval(use, vars(sparse.linalg) | {"a": a, "b": b}))


@pytest.mark.usefixtures("backend", "session")
@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        (
            errors.IndexOutOfRangeError,
            "outside",
            lambda a: sparse.coo_array(([1], ([2], [0])), (2, 2)),
        ),
        (errors.LinAlgError, "singular", lambda a: sparse.linalg.spsolve(a * 0, [1, 1, 1])),
        (errors.LinAlgError, "NaN", lambda a: sparse.linalg.eigsh(a * np.nan, 1)),
        (
            errors.SignatureError,
            "no callback runs",
            lambda a: sparse.linalg.cg(a, [1, 1, 1], callback=print),
        ),
        (
            errors.SignatureError,
            "no callback runs",
            lambda a: sparse.linalg.cg(scipy.sparse.linalg.aslinearoperator(np.eye(3)), [1, 1, 1]),
        ),
        (errors.InvalidValueError, "format is 'lil'", lambda a: a.asformat("lil")),
    ],
)
def test_a_bad_call_gets_a_typed_error(kind, message, call):
    with pytest.raises(kind, match=message):
        call(chain(3))
