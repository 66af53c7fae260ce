import ml_dtypes
import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes


def gappy(make, *shape):
    """Every fifth element is NaN, where the dtype has one."""
    x = make(*shape)
    if make.dtype in dtypes.INEXACT:
        x.reshape(-1)[1::5] = np.nan
    return x


def with_an_empty_row(make):
    x = gappy(make, 3, 4)
    if make.dtype in dtypes.INEXACT:
        x[1] = np.nan
    return x


@samples("nanargmax", "nanargmin")
def position(make):
    yield call(make())
    yield call(gappy(make, 3, 4))
    yield call(make(0, 3), 1)
    yield call(gappy(make, 2, 3, 4), axis=-2, keepdims=True)


@samples("nanmax", "nanmin")
def extreme(make):
    yield from position(make)
    yield call(with_an_empty_row(make), 1)
    yield call(gappy(make, 2, 3, 4), (0, -1))


@samples("nansum", "nanprod", "nanmean", tolerance=4)
def total(make):
    yield from extreme(make)
    yield call(make(0, 3), 0)
    yield call(gappy(make, 3, 4), 0, "complex128")


@samples("nanvar", "nanstd", tolerance=4)
def spread(make):
    yield from extreme(make)
    yield call(make(0, 3), 0)
    yield call(gappy(make, 3, 4), 1, ddof=1)
    yield call(gappy(make, 3, 4), 0, ddof=2)


@samples("nancumsum", "nancumprod", tolerance=4)
def running(make):
    yield call(make())
    yield call(make(0, 3), 1)
    yield call(gappy(make, 2, 3))
    yield call(with_an_empty_row(make), -1)
    yield call(gappy(make, 3, 4), 0, "complex128")


def replaced(x, half, **settings):
    if half is not None:  # the ends are those of the 16-bit float, not of float32
        end = float(ml_dtypes.finfo(half).max)
        settings = {"posinf": end, "neginf": -end} | settings
    return np.nan_to_num(x, **settings)


@samples("nan_to_num", oracle=replaced, function=lambda x, _, **named: tw.nan_to_num(x, **named))
def nan_to_num(make):
    half = make.dtype if make.dtype in dtypes.HALF else None
    yield call(make(), half)
    yield call(make(0, 3), half)
    if make.dtype in dtypes.INEXACT:
        odd = make.exactly([[np.nan, 1.5], [np.inf, -np.inf]])
        yield call(odd, half)
        yield call(odd, half, nan=-1, posinf=7, neginf=-np.inf, copy=False)
    if make.dtype in dtypes.COMPLEX:
        yield call(make.exactly([complex(1, np.nan), complex(np.nan, -np.inf)]), half)


bad(
    InvalidValueError,
    "nanargmax: a slice is all NaN, so it has no such index",
    lambda: tw.nanargmax([[1, np.nan], [np.nan, np.nan]], 1),
)
bad(
    ShapeError,
    "nanmin: has no value for an empty axis, in shape (0,)",
    lambda: tw.nanmin(tw.ones(0)),
)
bad(
    DTypeError,
    "nanmean: dtype is int64, and must be one of float16, bfloat16, float32, float64, complex64, "
    "complex128",
    lambda: tw.nanmean(tw.ones(2), dtype=int),
)
