import tensorwire as tw
from op_samples import SHAPES, bad, call, samples
from tensorwire.errors import ShapeError


@samples("argmax", "argmin")
def position(make):
    yield call(make())
    yield call(make(3, 4))
    yield call(make(3, 4), keepdims=True)
    yield call(make(0, 3), axis=1)
    yield call(make(2, 3, 4), axis=-2, keepdims=True)


@samples("nonzero")
def nonzero(make):
    for shape in SHAPES[1:]:
        yield call(make(*shape, low=0, high=1))
    yield call(make.exactly([[0, 0]]))


@samples("where")
def where(make):
    for shape in SHAPES:
        yield call(make(*shape), make(*shape), make(*shape))
    yield call(make(3, 1), make(4), 2)
    yield call(make(3), 1.5, make(3))
    yield call(True, make(2), make(2))


bad(
    ShapeError,
    "nonzero: x has shape (), and must be 1-d or more",
    lambda: tw.nonzero(tw.asarray(1)),
)
