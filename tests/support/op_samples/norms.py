import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import InvalidValueError, ShapeError

MATRIX_ORDERS = "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf


@samples("linalg.vector_norm", tolerance=4)
def vector_norm(make):
    for shape in SHAPES:
        yield call(make(*shape))
    for order in 0, 1, -1, 3, 0.5, np.inf, -np.inf:
        yield call(make(2, 3, 2), axis=(0, -1), ord=order)
    yield call(make(3, 4), axis=0, keepdims=True)
    yield call(make(0, 2), axis=0, ord=1)


@samples("linalg.matrix_norm", tolerance=10)
def matrix_norm(make):
    for order in MATRIX_ORDERS:
        yield call(make(2, 3, 4), ord=order)
    yield call(make(3, 2), keepdims=True)
    yield call(make(0, 2, 2), ord=2)
    yield call(make(2, 0), ord="nuc")


@samples("linalg.norm", tolerance=10)
def norm(make):
    for shape in SHAPES:
        yield call(make(*shape))
    for order in MATRIX_ORDERS:
        yield call(make(3, 2, 4), order, (2, 0), True)
    yield call(make(3, 4), 1)
    yield call(make(4), np.inf)
    yield call(make(3, 4), axis=1, keepdims=True)


bad(
    InvalidValueError,
    'linalg.norm: ord is 3.0, and for a matrix must be "fro", "nuc", or plus or minus 1, 2 or inf',
    lambda: tw.linalg.norm(tw.ones((2, 2)), 3),
)
bad(
    InvalidValueError,
    'linalg.norm: ord is "fro", which only a matrix has',
    lambda: tw.linalg.norm(tw.ones(2), "fro"),
)
bad(
    InvalidValueError,
    "linalg.norm: takes the norm over one axis or two, not 3",
    lambda: tw.linalg.norm(tw.ones((2, 2, 2)), 2),
)
bad(
    ShapeError,
    "linalg.vector_norm: has no value for an empty axis, in shape (0,)",
    lambda: tw.linalg.vector_norm(tw.ones(0), ord=-np.inf),
)
