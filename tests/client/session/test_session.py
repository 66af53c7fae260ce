"""Queued ops, errors stored in results, names, and the life of a session."""

import contextlib
import gc
import inspect
import os
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tensorwire as tw
from support.harness import eventually, run_python
from tensorwire import errors


def values(x):
    return np.asarray(x).tolist()


def failing():
    return tw.take(tw.ones(3), tw.asarray([3]))


def test_only_reading_waits(session):
    x = tw.asarray([1.0, 2.0])
    for step in range(1000):
        x[step % 2] += 1
    assert session.stats().round_trips == 0
    assert values(x) == [501, 502]
    stats = session.stats()
    assert (stats.ops, stats.round_trips) == (3001, 1)
    assert (stats.bytes_uploaded, stats.bytes_downloaded) == (16, 16)


def test_queued_ops_and_frees_go_out_by_themselves(server, session):
    x = tw.zeros(10)
    eventually(lambda: server.memory_used() == 80)
    del x
    eventually(lambda: server.memory_used() == 0)


def test_more_settings_than_the_template_table_holds(session):
    sums = [tw.sum(tw.arange(n, n + 2)) for n in range(9000)]
    assert values(tw.stack(sums)) == [2 * n + 1 for n in range(9000)]


def test_an_error_passes_to_dependents_and_names_the_op_and_the_line(session):
    a, line = tw.take(tw.ones(3), tw.asarray([3])), inspect.currentframe().f_lineno
    b, c = a + 1, tw.ones(2) * 2
    assert values(c) == [2, 2]
    for x in b, a, b[:1]:
        with pytest.raises(errors.IndexOutOfRangeError) as caught:
            values(x)
        assert str(caught.value) == (
            f"take: index 3 is out of range for axis 0 with length 3 (at {__file__}:{line})"
        )
    assert (caught.value.metadata["file"], caught.value.metadata["line"]) == (__file__, str(line))


def test_synchronize_raises_each_unreported_error_once_and_in_order(session):
    fine, first = tw.ones(1), failing() + 1
    tw.zeros(10**12)
    tw.synchronize(fine)
    for kind in errors.IndexOutOfRangeError, errors.AllocationError:
        with pytest.raises(kind):
            tw.synchronize()
    tw.synchronize()
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.synchronize(fine, first)


@pytest.mark.parametrize("cause", ["its index", "its operand"])
def test_a_failed_write_keeps_the_bytes_and_marks_the_storage(session, cause):
    x = tw.arange(3.0)
    view = x[:1]
    for recover, expected in (x.clear_error, [0, 1, 2]), (partial(x.__setitem__, ..., 7), [7] * 3):
        if cause == "its index":
            x[tw.asarray([0, 3])] = 9
        else:
            x += failing()
        with pytest.raises(errors.IndexOutOfRangeError):
            values(view)
        with pytest.raises(errors.IndexOutOfRangeError):
            tw.publish("x", x)
        recover()
        assert values(x) == expected


def test_an_op_that_waits_fails_at_the_call_and_only_for_its_own_cause(session):
    unrelated = failing()
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        tw.linalg.cholesky(-tw.eye(2))
    assert values(tw.linalg.inv(tw.eye(1))) == [[1]]
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.nonzero(unrelated)


def test_a_shape_that_depends_on_the_data_costs_one_round_trip(session):
    x = tw.arange(6)
    assert (x[x > 3].shape, session.stats().round_trips) == ((2,), 1)


def test_an_eager_session_raises_at_the_call(server):
    with tw.connect(server.address, eager=True):
        with pytest.raises(errors.IndexOutOfRangeError):
            failing()
        x = tw.ones(2)
        with pytest.raises(errors.IndexOutOfRangeError):
            x[[5]] = 0


def test_leaving_raises_an_unreported_error_unless_another_is_on_its_way(server):
    with pytest.raises(errors.IndexOutOfRangeError), tw.connect(server.address):
        failing()
    with pytest.raises(ZeroDivisionError), tw.connect(server.address):
        failing() + 1 / 0


def test_a_name_shares_the_storage_and_outlives_the_session(server):
    with tw.connect(server.address):
        x = tw.zeros((2, 2))
        tw.publish("column", x[:, 1])
        with pytest.raises(errors.AlreadyExistsError):
            tw.publish("column", x)
        x += 1
    with tw.connect(server.address):
        tw.lookup("column")[0] = 5
    assert (server.values("column"), server.memory_used()) == ([5, 1], 32)


def test_ops_on_a_shared_storage_are_atomic(server, session):
    tw.publish("x", tw.zeros(300_000))

    def work(own):
        x = tw.lookup("x").sync(f"cpu:{own}")
        return lambda: [(x.__iadd__(1), tw.max(x) - tw.min(x))[1] for _ in range(40)]

    with tw.connect(server.address):
        first = work(0)
        with tw.connect(server.address), ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(job) for job in (first, work(1))]
            spreads = [np.ptp(np.asarray(tw.lookup("x"))) for _ in range(10)]
            tw.synchronize(*jobs[0].result(), *jobs[1].result())
    assert (set(spreads), set(values(tw.lookup("x")))) == ({0}, {80})


def test_sessions_nest_and_do_not_mix(server):
    with pytest.raises(errors.PreconditionError, match=r"call tensorwire\.connect\(\)"):
        tw.ones(1)
    with tw.connect(server.address) as outer:
        x = tw.ones(1)
        with tw.connect(server.address) as inner:
            y = tw.ones(1)
            assert (y.device.session, tw.ones_like(x).device.session) == (inner, outer)
            assert tw.ones(1, device=x.device).device == outer.devices()[0] != y.device
            with pytest.raises(errors.DeviceMismatchError, match="different sessions"):
                x + y
        assert ThreadPoolExecutor(1).submit(tw.ones, 1).result().device.session is outer
        for use in lambda: y + y, lambda: values(y), inner.devices:
            with pytest.raises(errors.PreconditionError, match="closed"):
                use()
        y = None
        assert values(x) == [1]


def test_tensors_in_cycles_are_collected_in_any_thread_at_any_moment(session):
    def churn(seed):
        total = tw.zeros(4)
        for step in range(300):
            cycle = [total + 1.0]
            cycle.append(cycle)
            total = cycle[0][::-1]
            if step % 100 == seed:
                float(total[0])
        return values(total)

    thresholds = gc.get_threshold()
    gc.set_threshold(1)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(churn, range(4))) == [[300] * 4] * 4
    finally:
        gc.set_threshold(*thresholds)
    gc.collect()
    assert session.devices()[0].memory_used == 0


def test_closing_ends_the_sessions_threads(server):
    before = threading.active_count()
    for _ in range(5):
        with tw.connect(server.address):
            values(tw.ones(200_000))
    eventually(lambda: threading.active_count() <= before)


def test_an_exit_without_closing_is_quiet_and_finishes_writes_to_names(server):
    code = """
import tensorwire as tw
x = tw.zeros(2)
tw.publish("x", x)
kept, slow = tw.ones(1000), tw.ones((1500, 1500))
for _ in range(300):
    x[1:] += 1
tw.take(x, tw.asarray([9]))
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr) == (0, "")
    assert server.values("x") == [0, 300]
    eventually(lambda: server.memory_used() == 16)


def test_a_session_that_has_died_does_not_disturb_the_exit(server):
    code = """
import contextlib, tensorwire as tw
tw.publish("x", x := tw.zeros(2))
with contextlib.suppress(tw.errors.Error):
    doomed = tw.connect(x.device.session.address)
    doomed._say_goodbye()
    doomed.devices()
assert doomed._link.failure
x += 1
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr) == (0, "")
    assert server.values("x") == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["session.close()", "pass", "os.kill(os.getpid(), 9)"])
def test_a_private_server_ends_with_its_client(ending):
    code = f"""
import os, psutil, tensorwire as tw
session = tw.connect()
folder = os.path.dirname(session.address.removeprefix("unix:"))
print(folder, os.stat(folder).st_mode, psutil.Process().children()[0].pid, flush=True)
assert [device.name for device in session.devices()] == ["cpu:3"] and int(tw.ones(()) + 1) == 2
{ending}
"""
    done = run_python(code, TENSORWIRE_DEVICE="cpu:3", TENSORWIRE_LISTEN="127.0.0.1:1")
    folder, mode, pid = done.stdout.split()
    assert (stat.S_IMODE(int(mode)), done.stderr) == (0o700, "")
    status = Path(f"/proc/{pid}/cmdline")
    eventually(lambda: not os.path.exists(folder) and not (status.exists() and status.read_text()))


def test_a_private_server_that_cannot_start_says_why(monkeypatch):
    monkeypatch.setenv("TENSORWIRE_MEMORY_LIMIT", "lots")
    with pytest.raises(errors.UnavailableError, match="'lots' is not a size"):
        tw.connect()


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_where_no_server_answers(listening):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listening:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(
            errors.UnavailableError, match=f"no tensorwire server answers at {address}"
        ):
            tw.connect(address, timeout=0.5)


def test_a_caught_error_does_not_keep_arrays_until_the_next_collection(session):
    def attempt():
        big = tw.ones(1000)
        values(big + failing())

    gc.disable()
    try:
        with contextlib.suppress(errors.IndexOutOfRangeError):
            attempt()
        assert session.devices()[0].memory_used == 0
    finally:
        gc.enable()
