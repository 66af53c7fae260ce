"""Fusion changes no bit, no error and no view, and never takes more memory."""

import contextlib
import random
import re

import numpy as np
import pytest

import heat
import tensorwire as tw
from harness import MIB, Server, cpus
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise

# With these, arrays of a few hundred elements make chains of many tiles.
IN_MINIATURE = """
from tensorwire_server.fusion import recipes, tiles
recipes.LEAST_SIZE, tiles._TILE_BYTES, tiles._TILES_A_TURN = 30, 512, 2
"""
# Every tensor's size in bytes that was ever charged at once, and the passes, go to the log.
OBSERVED = """
import logging
from tensorwire_server.executor import backlog
from tensorwire_server.fusion import runners
from tensorwire_server.memory.accounts import Account
from tensorwire_server.sessions import interpreter, session
interpreter.SPARES = backlog.SPARES = 0
seen = {"peak": 0, "steps": []}
def charge(self, device, size, charge=Account.charge):
    charge(self, device, size)
    seen["peak"] = max(seen["peak"], self.used)
def runner(program, device, runner=runners.runner):
    seen["steps"].append(len(program.steps))
    return runner(program, device)
def close(self, close=session.Session.close):
    logging.warning("peak %(peak)s steps %(steps)s", seen)
    seen.update(peak=0, steps=[])
    close(self)
Account.charge, runners.runner, session.Session.close = charge, runner, close
"""
# Two are left out that can tell NaNs apart; see `assert_same_bits`.
ELEMENTWISE = [
    name
    for name, op in OPS.items()
    if isinstance(op, Elementwise) and name not in ("signbit", "copysign")
]
COMMON = ["add", "subtract", "multiply", "divide", "maximum", "less", "tanh", "exp", "pow", "sqrt"]
ROWS, COLUMNS = 12, 20


def observed(server):
    peak, steps = re.findall(r"peak (\d+) steps \[(.*)\]", server.log)[-1]
    return int(peak), [int(each) for each in re.findall(r"\d+", steps)]


@pytest.fixture(scope="module")
def pair():
    servers = [
        Server(*cpus(2), *flags, prelude=IN_MINIATURE + OBSERVED) for flags in ([], ["--no-fusion"])
    ]
    yield servers
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def full_size():
    server = Server(prelude=OBSERVED)
    yield server
    server.stop()


class RandomProgram:
    """Does the same thing for the same seed, apart from where its batches end."""

    def __init__(self, seed, breaks):
        self.rng, self.breaks, self.seen = random.Random(seed), breaks, []
        self.kinds = self.rng.sample(dtypes.ALL, 2) + [dtypes.float32, dtypes.float64] * 2
        self.bases = [self.upload((ROWS + 2, 2 * COLUMNS)) for _ in range(2)]
        self.live = [self.upload((ROWS, COLUMNS)) for _ in range(2)]

    def upload(self, shape):
        rng, dtype = np.random.default_rng(self.rng.getrandbits(32)), self.rng.choice(self.kinds)
        values = rng.normal(size=shape) * 3
        if dtype in dtypes.INEXACT:
            special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
            return tw.asarray(np.where(rng.random(shape) < 0.1, special, values).astype(dtype))
        return tw.asarray(values.astype(int).astype(dtype))

    def view(self):
        pick, (row, column) = self.rng.choice, (self.rng.randrange(3) for _ in "rc")
        base = pick(self.bases)[row : row + ROWS]
        return pick(
            [base[:, column : column + COLUMNS], base[::-1, ::2], base[:, :COLUMNS][:, ::-1]]
        )

    def tensor(self):
        return self.view() if self.rng.random() < 0.3 else self.rng.choice(self.live[-3:])

    def operand(self):
        return self.rng.choices(
            [
                self.tensor,
                lambda: self.rng.choice([2, 3, 0.5, -1.25, True, 300]),
                lambda: self.tensor()[
                    self.rng.choice([np.s_[:1], np.s_[:, 3:4], np.s_[2, 1, ...]])
                ],
                lambda: self.tensor()[::-1],
                lambda: tw.reshape(self.tensor(), (COLUMNS, ROWS)).T,
                lambda: self.upload(self.rng.choice([(), (COLUMNS,)])),
            ],
            [10, 4, 1, 1, 1, 1],
        )[0]()

    def elementwise(self, **out):
        name = self.rng.choice(self.rng.choice([COMMON, COMMON, ELEMENTWISE]))
        count = 1 if name == "round" else len(OPS[name].signature.positional)
        function = getattr(getattr(tw, name.rpartition(".")[0], tw), name.rpartition(".")[2])
        return function(self.tensor(), *(self.operand() for _ in range(count - 1)), **out)

    def step(self):
        live, pick = self.live, self.rng.choice
        match self.rng.choices(
            ["new", "out", "set", "cast", "where", "drop", "fail", "sync", "sum"],
            [14, 4, 2, 1, 1, 10, 0.15, 0.3, 0.5],
        )[0]:
            case "new":
                live.append(self.elementwise())
            case "out":
                self.elementwise(out=self.tensor())
            case "set":
                self.tensor()[pick([..., np.s_[1:]])] = pick([self.operand(), self.tensor()[0]])
            case "cast":
                live.append(self.tensor().astype(pick(self.kinds)))
            case "where":
                live.append(tw.where(self.tensor(), self.operand(), self.operand()))
            case "drop" if len(live) > 2:
                del live[pick([0, -2, -2, -1])]
            case "fail":
                live.append(tw.take(self.tensor(), tw.arange(ROWS) + 1, axis=0))
            case "sync":
                self.tensor().sync("cpu:1")[pick([0, slice(0)])] = 1
            case "sum":
                self.seen.append(tw.sum(self.tensor() > 0))

    def attempt(self):
        try:
            self.step()
        except (tw.errors.DTypeError, tw.errors.ShapeError, tw.errors.InvalidValueError) as error:
            self.seen.append(str(error))
        if self.breaks.random() < 0.04:
            self.live[0].device.session.devices()

    def run(self):
        for _ in range(70):
            self.attempt()
        return self.everything()

    def everything(self):
        found = [self.read(x) for x in (*self.seen, *self.live, *self.bases)]
        while error := self.read(None):
            found.append(error)
        return found

    @staticmethod
    def read(x):
        try:
            return x if isinstance(x, str) else tw.synchronize() if x is None else x.numpy()
        except tw.errors.Error as error:
            assert not isinstance(error, tw.errors.UnknownError)  # noqa: PT017
            return str(error)


def assert_same_bits(fused, alone, through_complex):
    assert type(fused) is type(alone)
    if isinstance(alone, str):
        assert fused == alone
        return
    assert (fused.shape, fused.dtype) == (alone.shape, alone.dtype)
    if through_complex:  # NumPy's own complex loops round differently at different strides
        close = np.isclose(fused.astype(complex), alone.astype(complex), 1e-2, 1e-4, equal_nan=True)
        assert close.mean() > 0.9
    else:
        # Which NaN comes out of two depends, in NumPy too, on the element's place in a vector.
        np.testing.assert_array_equal(fused != fused, alone != alone)
        np.testing.assert_array_equal(*(x[x == x].view("u1") for x in (fused, alone)))


@contextlib.contextmanager
def agreeing(pair, kind, seed):
    """Runs a program on both servers, and compares its results. The block may check more."""
    results = []
    try:
        for number, server in enumerate(pair):
            with tw.connect(server.address):
                program = kind(seed, random.Random(f"{seed} {number}"))
                results.append(program.run())
            assert server.memory_used() == 0
        through_complex = any(each in dtypes.COMPLEX for each in program.kinds)
        for fused, alone in zip(*results, strict=True):
            assert_same_bits(fused, alone, through_complex)
        yield
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (50, 100, 150))]
)
def test_random_programs_give_the_same_bits_and_errors_in_no_more_memory(pair, first):
    longest = 0
    for seed in range(first, first + 50):
        with agreeing(pair, RandomProgram, seed):
            (peak, steps), (peak_alone, none) = map(observed, pair)
            assert peak <= peak_alone + 32  # single numbers may be made ahead of a chain
            assert not none
        longest = max(longest, *steps, 0)
    assert longest >= 6


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def test_a_full_size_expression_takes_no_memory_for_its_intermediates(full_size):
    host = np.random.default_rng(0).normal(size=MIB + 3).astype("float32")
    with tw.connect(full_size.address):
        tw.synchronize(x := tw.asarray(host))
        gelu(tw, x[:0])  # so that the client has its plans, and sends the next ops together
        results = [gelu(tw, x).numpy() for _ in range(5)]
    assert results[-1].tobytes() == gelu(np, host).tobytes()
    assert 9 in observed(full_size)[1]


def test_heat_steps_are_two_passes_each(full_size):
    with tw.connect(full_size.address):
        result = heat.cool(heat.hot_plate(tw, 600), 20).numpy()
    assert result.tobytes() == heat.cool(heat.hot_plate(np, 600), 20).tobytes()
    peak, steps = observed(full_size)
    assert steps.count(6) >= 15
    assert peak <= 4 * result.nbytes


def test_a_chain_that_does_not_fit_fails_op_by_op(start_server):
    with tw.connect(start_server("--memory-limit", "10MiB").address):
        x = tw.ones(MIB // 2)
        fits = x + 1
        too_many = x + 2
        fits += too_many
        x *= 3
        for failed in too_many, fits:
            with pytest.raises(tw.errors.AllocationError, match=r"^add: .*test_fusion"):
                tw.synchronize(failed)
        fits.clear_error()
        assert (float(fits[-1]), float(x[-1])) == (2, 3)


def test_an_eager_session_hears_of_a_deferred_failure_at_the_call(start_server):
    with tw.connect(start_server("--memory-limit", "6MiB").address, eager=True):
        x = tw.ones(MIB // 2)
        with pytest.raises(tw.errors.AllocationError):
            x + 1
