"""The two ends agree on a version, and the server refuses what it does not know."""

import pytest

import tensorwire as tw
from support.raw import TENSOR, RawSession, integer, template
from tensorwire import errors
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import protocol

NEW_FIELD = b"\x9a\x06\x00"  # number 99, holding an empty message


def sessions(server):
    return server.call("GetUsage").get("sessions", [])


def test_the_server_answers_with_the_newest_version_that_both_speak(start_server):
    server = start_server(prelude="from tensorwire_api.wire import protocol; protocol.NEWEST = 3")
    for offered, answered in (1, 1), (2, 2), (3, 3), (7, 3):
        with RawSession(server, version=offered) as stream:
            assert stream.version == answered
    with tw.connect(server.address):
        assert tw.ones(2).sum().item() == 2


def test_a_newer_client_works_with_a_server_that_it_still_supports(server, monkeypatch):
    monkeypatch.setattr(protocol, "NEWEST", 2)
    with tw.connect(server.address):
        assert tw.ones(2).sum().item() == 2


@pytest.mark.parametrize(
    ("spoken", "words"),
    [((2, 3), "too old: it speaks protocol version 1, .* needs 2"), ((0, 0), "version 0")],
)
def test_ends_with_no_version_in_common_say_so_and_leave_no_session(
    server, monkeypatch, spoken, words
):
    before = len(sessions(server))
    monkeypatch.setattr(protocol, "OLDEST", spoken[0])
    monkeypatch.setattr(protocol, "NEWEST", spoken[1])
    with pytest.raises(errors.PreconditionError, match=words):
        tw.connect(server.address)
    assert len(sessions(server)) <= before


def test_a_server_that_answers_with_a_version_never_offered_is_too_new(start_server):
    server = start_server(
        prelude="from tensorwire_api.wire import protocol as p; p.agree = lambda _: 9"
    )
    with pytest.raises(errors.PreconditionError, match="too new: it speaks protocol version 9"):
        tw.connect(server.address)
    assert sessions(server) == []


@pytest.mark.parametrize(
    ("part", "place"),
    [
        ("SessionRequest", lambda request: request),
        ("Batch", lambda request: request.batch),
        ("ReadSeveral", lambda request: request.batch.read_several),
        ("ReadSeveral", lambda request: request.batch.read_several.reads[0]),
        ("Contents", lambda request: request.batch.constants[0]),
        ("Template", lambda request: request.batch.templates[1]),
        ("Template", lambda request: request.batch.templates[1].arguments[0]),
        ("Template", lambda request: request.batch.templates[1].arguments[1].value.sequence),
        ("Template", lambda r: r.batch.templates[1].arguments[1].value.sequence.items[0]),
    ],
)
def test_a_batch_with_an_unknown_field_is_refused_before_any_of_it_runs(server, part, place):
    server.call("CreateTensor", name="count", values=[0])
    bump = template(1, "add", results=0, x1=TENSOR, x2=integer(1), out=TENSOR)
    view = template(2, "getitem", x=TENSOR, index=pb.Term(sequence={"items": [pb.Term()]}))
    batch = {
        "sequence": 2,
        "templates": [bump, view],
        "code": [1, 0, 1, 1, 2, 0, 1, 2, 0, 0, 3],
        "constants": [pb.Contents(data=bytes(8))],
        "read_several": {"reads": [{"id": 2}]},
    }
    known, unknown = pb.SessionRequest(batch=batch), pb.SessionRequest(batch=batch)
    place(unknown).MergeFromString(NEW_FIELD)
    with RawSession(server) as stream:
        stream.batch(lookup={"name": "count", "id": 1})
        with pytest.raises(errors.InvalidValueError, match=f"a {part} holds a field that"):
            stream.exchange(unknown)
    assert server.values("count") == [0]
    with RawSession(server) as stream:
        stream.batch(lookup={"name": "count", "id": 1})
        assert list(stream.exchange(known).reply.tensors[0].shape) == [1, 1]
    assert server.values("count") == [1]


def test_an_opening_may_hold_a_newer_clients_fields(server):
    opening = pb.Open(protocol_version=2)
    opening.MergeFromString(NEW_FIELD)
    (response,) = server.stub.Session(iter([pb.SessionRequest(open=opening)]), timeout=60)
    server.call("CloseSession", session=response.opened.session)
    assert response.opened.protocol_version == 1
