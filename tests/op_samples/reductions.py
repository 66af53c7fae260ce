import tensorwire as tw
from op_samples import SHAPES, bad, call, samples
from tensorwire.errors import ShapeError


@samples("max", "min")
def with_no_identity(make):
    yield call(make())
    yield call(make(5))
    yield call(make(0, 3), axis=1)
    yield call(make(3, 4), axis=())
    yield call(make(2, 3, 4), axis=(0, -1), keepdims=True)


@samples("all", "any")
def with_an_identity(make):
    yield from with_no_identity(make)
    for shape in SHAPES:
        yield call(make(*shape))
    yield call(make(0, 3), axis=0)


@samples("sum", "prod", "mean", tolerance=4)
def with_a_dtype(make):
    yield from with_an_identity(make)
    yield call(make(3, 4), axis=0, dtype="complex128")


bad(ShapeError, "max: has no value for an empty axis, in shape (0,)", lambda: tw.max(tw.ones(0)))
