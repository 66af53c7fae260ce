"""Functions that try to make generated code misbehave, sent past the SDK. Each gets a typed error.

`sessions/test_functions.py` has the definitions that break the protocol in other ways.
"""

import re

import numpy as np
import pytest

from support.compiling import FENCED
from support.harness import Server, eventually
from support.raw import TENSOR, RawSession, integer, template
from tensorwire import errors
from tensorwire_api import limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import BRANCH, ELSE, END, LOOP, TEST, call_template
from tensorwire_api.wire.templates import CONSTANT

INT, BOUND = pb.Term(hole=pb.HOLE_INT), pb.Term(hole=pb.HOLE_BOUND)


def items(*terms):
    return pb.Term(sequence={"items": terms})


OPS = {
    "negative": ("negative", 1, {"x": TENSOR}),
    "invert": ("bitwise_invert", 1, {"x": TENSOR}),
    "add": ("add", 1, {"x1": TENSOR, "x2": TENSOR}),
    "add_into": ("add", 0, {"x1": TENSOR, "x2": TENSOR, "out": TENSOR}),
    "power": ("pow", 1, {"x1": TENSOR, "x2": TENSOR}),
    "power_of": ("pow", 1, {"x1": TENSOR, "x2": INT}),
    "less": ("less", 1, {"x1": TENSOR, "x2": INT}),
    "any": ("any", 1, {"x": TENSOR}),
    "sum": ("sum", 1, {"x": TENSOR}),
    "sort": ("sort", 1, {"x": TENSOR}),
    "row": ("getitem", 1, {"x": TENSOR, "index": items(BOUND, pb.Term(ellipsis=True))}),
    "rows": ("getitem", 1, {"x": TENSOR, "index": items(pb.Term(slice={"items": [BOUND] * 3}))}),
    "gather": ("getitem", 1, {"x": TENSOR, "index": items(TENSOR)}),
    "set": ("setitem", 0, {"x": TENSOR, "index": items(TENSOR), "value": INT}),
    "set_row": ("setitem", 0, {"x": TENSOR, "index": items(BOUND), "value": TENSOR}),
    "view_at": ("view_at", 1, {"x": TENSOR, "position": TENSOR}),
    "take": ("take", 1, {"x": TENSOR, "indices": TENSOR, "axis": integer(0)}),
    "take_along": ("take_along_axis", 1, {"x": TENSOR, "indices": TENSOR}),
    "reshape": ("reshape", 1, {"x": TENSOR, "shape": items(BOUND)}),
    "broadcast": ("broadcast_to", 1, {"x": TENSOR, "shape": items(BOUND, BOUND)}),
    "windows": ("sliding_window_view", 1, {"x": TENSOR, "window_shape": integer(7)}),
    "zeros": ("zeros", 1, {"shape": items(BOUND)}),
}
TEMPLATES = [
    template(n, op, count, **terms) for n, (op, count, terms) in enumerate(OPS.values(), 1)
]
WORDS = {name: [n, 0] for n, name in enumerate(OPS, 1)}
WORDS |= {"loop": [LOOP], "test": [TEST], "if": [BRANCH], "else": [ELSE], "end": [END]}
X, INDEX = 1, 2
VALUES = np.arange(6.0)


@pytest.fixture(scope="module")
def server():
    server = Server("--quota", "64MiB", prelude=FENCED)
    yield server
    server.stop()


def call(server, code, index=0, x=VALUES, layout=None):
    """Run `code` on the values 1 and 2, which are `x` and `index`, and read its value 9."""
    words = [n for word in code.split() for n in WORDS.get(word) or [int(word)]]
    arrays = [x, np.asarray(index)]
    contents = [{"dtype": each.dtype.name, "shape": each.shape} for each in arrays]
    layouts = [each | {"strides": x.strides} for each, x in zip(contents, arrays, strict=True)]
    inputs = [{"id": X, "layout": layouts[0] | (layout or {})}, {"id": INDEX, "layout": layouts[1]}]
    part = pb.FunctionPart(
        id=3, inputs=inputs, templates=TEMPLATES, code=words, outputs=[9], last=True
    )
    calling = pb.Template.FromString(call_template(2, 0, 1))
    calling.id = 1
    with RawSession(server) as raw:
        (found,) = raw.batch(
            functions=[part],
            templates=[calling],
            constants=[
                each | {"data": x.tobytes()} for each, x in zip(contents, arrays, strict=True)
            ],
            code=[CONSTANT, 0, X, CONSTANT, 0, INDEX, 1, 0, 3, X, INDEX, 4],
            read={"id": 4},
        ).tensors
    return np.frombuffer(found.data, found.dtype)


@pytest.fixture(autouse=True)
def _leaves_no_trace(server):
    logged = len(server.log)
    yield
    assert "Traceback" not in server.log[logged:]
    eventually(lambda: server.memory_used() == 0)


#: Each uses an index from the data, with this shape, on an axis of length 6.
INDEXED = {
    "gather 1 2 9": [(), (40,)],
    "take 1 2 9": [(40,)],
    "take_along 1 2 9": [(40,)],
    "gather 1 2 3 sum 3 9": [(40,)],
    "view_at 1 2 9": [()],
    "view_at 1 2 3 negative 3 9": [()],
    "view_at 1 2 3 add_into 3 3 3 sum 1 9": [()],
    "set 1 2 7 sum 1 9": [(), (40,)],
    "broadcast 1 6 6 3 view_at 3 2 4 sort 4 9": [()],
    "any 1 3 if 3 view_at 1 2 4 add_into 4 4 4 else end sum 1 9": [()],
    "loop any 1 3 test 3 set 1 2 7 less 1 9 4 set 1 4 0 end sum 1 9": [()],
    # Only the first of the elements that these pick is used.
    "gather 1 2 3 row 3 0 4 negative 4 9": [(40,)],
    "gather 1 2 3 row 3 0 4 broadcast 4 8 5 5 negative 5 9": [(40,)],
    "gather 1 2 3 rows 3 0 30 1 4 rows 3 1 31 1 5 add 4 5 9": [(40,)],
}
OUTSIDE = [
    6,
    -7,
    2**31,
    2**61,
    2**63 - 1,
    -(2**63),
    np.uint64(2**64 - 1),
    np.uint8(255),
    np.int8(-128),
]


@pytest.mark.slow
@pytest.mark.parametrize("code", INDEXED)
def test_an_index_from_the_data_is_checked_by_the_generated_code(server, code):
    for shape in INDEXED[code]:
        server.news()
        call(server, code, np.full(shape, -6))
        assert "ran natively" in server.news()
        for outside in OUTSIDE:
            index = np.zeros(shape, np.asarray(outside).dtype)
            index.flat[-1] = outside
            with pytest.raises(errors.IndexOutOfRangeError, match="with length 6"):
                call(server, code, index)


WRONG = {
    # Views and writes outside their tensor
    "row 1 6 9": errors.IndexOutOfRangeError,
    "row 1 -7 9": errors.IndexOutOfRangeError,
    f"row 1 {-(2**63)} 9": errors.IndexOutOfRangeError,
    "set_row 1 6 2 sum 1 9": errors.IndexOutOfRangeError,
    "rows 1 0 0 1 3 view_at 3 2 9": errors.IndexOutOfRangeError,
    "rows 1 0 0 1 3 gather 3 2 9": errors.IndexOutOfRangeError,
    "rows 1 0 6 0 9": errors.InvalidValueError,
    "reshape 1 7 9": errors.ReshapeError,
    "broadcast 1 2 7 9": errors.ShapeError,
    "windows 1 9": errors.ShapeError,
    "zeros -1 9": errors.ShapeError,
    "zeros 5 3 add_into 1 1 3 sum 3 9": errors.ShapeError,
    "zeros 5 3 add 1 3 9": errors.ShapeError,
    "broadcast 1 2 6 3 add_into 3 3 3 sum 1 9": errors.InvalidValueError,
    # Cycles, and values that do not exist yet or any more
    "negative 9 9": errors.NotFoundError,
    "negative 3 9 negative 9 3": errors.NotFoundError,
    "negative 1 9 negative 9 1": errors.AlreadyExistsError,
    "any 1 3 if 3 negative 1 4 else negative 4 5 end negative 1 9": errors.NotFoundError,
    "any 1 3 if 3 negative 1 9 else negative 1 9 end": errors.NotFoundError,
    "loop any 1 3 test 3 negative 1 4 end negative 4 9": errors.NotFoundError,
    "loop any 4 3 test 3 negative 1 4 end negative 1 9": errors.NotFoundError,
    # Dtypes
    "invert 1 9": errors.DTypeError,
    "gather 1 1 9": errors.IndexOutOfRangeError,
    "row 1 0 3 view_at 1 3 9": errors.DTypeError,
    "row 1 0 3 add_into 3 3 2 sum 1 9": errors.DTypeError,
    "if 2 else end sum 1 9": errors.DTypeError,
    "less 1 3 3 loop test 3 end sum 1 9": errors.DTypeError,
    "power_of 2 -1 9": errors.InvalidValueError,
    "invert 2 3 power 2 3 9": errors.InvalidValueError,
    # Sizes
    f"zeros {2**62} 9": errors.LimitError,
    f"broadcast 1 {2**62} 6 9": errors.LimitError,
    f"broadcast 1 {2**50} 6 3 sum 3 9": errors.LimitError,
    f"zeros {2**30} 9": errors.AllocationError,
    f"zeros {2**26} 3 sort 3 4 sum 4 9": errors.AllocationError,
}


def test_a_wrong_function_is_refused(server):
    for code, kind in WRONG.items():
        with pytest.raises(errors.Error) as refusal:
            call(server, code)
        assert refusal.type is kind, f"{code}: {refusal.value}"


@pytest.mark.parametrize(
    "lie",
    [
        {"shape": [7]},
        {"shape": [2**40]},
        {"strides": [16]},
        {"strides": [-8]},
        {"strides": [0]},
        {"dtype": "complex128", "strides": [16]},
        {"dtype": "float32"},
        {"shape": [6, 1], "strides": [8, 8]},
    ],
    ids=str,
)
def test_an_input_that_claims_other_memory_than_its_argument_has_is_refused(server, lie):
    with pytest.raises(errors.SignatureError, match="the function takes"):
        call(server, "row 1 -1 3 negative 3 9", layout=lie)


def test_a_slice_is_cut_to_its_axis_whatever_its_bounds(server):
    edges = [-(2**63), -7, 5, 2**63 - 1]
    for bounds in np.array(np.meshgrid(edges, edges, [-(2**63), -1, 2**63 - 1])).reshape(3, -1).T:
        found = call(server, "rows 1 {} {} {} 3 negative 3 9".format(*bounds))
        assert found.tolist() == (-VALUES[slice(*bounds)]).tolist()


def nested(depth):
    return "any 1 3 " + "if 3 " * depth + "add_into 1 1 1 " + "else end " * depth + "sum 1 9"


def test_the_deepest_nesting_compiles_and_any_deeper_is_refused(server):
    server.news()
    assert call(server, nested(limits.FUNCTION_NESTING.value)).tolist() == [30]
    assert "ran natively" in server.news()
    for depth in limits.FUNCTION_NESTING.value + 1, 50_000:
        with pytest.raises(errors.LimitError, match=re.escape(limits.FUNCTION_NESTING.name)):
            call(server, nested(depth))


@pytest.mark.parametrize("link", ["negative {0} {1}", "rows {0} 5 -7 -1 {1}", "add {0} {0} {1}"])
def test_a_long_chain_does_not_exhaust_the_compilers_stack(server, link):
    chain = " ".join(link.format(n, n + 1) for n in range(10, 1010))
    server.news()
    found = call(server, f"negative 1 10 {chain} negative 1010 9")
    assert found.tolist() == (VALUES * (2.0**1000 if "add" in link else 1)).tolist()
    assert "ran natively" in server.news()
