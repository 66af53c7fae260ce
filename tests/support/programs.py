"""Random programs and loops, which do the same for the same seed."""

import contextlib
import random

import numpy as np
import pytest

import tensorwire as tw
from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise

# Two are left out that can tell NaNs apart; see `assert_same_bits`.
ELEMENTWISE = [
    name
    for name, op in OPS.items()
    if isinstance(op, Elementwise) and name not in ("signbit", "copysign")
]
COMMON = ["add", "subtract", "multiply", "divide", "maximum", "less", "tanh", "exp", "pow", "sqrt"]
ROWS, COLUMNS = 12, 20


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


class RandomLoop(RandomProgram):
    """Repeats one random body, on what the last round left, and now and then strays from it."""

    def __init__(self, seed, breaks):
        super().__init__(seed, breaks)
        self.seed, self.strays = seed, random.Random(-seed)
        self.start = [x.dtype for x in self.live]

    def upload(self, shape):
        made = vars(self).setdefault("made", {})  # since an upload would end every trace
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


class RandomBounds(RandomProgram):
    """A loop whose indices, slices and shapes follow its counter, until some are out of range."""

    SIDE = 20

    def __init__(self, seed, breaks):
        self.rng, self.breaks, self.seen, self.seed = random.Random(seed), breaks, [], seed
        self.kinds = [dtypes.float64, self.rng.choice([dtypes.float32, dtypes.int16])]
        values = np.random.default_rng(seed).normal(size=(self.SIDE, self.SIDE)) * 3
        self.bases = [tw.asarray(values.astype(kind)) for kind in (*self.kinds, dtypes.float64)]
        self.live, self.i = [self.bases[0][:1] * 1], 0

    def bound(self):
        i = self.i
        return self.rng.choice([i, i, i // 2, -1 - i, self.SIDE - 1 - i, i % 3, 2])

    def vector(self, length):
        """A row, a column or a stepped part of one. `length` says which slice all of them take."""
        base, place = self.rng.choice(self.bases), self.bound()
        return self.rng.choice([base, base.T, base[::-1]])[place, length]

    def step(self):
        pick, i, base = self.rng.choice, self.i, self.rng.choice(self.bases[::2])
        part = pick([np.s_[:i], np.s_[i:], np.s_[i : i + 3], np.s_[:: i - 7], np.s_[-i::-2]])
        match pick(["dot", "axpy", "fill", "block", "reduce", "grow", "new", "cell", "take"]):
            case "dot":
                base[self.bound(), self.bound()] -= self.vector(part) @ self.vector(part) / 64
            case "axpy":
                base[self.bound(), part] += tw.tanh(self.vector(part) * (i - 9))
            case "fill":
                base[part, self.bound()] = pick([i * 20, 0.5, self.vector(part), base[0, 0]])
            case "block":
                block = base[part, part] + self.vector(part)[pick([..., np.s_[:, None]])]
                self.seen.append(block.T @ block[:, :1])
            case "reduce":
                reduce = pick([tw.sum, tw.max, tw.mean, tw.argmin])
                self.seen.append(reduce(pick(self.bases)[part], axis=pick([0, 1, None])))
            case "grow":
                self.live[0] = tw.concat([self.live[0], self.vector(np.s_[:])[None]])
                self.seen.append(self.live[0] @ base[0])
            case "new":
                made = pick([tw.ones, tw.zeros])((i % 5, 2)) + tw.full((1, 1), i)
                self.seen.append(tw.reshape(made, (-1, 1 + i % 2)))
            case "cell":
                self.seen.append(tw.maximum(base[self.bound(), i], self.bases[1][i, 0]) + i)
            case "take":  # which fails on the server, once the vector is short
                self.seen.append(tw.take(self.vector(part), tw.full(1, 3)) * 2)

    def run(self):
        for i in range(self.SIDE + 2):
            self.i = i
            for number in range(4):
                self.rng = random.Random(f"{self.seed} {number}")
                try:
                    self.step()
                except tw.errors.Error as error:
                    self.seen.append(str(error))
            if self.breaks.random() < 0.1:
                self.bases[0].device.session.devices()
        return self.everything()


@contextlib.contextmanager
def all_at_once(session):
    """Nothing is sent until the block ends."""
    with session._link._lock, pytest.MonkeyPatch.context() as patch:
        patch.setattr(session._link, "nudge", lambda timeout: None)
        yield
