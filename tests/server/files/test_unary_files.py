"""LoadFile and SaveFile, with which a caller that has no session recovers after a restart."""

import pytest

import tensorwire as tw
from support.services import failed
from tensorwire import errors


@pytest.fixture
def site(gated):
    gated.call("CreateTensor", name="a", values=[[1, 2], [3, 4]], dtype="float32")
    gated.call("CreateTensor", name="b", values=[True, False])
    yield gated
    for each in gated.call("ListFiles").get("files", []):
        gated.call("DeleteFile", path=each["path"])


def names(reply):
    return [each["name"] for each in reply.get("tensors", [])]


def test_one_array_goes_to_a_file_and_back(site):
    (saved,) = site.call("SaveFile", path="run/a.npy", name="a")["tensors"]
    assert saved == site.call("GetTensor", name="a")
    (loaded,) = site.call("LoadFile", path="run/a.npy", name="c", device="cpu:1")["tensors"]
    assert loaded == site.call("GetTensor", name="c")
    assert (loaded["dtype"], loaded["device"]) == ("float32", "cpu:1")
    with tw.connect(site.address) as session:
        assert session.load("run/a.npy").tolist() == site.values("c") == [[1, 2], [3, 4]]


@pytest.mark.parametrize("path", ["w.npz", "w.safetensors"])
def test_several_are_loaded_by_key_or_all_under_a_prefix(site, path):
    assert names(site.call("SaveFile", path=path, names={"y": "b", "x": "a"})) == ["a", "b"]
    assert names(site.call("LoadFile", path=path, name="net/")) == ["net/x", "net/y"]
    assert names(site.call("LoadFile", path=path)) == ["x", "y"]
    assert names(site.call("LoadFile", path=path, names={"y": "mask"})) == ["mask"]
    assert site.values("net/x") == [[1, 2], [3, 4]]
    assert site.values("mask") == site.values("y") == [True, False]


def test_a_load_replaces_only_when_told_to(site):
    site.call("SaveFile", path="a.npy", name="a")
    load, version = {"path": "a.npy", "name": "b"}, site.call("GetTensor", name="b")["version"]
    with pytest.raises(errors.AlreadyExistsError):
        site.call("LoadFile", load)
    with pytest.raises(errors.ConflictError):
        site.call("LoadFile", load | {"if_versions": {"b": 0}})
    assert site.values("b") == [True, False]
    site.call("LoadFile", load | {"if_versions": {"b": version}})
    site.call("LoadFile", load | {"replace": True})
    assert site.values("b") == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("method", "fields", "kind", "said"),
    [
        ("LoadFile", {"path": "nope.npy", "name": "c"}, errors.NotFoundError, "no file"),
        ("LoadFile", {"path": "../w.npz"}, errors.InvalidValueError, "your own folder"),
        ("LoadFile", {"path": "a.npy"}, errors.InvalidValueError, "not a tensor name"),
        ("LoadFile", {"path": "w.npz"}, errors.InvalidValueError, "'0' is not a tensor name"),
        ("LoadFile", {"path": "w.npz", "name": "t"}, errors.AlreadyExistsError, "'tz'"),
        ("LoadFile", {"path": "w.npz", "names": {"q": "c"}}, errors.NotFoundError, "no array 'q'"),
        ("LoadFile", {"path": "w.npz", "names": {"0": "c", "z": "c"}}, ValueError, "different"),
        ("LoadFile", {"path": "w.npz", "name": "c", "names": {"z": "d"}}, ValueError, "not both"),
        ("SaveFile", {"path": "a.npy", "name": "b"}, errors.AlreadyExistsError, "set replace"),
        ("SaveFile", {"path": "c.npy", "name": "c"}, errors.NotFoundError, "no tensor"),
        ("SaveFile", {"path": "c.npz", "name": "a"}, ValueError, "the others take `names`"),
        ("SaveFile", {"path": "c.npz"}, ValueError, "the others take `names`"),
        ("SaveFile", {"path": "c.npy", "names": {"x": "a"}}, ValueError, "takes `name`"),
        ("SaveFile", {"path": "c.txt", "name": "a"}, ValueError, "does not end in"),
        ("SaveFile", {"path": "shared/a.npy", "name": "a"}, errors.PreconditionError, "read-only"),
    ],
)
def test_a_refused_call_changes_nothing(site, method, fields, kind, said):
    def state():
        return site.call("ListTensors"), site.call("ListFiles"), site.memory_used()

    site.call("SaveFile", path="a.npy", name="a")
    site.call("SaveFile", path="w.npz", names={"0": "a", "z": "b"})
    site.call("CreateTensor", name="tz", values=1)
    before = state()
    with pytest.raises(kind, match=said):
        site.call(method, fields)
    assert state() == before


def test_a_marked_tensor_is_not_saved(site):
    with tw.connect(site.address):
        (a := tw.lookup("a"))[0] = failed()
        assert tw.read_async(a).exception()
    with pytest.raises(errors.IndexOutOfRangeError, match="another session"):
        site.call("SaveFile", path="a.npy", name="a")
    assert site.call("ListFiles") == {}
