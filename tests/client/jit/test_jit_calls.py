"""What a jitted function takes, gives and changes, and when it is traced again."""

import collections
import copy
import dataclasses
import gc
import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensorwire as tw
from support.harness import run_python
from tensorwire import errors

Pair = collections.namedtuple("Pair", "low high")


def counted(function):
    """The jitted function, and a list that grows each time it is traced."""
    traces = []
    return tw.jit(lambda *a, **k: traces.append(1) or function(*a, **k)), traces


def diffuse(u, rate):
    """One step."""
    for _ in range(2):
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u.sum()


def test_a_later_call_runs_no_python_queues_one_op_and_does_not_wait(session):
    step, traces = counted(diffuse)
    host = np.arange(8.0) ** 2
    u = tw.asarray(host)
    step(u, 0.25)
    before = session.stats()
    total = step(u, 0.25)
    after = session.stats()
    assert (len(traces), after.ops - before.ops, after.round_trips) == (1, 1, 0)
    diffuse(host, 0.25)
    assert float(total) == diffuse(host, 0.25)
    assert_array_equal(u.numpy(), host)


def test_calls_in_a_hot_loop_are_each_applied_once(session):
    bump, x = tw.jit(lambda x: x.__iadd__(1)), tw.zeros(3)
    for _ in range(300):
        x *= 1
        bump(x)
    assert x.tolist() == [300] * 3


def test_another_shape_dtype_layout_or_device_traces_again(session):
    double, traces = counted(lambda x: x * 2)
    x = tw.ones((2, 2))
    given = [x, x[:1], x.astype("int8"), x.T, x.to_device("cpu:1"), tw.broadcast_to(x, (2, 2))]
    for each in given * 2:
        result = double(each)
        assert (result.dtype, result.device) == (each.dtype, each.device)
        assert_array_equal(result.numpy(), np.full(each.shape, 2))
    assert len(traces) == len(given)


@pytest.mark.filterwarnings("ignore:jit")
def test_constants_that_python_finds_equal_each_have_a_trace(session):
    echo, traces = counted(lambda c: repr(c))
    given = [1, 1.0, True, 0.0, -0.0, np.float32(1), np.float64(1), 0j, -0j, "1", None, (1,), [1]]
    given += [{1}, {1.0}, slice(1), {1: 0}, {1.0: 0}]
    assert [echo(each) for each in given * 2] == [repr(each) for each in given * 2]
    assert len(traces) == len(given)
    echo(float("nan")), echo(float("nan"))
    assert len(traces) == len(given) + 1


def test_a_function_that_keeps_tracing_gets_one_warning_that_names_the_argument(session):
    scale, x = tw.jit(lambda x, factor: x * factor), tw.ones(2)
    with pytest.warns(RuntimeWarning, match="its argument 'factor'") as caught:
        results = [scale(x, n) for n in range(20)]
    assert [(each.filename, len(caught)) for each in caught] == [(__file__, 1)]
    assert results[-1].tolist() == [19, 19]


def test_arguments_and_results_are_nests_and_other_results_are_constants(session):
    @tw.jit
    def spread(data, *, pair):
        return {"all": [Pair(data["x"] - pair.low, data["y"][0] + pair.high)], "n": 2}, None

    for n in (1, 5):
        x = tw.asarray(n)
        result, nothing = spread({"x": x, "y": [x * 2]}, pair=Pair(tw.asarray(1), 3))
        (pair,) = result["all"]
        assert (int(pair.low), int(pair.high), result["n"], nothing) == (n - 1, 2 * n + 3, 2, None)


def test_keywords_in_another_order_reach_their_own_parameters(session):
    minus, one, five = tw.jit(lambda a, b: a - b), tw.asarray(1), tw.asarray(5)
    assert [int(minus(a=five, b=one)), int(minus(b=five, a=one)), int(minus(five, b=one))] == [
        4,
        -4,
        4,
    ]


def test_a_numpy_argument_is_uploaded_at_each_call_beside_the_first_array(session):
    add, traces = counted(lambda host, x: host + x)
    x = tw.ones(2, device="cpu:1")
    assert [add(np.full(2, n), x).tolist() for n in (1, 2)] == [[2, 2], [3, 3]]
    assert len(traces) == 1


def test_closed_over_arrays_are_read_afresh_and_written_but_numpys_are_fixed(session):
    weight, total, host = tw.ones(2), tw.zeros(2), np.ones(2)

    @tw.jit
    def accumulate():
        nonlocal total
        total += weight * host

    original = total
    accumulate()
    weight[...], host[...] = 10, 1000
    accumulate()
    assert total is original
    assert total.tolist() == [11, 11]


def test_results_and_arrays_made_inside_are_new_at_each_call(session):
    @tw.jit
    def fresh():
        first, second = tw.asarray([1, 2]), tw.asarray([1, 2])
        first += 1
        return first, second, tw.zeros(2), np.zeros(2)

    for result in fresh():
        result[...] = 9
    assert [x.tolist() for x in fresh()] == [[2, 3], [1, 2], [0, 0], [0, 0]]
    assert session.stats().bytes_uploaded == 16


def test_a_result_that_is_an_argument_is_that_object_and_a_view_shares_its_memory(session):
    x, closed = tw.arange(4), tw.ones(1)
    same, tail, again, kept = tw.jit(lambda x: (x, (view := x[2:]), view, closed))(x)
    assert (same is x, again is tail, kept is closed) == (True, True, True)
    elements = iter(x)
    assert int(next(elements)) == 0
    tail[0] = 7
    assert [int(each) for each in elements] == [1, 7, 3]


def test_a_write_in_a_call_is_seen_by_an_iteration_in_progress(session):
    x = tw.arange(3)
    elements = iter(x)
    assert int(next(elements)) == 0
    tw.jit(lambda x: x.fill(5))(x)
    assert [int(each) for each in elements] == [5, 5]


def test_arguments_may_overlap_in_one_call_and_not_in_the_next(session):
    closed = tw.zeros(3)

    def shift(a, b, closed):
        a += 1
        closed += 10
        return b * 1

    jitted, traces = counted(lambda a, b: shift(a, b, closed))
    assert jitted(closed, closed).tolist() == [11] * 3
    x, y = tw.zeros(4), tw.zeros(3)
    assert jitted(x[:3], y).tolist() == [0] * 3
    assert jitted(x[:3], x[1:]).tolist() == [2, 2, 0]
    assert (closed.tolist(), len(traces)) == ([31] * 3, 1)


def test_an_integer_array_indexes_and_a_mask_assigns(session):
    @tw.jit
    def edit(x):
        x[x.argmax()] = x[x.argmin()]
        x[x < 0] = 0
        return [each * 2 for each in x]

    x = tw.asarray([3, -1, 9])
    assert [int(each) for each in edit(x)] == [6, 0, 0]


def test_an_op_with_several_results_or_one_that_waits_only_to_fail_traces(session):
    @tw.jit
    def solve(a):
        top, bottom = tw.unstack(a)
        bottom *= 2
        return tw.linalg.eigh(a).eigenvalues, np.linalg.solve(a, top)

    values, solution = solve(tw.eye(2))
    assert session.stats().round_trips == 0
    assert (values.tolist(), solution.tolist()) == ([1, 2], [1, 0])


def draws(rng):
    return rng.normal(size=3) + rng.integers(9, size=3), rng.permutation(5)


def test_a_generator_draws_what_it_would_without_jit(session):
    plain, passed, closed = (tw.random.default_rng(3) for _ in range(3))
    with_argument, with_closure = tw.jit(draws), tw.jit(lambda: draws(closed))
    with_argument(tw.random.default_rng(4))
    for _ in range(2):
        expected = [x.tolist() for x in draws(plain)]
        assert [x.tolist() for x in with_argument(passed)] == expected
        assert [x.tolist() for x in with_closure()] == expected
    assert float(plain.random()) == float(passed.random()) == float(closed.random())


def test_a_generator_made_inside_is_constant_only_if_it_has_a_seed(session):
    draw = tw.jit(lambda seed: tw.random.default_rng(seed).random())
    assert float(draw(1)) == float(draw(1)) == float(tw.random.default_rng(1).random())
    assert float(draw(None)) != float(draw(None))


def test_a_generator_that_is_given_back_is_the_callers(session):
    rng = tw.random.default_rng(0)
    assert tw.jit(lambda rng: (rng.random(), rng))(rng)[1] is rng


def test_a_jitted_function_inside_another_becomes_part_of_it(session):
    inner = tw.jit(lambda x, host: x + host)
    outer = tw.jit(lambda x: inner(inner(x, np.ones(2)), np.ones(2)))
    assert outer(tw.zeros(2)).tolist() == [2, 2]
    assert outer.explain(tw.zeros(2)).count("add(") == 2


@dataclasses.dataclass
class Model:
    weight: tw.Array

    @tw.jit
    def train(self, x):
        self.weight += x


def test_a_method_closes_over_its_own_objects_arrays(session):
    first, second, x = Model(tw.zeros(1)), Model(tw.zeros(1)), tw.ones(1)
    for model in (first, second, first):
        model.train(x)
    assert (first.weight.tolist(), second.weight.tolist()) == ([2], [1])
    assert "add(v1, v0, out=v1)" in first.train.explain(x)


def test_a_jitted_function_keeps_its_name_and_can_be_pickled(session):
    step = tw.jit(diffuse)
    step(tw.ones(3), 1)
    assert (step.__name__, step.__doc__, step.__wrapped__) == ("diffuse", "One step.", diffuse)
    assert float(pickle.loads(pickle.dumps(step))(tw.ones(3), 1)) == 3
    assert copy.deepcopy(Model.train) is Model.train


def test_an_unpickled_array_is_an_argument_or_a_closure_like_any_other(session):
    passed, closed = (pickle.loads(pickle.dumps(tw.ones(2))) for _ in range(2))
    tw.jit(lambda x: closed.__iadd__(x))(passed)
    assert closed.tolist() == [2, 2]


@pytest.mark.filterwarnings("ignore:jit")
def test_old_traces_and_dropped_functions_free_what_they_hold_without_a_collection(session):
    def used():
        return session.devices()[0].memory_used

    gc.disable()
    try:
        table = tw.jit(lambda n: tw.asarray(np.full(1000, n, "uint8")).sum())
        assert [int(table(n)) for n in range(70)][-1] == 69_000
        assert used() == 64_000
        del table
        tw.fori_loop(0, 2, lambda i, x: x + 1, tw.ones(9))
        assert used() == 0
    finally:
        gc.enable()


def test_a_function_serves_each_session_and_a_closed_one_says_so(server):
    add, make = tw.jit(lambda x: x + tw.ones(1)), tw.jit(lambda: tw.ones(1))
    with tw.connect(server.address) as first:
        x = make()
        with tw.connect(server.address) as second:
            assert (add(x).device.session, make().device.session) == (first, second)
            y = make()
            assert add(y).tolist() == [2]
            with pytest.raises(errors.DeviceMismatchError, match="must be in one session"):
                tw.jit(lambda a, b: a + b)(x, y)
        with pytest.raises(errors.PreconditionError, match="the session is closed"):
            add(y)


def test_a_server_without_functions_is_said_to_be_too_old(session):
    session._has_functions = False
    with pytest.raises(errors.PreconditionError, match="too old for jit"):
        tw.jit(lambda x: x + 1)(tw.ones(1))


def test_an_eager_session_traces_and_raises_at_the_call(server):
    with tw.connect(server.address, eager=True):
        pick, traces = counted(lambda x, i: x[i] + np.ones(2))
        assert pick(tw.ones(2), tw.asarray(1)).tolist() == [2, 2]
        with pytest.raises(errors.IndexOutOfRangeError):
            pick(tw.ones(2), tw.asarray(2))
        assert len(traces) == 1


def test_tracing_in_one_thread_leaves_the_others_alone(session):
    shared, seen = tw.ones(2), []

    def elsewhere(traced):
        shared[0] += 1
        seen.append((shared + 1).tolist())
        seen.append(tw.jit(lambda x: x * 3)(shared).tolist())
        with pytest.raises(tw.TraceError, match="in another thread"):
            traced + 1
        seen.append("refused")

    @tw.jit
    def slow(x):
        thread = threading.Thread(target=elsewhere, args=(x,))
        thread.start()
        thread.join()
        return x + (shared + 1)

    assert [slow(tw.zeros(2)).tolist() for _ in range(2)] == [[3, 2]] * 2
    assert seen == [[3, 2], [6, 3], "refused"]


def test_a_write_to_a_named_tensor_arrives_before_an_exit_and_a_fork_cannot_call(server):
    code = """
import os, sys, tensorwire as tw
tw.connect(sys.argv[1])
tw.publish("count", x := tw.zeros(1))
bump = tw.jit(lambda x: x[:].__iadd__(1))
bump(x)
if not os.fork():
    try:
        bump(x)
    except tw.errors.PreconditionError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
bump(x)
"""
    assert "belongs to the parent process" in run_python(code, server.address).stdout
    assert server.values("count") == [2]


def test_explain_shows_the_graph_with_its_regions_and_runs_nothing(session):
    @tw.jit
    def halve(x):
        tw.while_loop(lambda x: x > 1, lambda x: x.__itruediv__(2), x)

    x = tw.asarray(8.0)
    assert halve.explain(x).splitlines()[:7] == [
        "v0: float64[] = input on cpu:0",
        "v1: float64[] = getitem(v0, [...])",
        "loop:",
        "    v2: bool[] = greater(v1, 1)",
        "while v2:",
        "    divide(v1, 2, out=v1)",
        "return",
    ]
    assert float(x) == 8


@pytest.mark.slow
def test_a_trace_of_many_ops_and_templates_goes_in_parts(session):
    def long(x, rng):
        for n in range(5000):
            x = tw.roll(x, n) + rng.integers(1, 2)
        for n in range(20_000):
            x[n % 7] += 1
        return x

    rng, jitted = tw.random.default_rng(0), tw.jit(long)
    assert jitted(tw.arange(7), rng).tolist() == long(tw.arange(7), rng).tolist()
    assert "only the first 1000 lines" in jitted.explain(tw.arange(7), rng)


def test_a_methods_traces_and_arrays_go_with_its_object(session):
    x = tw.ones(1000)
    for _ in range(3):
        Model(tw.zeros(1000)).train(x)
    assert session.devices()[0].memory_used == x.nbytes


def test_a_subclass_of_dict_is_a_nest_that_keeps_its_class(session):
    double = tw.jit(lambda state: state.__setitem__("w", state["w"] * 2) or state)
    state = collections.defaultdict(list)
    for value in 1, 5:
        state["w"] = tw.asarray(value)
        doubled = double(state)
        assert (int(doubled["w"]), doubled["other"]) == (2 * value, [])


def test_a_closed_over_numpy_mask_selects_a_fixed_shape(session):
    host, mask = np.arange(24.0).reshape(2, 3, 4), np.array([[1, 0, 1], [0, 0, 1]], bool)

    def select(x):
        x[mask, 1:] += 1
        return x[mask], x[1, mask[0]]

    for found, expected in zip(tw.jit(select)(tw.asarray(host)), select(host), strict=True):
        assert_array_equal(found, expected, strict=True)
    with pytest.raises(errors.IndexOutOfRangeError, match="does not fit"):
        tw.jit(select)(tw.ones((3, 3, 4)))


def test_numpys_generator_and_an_object_of_results_are_refused(session):
    with pytest.raises(tw.TraceError, match=r"tw\.random\.default_rng"):
        tw.jit(lambda rng, x: x + rng.random())(np.random.default_rng(), tw.ones(1))
    with pytest.raises(tw.TraceError, match="inside a Model"):
        tw.jit(lambda x: Model(x + 1))(tw.ones(1))
