"""Functions on the server: wrong definitions, limits, endless loops, lost connections."""

import random

import pytest

import tensorwire as tw
from support.harness import eventually
from support.raw import TENSOR, RawSession, integer, template
from support.relay import Relay
from tensorwire import errors
from tensorwire_api import limits
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.functions import BRANCH, DRAW, ELSE, END, LOOP, TEST, call_template

INT, FLOAT = pb.Term(hole=pb.HOLE_INT), pb.Term(hole=pb.HOLE_FLOAT)
NEGATE, ANY, NONZERO, AT, RANDOM, FIXED_SEED, CLEAR, CALL, ONES = range(1, 10)
TEMPLATES = [
    template(NEGATE, "negative", x=TENSOR),
    template(ANY, "any", x=TENSOR),
    template(NONZERO, "nonzero", x=TENSOR),
    template(AT, "getitem", x=TENSOR, index=pb.Term(sequence={"items": [{"hole": pb.HOLE_BOUND}]})),
    template(RANDOM, "random.random", seed=INT, counter=INT),
    template(FIXED_SEED, "random.exponential", seed=integer(1), counter=INT, x=FLOAT),
    template(CLEAR, "clear_error", results=0, x=TENSOR),
    template(CALL, "jit.call", function=INT),
    template(ONES, "ones", shape=integer(3)),
]
VECTOR = {"shape": [3], "strides": [8]}
X, FUNCTION, RESULT = 1, 2, 3


def part(code=(), outputs=(1,), layout=VECTOR, **fields):
    """By default, a whole function whose one input is the value 1."""
    usual = {"id": FUNCTION, "inputs": [{"id": 1, "layout": layout}], "templates": TEMPLATES}
    return pb.FunctionPart(code=code, outputs=outputs, **usual | {"last": True} | fields)


def define_and_call(raw, *parts, numbers=(), inputs=1):
    """Call a function on three ones, and read its result."""
    calling = pb.Template.FromString(call_template(inputs, len(numbers) // 2, 1))
    calling.id = CALL
    code = [ONES, 0, X, CALL, 0, FUNCTION, *[X] * inputs, *numbers, RESULT]
    return raw.batch(
        functions=parts, templates=[TEMPLATES[-1], calling], code=code, read={"id": RESULT}
    )


def forget(raw):
    raw.batch(code=[-X, -FUNCTION, -RESULT])


TRUTH = [ANY, 0, 1, 2]
REFUSED = [
    (part([NEGATE, 0, 2, 2]), errors.NotFoundError, "no value with id 2"),
    (part([NEGATE, 0, 1, 1]), errors.AlreadyExistsError, "already has a value with id 1"),
    (part([99, 0, 1, 2]), errors.InvalidValueError, "template 99 is not defined"),
    (part([NEGATE, 0, 1]), errors.InvalidValueError, "in the middle of a record"),
    (part([AT, 0, 1, 3, 2]), errors.IndexOutOfRangeError, "index 3 is out of range"),
    (part([NONZERO, 0, 1, 2]), errors.TraceError, "depends on the data"),
    (part([CLEAR, 0, 1]), errors.TraceError, "cannot be part of a function"),
    (part([CALL, 0, FUNCTION, 2]), errors.NotFoundError, "no op is named 'jit.call'"),
    (part([BRANCH, 1, ELSE, END]), errors.DTypeError, "a predicate is a 0-d bool"),
    (part([END]), errors.InvalidValueError, "has no meaning in this place"),
    (part([LOOP, ELSE]), errors.InvalidValueError, "has no meaning in this place"),
    (part([LOOP]), errors.InvalidValueError, "ends inside a loop"),
    (part([LOOP] * 17), errors.LimitError, limits.FUNCTION_NESTING.name),
    (part([LOOP, *TRUTH, TEST, 2, NEGATE, 0, 2, 3, END]), errors.NotFoundError, "id 2"),
    (part([*TRUTH, BRANCH, 2, NEGATE, 0, 1, 3, ELSE, END], [3]), errors.NotFoundError, "id 3"),
    (part([DRAW, 0, RANDOM, 0, 0, 0, 2]), errors.InvalidValueError, "from generator 0"),
    (part([DRAW, 0, *TRUTH], generators=1), errors.InvalidValueError, "any: cannot draw"),
    (part([FIXED_SEED, 0, 0, 0, 2]), errors.SignatureError, "its seed and counter"),
    (part(layout={"shape": [3]}), errors.InvalidValueError, "a stride of whole elements"),
    (part(layout=VECTOR | {"strides": [4]}), errors.InvalidValueError, "a stride of whole"),
    (part(layout=VECTOR | {"strides": [2**62]}), errors.LimitError, limits.TENSOR_BYTES.name),
    (part(outputs=[1] * 16_385), errors.LimitError, limits.FUNCTION_OUTPUTS.name),
    (part(generators=16_384), errors.LimitError, limits.FUNCTION_INPUTS.name),
    (part(outputs=(), last=False), errors.NotFoundError, "no such function"),
    (part(outputs=[1, 1]), errors.SignatureError, "gives 2 results"),
    (part(generators=1), errors.SignatureError, "and 1 generators"),
    (part(layout={"shape": [4], "strides": [8]}), errors.SignatureError, r"takes float64 \(4,\)"),
    (part(layout=VECTOR | {"strides": [16]}), errors.SignatureError, r"strides \(16,\)"),
    (part(layout=VECTOR | {"dtype": "int64"}), errors.SignatureError, "takes int64"),
    (part(layout=VECTOR | {"device": "cpu:1"}), errors.SignatureError, "on cpu:1"),
    (part(layout=VECTOR | {"readonly": True}), errors.SignatureError, "takes read-only"),
]


def test_a_wrong_function_or_call_gives_a_typed_error_and_the_session_goes_on(server):
    with RawSession(server) as raw:
        for wrong, kind, message in REFUSED:
            with pytest.raises(kind, match=message):
                define_and_call(raw, wrong)
            forget(raw)
        with pytest.raises(errors.InvalidValueError, match="a seed or counter is negative"):
            define_and_call(raw, part(generators=1), numbers=(-1, 0))
        forget(raw)
        first, second = (
            part([NEGATE, 0, 1, 2], (), last=False),
            part([AT, 0, 2, 0, 3], [3], inputs=[]),
        )
        assert define_and_call(raw, first, second).tensors[0].data.hex() == "000000000000f0bf"


def test_a_part_after_the_last_or_with_a_tensors_id_ends_the_session(server):
    with RawSession(server) as raw, pytest.raises(errors.AlreadyExistsError, match="last part"):
        raw.batch(functions=[part(), part()])
    with RawSession(server) as raw:
        raw.batch(templates=TEMPLATES, code=[ONES, 0, FUNCTION])
        with pytest.raises(errors.AlreadyExistsError, match="already has a tensor with id 2"):
            raw.batch(functions=[part()])


SMALL_LIMITS = """
from tensorwire_api import limits
for name, value in ("FUNCTION_NODES", 100), ("IDENTITY_NODES", 150), ("FUNCTIONS", 2):
    setattr(limits, name, getattr(limits, name)._replace(value=value))
"""


def test_nodes_are_limited_for_a_function_and_an_identity_until_they_are_freed(start_server):
    def chain(count):
        return part([word for n in range(1, count) for word in (NEGATE, 0, n, n + 1)])

    server = start_server(prelude=SMALL_LIMITS)
    with RawSession(server) as raw:
        with pytest.raises(errors.LimitError, match=limits.FUNCTION_NODES.name):
            define_and_call(raw, chain(101))
        forget(raw)
        with RawSession(server) as other:
            define_and_call(other, chain(80))
            with pytest.raises(errors.LimitError, match=limits.IDENTITY_NODES.name):
                define_and_call(raw, chain(80))
        for _ in range(2):
            forget(raw)
            define_and_call(raw, chain(80))
        with pytest.raises(errors.LimitError, match=limits.FUNCTIONS.name):
            raw.batch(functions=[part(id=8), part(id=9)])


def test_a_value_is_freed_after_its_last_use(start_server):
    def chain(x):
        for _ in range(20):
            x = tw.sort(x)
        return x

    with tw.connect(start_server("--memory-limit", "8MiB").address):
        last = tw.fori_loop(0, 3, lambda i, x: chain(x), tw.ones(2**17))
        assert float(last.sum()) == 2**17


def test_an_endless_loop_delays_nobody_and_stops_when_its_session_closes(server):
    with tw.connect(server.address, timeout=30) as watching:
        tw.publish("count", count := tw.zeros(2, dtype=int))
        looping = tw.connect(server.address, timeout=0.05)
        tw.while_loop(lambda x: x[0] >= 0, lambda x: x.__iadd__(1), tw.lookup("count"))
        eventually(lambda: count.numpy()[0] > 10)
        count -= [0, 1000]  # one op, and so atomic
        first, second = count.tolist()
        assert (first - second, server.health()) == (1000, "SERVING")
        with pytest.raises(errors.WaitTimeoutError):
            looping.close()
        eventually(lambda: count.tolist() == count.tolist())
        eventually(lambda: watching.devices()[0].memory_used == count.nbytes)


def test_another_sessions_write_during_a_loop_changes_nothing_that_was_read_before(server):
    @tw.jit
    def wait(flag, started):
        copy, twice = flag.copy(), flag * 2
        started += 1
        tw.while_loop(lambda _: flag[0] == 0, lambda _: None, None)
        return copy + 0, twice + 0, flag * 2

    with tw.connect(server.address, timeout=30):
        tw.publish("flag", flag := tw.zeros(1, dtype=int))
        tw.publish("started", started := tw.zeros(()))
        with tw.connect(server.address, timeout=30):
            results = wait(tw.lookup("flag"), tw.lookup("started"))
            eventually(lambda: float(started))
            flag += 5
            assert [x.item() for x in results] == [0, 0, 10]


def test_one_long_kernel_stops_when_its_session_closes(server, session):
    working = tw.connect(server.address, timeout=0.5)
    x = tw.arange(2.0**17)  # the sum would take many minutes
    sums = tw.jit(lambda x: tw.tan(tw.tan(tw.tan(x[:, None] - x))).sum(1))
    sums(x)
    with pytest.raises(errors.WaitTimeoutError):
        working.close()
    eventually(lambda: session.devices()[0].memory_used == 0)


def test_an_endless_loop_with_no_ops_gives_way_too(server, session):
    looping = tw.connect(server.address, timeout=0.05)
    tw.while_loop(lambda go: go, lambda go: go, tw.asarray(True))
    with pytest.raises(errors.WaitTimeoutError):
        tw.synchronize()
    assert session.devices()[0].memory_used == 1
    with pytest.raises(errors.WaitTimeoutError):
        looping.close()
    eventually(lambda: session.devices()[0].memory_used == 0)


def test_cuts_during_definitions_and_calls_apply_each_op_once(server):
    def add(x):
        for _ in range(300):
            x += 1
        tw.fori_loop(0, 200, lambda i, x: x.__iadd__(1), x)

    rng = random.Random(0)
    budgets = [rng.randrange(1500, 4000) for _ in range(6)]
    with Relay(server.address, budgets) as relay, tw.connect(relay.address):
        x, calls = tw.zeros(2, dtype=int), 0
        while relay.cuts < len(budgets) and calls < 200:
            jitted = tw.jit(add)
            jitted(x), jitted(x)
            calls += 2
            assert x.tolist() == [500 * calls] * 2
        assert relay.cuts == len(budgets)
