import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import DTypeError, IndexOutOfRangeError, InvalidValueError
from tensorwire_api import dtypes
from tensorwire_api.ops import folds


def method(op):
    return lambda x, *rest: tw.asarray(x)._run(op, *rest)


def ufuncs_of(dtype):
    yield from ("add", "maximum", "fmin")
    if dtype in dtypes.INTEGER:
        yield from ("multiply", "bitwise_xor", "gcd", "lcm")
    elif dtype in dtypes.FLOAT:
        yield from ("logaddexp", "hypot")


def accumulated(x, ufunc, axis):
    return getattr(np, ufunc).accumulate(x, axis, x.dtype)


@samples("accumulate", oracle=accumulated, function=method(folds.accumulate), tolerance=4)
def accumulate(make):
    for ufunc in ufuncs_of(make.dtype):
        yield call(make(7, low=1, high=2), ufunc, 0)
    yield call(make(3, 5), "minimum", -1)
    yield call(make(2, 3, 2), "maximum", 1)
    yield call(make(0, 3), "maximum", 0)


def reduced(x, starts, ufunc, axis):
    return getattr(np, ufunc).reduceat(x, starts, axis, x.dtype)


@samples("reduceat", oracle=reduced, function=method(folds.reduceat), tolerance=4)
def reduceat(make):
    for ufunc in ufuncs_of(make.dtype):
        yield call(make(9, low=1, high=2), np.array([1, 2, 7]), ufunc, 0)
    yield call(make(3, 5), np.array([0, 4], "uint8"), "minimum", -1)
    yield call(make(3, 2), np.array([0]), "maximum", 0)


def runs(*starts):
    return tw.ones(3)._run(folds.reduceat, starts, "add")


bad(InvalidValueError, "reduceat: starts must increase", lambda: runs(1, 1))
for start in -1, 3:
    message = f"reduceat: index {start} is out of range for axis 0 with length 3"
    bad(IndexOutOfRangeError, message, lambda start=start: runs(start))
bad(
    DTypeError,
    "accumulate: hypot of int64 gives another dtype",
    lambda: tw.arange(3)._run(folds.accumulate, "hypot"),
)
