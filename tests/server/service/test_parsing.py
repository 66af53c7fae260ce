"""A message that is parsed in pieces is the one that protobuf gives for the whole."""

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.service import parsing

LEAVES = st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(max_size=200)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=2), inner)
)


@pytest.fixture(autouse=True, scope="module")
def tiny_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "_PIECE", 16)
        yield


def outcome(merge, data):
    try:
        merge(message := pb.RunOpRequest(), data)
    except DecodeError:
        return "refused"
    return message.SerializeToString(deterministic=True)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), min_size=1, max_size=2), st.data())
def test_whole_repeated_and_damaged_messages_come_out_the_same(arguments, data):
    wire = bytearray()
    for each in arguments:
        (request := pb.RunOpRequest(op="add", outputs=["x" * 200], replace=True)).args.update(each)
        wire += request.SerializeToString()
    for place in data.draw(st.lists(st.integers(0, len(wire) - 1), max_size=1)):
        wire[place] = data.draw(st.integers(0, 255))
    expected = outcome(pb.RunOpRequest.MergeFromString, bytes(wire))
    assert outcome(parsing.merge_in_pieces, memoryview(bytes(wire))) == expected
