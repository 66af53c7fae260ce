import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import DTypeError, ShapeError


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


@samples("var", "std", tolerance=4)
def spread(make):
    yield from with_an_identity(make)
    yield call(make(3, 4), axis=0, correction=1)
    yield call(make(3, 4), axis=-1, correction=0.5, keepdims=True)
    yield call(make(1), correction=1)


bad(
    DTypeError,
    "var: dtype is int64, and must be one of float16, bfloat16, float32, float64, complex64, "
    "complex128",
    lambda: tw.var(tw.ones(2), dtype=int),
)
bad(ShapeError, "max: has no value for an empty axis, in shape (0,)", lambda: tw.max(tw.ones(0)))
