"""Publishing a function, and calling it from the SDK, as JSON and from the command line."""

import base64
import collections
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorwire as tw
from support.harness import eventually
from support.serving import call, start_call
from support.watching import command
from tensorwire import errors

SIGNATURE = "score(x: float32[1, 2], w: float32[2]) -> (probability: float32[1])"
Pair = collections.namedtuple("Pair", "low high")


@pytest.fixture
def score(server):
    with tw.connect(server.address):
        bias = tw.asarray(np.float32(-3))

        def score(x, w):
            return {"probability": 1 / (1 + tw.exp(-(x @ w + bias)))}

        tw.publish_function("score", score, np.ones((1, 2), "float32"), tw.ones(2, dtype="float32"))
        tw.publish("weights", tw.ones((2, 2), dtype="float32")[:, 0])
    return server


@pytest.mark.usefixtures("backend")
def test_the_designs_requests_work_after_the_session_has_gone(score):
    request = {"name": "score", "args": {"x": {"values": [[1, 2]]}, "w": "weights"}}
    result = {"dtype": "float32", "shape": ["1"], "values": [0.5]}
    assert score.call("CallFunction", request) == {"results": {"probability": result}}
    named = score.call("CallFunction", request | {"outputs": {"probability": "p"}})
    assert (named["results"]["probability"]["name"], score.values("p")) == ("p", [0.5])
    with pytest.raises(errors.AlreadyExistsError):
        score.call("CallFunction", request | {"outputs": {"probability": "p"}})
    (listed,) = score.call("ListFunctions")["functions"]
    assert listed["parameters"][0] == {"name": "x", "dtype": "float32", "shape": ["1", "2"]}
    assert listed["signature"] == SIGNATURE
    score.call("DeleteFunction", name="score")
    with pytest.raises(errors.NotFoundError) as caught:
        score.call("CallFunction", request)
    assert caught.value.reason == "FUNCTION_NOT_FOUND"


def test_an_inline_argument_may_be_written_in_any_of_createtensors_ways(score):
    data = base64.b64encode(np.float32([1, 2]).tobytes()).decode()
    for x in [[1, 2]], {"values": [1, 2], "shape": ["1", 2], "dtype": "float32"}, {"data": data}:
        assert call(score, "score", x=x, w=[1, 1]) == {"probability": [0.5]}


@pytest.mark.parametrize(
    ("arguments", "kind", "parameter"),
    [
        ({"w": None}, errors.SignatureError, "w"),
        ({"y": 1}, errors.SignatureError, "y"),
        ({"x": [1, 2]}, errors.ShapeError, "x"),
        ({"x": [[1, 2], [3]]}, errors.ShapeError, "x"),
        ({"x": "weights"}, errors.ShapeError, "x"),
        ({"x": {"data": "AAAA"}}, errors.ShapeError, "x"),
        ({"x": {"data": "?"}}, errors.InvalidValueError, "x"),
        ({"x": {"value": [[1, 2]]}}, errors.InvalidValueError, "x"),
        ({"x": [["one", 2]]}, errors.InvalidValueError, "x"),
        ({"x": [[1e300, 2]]}, errors.InvalidValueError, "x"),
        ({"x": {"values": [[1, 2]], "dtype": "int8"}}, errors.DTypeError, "x"),
        ({"w": "wieghts"}, errors.NotFoundError, "w"),
    ],
)
def test_a_bad_argument_is_named_beside_the_valid_form(score, arguments, kind, parameter):
    given = {
        k: x for k, x in ({"x": [[1, 2]], "w": "weights"} | arguments).items() if x is not None
    }
    with pytest.raises(kind, match=f"^score: argument '{parameter}': .*{re.escape(SIGNATURE)}$"):
        call(score, "score", **given)


def test_the_sdk_takes_arguments_by_place_or_name_and_checks_them_alike(score, session):
    function = tw.lookup_function("score")
    assert function(w=tw.lookup("weights"), x=[[1, 2]])["probability"].tolist() == [0.5]
    assert function(np.array([[1.0, 2]]), [1, 1])["probability"].tolist() == [0.5]
    for arguments, kind, parameter in [
        (([[1, 2]],), errors.SignatureError, "w"),
        (([[1, 2]], [1, 1], 3), errors.SignatureError, "2"),
        (([1, 2], [1, 1]), errors.ShapeError, "x"),
        (([[1j, 2]], [1, 1]), errors.DTypeError, "x"),
        (([[1, 2]], tw.ones(2)), errors.DTypeError, "w"),
    ]:
        with pytest.raises(kind, match=f"argument '{parameter}'.*{re.escape(SIGNATURE)}"):
            function(*arguments)


def test_results_come_back_in_the_functions_own_structure_and_share_no_memory(server, session):
    kept = tw.ones(2)
    tw.publish_function(
        "f", lambda x: (x, [Pair(x.min(), 7), None], {"a": kept, 2: kept}), [1.0, 2]
    )
    x = tw.asarray([3.0, 4])
    same, (pair, nothing), table = tw.lookup_function("f")(x)
    assert (float(pair.low), int(pair.high), nothing, list(table)) == (3, 7, None, ["a", 2])
    same[0] = table["a"][0] = 9
    assert (x.tolist(), table[2].tolist(), kept.tolist()) == ([3, 4], [1, 1], [1, 1])
    assert sorted(call(server, "f", x=[1, 2])) == [f"output{n}" for n in range(5)]
    tw.publish_function("f", lambda *xs: {"a": {"b": [xs[0] + xs[1]]}}, 1.0, 2.0, replace=True)
    assert call(server, "f", xs0=1, xs1=2) == {"a.b.0": 3}


@pytest.mark.usefixtures("backend")
def test_closed_over_arrays_are_shared_written_and_drawn_from_afresh(server, session):
    total, rng = tw.zeros(()), tw.random.default_rng(0)

    def add(amount, tally):
        total[...] += amount
        tally += 1
        return rng.random(4)

    tw.publish_function("add", add, 1.0, tw.zeros(2))
    tw.publish("tally", tally := tw.zeros(2))
    with ThreadPoolExecutor(4) as pool:
        draws = pool.map(lambda _: call(server, "add", amount=2, tally="tally"), range(20))
        assert len({tuple(each["output0"]) for each in draws}) == 20
    assert (float(total), tally.tolist()) == (40, [20, 20])
    with pytest.raises(errors.InvalidValueError, match=r"'tally'.*writable and C-contiguous"):
        tw.lookup_function("add")(1, tally[::-1])
    assert float(total) == 40


def test_what_cannot_be_published_says_why(session):
    for kind, message, arguments in [
        (errors.InvalidValueError, "not a function name", ("a b", abs, 1.0)),
        (errors.SignatureError, "an example for each parameter", ("f", lambda x, y: x, 1.0)),
        (errors.SignatureError, "'x' is a dict", ("f", lambda x: x, {"a": 1})),
        (errors.SignatureError, "'label' is a str", ("f", lambda x: {"label": "a"}, 1.0)),
        (errors.TraceError, "cannot read a value", ("f", lambda x: 1 if x else 2, 1.0)),
    ]:
        with pytest.raises(kind, match=message):
            tw.publish_function(*arguments)
    with pytest.raises(errors.PreconditionError, match="no --data-dir"):
        tw.publish_function("f", lambda x: x, 1.0, persist=True)
    tw.publish_function("f", tw.jit(lambda x: x), 1.0)
    with pytest.raises(errors.AlreadyExistsError, match="set replace"):
        tw.publish_function("f", lambda x: x, 1.0)


def test_no_call_fails_while_a_function_is_replaced_and_its_memory_goes_back(server, session):
    def publish(version):
        weights = np.full(1000, float(version))
        tw.publish_function(
            "f",
            lambda x: x * weights.max() + (x[:, None] * weights).min(1),
            [1.0],
            batched=True,
            replace=True,
        )

    def keep_calling():
        seen = []
        while not done.is_set():
            seen += call(server, "f", x=[1])["output0"]
        return seen

    done = threading.Event()
    publish(0)
    function = tw.lookup_function("f")
    with ThreadPoolExecutor(3) as pool:
        callers = [pool.submit(keep_calling) for _ in range(3)]
        try:
            for version in range(1, 6):
                publish(version)
                assert function([1]).tolist() == [2 * version]
        finally:
            done.set()
    assert all(each.result() == sorted(each.result()) for each in callers)
    assert session.devices()[0].memory_used == 8000  # one copy, for all its numbers of rows
    tw.unpublish_function("f")
    assert session.devices()[0].memory_used == 0


@pytest.mark.slow
def test_a_loop_that_never_ends_stops_once_its_caller_has_left(server, session):
    tw.publish_function(
        "f", lambda x: tw.while_loop(lambda x: x[0] > 0, lambda x: x + 1, x), tw.ones(100)
    )
    assert start_call(server, "f", 0.2, x=[1] * 100).exception()
    eventually(lambda: server.memory_used() == 0)
    threading.Timer(0.2, session.cancel).start()
    with pytest.raises(errors.CancelledError):
        tw.lookup_function("f")(tw.ones(100))


@pytest.mark.slow
def test_the_command_lists_describes_calls_and_deletes(score, tmp_path):
    def run(*arguments):
        return command(*arguments, "--address", score.address)

    assert SIGNATURE in run("functions")[1]
    assert re.search(r"x +parameter +float32 +\(1, 2\)", run("functions", "score")[1])
    np.save(tmp_path / "x.npy", np.array([[1, 2]], ">f4"))
    (tmp_path / "x.json").write_text("\ufeff[[1, 2]]\r\n")
    expected = {"probability": {"dtype": "float32", "shape": [1], "values": [0.5]}}
    for x in "[[1, 2]]", f"@{tmp_path}/x.npy", f"@{tmp_path}/x.json":
        assert json.loads(run("call", "score", f"x={x}", "w=weights")[1]) == expected
    run("call", "score", "x=[[1,2]]", "w=[1,1]", "--output", "probability=p")
    assert score.values("p") == [0.5]
    for words, code, said in [
        (["x=[[1,2]"], 2, "the value of 'x' cannot be read"),
        (["[[1,2]]"], 2, "PARAMETER=VALUE"),
        (["x=[[1,2]]"], 1, "argument 'w': it is missing"),
    ]:
        found = run("call", "score", *words)
        assert (found[0], said in found[2]) == (code, True)
    assert (run("rm-function", "score")[0], json.loads(run("functions", "--json")[1])) == (0, [])


def test_arguments_by_place_follow_a_replacement_with_another_order(session):
    tw.publish_function("f", lambda a, b: a - b, 1.0, 1.0)
    function = tw.lookup_function("f")
    tw.publish_function("f", lambda b, a: b - a, 1.0, 1.0, replace=True)
    assert float(function(5, 3)) == 2


def test_a_strided_argument_may_not_overlap_one_that_is_written(session):
    def add(a, b):
        a += 1
        return a + b

    tw.publish_function("f", add, np.ones(3), np.ones(3))
    x = tw.arange(6.0)
    with pytest.raises(errors.InvalidValueError, match="'b': the function writes its memory"):
        tw.lookup_function("f")(x[:3], x[::2])
    assert tw.lookup_function("f")(x[:3], x.copy()[::2]).tolist() == [1, 4, 7]


def test_a_caller_is_told_that_an_earlier_call_marked_the_functions_state(server, session):
    counts = tw.zeros(4)

    def count(i):
        counts[i] += 1
        return counts

    tw.publish_function("f", count, 0)
    with pytest.raises(errors.IndexOutOfRangeError):
        call(server, "f", i=9)
    with pytest.raises(errors.PreconditionError, match="marked by an earlier failure"):
        call(server, "f", i=1)
    counts[...] = 0
    tw.synchronize(counts)
    assert call(server, "f", i=1) == {"output0": [0, 1, 0, 0]}
