"""The Open Inference Protocol; who may call a function; and what tells a client to try again."""

import json
import os
import re
import sys
import venv
from pathlib import Path

import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status

import tensorwire as tw
from support.deployments import Loopback, needs, output
from support.gates import Gate
from support.harness import ROOT, eventually, typed
from support.serving import inference, start_call
from tensorwire import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.v1 import session_pb2

X = {"name": "x", "datatype": "INT8", "shape": [2, 1]}
TYPED = X | {"contents": {"int_contents": [1, 2]}}


@pytest.fixture
def model(server, session):
    tw.publish_function(
        "m", lambda x: {"twice": 2 * x, "half": x / 2}, np.ones((1, 1), "int8"), batched=True
    )
    return server


def test_metadata_describes_the_server_and_each_function(model):
    assert (inference(model, "ServerLive").live, inference(model, "ServerReady").ready) == (
        True,
        True,
    )
    assert inference(model, "ServerMetadata").name == "tensorwire"
    asked = [("m", ""), ("m", "1"), ("m", "2"), ("other", "")]
    assert [inference(model, "ModelReady", name=n, version=v).ready for n, v in asked] == [
        1,
        1,
        0,
        0,
    ]
    found = inference(model, "ModelMetadata", name="m")
    assert [(x.name, x.datatype, x.shape) for x in (*found.inputs, *found.outputs)] == [
        ("x", "INT8", [-1, 1]),
        ("twice", "INT8", [-1, 1]),
        ("half", "FP64", [-1, 1]),
    ]


def test_a_reply_is_raw_or_typed_as_its_request_was(model):
    raw = inference(
        model, "ModelInfer", model_name="m", id="7", inputs=[X], raw_input_contents=[b"\1\2"]
    )
    assert (raw.id, raw.raw_output_contents) == ("7", [b"\2\4", np.array([0.5, 1]).tobytes()])
    (half,) = inference(
        model, "ModelInfer", model_name="m", inputs=[TYPED], outputs=[{"name": "half"}]
    ).outputs
    assert (half.shape, half.contents.fp64_contents) == ([2, 1], [0.5, 1])


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"inputs": []}, errors.SignatureError, "'x': it is missing"),
        ({"inputs": [TYPED, TYPED]}, errors.SignatureError, "'x': it is given twice"),
        ({"inputs": [TYPED | {"datatype": "FP32"}]}, errors.DTypeError, "must be INT8"),
        (
            {"inputs": [TYPED | {"shape": [1, 2]}]},
            errors.ShapeError,
            r"expected m\(x: int8\[rows, 1\]",
        ),
        ({"inputs": [TYPED | {"shape": [-1, 1]}]}, errors.ShapeError, "'x'"),
        ({"inputs": [TYPED | {"shape": [10**12, 1]}]}, errors.ShapeError, "has 2 elements"),
        ({"inputs": [X | {"contents": {"int_contents": [1, 300]}}]}, OverflowError, "'x'"),
        (
            {"inputs": [X | {"contents": {"fp32_contents": [1, 2]}}]},
            errors.DTypeError,
            "int_contents",
        ),
        ({"inputs": [X], "raw_input_contents": [b"1"]}, errors.ShapeError, "takes 2 bytes"),
        ({"raw_input_contents": [b"12"]}, errors.InvalidValueError, "raw contents for every"),
        ({"outputs": [{"name": "third"}]}, errors.SignatureError, "no such result"),
        (
            {"outputs": [{"name": "half", "parameters": {"classification": {}}}]},
            ValueError,
            "lacks",
        ),
        ({"model_version": "2"}, errors.NotFoundError, "no version"),
    ],
)
def test_a_bad_request_gets_its_typed_error(model, fields, kind, message):
    with pytest.raises(kind, match=message):
        inference(model, "ModelInfer", **{"model_name": "m", "inputs": [TYPED]} | fields)


def test_an_identity_has_only_its_own_functions(start_server, tmp_path):
    (tmp_path / "tokens").write_text("alice a\nbob b\n")
    server = start_server(
        "--token-file", tmp_path / "tokens", "--operator", "bob", "--data-dir", tmp_path
    )
    bob = [("authorization", "Bearer b")]
    with tw.connect(server.address, token="a"):
        tw.publish_function("m", lambda x: x + 1, 1.0, persist=True)
        with tw.connect(server.address, token="b") as session:
            assert not server.stub.ListFunctions(pb.ListFunctionsRequest(), metadata=bob).functions
            assert not inference(server, "ModelReady", bob, name="m").ready
            for attempt in (
                lambda: tw.lookup_function("m"),
                lambda: tw.unpublish_function("m"),
                lambda: inference(server, "ModelInfer", bob, model_name="m"),
                lambda: server.stub.CallFunction(pb.CallFunctionRequest(name="m"), metadata=bob),
            ):
                with (
                    pytest.raises(errors.NotFoundError, match=r"no function is named 'm'$"),
                    typed(),
                ):
                    attempt()
            tw.publish_function("m", lambda x: x - 1, 1.0, persist=True, replace=True)
            with pytest.raises(errors.InvalidValueError):
                session.save("../.functions/alice/m.safetensors", {"x": tw.ones(1)}, replace=True)
        assert float(tw.lookup_function("m")(1)) == 2
    with pytest.raises(errors.AuthenticationError):
        inference(server, "ModelMetadata", name="m")
    assert inference(server, "ServerReady").ready


def outcome(call):
    """A failed call's code, and whether it says when to try again."""
    details = rpc_status.from_call(call).details
    return call.code().name, any(x.Is(error_details_pb2.RetryInfo.DESCRIPTOR) for x in details)


def test_a_refusal_that_will_pass_says_so_and_draining_keeps_the_released_codes(
    start_server, tmp_path
):
    gate = Gate(tmp_path)
    server = start_server("--max-sessions", 1, prelude=gate.prelude)
    opening = session_pb2.SessionRequest(open={"protocol_version": 1})
    session = tw.connect(server.address)
    with pytest.raises(grpc.RpcError) as full:
        next(server.stub.Session(iter([opening])))
    too_deep = server.stub.CreateTensor.future(pb.CreateTensorRequest(name="a", shape=[1] * 33))
    assert outcome(full.value) == ("RESOURCE_EXHAUSTED", True)
    assert outcome(too_deep) == ("RESOURCE_EXHAUSTED", False)
    with gate.shut():
        tw.sin(tw.ones(100_000))
        gate.await_kernel()
        server.process.terminate()
        eventually(lambda: not inference(server, "ServerReady").ready)
        assert inference(server, "ServerLive").live
        assert outcome(server.stub.GetTensor.future(pb.GetTensorRequest())) == ("ABORTED", True)
        assert outcome(start_call(server, "f")) == ("UNAVAILABLE", True)
    session._leave()


def test_a_listing_takes_a_page_size(server):
    for name in "abc":
        server.call("CreateTensor", name=name, values=1)
    page = server.call("ListTensors", page_size=2)
    assert ([each["name"] for each in page["tensors"]], page["next_page_token"]) == (
        ["a", "b"],
        "b",
    )
    with pytest.raises(errors.InvalidValueError, match="page_size"):
        server.call("ListTensors", page_size=-1)


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    """A Python with Triton's client, whose pins differ from ours."""
    venv.create(folder := tmp_path_factory.mktemp("triton"), with_pip=True)
    output(folder / "bin/pip", "install", "-q", "-r", ROOT / "tests/project/triton.txt")
    return folder / "bin/python"


@pytest.mark.slow
@needs("grpcurl")
def test_the_example_trains_publishes_kills_and_calls_from_both_clients(triton):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script, address = ROOT / "examples/serve_classifier.sh", Loopback()["server"]
    said = output(
        "sh", script, address, PATH=path, TRITON_PYTHON=str(triton), TENSORWIRE_DEVICE="cpu:0"
    )
    assert int(re.search(r"right on (\d+)%", said)[1]) >= 88
    digit = re.search(r"the last of them is (\d)", said)[1]
    assert json.loads(said[said.index("{") : said.rindex("}") + 1])["results"]["digit"][
        "values"
    ] == [int(digit)]
    assert f"tritonclient reads [{digit}]" in said


@pytest.mark.slow
def test_tritons_client_gets_every_datatype_beside_our_messages_in_one_process(
    triton, server, session
):
    names = (
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
    )
    for name in names.split():
        tw.publish_function(name, lambda x: x[:, ::-1], tw.ones((1, 2), dtype=name), batched=True)
    code = f"""
import numpy as np, ml_dtypes, tritonclient.grpc as triton
from tensorwire_api.inference import inference_pb2
assert inference_pb2.ModelInferRequest.DESCRIPTOR.full_name == "inference.ModelInferRequest"
client = triton.InferenceServerClient("{server.address}")
assert client.is_server_live() and client.is_server_ready() and not client.is_model_ready("none")
assert client.get_server_metadata(as_json=True)["name"] == "tensorwire"
for name in "{names}".split():
    x = np.arange(6).reshape(3, 2).astype(name)
    given = triton.InferInput("x", x.shape, client.get_model_metadata(name).inputs[0].datatype)
    given.set_data_from_numpy(x)
    found = client.infer(name, [given], outputs=[triton.InferRequestedOutput("output0")])
    np.testing.assert_array_equal(found.as_numpy("output0"), x[:, ::-1], strict=True)
    print(name, end=" ")
"""
    assert output(triton, "-c", code, PYTHONPATH=str(ROOT / "protos")) == names + " "


@pytest.mark.slow
@needs("grpcurl")
def test_grpcurl_finds_both_services_by_reflection(model):
    def grpcurl(method, request):
        return json.loads(
            output("grpcurl", "-plaintext", "-d", json.dumps(request), model.address, method)
        )

    found = grpcurl(
        "inference.GRPCInferenceService/ModelInfer", {"model_name": "m", "inputs": [TYPED]}
    )
    assert found["outputs"][0]["contents"] == {"int_contents": [2, 4]}
    ours = "tensorwire.v1.TensorService/"
    model.call("CreateTensor", name="rows", dtype="int8", values=[[3]])
    found = grpcurl(
        ours + "CallFunction", {"name": "m", "args": {"x": "rows"}, "outputs": {"half": "p"}}
    )
    assert (found["results"]["twice"]["values"], model.values("p")) == ([[6]], [[1.5]])
    assert grpcurl(ours + "ListFunctions", {})["functions"][0]["batched"]
    assert (
        grpcurl(ours + "DeleteFunction", {"name": "m"}) == grpcurl(ours + "ListFunctions", {}) == {}
    )
