"""Writes to named tensors when a process ends, and Ctrl-C and finalizers at awkward moments."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, eventually, run_python
from tensorwire import errors
from tensorwire._session.queue import Queue
from tensorwire._session.session import Session
from tensorwire._session.unheard import Unheard

WORKERS = """
import multiprocessing, os, sys, threading, time, tensorwire as tw
from concurrent.futures import ProcessPoolExecutor
def add(_=None):
    x = tw.lookup("x")
    for _ in range(10):
        x += 1
def add_later():
    tw.lookup("x")
    threading.Thread(target=lambda: (time.sleep(0.2), add())).start()
context = multiprocessing.get_context("fork")
"""


@pytest.fixture
def server(server):
    """A worker that is killed leaves its session to the grace period."""
    yield server
    for each in server.call("GetUsage").get("sessions", ()):
        with contextlib.suppress(errors.NotFoundError):
            server.call("EndSession", number=each["number"])


@pytest.mark.parametrize(
    "program",
    [
        "with ProcessPoolExecutor(2, context) as pool: [*pool.map(add, range(4))]",
        "with context.Pool(2) as pool: pool.map(add, range(4))",
        "for _ in range(4): context.Process(target=add_later).start()",
        "for _ in range(4): os.wait() if os.fork() else (add(), os._exit(0))",
    ],
    ids=["executor", "pool", "late thread", "bare fork"],
)
@pytest.mark.slow
def test_the_writes_of_forked_workers_all_arrive(server, program):
    server.call("CreateTensor", name="x", values=[0])
    done = run_python(WORKERS + program, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr, server.values("x")) == (0, "", [40])


def test_an_exit_waits_only_for_what_a_daemon_thread_had_queued_before_it(server):
    server.call("CreateTensor", name="x", values=[0])
    code = """
import threading, time, tensorwire as tw
x, queued = tw.lookup("x"), 0
def add():
    global x, queued
    while True:
        x += tw.ones(100_000).mean()
        queued += 1
threading.Thread(target=add, daemon=True).start()
time.sleep(0.05)
print(queued)
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert server.values("x")[0] >= int(done.stdout) > 0


@pytest.mark.parametrize(
    ("program", "told"),
    [
        ("bad()", True),
        ("context.Process(target=bad).start()", True),
        ("with context.Pool(1) as pool: pool.apply(bad)", True),
        ("with tw.connect(): bad(); sys.exit()", True),
        ("bad()\ntry: tw.synchronize()\nexcept IndexError: pass", False),
        ("tw.ones(1)[tw.asarray([5])] = 1; add()", False),
    ],
    ids=["program", "process", "pool", "closed by an exception", "heard", "unnamed"],
)
@pytest.mark.slow
def test_a_failed_write_to_a_name_is_told_of_before_the_exit(server, program, told):
    server.call("CreateTensor", name="x", values=[0])
    bad = 'def bad():\n    tw.lookup("x")[tw.asarray([5])] = 1\n'
    done = run_python(WORKERS + bad + program, TENSORWIRE_ADDRESS=server.address)
    line = (
        "tensorwire: a write to a named tensor failed: setitem: index 5 is out of range for axis 0 "
        "with length 1 (at <string>:13)\n"
    )
    assert done.stderr == line * told


def test_an_exit_tells_of_writes_that_the_server_did_not_take_in_time(gated):
    gated.call("CreateTensor", name="x", values=[0])
    code = "import tensorwire as tw; x = tw.lookup('x'); x += tw.sin(tw.ones(100_000))[0]"
    with gated.gate.shut():
        done = run_python(code, TENSORWIRE_ADDRESS=gated.address, TENSORWIRE_TIMEOUT="1")
    assert "writes to named tensors may not have arrived" in done.stderr


def test_no_interrupt_is_swallowed_in_a_loop_of_small_ops(server):
    code = """
import random, signal, time, tensorwire as tw
signal.signal(signal.SIGALRM, signal.default_int_handler)
x = tw.zeros(2)
x[::-1] * 1.0 + x
for turn in range(500):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.Random(turn).uniform(1e-4, 1e-3))
        end = time.monotonic() + 5
        while time.monotonic() < end:
            x[::-1] * 1.0 + x
        raise SystemExit("swallowed")
    except KeyboardInterrupt:
        pass
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_array_that_an_idle_program_drops_is_freed(server, session):
    x = tw.ones(100)
    tw.synchronize()
    time.sleep(0.1)
    del x
    eventually(lambda: server.memory_used() == 0)


@pytest.mark.parametrize(
    ("owner", "method", "outcome"),
    [(Queue, "cut", "refused"), (Unheard, "note", "refused"), (Session, "_wait", 2)],
    ids=["sender", "receiver", "caller"],
)
def test_a_finalizer_that_reads_an_array_works_or_is_refused(
    server, monkeypatch, owner, method, outcome
):
    outcomes, doomed = [], []

    class Reader:
        def __del__(self):
            try:
                outcomes.append(float(x + 1))
            except errors.PreconditionError as error:
                outcomes.append("refused" if "finalizer" in str(error) else error)

    with tw.connect(server.address, timeout=20):
        x, real = tw.ones(()), getattr(owner, method)
        tw.synchronize()
        # As when the collector happens to run there.
        monkeypatch.setattr(owner, method, lambda *given: doomed.clear() or real(*given))
        doomed.append(Reader())
        assert (float(x), outcomes) == (1, [outcome])


def test_threads_that_work_while_the_session_closes_are_told_that_it_is_closed(server):
    large, rng = np.ones(MIB // 4), random.Random(0)

    def work(x, job):
        with pytest.raises(errors.PreconditionError, match="closed"):  # noqa: PT012
            while True:
                job(x)

    jobs = [
        lambda x: x.numpy(),
        lambda x: tw.asarray(large, device=x.device),
        lambda x: float(x[0] + 1),
        lambda x: x.device.session.names(),
    ]
    with ThreadPoolExecutor(5) as pool:
        for _ in range(25):
            session = tw.connect(server.address)
            x = tw.asarray(large)
            working = [pool.submit(work, x, job) for job in jobs]
            time.sleep(rng.uniform(0, 0.03))
            working.append(pool.submit(session.close))
            session.close()
            for each in working:
                each.result()
    eventually(lambda: server.memory_used() == 0)


@pytest.mark.parametrize("heard_by", ["synchronize", "read"])
@pytest.mark.parametrize("jitted", [False, True])
def test_a_thread_hears_of_its_own_failed_write_whoever_else_has(session, heard_by, jitted):
    def write(x, index):
        x[index] = 1

    x, write = tw.zeros(2), tw.jit(write) if jitted else write
    write(x, tw.asarray([0]))  # so that another thread has traced it
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as bystander:
        bystander.submit(tw.synchronize).result()
        first.submit(write, x, tw.asarray([5])).result()
        with pytest.raises(errors.IndexOutOfRangeError):
            tw.synchronize() if heard_by == "synchronize" else x.numpy()
        with pytest.raises(errors.IndexOutOfRangeError, match=r"test_exits\.py"):
            first.submit(tw.synchronize).result()
        for thread in first, bystander:
            thread.submit(tw.synchronize).result()
    tw.synchronize()


def test_a_thread_hears_that_its_write_failed_on_another_threads_error(session):
    failed, target = tw.zeros(2)[tw.asarray([0, 5])], tw.zeros(2)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(target.__setitem__, ..., failed).result()
        for synchronize in tw.synchronize, lambda: pool.submit(tw.synchronize).result():
            with pytest.raises(errors.IndexOutOfRangeError):
                synchronize()


def test_a_new_thread_does_not_inherit_the_errors_of_one_that_has_ended(session):
    x = tw.zeros(2)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: x[tw.asarray([5])]).result()
        with pytest.raises(errors.IndexOutOfRangeError):
            tw.synchronize()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tw.synchronize).result()
