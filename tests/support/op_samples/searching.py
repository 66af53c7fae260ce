import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import IndexOutOfRangeError, ShapeError
from tensorwire_api import dtypes
from tensorwire_api.ops import searching


@samples("argmax", "argmin")
def position(make):
    yield call(make())
    yield call(make(3, 4))
    yield call(make(3, 4), keepdims=True)
    yield call(make(0, 3), axis=1)
    yield call(make(2, 3, 4), axis=-2, keepdims=True)


@samples("nonzero")
def nonzero(make):
    for shape in SHAPES[1:]:
        yield call(make(*shape, low=0, high=1))
    yield call(make.exactly([[0, 0]]))


@samples("count_nonzero")
def count_nonzero(make):
    for shape in SHAPES:
        yield call(make(*shape, low=0, high=1))
    yield call(make.exactly([[0, 1, 0], [-0.0, 2, 3]]), axis=0)
    yield call(make(0, 3), axis=0)
    yield call(make(3, 4), keepdims=True)
    yield call(make(2, 3, 4), axis=(0, -1), keepdims=True)


@samples("searchsorted")
def searchsorted(make):
    ascending = make.exactly([0, 1, 1, 1, 3, 4])
    for shape in SHAPES:
        yield call(ascending, make(*shape))
    yield call(ascending, ascending, side="right")
    yield call(ascending[:0], make(3))
    for number in 1, 2.5, -1, 300, 2**63:
        yield call(ascending, number)
    yield call(ascending[::-1], make(5), sorter=np.arange(6, dtype="uint8")[::-1])
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([1, np.inf, np.nan]), make.exactly([np.nan, np.inf, 2]))


@samples("where")
def where(make):
    for shape in SHAPES:
        yield call(make(*shape), make(*shape), make(*shape))
    yield call(make(3, 1), make(4), 2)
    yield call(make(3), 1.5, make(3))
    yield call(True, make(2), make(2))


bad(
    ShapeError,
    "nonzero: x has shape (), and must be 1-d or more",
    lambda: tw.nonzero(tw.asarray(1)),
)
bad(
    ShapeError,
    "searchsorted: x1 has shape (2, 2), and must be 1-d",
    lambda: tw.searchsorted(tw.ones((2, 2)), 1),
)
bad(
    IndexOutOfRangeError,
    "searchsorted: index 2 is out of range for axis 0 with length 2",
    lambda: tw.searchsorted(tw.ones(2), 1, sorter=[0, 2]),
)


@samples(
    "interp",
    over=dtypes.REAL,
    function=lambda x, *points: tw.asarray(x)._run(searching.interp, *points),
)
def interp(make):
    for shape in SHAPES:
        yield call(make(*shape), np.array([-2, 0.5, 3]), make(3))
    yield call(np.linspace(-1, 2, 7), make.exactly([0, 1]), np.array([1j, 2]))
