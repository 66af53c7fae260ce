"""`session.cancel()`, and closing a session whose work is still running."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorwire as tw
from support.harness import MIB, eventually
from support.raw import RawSession, integer, template
from tensorwire import errors

LARGE = 100_000


def test_queued_work_is_dropped_and_the_running_kernel_is_kept(gated):
    with tw.connect(gated.address) as session:
        x, target, kept = tw.zeros(LARGE), tw.zeros(3), tw.ones(3)
        tw.publish("target", target)
        with gated.gate.shut():
            running = tw.sin(x)
            gated.gate.await_kernel()
            chain = running
            for _ in range(5000):
                chain = tw.sin(chain)
            target[0] = 1
            view, uploaded = kept[1:], tw.asarray([5])
            session.cancel()
            later = kept + 1
        assert (float(running.sum()), later.tolist()) == (0, [2, 2, 2])
        assert (view.tolist(), uploaded.tolist()) == ([1, 1], [5])
        for dropped in chain, target, chain + 1:
            with pytest.raises(errors.CancelledError, match=r"test_cancel\.py") as caught:
                dropped.numpy()
            assert (caught.value.reason, caught.value.code.name) == ("CANCELLED", "CANCELLED")
        with pytest.raises(errors.CancelledError):
            gated.values("target")
        target.clear_error()
        assert target.tolist() == [0, 0, 0]
        tw.synchronize()


def test_a_cancel_with_nothing_to_drop_changes_nothing(session):
    x = tw.ones(2)
    for total in range(2, 30):
        tw.synchronize()
        session.cancel()
        x += 1
        assert x.tolist() == [total, total]


def test_a_cancel_that_arrives_after_its_mark_drops_nothing(server):
    with RawSession(server) as stream:
        stream.batch(cancel_ends={"number": 1})
        server.call("CancelSession", session=stream.id, number=1)
        ones = template(1, "ones", shape=integer(1))
        assert stream.batch(templates=[ones], code=[1, 0, 1], read={"id": 1}).tensors


def test_another_thread_ends_a_wait_and_a_save_that_has_not_started(gated):
    with tw.connect(gated.address) as session, ThreadPoolExecutor() as pool:
        x = tw.zeros(LARGE)
        with gated.gate.shut():
            tw.sin(x)
            gated.gate.await_kernel()
            before = session.stats().round_trips
            waits = [pool.submit(tw.synchronize), pool.submit(session.save, "never.npy", x)]
            eventually(lambda: session.stats().round_trips == before + 2)
            time.sleep(0.05)
            session.cancel()
        assert [type(each.exception()) for each in waits] == [errors.CancelledError] * 2
        assert session.files() == []


def test_a_write_that_waits_for_another_sessions_kernel_is_dropped_at_once(gated):
    with tw.connect(gated.address), gated.gate.shut():
        tw.publish("x", theirs := tw.zeros(LARGE))
        with tw.connect(gated.address) as session:
            ours = tw.lookup("x")
            tw.sin(theirs)
            gated.gate.await_kernel()
            ours += 1
            time.sleep(0.1)
            session.cancel()
            assert float(tw.ones(()) + 1) == 2


@pytest.mark.parametrize("flags", [(), ("--no-fusion",)], ids=["compiled", "evaluated"])
def test_an_endless_loop_stops_and_its_function_still_works(start_server, flags):
    @tw.jit
    def count_to(counter, end):
        def step(_):
            counter[...] += 1
            return counter < end

        return tw.while_loop(lambda going: going, step, counter < end)

    server = start_server(*flags)
    with tw.connect(server.address) as session:
        tw.publish("counter", counter := tw.zeros(()))
        result = count_to(counter, tw.asarray(float("inf")))
        eventually(lambda: server.values("counter") > 0)
        session.cancel()
        for each in result, counter:
            with pytest.raises(errors.CancelledError):
                each.numpy()
        counter[...] = 0
        count_to(counter, tw.asarray(5.0))
        assert float(counter) == 5


def test_a_function_that_is_first_called_in_the_dropped_work_still_works(gated):
    double = tw.jit(lambda x: x * 2)
    with tw.connect(gated.address) as session:
        x = tw.ones(LARGE)
        with gated.gate.shut():
            tw.sin(x)
            gated.gate.await_kernel()
            dropped = double(x)
            session.cancel()
        with pytest.raises(errors.CancelledError):
            dropped.numpy()
        assert float(double(x)[0]) == 2


@pytest.mark.parametrize("how", ["cancel", "end"])
def test_a_function_that_is_stopped_half_way_leaves_nothing_that_reads_as_good(gated, how):
    @tw.jit
    def long(x, matrix):
        for _ in range(400):
            matrix = matrix @ matrix
            x += matrix[0, 0]

    session = tw.connect(gated.address)
    tw.publish("x", x := tw.zeros(4))
    matrix = tw.eye(1000)
    long.explain(x, matrix)
    long(x, matrix)
    eventually(lambda: gated.memory_used() > 8_000_032)
    if how == "cancel":
        session.cancel()
    else:
        gated.call("EndSession", number=gated.call("GetUsage")["sessions"][-1]["number"])
    with pytest.raises(errors.CancelledError):
        gated.values("x")
    session._leave()


def test_ending_a_session_frees_all_that_its_running_kernel_does_not_use(gated):
    session = tw.connect(gated.address)
    tw.publish("total", total := tw.zeros(()))
    x, other = tw.zeros(LARGE), tw.ones(MIB)
    with gated.gate.shut():
        total += tw.sin(x).sum() + other.sum()
        gated.gate.await_kernel()
        gated.call("CloseSession", session=session._id)
        assert gated.memory_used() == 2 * 8 * LARGE + 8
    eventually(lambda: gated.memory_used() == 8)
    assert gated.values("total") == 0
    session._leave()
