"""Argument types, casts and checks, which read the same from the client and from the server."""

import enum
from typing import Any, Literal

import numpy as np
import pytest

import tensorwire as tw
from support.op_samples import find
from tensorwire import errors
from tensorwire_api import dtypes
from tensorwire_api.ops import indexing
from tensorwire_api.schema import checks
from tensorwire_api.schema.argtypes import BoolOrInt, MismatchError, Operand, Pair, from_annotation
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.kernels.registry import kernel


@pytest.fixture(params=["checked by the SDK", "checked by the server alone"])
def run(request, server, session):
    def by_name(op, **arguments):
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                tw.publish(name, value, replace=True)
                arguments[name] = name
        server.call("RunOp", op=op, args=arguments, outputs=["result"], replace=True)
        return tw.lookup("result")

    return by_name if "server" in request.param else lambda op, **named: find(op)(**named)


def test_a_wrong_call_shows_itself_and_the_valid_form(run):
    with pytest.raises(errors.SignatureError) as caught:
        run("sum", x=np.ones(2), axis="rows")
    assert str(caught.value) == (
        "sum: cannot be called as sum(x=Tensor, *, axis=str)\n"
        "valid: sum(x=<Tensor>, *, axis=<int | tuple of int | None>, dtype=<dtype | None>, "
        "keepdims=<bool>)"
    )


def test_a_bad_axis_names_the_op_the_axis_and_the_shape(run):
    with pytest.raises(errors.AxisError) as caught:
        run("take", x=np.array([[1, 2, 3]]), indices=np.array([0]), axis=2)
    assert str(caught.value) == "take: axis 2 is out of range for shape (1, 3)"
    assert caught.value.metadata == {"op": "take", "axis": "2", "shape": "(1, 3)"}


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"axis": True}, "axis=bool"),
        ({"axis": [0, 0.5]}, "axis=list of (int | float)"),
        ({"keepdims": 1}, "keepdims=int"),
        ({"axes": 0}, "axes=int"),
    ],
)
def test_errors_show_the_type_that_the_user_wrote(run, settings, shown):
    with pytest.raises(errors.SignatureError) as caught:
        run("sum", x=np.ones(2), **settings)
    assert caught.value.metadata["call"].endswith(f", *, {shown})")


def test_a_missing_argument_is_a_signature_error(run):
    with pytest.raises(errors.SignatureError, match=r"called as add\(x1=Tensor\)"):
        run("add", x1=np.ones(2))


def test_casts_and_normalisers_apply(run):
    result = run("sum", x=np.ones((2, 3)), axis=[-1], dtype=" FLOAT32")
    assert (result.dtype, np.asarray(result).tolist()) == (np.float32, [3, 3])


def test_too_many_or_repeated_arguments_are_signature_errors(session):
    x = tw.ones(2)
    with pytest.raises(errors.SignatureError, match=r"called as sin\(x=Tensor, int, str\)"):
        find("sin")(x, 1, "two")
    with pytest.raises(errors.SignatureError, match=r"called as sin\(x=Tensor, x=Tensor\)"):
        find("sin")(x, x=x)
    with pytest.raises(errors.SignatureError, match=r"called as add\(x1=Tensor, x2=str\)"):
        x + "two"


def test_the_sdks_functions_take_their_ops_names_for_operands_too(session):
    x = tw.ones((2, 3))
    assert tw.add(x1=x, x2=1).shape == tw.add(x, x2=x).shape == tw.sin(x=x).shape == (2, 3)
    assert tw.sum(x=x, axis=0).shape == tw.take(x=x[0], indices=[0, 0, 1]).shape == (3,)
    assert tw.eye(n_rows=2).shape == tw.linalg.inv(x=tw.eye(2)).shape == (2, 2)
    assert tw.permute_dims(x=x, axes=(1, 0)).shape == (3, 2)


def test_a_cached_call_does_not_answer_for_an_equal_value_of_another_type(session):
    x = tw.ones((2, 2), dtype="int8")
    assert tw.sum(x, axis=1).shape == x[1].shape == (2,)
    assert x[True].shape == (1, 2, 2)
    for wrong in 1.0, True:
        with pytest.raises(errors.SignatureError):
            tw.sum(x, axis=wrong)
    assert x[1:].shape == (1, 2)
    with pytest.raises(TypeError):
        x[1.0:]
    flags = tw.asarray([True])
    assert [(flags + one).dtype.name for one in (1, 1.0, True)] == ["int64", "float64", "bool"]
    ends = [np.asarray(tw.linspace(1, zero, 2))[1] for zero in (0.0, -0.0)]
    products = [float(tw.ones(()) * zero) for zero in (0.0, -0.0)]
    assert np.signbit(ends).tolist() == np.signbit(products).tolist() == [False, True]
    assert int((x + 126)[0, 0]) == 127
    with pytest.raises(errors.InvalidValueError):
        x + 128


def test_scalars_beyond_64_bits_still_travel(session):
    assert int(tw.zeros((), dtype="uint64") + (2**64 - 1)) == 2**64 - 1
    assert float(tw.ones(()) * 10**30) == 1e30
    assert bool(tw.ones((), dtype="int8") < 10**30)
    with pytest.raises(errors.LimitError):
        tw.ones(()) * 10**5000


class Mode(enum.Enum):
    EDGE = "edge"


@pytest.mark.parametrize(
    ("annotation", "given", "converted", "refused"),
    [
        (int, np.int8(3), 3, True),
        (BoolOrInt, True, 1, 1.0),
        (float, 2, 2.0, "2"),
        (complex, np.complex64(1j), 1j, None),
        (Pair, 3, (3, 3), (1, 2, 3)),
        (tuple[float, ...], [1, 2.5], (1.0, 2.5), 1.0),
        (Mode, "edge", Mode.EDGE, 1),
        (Literal["a", "b"] | None, None, None, 0),
        (dtypes.DType, "<f4", dtypes.float32, 4),
        (tuple[Any, ...], [None, "x"], (None, "x"), "x"),
    ],
)
def test_an_argument_type_converts_what_it_declares_and_no_more(
    annotation, given, converted, refused
):
    convert = from_annotation(annotation).convert
    assert (convert(given), type(convert(given))) == (converted, type(converted))
    with pytest.raises(MismatchError):
        convert(refused)


def test_a_scalar_stands_for_a_tensor_only_where_that_is_declared():
    assert from_annotation(Operand).convert(2.5).shape == ()
    with pytest.raises(MismatchError):
        from_annotation(Tensor).convert(2.5)


def test_a_string_outside_its_set_lists_the_set():
    with pytest.raises(errors.InvalidValueError, match="""'c' is not one of "a", "b\""""):
        from_annotation(Literal["a", "b"]).convert("c")


def test_the_same_dtype_check_names_each_tensor():
    with pytest.raises(errors.DTypeError, match="a is int8, b is float32"):
        checks.require_same_dtype(a=Tensor((), dtypes.int8), b=Tensor((), dtypes.float32))


def test_a_kernel_must_take_its_declarations_parameters():
    with pytest.raises(TypeError, match="must take the parameters of take"):
        kernel(indexing.take)(lambda xp, x, index, /, *, axis: None)


@pytest.mark.parametrize(
    ("other", "expected"),
    [("bool", "bfloat16"), ("uint8", "bfloat16"), ("int16", "float32"), ("float16", "float32")],
)
def test_bfloat16_promotes_as_float16_does(session, other, expected):
    x = tw.ones(2, dtype=tw.bfloat16)
    result = x * 1.5 + tw.ones(2, dtype=other)
    assert (result.dtype.name, np.asarray(result).tolist()) == (expected, [2.5, 2.5])
