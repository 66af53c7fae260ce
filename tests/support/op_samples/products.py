import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import InvalidValueError, ShapeError


@samples("tensordot", tolerance=4)
def tensordot(make):
    yield call(make(2, 3, 4), make(3, 4, 2))
    yield call(make(2, 3), make(4), axes=0)
    yield call(make(), make(), axes=0)
    yield call(make(3, 2, 4), make(4, 1, 3), axes=([0, -1], [2, 0]))
    yield call(make(2, 3), np.eye(2), axes=(0, 1))
    yield call(make(2, 0), make(0, 3), axes=1)


@samples("dot", tolerance=4)
def dot(make):
    pairs = [((3,), (3,)), ((2, 3), (3, 4)), ((2, 2, 3), (3,)), ((2, 3), (4, 3, 2))]
    for first, second in [*pairs, ((), (2, 3)), ((2,), ()), ((0,), (0,)), ((0, 2), (2, 3))]:
        yield call(make(*first), make(*second))


@samples("vecdot", tolerance=4)
def vecdot(make):
    for first, second in ((3,), (3,)), ((2, 1, 3), (4, 3)), ((2, 0), (0,)), ((0, 3), (3,)):
        yield call(make(*first), make(*second))
    yield call(make(2, 3, 1), make(3, 4), axis=-2)
    yield call(make(3, 2), np.arange(3.0), axis=0)


@samples("linalg.cross")
def cross(make):
    for first, second in ((3,), (3,)), ((2, 1, 3), (4, 3)), ((0, 3), (3,)):
        yield call(make(*first), make(*second))
    yield call(make(2, 3, 1), make(3, 4), axis=-2)
    yield call(make(3, 2), np.arange(3.0), axis=0)


@samples("linalg.outer")
def outer_of_vectors(make):
    yield call(make(3), make(4))
    yield call(make(0), make(2))
    yield call(make(2), np.arange(3.0))


@samples("outer")
def outer(make):
    yield from outer_of_vectors(make)
    yield call(make(2, 3), make())


@samples("linalg.diagonal", "linalg.trace")
def of_the_last_axes(make):
    for shape in (3, 3), (2, 3, 4), (0, 3), (0, 2, 2):
        for offset in 0, 1, -2, 9:
            yield call(make(*shape), offset=offset)


@samples("diagonal", "trace")
def of_any_axes(make):
    yield from of_the_last_axes(make)
    yield call(make(3, 2, 4), 1, -1, 0)


@samples("diag")
def diag(make):
    for shape in (3,), (0,), (3, 4), (0, 2):
        yield call(make(*shape))
        yield call(make(*shape), k=-2)
        yield call(make(*shape), 1)


bad(
    ShapeError,
    "tensordot: axes (1,) of (2, 3) and (0,) of (2, 3) have different lengths",
    lambda: tw.tensordot(tw.ones((2, 3)), tw.ones((2, 3)), axes=1),
)
bad(
    ShapeError,
    "vecdot: (3,) and (1,) have different lengths along axis -1",
    lambda: tw.vecdot(tw.ones(3), tw.ones(1)),
)
bad(
    ShapeError,
    "linalg.cross: axis -1 has length 2, not 3",
    lambda: tw.linalg.cross(tw.ones(2), tw.ones(2)),
)
bad(ShapeError, "diag: x has shape (), and must be 1-d or 2-d", lambda: tw.diag(tw.ones(())))
bad(
    InvalidValueError,
    "setitem: cannot write into a read-only view; copy it first",
    lambda: tw.diagonal(tw.ones((2, 2))).__setitem__(0, 1),
)
