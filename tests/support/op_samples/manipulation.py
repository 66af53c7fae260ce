import numpy as np

import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import AxisError, InvalidValueError, ReshapeError, ShapeError


@samples("reshape")
def reshape(make):
    for old, new in [((), (1, 1)), ((1,), ()), ((0, 3), (3, 0)), ((2, 3, 4), (-1, 4)), ((6,), -1)]:
        yield call(make(*old), new)
    yield call(make(4, 6), (2, 2, 1, 3, 2))
    yield call(make(2, 3), (3, 2), copy=True)


@samples("permute_dims")
def permute_dims(make):
    yield call(make(), ())
    yield call(make(0, 3), (1, 0))
    yield call(make(2, 3, 4), [-1, 0, 1])


@samples("matrix_transpose")
def matrix_transpose(make):
    for shape in (0, 3), (3, 4), (2, 1, 3):
        yield call(make(*shape))


@samples("expand_dims")
def expand_dims(make):
    for shape in SHAPES:
        yield call(make(*shape), -1)
    yield call(make(2, 3), axis=(0, 3))


@samples("squeeze", "flip")
def over_all_axes(make):
    for shape in SHAPES:
        yield call(make(*shape))
    yield call(make(1, 3, 1), axis=(0, -1))
    yield call(make(2, 1, 3), axis=1)


@samples("broadcast_to")
def broadcast_to(make):
    for old, new in [((), (2, 3)), ((1,), (0,)), ((3, 1), (2, 3, 4)), ((), ())]:
        yield call(make(*old), new)


@samples("unstack")
def unstack(make):
    yield call(make(3))
    yield call(make(0, 3))
    yield call(make(2, 3, 4), axis=-2)


@samples("concat")
def concat(make):
    yield call([make(2, 3), make(0, 3), make(1, 3)])
    yield call((make(2, 3), make(2, 1)), axis=-1)
    yield call([make(2, 3), make(), make(2)], axis=None)
    yield call([make(2), np.ones(2, "float64")])


@samples("stack")
def stack(make):
    for shape in SHAPES:
        yield call([make(*shape), make(*shape)], axis=-1)
    yield call([make(2, 3), np.ones((2, 3), "int8")], axis=1)


@samples("repeat")
def repeat(make):
    for shape in SHAPES:
        yield call(make(*shape), 2)
    yield call(make(2, 3), 0, axis=1)
    yield call(make(2, 3), np.array([2, 0, 1], "uint8"), axis=-1)
    yield call(make(2, 2), np.array([3]))
    yield call(make(2), np.array([0, 0]))


bad(
    ReshapeError,
    "reshape: the 6 elements of shape (2, 3) do not fill shape (4, -1)",
    lambda: tw.reshape(tw.ones((2, 3)), (4, -1)),
)
bad(
    ShapeError,
    "reshape: shape (-2, -3) may have one -1, and no other negative length",
    lambda: tw.reshape(tw.ones(6), (-2, -3)),
)
bad(
    InvalidValueError,
    "reshape: shape (6,) needs a copy of this view",
    lambda: tw.reshape(tw.ones((2, 3)).T, 6, copy=False),
)
bad(AxisError, "flip: axis 1 is out of range for shape (2,)", lambda: tw.flip(tw.ones(2), axis=1))
bad(
    InvalidValueError,
    "permute_dims: (0, -2) names an axis twice",
    lambda: tw.permute_dims(tw.ones((2, 3)), (0, -2)),
)
bad(
    ShapeError,
    "concat: shapes (2, 3) and (2, 4) may differ only along axis 0",
    lambda: tw.concat([tw.ones((2, 3)), tw.ones((2, 4))]),
)
bad(
    ShapeError,
    "stack: shapes must be the same, but first is (2,), another is (3,)",
    lambda: tw.stack([tw.ones(2), tw.ones(3)]),
)
bad(
    InvalidValueError,
    "repeat: repeats is -1, and must be at least 0",
    lambda: tw.repeat(tw.ones(2), tw.asarray([1, -1])),
)


@samples("moveaxis")
def moveaxis(make):
    yield call(make(), (), ())
    yield call(make(0, 3), 0, -1)
    yield call(make(2, 3, 4), -1, 0)
    yield call(make(2, 3, 4, 1), (0, 3), (2, 1))


@samples("roll")
def roll(make):
    for shape in SHAPES:
        yield call(make(*shape), 2)
    yield call(make(0, 3), 1, axis=0)
    yield call(make(3, 4), -5, axis=-1)
    yield call(make(3, 4), 3, axis=0)
    yield call(make(3, 4), 1, axis=(0, 1))
    yield call(make(2, 3, 4), (1, 2, 10**12), axis=(2, 1, -1))


@samples("tile")
def tile(make):
    for shape in SHAPES:
        yield call(make(*shape), (2, 3))
    yield call(make(), ())
    yield call(make(2, 3), 2)
    yield call(make(2, 3), (0, 1))
    yield call(make(2, 3), (1,) * 31 + (2,))


bad(
    InvalidValueError,
    "moveaxis: source (0, 1) and destination (0,) must name as many axes",
    lambda: tw.moveaxis(tw.ones((2, 2)), (0, 1), 0),
)
bad(
    InvalidValueError,
    "roll: shift (1, 2, 3) must be one int, or one for each of axes (0, 1)",
    lambda: tw.roll(tw.ones((2, 2)), (1, 2, 3), axis=(0, 1)),
)
bad(ShapeError, "tile: shape (-1,) has a negative length", lambda: tw.tile(tw.ones(2), -1))
