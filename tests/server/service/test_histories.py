"""Calls that overlap on the same names give the result of some order of them."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import tensorwire as tw
from support.harness import eventually
from support.histories import MISSING, UNKNOWN, Call, Caller, is_explained
from tensorwire_api.v1 import service_pb2 as pb

LARGE = 100_000  # enough to run outside the lock, and too few to be fused


def test_the_search_tells_a_lost_write_from_a_late_one():
    start = [Call("fill", None, "a", 0, began=0, ended=1)]
    adds = [Call("add", "a", "a", number, began=2, ended=3) for number in (1, 2)]
    for seen, explained in (3, True), (2, False), (MISSING, False):
        assert is_explained([*start, *adds, Call("read", "a", None, 0, seen, 4, 5)]) is explained
    adds[0] = adds[0]._replace(outcome=UNKNOWN)
    assert is_explained([*start, *adds, Call("read", "a", None, 0, 2, 4, 5)])
    assert not is_explained([*start, *adds, Call("read", "a", None, 0, 1, 4, 5)])


@pytest.mark.parametrize(
    "rounds", [range(48), pytest.param(range(48, 700), marks=pytest.mark.slow)], ids=str
)
def test_some_order_of_the_calls_explains_each_random_history(start_server, rounds):
    server = start_server("--device", "cpu:0,cpu:1")
    callers = [Caller(server, n, random.Random(f"{rounds} {n}")) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for turn in rounds:
            names, size = [f"a{turn}", f"b{turn}"][: 1 + turn % 2], [8, LARGE, 600_000][turn % 3]
            running = [pool.submit(each.calls, names, size, 6) for each in callers]
            history = [call for each in running for call in each.result()]
            history += (call for each in callers for call in each.final_reads(names))
            assert is_explained(history), sorted(history, key=lambda call: call.began)
            server.call("DeleteAllTensors")
    for each in callers:
        each.session.close()
    assert "unforeseen" not in server.log


def start(server, op, outputs=(), timeout=60, **arguments):
    request = pb.RunOpRequest(op=op, outputs=outputs, replace=True)
    request.args.update(arguments)
    return server.stub.RunOp.future(request, timeout=timeout)


def only_value(server, name):
    (value,) = set(server.values(name))
    return value


def test_threads_that_each_replace_a_name_by_its_sum_lose_nothing(gated):
    start(gated, "zeros", ["a"], shape=LARGE).result()
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda _: start(gated, "add", ["a"], x1="a", x2=1).result(), range(200))]
    assert only_value(gated, "a") == 200


def test_a_name_that_is_deleted_beside_an_op_that_binds_it_stays_deleted(gated):
    start(gated, "zeros", ["a"], shape=LARGE).result()
    with gated.gate.shut():
        running = start(gated, "sin", ["a"], x="a")
        gated.gate.await_kernel()
        deleting = gated.stub.DeleteTensor.future(pb.DeleteTensorRequest(name="a"))
        time.sleep(0.1)
    running.result(), deleting.result()
    assert gated.call("ListTensors") == {}


@pytest.mark.parametrize("behind", ["a name", "a session's claim", "the lock"])
def test_a_write_whose_deadline_passes_while_it_waits_is_not_run(gated, behind):
    start(gated, "zeros", ["a"], shape=4 if behind == "the lock" else LARGE).result()
    with tw.connect(gated.address):
        x = tw.lookup("a")
        with gated.gate.shut():
            running = start(gated, "sin", ["a"], x="a") if behind == "a name" else tw.sin(x)
            gated.gate.await_kernel()
            late = start(gated, "add", timeout=0.1, x1="a", x2=1, out="a")
            assert late.code() is grpc.StatusCode.DEADLINE_EXCEEDED
            time.sleep(0.1)
        running.result() if behind == "a name" else tw.synchronize()
    assert only_value(gated, "a") == 0


def test_the_result_of_a_call_that_timed_out_is_not_bound_and_holds_up_nobody(gated):
    start(gated, "zeros", ["a"], shape=LARGE).result()
    with gated.gate.shut():
        slow = start(gated, "sin", ["keep"], timeout=0.3, x="a")
        assert slow.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        gated.gate.await_kernel()
        start(gated, "full", ["keep"], shape=1, fill_value=7).result()
    eventually(lambda: gated.memory_used() == 8 * LARGE + 8)
    assert gated.values("keep") == [7]
