"""Jitted functions as generated CUDA, against NumPy. On the double, unless --gpu."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.nests import CASES, every_op
from tensorwire import errors

pytestmark = pytest.mark.cuda
slow = pytest.mark.slow


def launches(jitted, *arrays):
    """The compiled form's lines. There are none if the function was left to the evaluator."""
    text = jitted.explain(*arrays)
    assert "distinct kernels" in text, text[-300:]
    return text.partition("launches:")[2]


def check(function, *hosts, exact=False):
    """Two calls, on different buffers, give NumPy's results and writes with no library call."""
    jitted, kept = tw.jit(lambda *arrays: function(tw, *arrays)), []
    copies = [each.copy() for each in hosts]
    with np.errstate(all="ignore"):
        expected = [*function(np, *copies), *copies]
    for _ in range(2):
        kept.append(arrays := [*map(tw.asarray, hosts)])
        found = tw.read(*jitted(*arrays), *arrays)
        for n, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            if ours.dtype.kind in "fc" and not exact:
                close = 32 * np.finfo(ours.dtype).eps
                np.testing.assert_allclose(ours, theirs, close, close, err_msg=n, strict=True)
            else:
                np.testing.assert_array_equal(ours, theirs, err_msg=n, strict=True)
    assert "library call" not in launches(jitted, *arrays)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in ("heat", "softmax") else slow) for n in CASES]
)
def test_a_function_gives_numpys_results(session, name):
    function, make = CASES[name]
    check(function, *make(np.random.default_rng(0)))


@slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float16", "float64"])
def test_exact_ops_give_numpys_bits_at_edge_values(session, dtype):
    if "float" in dtype:
        edges = np.array([0, -0.0, 0.1, 0.5, 2.5, -1, -7.5, 300, 6e4, np.inf, -np.inf, np.nan])
    else:
        edges = np.array([0, 1, -1, 2, -7, 8, 64, 127, -128, 2**31, 2**63 - 1, -(2**63)])
    check(every_op, *(x.astype(dtype) for x in np.meshgrid(edges, edges)), exact=True)


@slow
def test_a_float_out_of_range_becomes_the_integer_that_x86_gives(session):
    cast = tw.jit(lambda x: [x.astype(t) for t in ("uint8", "int32", "int64", "uint64")])
    x = tw.asarray([-1.5, 3e9, 2.0**63, np.nan])
    assert [each.tolist() for each in cast(x)] == [
        [255, 0, 0, 0],
        [-1, *[-(2**31)] * 3],
        [-1, 3 * 10**9, -(2**63), -(2**63)],
        [2**64 - 1, 3 * 10**9, 2**63, 2**63],
    ]
    assert launches(cast, x)


@slow
@pytest.mark.parametrize(("shape", "axis"), [((2**20 + 5,), 0), ((9, 2**15), 1), ((2**16, 12), 0)])
def test_long_sums_keep_their_digits(session, shape, axis):
    total, x = tw.jit(lambda x: x.sum(axis)), tw.full(shape, 0.1, dtype="float32")
    exact = float(np.float32(0.1)) * shape[axis]
    np.testing.assert_allclose(total(x).numpy(), exact, rtol=6 * np.finfo("float32").eps)
    assert launches(total, x)


@slow
def test_one_compiled_function_takes_arguments_at_any_alignment(session):
    host = np.arange(2**18 + 4, dtype="float32") % 97
    x, f = tw.asarray(host), tw.jit(lambda x: (x + 1, x.reshape(-1, 256).max(0), x.max()))
    for start in 0, 1:
        part = host[start : start + 2**18]
        expected = part + 1, part.reshape(-1, 256).max(0), part.max()
        for ours, theirs in zip(f(x[start : start + 2**18]), expected, strict=True):
            np.testing.assert_array_equal(ours.numpy(), theirs)
    assert launches(f, x[: 2**18])


@slow
def test_overlapping_arguments_are_read_before_they_are_written(session):
    @tw.jit
    def add(x, y):
        x += y

    x, expected = tw.arange(999.0), np.arange(999.0)
    add(x[1:], x[:-1])
    expected[1:] += expected[:-1]
    np.testing.assert_array_equal(x.numpy(), expected)
    assert launches(add, x[1:], x[:-1]).count("kernel [") == 2


def test_a_bad_index_names_its_op_and_line_and_spares_the_next_call(session):
    @tw.jit
    def pick(x, i):
        return tw.take(x, i) + 1

    x, line = tw.arange(5.0), pick.__wrapped__.__code__.co_firstlineno + 2
    with pytest.raises(IndexError, match=r"take: index -6 is out of \w+ for axis 0") as caught:
        pick(x, tw.asarray([0, -6])).numpy()
    assert f"test_cuda_functions.py:{line}" in str(caught.value)
    assert pick(x, tw.asarray([4, -5])).tolist() == [5, 1]
    assert "gather" in launches(pick, x, tw.asarray([4, -5]))


@slow
def test_a_bad_index_is_blamed_before_the_library_call_that_it_spoils(session):
    f, x = tw.jit(lambda x, i: tw.linalg.inv(x[i])), tw.eye(2)
    with pytest.raises(IndexError, match="index 7"):
        f(x, tw.asarray([0, 7])).numpy()
    with pytest.raises(errors.LinAlgError):
        f(x, tw.asarray([0, 0])).numpy()
    assert f(x, tw.asarray([1, 0])).tolist() == [[0, 1], [1, 0]]
    assert "library call: linalg.inv" in launches(f, x, tw.asarray([0, 0]))


@slow
def test_no_argument_is_written_after_a_bad_index(session):
    @tw.jit
    def remember(cache, counts, place):
        cache[place] = 7
        counts[tw.arange(2)] = 7

    cache, counts = tw.zeros((2, 2)), tw.zeros(2)
    remember(cache, counts, tw.asarray(2))
    for each in cache, counts:
        with pytest.raises(IndexError, match="index 2"):
            each.numpy()
        each.clear_error()
        assert not each.numpy().any()
    assert "library call: setitem" in launches(remember, cache, counts, tw.asarray(2))


@slow
def test_a_bad_index_ends_a_loop_that_would_not_end(session):
    f = tw.jit(lambda x: tw.while_loop(lambda i: x[i] > 0, lambda i: i + 1, 0))
    with pytest.raises(IndexError, match="index 3"):
        int(f(tw.ones(3)))
    assert "loop:" in launches(f, tw.ones(3))


def test_a_loop_with_a_branch_counts_collatz_steps(session):
    def step(state):
        n, count = state
        return tw.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    steps = tw.jit(lambda n: tw.while_loop(lambda state: state[0] != 1, step, (n, 0))[1])
    assert [int(steps(tw.asarray(n))) for n in (1, 27)] == [0, 111]
    assert "else:" in launches(steps, tw.asarray(1))


@slow
def test_scan_and_fori_loop_read_and_write_rows_by_a_traced_index(session):
    def add_row(i, table):
        table[i] += table[i - 1]
        return table

    @tw.jit
    def f(x):
        _, sums = tw.scan(lambda total, row: (total + row,) * 2, tw.zeros(5), x)
        return sums, tw.fori_loop(1, 70, add_row, x)

    host = np.arange(350.0).reshape(70, 5)
    for found in f(tw.asarray(host)):
        np.testing.assert_array_equal(found.numpy(), host.cumsum(0))
    assert "library call" not in launches(f, tw.asarray(host))


@slow
def test_a_loop_that_waits_for_another_session_sees_its_write(server, session):
    flag = tw.zeros((), dtype="int64")
    tw.publish("flag", flag)
    bounded = lambda n: (flag == 0) & (n < 100_000)  # noqa: E731
    wait = tw.jit(lambda n: tw.while_loop(bounded, lambda n: n + 1, n))
    assert "loop:" in launches(wait, tw.asarray(0))
    with ThreadPoolExecutor(1) as pool:
        rounds = pool.submit(int, wait(tw.asarray(0)))
        with contextlib.suppress(TimeoutError):
            rounds.result(0.3)
        with tw.connect(server.address):
            tw.lookup("flag")[...] = 1
        assert 0 < rounds.result(60) < 100_000
