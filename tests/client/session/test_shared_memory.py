"""Bulk data through shared memory, and falling back to gRPC."""

import contextlib
import os
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, Server, eventually, run_python, typed
from tensorwire import errors
from tensorwire._session.transport import shared
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.wire import bulk
from tensorwire_server.service.rings import MOST_RINGS, SLOT_BYTES, SLOTS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the ring is a Linux memfd")

RING = SLOTS * SLOT_BYTES
RINGS_MODULE = "import tensorwire_server.service.rings as rings\n"


@pytest.fixture(scope="module")
def unix_server(tmp_path_factory):
    server = Server(listen=f"unix:{tmp_path_factory.mktemp('ring')}/socket")
    yield server
    server.stop()


@pytest.fixture
def local(unix_server):
    """A session over a unix socket, which must leave no ring and no tensor behind."""
    with tw.connect(unix_server.address) as session:
        yield session
    eventually(lambda: not rings(unix_server) and unix_server.memory_used() == 0)


@pytest.fixture
def start_unix_server(start_server, tmp_path):
    return lambda prelude: start_server(listen=f"unix:{tmp_path}/socket", prelude=prelude)


@pytest.fixture
def through_grpc(monkeypatch):
    """Grows when this process frames or unframes a chunk."""
    chunks = []
    for name in "frame", "unframe":
        real = getattr(bulk, name)
        monkeypatch.setattr(bulk, name, lambda *x, real=real: chunks.append(1) or real(*x))
    return chunks


def rings(server):
    lines = Path(f"/proc/{server.process.pid}/maps").read_text().splitlines()
    return {line.partition("/memfd:")[2] for line in lines if "/memfd:tensorwire-" in line}


def round_trip(size=2 * MIB, seed=0):
    sent = np.resize(np.random.default_rng(seed).integers(0, 256, 100_003, np.uint8), size)
    assert np.array_equal(tw.asarray(sent).numpy(), sent)


@contextlib.contextmanager
def raw_transfer(server, session, direction, x):
    """An open call, and a function that sends on it."""
    outgoing = queue.SimpleQueue()
    outgoing.put(pb.SharedRequest(**{direction: {"session": session._id, "id": x._id}}))
    call = server.stub.SharedTransfer(iter(outgoing.get, None), timeout=60)
    try:
        with typed():
            yield call, outgoing.put
    finally:
        call.cancel()
        outgoing.put(None)


@pytest.mark.parametrize("size", [MIB + 1, SLOT_BYTES, SLOT_BYTES + 1, RING, 2 * RING + 5])
def test_bytes_go_both_ways_through_one_ring(local, unix_server, through_grpc, size):
    round_trip(size)
    first = rings(unix_server)
    round_trip(size, seed=1)
    assert (len(first), rings(unix_server), through_grpc) == (1, first, [])


def test_any_layout_and_dtype_goes_through_it(local, through_grpc):
    host = np.arange(3001 * 1501.0).reshape(3001, 1501).astype(">f8")[::-1].T
    np.testing.assert_array_equal(tw.asarray(host)[::-1, 1:].T.numpy(), host[::-1, 1:].T)
    flags = np.full(2 * MIB, 2, np.uint8).view(bool)
    assert (tw.asarray(flags).numpy().view(np.uint8) == 1).all()
    assert not through_grpc


def test_a_private_server_shares_memory_until_it_ends(through_grpc):
    with tw.connect():
        round_trip()
    assert not through_grpc
    assert "memfd:tensorwire" not in Path("/proc/self/maps").read_text()


def test_no_ring_is_offered_over_tcp(server, session):
    x = tw.ones(MIB)
    tw.synchronize()
    with raw_transfer(server, session, "download", x) as (call, _):
        assert list(call) == []
    assert not rings(server)


def test_threads_transfer_at_once(local):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: round_trip(SLOT_BYTES + seed * MIB, seed), range(16)))


def test_a_ring_cannot_be_resized_shows_no_other_sessions_bytes_and_ends_with_its_own(
    local, unix_server
):
    round_trip(RING)
    with tw.connect(unix_server.address) as other:
        x = tw.ones(8, dtype="uint8")
        tw.synchronize()
        with raw_transfer(unix_server, other, "download", x) as (call, _):
            ring = next(call).ring
            assert next(call).slot == 8
            slots = shared._map(ring)
            assert slots.sum() == 8
            for size in 0, 2 * RING:
                with pytest.raises(PermissionError):
                    os.truncate(f"/proc/{ring.process}/fd/{ring.file}", size)
    eventually(lambda: len(rings(unix_server)) == 1)
    assert not slots.any()


def test_a_ring_in_use_is_not_lent_again(local, unix_server, through_grpc):
    x = tw.ones(MIB)
    tw.synchronize()
    with raw_transfer(unix_server, local, "download", x) as (call, _):
        assert next(call).HasField("ring")
        round_trip()
        assert through_grpc
    eventually(lambda: through_grpc.clear() or round_trip() or not through_grpc)


@pytest.mark.parametrize(
    ("sizes", "kind"),
    [
        ([0], errors.InvalidValueError),
        ([SLOT_BYTES + 1], errors.InvalidValueError),
        ([MIB, MIB, 1], errors.InvalidValueError),
        ([MIB], errors.IncompleteTransferError),
    ],
)
def test_a_bad_upload_fills_nothing(local, unix_server, sizes, kind):
    x = tw.uninitialized(2 * MIB, dtype="uint8")
    tw.synchronize()
    with raw_transfer(unix_server, local, "upload", x) as (call, send):
        for size in sizes:
            send(pb.SharedRequest(slot=size))
        send(None)
        with pytest.raises(kind), typed():
            list(call)
    assert unix_server.memory_used() == 0


@pytest.mark.parametrize("idle_seconds", [0, 1000])
@pytest.mark.slow
def test_rings_are_bounded_and_idle_ones_make_way(start_unix_server, through_grpc, idle_seconds):
    server = start_unix_server(f"{RINGS_MODULE}rings.IDLE_SECONDS = {idle_seconds}")
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(tw.connect(server.address)) for _ in range(MOST_RINGS + 2)]
        for seed, session in enumerate(sessions * 2):
            session.__enter__()
            round_trip(seed=seed)
        assert len(rings(server)) == MOST_RINGS
        assert bool(through_grpc) == bool(idle_seconds)


@pytest.mark.slow
@pytest.mark.parametrize(
    "prelude",
    [
        "import os; del os.memfd_create",
        f"{RINGS_MODULE}Ring = rings.pb.Ring\n"
        "rings.pb.Ring = lambda **fields: Ring(**fields | {'process': 2**31 - 1})",
        f"{RINGS_MODULE}Ring = rings.pb.Ring\n"
        "rings.pb.Ring = lambda **fields: Ring(**fields | {'file': 2})",
        "import fcntl; fcntl.F_SEAL_SHRINK = 0",
    ],
    ids=["no memfd", "an unseen process", "some other file", "no seal"],
)
def test_where_the_ring_cannot_be_had_grpc_is_used(start_unix_server, through_grpc, prelude):
    server = start_unix_server(prelude)
    with tw.connect(server.address):
        round_trip()
        round_trip(seed=1)
    assert through_grpc
    assert "Traceback" not in server.log


def test_a_transfer_that_breaks_is_tried_again(start_unix_server):
    prelude = """
import itertools, tensorwire_server.service.calls as calls
send, count = calls.Rpc.send, itertools.count(1)
def breaking(rpc, reply):
    if getattr(reply, "slot", 0) and next(count) in (2, 5, 13, 16, 22):
        rpc.context.set_code(calls.grpc.StatusCode.UNAVAILABLE)
        rpc.finish()
        raise calls.grpc.RpcError()
    send(rpc, reply)
calls.Rpc.send = breaking
"""
    with tw.connect(start_unix_server(prelude).address) as session:
        for seed in range(3):
            round_trip(RING + 1, seed)
        assert session.stats().round_trips > 3 * 4


@pytest.mark.slow
def test_interrupts_at_any_moment_leave_later_transfers_right(unix_server):
    code = """
import random, signal, numpy as np, tensorwire as tw
def interrupt(*_):
    if armed:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
hosts, armed = [np.full(30 * 2**20, n, np.uint8) for n in range(3)], False
with tw.connect():
    for turn in range(25):
        try:
            armed = True
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 0.04))
            while True:
                tw.asarray(hosts[2]).numpy()
        except KeyboardInterrupt:
            armed = False
        assert (tw.asarray(hosts[turn % 2]).numpy() == turn % 2).all()
print("right")
"""
    done = run_python(code, TENSORWIRE_ADDRESS=unix_server.address)
    assert done.stdout == "right\n", done.stderr
    eventually(lambda: not rings(unix_server) and unix_server.memory_used() == 0)
