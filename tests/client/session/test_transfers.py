"""Uploads and downloads, inline and streamed."""

import io
import re
import sys
import threading
import types

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorwire as tw
from support.harness import MIB, eventually, typed
from tensorwire import errors
from tensorwire._session.transport import progress
from tensorwire_api import dtypes
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.wire import bulk

SIZES = [MIB, MIB + 1, 4 * MIB - 1, 4 * MIB, 4 * MIB + 1]


def header(name="a", size=4 * MIB, **fields):
    return pb.UploadRequest(tensor=pb.NewTensor(name=name, dtype="uint8", shape=[size], **fields))


def chunk(byte=0, size=MIB):
    return pb.UploadRequest(data=bytes([byte]) * size)


@pytest.mark.parametrize("size", [*SIZES, pytest.param(2**31 + 1, marks=pytest.mark.slow)])
def test_bytes_come_back_the_same(session, size):
    sent = np.resize(np.random.default_rng(size).integers(0, 256, 1_000_003, np.uint8), size)
    assert np.array_equal(np.asarray(tw.asarray(sent)), sent)
    assert (session.stats().bytes_uploaded, session.stats().bytes_downloaded) == (size, size)


@pytest.mark.parametrize("rows", [3, 700])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda a: a.astype(">f8"),
        np.asfortranarray,
        lambda a: a[::-1, ::-2],
        lambda a: np.broadcast_to(a[:1], a.shape),
        lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
        lambda a: a.reshape(1, 1, -1),
    ],
    ids=["big-endian", "Fortran", "reversed", "broadcast", "read-only", "one long row"],
)
def test_any_layout_goes_up_and_any_view_comes_down(session, rows, arrange):
    host = arrange(np.arange(rows * 500.0).reshape(rows, 500))
    x = tw.asarray(host)
    assert x.dtype == np.float64
    np.testing.assert_array_equal(np.asarray(x), host)
    np.testing.assert_array_equal(np.asarray(x.T[::-1]), host.T[::-1])


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_dtype_and_empty_shape_is_kept(session, dtype):
    for shape in (), (0,), (0, 3), (2,), (1100, 1000):
        host = np.ones(shape, dtype)
        np.testing.assert_array_equal(np.asarray(tw.asarray(host)), host, strict=True)


def test_a_product_over_an_empty_axis_is_zeros(session):
    assert np.asarray(tw.ones((2, 0)) @ tw.ones((0, 3))).tolist() == [[0, 0, 0]] * 2


@pytest.mark.parametrize("size", [3, MIB])
def test_host_arrays_and_tensors_share_nothing(session, size):
    host = np.zeros(size)
    x = tw.asarray(host)
    host[:] = 1
    downloaded = np.asarray(x)
    downloaded += 2
    assert not np.asarray(x).any()


@pytest.mark.parametrize(
    ("value", "settings", "kind"),
    [
        (["a"], {}, errors.DTypeError),
        ([None], {}, errors.DTypeError),
        ([[1], [2, 3]], {}, errors.ShapeError),
        ([300], {"dtype": "uint8"}, errors.InvalidValueError),
        (np.array([1j]), {"dtype": "float32"}, errors.DTypeError),
        (np.ones(1), {"copy": False}, errors.InvalidValueError),
        (np.broadcast_to(0.0, 10**12), {}, errors.AllocationError),
    ],
)
def test_what_cannot_be_uploaded_is_refused_at_the_call(session, value, settings, kind):
    with pytest.raises(kind):
        tw.asarray(value, **settings)


def test_named_tensors_stream_up_and_down(server):
    with typed():
        server.stub.Upload(iter([header(size=MIB + 2), chunk(1), chunk(size=0), chunk(2, 2)]))
        first, *rest = server.stub.Download(pb.DownloadRequest(name="a"))
    assert (first.tensor.dtype, list(first.tensor.shape)) == ("uint8", [MIB + 2])
    assert b"".join(each.data for each in rest) == b"\1" * MIB + b"\2\2"


@pytest.mark.parametrize(
    ("messages", "kind"),
    [
        ([header(replace=True), chunk()], errors.IncompleteTransferError),
        ([header(replace=True, size=5), chunk()], errors.InvalidValueError),
        ([header(replace=True), header()], errors.InvalidValueError),
        ([header()], errors.AlreadyExistsError),
        ([chunk()], errors.InvalidValueError),
        ([], errors.InvalidValueError),
    ],
    ids=["short", "long", "two headers", "no replace", "no header", "nothing"],
)
def test_a_bad_upload_leaves_the_old_tensor(server, messages, kind):
    server.call("CreateTensor", name="a", values=[7])
    with pytest.raises(kind), typed():
        server.stub.Upload(iter(messages))
    assert (server.values("a"), server.memory_used()) == ([7], 8)


def test_an_upload_that_breaks_leaves_the_old_tensor_and_returns_its_memory(server):
    server.call("CreateTensor", name="a", values=[7])
    broken = threading.Event()

    def one_chunk_of_four():
        yield from (header(replace=True), chunk())
        broken.wait(30)

    call = server.stub.Upload.future(one_chunk_of_four())
    eventually(lambda: server.memory_used() == 4 * MIB + 8)
    call.cancel()
    broken.set()
    eventually(lambda: server.memory_used() == 8)
    assert server.values("a") == [7]


@pytest.mark.slow
def test_cancelled_downloads_leave_no_thread_and_no_memory(start_server):
    server = start_server()
    process = psutil.Process(server.process.pid)

    def cancel(count):
        for _ in range(count):
            server.call("RunOp", op="ones", args={"shape": 4 * MIB}, outputs=["a"])
            call = server.stub.Download(pb.DownloadRequest(name="a"))
            assert next(call).HasField("tensor")
            assert next(call).data
            call.cancel()
            server.call("DeleteTensor", name="a")
        eventually(lambda: server.memory_used() == 0)

    rss = server.rss
    cancel(3)
    threads = process.num_threads()
    cancel(50)
    eventually(lambda: process.num_threads() <= threads + 3 and server.rss < rss + 32 * MIB)


@pytest.mark.parametrize("change", ["write", "delete", "release"])
def test_a_download_gives_the_value_as_it_was_when_it_began(server, change):
    server.call("RunOp", op="ones", args={"shape": 64 * MIB, "dtype": "uint8"}, outputs=["a"])
    call = server.stub.Download(pb.DownloadRequest(name="a"))
    next(call)
    if change == "write":
        server.call("RunOp", op="setitem", args={"x": "a", "index": "-2:", "value": 5})
        server.call("RunOp", op="getitem", args={"x": "a", "index": "-3:"}, outputs=["end"])
        assert server.values("end") == [1, 5, 5]
    elif change == "delete":
        server.call("DeleteTensor", name="a")
    else:
        server.call("ReleaseCopy", name="a", device="cpu:0", discard=True)
    assert b"".join(each.data for each in call) == b"\1" * (64 * MIB)
    eventually(lambda: server.memory_used() == (64 * MIB if change == "write" else 0))


@given(st.sampled_from([0, 1, 127, 128, 129, 16_383, 16_384, 2**21 - 1, 2**21, 2**21 + 1]))
def test_hand_made_frames_are_what_protobuf_writes(size):
    data = b"\x0a" * size
    assert bulk.frame(memoryview(data)) == pb.UploadRequest(data=data).SerializeToString()
    assert (
        bulk.unframe(pb.DownloadResponse(data=data).SerializeToString(), pb.DownloadResponse)
        == data
    )


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_a_long_transfer_shows_progress_where_someone_can_see_it(session, monkeypatch, place):
    class Screen(io.StringIO):
        def isatty(self):
            return place == "terminal"

    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    np.asarray(tw.asarray(np.ones(MIB)))
    shown = re.findall(r"(upload|download): .*?/8.00M", screen.getvalue())
    assert set(shown) == (set() if place == "pipe" else {"upload", "download"})
