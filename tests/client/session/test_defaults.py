"""Which session is the default, in threads and tasks, and once it is lost."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorwire as tw
from support.harness import eventually, run_python
from support.services import end_sessions, failed
from tensorwire import errors


def test_alive_and_the_repr_tell_open_from_lost_and_closed(server):
    with tw.connect(server.address) as session:
        assert (session.alive, repr(session)) == (True, f"<tensorwire.Session {server.address}>")
        end_sessions(server)
        eventually(lambda: not session.alive)
        assert repr(session) == f"<tensorwire.Session {server.address}, lost>"
    assert (session.alive, repr(session)[-9:]) == (False, ", closed>")
    assert session.stats().round_trips == 0


def test_a_lost_implicit_session_is_replaced_and_its_arrays_keep_their_error(server, implicit):
    server.call("CreateTensor", name="a", values=[1, 2])
    old, rng = tw.lookup("a"), tw.random.default_rng(0)
    tw.publish_function("double", lambda x: 2 * x, 1.0)
    double, first = tw.lookup_function("double"), tw.default_session()
    assert first is old.device.session
    end_sessions(server)
    eventually(lambda: not first.alive)
    assert float(double(4.0)) == 8
    assert tw.lookup("a").tolist() == [1, 2]
    assert rng.random(2).device.session is tw.default_session() is not first
    for use in old.numpy, lambda: old + 1, lambda: tw.ones(2) + old:
        with pytest.raises(errors.SessionLostError, match="ended it"):
            use()
    assert repr(first).endswith(", lost>")
    assert len(server.call("GetUsage")["sessions"]) == 1


def test_a_session_that_the_program_opened_is_never_replaced(server, implicit):
    with tw.connect() as session:
        end_sessions(server)
        eventually(lambda: not session.alive)
        with pytest.raises(errors.SessionLostError):
            tw.zeros(1)


@pytest.mark.parametrize("then", ["synchronize", "synchronize_async", "replace"])
def test_a_replacement_does_not_hide_that_a_write_was_lost(
    gated, implicit, monkeypatch, capfd, then
):
    monkeypatch.setenv("TENSORWIRE_ADDRESS", gated.address)
    tw.publish("count", count := tw.zeros(()))
    with gated.gate.shut():
        held = tw.sin(tw.zeros(100_000))
        count += 1
        gated.gate.await_kernel()
        end_sessions(gated)
        eventually(lambda: not held.device.session.alive)
    if then != "replace":
        with pytest.raises(errors.SessionLostError):
            tw.synchronize() if then == "synchronize" else asyncio.run(tw.synchronize_async())
    assert float(tw.lookup("count")) == 0
    if then == "replace":
        with pytest.raises(errors.SessionLostError):
            tw.synchronize()
    tw.synchronize()
    assert ("may not have arrived" in capfd.readouterr().err) is (then == "replace")


def test_a_writer_hears_of_a_loss_that_another_thread_met_first(gated, implicit, monkeypatch):
    monkeypatch.setenv("TENSORWIRE_ADDRESS", gated.address)
    tw.publish("count", count := tw.zeros(()))
    with gated.gate.shut():
        held = tw.sin(tw.zeros(100_000))
        count += 1
        gated.gate.await_kernel()
        end_sessions(gated)
        eventually(lambda: not held.device.session.alive)
    with ThreadPoolExecutor(1) as other:
        assert isinstance(other.submit(count.numpy).exception(), errors.SessionLostError)
        other.submit(tw.synchronize).result()
    with pytest.raises(errors.SessionLostError):
        tw.synchronize()
    tw.synchronize()


@pytest.mark.slow
def test_a_worker_loses_at_most_one_request_to_a_restart(start_server, implicit, monkeypatch):
    def request():
        try:
            return float(tw.lookup("a").sum())
        except errors.Error as error:
            return error.reason

    server = start_server()
    monkeypatch.setenv("TENSORWIRE_ADDRESS", server.address)
    server.call("CreateTensor", name="a", values=[1, 2])
    assert request() == 3
    server.stop()
    server = start_server(listen=server.address)
    server.call("CreateTensor", name="a", values=[3, 4])
    first, *rest = (request() for _ in range(4))
    assert first in (7, "SESSION_LOST")
    assert rest == [7, 7, 7]

    old = tw.lookup("a")
    server.process.terminate()  # which, unlike a kill, ends the session at once
    server.process.wait(30)
    eventually(lambda: request() == "SERVER_UNAVAILABLE")
    with ThreadPoolExecutor(8) as pool:
        assert {*pool.map(lambda _: request(), range(8))} == {"SERVER_UNAVAILABLE"}
        start_server(listen=server.address).call("CreateTensor", name="a", values=[5])
        assert {*pool.map(lambda _: request(), range(8))} == {5}
    with pytest.raises(errors.SessionLostError, match="shutting down"):
        old.numpy()


def test_eight_threads_never_see_one_anothers_default_or_errors(server):
    together = threading.Barrier(8, timeout=30)

    def work(n):
        with tw.connect(server.address) as session, session.as_default():
            for turn in range(8):
                together.wait()  # from the first on, another thread's session is the process's
                x = tw.full(2, n)
                assert x.device.session is session is tw.default_session()
                if turn == n:
                    tw.take(x, tw.asarray([100 + n]))
                together.wait()
                if turn == n:
                    with pytest.raises(errors.IndexOutOfRangeError, match=f"index {100 + n} "):
                        tw.synchronize()
                tw.synchronize()
                assert x.tolist() == [n, n]
        return session

    with ThreadPoolExecutor(8) as pool:
        assert len({*pool.map(work, range(8))}) == 8


def test_each_task_has_its_own_default_and_hands_it_on(server):
    async def made_in():
        return tw.zeros(1).device.session

    async def work():
        async with await tw.connect_async(server.address) as session:
            with session.as_default():
                await together.wait()
                found = [await made_in(), await asyncio.create_task(made_in())]
                found += [(await tw.asarray_async(1)).device.session]
                found += [await asyncio.to_thread(tw.default_session)]
                return found == [session] * 4

    async def main():
        return await asyncio.gather(*(work() for _ in range(4)))

    together = asyncio.Barrier(4)
    assert asyncio.run(main()) == [True] * 4


def test_as_default_nests_closes_nothing_and_leaves_connect_as_it_was(server):
    def elsewhere():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(tw.default_session).result()

    with tw.connect(server.address) as first, tw.connect(server.address) as second:
        with first.as_default() as given:
            assert given is first is tw.default_session()
            assert elsewhere() is second
            with tw.connect(server.address) as inner:
                assert tw.default_session() is elsewhere() is inner
            with second.as_default():
                assert tw.default_session() is second
            assert tw.default_session() is first
        assert first.alive
        assert tw.default_session() is second
        with first.as_default():
            first.close()
            with pytest.raises(errors.PreconditionError, match="closed"):
                tw.zeros(1)


def test_as_default_can_be_left_in_another_context(session):
    """Web frameworks run the two halves of a dependency in different copies of the context."""
    block = session.as_default()
    contextvars.copy_context().run(block.__enter__)
    assert not contextvars.copy_context().run(block.__exit__, None, None, None)


def test_outside_a_notebook_an_error_names_its_file_and_line(session):
    with pytest.raises(errors.IndexOutOfRangeError, match=r"\(at .*services\.py:\d+\)$") as caught:
        failed().numpy()
    assert {"file", "line"} <= {*caught.value.metadata}
    assert "cell" not in caught.value.metadata


@pytest.mark.slow
def test_a_forked_child_drops_its_parents_choice(server):
    code = """
import asyncio, os, tensorwire as tw
session = asyncio.run(tw.connect_async())
with session.as_default():
    if not os.fork():
        own = asyncio.run(tw.default_session_async())
        print(session.alive, repr(session).partition(", ")[2], own.alive, int(tw.ones(())))
        own.close()
        os._exit(0)
    os.wait()
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address, PYTHONUNBUFFERED="1")
    assert done.stdout == "False the parent process's> True 1\n", done.stderr
