"""Each kind of failure arrives with its status code, reason and class."""

import pickle
import re
import signal
import subprocess
import sys
import threading

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

import tensorwire as tw
from support.harness import cpus, eventually
from tensorwire import errors
from tensorwire_api.errors import BY_REASON, restore
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.wire import status

TABLE = """
    INVALID_RESHAPED_TENSOR_SIZE INVALID_ARGUMENT ReshapeError ValueError
    UNINITIALIZED_MEMORY FAILED_PRECONDITION UninitializedMemoryError
    ALLOCATED_MEMORY_NOT_FOUND_FOR_DEVICE NOT_FOUND CopyNotFoundError
    BITMAP_CAPACITY_EXCEEDED RESOURCE_EXHAUSTED CopyLimitError
    MEMORY_ALLOCATION_FAILED RESOURCE_EXHAUSTED AllocationError MemoryError
    MEMORY_SYNCHRONIZATION_FAILED INTERNAL SyncError
    NO_AVAILABLE_SYNCHRONIZATION_ROUTE FAILED_PRECONDITION NoSyncRouteError
    FRAMEWORK INTERNAL FrameworkError
    OTHER UNKNOWN UnknownError
    PRECONDITION_FAILED FAILED_PRECONDITION PreconditionError
    NOT_TRACEABLE FAILED_PRECONDITION TraceError TypeError
    ABORTED ABORTED AbortedError
    SESSION_LOST ABORTED SessionLostError
    DEVICE_LOST UNAVAILABLE DeviceLostError
    SERVER_UNAVAILABLE UNAVAILABLE UnavailableError ConnectionError
    TIMEOUT DEADLINE_EXCEEDED WaitTimeoutError TimeoutError
    SIGNATURE_MISMATCH INVALID_ARGUMENT SignatureError TypeError
    DTYPE_MISMATCH INVALID_ARGUMENT DTypeError TypeError
    SHAPE_MISMATCH INVALID_ARGUMENT ShapeError ValueError
    DEVICE_MISMATCH INVALID_ARGUMENT DeviceMismatchError ValueError
    INVALID_VALUE INVALID_ARGUMENT InvalidValueError ValueError
    AXIS_OUT_OF_RANGE INVALID_ARGUMENT AxisError ValueError IndexError
    INDEX_OUT_OF_RANGE OUT_OF_RANGE IndexOutOfRangeError IndexError
    LINALG_FAILED INVALID_ARGUMENT LinAlgError LinAlgError
    TENSOR_NOT_FOUND NOT_FOUND NotFoundError LookupError
    OP_NOT_FOUND NOT_FOUND NotFoundError LookupError
    DEVICE_NOT_FOUND NOT_FOUND NotFoundError LookupError
    FILE_NOT_FOUND NOT_FOUND NotFoundError LookupError
    FUNCTION_NOT_FOUND NOT_FOUND NotFoundError LookupError
    SESSION_NOT_FOUND NOT_FOUND NotFoundError LookupError
    IDENTITY_NOT_FOUND NOT_FOUND NotFoundError LookupError
    CANCELLED CANCELLED CancelledError
    PERMISSION_DENIED PERMISSION_DENIED PermissionDeniedError
    TENSOR_ALREADY_EXISTS ALREADY_EXISTS AlreadyExistsError
    CONFLICT ABORTED ConflictError
    INCOMPLETE_TRANSFER DATA_LOSS IncompleteTransferError
    LIMIT_EXCEEDED RESOURCE_EXHAUSTED LimitError
    UNAUTHENTICATED UNAUTHENTICATED AuthenticationError
"""
ROWS = {row[0]: row[1:] for row in map(str.split, TABLE.strip().splitlines())}

BREAK_COPIES = """
from tensorwire_server.backends.cpu import CpuDevice
def pull(*_):
    raise OSError("the bus is down")
CpuDevice.pull = pull
"""
BREAK_SIN = """
import numpy, tensorwire_api.ops
def sin(*_, **__):
    raise {}
numpy.sin = sin
"""
AS_A_GPU_WOULD = """
from cupy.cuda.runtime import CUDARuntimeError
from tensorwire_server.backends import cpu, cuda
cpu.CpuDevice.explain = lambda self, exception: cuda.explain(exception)
"""


def assert_arrives(reason, sdk, server, method, **request):
    """The same failure, through the SDK and as a bare gRPC client sees it."""
    code, name, *_ = ROWS[reason]
    with pytest.raises(errors.Error) as caught:  # noqa: PT012
        sdk()
        tw.synchronize()
    error = caught.value
    assert (type(error), error.reason, error.code.name) == (getattr(errors, name), reason, code)

    with pytest.raises(errors.Error) as caught:
        server.call(method, request)
    failed = caught.value.__context__
    info = error_details_pb2.ErrorInfo()
    assert rpc_status.from_call(failed).details[0].Unpack(info)
    assert (failed.code().name, info.reason, info.domain) == (code, reason, "tensorwire")
    assert failed.details() == str(caught.value)
    return error


@pytest.fixture
def connected(start_server):
    sessions = []

    def start(*flags, **options):
        server = start_server(*flags, **options)
        sessions.append(tw.connect(server.address))
        server.call("CreateTensor", name="a", values=[1, 2, 3])
        return server

    yield start
    sessions.pop().close()


@pytest.mark.parametrize("reason", ROWS)
def test_the_table_maps_both_ways_and_errors_pickle(reason):
    code, name, *bases = ROWS[reason]
    sent = BY_REASON[reason]("{a} and {b}", a=1, b="{two}")
    sent.reason = reason
    for error in status.from_status(status.to_status(sent)), pickle.loads(pickle.dumps(sent)):
        assert type(error) is getattr(errors, name)
        assert set(bases) <= {base.__name__ for base in type(error).__mro__[1:]}
        assert (error.reason, error.code) == (reason, grpc.StatusCode[code])
        assert (str(error), error.metadata) == ("1 and {two}", {"a": "1", "b": "{two}"})


def test_the_table_above_is_complete():
    assert set(ROWS) == set(BY_REASON)


def test_a_reason_from_a_newer_server_is_a_plain_error():
    error = status.from_status(status.to_status(restore("NEW", "DATA_LOSS", "so", {"k": "v"})))
    assert (type(error), error.reason, error.code.name) == (errors.Error, "NEW", "DATA_LOSS")


def test_reshaping_to_another_size(server, session):
    server.call("CreateTensor", name="a", values=[1, 2, 3])
    sdk = lambda: tw.reshape(tw.ones(3), (2, 2))  # noqa: E731
    assert_arrives(
        "INVALID_RESHAPED_TENSOR_SIZE", sdk, server, "ReshapeTensor", name="a", shape=[2, 2]
    )
    assert server.values("a") == [1, 2, 3]


def test_reading_uninitialized_memory(server, session):
    server.call("CreateTensor", name="a", shape=[2])
    assert_arrives(
        "UNINITIALIZED_MEMORY", lambda: tw.uninitialized(2) + 1, server, "ReadTensor", name="a"
    )


@pytest.mark.parametrize(
    ("reason", "device"),
    [("ALLOCATED_MEMORY_NOT_FOUND_FOR_DEVICE", "cpu:1"), ("PRECONDITION_FAILED", "cpu:0")],
)
def test_releasing_a_copy_that_is_missing_or_the_last(server, session, reason, device):
    server.call("CreateTensor", name="a", values=[1])
    x = tw.ones(1)
    assert_arrives(
        reason, lambda: x.release(device), server, "ReleaseCopy", name="a", device=device
    )
    assert float(x[0]) == server.values("a")[0] == 1


def test_a_65th_copy(connected):
    server = connected(*cpus(65))
    x = tw.lookup("a")
    tw.synchronize(*[x.sync(f"cpu:{n}") for n in range(64)])
    sdk = lambda: x.sync("cpu:64")  # noqa: E731
    assert_arrives("BITMAP_CAPACITY_EXCEEDED", sdk, server, "SyncTensor", name="a", device="cpu:64")
    x.release("cpu:7")
    assert np.asarray(x.sync("cpu:64")).tolist() == [1, 2, 3]


def test_a_full_device(connected):
    server = connected("--memory-limit", "1MiB")
    request = {"op": "zeros", "args": {"shape": 2**17}, "outputs": ["z"]}
    error = assert_arrives(
        "MEMORY_ALLOCATION_FAILED", lambda: tw.zeros(2**17), server, "RunOp", **request
    )
    assert [error.metadata[key] for key in ("asked", "used", "limit")] == [
        "1048576",
        "24",
        "1048576",
    ]


@pytest.mark.parametrize(
    ("reason", "flags", "prelude"),
    [
        ("NO_AVAILABLE_SYNCHRONIZATION_ROUTE", ["--no-host-staging"], ""),
        ("MEMORY_SYNCHRONIZATION_FAILED", [], BREAK_COPIES),
    ],
    ids=["no route", "a broken copy"],
)
def test_a_sync_that_fails_leaves_the_mask_and_the_memory(connected, reason, flags, prelude):
    server = connected(*cpus(2), *flags, prelude=prelude)
    x = tw.lookup("a")
    for sdk in lambda: x.sync("cpu:1"), lambda: x.to_device("cpu:1"):
        assert_arrives(reason, sdk, server, "SyncTensor", name="a", device="cpu:1")
    tensor = server.call("ReadTensor", name="a")
    assert (tensor["device"], tensor["copies"]) == ("cpu:0", [{"device": "cpu:0", "current": True}])
    assert (tensor["values"], server.memory_used()) == ([1, 2, 3], 24)


SIN = {"op": "sin", "args": {"x": "a"}, "outputs": ["s"]}


def test_a_failure_of_a_cuda_library(connected):
    pytest.importorskip("cupy")
    server = connected(prelude=AS_A_GPU_WOULD + BREAK_SIN.format("CUDARuntimeError(701)"))
    error = assert_arrives("FRAMEWORK", lambda: tw.sin(tw.ones(1)), server, "RunOp", **SIN)
    assert str(error).startswith("sin: CUDA failed with status 701 (cudaErrorLaunchOutOfResources)")


def test_an_unforeseen_error_has_its_trace_in_the_log_alone(connected):
    server = connected(prelude=BREAK_SIN.format("KeyError('a secret')"))
    error = assert_arrives("OTHER", lambda: tw.sin(tw.ones(1)), server, "RunOp", **SIN)
    assert "secret" not in str(error)
    assert re.search(f"{error.metadata['id']}\nTraceback.*a secret", server.log, re.DOTALL)
    assert float(tw.cos(tw.zeros(()))) == 1


def test_a_server_that_is_shutting_down(connected):
    server = connected()
    finish = threading.Event()

    def slow_upload():
        yield pb.UploadRequest(tensor=pb.NewTensor(name="u", shape=[1]))
        finish.wait(30)
        yield pb.UploadRequest(data=bytes(8))

    running = server.stub.Upload.future(slow_upload())
    eventually(lambda: server.memory_used() == 32)
    server.process.send_signal(signal.SIGTERM)
    eventually(lambda: "stopping" in server.log)
    assert_arrives("ABORTED", lambda: tw.ones(1), server, "ListDevices")
    finish.set()
    assert running.result().name == "u"
    assert server.process.wait(10) == 0


@pytest.mark.parametrize("character", ["é", "語", "\U0001f600", "\n"])
def test_a_huge_name_is_cut_so_that_its_error_always_arrives(server, character):
    for _ in range(50):
        with pytest.raises(errors.NotFoundError) as caught:
            server.call("RunOp", op=character * 20_000)
        assert caught.value.reason == "OP_NOT_FOUND"
    shown = caught.value.metadata["name"]
    assert set(shown.removesuffix("...")) == (set("\\n") if character == "\n" else {character})


def test_a_misspelt_name_gets_the_nearest_ones(server, session):
    tw.publish("weights", tw.ones(1))
    with pytest.raises(
        errors.NotFoundError, match="no tensor is named 'wieghts'; nearest: weights"
    ):
        tw.lookup("wieghts")
    with pytest.raises(errors.NotFoundError, match=r"nearest: nn\.softmax"):
        server.call("RunOp", op="nn.sofmax")
    with pytest.raises(errors.NotFoundError, match="nearest: cpu:") as caught:
        tw.ones(1, device="cuda:0")
    assert caught.value.reason == "DEVICE_NOT_FOUND"


def test_declarations_load_without_grpc_protobuf_or_cupy():
    code = "import sys, tensorwire_api.ops; print({'grpc', 'google', 'cupy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
