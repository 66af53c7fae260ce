"""Broken connections, restarts, and clients that go away."""

import gc
import random
import signal
import socket
import time

import numpy as np
import pytest

import tensorwire as tw
from support.harness import client_process, eventually, run_python, slow_sin
from support.relay import Relay
from tensorwire import errors

QUICK_KEEPALIVE = """
from tensorwire_api.wire.addresses import KEEPALIVE
KEEPALIVE.update({name: 1000 for name in KEEPALIVE if name.endswith("_ms")})
"""


def one_round(xp, total, seed):
    """Ops, a write, inline and bulk uploads, and inline and bulk downloads."""
    rng = np.random.default_rng(seed)
    seen = []
    for _ in range(20):
        total += 1
        total[:50] += xp.asarray(rng.integers(0, 9, 50))
        seen.append(int(total[0]))
    if seed % 3 == 0:
        big = xp.asarray(rng.integers(0, 9, 140_000))
        big[:100] += total
        seen.append(np.asarray(big).tobytes())
    return seen


@pytest.mark.slow
def test_200_cuts_at_random_bytes_change_no_result(server):
    rng = random.Random(4)
    budgets = [int(10 ** rng.uniform(3, 6.5)) for _ in range(250)]
    with Relay(server.address, budgets) as relay, tw.connect(relay.address):
        remote, local = tw.zeros(100, dtype="int64"), np.zeros(100, "int64")
        for seed in range(2000):
            assert one_round(tw, remote, seed) == one_round(np, local, seed)
            if relay.cuts >= 200:
                break
        np.testing.assert_array_equal(np.asarray(remote), local)
    assert relay.cuts >= 200


def test_a_transfer_that_was_cut_does_not_keep_its_tensor_until_a_collection(server):
    with Relay(server.address, [10**6, 5 * 10**6]) as relay, tw.connect(relay.address) as session:
        gc.disable()
        try:
            assert np.asarray(tw.asarray(np.ones(400_000))).all()
            assert relay.cuts == 2
            eventually(lambda: session.devices()[0].memory_used == 0, 3)
        finally:
            gc.enable()


def test_each_increment_is_applied_exactly_once_across_cuts(server):
    budgets = [random.Random(n).randrange(1200, 9000) for n in range(60)]
    with Relay(server.address, budgets) as relay, tw.connect(relay.address):
        x = tw.zeros((), dtype="int64")
        for count in range(1, 30_001):
            x += 1
            if count % 50 == 0:
                assert int(x) == count
    assert relay.cuts >= 50


@pytest.mark.slow
def test_a_session_outlives_an_outage_only_within_the_grace_period(start_server):
    server = start_server("--session-grace", 3)
    with Relay(server.address) as relay, tw.connect(relay.address):
        x = tw.ones(())
        tw.synchronize()
        relay.down = True
        x += 1
        time.sleep(0.3)
        relay.down = False
        assert float(x) == 2
        relay.down = True
        with pytest.raises(errors.SessionLostError):
            float(x)
        eventually(lambda: server.memory_used() == 0)


def test_a_batch_that_never_gets_through_ends_the_session(start_server):
    server = start_server("--session-grace", 1)
    with Relay(server.address, [20_000] * 5000) as relay, tw.connect(relay.address, timeout=10):
        with pytest.raises(errors.SessionLostError):
            float(tw.asarray(np.ones(10_000)).sum())
        assert relay.cuts > 3


@pytest.mark.slow
def test_a_long_wait_outlives_a_proxy_that_cuts_quiet_connections(start_server):
    server = start_server("--session-grace", 1, prelude=slow_sin(5))
    with Relay(server.address) as relay, tw.connect(relay.address, timeout=10):
        future = tw.read_async(tw.sin(tw.zeros(2**17))[0])
        for _ in range(2):
            time.sleep(1.6)
            relay.down = True
            time.sleep(0.1)
            relay.down = False
        assert not future.done()
        assert future.result(10) == (0,)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_restart_an_old_tensor_is_lost_and_never_someone_elses(start_server, how):
    old = start_server()
    with tw.connect(old.address):
        x = tw.ones(())
        tw.synchronize()
        old.process.send_signal(how)
        old.process.wait(30)
        with tw.connect(start_server(listen=old.address).address):
            theirs = tw.zeros(())
            with pytest.raises(errors.SessionLostError):
                float(x + 1)
            assert float(theirs) == 0


def test_a_private_server_that_dies_is_lost_at_once():
    session = tw.connect(timeout=20)
    session._private._process.kill()
    with pytest.raises(errors.SessionLostError), session:
        float(tw.ones(()))


@pytest.mark.slow
def test_a_killed_clients_queued_work_is_dropped_and_its_memory_freed(start_server):
    server = start_server("--session-grace", 2, prelude=slow_sin(0.2))
    code = """
import time, tensorwire as tw
count, kept = tw.lookup("count"), tw.ones(100_000)
tw.take(kept, tw.asarray([10**6]))
for _ in range(100):
    tw.sin(kept)
    count += 1
time.sleep(60)
"""
    with tw.connect(server.address):
        tw.publish("count", count := tw.zeros(()))
        with client_process(code, TENSORWIRE_ADDRESS=server.address):
            eventually(lambda: float(count) > 0, 60)
        at_death = float(count)
        assert server.memory_used() >= 800_000
        eventually(lambda: server.memory_used() == 8)
        assert float(count) <= at_death + 2


@pytest.mark.slow
def test_a_frozen_client_is_noticed_and_an_idle_or_waiting_one_is_not(start_server):
    server = start_server("--session-grace", 0.1, prelude=QUICK_KEEPALIVE + slow_sin(4))
    code = f"""{QUICK_KEEPALIVE}
import time, tensorwire as tw
x = tw.zeros(100_000)
tw.synchronize()
time.sleep(3)
print(float(tw.sin(x)[0]))
time.sleep(60)
"""
    with client_process(code, TENSORWIRE_ADDRESS=server.address) as client:
        assert client.stdout.readline() == "0.0\n"  # with so short a grace, no break would heal
        assert server.memory_used() >= 800_000
        client.send_signal(signal.SIGSTOP)
        eventually(lambda: server.memory_used() == 0, 20)


def test_a_proxy_does_not_capture_loopback(server):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = {"http_proxy": url, "https_proxy": url, "grpc_proxy": url, "no_proxy": ""}
        code = "import sys, tensorwire as tw; tw.connect(sys.argv[1]); print(int(tw.ones(())))"
        assert run_python(code, server.address, **variables).stdout == "1\n"
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
