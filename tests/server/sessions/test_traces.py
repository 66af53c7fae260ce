"""A loop's small ops, once the server replays them, give what they give one by one."""

import contextlib
import inspect
import random

import numpy as np
import pytest

import heat
import tensorwire as tw
from support.fusion import compare_random_loops, counted, with_and_without
from support.harness import cpus, on_the_double
from support.programs import COLUMNS, ROWS, RandomBounds, RandomLoop, RandomProgram, all_at_once
from support.raw import TENSOR, RawSession, integer, template
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.templates import float_to_word

BINARY = ["add", "subtract", "multiply", "divide", "maximum", "pow", "atan2"]


@pytest.fixture(scope="module")
def pair():
    with with_and_without(*cpus(2)) as servers:
        yield servers


@pytest.mark.parametrize("first", [0, pytest.param(15, marks=pytest.mark.slow)])
def test_random_loops_give_the_same_bits_and_errors_in_no_more_memory(pair, first):
    seeds = range(first, 15 + 8 * first)
    assert compare_random_loops(pair, seeds)[0] > 200 * len(seeds)


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 40])
def test_loops_with_changing_bounds_give_the_same_bits_and_errors_in_no_more_memory(pair, first):
    seeds = range(first, 40 + 8 * first)
    assert compare_random_loops(pair, seeds, RandomBounds)[0] > 100 * len(seeds)


def factorize(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, len(a)):
            a[i, j] -= a[i, :i] @ a[:i, j]
    return a


def test_scalar_code_is_replayed_with_one_plan_for_each_form(pair):
    host = np.random.default_rng(0).normal(size=(40, 40)) + 40 * np.eye(40)
    with tw.connect(pair[0].address) as session:
        np.testing.assert_allclose(factorize(tw.asarray(host)), factorize(host.copy()), rtol=1e-12)
        ops, templates = session.stats().ops, len(session._queue._templates)
    assert counted(pair[0])[0] > 0.8 * ops
    assert templates < 10


@pytest.mark.slow
@pytest.mark.cuda
def test_random_loops_give_the_same_bits_in_fewer_launches_on_a_gpu(pytestconfig):
    pytest.importorskip("cupy")
    real = pytestconfig.getoption("gpu")
    prelude = "" if real else on_the_double()
    with with_and_without("--device", "cuda:0,cpu:1", prelude=prelude) as servers:
        assert compare_random_loops(servers, range(4 if real else 1))[1] > 0
        assert compare_random_loops(servers, range(20 if real else 2), RandomBounds)[0] > 0


class RandomStencil(RandomLoop):
    """Its views are windows of grids only a little wider, and hold what the gaps may hold."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.kinds = [np.dtype("float32"), np.dtype("float64")] * 3 + [np.dtype("int32")]
        self.made = {}
        self.bases = [RandomProgram.upload(self, (ROWS + 2, COLUMNS + 2)) for _ in range(2)]
        if seed % 2:  # or every sum is NaN
            self.bases = [tw.where(tw.isfinite(each), each, 1) for each in self.bases]

    def view(self):
        row, column = (self.rng.randrange(3) for _ in "rc")
        return self.rng.choice(self.bases)[row : row + ROWS, column : column + COLUMNS]

    def step(self):
        total, pick = self.view(), self.rng.choice
        for _ in range(self.rng.randrange(4)):
            other = pick([self.view, self.view, self.view, self.operand])()
            total = getattr(tw, pick(BINARY))(*pick([(total, other), (other, total)]))
            total = pick([total, total, tw.tanh(total), total.astype(pick(self.kinds))])
        match pick(["set", "add", "keep", "view", "sum", "write", "other"]):
            case "set":
                self.view()[...] = total
            case "add":
                tw.add(window := self.view(), total, out=window)
            case "keep":
                self.live.append(total)
            case "view":
                self.live.append(total[::-1] + total)
            case "sum":
                self.seen.append(tw.sum(tw.tanh(total), axis=pick([0, None])))
            case "write":
                (total := total * 2)[pick([1, ...])] = pick([0, self.view()[0]])
                self.view()[...] = total - 1
            case "other":
                super().step()


@pytest.mark.slow
def test_random_stencils_give_the_same_bits_when_their_windows_are_flattened(pair):
    seeds = range(20)
    pair[0].news()
    compare_random_loops(pair, seeds, RandomStencil)
    assert pair[0].news().count("a flattened trace") > 10 * len(seeds)


def test_heat_steps_are_replayed(pair):
    with tw.connect(pair[0].address):
        result = heat.cool(heat.hot_plate(tw, 30), 100).numpy()
    assert result.tobytes() == heat.cool(heat.hot_plate(np, 30), 100).tobytes()
    assert counted(pair[0])[0] > 1000


@pytest.mark.parametrize("target", [np.s_[::2], np.s_[1::2], np.s_[::-2], np.s_[2:6]], ids=str)
def test_a_replayed_assignment_reads_all_of_an_overlapping_value_first(pair, target):
    expected = np.arange(8.0) * 2 + 1
    expected[target] = expected[:4].copy()
    with tw.connect(pair[0].address) as session:
        start, rounds = tw.arange(8.0), []
        with all_at_once(session):
            for _ in range(80):
                rounds.append(x := start * 2 + 1)
                x[target] = x[:4]
        assert tw.stack(rounds).tolist() == [expected.tolist()] * 80
    assert counted(pair[0])[0] > 40


def test_a_failure_inside_a_trace_names_its_op_and_line_and_spares_the_rest(pair):
    with tw.connect(pair[0].address) as session:
        x, index, rounds = tw.arange(125.0), tw.zeros(2, dtype="int64"), []
        with all_at_once(session):
            for _ in range(150):
                before = x * 2 + 1
                taken, line = tw.take(before, index), inspect.currentframe().f_lineno
                rounds.append((before, taken - 1))
                index = index + 1
        assert [each.tolist() for _, each in rounds[:125]] == [[2 * n] * 2 for n in range(125)]
        for before, picked in rounds[125:]:
            assert before.tolist() == [2 * n + 1 for n in range(125)]
            with pytest.raises(tw.errors.IndexOutOfRangeError, match=rf"^take: .*traces.py:{line}"):
                picked.numpy()
    assert counted(pair[0])[0] > 300


@pytest.mark.slow
def test_a_loop_that_fills_the_device_fails_at_the_same_op():
    def fill(server):
        with contextlib.suppress(tw.errors.AllocationError), tw.connect(server.address):
            x = tw.ones(1000)
            kept = [tw.sqrt(x * 2 + 1) - x for _ in range(150)]
            return [RandomProgram.read(each[:1]) for each in kept]

    with with_and_without("--memory-limit", "1MiB") as servers:
        replayed, alone = map(fill, servers)
        assert counted(servers[0])[0] > 300
    assert [*map(str, replayed)] == [*map(str, alone)]
    assert "do not fit" in replayed[-1]


ONES, ADD, SCALE, NEGATE = 1, 2, 3, 4
TEMPLATES = [
    template(ONES, "ones", shape=integer(2)),
    template(ADD, "add", x1=TENSOR, x2=TENSOR),
    template(SCALE, "multiply", x1=TENSOR, x2=pb.Term(hole=pb.HOLE_FLOAT)),
    template(NEGATE, "negative", x=TENSOR),
]


def one_round(x):
    """From tensors 1 and `x` to `x + 10`. It also frees `x + 1`, which it does not use."""
    a, b, c = x + 2, x + 3, x + 4
    return [
        *(ADD, 7, x, 1, a, SCALE, 8, a, float_to_word(x / 7), b, -a, NEGATE, 9, b, c),
        *(ADD, 10, c, x, x + 10, ONES, 11, x + 11, -x, -c, -b, -(x + 1)),
    ]


def after_a_loop(server, code, **fields):
    """What a session holds after seven rounds and then `code`; or the error that ends it."""
    with RawSession(server) as stream:
        stream.batch(templates=TEMPLATES, code=[ONES, 0, 1, ONES, 0, 10, ONES, 0, 11])
        for x in range(10, 80, 10):
            stream.batch(code=one_round(x))
        try:
            stream.batch(code=code, **fields)
            used = server.memory_used()
            return used, [stream.batch(read=pb.Read(id=n)).tensors[0].data for n in (1, 90, 91)]
        except tw.errors.Error as error:
            return error.reason, str(error)


@pytest.mark.slow
def test_records_that_only_resemble_a_trace_are_taken_as_they_are(pair):
    rng, usual, outcomes = random.Random(0), one_round(80), set()
    others = [0, 1, -1, NEGATE, 79, *usual, *(-word for word in usual)]
    for trial in range(120):
        code = usual.copy()
        old, new = code[place := trial % len(code)], rng.choice(others)
        if trial % 3 and abs(old) >= 80:  # one id for another throughout, which keeps the pattern
            code = [{old: new, -old: -new}.get(word, word) for word in code]
        code[place] = new
        replayed, alone = (after_a_loop(server, code) for server in pair)
        assert replayed == alone, code
        outcomes.add(replayed[0])
    assert counted(pair[0])[0] >= 15
    assert {48, "TENSOR_NOT_FOUND", "TENSOR_ALREADY_EXISTS", "INVALID_VALUE"} <= outcomes


def test_a_template_that_is_defined_anew_is_not_replayed_as_it_was(pair):
    changed = {"templates": [template(NEGATE, "sqrt", x=TENSOR)]}
    replayed, alone = (after_a_loop(server, one_round(80), **changed) for server in pair)
    assert replayed == alone != after_a_loop(pair[0], one_round(80))
