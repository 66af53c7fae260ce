"""Damaged files and requests give only typed errors. `make fuzz` runs 10,000 of each."""

import collections
import os
import random

import pytest
from google.protobuf.message import Message

import tensorwire as tw
from support.function_files import SAMPLE_ARGUMENTS, publish_sample, rewritten
from support.harness import ROOT, typed
from support.serving import delete_all
from tensorwire import errors
from tensorwire_api.inference import inference_pb2
from tensorwire_api.v1 import service_pb2 as pb

COUNT = int(os.environ.get("FUZZ_COUNT", 3000)) // 10
SEED = int(os.environ.get("FUZZ_SEED", 0))
NUMBERS = [0, 1, 2, 3, -1, -8, 8, 24, 2**31 - 1, 2**40, 2**63 - 1]
TEXTS = ["", "x", "y", "steps", "float16", "complex128", "cpu:9", "add", "1", "FP64", "a/b", "\0"]
pytestmark = pytest.mark.slow


def damage(message, rng):
    """Change one field, somewhere in a message."""
    while True:
        field, value = rng.choice(message.ListFields())
        if isinstance(value, Message | int | float | str | bytes):
            inner, place = value, None
        else:
            place = rng.choice([*value] if hasattr(value, "keys") else range(len(value)))
            inner = value[place]
        if rng.random() < 0.08 or (isinstance(inner, Message) and not inner.ListFields()):
            return message.ClearField(field.name) if place is None else value.__delitem__(place)
        if not isinstance(inner, Message):
            break
        message = inner
    new = {str: rng.choice(TEXTS), bytes: rng.randbytes(rng.choice([0, 8, 16])), bool: not inner}
    new = new.get(type(inner), rng.choice([*NUMBERS, inner + 1 if type(inner) is int else 0.5]))
    try:
        setattr(message, field.name, new) if place is None else value.__setitem__(place, new)
    except ValueError:  # a number that the field cannot hold
        message.ClearField(field.name)


def scrambled(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3])):
        data[rng.randrange(min(len(data), rng.choice([400, len(data)])))] = rng.randrange(256)
    return bytes(data[: rng.choice([None, None, None, rng.randrange(len(data))])])


def outcome(send, request, **options):
    try:
        with typed():
            send(request, **options)
    except errors.Error as error:
        assert not isinstance(error, errors.UnknownError | errors.UnavailableError)  # noqa: PT017
        return error.reason
    return "OK"


def test_damaged_files_are_skipped_or_serve(start_server, tmp_path):
    """Each is a file of another identity, and most have a checksum that matches the damage."""
    whole = (ROOT / "tests/released/function-1.safetensors").read_bytes()
    rng, counts = random.Random(SEED), collections.Counter()
    (request := pb.CallFunctionRequest(name="sample")).args.update(SAMPLE_ARGUMENTS)

    def first_variant_damaged(message):
        del message.variants[rng.choice([1, 1, 2]) :]
        damage(message, rng)

    for first in range(0, COUNT, 1000):
        owners = [f"u{number}" for number in range(min(1000, COUNT - first))]
        for owner in owners:
            (folder := tmp_path / ".functions" / owner).mkdir(parents=True, exist_ok=True)
            data = (
                scrambled(whole, rng)
                if rng.random() < 0.2
                else rewritten(whole, first_variant_damaged)
            )
            (folder / "sample.safetensors").write_bytes(data)
        (tmp_path / "tokens").write_text("".join(f"{x} {x:_<16}\n" for x in owners))
        server = start_server(
            "--data-dir", tmp_path, "--token-file", tmp_path / "tokens", "--memory-limit", "64MiB"
        )
        for owner in owners:
            header = [("authorization", f"Bearer {owner:_<16}")]
            server.stub.ListFunctions(pb.ListFunctionsRequest(), metadata=header)
            counts[outcome(server.stub.CallFunction, request, metadata=header, timeout=1)] += 1
            deletion = pb.DeleteFunctionRequest(name="sample")
            outcome(server.stub.DeleteFunction, deletion, metadata=header, timeout=30)
        assert "Traceback" not in server.log, server.log[server.log.index("Traceback") :][:3000]
        server.stop()
    print(counts)
    assert min(counts["OK"], counts["FUNCTION_NOT_FOUND"]) > COUNT // 50


def test_damaged_requests_are_refused_or_answered(start_server, tmp_path):
    server = start_server("--data-dir", tmp_path, "--memory-limit", "64MiB")
    with tw.connect(server.address):
        publish_sample()
        tw.publish_function(
            "real", lambda x, steps: x * steps[:, None], [[1.0, 2]], [1], batched=True
        )
        tw.publish("a", tw.ones((1, 2)))
    json = pb.CallFunctionRequest(name="sample", outputs={"y": "b"}, replace=True)
    json.args.update({"x": "a", "steps": {"values": [1], "shape": [1], "dtype": "int64"}})
    (inline := pb.CallFunctionRequest(name="sample")).args.update(
        SAMPLE_ARGUMENTS | {"steps": {"data": "AAAAAAAAAAA="}}
    )
    x, steps = (
        {"name": "x", "datatype": "FP64", "shape": [1, 2]},
        {"name": "steps", "datatype": "INT64", "shape": [1]},
    )
    raw = inference_pb2.ModelInferRequest(
        model_name="real",
        inputs=[x, steps],
        raw_input_contents=[bytes(16), bytes(8)],
        outputs=[{"name": "output0"}],
    )
    x["contents"], steps["contents"] = {"fp64_contents": [1, 2]}, {"int64_contents": [1]}
    spelt = inference_pb2.ModelInferRequest(model_name="real", inputs=[x, steps])
    ours = server.channel.unary_unary("/tensorwire.v1.TensorService/CallFunction")
    theirs = server.channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
    rng, counts = random.Random(SEED), collections.Counter()
    for _ in range(COUNT):
        send, model = rng.choice([(ours, json), (ours, inline), (theirs, raw), (theirs, spelt)])
        damage(request := type(model).FromString(model.SerializeToString()), rng)
        data = request.SerializeToString()
        data = scrambled(data, rng) if data and rng.random() < 0.2 else data
        counts[outcome(send, data, timeout=30)] += 1
    print(counts)
    assert {"OK", "SHAPE_MISMATCH", "SIGNATURE_MISMATCH", "DTYPE_MISMATCH"} <= counts.keys()
    delete_all(server)
    server.call("DeleteAllTensors")
    assert (server.memory_used(), "Traceback" in server.log) == (0, False)
