import typing

import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from support.op_samples.missing import gappy, with_an_empty_row
from tensorwire.errors import InvalidValueError, ShapeError
from tensorwire_api import dtypes
from tensorwire_api.ops.order_statistics import Method

NUMBERS = dtypes.INTEGER + dtypes.FLOAT


def quantiles(make, whole):
    several = whole * np.array([0, 0.1, 0.25, 0.5, 0.625, 0.99, 1])
    yield call(make(), 0.5)
    yield call(make(7), 1)
    yield call(make(3, 4), 0.3 * whole, 1)
    yield call(gappy(make, 2, 3, 4), several[1:5], (0, -1), keepdims=True)
    yield call(make(5), several[1:5].reshape(2, 2))
    yield call(with_an_empty_row(make), 0.5 * whole, -1)
    if make.dtype in (dtypes.int32, dtypes.float64):
        for method in typing.get_args(Method):
            yield call(make(2, 4), several, 1, method=method)
            yield call(gappy(make, 6), several, method=method)


@samples("quantile", "nanquantile", over=NUMBERS, tolerance=4)
def quantile(make):
    yield from quantiles(make, 1)
    yield call(make(0, 3), 0.5, 1)


@samples("percentile", "nanpercentile", over=NUMBERS, tolerance=4)
def percentile(make):
    yield from quantiles(make, 100)
    yield call(make(0, 3), 50, 1)


@samples("median", "nanmedian", over=dtypes.REAL)
def median(make):
    yield call(make())
    yield call(make(7))
    yield call(make(0, 3), 0)
    yield call(make(0, 3), 1)
    yield call(make(3, 4), 1)
    yield call(with_an_empty_row(make), 1)
    yield call(gappy(make, 2, 3, 4), (0, -1), keepdims=True)
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([[1, np.inf], [np.inf, np.inf]]), 1)


def by_python_sort(x, k, axis=-1, largest=True):
    rows = np.moveaxis(x, axis, -1)
    indices = np.empty((*rows.shape[:-1], k), "int64")
    for at in np.ndindex(rows.shape[:-1]):
        keys = [(True, 0) if value != value else (False, value) for value in rows[at].tolist()]
        indices[at] = sorted(range(len(keys)), key=keys.__getitem__, reverse=largest)[:k]
    indices = np.moveaxis(indices, -1, axis)
    return np.take_along_axis(x, indices, axis), indices


@samples("top_k", oracle=by_python_sort, over=dtypes.REAL)
def top_k(make):
    yield call(make(5), 0)
    yield call(make(0, 3), 2)
    for largest in True, False:
        yield call(make(2, 40, low=0, high=1), 9, largest=largest)
        yield call(gappy(make, 6, 2, 3), 4, 0, largest=largest)
        yield call(with_an_empty_row(make), 2, largest=largest)
        yield call(gappy(make, 12), 11, largest=largest)


bad(
    InvalidValueError,
    "quantile: q is 1.5, and must be from 0 to 1",
    lambda: tw.quantile(tw.ones(3), 1.5),
)
bad(
    InvalidValueError,
    "percentile: q is nan, and must be from 0 to 100",
    lambda: tw.percentile(tw.ones(3), [50, np.nan]),
)
bad(
    ShapeError,
    "quantile: has no value for an empty axis, in shape (0,)",
    lambda: tw.quantile(tw.arange(0), 0.5, method="lower"),
)
bad(
    InvalidValueError,
    "top_k: k is 4, and must be from 0 to the axis's length, 3",
    lambda: tw.top_k(tw.ones(3), 4),
)
