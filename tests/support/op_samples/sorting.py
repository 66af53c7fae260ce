import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, find, samples
from tensorwire.errors import AxisError, InvalidValueError
from tensorwire_api import dtypes


def argsort(x, axis=-1, descending=False, stable=True):
    """Python's own sort, which is stable in both directions."""

    def order(row):
        keys = [(z != z, 0 if z != z else z.real, z.imag) for z in row.tolist()]
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)

    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return np.apply_along_axis(order, axis, x) if x.size else np.zeros(x.shape, int)


def sort(x, axis=-1, **settings):
    return np.take_along_axis(x, argsort(x, axis, **settings), axis)


@samples("sort", oracle=sort)
@samples("argsort", oracle=argsort)
def order(make):
    for shape in SHAPES[1:]:
        yield call(make(*shape))
    yield call(make(), axis=None)
    yield call(make(3, 4), axis=None, descending=True)
    yield call(make(4, 2, 3), axis=0)
    yield call(make(2, 40, 2, low=0, high=1), axis=-2, descending=True)
    yield call(make.exactly([1, 0]), stable=False)
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([np.nan, 1, -np.inf, np.nan, np.inf, 0]))


bad(AxisError, "sort: axis -1 is out of range for shape ()", lambda: tw.sort(tw.ones(())))


def sides_sorted(x, kth, axis=-1):
    """With the parts between the ranks sorted, a right partition is wholly sorted."""
    cuts = sorted({rank % (x.shape[axis] or 1) + side for rank in np.ravel(kth) for side in (0, 1)})
    return tw.concat([tw.sort(part, axis) for part in tw.split(x, cuts, axis)], axis)


def partitioned(x, kth, axis=-1):
    return sides_sorted(find("partition")(x, kth, axis), kth, axis)


def by_argpartition(x, kth, axis=-1):
    order = find("argpartition")(x, kth, axis)
    return sides_sorted(tw.take_along_axis(x, order, axis), kth, axis)


@samples("partition", oracle=lambda x, _, axis=-1: sort(x, axis), function=partitioned)
@samples("argpartition", oracle=lambda x, _, axis=-1: sort(x, axis), function=by_argpartition)
def partition(make):
    yield call(make(99), 40)
    yield call(make(9, 2), (1, -2), 0)
    yield call(make(2, 3), (0, 1, 2))
    yield call(make(0, 3), 1)
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([np.nan, 1, -np.inf, np.nan, 0]), 2)


bad(
    InvalidValueError,
    "partition: kth 3 is out of range for length 3",
    lambda: tw.partition(tw.ones(3), 3),
)
