"""Random programs and loops, and servers with and without fusion to compare them on."""

import contextlib
import random
import re

import numpy as np
import pytest

import tensorwire as tw
from support.harness import Server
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


# Replays start at once, a GPU's kernels are compiled in line, and both are counted in the log.
HASTY = """
import logging, types
from tensorwire_server.sessions import session
from tensorwire_server.sessions.replay import loops, stretch
loops.FIRST_LOOK, stretch.FUSED_AFTER = dict.fromkeys(loops.FIRST_LOOK, 2), 2
stretch.threading = types.SimpleNamespace(Thread=lambda target, **_: types.SimpleNamespace(start=target))
loops.LEAST_OPS["cpu"] = 4
counts = {"replayed": 0, "saved": 0}
def apply(self, *arguments, apply=stretch.Stretch.apply):
    counts["replayed"] += self.ops * (done := apply(self, *arguments))
    return done
def launch(self, *arguments, launch=stretch.Stretch._launch):
    before = seen["peak"]
    if (buffers := launch(self, *arguments)) is None:
        seen["peak"] = before  # an op failed, so what was reserved for the rest was never taken
    return buffers
stretch.Stretch._launch = launch
def grouped(steps, *arguments, grouped=stretch.grouped):
    counts["saved"] += len(steps) - len(fewer := grouped(steps, *arguments))
    return fewer
def close(self, close=session.Session.close):
    logging.warning("replayed %(replayed)s saved %(saved)s", counts)
    counts.update(replayed=0, saved=0)
    close(self)
stretch.Stretch.apply, stretch.grouped, session.Session.close = apply, grouped, close
def flattened(*arguments, flattened=stretch.flattened):
    return (steps := flattened(*arguments)) and Flat(steps)
class Flat(list): ...
def Launches(device, inputs, numbers, steps, kept, Launches=stretch.Launches):
    made = Launches(device, inputs, numbers, steps, kept)
    if type(steps) is Flat:
        made.run = lambda cells, run=made.run: logging.warning("a flat stretch") or run(cells)
    return made
stretch.flattened, stretch.Launches = flattened, Launches
"""  # noqa: E501


def counted(server):
    """The ops that the last session had replayed, and the launches that fusing saved."""
    assert "stays unfused" not in server.log
    return tuple(map(int, re.findall(r"replayed (\d+) saved (\d+)", server.log)[-1]))


@contextlib.contextmanager
def with_and_without(*flags, prelude=""):
    with contextlib.ExitStack() as stack:
        servers = []
        for more in [], ["--no-fusion"]:
            servers.append(Server(*flags, *more, prelude=prelude + HASTY + OBSERVED))
            stack.callback(servers[-1].stop)
        yield servers


class RandomLoop(RandomProgram):
    """Repeats one random body, on what the last round left, and now and then strays from it."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.seed, self.strays = seed, random.Random(-seed)
        self.start = [x.dtype for x in self.live]

    def upload(self, shape):
        made = vars(self).setdefault("made", {})  # since an upload would end every stretch
        if shape not in made or not hasattr(self, "seed"):
            made[shape] = super().upload(shape)
        return made[shape]

    def operand(self):
        found = super().operand()
        return found * self.strays.random() if type(found) is float else found

    def round(self):
        self.rng = random.Random(self.seed)
        for _ in range(25):
            if self.strays.random() < 0.01:
                self.rng.random()
            self.attempt()
        whole = [x for x in self.live if x.shape == self.live[0].shape and x.dtype.kind != "c"]
        self.seen += self.live[2:][:1]
        if whole:
            self.live = [whole[-n].astype(each) for n, each in enumerate(self.start)]

    def run(self):
        for _ in range(12):
            self.round()
        return self.everything()


def compare_random_loops(pair, seeds, kind=RandomLoop):
    totals = np.zeros(2, int)
    for seed in seeds:
        with agreeing(pair, kind, seed):
            assert observed(pair[0])[0] <= observed(pair[1])[0]
            assert counted(pair[1]) == (0, 0)
        totals += counted(pair[0])
    return totals


@contextlib.contextmanager
def all_at_once(session):
    """Nothing is sent until the block ends."""
    with session._link._lock, pytest.MonkeyPatch.context() as patch:
        patch.setattr(session._link, "nudge", lambda timeout: None)
        yield
