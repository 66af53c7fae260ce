import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, find, samples
from tensorwire.errors import DTypeError, InvalidValueError, LimitError, ShapeError
from tensorwire_api import dtypes

NUMERIC = dtypes.INTEGER + dtypes.INEXACT


@samples("zeros", "ones")
@samples("empty", oracle=np.zeros)
def from_shape(make):
    for shape in [*SHAPES, 3, [2, 2]]:
        yield call(shape, dtype=make.dtype)
    yield call(2)


@samples("zeros_like", "ones_like")
@samples("empty_like", oracle=np.zeros_like)
def like(make):
    for shape in SHAPES:
        yield call(make(*shape))
    yield call(make(2), dtype="int16")


@samples("full")
def full(make):
    for shape in SHAPES:
        yield call(shape, 3, dtype=make.dtype)
    for value in True, 7, 2.5, 1j, make():
        yield call((2,), value)


@samples("full_like")
def full_like(make):
    for shape in SHAPES:
        yield call(make(*shape), 2.5)


@samples("arange", over=tuple(each for each in NUMERIC if each != dtypes.bfloat16))
def arange(make):
    for bounds in [(0,), (5,), (2, 9, 3), (9, 2, -2), (4, 1), (1, 5, 10**6)]:
        yield call(*bounds, dtype=make.dtype)
    yield call(0.5, 3, 0.3)
    yield call(-3, 3)
    yield call(2**62, 2**62 + 3)


@samples("linspace", over=NUMERIC)
def linspace(make):
    for num in 0, 1, 7:
        yield call(1, 9, num, dtype=make.dtype)
    yield call(-1.5, 2, 4, endpoint=False)
    yield call(0, 1j, 3)


@samples("eye")
def eye(make):
    for size, k in [((0,), 0), ((3,), 0), ((2, 4), 1), ((4, 2), -1), ((2, 2), 9)]:
        yield call(*size, k=k, dtype=make.dtype)


@samples("tril", "triu")
def triangle(make):
    for shape, k in [((0, 3), 0), ((3, 3), 0), ((2, 4), 1), ((2, 4, 3), -1), ((2, 2), -9)]:
        yield call(make(*shape), k=k)
    yield call(make(3, 2), 9)


@samples("copy")
def copy(make):
    for shape in SHAPES:
        yield call(make(*shape))


@samples("astype", oracle=lambda x, dtype: x.astype(dtype))
def astype(make):
    for shape in SHAPES:
        yield call(make(*shape), "complex128")
    for dtype in dtypes.BOOL if make.dtype in dtypes.COMPLEX else dtypes.ALL:
        if dtype != dtypes.float32 or make.dtype not in dtypes.HALF:
            yield call(make(4, low=0), dtype)


bad(ShapeError, "zeros: shape (-2, -3) has a negative length", lambda: tw.zeros((-2, -3)))
bad(
    LimitError,
    "ones: dimensions of a tensor: 33 is over the limit of 32",
    lambda: tw.ones((1,) * 33),
)
bad(InvalidValueError, "full: 300 is out of range for uint8", lambda: tw.full(2, 300, dtype="u1"))
bad(InvalidValueError, "full: nan is out of range for int64", lambda: tw.full(2, np.nan, dtype=int))
bad(
    InvalidValueError,
    "arange: no number of steps of 0 leads from 0 to 3",
    lambda: tw.arange(0, 3, 0),
)
bad(InvalidValueError, "linspace: num is -1, and must be at least 0", lambda: tw.linspace(0, 1, -1))
bad(
    DTypeError,
    "astype: storing complex128 as float32 would drop the imaginary part; take the real part first",
    lambda: tw.asarray([1j]).astype("float32"),
)
bad(ShapeError, "tril: x has shape (3,), and must be 2-d or more", lambda: find("tril")(tw.ones(3)))
