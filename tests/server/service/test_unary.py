"""The unary RPCs, with JSON in and out."""

import base64

import numpy as np
import pytest

import tensorwire as tw
from tensorwire import errors
from tensorwire_api.ops import OPS


def run(server, op, outputs=("r",), **args):
    return server.call("RunOp", op=op, args=args, outputs=list(outputs), replace=True)


@pytest.mark.parametrize(
    ("fields", "dtype", "values"),
    [
        ({"values": [[1, 2], [3, 4]]}, "float64", [[1, 2], [3, 4]]),
        ({"values": [1, 2], "shape": [2, 1], "dtype": "INT8"}, "int8", [[1], [2]]),
        ({"values": 2.5}, "float64", 2.5),
        ({"values": []}, "float64", []),
        ({"values": [], "shape": [2, 0]}, "float64", [[], []]),
        ({"values": [True, False]}, "bool", [True, False]),
        ({"values": ["NaN", "-Infinity", 1e300]}, "float64", ["NaN", "-Infinity", 1e300]),
        ({"values": [{"im": 2}, 1]}, "complex128", [{"re": 0, "im": 2}, {"re": 1, "im": 0}]),
        ({"values": [str(2**64 - 1), "7"], "dtype": "uint64"}, "uint64", [str(2**64 - 1), 7]),
        ({"values": [1.5], "dtype": "bfloat16"}, "bfloat16", [1.5]),
        (
            {"data": base64.b64encode(b"\1\0\2\0").decode(), "dtype": "u2", "shape": [2]},
            "uint16",
            [1, 2],
        ),
        ({"data": "", "shape": [0]}, "float64", []),
    ],
)
def test_values_come_back_as_they_went_in(server, fields, dtype, values):
    assert server.call("CreateTensor", name="a", **fields)["dtype"] == dtype
    assert server.values("a") == values


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"values": [[1], [2, 3]]}, errors.ShapeError, "ragged at depth 1"),
        ({"values": [[1], 2]}, errors.ShapeError, "ragged at depth 1"),
        ({"values": [1, 2, 3], "shape": [2, 2]}, errors.ShapeError, "does not fill"),
        ({"values": [[1, 2, 3]], "shape": [3, 1]}, errors.ShapeError, "does not fill"),
        ({"data": "AAAA", "shape": [1]}, errors.ShapeError, "takes 8 bytes, but 3"),
        ({"values": [1.5], "dtype": "int32"}, errors.InvalidValueError, "1.5 is not a value"),
        ({"values": ["NaN"], "dtype": "int32"}, errors.InvalidValueError, "nan is not a value"),
        ({"values": [256], "dtype": "uint8"}, errors.InvalidValueError, "not a value of uint8"),
        ({"values": [1e39], "dtype": "float32"}, errors.InvalidValueError, "not a value"),
        ({"values": [2**53], "dtype": "int64"}, errors.InvalidValueError, "as strings"),
        ({"values": [str(2**53 + 1)]}, errors.DTypeError, "set `dtype`"),
        ({"values": [{"im": 1}], "dtype": "float32"}, errors.DTypeError, "imaginary"),
        ({"values": [None]}, errors.InvalidValueError, "null is not an element"),
        ({"values": ["one"]}, errors.InvalidValueError, '"one" is not an element'),
        ({"values": [1], "dtype": "object"}, errors.DTypeError, "not a dtype"),
        ({"values": [1], "device": "cuda:9"}, errors.NotFoundError, "no device"),
        ({"values": nested(33)}, errors.LimitError, "limit of 32"),
        ({"values": nested(80)}, errors.LimitError, "32 levels of nesting"),
        ({"shape": [10**12]}, errors.AllocationError, "8000000000000 bytes"),
        ({"shape": [2**32, 2**32]}, errors.LimitError, "bytes of a tensor"),
        ({"shape": [-2, -3]}, errors.ShapeError, "negative"),
        ({"values": [1], "name": "1st"}, errors.InvalidValueError, "not a tensor name"),
        ({"values": [1], "name": "NaN"}, errors.InvalidValueError, "not a tensor name"),
        ({"values": [1], "name": "a\n"}, errors.InvalidValueError, r"'a\\n' is not"),
        ({"values": [1], "name": "a" * 257}, errors.LimitError, "limit of 256"),
        ({"values": [1], "replace": False}, errors.AlreadyExistsError, "set replace"),
    ],
)
def test_a_bad_create_is_refused_and_changes_nothing(server, fields, kind, message):
    server.call("CreateTensor", name="a", values=[7])
    with pytest.raises(kind, match=message):
        server.call("CreateTensor", {"name": "a", "replace": True} | fields)
    assert (server.values("a"), server.memory_used()) == ([7], 8)


def test_any_byte_but_zero_is_a_true_bool(server):
    server.call("CreateTensor", name="a", dtype="bool", shape=[2], data="AgA=")
    run(server, "bitwise_xor", x1="a", x2=True)
    assert server.values("r") == [False, True]


def test_a_whole_scalar_operand_is_an_int(server):
    server.call("CreateTensor", name="a", dtype="int64", values=[1])
    for scalar, dtype, value in [
        (2, "int64", 3),
        (2.5, "float64", 3.5),
        ("Infinity", "float64", "Infinity"),
        (str(2**53 + 1), "int64", str(2**53 + 2)),
        (1e300, "float64", 1e300),
        ({"re": 1, "im": 2}, "complex128", {"re": 2, "im": 2}),
    ]:
        assert run(server, "add", x1="a", x2=scalar)["tensors"][0]["dtype"] == dtype
        assert server.values("r") == [value]
    with pytest.raises(errors.InvalidValueError, match=r"add: .* as strings"):
        run(server, "add", x1="a", x2=2**53)


@pytest.mark.parametrize("index", ["1:3, ...", " -1 ", "::-2,None,0", "picks, 1", "picks,", "", 2])
def test_an_index_is_a_string(server, index):
    a, picks = np.arange(8.0).reshape(4, 2), np.array([3, 0])
    server.call("CreateTensor", name="a", values=a.tolist())
    server.call("CreateTensor", name="picks", values=picks.tolist(), dtype="int64")
    run(server, "getitem", x="a", index=index)
    assert server.values("r") == eval(f"a[{index or ()}]", {"a": a, "picks": picks}).tolist()


def test_ops_of_every_kind_run_by_name(server):
    server.call("CreateTensor", name="a", values=[[2, 0], [0, 4]])
    run(server, "nonzero", ["rows", "columns"], x="a")
    run(server, "unstack", ["top", "bottom"], x="a")
    written = run(server, "setitem", [], x="top", index="1", value=1)
    run(server, "concat", arrays=["bottom", "top"])
    assert [each["name"] for each in written["tensors"]] == ["top"]
    assert [server.values(name) for name in ("rows", "a", "r")] == [
        [0, 1],
        [[2, 1], [0, 4]],
        [0, 4, 2, 1],
    ]
    run(server, "linalg.inv", x="a")
    assert server.values("r") == [[0.5, -0.125], [0, 0.25]]


def test_a_failed_op_changes_nothing(server):
    server.call("CreateTensor", name="a", values=[1, 2, 3])
    server.call("CreateTensor", name="i", values=[0, 3], dtype="int64")
    for kind, request in [
        (
            errors.IndexOutOfRangeError,
            {"op": "setitem", "args": {"x": "a", "index": "i", "value": 9}},
        ),
        (
            errors.IndexOutOfRangeError,
            {"op": "take", "args": {"x": "a", "indices": "i"}, "outputs": ["a"], "replace": True},
        ),
        (errors.AlreadyExistsError, {"op": "unstack", "args": {"x": "i"}, "outputs": ["b", "a"]}),
        (errors.InvalidValueError, {"op": "unstack", "args": {"x": "i"}, "outputs": ["b", "b"]}),
        (
            errors.SignatureError,
            {"op": "add", "args": {"x1": "a", "x2": 1, "out": "a"}, "outputs": ["b"]},
        ),
        (errors.SignatureError, {"op": "sin", "args": {"x": "a"}}),
        (errors.InvalidValueError, {"op": "getitem", "args": {"x": "a", "index": "[0, 1]"}}),
    ]:
        with pytest.raises(kind):
            server.call("RunOp", request)
    assert [each["name"] for each in server.call("ListTensors")["tensors"]] == ["a", "i"]
    assert (server.values("a"), server.memory_used()) == ([1, 2, 3], 40)


def test_rebinding_a_name_leaves_a_sessions_handle_alone(server, session):
    server.call("CreateTensor", name="a", values=[1, 2, 3, 4])
    x = tw.lookup("a")
    assert server.call("ReshapeTensor", name="a", shape=[2, -1])["shape"] == ["2", "2"]
    assert server.call("SyncTensor", name="a", device="CPU:1")["device"] == "cpu:1"
    x[0] = 9
    tw.synchronize()
    assert server.values("a") == [[9, 2], [3, 4]]
    server.call("CreateTensor", name="a", values=0, replace=True)
    server.call("DeleteTensor", name="a")
    assert (x.shape, x.device.name, np.asarray(x).tolist()) == ((4,), "cpu:0", [9, 2, 3, 4])


@pytest.mark.parametrize("shape", [(400_000,), (2 * 10**6, 0), (10**12, 0), (200_000, 1, 1, 1)])
def test_a_tensor_too_large_for_one_reply_names_the_streaming_rpc(server, shape):
    run(server, "zeros", shape=list(shape))
    with pytest.raises(errors.LimitError, match="use the streaming RPC Download"):
        server.values("r")


def test_the_exact_size_of_a_reply_decides(server):
    run(server, "zeros", shape=380_000)
    assert len(server.values("r")) == 380_000
    run(server, "full", shape=300_000, fill_value=str(2**62))
    with pytest.raises(errors.LimitError, match="Download"):
        server.values("r")


def test_a_long_listing_comes_in_pages(start_server):
    server = start_server()
    names = [f"t{n:04}" for n in range(1001)]
    run(server, "zeros", ["z"], shape=1001)
    run(server, "unstack", names, x="z")
    first = server.call("ListTensors")
    second = server.call("ListTensors", page_token=first["next_page_token"])
    assert [each["name"] for each in first["tensors"] + second["tensors"]] == [*names, "z"]
    assert "next_page_token" not in second


def test_every_op_is_listed_with_its_parameters(server):
    listed = {op["name"]: op for op in server.call("ListOps")["ops"]}
    assert set(listed) == set(OPS)
    assert all(op["doc"] for op in listed.values())
    assert listed["nn.softmax"]["parameters"] == [
        {"name": "x", "type": "Tensor", "required": True},
        {"name": "axis", "type": "int", "default_value": "-1"},
    ]
