import numpy as np

import tensorwire as tw
from support.op_samples import bad, call, samples
from tensorwire.errors import InvalidValueError, ShapeError
from tensorwire_api.ops import windows


@samples("pad", oracle=lambda x, *rest, **named: np.pad(x, *rest, **named) if x.ndim else x)
def pad(make):
    yield call(make(), 1)
    yield call(make(0, 3), 1)
    yield call(make(0, 3), ((0, 0), (1, 2)), "edge")
    yield call(make(2, 3), (1, 2), constant_values=1)
    yield call(make(2, 3), [[1], [2]], constant_values=make(2, 2))
    for mode in "edge", "reflect", "symmetric", "wrap":
        yield call(make(3, 1, 4), ((8, 1), (2, 2), (0, 11)), mode)


@samples("sliding_window_view", oracle=np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(make):
    yield call(make(), ())
    yield call(make(0, 3), 2, 1)
    yield call(make(5), 0)
    yield call(make(3, 4), (2, 3))
    yield call(make(2, 6), (2, 3), (-1, 1))


bad(
    InvalidValueError,
    "pad: pad_width is -1, and must be at least 0",
    lambda: tw.pad(tw.ones(3), (1, -1)),
)
bad(
    ShapeError,
    "pad: pad_width must be one width, one pair, or a pair for each of 2 axes",
    lambda: tw.pad(tw.ones((2, 2)), (1, 2, 3)),
)
bad(
    ShapeError,
    "pad: mode 'wrap' cannot extend an empty axis, in shape (0,)",
    lambda: tw.pad(tw.ones(0), 1, "wrap"),
)
bad(
    ShapeError,
    "sliding_window_view: window_shape (4,) does not fit in shape (3,)",
    lambda: tw.lib.stride_tricks.sliding_window_view(tw.ones(3), 4),
)


@samples("convolve", function=lambda x, *rest: tw.asarray(x)._run(windows.convolve, *rest))
def convolve(make):
    for mode in "full", "same", "valid":
        yield call(make(7), make(4), mode)
        yield call(make(3), make(3), mode)
    yield call(make(5), np.array([0.5]))
