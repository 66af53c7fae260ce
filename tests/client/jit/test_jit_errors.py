"""What cannot be traced, and what a call that fails leaves behind."""

import numpy as np
import pytest

import tensorwire as tw
from tensorwire import errors
from tensorwire_api import limits

READS = "tw.cond or tw.where in place of `if`, use tw.while_loop"
SHAPE = "depends on the data, so it cannot be traced; keep the shape fixed with tw.where"

UNTRACEABLE = {
    "if": (lambda x, real: 1 if x[0] > 0 else 2, READS),
    "float": (lambda x, real: float(x[0]), READS),
    "format": (lambda x, real: f"{x[0]:.2f}", READS),
    "range": (lambda x, real: range(x[0]), READS),
    "list index": (lambda x, real: [1, 2][x[0]], READS),
    "length": (lambda x, real: tw.zeros(x[0]), READS),
    "asarray": (lambda x, real: np.asarray(x), READS),
    "host fallback": (lambda x, real: np.array_str(x), READS),
    "host ufunc": (lambda x, real: np.frompyfunc(abs, 1, 1)(x), READS),
    "host out": (lambda x, real: np.add(x, 1, out=np.zeros(3, int)), READS),
    "host element": (lambda x, real: np.zeros(3).__setitem__(0, x[0]), READS),
    "real array": (lambda x, real: real.numpy(), READS),
    "read": (lambda x, real: tw.read_async(x), READS),
    "synchronize": (lambda x, real: tw.synchronize(), READS),
    "publish": (lambda x, real: tw.publish("name", x), READS),
    "mask": (lambda x, real: x[x > 0], SHAPE),
    "nonzero": (lambda x, real: np.nonzero(real), SHAPE),
    "unique": (lambda x, real: np.unique(x), SHAPE),
    "slice": (lambda x, real: real[: x[0]], r"start \+ tw.arange"),
    "clear_error": (lambda x, real: x.clear_error(), "call it outside"),
    "legacy random": (lambda x, real: tw.random.rand(3), "pass in a generator"),
    "spawn": (lambda x, real: tw.random.default_rng().spawn(2), "spawn them outside"),
}


def test_what_cannot_be_traced_names_the_line_and_the_remedy_and_sends_nothing(session):
    x, real = tw.arange(3), tw.arange(3)
    for name, (function, remedy) in UNTRACEABLE.items():
        with pytest.raises(tw.TraceError, match=remedy) as caught:
            tw.jit(lambda x, function=function: function(x.__iadd__(1), real))(x)
        assert str(caught.value).endswith(f"{__file__}:{function.__code__.co_firstlineno})"), name
    assert isinstance(caught.value, TypeError)
    assert (caught.value.reason, caught.value.code.name) == ("NOT_TRACEABLE", "FAILED_PRECONDITION")
    assert (x + 1).tolist() == [1, 2, 3]


def test_an_element_that_is_already_on_the_client_is_not_taken_for_a_constant(session):
    first, second = tw.arange(2)
    int(first)
    with pytest.raises(tw.TraceError):
        tw.jit(lambda: int(second))()


def test_printing_while_tracing_shows_the_shape_and_dtype(session):
    real = tw.ones(5000)
    assert tw.jit(lambda x: (repr(x), f"{x}", str(real), repr(real)))(real) == (
        ("Array(<traced>, shape=(5000,), dtype=float64, device='cpu:0')",) * 4
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda host: host[1:].fill(0),
        lambda host: tw.fori_loop(0, 2, lambda i, x: x.__iadd__(1), host),
        lambda host: tw.jit(lambda inner: inner.fill(0))(np.ones(2)),
    ],
)
def test_writing_into_a_numpy_argument_raises(session, write):
    with pytest.raises(tw.TraceError, match="argument that is a NumPy array"):
        tw.jit(write)(np.ones(3))


def test_a_traced_array_cannot_be_used_after_its_function_or_region(session):
    leaked = []
    tw.jit(lambda x: leaked.append(x + 1))(x := tw.ones(2))

    def after_a_loop(x):
        tw.fori_loop(0, 2, lambda i, _: leaked.append(x * i), None)
        return leaked[-1]

    (old,) = leaked
    uses = [old.numpy, old.sum, lambda: x + old, lambda: x.__iadd__(old), lambda: x[old > 0]]
    uses += [lambda: tw.jit(abs)(old), lambda: tw.jit(lambda x: x + old)(x), lambda: tw.read(old)]
    for use in (*uses, tw.jit(lambda: old), lambda: tw.jit(after_a_loop)(x)):
        with pytest.raises(tw.TraceError, match="used outside the function, loop body or branch"):
            use()


def test_a_wrong_op_raises_its_usual_error_while_tracing(session):
    with pytest.raises(errors.ShapeError, match=r"^add: "):
        tw.jit(lambda x: x + x[1:])(tw.ones(3))
    with pytest.raises(errors.SignatureError, match="jit: takes a function, not int"):
        tw.jit(3)


def fails_in_the_middle(x, i, written, read):
    before = x + read
    picked = x[i]
    written[0] = picked
    return before, written[1:]


def test_a_failure_reaches_every_result_and_marks_what_may_be_written(session):
    x, written, read = tw.ones(3), tw.zeros(3), tw.ones(3)
    results = tw.jit(fails_in_the_middle)(x, tw.asarray(3), written, read)
    line = fails_in_the_middle.__code__.co_firstlineno + 2
    for each in (*results, written):
        with pytest.raises(errors.IndexOutOfRangeError, match=rf"^getitem: index 3 .*py:{line}\)"):
            each.numpy()
    assert (x.tolist(), read.tolist()) == ([1] * 3, [1] * 3)
    written.clear_error()
    assert written.tolist() == [0] * 3


def test_an_input_that_holds_an_error_passes_it_on(session):
    bad, written = tw.take(tw.ones(3), tw.asarray([5])), tw.zeros(1)
    result = tw.jit(lambda bad, written: written.__iadd__(1) * 2)(bad, written)
    for each in (result, written):
        with pytest.raises(errors.IndexOutOfRangeError, match=r"^take: index 5"):
            each.numpy()


def test_a_failure_in_a_call_with_no_effects_is_reported_by_synchronize(session):
    tw.jit(lambda a: tw.linalg.inv(a).fill(0))(tw.zeros((2, 2)))
    with pytest.raises(errors.LinAlgError):
        tw.synchronize()


def test_a_function_that_the_server_refuses_fails_at_each_call_and_marks_its_writes(session):
    huge = tw.jit(lambda x: x.__iadd__(tw.broadcast_to(x, (2**40, 1)).sum()) + 1)
    for _ in range(2):
        result = huge(x := tw.ones(1))
        for each in (result, x):
            with pytest.raises(errors.LimitError, match=r"^sum: element steps.*test_jit_errors"):
                each.numpy()
    with pytest.raises(errors.LimitError, match="element steps"):
        huge.explain(tw.ones(1))


def test_tracing_stops_at_the_limits(session, monkeypatch):
    def nest(depth):
        return tw.fori_loop(0, 1, lambda i, _: nest(depth - 1), 0) if depth else 1

    assert int(nest(limits.FUNCTION_NESTING.value)) == 1
    with pytest.raises(errors.LimitError, match="loops and branches inside each other: 17"):
        nest(limits.FUNCTION_NESTING.value + 1)
    monkeypatch.setattr(limits, "FUNCTION_NODES", limits.Limit("nodes of a function", 9))
    with pytest.raises(errors.LimitError, match="use fori_loop in place of a Python loop"):
        tw.jit(lambda x: [x + 1 for _ in range(10)])(tw.ones(1))
    (circle := []).append(circle)
    with pytest.raises(errors.LimitError, match="levels of nesting"):
        tw.jit(len)(circle)
