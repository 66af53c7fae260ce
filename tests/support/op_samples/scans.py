import tensorwire as tw
from support.op_samples import SHAPES, bad, call, samples
from tensorwire.errors import InvalidValueError, ShapeError


@samples("cumulative_sum", "cumulative_prod", tolerance=4)
def cumulative(make):
    for shape in SHAPES:
        yield call(make(*shape), axis=0)
        yield call(make(*shape), axis=-1, include_initial=True)
    yield call(make(5))
    yield call(make(3, 4), axis=0, dtype="complex128", include_initial=True)


@samples("diff")
def diff(make):
    for shape in SHAPES[1:]:
        yield call(make(*shape))
    for n in 0, 2, 3, 7:
        yield call(make(4, 3), n=n, axis=0)
    yield call(make(3, 4), prepend=make(3, 2), append=make())
    yield call(make(0, 3), axis=0, prepend=make(2, 3))
    yield call(make(3, 4), 2, 0, append=0)


bad(
    InvalidValueError,
    "cumulative_sum: shape (2, 2) is not 1-d, so axis is needed",
    lambda: tw.cumulative_sum(tw.ones((2, 2))),
)
bad(InvalidValueError, "diff: n is -1, and must be at least 0", lambda: tw.diff(tw.ones(2), n=-1))
bad(
    ShapeError,
    "diff: shapes (3, 1) and (2, 2) may differ only along axis 1",
    lambda: tw.diff(tw.ones((2, 2)), prepend=tw.ones((3, 1))),
)
