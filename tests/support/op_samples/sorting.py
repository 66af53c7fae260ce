import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import AxisError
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
