"""Names that several writers share: conditional updates, versions, and failed writes."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.harness import clean_environment, typed
from support.services import failed
from tensorwire import errors
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.sessions.names import Names

APPENDER = """
import sys, tensorwire as tw
writer, conflicts = int(sys.argv[1]), 0
tw.lookup("rows")
print("ready", flush=True)
input()
for n in range(100):
    while True:
        old = tw.lookup("rows")
        try:
            tw.publish("rows", tw.concat([old, [[writer, n]]]), replacing=old)
            break
        except tw.errors.ConflictError:
            conflicts += 1
print(conflicts)
"""


@pytest.mark.slow
def test_four_processes_append_100_rows_each_and_all_400_are_there(server, session):
    tw.publish("rows", tw.zeros((0, 2), dtype="int64"))
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    options["env"] = clean_environment(TENSORWIRE_ADDRESS=server.address)
    with contextlib.ExitStack() as stack:
        commands = ([sys.executable, "-c", APPENDER, str(n)] for n in range(4))
        writers = [stack.enter_context(subprocess.Popen(each, **options)) for each in commands]
        assert [each.stdout.readline() for each in writers] == ["ready\n"] * 4
        for each in writers:
            print(file=each.stdin, flush=True)
        conflicts = sum(int(each.stdout.read()) for each in writers)
    assert sorted(tw.lookup("rows").tolist()) == [[w, n] for w in range(4) for n in range(100)]
    assert conflicts > 0


def test_publish_replaces_only_the_storage_that_it_was_given(session):
    tw.publish("a", tw.arange(3))
    old = tw.lookup("a")
    tw.publish("a", new := old + 1, replacing=old[1:])
    for options in {}, {"replace": True}:
        with pytest.raises(errors.ConflictError, match="'a' is bound to another tensor") as caught:
            tw.publish("a", old + 2, replacing=old, **options)
    assert (caught.value.reason, caught.value.code.name) == ("CONFLICT", "ABORTED")
    assert tw.lookup("a").tolist() == [1, 2, 3]
    tw.publish("a", [7], replacing=new)
    assert tw.lookup("a").tolist() == [7]
    with pytest.raises(errors.ConflictError, match="'b' is not in use"):
        tw.publish("b", new, replacing=new)
    assert session.names() == ["a"]


def test_publish_refuses_bad_conditions(server, session):
    x = tw.ones(1)
    with pytest.raises(errors.SignatureError, match="replacing is a ndarray"):
        tw.publish("a", x, replacing=np.ones(1))
    with pytest.raises(errors.InvalidValueError, match='\'skip\' is not one of "mark", "keep"'):
        tw.publish("a", x, on_failed_write="skip")
    with tw.connect(server.address), pytest.raises(errors.DeviceMismatchError):
        tw.publish("a", tw.ones(1), replacing=x)
    assert session.names() == []


def upload(server, name, **condition):
    header = pb.NewTensor(name=name, dtype="uint8", shape=[1], **condition)
    with typed():
        messages = [pb.UploadRequest(tensor=header), pb.UploadRequest(data=b"\2")]
        return {"version": str(server.stub.Upload(iter(messages)).version)}


CHANGES = {
    "CreateTensor": lambda s, v: s.call("CreateTensor", name="a", values=[2], if_version=v),
    "Upload": lambda s, v: upload(s, "a", if_version=int(v)),
    "RunOp": lambda s, v: s.call(
        "RunOp", op="add", args={"x1": "one", "x2": 1}, outputs=["a"], if_versions={"a": v}
    )["tensors"][0],
    "CallFunction": lambda s, v: s.call(
        "CallFunction", name="f", args={"x": [1]}, outputs={"output0": "a"}, if_versions={"a": v}
    )["results"]["output0"],
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_unary_change_can_depend_on_a_version(server, session, change):
    tw.publish_function("f", lambda x: x + 1, [1.0])
    server.call("CreateTensor", name="one", values=[1])
    with pytest.raises(errors.ConflictError, match="0 stands for a name that is not in use"):
        change(server, 5)
    first = change(server, 0)["version"]
    second = server.call("CreateTensor", name="a", values=[1], replace=True)["version"]
    for stale in first, 0:
        with pytest.raises(errors.ConflictError, match=f"'a' has version {second}, and not"):
            change(server, stale)
    assert server.values("a") == [1]
    third = change(server, second)["version"]
    assert len({first, second, third}) == 3
    assert (server.values("a"), server.call("GetTensor", name="a")["version"]) == ([2], third)


def test_a_version_guards_writes_and_deletes_and_follows_sessions(server, session):
    version = server.call("CreateTensor", name="a", values=[1])["version"]
    write = {"op": "add", "args": {"x1": "a", "x2": 1, "out": "a"}, "if_versions": {"a": version}}
    assert server.call("RunOp", write)["tensors"][0]["version"] == version
    tw.publish("a", tw.lookup("a") * 10, replace=True)
    for method, request in ("RunOp", write), ("DeleteTensor", {"name": "a", "if_version": version}):
        with pytest.raises(errors.ConflictError):
            server.call(method, request)
    (listed,) = server.call("ListTensors")["tensors"]
    assert server.values("a") == [20]
    server.call("DeleteTensor", name="a", if_version=listed["version"])
    assert session.names() == []


def test_unary_callers_that_retry_lose_no_increment(server):
    def increment(_):
        while True:
            seen = server.call("ReadTensor", name="n")
            with contextlib.suppress(errors.ConflictError):
                changed = {"values": seen["values"] + 1, "if_version": seen["version"]}
                return server.call("CreateTensor", name="n", **changed)

    server.call("CreateTensor", name="n", values=0)
    with ThreadPoolExecutor(4) as pool:
        assert len([*pool.map(increment, range(40))]) == server.values("n") == 40


def test_a_mark_is_listed_and_a_reader_learns_whose_it_is_and_how_to_clear_it(server, session):
    tw.publish("m", m := tw.arange(3.0))
    assert "mark" not in server.call("GetTensor", name="m")
    number = server.call("GetUsage")["sessions"][-1]["number"]
    m[tw.asarray([9])] = 0
    with pytest.raises(errors.IndexOutOfRangeError, match=r"length 3 \(at [^;]*$"):
        tw.synchronize()
    cause = "setitem: index 9 is out of range for axis 0 with length 3"
    mark = {"reason": "INDEX_OUT_OF_RANGE", "message": cause, "session": number}
    assert server.call("GetTensor", name="m")["mark"] == mark
    assert server.call("ListTensors")["tensors"][0]["mark"] == mark
    told = rf"{cause}; another session \(number {number}\) left this error .* run clear_error"
    with tw.connect(server.address):
        theirs = tw.lookup("m")
        reads = theirs.numpy, lambda: (theirs + 1).numpy(), lambda: server.values("m")
        for read in *reads, lambda: server.call("RunOp", op="sum", args={"x": "m"}, outputs=["s"]):
            with pytest.raises(errors.IndexOutOfRangeError, match=told):
                read()
        tw.publish("copy", copy := tw.zeros(3))
        copy[:] = theirs
        with pytest.raises(errors.IndexOutOfRangeError) as caught:
            server.values("copy") if tw.read_async(copy).exception() else None
        assert str(caught.value).count("another session") == 1
    server.call("RunOp", op="clear_error", args={"x": "m"})
    assert m.tolist() == [0, 1, 2]
    assert "mark" not in server.call("GetTensor", name="m")


def _in_a_hot_loop(m):
    index = tw.asarray([0] * 99 + [9])
    for n in range(100):
        y = (m[:1] + 1 - 1 + 1 - 1) * 1
        m[index[n : n + 1]] = y


def _through_a_failed_view(m):
    m[None][tw.asarray(3)[()]][...] = 5


FAILED_WRITES = {
    "a bad index": lambda m: m.__setitem__(tw.asarray([0, 9]), 5),
    "a failed operand": lambda m: m.__iadd__(failed()),
    "a failed view": _through_a_failed_view,
    "a hot loop": _in_a_hot_loop,
    "a function's failed argument": lambda m: tw.jit(lambda m, x: m.__iadd__(x))(m, failed()),
}


@pytest.mark.parametrize("write", FAILED_WRITES.values(), ids=FAILED_WRITES)
@pytest.mark.parametrize("own", [False, True], ids=["synchronize()", "synchronize(m)"])
def test_with_keep_a_failed_write_is_its_writers_error_alone(server, session, write, own):
    tw.publish("m", tw.arange(3.0), on_failed_write="keep")
    with tw.connect(server.address):
        write(m := tw.lookup("m"))
        assert m.tolist() == server.values("m") == [0, 1, 2]
        tw.synchronize(tw.ones(1))
        with pytest.raises(errors.IndexOutOfRangeError):
            tw.synchronize(*[m] * own)
        m[0] = 4
    assert tw.lookup("m").tolist() == [4, 1, 2]
    assert server.call("GetTensor", name="m")["keep_on_failed_write"]


def test_with_keep_requests_that_share_a_session_hear_only_of_their_own_writes(session):
    tw.publish("m", tw.zeros(3), on_failed_write="keep")
    good, bad = tw.lookup("m"), tw.lookup("m")
    bad[tw.asarray([7])] = good[tw.asarray([0])] = 5
    tw.synchronize(good)
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.synchronize(bad)


def test_with_keep_a_writer_hears_even_if_another_thread_has_had_its_error(session):
    tw.publish("m", m := tw.zeros(3), on_failed_write="keep")
    m[tw.asarray([7])] = 5
    with ThreadPoolExecutor(1) as other:
        assert isinstance(other.submit(tw.synchronize, m).exception(), errors.IndexOutOfRangeError)
    with pytest.raises(errors.IndexOutOfRangeError):
        tw.synchronize(m)
    tw.synchronize(m)


def test_with_keep_a_cancelled_write_is_raised_for_its_array(gated):
    with tw.connect(gated.address) as session:
        tw.publish("m", m := tw.zeros(3), on_failed_write="keep")
        with gated.gate.shut():
            held = tw.sin(tw.zeros(100_000))
            gated.gate.await_kernel()
            m += 1
            session.cancel()
        with pytest.raises(errors.CancelledError):
            tw.synchronize(m)
        assert (m.tolist(), held.size) == ([0, 0, 0], 100_000)


def test_with_keep_reading_the_failed_operand_does_not_hide_the_lost_write(session):
    tw.publish("m", m := tw.zeros(1), on_failed_write="keep")
    m[:] = bad = failed()
    for wait in bad.numpy, tw.synchronize:
        with pytest.raises(errors.IndexOutOfRangeError):
            wait()


def test_with_keep_a_function_that_fails_part_way_still_marks(server, session):
    @tw.jit
    def write(m, index):
        m += 1
        m[index] = 0

    tw.publish("m", m := tw.zeros(3), on_failed_write="keep")
    write(m, tw.asarray([9]))
    with pytest.raises(errors.IndexOutOfRangeError):
        m.numpy()
    assert server.call("GetTensor", name="m")["mark"]["reason"] == "INDEX_OUT_OF_RANGE"


@pytest.mark.slow
def test_with_keep_a_kernel_that_fails_half_way_still_marks(start_server):
    server = start_server(
        prelude="""
import numpy, tensorwire_api.ops
def sin(x, out):
    out.flat[0] = 9
    raise MemoryError
numpy.sin = sin
"""
    )
    with tw.connect(server.address):
        for size in 3, 2**19:  # singly, and in a fused group whose write is not the first to fail
            tw.publish("m", m := tw.zeros(size), on_failed_write="keep", replace=True)
            tw.sin(m, out=m) if size == 3 else tw.add(tw.sin(m), 1, out=m)
            with pytest.raises(errors.AllocationError):
                m.numpy()


def test_the_latest_publish_of_a_storage_sets_what_a_failed_write_does(session):
    tw.publish("m", m := tw.zeros(1), on_failed_write="keep")
    tw.publish("m", m, replacing=m)
    m += failed()
    with pytest.raises(errors.IndexOutOfRangeError):
        m.numpy()


def test_a_name_that_is_being_replaced_is_never_missing_to_a_reader_with_no_lock():
    class Watched(Storage):
        def drop(self):
            seen.append("a" in names.tensors)

    names, spec, seen = Names(FairLock(), account := Account(None)), Tensor((), np.dtype("f8")), []
    for _ in range(2):
        names.bind(["a"], [Handle(Watched(spec, account), spec)], replace=True)
    assert (seen, account.tensors) == ([True], 1)
