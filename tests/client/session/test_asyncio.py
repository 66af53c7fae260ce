"""The awaitable forms: their answers, cancelling them, and a server that does not answer."""

import asyncio
import contextlib
import gc
import inspect
import signal
import socket
import tracemalloc

import numpy as np
import psutil
import pytest

import tensorwire as tw
from support.harness import MIB, eventually, run_python
from support.services import end_sessions, failed
from tensorwire import errors
from tensorwire._session.pending import THREAD


def run(coroutine):
    """What it gives, provided that the loop's thread has never waited for the SDK."""
    before = THREAD.waited
    result = asyncio.run(coroutine)
    assert THREAD.waited == before
    return result


async def give_up(awaitable, turns=3):
    """Let it start, and cancel it. True if it had not ended."""
    task = asyncio.ensure_future(awaitable)
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return task.cancelled() or task.exception() is not None


@contextlib.contextmanager
def stuck(gated):
    """The default session's server stays in one op."""
    with gated.gate.shut():
        held = tw.sin(tw.zeros(100_000))
        gated.gate.await_kernel()
        yield
        del held


def test_every_awaitable_form_takes_its_plain_forms_arguments():
    pairs = [(x, name) for x in (tw, tw.Session) for name in dir(x) if name.endswith("_async")]
    assert len(pairs) == 14
    for owner, name in (each for each in pairs if each[1] != "asarray_async"):
        ours, plain = (inspect.signature(getattr(owner, x)) for x in (name, name[:-6]))
        assert [x.replace(annotation="") for x in ours.parameters.values()] == [
            x.replace(annotation="") for x in plain.parameters.values()
        ]


def test_connecting_names_files_and_reads_can_be_awaited(gated):
    host = np.arange(MIB, dtype=np.float32)

    async def main():
        async with await tw.connect_async(gated.address) as session:
            x = await tw.asarray_async(host, device="cpu:1")
            await tw.publish_async("x", x)
            await session.save_async("x.npz", {"x": await tw.lookup_async("x"), "y": x[:2]})
            assert await session.names_async() == ["x"]
            assert await session.files_async() == ["x.npz"]
            loaded = await session.load_async("x.npz", keys=["x"])
            await session.drain()
            large, small = await tw.read_async(loaded["x"], x[3] + 1)
            await tw.synchronize_async()
            await tw.unpublish_async("x")
            await session.delete_file_async("x.npz")
            assert await session.names_async() == await session.files_async() == []
            assert (x.device.name, [*loaded], small) == ("cpu:1", ["x"], 4)
        assert not session.alive
        return large

    np.testing.assert_array_equal(run(main()), host)


def test_errors_are_typed_name_the_awaiting_line_and_are_raised_once(server):
    async def main():
        session = await tw.connect_async(server.address)
        with pytest.raises(errors.IndexOutOfRangeError, match=r"services\.py"):
            await tw.read_async(failed())
        with pytest.raises(errors.NotFoundError, match="no tensor is named 'nope'"):
            await tw.lookup_async("nope")
        with pytest.raises(errors.AllocationError, match=r"test_asyncio\.py"):
            await tw.asarray_async(np.broadcast_to(0.0, 2**50))
        failed()
        with pytest.raises(errors.IndexOutOfRangeError):
            await tw.synchronize_async()
        await tw.synchronize_async()
        failed()
        with pytest.raises(errors.IndexOutOfRangeError):
            await session.close_async()
        for call in session.drain, session.names_async:
            with pytest.raises(errors.PreconditionError, match="closed"):
                await call()

    run(main())


def test_many_coroutines_share_one_implicit_session_and_its_replacement(server, implicit):
    async def total(n):
        x = await tw.lookup_async("a")
        await x.device.session.drain()
        return (await tw.read_async(x.sum() + n))[0]

    async def main():
        assert await asyncio.gather(*map(total, range(100))) == [*range(3, 103)]
        assert len(server.call("GetUsage")["sessions"]) == 1
        return await tw.default_session_async()

    server.call("CreateTensor", name="a", values=[1, 2])
    first = run(main())
    end_sessions(server)
    eventually(lambda: not first.alive)
    assert run(main()) is not first


def test_cancelled_awaits_leave_the_session_usable_and_leak_nothing(gated):
    async def main(session):
        with stuck(gated):
            future = tw.read_async(tw.ones(MIB))
            calls = [future, tw.lookup_async("a"), session.load_async("a.npy")]
            calls += [tw.asarray_async(np.ones(MIB)), tw.publish_async("b", tw.ones(2))]
            failed()
            calls += [tw.synchronize_async()]
            before, tasks = session.stats().round_trips, [*map(asyncio.ensure_future, calls)]
            while session.stats().round_trips < before + 5:  # until each has sent its request
                await asyncio.sleep(0.001)
            assert all([await give_up(each) for each in tasks])
        assert (await future)[0].all()
        assert await tw.read_async(tw.asarray(2) + 1) == (3,)

    with tw.connect(gated.address) as session:
        tw.publish("a", tw.ones(10))
        session.save("a.npy", tw.ones(1000))
        run(main(session))
        eventually(lambda: session._unheard)
        with pytest.raises(errors.IndexOutOfRangeError):  # which the cancelled wait never raised
            tw.synchronize()
        session.delete_file("a.npy")
        eventually(lambda: gated.memory_used() == 80 + 16)


def test_a_cancelled_connect_leaves_no_session(server):
    def opened():
        return server.log.count("session opened")

    async def main():
        task = asyncio.ensure_future(tw.connect_async(server.address))
        await asyncio.sleep(0)
        eventually(lambda: opened() > before)  # with the loop held, so that it cannot finish
        assert await give_up(task, turns=0)

    before = opened()
    run(main())
    eventually(lambda: not server.call("GetUsage").get("sessions"))
    with pytest.raises(errors.PreconditionError, match="no session"):
        tw.zeros(1)


def test_drain_holds_a_producer_back_and_its_ops_never_block(gated):
    async def produce(session, x):
        for _ in range(12):
            await session.drain()
            for _ in range(1000):
                x += x * 0 + 1
            x += tw.asarray(np.zeros(MIB // 8))[:4]
            rounds.append(1)

    async def main(session):
        x = tw.zeros(4)
        with stuck(gated):
            producer = asyncio.create_task(produce(session, x))
            while not session._link._draining:
                assert not producer.done()
                await asyncio.sleep(0.001)
            assert len(rounds) < 12
        await producer
        return await tw.read_async(x)

    rounds = []
    with tw.connect(gated.address) as session:
        assert run(main(session))[0].tolist() == [12_000] * 4


def test_other_tasks_uploads_do_not_take_the_room_that_drain_gave(gated):
    async def main(session):
        x = tw.zeros(4)
        with stuck(gated):
            reads = [tw.read_async(x) for _ in range(12)]  # which fill the stream's window
            await session.drain()
            uploads = asyncio.gather(*(tw.asarray_async(np.ones(MIB // 8)) for _ in range(6)))
            while not session._link._backed_up(1):
                assert not uploads.done()
                await asyncio.sleep(0.001)
            session._timeout = 1  # so that a blocked loop is an error
            for _ in range(1500):
                x = x + 1
            session._timeout = None
        await asyncio.gather(uploads, *reads)
        return await tw.read_async(x)

    with tw.connect(gated.address) as session:
        assert run(main(session))[0].tolist() == [1500] * 4


def test_drain_times_out_and_learns_of_a_loss(gated):
    async def fill(session):
        for _ in range(1000):
            await session.drain()
            tw.asarray(np.zeros(MIB // 8))

    async def main(session):
        with stuck(gated):
            session._timeout = 0.1
            with pytest.raises(errors.WaitTimeoutError, match="no more ops"):
                await fill(session)
            session._timeout = None
            filling = asyncio.create_task(fill(session))
            await asyncio.sleep(0.01)
            end_sessions(gated)
            with pytest.raises(errors.SessionLostError):
                await filling

    with tw.connect(gated.address) as session:
        run(main(session))


@pytest.mark.slow
def test_reads_that_are_given_up_without_drain_have_a_limit(gated):
    async def main():
        x = tw.ones(1)
        with stuck(gated):
            tasks = [asyncio.ensure_future(tw.read_async(x)) for _ in range(4097)]
            assert await give_up(asyncio.gather(*tasks))
            with pytest.raises(errors.LimitError, match=r"await session\.drain\(\)"):
                tw.read_async(x)
        await tw.synchronize_async()
        while x.device.session._abandoned_reads:
            await asyncio.sleep(0.01)
        assert await tw.read_async(x) == (1,)

    with tw.connect(gated.address):
        run(main())


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_with_no_server_the_loop_runs_on_and_memory_stays_bounded(start_server, tmp_path, how):
    server, large = start_server("--data-dir", tmp_path), np.ones(MIB // 4)

    async def search(x):
        await x.device.session.drain()
        await tw.read_async(x @ np.ones(256))

    async def requests(session, x, count):
        """Clients that come, and give up."""
        for _ in range(count):
            calls = [search(x) for _ in range(8)]
            calls += [tw.lookup_async("x"), tw.publish_async("y", x), tw.synchronize_async(x)]
            calls += [session.names_async(), session.load_async("a.npy")]
            calls += [tw.asarray_async(large.copy())]
            assert all(await asyncio.gather(*map(give_up, calls)))
        gc.collect()
        return tracemalloc.get_traced_memory()[0], psutil.Process().num_threads()

    async def main(session, x):
        server.process.send_signal(how)
        held, threads = await requests(session, x, 200)
        later_held, later_threads = await requests(session, x, 200)
        assert later_held < held + MIB < 64 * MIB
        assert later_threads <= threads + 2
        if how == signal.SIGSTOP:
            server.process.send_signal(signal.SIGCONT)
            assert await tw.read_async(x.sum()) == (256,)

    session = tw.connect(server.address)
    tw.publish("x", x := tw.ones(256))
    tracemalloc.start()
    try:
        run(main(session, x))
    finally:
        tracemalloc.stop()
        session._leave()


def test_connecting_to_a_silent_server_leaves_the_loop_free(implicit, monkeypatch):
    async def main():
        calls = [tw.lookup_async("a") for _ in range(20)] + [tw.connect_async()]
        return await asyncio.gather(*calls, return_exceptions=True)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("TENSORWIRE_ADDRESS", f"127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("TENSORWIRE_TIMEOUT", "0.2")
        assert {type(each) for each in run(main())} == {errors.UnavailableError}


@pytest.mark.slow
def test_in_a_forked_worker_a_named_write_waits_unless_a_loop_awaits_the_session(server):
    code = """
import asyncio, os, tensorwire as tw
def waits_of_a_write(x):
    before = x.device.session.stats().round_trips
    x += 1
    return x.device.session.stats().round_trips - before
async def plain():
    return waits_of_a_write(tw.lookup("a"))
async def awaiting():
    count = waits_of_a_write(x := await tw.lookup_async("a"))
    await tw.synchronize_async(x)
    return count
if not os.fork():
    print(asyncio.run(plain()), asyncio.run(awaiting()), waits_of_a_write(tw.lookup("a")))
    tw.default_session().close()
    os._exit(0)
os.wait()
"""
    server.call("CreateTensor", name="a", values=[0])
    done = run_python(code, TENSORWIRE_ADDRESS=server.address, PYTHONUNBUFFERED="1")
    assert (done.stdout, server.values("a")) == ("1 0 1\n", [3]), done.stderr
