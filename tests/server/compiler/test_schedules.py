"""What the passes make of a function, as `explain` shows it. Results are checked too."""

import re

import numpy as np
import pytest

import tensorwire as tw
from tensorwire import errors

RNG = np.random.default_rng(0)


def launches(function, *hosts):
    """The lines for a function's launches, its count of distinct kernels, and its working bytes."""
    jitted, arrays = tw.jit(lambda *xs: function(tw, *xs)), [*map(tw.asarray, hosts)]
    *lines, kernels, memory = jitted.explain(*arrays).partition("launches:\n")[2].splitlines()
    found, expected = jitted(*arrays), function(np, *hosts)
    for ours, theirs in zip([found, *arrays], [expected, *hosts], strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-11, atol=1e-12)
    return [x.strip() for x in lines], *(int(re.search(r"\d+", x)[0]) for x in (kernels, memory))


def test_dead_code_is_dropped(session):
    def function(xp, x):
        xp.sort(xp.exp(x) @ x).sum()
        xp.zeros((300, 300))[1:] = x[1:]
        return x + 1

    assert launches(function, RNG.random((300, 300)))[::2] == (
        ["in tiles of 4096 of 90000 rows:", "kernel [90000]: load, add"],
        0,
    )


def test_a_repeated_expression_is_computed_once_unless_its_operand_has_changed(session):
    def function(xp, x):
        twice = x @ x + x @ x + xp.exp(x).sum() * xp.exp(x).sum()
        x[0] = 0
        return twice + x @ x

    text = "\n".join(launches(function, RNG.random((60, 60)))[0])
    assert (text.count("library call: matmul"), text.count("exp")) == (2, 1)


def test_steps_are_fused_through_views_and_index_arithmetic(session):
    def function(xp, x):
        turned = (x * 2).T[::-1, 1:]
        return (xp.reshape(x + 1, (30, 20))[:, 1:] * turned + xp.arange(19)).sum(1)

    lines, _, memory = launches(function, RNG.random((20, 30)))
    assert (len(lines), memory) == (1, 0)


@pytest.mark.parametrize(
    "moved",
    [
        lambda xp, x: xp.roll(x, (1, -2), (0, 1)),
        lambda xp, x: xp.pad(x, 1)[2:, :-2],
        lambda xp, x: xp.pad(x, 2, "reflect")[:-4, 4:],
        lambda xp, x: xp.concat([x[3:], x[:3]]),
        lambda xp, x: xp.stack([x[0], x[1]])[1],
        lambda xp, x: xp.tile(x[0], (20, 1)),
    ],
    ids=["roll", "pad", "reflect", "concat", "stack", "tile"],
)
def test_rearranged_elements_are_read_where_they_lie(session, moved):
    assert launches(lambda xp, x: moved(xp, x) * x, RNG.random((20, 30)))[2] == 0


def test_a_stencil_in_place_has_one_temporary_however_many_steps_there_are(session):
    def function(xp, u):
        for _ in range(50):
            u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        return u

    lines, kernels, memory = launches(function, RNG.random(1026))
    assert (len(lines), kernels, memory) == (100, 2, 8 * 1024)


def test_a_loop_with_changing_sizes_needs_only_a_few_kernels(session):
    def function(xp, a):
        for i in range(30):
            for j in range(i):
                a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        return a

    assert launches(function, RNG.random((30, 30)) + 30 * np.eye(30))[1] < 12


def gravity(xp, places, masses):
    apart = places[None] - places[:, None]
    pull = masses * ((apart * apart).sum(-1) + 0.01) ** -1.5
    return (apart * pull[:, :, None]).sum(1)


def softmax(xp, x):
    weights = xp.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def test_steps_around_reductions_keep_only_a_tile_for_each_thread(session):
    square = 8 * 1000 * 1000
    assert launches(gravity, RNG.random((1000, 3)), RNG.random(1000))[2] < square / 10
    assert launches(softmax, RNG.random((1000, 1000)))[2] < square / 10


def test_working_memory_is_charged_before_anything_runs(start_server):
    @tw.jit
    def function(x, first):
        first += 1
        return tw.sort(x * 2)[:1].copy()

    with tw.connect(start_server("--quota", "10MiB").address) as session:
        x, first = tw.ones(2**19), tw.zeros(())
        with pytest.raises(errors.AllocationError, match=r"your quota.*test_schedules"):
            function(x, first).numpy()
        first.clear_error()
        assert float(first) == 0
        assert function(x[: 2**15], first).tolist() == [2]
        assert session.devices()[0].memory_used == x.nbytes + 8


def test_a_function_past_the_limit_of_kernels_still_runs_and_says_why(start_server):
    few = "from tensorwire_server.compiler.codegen import signatures as s; s.MOST_INSTRUCTIONS = 99"
    function = tw.jit(lambda x: x.sum() + x.max())
    with tw.connect(start_server(prelude=few).address):
        x = tw.arange(9)
        assert function.explain(x).endswith("not compiled: it has too many distinct kernels")
        assert int(function(x)) == 44


@pytest.mark.parametrize(
    ("unused", "error"),
    [
        (lambda x, i: x[i], errors.IndexOutOfRangeError),
        (lambda x, i: x[i[0]], errors.IndexOutOfRangeError),
        (lambda x, i: i**-i, errors.InvalidValueError),
    ],
)
def test_an_op_that_can_fail_is_not_dead_code(session, unused, error):
    with pytest.raises(error):
        tw.jit(lambda x, i: (unused(x, i), x + 1)[1])(tw.ones(3), tw.asarray([7])).numpy()


def test_a_stack_times_one_matrix_is_one_product(session):
    lines = launches(lambda xp, x, w: x @ w, RNG.random((40, 30, 1, 50)), RNG.random((50, 20)))[0]
    assert lines == ["library call: matmul"]


def test_a_run_of_the_same_call_does_each_once_and_stops_at_a_failure(session):
    @tw.jit
    def step(counts, place):
        counts[place] += tw.random.default_rng(1).integers(1, 100)
        place += 1

    counts, place, ops = tw.zeros(3000, dtype="int64"), tw.asarray(0), session.stats().ops
    for _ in range(2990):
        step(counts, place)
    drawn = int(tw.random.default_rng(1).integers(1, 100))
    assert counts.tolist() == [drawn] * 2990 + [0] * 10
    assert session.stats().ops - ops < 3000
    for _ in range(20):
        step(counts, place)
    with pytest.raises(errors.IndexOutOfRangeError, match="index 3000"):
        counts.numpy()


def test_a_sum_over_all_pairs_needs_no_memory_for_the_pairs(session):
    x = tw.zeros(200_000)
    for axis in 0, 1, None:
        pairs = tw.jit(lambda x, axis=axis: tw.exp(x[:, None] - x).sum(axis))
        assert int(pairs.explain(x).split()[-2]) <= 2 * x.nbytes


@pytest.mark.parametrize("dtype", ["float32", "complex128", "int8"])
def test_norms_are_generated(session, dtype):
    def norms(xp, x):
        orders = [None, 1, 2, np.inf, -np.inf]
        found = [xp.linalg.norm(x, each, axis) for each in orders for axis in (0, -1)]
        found += xp.linalg.norm(x), xp.linalg.matrix_norm(x), xp.linalg.vector_norm(x, ord=1)
        return [*found, xp.linalg.norm(x, "fro", keepdims=True)]

    x = (RNG.normal(size=(9, 7)) * 40 * (1 + 1j if "c" in dtype else 1)).astype(dtype)
    jitted = tw.jit(lambda x: norms(tw, x))
    for found, expected in zip(jitted(x), norms(np, x), strict=True):
        np.testing.assert_allclose(found.numpy(), expected, rtol=1e-6, strict=True)
    assert "library call" not in jitted.explain(x).partition("launches:")[2]
    assert "library call" in tw.jit(lambda x: tw.linalg.norm(x, 1)).explain(x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_every_layout_reach_blas_rightly(session, dtype):
    def products(xp, a, b, wide, k):
        tall, stack = wide.T, a[:, None, :50]
        found = [a[0] @ b[k], a[k].T @ b[0].T, a @ b, a[0] @ b, a[1:2] @ b, a[::2] @ b[0].T]
        found += wide @ tall[:, 0], wide[0] @ tall, wide[:1] @ tall, wide @ tall[:, :1]
        return [*found, a[0, ::2] @ b[0, :, ::-1], stack @ b, xp.dot(a[0], b[1])]

    shapes = (3, 60, 60), (3, 60, 60), (520, 530)
    hosts = [*(RNG.integers(-9, 9, shape).astype(dtype) for shape in shapes), np.array(2)]
    for found, expected in zip(
        tw.jit(lambda *xs: products(tw, *xs))(*hosts), products(np, *hosts), strict=True
    ):
        np.testing.assert_array_equal(found.numpy(), expected, strict=True)
    rows = tw.scan(lambda c, x: (c, x @ tw.asarray(hosts[1][0])), 0, hosts[0])[1]
    np.testing.assert_array_equal(rows.numpy(), hosts[0] @ hosts[1][0])
