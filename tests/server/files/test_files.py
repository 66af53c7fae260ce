"""`session.load` and `session.save`."""

import io
import os
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import tensorwire as tw
from support.harness import MIB, Server, cpus
from tensorwire import errors
from tensorwire_api import dtypes


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "shared").mkdir()
    (folder / "tokens").write_text("alice a\n../bob b\n")
    return folder


@pytest.fixture(scope="module")
def file_server(data):
    server = Server(
        "--data-dir", data, "--token-file", data / "tokens", "--quota", "8MiB", *cpus(2)
    )
    yield server
    server.stop()


@pytest.fixture
def alice(file_server):
    with tw.connect(file_server.address, token="a") as session:
        yield session
    with tw.connect(file_server.address, token="a") as session:
        assert [device.memory_used for device in session.devices()] == [0, 0]


def same(x, host):
    np.testing.assert_array_equal(np.asarray(x), host, strict=True)


@pytest.mark.parametrize(
    ("suffix", "read", "lacks"),
    [
        (".npz", np.load, dtypes.bfloat16),
        (".safetensors", safetensors.numpy.load_file, dtypes.complex128),
    ],
)
def test_every_dtype_comes_back_and_the_formats_own_library_agrees(
    alice, data, suffix, read, lacks
):
    hosts = {d.name: np.arange(6).reshape(2, 3).astype(d) for d in dtypes.ALL if d != lacks}
    hosts |= {"file": np.array(2.5), "a/b.npy": np.zeros((0, 3))}
    arrays = {name: tw.asarray(host.T).T for name, host in hosts.items()}
    before = alice.stats()
    alice.save(f"runs/1/all{suffix}", arrays)
    loaded = alice.load(f"runs/1/all{suffix}", device="cpu:1")
    after = alice.stats()
    assert (after.bytes_uploaded, after.bytes_downloaded) == (before.bytes_uploaded, 0)
    assert (set(loaded), loaded["file"].device.name) == (set(hosts), "cpu:1")
    for name, host in hosts.items():
        same(loaded[name], host)
        same(read(data / f"alice/runs/1/all{suffix}")[name], host)
    loaded["int8"] += 1
    same(loaded["int8"], hosts["int8"] + 1)
    with pytest.raises(errors.DTypeError, match=f"cannot hold {lacks}"):
        alice.save(f"lossy{suffix}", {"x": tw.ones(1, dtype=lacks)})


def test_files_that_numpy_wrote_load_whatever_their_layout(alice, data):
    host = np.arange(6.0).reshape(2, 3)
    np.save(data / "shared/odd.npy", np.asfortranarray(host.astype(">f8")))
    (data / "shared/odd.npy").rename(data / "shared/ODD.NPY")
    np.savez_compressed(data / "shared/packed.npz", host, named=host > 2)
    same(alice.load("./shared//ODD.NPY"), host)
    same(alice.load("shared/packed.npz")["named"], host > 2)


def test_a_npy_file_has_the_bytes_that_numpy_would_write(alice, data):
    hosts = np.array(2.5), np.zeros((0, 3)), np.eye(2, 3, dtype=bool), np.ones((1,) * 32, "c8")
    for host in hosts:
        alice.save("same.npy", tw.asarray(host.T).T, replace=True)
        assert (data / "alice/same.npy").read_bytes() == npy(host)


def test_a_save_replaces_only_when_told_and_only_if_it_succeeds(alice, data):
    alice.save("x.npy", tw.arange(3))
    with pytest.raises(errors.AlreadyExistsError):
        alice.save("x.npy", tw.arange(4))
    for kind, x in [
        (errors.UninitializedMemoryError, tw.uninitialized(1)),
        (errors.IndexOutOfRangeError, tw.ones(1)[[1]]),
        (errors.AllocationError, tw.broadcast_to(tw.ones(1), 10**12)),
        (errors.DTypeError, tw.ones(1, dtype=tw.bfloat16)),
        (errors.InvalidValueError, {"x": tw.ones(1)}),
        (errors.SignatureError, np.ones(1)),
    ]:
        with pytest.raises(kind):
            alice.save("x.npy", x, replace=True)
    same(alice.load("x.npy"), np.arange(3))
    alice.save("x.npy", tw.arange(4), replace=True)
    same(np.load(data / "alice/x.npy"), np.arange(4))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors"])
def test_a_disk_that_fills_part_way_leaves_the_old_file_and_no_draft(start_server, tmp_path, name):
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))"
    wrap = (lambda x: x) if name == "x.npy" else (lambda x: {"x": x})
    with tw.connect(start_server("--data-dir", tmp_path, prelude=small_disk).address) as session:
        session.save(name, wrap(tw.ones(2)))
        old = (tmp_path / "anonymous" / name).read_bytes()
        with pytest.raises(errors.PreconditionError, match="disk refused") as caught:
            session.save(name, wrap(tw.ones(MIB)), replace=True)
    assert str(tmp_path) not in str(caught.value)
    assert {p.name: p.read_bytes() for p in (tmp_path / "anonymous").iterdir()} == {name: old}


def test_a_save_that_lacks_room_for_its_last_bytes_fails_and_leaves_the_old_file(
    start_server, tmp_path
):
    """The last bytes are still in a buffer when the file is closed, where a failure is easily lost.

    The lengths run from those that fit in 4,096 bytes, in every format, to those that fit in none.
    """
    small_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    server = start_server("--data-dir", tmp_path, prelude=small_disk)
    with tw.connect(server.address) as session:
        for name in "x.npy", "x.npz", "x.safetensors":
            file, refused = tmp_path / "anonymous" / name, []
            for length in [*range(900, 1040, 4), 2000, 3000]:
                old = file.exists() and file.read_bytes()
                x = tw.arange(length, dtype="float32")
                try:
                    session.save(name, x if name == "x.npy" else {"x": x}, replace=True)
                except errors.PreconditionError as error:
                    refused.append(str(error))
                    assert file.read_bytes() == old
                else:
                    loaded = session.load(name)
                    same(loaded if name == "x.npy" else loaded["x"], np.arange(length, dtype="f4"))
            assert len(refused) > 2
            assert all("disk refused" in each and "too large" in each for each in refused)
    assert len(list(file.parent.iterdir())) == 3


def test_no_path_leads_outside_the_callers_folders(alice, file_server, data):
    with tw.connect(file_server.address, token="b") as bob:
        bob.save("secret.npy", tw.ones(1))
    (secret,) = data.glob("*/secret.npy")
    (data / "shared/link.npy").symlink_to(secret)
    (data / "shared/folder").symlink_to(secret.parent)
    for path in (
        secret,
        f"../{secret.parent.name}/secret.npy",
        "shared/link.npy",
        "shared/folder/secret.npy",
        "a\\b.npy",
        "a\0.npy",
    ):
        with pytest.raises(errors.InvalidValueError):
            alice.load(path)
        with pytest.raises(errors.InvalidValueError):
            alice.save(path, tw.zeros(1), replace=True)
    with pytest.raises(errors.NotFoundError) as caught:
        alice.load("secret.npy")
    assert (caught.value.reason, "secret" in caught.value.metadata["nearest"]) == (
        "FILE_NOT_FOUND",
        False,
    )
    with pytest.raises(errors.PreconditionError, match="read-only"):
        alice.save("shared/new.npy", tw.ones(1))


def npy(array=None, shape=None):
    stream = io.BytesIO()
    if shape:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
    else:
        np.save(stream, array, allow_pickle=True)
    return stream.getvalue()


def npz(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(f"{name}.npy", contents)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("pickle.npy", npy(np.array([{}])), errors.DTypeError),
        ("pickle.npz", npz(a=npy(np.ones(1)), b=npy(np.array([{}]))), errors.DTypeError),
        ("text.npy", npy(np.array(["a"])), errors.DTypeError),
        ("huge.npy", npy(shape=(10**12,)), errors.AllocationError),
        ("bomb.npz", npz(a=npy(np.zeros(2 * MIB))), errors.AllocationError),
        ("negative.npy", npy(shape=(-1,)), errors.ShapeError),
        ("short.npy", npy(np.ones(9))[:-1], errors.InvalidValueError),
        ("short.npz", npz(a=npy(np.ones(9)), b=npy(np.ones(9))[:-1]), errors.InvalidValueError),
        ("empty.npy", b"", errors.InvalidValueError),
        ("other.npz", b"hello", errors.InvalidValueError),
        ("other.safetensors", b"hello, world", errors.InvalidValueError),
        ("weights.pt", b"", errors.InvalidValueError),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_typed_error_and_takes_no_memory(alice, data, name, contents, kind):
    (data / "shared" / name).write_bytes(contents)
    with pytest.raises(kind, match=r"^load: "):
        alice.load(f"shared/{name}")


@pytest.mark.parametrize("name", ["x.npz", "x.safetensors"])
def test_a_file_that_is_overwritten_while_it_loads_gets_a_typed_error(start_server, tmp_path, name):
    emptied_after_its_header = """
import os
from tensorwire_server.files import formats
def entries(file, *rest, entries=formats.entries):
    found = entries(file, *rest)
    os.truncate(file, 0)
    return found
formats.entries = entries
"""
    server = start_server("--data-dir", tmp_path, prelude=emptied_after_its_header)
    with tw.connect(server.address, timeout=20) as session:
        session.save(name, {"x": tw.ones(MIB)})
        with pytest.raises(errors.InvalidValueError, match="is not a whole"):
            session.load(name)
        assert server.memory_used() == 0


def test_a_pipe_is_not_opened(alice, data):
    os.mkfifo(data / "shared/pipe.npy")
    with pytest.raises(errors.NotFoundError):
        alice.load("shared/pipe.npy")


def test_a_server_with_no_data_folder_says_so(session):
    with pytest.raises(errors.PreconditionError, match="no --data-dir"):
        session.load("x.npy")
