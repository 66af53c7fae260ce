import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import (
    DTypeError,
    IndexOutOfRangeError,
    InvalidValueError,
    LimitError,
    ShapeError,
)
from tensorwire_api import dtypes


def counted(x, *settings, **named):
    return np.bincount(x.astype("int64"), *settings, **named)


@samples("bincount", oracle=counted, over=dtypes.BOOL + dtypes.INTEGER)
def bincount(make):
    yield call(make(0))
    yield call(make(0), minlength=3)
    yield call(make(20, low=0))
    yield call(make(20, low=0), np.linspace(-1, 2, 20, dtype="float32"), 9)


@samples("histogram", over=dtypes.INTEGER + dtypes.FLOAT)
def histogram(make):
    yield call(make(), 2)
    yield call(make(0, 3), 4)
    yield call(make(5, 6), 8, (-2, 2))
    yield call(make(30), np.array(4), (0, 4), True)
    yield call(make(5, 6), np.array([-3, 0, 0, 1, 4]), weights=make(5, 6, low=0))
    if make.dtype not in dtypes.HALF:  # whose edges are rounded, unlike the oracle's
        yield call(make(200))
        yield call(make(40), 7, density=True, weights=np.linspace(1, 2, 40))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([np.nan, -np.inf, 0, 1, 2, np.inf]), 2, (0, 2))


def added_at(x, index, value):
    np.add.at(x, index, value)
    return x


@samples("scatter_add", oracle=added_at)
def scatter_add(make):
    repeated = np.array([2, 0, 2, -1, 2])
    yield call(make(), (), make())
    yield call(make(0, 3), repeated[:0], make(3))
    yield call(make(4), repeated, make(5))
    yield call(make(4), repeated.clip(0).astype("uint8"), True)
    yield call(make(3, 4), repeated, make(4))
    yield call(make(3, 4), (slice(None, None, -2), repeated), make(2, 1))
    yield call(make(3, 4), (repeated[:, None], repeated), make(5))
    yield call(make(3, 4), np.array([True, False, True]), make(2, 4))
    yield call(make(3, 4), (1, slice(1, None)), make(3))


bad(
    LimitError,
    "bincount: bytes of a tensor: 73786976294838206464 is over the limit of 9223372036854775807",
    lambda: tw.bincount([2**63 - 1]),
)
bad(
    InvalidValueError,
    "bincount: the least element is -1, and must be at least 0",
    lambda: tw.bincount([3, -1]),
)
bad(
    ShapeError,
    "bincount: shapes must be the same, but x is (2,), weights is (1,)",
    lambda: tw.bincount([3, 1], [0.5]),
)
bad(
    InvalidValueError,
    "histogram: the range from nan to nan must be finite and in order",
    lambda: tw.histogram([1, np.nan]),
)
bad(
    InvalidValueError,
    "histogram: the edges in bins must not decrease",
    lambda: tw.histogram([1], [0, 2, 1]),
)
bad(
    InvalidValueError,
    "histogram: float16 cannot hold the edges of 5000 bins from 1.0 to 2.0",
    lambda: tw.histogram(tw.ones(2, dtype="float16"), 5000, (1, 2)),
)
bad(
    IndexOutOfRangeError,
    "scatter_add: index 3 is out of range for axis 0 with length 3",
    lambda: tw.scatter_add(tw.ones(3), [0, 3], 1),
)
bad(
    ShapeError,
    "scatter_add: shape (2, 3) does not broadcast to (3,)",
    lambda: tw.scatter_add(tw.ones(3), [True] * 3, tw.ones((2, 3))),
)
bad(
    DTypeError,
    "scatter_add: cannot write a float64 result into int64",
    lambda: tw.scatter_add(tw.arange(3), [0], 0.5),
)
