"""Each stated limit is refused by name, in bounded memory, and the server goes on."""

import contextlib
import threading

import numpy as np
import pytest

import tensorwire as tw
from support.harness import MIB, Server, eventually, typed
from support.raw import TENSOR, RawSession, integer, template
from tensorwire import errors
from tensorwire_api import limits
from tensorwire_api.limits import Limit
from tensorwire_api.v1 import service_pb2 as service
from tensorwire_api.v1 import session_pb2 as pb

QUOTA = 64 * MIB
SLACK = 48 * MIB  # libraries that load on first use, and gRPC's buffers
WORK = Limit("element steps of one op", 2**36)
ONES = template(1, "ones", shape=integer(2))


@pytest.fixture(scope="module")
def limited_server():
    server = Server("--quota", QUOTA)
    yield server
    server.stop()


@contextlib.contextmanager
def within(server, memory):
    """The server's real memory grows by no more than this, and afterwards it still computes."""
    server.reset_peak()
    before = server.rss
    yield
    assert server.peak_rss - before < memory
    server.call("RunOp", op="add", args={"x1": 1, "x2": 1}, outputs=["two"])
    assert server.values("two") == 2
    server.call("DeleteTensor", name="two")
    eventually(lambda: server.memory_used() == 0)


@contextlib.contextmanager
def refused(limit):
    with pytest.raises(errors.LimitError) as caught, typed():
        yield
    found = caught.value.metadata
    assert (found["name"], found["limit"]) == (limit.name, str(limit.value))
    assert limit.name in str(caught.value)
    assert str(limit.value) in str(caught.value)


def nested(depth, wrap=lambda inner: [inner], inner=1):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def sequence(*items):
    return pb.Term(sequence=pb.Terms(items=items))


def run(op, **args):
    return "RunOp", {"op": op, "args": args, "outputs": ["y"]}


UNARY = [
    (limits.DIMENSIONS, "CreateTensor", {"name": "a", "shape": [1] * 33}),
    (limits.DIMENSIONS, "CreateTensor", {"name": "a", "values": nested(33)}),
    (limits.DIMENSIONS, *run("ones", shape=[1] * 33)),
    (limits.TENSOR_BYTES, "CreateTensor", {"name": "a", "shape": [2**32, 2**32]}),
    (limits.NAME_LENGTH, "CreateTensor", {"name": "a" * 257}),
    (limits.NAME_LENGTH, "RunOp", {"op": "ones", "args": {"shape": 1}, "outputs": ["a" * 10**6]}),
    (limits.NESTING, *run("ones", shape=nested(33))),
    (limits.NESTING, *run("ones", shape=nested(60))),
    (limits.NESTING, "CreateTensor", {"name": "a", "values": nested(60)}),
    (limits.SEQUENCE_ITEMS, *run("ones", shape=[1] * 65_537)),
    (limits.RESULTS, "RunOp", {"op": "unstack", "outputs": ["a"] * 65_537}),
]


@pytest.mark.parametrize(("limit", "method", "sent"), UNARY, ids=[c[0].name for c in UNARY])
def test_a_unary_call_past_a_limit_is_refused(limited_server, limit, method, sent):
    with within(limited_server, SLACK), refused(limit):
        limited_server.call(method, sent)


def test_a_call_at_the_limits_works(limited_server):
    name = "a" * limits.NAME_LENGTH.value
    limited_server.call("CreateTensor", name=name, values=nested(32))
    assert limited_server.values(name) == nested(32)
    limited_server.call("DeleteTensor", name=name)


def test_too_many_json_values_are_refused_before_they_are_read(limited_server):
    create, call = service.CreateTensorRequest(name="a"), service.RunOpRequest(op="ones")
    row = b"\x0a\x02\x20\x01" * 65_536  # each is an item `true`
    for _ in range(17):
        create.values.list_value.MergeFromString(row)
    for _ in range(5):
        call.args.fields["shape"].list_value.values.add().list_value.MergeFromString(row)
    # protobuf itself takes about 60 bytes for each value that it parses.
    with within(limited_server, SLACK + 64 * MIB), refused(limits.JSON_VALUES):
        limited_server.stub.CreateTensor(create)
    with within(limited_server, SLACK), refused(limits.ARGUMENT_VALUES):
        limited_server.stub.RunOp(call)


def test_a_message_that_is_too_large_is_refused_by_grpc(limited_server):
    request = service.CreateTensorRequest(name="a", data=bytes(limits.REQUEST_BYTES.value))
    with (
        within(limited_server, SLACK),
        pytest.raises(errors.LimitError, match=str(limits.REQUEST_BYTES.value)),
        typed(),
    ):
        limited_server.stub.CreateTensor(request)


def test_a_corrupt_message_is_not_taken_for_a_deep_one(limited_server):
    with pytest.raises(errors.InvalidValueError, match="cannot be parsed"), typed():
        limited_server.channel.unary_unary("/tensorwire.v1.TensorService/GetTensor")(b"\xff\xff")


def defining(term):
    return {"templates": [template(2, "ones", shape=term)]}


BATCHES = [
    (limits.BATCH_OPS, lambda: {"code": [w for i in range(4097) for w in (1, 0, i + 1)]}),
    (limits.BATCH_OPS, lambda: {"constants": [pb.Contents()] * 4097}),
    (limits.BATCH_WORDS, lambda: {"code": [1] * 262_145}),
    (limits.TEMPLATES, lambda: {"templates": [ONES] * 4097}),
    (limits.TEMPLATES, lambda: {"templates": [template(4097, "ones")]}),
    (limits.TEMPLATE_BYTES, lambda: defining(pb.Term(text="a" * 4 * MIB))),
    (limits.NESTING, lambda: defining(nested(33, sequence, integer(1)))),
    (limits.SEQUENCE_ITEMS, lambda: defining(sequence(*[TENSOR] * 65_537))),
    (limits.ARGUMENT_VALUES, lambda: defining(sequence(*[sequence(*[TENSOR] * 65_536)] * 4))),
    (limits.RESULTS, lambda: {"templates": [template(2, "unstack", 65_537, x=TENSOR)]}),
    (limits.SEQUENCE_ITEMS, lambda: {"synchronize": pb.Synchronize(ids=[1] * 65_537)}),
    (
        limits.INLINE_BYTES,
        lambda: {
            "code": [0, 0, 1],
            "constants": [pb.Contents(dtype="int8", shape=[MIB + 1], data=bytes(MIB + 1))],
            "outcome": pb.Outcome(),
        },
    ),
]


@pytest.mark.parametrize(("limit", "fields"), BATCHES, ids=[each[0].name for each in BATCHES])
def test_a_batch_past_a_limit_is_refused(limited_server, limit, fields):
    with within(limited_server, SLACK), RawSession(limited_server) as stream:
        stream.batch(templates=[ONES])
        with refused(limit):
            stream.batch(**fields())


def test_templates_add_up_over_batches_until_they_are_forgotten(limited_server):
    def define(id_, **fields):
        stream.batch(templates=[template(id_, "ones", dtype=pb.Term(text="a" * 3 * MIB))], **fields)

    with within(limited_server, SLACK), RawSession(limited_server) as stream:
        define(1)
        define(2, forget_templates=True)
        with refused(limits.TEMPLATE_BYTES):
            define(3)


def test_replies_are_kept_only_for_so_many_batches(limited_server):
    with within(limited_server, SLACK), RawSession(limited_server) as stream:
        for _ in range(limits.UNACKNOWLEDGED.value):
            stream.batch(acknowledged=0)
        with refused(limits.UNACKNOWLEDGED):
            stream.batch(acknowledged=0)


def test_an_identity_has_only_so_many_tensors_in_its_sessions_and_names(start_server):
    lowered = limits.TENSORS._replace(value=100)
    prelude = f"from tensorwire_api import limits; limits.TENSORS = limits.{lowered!r}"
    server = start_server(prelude=prelude)
    with within(server, SLACK), tw.connect(server.address, eager=True):
        held = [tw.ones(1) for _ in range(100)]
        with refused(lowered):
            tw.ones(1)
        with refused(lowered):
            server.call("CreateTensor", name="a", values=1)
        del held[50:]
        assert float(held[0][0] + 1) == 2
    # A client that goes on regardless would otherwise fill the server with failed tensors.
    with within(server, SLACK), RawSession(server) as stream, refused(lowered):
        stream.batch(templates=[ONES], code=[w for i in range(200) for w in (1, 0, i + 1)])


def test_sessions_and_calls_in_progress_are_counted(start_server):
    server, released = start_server("--max-sessions", 2), threading.Event()
    sessions = Limit("sessions of this server", 2)
    with within(server, SLACK), RawSession(server), RawSession(server), refused(sessions):
        RawSession(server)

    def stalled(name):
        yield service.UploadRequest(tensor={"name": name, "shape": [1]})
        released.wait()

    most = Limit("calls in progress", 2 * 2 + 128)
    with within(server, SLACK):
        uploads = []
        try:
            for n in range(most.value - 1):
                uploads.append(server.stub.Upload.future(stalled(f"a{n}")))
            eventually(lambda: server.memory_used() == 8 * len(uploads))
            uploads += [server.stub.Upload.future(stalled(name)) for name in "bc"]
            turned_away = eventually(lambda: [each for each in uploads if each.done()])
            with refused(most):
                turned_away[0].result()
        finally:
            released.set()
        for upload in uploads:
            upload.exception()


def wide(*shape, dtype="float64"):
    return tw.broadcast_to(tw.ones((), dtype=dtype), shape)


def chain(count, size):
    letters = "abcdefghijk"
    return tw.einsum(
        ",".join(letters[i : i + 2] for i in range(count)), *[wide(size, size)] * count
    )


def clique(size):
    return tw.einsum("ab,ac,ad,ae,bc,bd,be,cd,ce,de->", *[wide(size, size)] * 10)


@pytest.mark.parametrize(
    ("compute", "limit"),
    [
        (lambda: tw.unstack(wide(10**12)), limits.RESULTS),
        (lambda: tw.sum(wide(10**12)), WORK),
        (lambda: tw.diff(tw.ones(2), n=2**1023), limits.INTEGER_BITS),
        (lambda: tw.ones(4)[(True,) * 64], limits.LONE_BOOLS),
        (lambda: tw.repeat(tw.ones(4), 2**62), limits.TENSOR_BYTES),
    ],
)
def test_an_op_past_a_limit_is_refused(limited_server, compute, limit):
    server = limited_server
    with within(server, SLACK), tw.connect(server.address, eager=True), refused(limit):
        compute()


# Each has the shape of its right result, and the value of all its elements.
TOO_MUCH = {
    "repeat": (lambda: tw.repeat(tw.ones(4), tw.asarray([2**62] * 4)), None, None),
    "bincount": (lambda: tw.bincount(tw.asarray([2**63 - 1])), None, None),
    "diff": (lambda: tw.diff(tw.ones(4), n=10**9), (0,), 0),
    "diff of many": (lambda: tw.diff(wide(2 * 10**9), n=10**9), None, None),
    "einsum of a chain": (lambda: chain(10, 16), (16, 16), 16**9),
    "einsum of a clique": (lambda: clique(1000), (), 1e15),
    "matmul": (lambda: tw.ones((10**12, 0, 2)) @ tw.ones((2, 2)), (10**12, 0, 2), 0),
    "svd": (lambda: tw.linalg.svd(tw.ones((12_000, 1))).S, (1,), 12_000**0.5),
}


def error_or_result(server, compute, shape, value):
    """Whether the call gave its result, as against a typed error."""
    with within(server, QUOTA + SLACK), tw.connect(server.address, eager=True, timeout=60):
        try:
            result = compute()
        except (errors.AllocationError, errors.LimitError):
            return False
        assert result.shape == shape
        np.testing.assert_allclose(np.asarray(result), value, 1e-5)
        return True


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_call_that_would_crash_or_stall_numpy_is_refused_or_right(limited_server, name):
    error_or_result(limited_server, *TOO_MUCH[name])


def prime_from(n):
    return next(p for p in range(n | 1, 2 * n, 2) if all(p % d for d in range(3, int(p**0.5) + 1)))


HUNGRY = {
    "var": lambda n: (lambda: tw.var(wide(n)), (), 0),
    "sort": lambda n: (lambda: tw.sort(wide(n))[-1], (), 1),
    "argmax": lambda n: (lambda: tw.argmax(wide(n)), (), 0),
    "mask": lambda n: (lambda: wide(8, n // 8, 2)[:, wide(n // 8, dtype="bool")].max(), (), 1),
    "median": lambda n: (lambda: tw.median(wide(n)), (), 1),
    "fft": lambda n: (lambda: tw.fft.fft(wide(prime_from(n)))[0], (), prime_from(n)),
    "svd": lambda n: (lambda: tw.linalg.svd(wide(int(n**0.5), 1)).S ** 2, (1,), int(n**0.5)),
}


@pytest.mark.parametrize("name", HUNGRY)
def test_real_memory_stays_within_the_quota_up_to_the_size_that_is_refused(limited_server, name):
    size = 2**16
    while size < 2**28 and error_or_result(limited_server, *HUNGRY[name](size)):
        size = size * 8 // 5
    assert size > 2**16
