"""Bounds travel with each record, so a bad one can arrive at any time, and new ones without end."""

import numpy as np
import psutil
import pytest

import tensorwire as tw
from support.fusion import counted, with_and_without
from support.harness import MIB
from support.programs import all_at_once
from support.raw import TENSOR, RawSession, integer, template
from tensorwire_api.v1 import session_pb2 as pb

BOUND, NONE = pb.Term(hole=pb.HOLE_BOUND), pb.Term()
ARANGE, ELEMENT, STEPPED, ONES, ADD_INTO = range(1, 6)
TEMPLATES = [
    template(ARANGE, "arange", start=integer(40)),
    template(ELEMENT, "getitem", x=TENSOR, index=pb.Term(sequence={"items": [BOUND]})),
    template(
        STEPPED,
        "getitem",
        x=TENSOR,
        index=pb.Term(sequence={"items": [{"slice": {"items": [NONE, BOUND, BOUND]}}]}),
    ),
    template(ONES, "ones", shape=pb.Term(sequence={"items": [BOUND]})),
    template(ADD_INTO, "add", 0, x1=TENSOR, x2=TENSOR, out=TENSOR),
]


@pytest.fixture(scope="module")
def pair():
    with with_and_without() as servers:
        yield servers


def one_round(n, position, stop, step, length):
    """`x[:stop:step] += x[position]`, and `ones(length)`. It keeps tensors `n` to `n + 2`."""
    return [
        *(ELEMENT, 1, 1, position, n, STEPPED, 2, 1, stop, step, n + 1),
        *(ONES, 3, length, n + 2, ADD_INTO, 4, n + 1, n, n + 1),
    ]


def read(stream, id_):
    try:
        return stream.batch(read=pb.Read(id=id_)).tensors[0].data
    except tw.errors.Error as error:
        return error


@pytest.mark.parametrize(
    ("bounds", "failed", "kind"),
    [
        ((40, 5, 1, 1), 0, tw.errors.IndexOutOfRangeError),
        ((-(2**63), 5, 1, 1), 0, tw.errors.IndexOutOfRangeError),
        ((3, 5, 0, 1), 1, tw.errors.InvalidValueError),
        ((3, 0, 1, -1), 2, tw.errors.ShapeError),
        ((3, 0, 1, 2**62), 2, tw.errors.LimitError),
        ((3, 0, 1, 2**37), 2, tw.errors.AllocationError),
    ],
)
def test_a_bad_bound_in_a_replayed_loop_gets_a_typed_error_and_changes_nothing(
    pair, bounds, failed, kind
):
    for server in pair:
        with RawSession(server) as stream:
            stream.batch(templates=TEMPLATES, code=[ARANGE, 0, 1])
            for n in range(1, 39):
                stream.batch(code=one_round(10 * n, n, n, 1 + n % 2, n))
            before = read(stream, 1)
            stream.batch(code=one_round(400, *bounds))
            assert type(read(stream, 400 + failed)) is kind
            stream.batch(templates=[template(9, "clear_error", 0, x=TENSOR)], code=[9, 0, 1])
            assert read(stream, 1) == before
    assert counted(pair[0])[0] > 40


def test_a_numpy_scalar_of_the_arrays_dtype_is_no_upload_and_any_other_promotes(session):
    x = tw.ones(2, dtype="float32")
    for _ in range(2):  # the second time, there are plans
        before = session.stats().bytes_uploaded
        y = np.float32(0.1) * x - np.float32(2)
        y *= np.float32(3)
        y[0] = np.float32(0.7)
        assert session.stats().bytes_uploaded == before
        assert y.tolist() == [np.float32(0.7), (np.float32(0.1) - 2) * 3]
        assert (y.dtype, (np.float64(2) * x).dtype, (x + np.int64(1)).dtype) == ("f4", "f8", "f8")


@pytest.mark.slow
def test_a_million_ops_with_ever_new_bounds_leave_the_memory_of_both_ends_flat(start_server):
    server, me = start_server(), psutil.Process()
    with tw.connect(server.address):
        x, total = tw.ones(2**20), tw.zeros(())

        def work(steps):
            for i in steps:
                part = x[i : i + 1 + i % 5000 : 1 + i % 7]
                total[...] = tw.reshape(part, (-1, 1))[-1, 0] + x[i]
            assert float(total) == 2
            return np.array([me.memory_info().rss, server.rss])

        before = work(range(15_000))
        grown = work(range(15_000, 15_000 + 1_000_000 // 6)) - before
    assert grown.max() < 6 * MIB


def test_a_write_that_grows_in_a_replayed_loop_is_charged_for_the_operand_that_it_overlaps():
    with with_and_without("--quota", "10MiB") as servers:
        for server in servers:
            with tw.connect(server.address) as session:
                x = tw.ones(MIB)
                with all_at_once(session):
                    for n in *range(10, 100), MIB, *range(10, 50):
                        part = x[1:n]
                        part **= x[: n - 1]
                with pytest.raises(tw.errors.AllocationError, match=r"^pow: .*quota"):
                    tw.synchronize()
        assert counted(servers[0])[0] > 100


def test_a_result_past_a_limit_names_its_op_even_when_its_form_has_a_rule(session):
    one = tw.ones(1, dtype="int8")
    assert (tw.broadcast_to(one, (2,)) * 1.5).tolist() == [1.5, 1.5]
    with pytest.raises(tw.errors.LimitError, match=r"^multiply: bytes of a tensor"):
        tw.broadcast_to(one, (2**62 - 1,)) * 1.5
