"""The oracle is NumPy's generator on the stream that the first call after a seed reads on a CPU.

That checks shapes, dtypes and broadcasting. `test_random.py` checks the distributions.
"""

import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes

SEED = 7


def ours():
    return tw.random.default_rng(SEED)


def numpys():
    return np.random.default_rng(SEED).spawn(1)[0]


def method(name, over=dtypes.REAL, oracle=None):
    def by_numpy(*arguments, **settings):
        return getattr(numpys(), name)(*arguments, **settings)

    def function(*arguments, **settings):
        return getattr(ours(), name)(*arguments, **settings)

    return samples(f"random.{name}", oracle=oracle or by_numpy, over=over, function=function)


def drawn_shape(size, *parameters):
    return np.broadcast(*parameters).shape if size is None else size


def laplace(loc, scale, size=None):
    first, second = numpys().exponential(size=(2, *drawn_shape(size, loc, scale)))
    return loc + scale * (first - second)


def student(df, size=None):
    rng, shape = numpys(), drawn_shape(size, df)
    return 1 / np.sqrt(rng.chisquare(df, shape) / df) * rng.normal(size=shape)


def binomial(n, p, size=None):
    return numpys().binomial(np.asarray(n, "int64"), p, size)


@method("exponential")
@method("chisquare")
@method("poisson")
@method("standard_t", oracle=student)
def with_one_parameter(make):
    for shape in SHAPES:
        yield call(make(*shape, low=1))
    yield call(2.5, size=(2, 3))
    yield call(make(3, low=1), size=(2, 3))


@method("normal")
@method("lognormal")
@method("gamma")
@method("beta")
@method("laplace", oracle=laplace)
@method("uniform")
def with_two_parameters(make):
    for shape in SHAPES:
        yield call(make(*shape, low=1, high=2), 3)
    yield call(0.5, 2.5, size=(4,))
    yield call(make(2, 1, low=1, high=2), np.arange(2, 5), size=(2, 2, 3))


@method("binomial", oracle=binomial)
def trials(make):
    for shape in SHAPES:
        yield call(make(*shape, low=0), 0.5)
    yield call(100, make(3, low=0, high=1), size=(2, 3))


@method("geometric")
def geometric(make):
    for shape in SHAPES:
        yield call(0.25, shape)
    yield call(make(3, low=1, high=1), (2, 3))


def standard_normal(size=None, dtype=dtypes.float64):
    return np.asarray(numpys().standard_normal(size, dtypes.widened(dtype)), dtypes.widened(dtype))


def below_one(size=None, dtype=dtypes.float64):
    wide = dtypes.widened(dtype)
    return np.asarray(numpys().random(size, wide), wide)


@method("random", dtypes.FLOAT, below_one)
@method("standard_normal", dtypes.FLOAT, standard_normal)
def standard(make):
    yield call()
    for shape in SHAPES:
        yield call(shape, make.dtype)


def integers(low, high=None, size=None, dtype="int64", endpoint=False):
    wide = "uint64" if low >= 0 else "int64"
    return np.asarray(numpys().integers(low, high, size, wide, endpoint)).astype(dtype)


@method("integers", dtypes.BOOL + dtypes.INTEGER, integers)
def in_a_range(make):
    for shape in SHAPES:
        yield call(2, size=shape, dtype=make.dtype)
    yield call(-5, make(low=1), 9)
    if make.dtype != bool:
        bounds = np.iinfo(make.dtype)
        yield call(bounds.min, bounds.max, 9, make.dtype, endpoint=True)


@method("choice", dtypes.ALL)
def choice(make):
    for shape in SHAPES:
        yield call(make(5), shape)
    yield call(9)
    yield call(make(2, 4, 3), (2, 5), p=np.array([0.5, 0, 0.125, 0.375]), axis=1)


def refused(kind, message, *arguments, **settings):
    name = message.partition(":")[0]
    bad(kind, f"random.{message}", lambda: getattr(ours(), name)(*arguments, **settings))


refused(InvalidValueError, "normal: scale must be finite and at least 0", 0, -1)
refused(InvalidValueError, "binomial: p must be from 0 to 1", 3, [0.5, np.nan])
refused(InvalidValueError, "uniform: high - low must be finite and at least 0", 2, 1)
refused(ShapeError, "poisson: shape (2,) does not broadcast to (3,)", [1, 2], 3)
refused(InvalidValueError, "integers: the range from 3 to 3 is empty", 3, 3)
refused(InvalidValueError, "integers: the range from 0 to 257 does not fit uint8", 257, dtype="u1")
refused(InvalidValueError, "choice: the population is 3, and must be at least 4", 3, 4, False)
refused(InvalidValueError, "choice: p sums to 0.75, not to 1", 2, p=[0.5, 0.25])
refused(InvalidValueError, "choice: p has only 1 values above 0, for 2", 2, 2, False, [0, 1])
refused(
    DTypeError,
    "random: dtype is int8, and must be one of float16, bfloat16, float32, float64",
    dtype="int8",
)
