import numpy as np

from support.op_samples import SHAPES, call, samples
from tensorwire_api import dtypes


@samples("unique_all", "unique_counts", "unique_inverse")
@samples("unique_values", oracle=lambda x: np.sort(np.unique_values(x)))
def unique(make):
    for shape in SHAPES:
        yield call(make(*shape))
    yield call(make(7, 9, low=0, high=1))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([np.nan, 0.0, np.inf, -0.0, np.inf]))


def isin(x1, x2, invert=False):
    members = np.ravel(x2).tolist()
    found = [any(x == member for member in members) != invert for x in np.ravel(x1).tolist()]
    return np.array(found, bool).reshape(np.shape(x1))


@samples("isin", oracle=isin)
def membership(make):
    for shape in SHAPES:
        yield call(make(*shape, low=0, high=1), make(2, 3, low=0, high=1))
        yield call(make(9, low=0, high=1), make(*shape, low=0, high=1), invert=True)
    for number in 1, 0.5, -1, 257:
        yield call(make.exactly([0, 1, 2]), number)
        yield call(number, make.exactly([0, 1, 2]))
    yield call(make(9), np.arange(3, dtype="int8"))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([np.nan, -0.0, np.inf]), make.exactly([np.nan, 0.0]))
    if make.dtype == dtypes.uint64:
        unsigned, signed = make.exactly([2**62, 2**62 + 1, -1]), np.array([2**62 + 1, -1])
        yield call(unsigned, signed)
        yield call(signed, unsigned)
        yield call(np.array([2**63 - 1]), 2**63)
