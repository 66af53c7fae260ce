import math

import numpy as np
import scipy.special

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes


def in_float64(oracle):
    """An oracle that computes in double precision, and gives the dtype of its first operand."""

    def rounded(x, *rest, **settings):
        return np.asarray(oracle(x.astype("float64"), *rest, **settings)).astype(x.dtype)

    return rounded


def one_by_one(formula):
    def oracle(x, *settings, **named):
        values = [formula(value, *settings, **named) for value in x.ravel().tolist()]
        return np.reshape(values, x.shape)

    return in_float64(oracle)


def gelu(v, approximate="none"):
    if approximate == "tanh":
        return v / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))
    return v / 2 * (1 + math.erf(v / math.sqrt(2)))


def logistic(v):
    return (1 + math.tanh(v / 2)) / 2


def elu(v, alpha=1):
    return v if v > 0 else alpha * math.expm1(v)


@samples("nn.relu", oracle=lambda x: np.where(x < 0, 0, x), over=dtypes.INTEGER + dtypes.FLOAT)
@samples("nn.sigmoid", oracle=one_by_one(logistic), over=dtypes.FLOAT)
@samples("nn.tanh", oracle=one_by_one(math.tanh), over=dtypes.FLOAT)
@samples("nn.silu", oracle=one_by_one(lambda v: v * logistic(v)), over=dtypes.FLOAT)
def activation(make):
    for shape in SHAPES:
        yield call(make(*shape))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([-1000, 1000, np.nan, np.inf]))


@samples("nn.elu", oracle=one_by_one(elu), over=dtypes.FLOAT)
def with_alpha(make):
    yield from activation(make)
    yield call(make(9), alpha=0.25)


@samples("nn.gelu", oracle=one_by_one(gelu), over=dtypes.FLOAT)
def in_both_forms(make):
    for arguments, _ in activation(make):
        yield call(*arguments)
        yield call(*arguments, approximate="tanh")


@samples("nn.softmax", oracle=scipy.special.softmax, over=dtypes.FLOAT)
@samples("nn.log_softmax", oracle=scipy.special.log_softmax, over=dtypes.FLOAT)
def softmax(make):
    yield call(make(5), axis=-1)
    yield call(make(0, 3), axis=1)
    yield call(make(2, 3, 4), 1)
    yield call(make.exactly([1000, 1000]), axis=0)
    yield call(make.exactly([-1000, 1000, -np.inf]), axis=0)


@in_float64
def by_neighbours(x, size, alpha=1e-4, beta=0.75, k=1):
    found = np.empty_like(x)
    for c in range(x.shape[1]):
        near = x[:, max(c - size // 2, 0) : c + (size - 1) // 2 + 1]
        found[:, c] = x[:, c] / (k + alpha * (near**2).sum(axis=1) / size) ** beta
    return found


@samples("nn.local_response_norm", oracle=by_neighbours, over=dtypes.FLOAT)
def local_response_norm(make):
    yield call(make(0, 3, 2), 2)
    yield call(make(2, 7), 5)
    for size in 1, 2, 3, 4, 20:
        yield call(make(2, 5, 2, 3), size, alpha=0.5, beta=0.6, k=2)


@in_float64
def by_channel(x, mean, variance, weight=1, bias=0, eps=1e-5):
    normal = (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance.astype("float64") + eps)
    return np.moveaxis(normal * weight + bias, -1, 1)


@samples("nn.batch_norm", oracle=by_channel, over=dtypes.FLOAT, tolerance=2)
def batch_norm(make):
    yield call(make(0, 3), make(3), make(3, low=1))
    yield call(make(2, 3), make(3), make(3, low=1), bias=make(3))
    yield call(make(2, 3, 4, 2), make(3), make(3, low=1), make(3), make(3), eps=0.5)
    yield call(make(2, 3, 4), make(3).astype("float32"), make(3, low=1).astype("float64"))


def last_axes(shape):
    return tuple(range(-np.size(shape), 0))


@in_float64
def standardised(x, shape, weight=1, bias=0, eps=1e-5):
    over = {"axis": last_axes(shape), "keepdims": True}
    return (x - x.mean(**over)) / np.sqrt(x.var(**over) + eps) * weight + bias


def by_root_mean_square(x, shape, weight=1, eps=None):
    squares = np.mean(x.astype("float64") ** 2, last_axes(shape), keepdims=True)
    return (x / np.sqrt(squares + (eps or np.finfo(x.dtype).eps)) * weight).astype(x.dtype)


@samples("nn.rms_norm", oracle=by_root_mean_square, over=dtypes.FLOAT, tolerance=2)
def rms_norm(make):
    yield call(make(5), 5)
    yield call(make(0, 3), (3,))
    yield call(make.exactly([[0, 0], [2**-12, 0], [300, 400]]), [2])
    yield call(make(2, 3, 4), (3, 4), make(3, 4), eps=0.5)


@samples("nn.layer_norm", oracle=standardised, over=dtypes.FLOAT, tolerance=2)
def layer_norm(make):
    yield from rms_norm(make)
    yield call(make(2, 3, 4), 4, make(4), make(4).astype("float32"))


bad(
    DTypeError,
    "nn.softmax: x is bool, and must be one of float16, bfloat16, float32, float64",
    lambda: tw.nn.softmax(tw.arange(3) > 0),
)
bad(
    InvalidValueError,
    """nn.gelu: 'fast' is not one of "none", "tanh\"""",
    lambda: tw.nn.gelu(tw.ones(3), approximate="fast"),
)
bad(
    InvalidValueError,
    "nn.batch_norm: training is True, but there is only inference",
    lambda: tw.nn.batch_norm(tw.ones((1, 2)), tw.ones(2), tw.ones(2), training=True),
)
bad(
    ShapeError,
    "nn.batch_norm: running_var has shape (3,), and must have (2,)",
    lambda: tw.nn.batch_norm(tw.ones((1, 2)), tw.ones(2), tw.ones(3)),
)
bad(
    ShapeError,
    "nn.layer_norm: normalized_shape (2,) must be the end of shape (2, 3)",
    lambda: tw.nn.layer_norm(tw.ones((2, 3)), 2),
)
