"""Saves that meet a fault, the disk quota, and listing and deleting what is stored."""

import os
import stat
import subprocess
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import tensorwire as tw
from support.faults import faulty
from support.harness import MIB, Server, run_python
from support.watching import command
from tensorwire import errors
from tensorwire_server.files import drafts

FORMATS = ["x.npy", "x.npz", "x.safetensors"]


def save(session, name, value, size=1000, **options):
    x = tw.full(size, value, dtype="uint8")
    session.save(name, x if name.endswith(".npy") else {"x": x}, **options)


def stored(path):
    found = safetensors.numpy.load_file(path) if path.suffix == ".safetensors" else np.load(path)
    (value,) = set((found if path.suffix == ".npy" else found["x"]).tolist())
    return value


def everything_in(folder):
    return sorted(str(each.relative_to(folder)) for each in folder.rglob("*"))


@pytest.mark.parametrize("kind", ["full", pytest.param("kill", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", FORMATS)
def test_a_fault_at_any_step_of_a_save_leaves_one_whole_file(start_server, tmp_path, name, kind):
    (data := tmp_path / "data").mkdir()
    fault, file, seen = tmp_path / "fault", data / "anonymous" / name, set()
    server = None
    for step in range(40):
        if server is None or server.process.poll() is not None:
            server = start_server("--data-dir", data, "--session-grace", 0, prelude=faulty(fault))
        assert step == 0 or everything_in(file.parent) == [name]
        session = tw.connect(server.address)
        save(session, name, 1, replace=True)
        fault.write_text(f"{step} {kind}")
        try:
            save(session, name, 2, replace=True)
            assert stored(file) == 2
        except errors.SessionLostError:
            assert server.process.wait() == 9
        except errors.PreconditionError as error:
            assert ("No space left" in str(error), stored(file)) == (True, 1)  # noqa: PT017
        seen.add(stored(file))
        session._leave()
        untouched = int(fault.read_text().split()[0]) >= 0
        fault.unlink()
        if untouched:
            break
    assert (seen, 5 < step < 39) == ({1, 2}, True)


@pytest.mark.slow
def test_a_disk_that_is_really_full_gives_a_typed_error_and_can_be_cleared(start_server, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path]).returncode:
        pytest.skip("mounting a small file system needs root")
    try:
        server = start_server("--data-dir", tmp_path)
        with tw.connect(server.address) as session:
            for name in FORMATS:
                save(session, name, 1)
            with pytest.raises(OSError, match="No space"):
                (tmp_path / "anonymous/filler.npy").write_bytes(bytes(MIB))
            for name in FORMATS:
                with pytest.raises(errors.PreconditionError, match="No space left"):
                    save(session, name, 2, replace=True)
                assert stored(tmp_path / "anonymous" / name) == 1
            session.delete_file("filler.npy")
            save(session, "x.npy", 2, replace=True)
        assert everything_in(tmp_path / "anonymous") == FORMATS
        server.stop()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_sweep_removes_dead_drafts_and_nothing_else(tmp_path):
    (tmp_path / "a/.0123456789abcdef.draft").mkdir(parents=True)
    (tmp_path / "a/.0123456789abcdef.draft/.tmpXYZ").touch()
    (tmp_path / "a/.fedcba9876543210.draft").touch()
    (tmp_path / "a/.my.draft").touch()
    with drafts.beside(tmp_path / "b/x.npy") as draft:
        draft.touch()
        drafts.sweep(tmp_path)
        assert draft.exists()
    assert everything_in(tmp_path) == ["a", "a/.my.draft", "b"]


def test_the_drop_ins_own_writes_fail_when_the_last_bytes_do_not_fit(server, tmp_path):
    code = """
import resource, sys, tensorwire.numpy as np
x = np.ones(1030, "float32")
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for write in np.save, np.savez, np.savetxt, lambda f, x: x.tofile(f), lambda f, x: x.tofile(f, ","):
    try:
        write(sys.argv[1], x)
        print("cut")
    except OSError:
        print("refused")
"""
    done = run_python(code, tmp_path / "x", TENSORWIRE_ADDRESS=server.address)
    assert done.stdout == "refused\n" * 5, done.stderr


@pytest.fixture(scope="module")
def quota_server(tmp_path_factory):
    data = tmp_path_factory.mktemp("quota")
    (data / "shared").mkdir()
    (data / "tokens").write_text("alice a\nbob b\n")
    server = Server("--data-dir", data, "--token-file", data / "tokens", "--disk-quota", "1MiB")
    server.data = data
    yield server
    server.stop()


@pytest.fixture
def alice(quota_server):
    with tw.connect(quota_server.address, token="a") as session:
        session.folder = quota_server.data / "alice"
        session.folder.mkdir(exist_ok=True)
        yield session
        for path in session.files():
            session.delete_file(path)
    assert everything_in(session.folder) == []


def test_a_quota_counts_the_files_that_there_will_be(alice, quota_server):
    save(alice, "a/b/x.npy", 1, 700_000)
    save(alice, "a/b/x.npy", 2, 800_000, replace=True)
    for name, size in ("new/y.npz", 300_000), ("a/b/x.npy", MIB), ("y.npy", MIB - 800_130):
        with pytest.raises(errors.LimitError, match=r"over the limit of 1048576.*--disk-quota"):
            save(alice, name, 3, size, replace=True)
    assert everything_in(alice.folder) == ["a", "a/b", "a/b/x.npy"]
    assert stored(alice.folder / "a/b/x.npy") == 2
    with tw.connect(quota_server.address, token="b") as bob:
        save(bob, "x.npy", 1, 900_000)
        assert bob.files() == ["x.npy"]
        bob.delete_file("x.npy")
    (alice.folder / "a/b/x.npy").rename(alice.folder / "a/b/moved")
    os.truncate(alice.folder / "a/b/moved", 0)  # as an operator might
    save(alice, "y.npy", 3, 900_000)


def test_saves_side_by_side_share_a_quota(alice, quota_server):
    def try_to_save(session, number):
        try:
            session.save(
                f"{number}.npy", tw.zeros(400_000, dtype="uint8", device=session.devices()[0])
            )
        except errors.LimitError:
            return 0
        return 1

    sessions = [tw.connect(quota_server.address, token="a") for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert 1 <= sum(pool.map(try_to_save, sessions, range(6))) == len(alice.files()) <= 2
    for each in sessions:
        each.close()


def test_files_are_listed_in_order_over_pages_and_only_ones_own_are_deleted(alice, quota_server):
    paths = sorted(f"run/{number}.npy" for number in range(950))
    (alice.folder / "run").mkdir()
    for path in paths:
        (alice.folder / path).touch()
    (quota_server.data / "shared/all.npy").touch()
    assert alice.files() == paths
    for path, kind, message in [
        ("shared/all.npy", errors.PreconditionError, "read-only"),
        ("../tokens", errors.InvalidValueError, "not a file in your own folder"),
        ("run", errors.NotFoundError, "is a folder"),
        ("run/1.npz", errors.NotFoundError, "no file is named"),
    ]:
        with pytest.raises(kind, match=message):
            alice.delete_file(path)
    for path in paths[1:]:
        (alice.folder / path).unlink()


def test_deleting_a_link_leaves_its_file(alice):
    save(alice, "run/x.npy", 1)
    (alice.folder / "latest.npy").symlink_to("run/x.npy")
    alice.delete_file("latest.npy")
    assert everything_in(alice.folder) == ["run", "run/x.npy"]


def test_saves_and_deletes_side_by_side_that_always_fit_are_never_refused(alice, quota_server):
    def work(session, number):
        x = tw.zeros(260_000, dtype="uint8", device=session.devices()[0])
        for _ in range(20):
            session.save(f"{number}.npy", x)
            session.delete_file(f"{number}.npy")
        session.close()

    with ThreadPoolExecutor(4) as pool:
        [*pool.map(work, [tw.connect(quota_server.address, token="a") for _ in range(4)], range(4))]


def test_names_are_listed_and_removed_while_arrays_keep_their_storage(alice):
    for name in "b", "a":
        tw.publish(name, tw.ones(100))
    held = tw.lookup("a")
    assert alice.names() == ["a", "b"]
    for name in alice.names():
        tw.unpublish(name)
    assert (alice.names(), float(held.sum())) == ([], 100)
    with pytest.raises(errors.NotFoundError):
        tw.unpublish("a")
    del held
    assert alice.devices()[0].memory_used == 0


def test_the_command_lists_and_removes_files_and_names(alice, quota_server):
    def run(*arguments):
        return command(*arguments, "--address", quota_server.address, "--token", "a")

    save(alice, "run 1/x.npy", 1, 2048 - 128)
    tw.publish("a", tw.ones(1))
    assert "run 1/x.npy  2.0 KiB" in run("files")[1]
    code, _, said = run("rm-file", "none.npy", "run 1/x.npy")
    assert (code, "no file is named 'none.npy'" in said, alice.files()) == (1, True, [])
    assert (run("rm", "a"), alice.names()) == ((0, "", ""), [])


@pytest.mark.parametrize("name", FORMATS)
def test_a_replaced_file_keeps_its_mode(alice, name):
    save(alice, name, 1)
    for mode in 0o600, 0o440:
        (alice.folder / name).chmod(mode)
        save(alice, name, 2, replace=True)
        assert stat.S_IMODE((alice.folder / name).stat().st_mode) == mode


@pytest.mark.parametrize("text", ["a\u3000b", "a\u00a0b", "a\u200cb", "caf\u00e9"])
@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_a_path_or_a_key_may_be_any_text_however_its_accents_are_stored(alice, text, suffix):
    apart = unicodedata.normalize("NFD", text)
    alice.save(f"{apart}/{apart}{suffix}", {apart: tw.ones(1)})
    assert list(alice.load(f"{text}/{text}{suffix}", keys=[text])) == [text]
    alice.save(f"{text}/{text}{suffix}", {text: tw.ones(1)}, replace=True)
    assert alice.files() == [f"{apart}/{apart}{suffix}"]


def test_a_key_like_a_path_is_saved_where_it_cannot_lead_anywhere(alice):
    alice.save("w.safetensors", {"/model/w": tw.ones(1), "../b": tw.ones(1)})
    assert list(alice.load("w.safetensors")) == ["../b", "/model/w"]
    with pytest.raises(errors.InvalidValueError, match=r"in a \.npz file"):
        alice.save("w.npz", {"/model/w": tw.ones(1)})


def test_keys_load_the_members_that_can_be_and_an_error_names_one_that_cannot(alice):
    np.savez(alice.folder / "x.npz", labels=np.array(["a"]), w=np.arange(3), b=np.ones(1))
    with zipfile.ZipFile(alice.folder / "x.npz", "a") as archive:
        archive.mkdir("folder")
    with zipfile.ZipFile(alice.folder / "y.npz", "w") as archive:
        archive.writestr("README", "These are the weights.")
    with pytest.raises(errors.DTypeError, match=r"'labels'.*keys="):
        alice.load("x.npz")
    with pytest.raises(errors.InvalidValueError, match=r"'README'.*keys="):
        alice.load("y.npz")
    loaded = alice.load("x.npz", keys=("w", "b"))
    assert {key: x.tolist() for key, x in loaded.items()} == {"w": [0, 1, 2], "b": [1]}
    assert (list(alice.load("x.npz", keys="w")), alice.load("x.npz", keys=[])) == (["w"], {})
    with pytest.raises(errors.NotFoundError, match="has no array 'label'; nearest: labels"):
        alice.load("x.npz", keys=["label"])
    with pytest.raises(errors.SignatureError):
        alice.load("x.npz", keys=[1])
    save(alice, "x.npy", 1)
    with pytest.raises(errors.InvalidValueError, match="no key"):
        alice.load("x.npy", keys=["x"])


def test_keys_pass_over_a_dtype_that_we_lack(alice):
    header = (
        b'{"w":{"dtype":"I16","shape":[1],"data_offsets":[0,2]},'
        b'"q":{"dtype":"F8_E4M3","shape":[3],"data_offsets":[2,5]},'
        b'"m":{"dtype":"BOOL","shape":[1],"data_offsets":[5,6]}}'
    )
    data = len(header).to_bytes(8, "little") + header + bytes([7, 0, 9, 9, 9, 1])
    (alice.folder / "q.safetensors").write_bytes(data)
    with pytest.raises(errors.DTypeError, match=r"'q'.*F8_E4M3.*keys="):
        alice.load("q.safetensors")
    loaded = alice.load("q.safetensors", keys=["w", "m"])
    assert (loaded["w"].tolist(), loaded["m"].tolist()) == ([7], [True])


def test_loading_a_folder_says_what_it_is_and_what_it_holds(alice):
    save(alice, "model/x.npy", 1)
    with pytest.raises(errors.NotFoundError, match=r"'model' is a folder.*holds: x\.npy"):
        alice.load("model")
