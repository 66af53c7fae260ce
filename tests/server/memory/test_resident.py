"""What the process really holds, whatever the pattern of allocation; and writes with no room."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, eventually
from support.raw import RawSession
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.memory.resident import BOOKKEEPING_BYTES

LIMIT = 512 * MIB


def filled(size):
    return tw.full(int(size), 7, dtype="uint8")


def sparse(size, every, then=None):
    """Fill the memory, keep one tensor in `every`, and fill it again with `then`, or with one."""

    def pattern(session):
        kept = [filled(size) for _ in range(500 * MIB // size)][::every]
        room = 500 * MIB - len(kept) * size
        more = [filled(then) for _ in range(room // then)] if then else [filled(room)]
        tw.synchronize()
        assert all(int(x.sum()) == 7 * x.size for x in (*kept[::97], more[-1]))
        return BOOKKEEPING_BYTES * (500 * MIB // size)

    return pattern


def growing(session):
    kept = []
    for size in (2**power for power in range(15, 27)):
        kept += [filled(size) for _ in range((500 * MIB - sum(x.size for x in kept)) // size)][::16]
    tw.synchronize()
    return BOOKKEEPING_BYTES * 16_000


def through_files(session):
    for suffix in ".npz", ".safetensors":
        session.save(f"x{suffix}", {str(n): filled(100 * MIB) for n in range(5)}, replace=True)
        sparse(4 * MIB, 25)(session)
        session.load(f"x{suffix}")
    return 0


def transfers(session):
    host = np.ones(30 * MIB, "uint8")

    def move(own):
        for _ in range(3):
            tw.asarray(host, device=own.devices()[0]).numpy()
        own.close()

    with ThreadPoolExecutor(16) as pool:
        [*pool.map(move, [tw.connect(session.address) for _ in range(16)])]
    return 16 * 8 * MIB  # the manual's bound on the messages of each transfer


def beside_compiled_code(session):
    """LLVM's and SciPy's own pages become resident at their first use."""
    tw.synchronize(tw.jit(lambda x: tw.special.erf(x) * 2)(tw.ones(9)))
    kept = [filled(4 * MIB) for _ in range(125)]
    for size in range(5, 25):
        del kept[: 2 * size : 2]
        kept += [
            filled(size * MIB)
            for _ in range((504 * MIB - sum(x.size for x in kept)) // (size * MIB))
        ]
    tw.synchronize()
    return 0


def temporaries(session):
    kept = [filled(MIB) for _ in range(500)][::2]
    x = tw.random.default_rng(0).random(6 * MIB)
    for _ in range(3):
        float((tw.sort(x) * x.std() + tw.cumulative_sum(x)).sum())
    return BOOKKEEPING_BYTES * len(kept)


#: Each gives the bytes that the manual leaves outside the limit.
PATTERNS = {
    "4 MiB, five kept": sparse(4 * MIB, 25),
    "30 MiB, then 31": sparse(30 * MIB, 2, 31 * MIB),
    "a page and a half": sparse(6000, 2),
    "under a page, then over": sparse(3900, 2, 9000),
    "20 KB": sparse(20_000, 3),
    "growing": growing,
    "files": through_files,
    "transfers": transfers,
    "temporaries": temporaries,
    "beside compiled code": beside_compiled_code,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PATTERNS)
def test_resident_memory_stays_near_the_limit(start_server, tmp_path, name):
    server = start_server(
        "--memory-limit", LIMIT, "--data-dir", tmp_path, listen=f"unix:{tmp_path}/s"
    )
    done = threading.Event()

    def keep_it_from_idling():
        while not done.wait(0.3):
            server.memory_used()

    with ThreadPoolExecutor() as pool, tw.connect(server.address) as session:
        idle = server.rss
        server.reset_peak()
        pool.submit(keep_it_from_idling)
        try:
            outside = PATTERNS[name](session)
        finally:
            done.set()
    grown = server.peak_rss - idle - outside
    print(f"{name}: {grown / LIMIT:.2f} of the limit")
    assert grown < 1.25 * LIMIT


@pytest.mark.slow
def test_failed_results_take_little_memory_and_each_can_be_overwritten(start_server):
    server = start_server("--quota", "1MiB")
    session = tw.connect(server.address)
    x = tw.ones(1000)
    tw.synchronize()
    before = server.rss
    results = [x + 1.0 for _ in range(200_000)]
    with pytest.raises(errors.AllocationError, match="--quota"):
        results[-1].numpy()
    assert server.rss - before < 64 * MIB
    del results[:200]
    results[-1][...] = 5
    assert float(results[-1][0]) == 5
    with pytest.raises(errors.AllocationError):
        results[-2].numpy()
    session._leave()


@pytest.fixture
def tight(start_server, tmp_path):
    """A server with no room for a second copy of its named tensor, whose saves wait for a file."""
    held_up = f"""
import os, time
from tensorwire_server.files import formats
from tensorwire_server.memory.storage import Progress
Progress.PATIENCE_SECONDS = 1
def write(*arguments, write=formats.write):
    while not os.path.exists("{tmp_path}/go"):
        time.sleep(0.01)
    write(*arguments)
formats.write = write
"""
    server = start_server("--memory-limit", "64MiB", "--data-dir", tmp_path, prelude=held_up)
    server.call("RunOp", op="zeros", args={"shape": [5, MIB]}, outputs=["x"])
    return server


def test_a_write_with_no_room_for_a_copy_waits_for_a_save_a_download_or_a_read(tight, tmp_path):
    with tw.connect(tight.address) as saver, ThreadPoolExecutor() as pool:
        saving = pool.submit(saver.save, "x.npy", tw.lookup("x"))
        eventually(lambda: any(tmp_path.rglob("*.draft")))
        with tw.connect(tight.address):
            x = tw.lookup("x")
            x[0] = 1
            time.sleep(1.3)
            (tmp_path / "go").touch()
            tw.synchronize()
            assert (saving.result(), np.load(tmp_path / "anonymous/x.npy").any()) == (None, False)

            chunks = tight.stub.Download(pb.DownloadRequest(name="x"))
            next(chunks)
            x[1] = 1
            time.sleep(0.1)
            assert np.frombuffer(b"".join(each.data for each in chunks)).sum() == MIB

            reading = tw.read_async(x)  # whose snapshot is freed only after the write
            x[2] = 1
            assert (reading.result()[0].sum(), float(x.sum())) == (2 * MIB, 3 * MIB)


@pytest.mark.parametrize("how", ["never starts", "stops half way"])
@pytest.mark.slow
def test_it_does_not_wait_for_ever_on_a_client_that_does_not_fetch(tight, how):
    with RawSession(tight) as stream, tw.connect(tight.address):
        if how == "never starts":
            stream.batch(lookup={"name": "x", "id": 1})
            stream.batch(read={"id": 1, "snapshot": 2})
        else:
            next(chunks := tight.stub.Download(pb.DownloadRequest(name="x")))
            next(chunks)
        tw.lookup("x")[0] = 1
        with pytest.raises(errors.AllocationError, match="--memory-limit"):
            tw.synchronize()


def test_a_write_through_a_sync_that_failed_marks_the_array(start_server):
    with tw.connect(start_server("--quota", 1000, "--device", "cpu:0,cpu:1").address):
        x = tw.zeros(100)
        x.sync("cpu:1")[0] = 1
        with pytest.raises(errors.AllocationError):
            float(x[0])


@pytest.mark.parametrize("name", ["max", "min", "sum", "prod", "mean"])
def test_an_op_on_a_broadcast_that_would_take_many_minutes_is_refused(server, name):
    with (
        tw.connect(server.address, timeout=20),
        pytest.raises(errors.LimitError, match="estimated seconds"),
    ):
        getattr(tw, name)(tw.broadcast_to(tw.ones(2), (2**35, 2)), axis=0).numpy()


def test_so_is_a_library_call_under_jit(server):
    with (
        tw.connect(server.address, timeout=20),
        pytest.raises(errors.LimitError, match="estimated"),
    ):
        tw.jit(lambda x: x.prod(axis=0))(
            tw.broadcast_to(tw.ones(2, dtype=complex), (2**35, 2))
        ).numpy()


@pytest.mark.slow
def test_so_is_a_product_that_blas_cannot_speed_up(server):
    with (
        tw.connect(server.address, timeout=20),
        pytest.raises(errors.LimitError, match="estimated"),
    ):
        (lambda x: x[:, None, None] @ x[None, :, :, None])(tw.ones((12_000, 15_000))).numpy()


def test_one_that_is_quick_still_runs(session):
    assert float(tw.broadcast_to(tw.ones(2**14), (2**15, 2**14)).sum()) == 2**29
