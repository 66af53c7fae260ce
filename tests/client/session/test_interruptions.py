"""Ctrl-C, timeouts, forks, signals to the server, and a lost device."""

import signal
import threading

import numpy as np
import pytest
from grpc_reflection.v1alpha import reflection

import tensorwire as tw
from support.harness import MIB, client_process, eventually, run_python, slow_sin, typed
from support.raw import RawSession
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb


@pytest.fixture
def slow_server(start_server):
    return start_server(prelude=slow_sin(3))


@pytest.mark.slow
def test_ctrl_c_ends_a_wait_and_the_next_answer_is_its_own(slow_server):
    code = """
import tensorwire as tw
x = tw.zeros(100_000)
y = tw.sin(x)[0]
try:
    print("waiting")
    print(float(y))
except KeyboardInterrupt:
    print("interrupted")
print(int(tw.asarray(1) + 1))
"""
    with client_process(code, TENSORWIRE_ADDRESS=slow_server.address) as client:
        assert client.stdout.readline() == "waiting\n"
        eventually(lambda: slow_server.memory_used() == 1_600_000)
        client.send_signal(signal.SIGINT)
        assert client.stdout.read() == "interrupted\n2\n"


def test_interrupts_at_any_moment_leave_the_session_whole(server):
    code = """
import random, signal, numpy as np, tensorwire as tw
def interrupt(*_):
    if armed:
        raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
random.seed(1)
big, armed, caught = np.ones(140_000), False, 0
x = tw.zeros(2)
for turn in range(400):
    try:
        armed = True
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 3e-3))
        for _ in range(20):
            x += tw.asarray([1.0, 1.0]) * 1.0
            assert float(x[0] - x[1]) == 0
            if turn % 4 == 0:
                assert np.asarray(tw.asarray(big)).all()
        armed = False
    except KeyboardInterrupt:
        armed, caught = False, caught + 1
print(caught > 200, int(tw.asarray(1) + 1))
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert done.stdout == "True 2\n", done.stderr


def test_an_interrupt_at_each_line_of_starting_a_transfers_thread_is_only_an_interrupt(server):
    """A tracer raises where a signal's handler would, at one line after another."""
    code = """
import sys, numpy as np, tensorwire as tw
big = np.ones(140_000)
tw.synchronize(tw.asarray(big))
sys.setswitchinterval(1)  # so that a new thread has not run by the time its starter waits for it
def on_line(frame, event, _):
    global left
    if event == "line" and (left := left - 1) < 0:
        raise KeyboardInterrupt
    return on_line
def on_call(frame, *_):
    if frame.f_code.co_name == "in_thread" or frame.f_back.f_trace is on_line:
        return on_line
for place in range(1000):
    left = place
    try:
        sys.settrace(on_call)
        tw.asarray(big)
        break
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(None)
    assert tw.asarray(big).sum().item() == big.size
print(2 < place < 999)
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address)
    assert done.stdout == "True\n", done.stderr


def test_the_callers_thread_never_starts_a_thread_itself(server, monkeypatch):
    """`Thread.start` waits on an `Event`, which Ctrl-C can damage. gRPC starts threads too."""
    starters, start = [], threading.Thread.start
    monkeypatch.setattr(
        threading.Thread,
        "start",
        lambda self: (starters.append(threading.get_ident()), start(self)),
    )
    with tw.connect(server.address) as session:
        x = tw.asarray(np.ones(MIB))
        assert x.numpy().all()
        assert tw.read_async(x).result()[0].all()
        # With the stream over, the goodbye is the channel's only call, and needs a thread.
        session._link.fail(errors.AbortedError("the server is shutting down"))
        eventually(lambda: "connected" not in server.call("GetUsage")["sessions"][-1])
        with pytest.raises(errors.AbortedError):
            tw.ones(1)
    assert starters
    assert threading.get_ident() not in starters


@pytest.mark.slow
def test_a_wait_times_out_and_the_session_goes_on(slow_server):
    with tw.connect(slow_server.address, timeout=2):
        y = tw.sin(tw.zeros(100_000))[0] + 5
        with pytest.raises(errors.WaitTimeoutError):
            float(y)
        assert float(y) == 5


@pytest.mark.slow
@pytest.mark.parametrize("heard_by", ["synchronize", "read", "close"])
def test_an_error_whose_wait_timed_out_is_still_raised_once(start_server, heard_by):
    server = start_server(prelude=slow_sin(1.5))
    session = tw.connect(server.address, timeout=1)
    failed = tw.take(tw.sin(tw.zeros(3)), tw.asarray([3]))
    with pytest.raises(errors.WaitTimeoutError):
        failed.numpy()
    server.call("ListDevices")  # which waits for the sine
    hear = {"synchronize": tw.synchronize, "read": failed.numpy, "close": session.close}[heard_by]
    with pytest.raises(errors.IndexOutOfRangeError, match=r"take: .*test_interruptions\.py"):
        hear()
    session.close()


@pytest.mark.slow
def test_an_exit_finishes_writes_to_a_name_whose_publish_timed_out(start_server):
    server = start_server(prelude=slow_sin(1.5))
    code = """
import time, tensorwire as tw
tw.connect(timeout=1)
x = tw.sin(tw.zeros(1))
try:
    tw.publish("x", x)
except tw.errors.WaitTimeoutError:
    time.sleep(1)
    x += 1
"""
    assert run_python(code, TENSORWIRE_ADDRESS=server.address).stderr == ""
    assert server.values("x") == [1]


@pytest.mark.slow
def test_a_transfer_that_stands_still_times_out(start_server):
    stall = """
import time
from tensorwire_server.backends.cpu import CpuDevice
CpuDevice.fetch = lambda *_: time.sleep(60)
"""
    with tw.connect(start_server(prelude=stall).address, timeout=2):
        with pytest.raises(errors.WaitTimeoutError, match="stood still"):
            np.asarray(tw.ones(MIB))
        assert float(tw.ones(())) == 1


@pytest.mark.slow
def test_a_caller_that_runs_ahead_is_held_back(start_server):
    server = start_server(prelude=slow_sin(60))
    session = tw.connect(server.address, timeout=1)
    x = tw.sin(tw.zeros(100_000))
    with pytest.raises(errors.WaitTimeoutError, match="no more ops"), session:  # noqa: PT012
        for _ in range(100_000):
            x += 1
    assert session.stats().ops < 30_000


@pytest.mark.slow
def test_one_busy_session_starves_neither_another_nor_health(start_server):
    server = start_server(prelude=slow_sin(0.02))
    with tw.connect(server.address):
        tw.publish("done", done := tw.zeros(()))
        tiny = tw.zeros(1)  # small ops run under the server's lock
        for _ in range(150):
            tw.sin(tiny)
        done += 1
        with tw.connect(server.address):
            assert [float(tw.lookup("done")) for _ in range(5)] == [0] * 5
            assert server.health() == "SERVING"


def test_reflection_streams_that_are_left_open_do_not_crowd_out_health(start_server):
    server, finish = start_server(), threading.Event()
    reflect = server.channel.stream_stream(f"/{reflection.SERVICE_NAME}/ServerReflectionInfo")
    calls = [reflect(iter(finish.wait, True)) for _ in range(140)]
    try:
        assert server.health() == "SERVING"
    finally:
        finish.set()
    assert not any(list(call) for call in calls)


def test_sessions_past_the_limit_are_refused_while_health_answers(start_server):
    server = start_server("--max-sessions", 3)
    finish = threading.Event()

    def upload():
        yield pb.UploadRequest(tensor=pb.NewTensor(name="u", shape=[32 * MIB]))
        while not finish.wait(0.001):
            yield pb.UploadRequest(data=bytes(4096))

    call = server.stub.Upload.future(upload())
    with RawSession(server), RawSession(server):
        with RawSession(server):
            for _ in range(300):
                with pytest.raises(errors.LimitError, match="4 is over the limit of 3"):
                    RawSession(server)
            assert server.health() == "SERVING"
        tw.connect(server.address).close()
    finish.set()
    with pytest.raises(errors.IncompleteTransferError), typed():
        call.result()


@pytest.mark.parametrize("address", ["shared", "private"])
@pytest.mark.slow
def test_a_forked_child_gets_a_typed_error_and_the_parent_goes_on(server, address):
    code = """
import os, sys, tensorwire as tw
with tw.connect() as session:
    x = tw.ones(()) + 1
    float(x + 1)
    if not (child := os.fork()):
        for use in lambda: x + 1, lambda: float(x), session.devices:
            try:
                use()
            except tw.errors.PreconditionError as error:
                print("fork" in str(error))
        del x
        sys.exit()
    print(os.waitpid(child, 0)[1], float(x + 1))
"""
    done = run_python(code, TENSORWIRE_ADDRESS=server.address * (address == "shared"))
    assert done.stdout == "True\nTrue\nTrue\n0 3.0\n", done.stderr


def test_a_forked_child_can_open_a_session_of_its_own(server):
    code = """
import os, tensorwire as tw
x = tw.ones(())
tw.publish("x", x)
if not (child := os.fork()):
    with tw.connect():
        tw.lookup("x")[...] += 1
    os._exit(0)
print(os.waitpid(child, 0)[1], float(x))
"""
    assert run_python(code, TENSORWIRE_ADDRESS=server.address).stdout == "0 2.0\n"


@pytest.mark.slow
def test_deleting_a_tensor_under_a_running_op_gives_the_right_result(slow_server):
    server = slow_server
    server.call("RunOp", op="zeros", args={"shape": 100_000}, outputs=["a"])
    request = pb.RunOpRequest(op="sin", outputs=["b"])
    request.args["x"] = "a"
    running = server.stub.RunOp.future(request)
    eventually(lambda: server.memory_used() == 1_600_000)
    server.call("DeleteTensor", name="a")
    running.result()
    assert (set(server.values("b")), server.memory_used()) == ({0}, 800_000)


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "finishes"), [(2, True), (60, False)])
def test_sigterm_lets_running_work_finish_for_a_stated_time(start_server, seconds, finishes):
    brief = "import tensorwire_server.app as app; app.DRAIN_SECONDS = 4"
    server = start_server(prelude=slow_sin(seconds) + brief)
    server.call("RunOp", op="zeros", args={"shape": 100_000}, outputs=["a"])
    request = pb.RunOpRequest(op="sin", outputs=["b"])
    request.args["x"] = "a"
    running = server.stub.RunOp.future(request)
    eventually(lambda: server.memory_used() == 1_600_000)
    server.process.terminate()
    eventually(lambda: server.health() == "NOT_SERVING")
    if finishes:
        assert running.result().tensors[0].name == "b"
    else:
        with pytest.raises(errors.AbortedError), typed():
            running.result()
    assert server.process.wait(20) == 0


def raising_in_sin(exception):
    pytest.importorskip("cupy")
    return f"""
import cupy, numpy, tensorwire_api.ops
from tensorwire_server.backends import cpu, cuda
cpu.CpuDevice.explain = lambda self, exception: cuda.explain(exception)
def sin(*_, **__):
    raise {exception}
numpy.sin = sin
"""


def test_a_sticky_cuda_error_ends_the_process(start_server):
    server = start_server(prelude=raising_in_sin("cupy.cuda.runtime.CUDARuntimeError(700)"))
    watch = server.watch_health()
    assert next(watch) == "SERVING"
    with tw.connect(server.address) as bystander, tw.connect(server.address):
        with pytest.raises(errors.DeviceLostError, match="cudaErrorIllegalAddress"):
            float(tw.sin(tw.ones(())))
        with pytest.raises(errors.DeviceLostError):
            bystander.devices()
        assert next(watch) == "NOT_SERVING"
        assert server.process.wait(20) == 1


def test_running_out_of_device_memory_does_not(start_server):
    server = start_server(prelude=raising_in_sin("cupy.cuda.memory.OutOfMemoryError(8, 8)"))
    with tw.connect(server.address), pytest.raises(errors.AllocationError):
        float(tw.sin(tw.ones(())))
    assert (server.health(), server.memory_used()) == ("SERVING", 0)


def test_freed_memory_is_free_at_once_under_a_limit(start_server):
    server = start_server("--memory-limit", "1GiB")
    with tw.connect(server.address):
        for size in 512, 768:
            assert int(tw.zeros(size * MIB, dtype="uint8")[-1]) == 0
        x = tw.ones(1000)
        x + x  # a freed result, kept for reuse, gives way too
        tw.synchronize(tw.zeros(1024 * MIB - 8000, dtype="uint8"))
