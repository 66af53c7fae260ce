"""What samples cannot show of linalg, fft and einsum: large operands, limits, waits and views."""

import string
import sys
import threading

import numpy as np
import pytest

import tensorwire as tw
from tensorwire import errors
from tensorwire_server.kernels import matrices


def normal(*shape, dtype="float64"):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imag if "complex" in dtype else real).astype(dtype)


@pytest.mark.parametrize(
    ("first", "second"), [((6, 40_000), (40_000, 6)), ((2, 3, 400_000), (400_000,))]
)
def test_a_long_product_with_a_small_result_is_right(session, first, second):
    a, b = normal(*first), normal(*second)
    np.testing.assert_allclose(np.asarray(tw.asarray(a) @ tw.asarray(b)), a @ b)
    np.testing.assert_allclose(np.asarray(tw.asarray(a)[::-1] @ tw.asarray(b)), a[::-1] @ b)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(
    ("name", "shape"), [("slogdet", (2, 330, 330)), ("svdvals", (90, 9000)), ("qr", (9000, 90))]
)
def test_a_long_factorisation_with_a_small_result_is_right(session, name, shape, dtype):
    host = normal(*shape, dtype=dtype)
    results = [getattr(xp.linalg, name)(xp.asarray(host)) for xp in (tw, np)]
    for found, wanted in zip(*(r if isinstance(r, tuple) else [r] for r in results), strict=True):
        assert found.dtype == wanted.dtype
        np.testing.assert_allclose(np.asarray(found), wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("routine", "shape"),
    [
        (lambda x: matrices.product(np, x.T, x), (100_000, 20)),
        (lambda x: matrices.singular_values(np, x), (40_000, 50)),
        (lambda x: matrices.slogdet(np, x), (1000, 1000)),
    ],
    ids=["product", "singular_values", "slogdet"],
)
def test_other_threads_run_during_a_long_routine_with_a_small_result(routine, shape):
    x, done = normal(*shape), threading.Event()
    routine(x)  # which imports what it needs

    def work():
        for _ in range(3):
            routine(x)
        done.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        threading.Thread(target=work).start()
        turns = 0
        while not done.wait(1e-4):
            turns += 1
    finally:
        sys.setswitchinterval(interval)
    assert turns > 30


def test_factorisations_that_libraries_do_not_try_are_queued(session):
    x, before = tw.eye(3), session.stats().round_trips
    for name in "svd", "eigh", "eig", "qr", "pinv", "det", "matrix_rank", "norm":
        getattr(tw.linalg, name)(x)
    assert session.stats().round_trips == before


def test_working_memory_counts_against_a_quota(start_server):
    with tw.connect(start_server("--quota", "64MiB").address):
        column = tw.ones((12_000, 1))
        with pytest.raises(errors.AllocationError):
            tw.synchronize(tw.linalg.svd(column).S)
        assert float(tw.linalg.svd(column, full_matrices=False).S[0]) == pytest.approx(12_000**0.5)
        with pytest.raises(errors.AllocationError):
            tw.synchronize(tw.fft.fft(tw.ones(400_009)))  # a prime
        assert complex(tw.fft.fft(tw.ones(400_000))[0]) == 400_000


def test_a_chain_of_ten_matrices_is_contracted_in_pairs(session):
    letters, host = string.ascii_lowercase, normal(10, 50, 50)
    subscripts = ",".join(letters[i : i + 2] for i in range(10))
    found = tw.einsum(subscripts, *tw.asarray(host))
    np.testing.assert_allclose(np.asarray(found), np.linalg.multi_dot(list(host)), atol=1e-3)


def test_ten_operands_with_nothing_in_common_are_summed_apart(session):
    assert float(tw.einsum("a,b,c,d,e,f,g,h,i,j->", *[tw.ones(100)] * 10)) == pytest.approx(1e20)


def test_ten_operands_with_no_cheap_order_are_refused_before_they_run(session):
    with pytest.raises((errors.AllocationError, errors.LimitError)):
        float(tw.einsum("ab,ac,ad,ae,bc,bd,be,cd,ce,de->", *[tw.ones((1000, 1000))] * 10))


def test_einsum_of_one_operand_with_nothing_to_sum_is_a_view(session):
    x = tw.zeros((2, 2))
    diagonal = tw.einsum("ii->i", x)
    tw.einsum("ij->ji", x)[1] = 5
    assert np.asarray(diagonal).tolist() == [0, 5]
    diagonal[0] = 1
    assert x.tolist() == [[1, 5], [0, 5]]


def test_special_functions_keep_float32_with_a_python_scalar_and_can_write_in_place(session):
    x = tw.ones(2, dtype="float32")
    assert tw.special.xlogy(2, x).dtype == "float32"
    assert tw.special.psi(x, out=x) is x
    np.testing.assert_allclose(np.asarray(x), -np.euler_gamma, rtol=1e-6)


def test_an_incomplete_beta_that_would_take_minutes_is_refused(session):
    assert float(tw.special.betainc(1e12, 1e12, 0.5)) == pytest.approx(0.5)
    with pytest.raises(errors.LimitError, match="element steps"):
        tw.synchronize(tw.special.betainc(1e18, 1e18, tw.full(100_000, 0.5)))
