"""The server trusts nothing that comes on a session's stream."""

import numpy as np
import pytest

from support.raw import TENSOR, RawSession, integer, template
from tensorwire import errors
from tensorwire_api.v1 import session_pb2 as pb

ONES, ADD, UNSTACK = 1, 2, 3
TEMPLATES = [
    template(ONES, "ones", shape=integer(2)),
    template(ADD, "add", x1=TENSOR, x2=TENSOR),
    template(UNSTACK, "unstack", results=2, x=TENSOR),
]


def read(stream, id_):
    return np.frombuffer(stream.batch(read=pb.Read(id=id_)).tensors[0].data).tolist()


@pytest.fixture
def stream(server):
    with RawSession(server) as stream:
        stream.batch(templates=TEMPLATES, code=[ONES, 0, 1])
        yield stream


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"code": [ADD, 0, 1, 1, 1]}, errors.AlreadyExistsError),
        ({"code": [UNSTACK, 0, 1, 2, 2]}, errors.AlreadyExistsError),
        ({"lookup": pb.Lookup(name="a", id=1)}, errors.AlreadyExistsError),
        ({"code": [ADD, 0, 1, 7, 2]}, errors.NotFoundError),
        ({"code": [-1, -1]}, errors.NotFoundError),
        ({"code": [9, 0, 2]}, errors.InvalidValueError),
        ({"code": [ADD, 0, 1, 1, 0]}, errors.InvalidValueError),
        ({"code": [ADD, 0, 1]}, errors.InvalidValueError),
        ({"code": [UNSTACK, 0, 1, 2]}, errors.InvalidValueError),
        ({"code": [0, 0, 2]}, errors.InvalidValueError),
        ({"code": [ADD, 0, 1, 1, 2], "forget_templates": True}, errors.InvalidValueError),
        ({"sequence": 5}, errors.InvalidValueError),
        ({"templates": [template(4, "sin", x=pb.Term(hole=99))]}, errors.InvalidValueError),
        ({"templates": [template(4097, "sin")]}, errors.LimitError),
    ],
)
def test_a_broken_batch_ends_its_session_alone(server, stream, fields, kind):
    with RawSession(server) as other:
        other.batch(templates=TEMPLATES, code=[ONES, 0, 1, ADD, 0, 1, 1, 2, -1])
        with pytest.raises(kind):
            stream.batch(**fields)
        assert (read(other, 2), server.memory_used()) == ([2, 2], 16)


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        (template(4, "sum", x=TENSOR, axis=integer(5)), errors.AxisError),
        (template(4, "sum", x=TENSOR, axis=pb.Term(text="rows")), errors.SignatureError),
        (template(4, "unstack", x=TENSOR), errors.SignatureError),
        (template(4, "__import__", x=TENSOR), errors.NotFoundError),
    ],
)
def test_a_call_that_the_declaration_refuses_fails_in_its_result(stream, bad, kind):
    stream.batch(templates=[bad], code=[4, 0, 1, 2, ADD, 0, 2, 1, 3])
    with pytest.raises(kind):
        read(stream, 3)
    assert read(stream, 1) == [1, 1]


def test_a_constant_with_the_wrong_number_of_bytes_fails_in_its_result(stream):
    stream.batch(code=[0, 0, 2], constants=[pb.Contents(shape=[2], data=b"short")])
    with pytest.raises(errors.ShapeError, match="takes 16 bytes, but 5"):
        read(stream, 2)


def test_opening_agrees_a_version(server):
    with RawSession(server, version=7):
        pass
    with pytest.raises(errors.PreconditionError, match="version 0"):
        RawSession(server, version=0)


def test_a_resumed_session_fences_the_old_stream_and_repeats_a_reply_without_rerunning(
    server, stream
):
    bump = template(4, "add", results=0, x1=TENSOR, x2=TENSOR, out=TENSOR)
    batch = {"templates": [bump], "code": [4, 0, 1, 1, 1], "read": pb.Read(id=1), "acknowledged": 1}
    first = stream.batch(**batch)
    stream.batch(code=[4, 0, 1, 1, 1], acknowledged=1)
    with RawSession(server, stream.id) as resumed:
        assert resumed.batch(**batch, sequence=2) == first
        resumed.sequence = 3
        assert read(resumed, 1) == [4, 4]
        with pytest.raises(errors.PreconditionError, match="taken over"):
            read(stream, 1)
