"""Reading several arrays in one round trip, and reading without waiting."""

import asyncio
import concurrent.futures
import sys
import time

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, eventually, run_python, slow_sin
from support.raw import RawSession
from support.relay import Relay
from tensorwire import errors
from tensorwire_api import dtypes
from tensorwire_api.v1 import session_pb2 as pb

small_and_large = pytest.mark.parametrize("size", [3, MIB // 2], ids=["small", "large"])


def failed(size):
    return tw.take(tw.zeros(2), tw.full(size, 7))


def test_arrays_of_every_kind_come_in_one_round_trip(session):
    hosts = [np.ones(shape, dtype) for dtype in dtypes.ALL for shape in ((), (0, 3), (2, 3))]
    arrays = [tw.asarray(each, device=f"cpu:{n % 3}") for n, each in enumerate(hosts)]
    values = tw.read(*arrays, tw.arange(4)[::-2])
    assert session.stats().round_trips == 1
    assert session.stats().bytes_downloaded == sum(each.nbytes for each in values)
    for value, host in zip(values, [*hosts, np.array([3, 1])], strict=True):
        np.testing.assert_array_equal(value, host, strict=True)
        assert value.flags.writeable


@pytest.mark.parametrize(("count", "shape"), [(40, (MIB // 8,)), (10_000, (1,) * 32)])
def test_more_than_one_reply_can_hold_still_takes_one_round_trip(session, count, shape):
    values = tw.read(*(tw.ones(shape) * n for n in range(count)))
    assert [(each.min(), each.max()) for each in values] == [(n, n) for n in range(count)]
    assert session.stats().round_trips == 1


def test_large_arrays_and_those_of_other_sessions_may_be_among_them(session, server):
    large = tw.arange(MIB)
    with tw.connect(server.address):
        values = tw.read(large, tw.asarray(5), large[1], large)
    assert [each.sum() for each in values] == [sum(range(MIB)), 5, 1, sum(range(MIB))]
    assert not np.shares_memory(values[0], values[3])


@pytest.mark.parametrize("name", ["read", "read_async"])
def test_only_arrays_of_an_open_session_can_be_read(session, name):
    x = tw.ones(1)
    with pytest.raises(errors.SignatureError, match=f"^{name}: takes arrays, not list$"):
        getattr(tw, name)([x])
    session.close()
    with pytest.raises(errors.PreconditionError, match="closed"):
        getattr(tw, name)(x)


def test_no_arrays_give_no_values():
    assert tw.read() == tw.read_async().result() == ()


@small_and_large
@pytest.mark.parametrize("read", [tw.read, lambda *x: tw.read_async(*x).result()])
def test_a_stored_error_is_raised_with_its_line_and_leaves_no_snapshot(session, server, read, size):
    good, bad = tw.ones(size), failed(size)
    with pytest.raises(errors.IndexOutOfRangeError, match=r"^take: .*test_reads\.py") as caught:
        read(good, bad, good)
    good += 1  # which a snapshot would turn into a copy
    tw.synchronize()
    assert server.memory_used() == good.nbytes, caught


def test_a_second_error_is_still_to_be_reported(session):
    first, second = failed(1), tw.uninitialized(1) + 1
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.read(first, second)
    with pytest.raises(errors.UninitializedMemoryError):
        tw.synchronize()


@small_and_large
def test_a_future_has_the_value_at_its_place_in_the_program(session, server, size):
    x, futures = tw.zeros(size), []
    for _ in range(20):
        x += 1
        futures.append(tw.read_async(x, tw.sum(x)))
    del x
    for n, future in enumerate(futures, 1):
        values, total = future.result()
        assert (values.min(), values.max(), total) == (n, n, n * size)
    eventually(lambda: server.memory_used() == 0)


def test_a_future_returns_at_once_and_behaves_as_any_other(start_server):
    with tw.connect(start_server(prelude=slow_sin(1)).address):
        future, called = tw.read_async(tw.sin(tw.zeros(100_000))[0]), []
        future.add_done_callback(called.append)
        future.add_done_callback(lambda _: sys.exit())
        later = tw.read_async(failed(1))
        assert (future.done(), future.cancel(), future.running()) == (False, False, True)
        for timeout in -1, 0, 0.01:
            with pytest.raises(TimeoutError):
                future.result(timeout)
        with concurrent.futures.ThreadPoolExecutor() as pool:
            waiters = [pool.submit(future.result, 30) for _ in range(3)]
            assert list(concurrent.futures.as_completed([later, future], 30))
        assert [each.result() for each in waiters] == [(0,)] * 3
        assert isinstance(later.exception(), errors.IndexOutOfRangeError)
        assert called == [future]


def test_a_future_can_be_awaited_and_after_a_pause_so_can_the_next(session):
    async def value():
        return await asyncio.wrap_future(tw.read_async(tw.asarray(2) + 1))

    assert asyncio.run(value()) == (3,)
    time.sleep(1.1)  # the session's thread for futures has ended
    assert asyncio.run(value()) == (3,)


def test_closing_finishes_the_futures_first(server):
    with tw.connect(server.address):
        future = tw.read_async(tw.ones(4 * MIB))
    assert future.result(0)[0].all()


def test_a_future_fails_when_its_server_dies(start_server):
    server = start_server("--session-grace", 0, prelude=slow_sin(30))
    with tw.connect(server.address):
        future = tw.read_async(tw.sin(tw.zeros(100_000)))
        server.process.kill()
        assert isinstance(future.exception(30), errors.SessionLostError)


def test_futures_outlive_broken_connections(server):
    with Relay(server.address, [3000, MIB, 3 * MIB]) as relay, tw.connect(relay.address):
        futures = [tw.read_async(tw.full(300_000, n), tw.full(1000, n)) for n in range(6)]
        assert [{*np.concatenate(each.result(60))} for each in futures] == [{n} for n in range(6)]
        assert relay.cuts == 3


def test_interrupts_at_any_moment_leave_futures_and_the_session_whole(server):
    code = """
import random, signal, tensorwire as tw
def interrupt(*_):
    if armed:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
x, armed, futures = tw.ones(2), False, []
for turn in range(400):
    try:
        armed = True
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
        for _ in range(20):
            futures.append(tw.read_async(x, x))
            futures[-1].done() or futures[-1].result()
        armed = False
    except KeyboardInterrupt:
        armed = False
print(all(each.result(30)[1].all() for each in futures), tw.read_async(x[0]).result(30)[0])
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert done.stdout == "True 1.0\n", done.stderr


@pytest.mark.parametrize(
    ("reads", "kind", "goes_on"),
    [
        ([{"id": 1}] * 4, errors.LimitError, True),
        (
            [{"id": 1, "snapshot": 2}, {"id": 9}, {"id": 1, "snapshot": 3}],
            errors.NotFoundError,
            True,
        ),
        ([{"id": 1, "snapshot": 2}] * 2, errors.AlreadyExistsError, False),
        ([{"id": 1, "snapshot": -2}], errors.InvalidValueError, False),
        ([{"id": 1}] * 4097, errors.LimitError, False),
    ],
)
def test_the_server_checks_a_request_for_several(server, reads, kind, goes_on):
    with RawSession(server) as raw:
        constant = pb.Contents(dtype="uint8", shape=[MIB], data=bytes(MIB))
        raw.batch(code=[0, 0, 1], constants=[constant])
        with pytest.raises(kind):
            raw.batch(read_several={"reads": reads})
        if goes_on:
            raw.batch(code=[-1, *(-each["snapshot"] for each in reads if "snapshot" in each)])
        eventually(lambda: server.memory_used() == 0)
