"""Batched functions: any number of rows, and calls that wait together run together."""

import time

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

import tensorwire as tw
from support.gates import Gate
from support.harness import Server, eventually
from support.serving import call, delete_all, only_result, start_call
from support.watching import Scrape
from tensorwire import errors
from tensorwire_api import limits

RNG = np.random.default_rng(0)


@pytest.mark.usefixtures("backend")
def test_any_number_of_rows_gives_the_results_of_single_rows(server, session):
    weights = RNG.normal(size=(3, 4))

    def layer(xp, x, scale):
        x -= 1  # which acts on a copy
        y = xp.tanh(x @ weights) * scale[:, None]
        return y, y.argmax(axis=1)

    tw.publish_function(
        "f", lambda x, scale: layer(tw, x, scale), np.ones((2, 3)), [1.0, 2], batched=True
    )
    for rows in 0, 1, 3, 33, 1300:
        x, scale = RNG.normal(size=(3, rows)).T, RNG.normal(size=rows)
        given = tw.asarray(x.T).T
        y, best = tw.lookup_function("f")(given, scale)
        np.testing.assert_array_equal(given.numpy(), x)
        inline = call(server, "f", x=x.tolist(), scale=scale.tolist())
        expected = layer(np, x, scale)
        for found in y.numpy(), np.reshape(inline["output0"], (rows, 4)):
            np.testing.assert_allclose(found, expected[0], atol=1e-12)
        assert best.tolist() == inline["output1"] == expected[1].tolist()
    with pytest.raises(
        errors.ShapeError, match="'scale': it has 2 rows, and the first argument has 1"
    ):
        call(server, "f", x=[[1, 2, 3]], scale=[1, 2])


@pytest.mark.parametrize(
    "example",
    [np.zeros((1, 3)), RNG.normal(size=(5, 3)), np.ones((2, 3), int)],
    ids=["zeros", "floats", "ints"],
)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x.mean(axis=0),
        lambda x: x.cumsum(axis=0),
        lambda x: x[::-1],
        lambda x: (x + 1) / len(x),
        lambda x: x + tw.arange(len(x))[:, None],
        lambda x: tw.nn.softmax(x * 1.0, axis=0),
    ],
    ids=["mean", "cumsum", "flip", "count", "place", "softmax"],
)
def test_rows_that_depend_on_each_other_are_refused(session, function, example):
    with pytest.raises(errors.InvalidValueError, match="depends on the other rows"):
        tw.publish_function("f", function, example, batched=True)


def test_so_are_shapes_without_rows_and_writes_to_closed_over_arrays(session):
    calls, rows = tw.zeros(()), np.ones((4, 3))

    def counting(x):
        calls[...] += 1
        return x

    for kind, message, function, examples in [
        (errors.ShapeError, r"'output0' has shape \(\)", lambda x: x.sum(), [rows]),
        (errors.ShapeError, r"'output0' has shape \(2, 2\)", lambda x: x @ x.T, [rows]),
        (errors.ReshapeError, "takes any number of rows", lambda x: x.reshape(4, 3), [rows]),
        (errors.ShapeError, "'w' has shape", lambda x, w: x @ w, [rows, np.ones(3)]),
        (errors.InvalidValueError, "may not write", counting, [rows]),
    ]:
        with pytest.raises(kind, match=message):
            tw.publish_function("f", function, *examples, batched=True)
    assert float(calls) == 0


def test_rows_that_need_care_or_draw_random_values_are_accepted(server, session):
    rng, table = tw.random.default_rng(0), tw.arange(3.0)
    for function, example in [
        (tw.linalg.cholesky, np.eye(3)[None] + 2),
        (lambda x: table[x], [0, 2]),
        (lambda x: tw.log(x).astype("float16"), [0.0, 1]),
        (lambda x: x + rng.normal(size=x.shape), [0.0]),
    ]:
        tw.publish_function("f", function, example, batched=True, replace=True)
    assert len({each for _ in "12" for each in call(server, "f", x=[0] * 700)["output0"]}) == 1400


@pytest.fixture(scope="module")
def gated_functions(tmp_path_factory):
    """With no compiling, so that `sin` is the gate's."""
    gate = Gate(tmp_path_factory.mktemp("gate"))
    server = Server("--no-fusion", "--metrics-listen", "127.0.0.1:0", prelude=gate.prelude)
    server.gate = gate
    yield server
    server.stop()


@pytest.fixture
def held(gated_functions, request):
    """A server with a batched function that looks its rows up, and whose runs the gate holds."""
    server, name = gated_functions, request.node.name
    with tw.connect(server.address):
        table, zeros = 10.0 * tw.arange(100), tw.zeros(100_000)
        tw.publish_function(name, lambda row: table[row] + tw.sin(zeros)[0], [0, 99], batched=True)
    server.start = lambda rows, timeout=60: start_call(server, name, timeout, row=rows)
    server.metric = lambda metric, **labels: Scrape(server)(
        f"function_{metric}", function=name, **labels
    )
    yield server
    delete_all(server)
    eventually(lambda: server.memory_used() == 0)


def test_calls_that_wait_together_run_as_one(held):
    with held.gate.shut():
        first = held.start([0])
        held.gate.await_kernel()
        others = [held.start([n, n + 1]) for n in range(10)]
        time.sleep(0.5)
    assert only_result(first).tolist() == [0]
    assert [only_result(each).tolist() for each in others] == [
        [10 * n, 10 * n + 10] for n in range(10)
    ]
    assert [held.metric(x) for x in ("batch_rows_count", "batch_rows_sum", "calls_total")] == [
        2,
        21,
        11,
    ]


def test_a_bad_row_fails_only_its_own_caller(held):
    with held.gate.shut():
        first = held.start([0])
        held.gate.await_kernel()
        calls = [held.start([n]) for n in (1, 500, 2)]
        time.sleep(0.3)
    with pytest.raises(errors.IndexOutOfRangeError, match="index 500"):
        only_result(calls[1])
    assert [only_result(each)[0] for each in (first, *calls[::2])] == [0, 10, 20]
    assert held.metric("errors_total", reason="INDEX_OUT_OF_RANGE") == 1


def test_overload_is_refused_at_once_and_a_late_call_is_not_run(held):
    most = limits.WAITING_CALLS.value
    with held.gate.shut():
        first = held.start([0])
        held.gate.await_kernel()
        assert held.start([1], 0.1).code() is grpc.StatusCode.DEADLINE_EXCEEDED
        eventually(lambda: held.metric("errors_total", reason="CANCELLED"))
        calls = [held.start([2]) for _ in range(most + 9)]
        eventually(lambda: sum(each.done() for each in calls) == 10)
        refused = next(each for each in calls if each.done())
        assert refused.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        assert rpc_status.from_call(refused).details[1].Is(error_details_pb2.RetryInfo.DESCRIPTOR)
    assert sum(each.exception() is None for each in (first, *calls)) == most
    assert held.metric("batch_rows_sum") == most


def test_smaller_batches_serve_when_memory_is_short(start_server):
    server = start_server("--quota", "1MiB")
    with tw.connect(server.address):
        wide = tw.ones((1, 10_000))
        tw.publish_function(
            "f", lambda x: tw.sort(x[:, None] * wide, axis=1)[:, 0], [1.0], batched=True
        )
    assert call(server, "f", x=[*range(200)]) == {"output0": [*range(200)]}


@pytest.mark.parametrize(
    ("function", "example"),
    [
        (lambda x: tw.concat([x[:, :1], x[:, 1:] - x[:, 1:].mean(0)], axis=1), [[5e4, 0.5]]),
        (lambda x: (x - x.mean(0)) * 1e-8, [[0.0, 0]]),
        (lambda x: x / x.max(), np.zeros((1, 64), "uint8")),
        (lambda x: tw.log(x - 5) - tw.log(x - 5).mean(0), [[0.0]]),
        (lambda x: x @ (x.T @ x) * 1e-12, [[0.0, 0]]),
    ],
)
def test_an_op_over_the_rows_is_refused_whatever_the_values(session, function, example):
    with pytest.raises(errors.InvalidValueError, match=r"through (mean|max|matmul), a row"):
        tw.publish_function("f", function, example, batched=True)


def test_a_draw_that_rows_would_share_is_refused(session):
    rng = tw.random.default_rng(0)
    with pytest.raises(errors.InvalidValueError, match="random value that all rows share"):
        tw.publish_function("f", lambda x: x + rng.random(), [0.0], batched=True)


def test_a_loop_is_tried_only_on_real_rows(session):
    def collatz(n):
        def step(v):
            return tw.where(v == 1, v, tw.where(v % 2 == 0, v // 2, 3 * v + 1))

        return tw.while_loop(lambda v: v.max() != 1, step, n)

    tw.publish_function("f", collatz, [27], batched=True)
    assert [tw.lookup_function("f")(rows).tolist() for rows in ([6, 7], [])] == [[1, 1], []]
