import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes
from tensorwire_api.ops import layouts


def strided(x, shape, steps, first=0):
    """Steps count elements of a vector, so that they suit any layout of it."""
    x = tw.asarray(x)
    return x._run(
        layouts.as_strided, shape, [step * x.strides[0] for step in steps], first * x.strides[0]
    )


def by_indices(x, shape, steps, first=0):
    return x[first + np.tensordot(steps, np.indices(shape), 1)]


@samples("as_strided", oracle=by_indices, function=strided)
def as_strided(make):
    yield call(make(7), (3, 3), (2, 1))
    yield call(make(7), (2, 2), (1, 4))
    yield call(make(7), (2, 2), (1, -3), 4)
    yield call(make(2), (0, 9), (1, 1))


@samples(
    "view",
    oracle=lambda x, dtype: x.view(dtype),
    function=lambda x, dtype: tw.copy(x)._run(layouts.view, dtype),
    over=tuple(each for each in dtypes.ALL if each not in dtypes.HALF),
)
def view(make):
    yield call(make(2, 8), "uint8")
    yield call(make(2, 8), "int64")
    yield call(make(0, 8), "int16")


def distance(x):
    x = tw.copy(x)
    return x[1:]._run(layouts.distance, x[::-1])


@samples("distance", oracle=lambda x: np.array([1, 0]), function=distance)
def distances(make):
    yield call(make(2))


def bytes_as(dtype, index=...):
    return tw.zeros((2, 6), dtype="uint8")[index]._run(layouts.view, dtype)


MISALIGNED = "view: elements of int32 must start at multiples of their size; copy the array first"
bad(InvalidValueError, MISALIGNED, lambda: bytes_as("int32", np.s_[0, 1:5]))
bad(InvalidValueError, MISALIGNED, lambda: bytes_as("int32", np.s_[:, :4]))
bad(DTypeError, "view: uint8 cannot be viewed as bool; compare it with 0", lambda: bytes_as(bool))
bad(
    ShapeError,
    "view: a view as int32 needs a contiguous last axis whose bytes it divides",
    lambda: bytes_as("int32"),
)
for strides in (16,), (-8,):
    bad(
        InvalidValueError,
        f"as_strided: shape (2,) with strides {strides} reaches outside x",
        lambda strides=strides: tw.ones(9)[3:5]._run(layouts.as_strided, 2, strides),
    )
bad(
    InvalidValueError,
    "as_strided: strides (4,) must be multiples of 8",
    lambda: tw.ones(9)._run(layouts.as_strided, 2, 4),
)
for offset in -8, 8:
    bad(
        InvalidValueError,
        "as_strided: shape (2,) with strides (8,) reaches outside x",
        lambda offset=offset: tw.ones(9)[3:5]._run(layouts.as_strided, 2, 8, offset),
    )
bad(
    InvalidValueError,
    "as_strided: elements of float64 must start at multiples of their size; copy the array first",
    lambda: tw.ones(9)._run(layouts.as_strided, 2, 8, 4),
)
