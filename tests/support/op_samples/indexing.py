import operator

import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import DTypeError, IndexOutOfRangeError, InvalidValueError, ShapeError
from tensorwire_api import dtypes
from tensorwire_api.ops import indexing

ROWS, COLUMNS = np.array([2, 0, -2]), np.array([[1], [-1]], "int8")
MASK = np.array([True, False, True])
INDICES = [
    *(1, -1, (1, 2, 0), (1, 2, 0, ...), (), ..., None, True, False),
    *(np.s_[1:], np.s_[::-1, 1], np.s_[..., None, 5:2], np.s_[-9:9:2, :, ::-1]),
    *(ROWS, (ROWS, COLUMNS), np.s_[:, COLUMNS, 0], np.s_[ROWS, :, 1], np.s_[0, ..., COLUMNS // 2]),
    *(MASK, np.s_[MASK, :, 1], np.arange(12).reshape(3, 4) % 5 == 0, np.zeros(3, bool)),
    *(np.array(1), np.array(True), np.zeros((0, 2), "uint8"), [0, 2], [], np.s_[None, [1], 1:]),
]


@samples("getitem", oracle=operator.getitem, function=operator.getitem)
def getitem(make):
    for index in INDICES:
        yield call(make(3, 4, 2), index)
    yield call(make(), ())
    yield call(make(0, 3), np.s_[:, 1])


def assigned(x, index, value):
    x[index] = value
    return x


@samples("setitem", oracle=assigned, function=assigned)
def setitem(make):
    for index in INDICES:
        yield call(make(3, 4, 2), index, 1)
        yield call(make(3, 4, 2), index, make(*np.zeros((3, 4, 2))[index].shape))
    yield call(make(3, 2), np.s_[1:], make(1, 1, 2))
    yield call(make(3), np.s_[:], np.array([0.5, 1.5, 2.5]))
    yield call(make(), ..., make())


def viewed(x, position, axis):
    return tw.asarray(x)._run(indexing.view_at, position, axis)


@samples("view_at", oracle=np.take, function=viewed)
def view_at(make):
    yield call(make(5), np.array(4, "uint8"), 0)
    yield call(make(3, 4, 2), np.array(-3), 1)
    yield call(make(3, 4), np.array(1, "int16"), -1)
    yield call(make(3, 0), np.array(2), 0)


@samples("take")
def take(make):
    yield call(make(5), ROWS)
    yield call(make(3, 4), COLUMNS, axis=-1)
    yield call(make(3, 4), np.array(2, "uint8"), axis=0)
    yield call(make(3, 0), ROWS, axis=0)
    yield call(make(3, 4), np.zeros(0, int), axis=1)


def out_of_range(op, index):
    return f"{op}: index {index} is out of range for axis 0 with length 3"


bad(IndexOutOfRangeError, out_of_range("getitem", 3), lambda: tw.ones(3)[3])
bad(IndexOutOfRangeError, out_of_range("getitem", 3), lambda: tw.ones(3)[tw.asarray([0, 3])])
bad(IndexOutOfRangeError, out_of_range("view_at", -4), lambda: viewed(tw.ones(3), np.array(-4), 0))
bad(
    ShapeError,
    "view_at: position has shape (1,), and must be 0-d",
    lambda: viewed(tw.ones(3), [0], 0),
)
bad(IndexOutOfRangeError, out_of_range("setitem", -4), lambda: assigned(tw.ones(3), [0, -4], 1))
bad(
    IndexOutOfRangeError,
    out_of_range("take", 2**64 - 1),
    lambda: tw.take(tw.ones(3), np.array([2**64 - 1], "uint64")),
)
bad(
    IndexOutOfRangeError, "getitem: 2 indices are too many for shape (3,)", lambda: tw.ones(3)[0, 0]
)
bad(
    IndexOutOfRangeError,
    "getitem: a mask of shape (3,) does not fit axes of shape (2,)",
    lambda: tw.ones(2)[MASK],
)
bad(
    IndexOutOfRangeError,
    "getitem: an index must be integer or bool, not float64",
    lambda: tw.ones(2)[tw.ones(1)],
)
bad(InvalidValueError, "getitem: a slice's step cannot be zero", lambda: tw.ones(3)[::0])
bad(DTypeError, "take: indices must be integers, not float64", lambda: tw.take(tw.ones(3), [1.0]))
bad(
    ShapeError,
    "setitem: shape (3,) does not broadcast to (2,)",
    lambda: assigned(tw.ones(3), MASK, tw.ones(3)),
)
bad(
    InvalidValueError,
    "setitem: cannot write into a read-only view; copy it first",
    lambda: assigned(tw.broadcast_to(tw.ones(3), (2, 3))[0], 0, 1),
)


@samples("take_along_axis")
def take_along_axis(make):
    yield call(make(5), np.array([4, -5, 0], "int8"), axis=-1)
    yield call(make(3, 4), np.array([[2, 0, 1, 1]], "uint64"), axis=0)
    yield call(make(3, 4), np.array([[3, 0]]), 1)
    yield call(make(1, 4), np.array([[3], [0]]), 1)
    yield call(make(0, 3), np.zeros((0, 2), int), axis=1)
    yield call(make(3, 4), np.array([11, 1]), axis=None)
    yield call(make(), np.array([0]), axis=None)


bad(
    IndexOutOfRangeError,
    "take_along_axis: index 3 is out of range for axis 1 with length 3",
    lambda: tw.take_along_axis(tw.ones((1, 3)), [[3]]),
)
bad(
    ShapeError,
    "take_along_axis: indices has shape (1,), and must be 2-d",
    lambda: tw.take_along_axis(tw.ones((1, 3)), [0]),
)


def check_indices(x, *settings):
    return tw.asarray(x)._run(indexing.check_indices, *settings)


@samples(
    "check_indices",
    oracle=lambda x, length: x.astype("int64"),
    over=dtypes.INTEGER,
    function=check_indices,
)
def indices_in_range(make):
    yield call(make(2, 3, low=0), 5)
    yield call(make(0), 0)


bad(
    IndexOutOfRangeError,
    "check_indices: index -1 is out of range for axis 0 with length 3",
    lambda: check_indices([2, -1], 3),
)
bad(InvalidValueError, "check_indices: {no} good", lambda: check_indices([3], 3, "{no} good"))
