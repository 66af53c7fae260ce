"""`while_loop`, `fori_loop`, `scan` and `cond`, against the Python that each stands for."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensorwire as tw
from tensorwire import errors


def agrees_with_python(body, *hosts, count=3):
    """Compare the last state, and what has become of the first."""
    arrays = [tw.asarray(x) if isinstance(x, np.ndarray) else x for x in hosts]
    found, expected = tw.fori_loop(0, count, body, tuple(arrays)), hosts
    for i in range(count):
        expected = body(i, expected)
    for ours, theirs in zip((*found, *arrays), (*expected, *hosts), strict=True):
        assert_array_equal(np.asarray(ours), theirs, strict=True)


def test_a_while_loop_outside_jit_is_one_op_and_does_not_wait(session):
    def collatz(state):
        n = tw.cond(state["n"] % 2, lambda n: 3 * n + 1, lambda n: n // 2, state["n"])
        return {"steps": state["steps"] + 1, "n": n, "label": "collatz"}

    first = {"n": tw.asarray(27), "steps": 0, "label": "collatz"}
    last = tw.while_loop(lambda state: state["n"] != 1, collatz, first)
    assert (session.stats().ops, session.stats().round_trips) == (2, 0)
    assert (int(last["steps"]), last["label"], int(first["n"])) == (111, "collatz", 27)


def test_a_loop_that_never_runs_gives_its_first_state(session):
    assert tw.fori_loop(3, 3, lambda i, x: x + 1, tw.ones(2)).tolist() == [1, 1]
    assert float(tw.while_loop(lambda x: False, lambda x: x + 1, 2.5)) == 2.5


def test_the_bounds_of_a_loop_may_be_arrays_and_are_read_once(session):
    @tw.jit
    def total(lower, upper):
        return tw.fori_loop(lower, upper, lambda i, sum_: upper.fill(0) or sum_ + i, 0)

    assert [int(total(tw.asarray(2, "uint8"), tw.asarray(n))) for n in (5, 6)] == [9, 14]


def test_leaves_are_assigned_all_at_once(session):
    a, b = np.arange(4), np.ones(4, int)
    agrees_with_python(lambda i, s: (s[1], s[0] + s[1]), a, b)
    agrees_with_python(lambda i, s: (s[1][::-1], s[0][::-1], i), a, b, 0)


def test_a_leaf_that_comes_back_as_it_went_is_the_callers_array(session):
    def body(i, state):
        table, scaled = state
        table[i][1] = i + 5
        table[i, 2:] += scaled[:2]
        table[..., i] *= 2
        return table, scaled * 2

    agrees_with_python(body, np.ones((3, 4)), np.arange(3.0))
    column = tw.zeros((2, 2))[:, 0]
    assert tw.fori_loop(0, 2, lambda i, x: x.__iadd__(1), column) is column
    assert column.tolist() == [2, 2]


def test_a_strided_or_read_only_leaf_may_be_replaced(session):
    for first in (tw.arange(4).reshape(2, 2).T, tw.broadcast_to(tw.arange(2), (2, 2))):
        last = tw.fori_loop(0, 2, lambda i, x: x.reshape(4)[::-1].reshape(2, 2) + 1, first)
        assert_array_equal(last.numpy(), first.numpy() + 2)


def test_a_traced_int_indexes_as_a_python_int_does(session):
    def body(i, state):
        (x,) = state
        element, row = x[i, 0, -1], x[None, ..., -1 - i, :]
        x[np.int64(2) - i][0][i] = 50
        x[i, [0, 2]] += x[[i, 0], 1, 1].sum()
        row += element
        return (x,)

    agrees_with_python(body, np.arange(36).reshape(3, 3, 4))


def test_an_index_out_of_range_ends_the_loop_with_its_line(session):
    x = tw.zeros((2, 2))
    tw.fori_loop(0, 5, lambda i, _: x[i].fill(1), None)
    with pytest.raises(errors.IndexOutOfRangeError, match=r"index 2 is out of .*test_control_flow"):
        x.numpy()


def test_numbers_promote_as_pythons_do(session):
    def body(i, state):
        x, small, rate, found = state
        before = rate
        rate *= 0.5
        x = np.where(x > i, x * before + i / 2, rate)
        return x, np.clip(small + i, i, 100), rate, found | (small.max() < i + 200)

    agrees_with_python(body, np.arange(4, dtype="float32"), np.arange(3, dtype="int8"), 1.0, False)


def test_a_number_takes_the_dtype_that_the_body_gives_it(session):
    def body(i, state):
        x, total, half, _ = state
        earlier = total
        total += x[i]
        return x, total, half + 0.5, earlier * 2

    agrees_with_python(body, np.arange(3, dtype="float32"), 0, 0, 0)


def test_a_loops_numbers_follow_arrays_on_another_device(session):
    x = tw.arange(3.0, device="cpu:1")
    assert float(tw.fori_loop(0, 3, lambda i, total: total + x[i] * i, 0.0)) == 5


def test_loops_nest_and_an_inner_one_writes_the_outer_ones_state(session):
    def row(i, x):
        return tw.fori_loop(0, i + 1, lambda j, x: x.__setitem__((i, j), 10 * i + j) or x, x)

    x = tw.zeros((3, 3), dtype=int)
    tw.jit(lambda x: tw.fori_loop(0, 3, row, x))(x)
    assert x.tolist() == [[0, 0, 0], [10, 11, 0], [20, 21, 22]]


def test_a_generator_draws_anew_at_each_iteration_and_each_call(session):
    draw = tw.jit(lambda rng: tw.scan(lambda c, _: (c + 0.5, rng.random()), 0, length=4)[1])
    rng = tw.random.default_rng(0)
    first, second = draw(rng).tolist(), draw(rng).tolist()
    assert len({*first, *second}) == 8
    assert draw(tw.random.default_rng(0)).tolist() == first


def test_scan_walks_its_arrays_together_and_stacks_each_y(session):
    def f(carry, x):
        return carry + x["a"] * x["b"], (carry, None, {"twice": 2 * x["b"]})

    xs = {"a": tw.asarray([[1, 2], [3, 4], [5, 6]]), "b": np.array([1, 10, 100])}
    carry, (before, nothing, rest) = tw.scan(f, tw.zeros(2, dtype=int), xs)
    assert (carry.tolist(), before.tolist()) == ([531, 642], [[0, 0], [1, 2], [31, 42]])
    assert (nothing, rest["twice"].tolist()) == (None, [2, 20, 200])
    _, (after, _, _) = tw.scan(f, tw.zeros(2, dtype=int), xs, reverse=True, unroll=2)
    assert after.tolist() == [[530, 640], [500, 600], [0, 0]]
    assert tw.scan(lambda c, x: (c, x), None, tw.ones((0, 2)))[1].shape == (0, 2)


def test_only_the_branch_that_is_taken_writes_or_fails(session):
    @tw.jit
    def safe(x, i, misses):
        def miss():
            misses[...] += 1
            return x, -1

        return tw.cond(i < len(x), lambda: (x, x[i]), miss)

    x, misses = tw.arange(3, dtype="int8"), tw.zeros((), dtype=int)
    results = [safe(x, tw.asarray(i), misses) for i in (2, 7, 1)]
    assert [(same is x, int(y), y.dtype) for same, y in results] == [
        (True, n, np.int8) for n in (2, -1, 1)
    ]
    assert int(misses) == 1


def test_a_condition_that_python_knows_traces_one_branch(session):
    assert tw.cond(False, lambda x: 1 / 0, lambda x: x + 1, tw.ones(1)).tolist() == [2]


def loop(body, state):
    return lambda: tw.fori_loop(0, 2, lambda i, s: body(s), state)


ONES = np.ones(2)
STATES = "fori_loop: the states before and after the body"
BRANCHES = "cond: the results of the two branches"
WRONG = [
    (loop(lambda s: [*s], (ONES,)), f"{STATES} differ in structure: a tuple of 1 and a list of 1"),
    (loop(lambda s: None, ONES), f"{STATES} differ in type: float64 with shape (2,) and NoneType"),
    (
        loop(lambda s: {"x": s["x"][1:]}, {"x": ONES}),
        f"{STATES} at ['x'] differ in shape: float64 with shape (2,) and float64 with shape (1,)",
    ),
    (
        loop(lambda s: s / 2, np.array(1)),
        f"{STATES} differ in dtype: int64 with shape () and float64 with shape ()",
    ),
    (loop(lambda s: "b", "a"), f"{STATES} differ in a constant: 'a' and 'b'"),
    (loop(lambda s: s.fill(0), 1), "a loop's index or number cannot be written into; give its"),
    (lambda: tw.fori_loop(0, 1.5, max, 0), "fori_loop: upper is a Python float, not an int or"),
    (lambda: tw.while_loop(abs, abs, ONES), "while_loop: the condition has shape (2,), and must"),
    (lambda: tw.while_loop(print, abs, 1), "while_loop: the condition is a NoneType, not an"),
    (lambda: tw.while_loop(True, abs, 1), "while_loop: cond_fun is a bool, not a function"),
    (
        lambda: tw.cond(tw.asarray(True), lambda: 0.5, lambda: tw.asarray(1)),
        f"{BRANCHES} differ in dtype: a Python float and int64 with shape ()",
    ),
    (lambda: tw.cond(tw.asarray(1), dict, tuple), f"{BRANCHES} differ in structure: a dict with"),
    (lambda: tw.scan(max, 0), "scan: give xs or length"),
    (lambda: tw.scan(max, 0, ONES, 3), "scan: needs one length, from 0 up, and has [3, 2]"),
    (lambda: tw.scan(max, 0, [1.0]), "scan: xs[0] is not an array with an axis"),
    (lambda: tw.scan(lambda c, x: c, 0, ONES), "scan: f must return a pair"),
]


def test_a_wrong_loop_or_branch_says_what_is_wrong(session):
    for function, message in WRONG:
        with pytest.raises(errors.Error) as caught:
            function()
        assert str(caught.value).startswith(message)


def test_traced_bools_add_and_traced_ints_take_negative_powers_as_pythons_do(session):
    def body(i, total):
        return total + ((i > 1) + (i > 2)) - ((i > 1) - (i > 2)) * -(i > 0) + i**-2

    expected = 0
    for i in range(1, 5):
        expected = body(i, expected)
    assert float(tw.fori_loop(1, 5, body, 0)) == pytest.approx(expected, rel=1e-14)
