import math

import numpy as np
import scipy.signal

import tensorwire as tw
from support.op_samples import bad, call, samples
from support.op_samples.nn import in_float64
from tensorwire.errors import InvalidValueError, ShapeError
from tensorwire_api import dtypes


def pair(setting):
    return np.broadcast_to(setting, 2).tolist()


@in_float64
def correlated(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    (down, across), (tall, wide) = pair(stride), pair(dilation)
    outputs, channels, height, width = weight.shape
    spread = np.zeros((outputs, channels, (height - 1) * tall + 1, (width - 1) * wide + 1))
    spread[..., ::tall, ::wide] = weight
    if padding == "same":
        margins = [((length - 1) // 2, length // 2) for length in spread.shape[2:]]
    else:
        margins = [(each, each) for each in pair(0 if padding == "valid" else padding)]
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + margins)
    places = [x.shape[axis] - spread.shape[axis] + 1 for axis in (-2, -1)]
    found = np.zeros((*x.shape[:-3], outputs, *places))
    for *image, output, channel in np.ndindex(*x.shape[:-3], outputs, channels):
        plane = x[(*image, output // (outputs // groups) * channels + channel)]
        found[(*image, output)] += scipy.signal.correlate2d(plane, spread[output, channel], "valid")
    return found[..., ::down, ::across] + (0 if bias is None else bias[:, None, None])


@samples("nn.conv2d", oracle=correlated, over=dtypes.FLOAT)
def conv2d(make):
    yield call(make(2, 3, 5, 6), make(4, 3, 3, 2), make(4))
    yield call(make(3, 5, 6), make(2, 3, 1, 1), padding="valid")
    yield call(make(0, 3, 5, 6), make(2, 3, 3, 3))
    yield call(make(1, 0, 3, 3), make(2, 0, 2, 2), make(2))
    yield call(make(2, 4, 7, 8), make(6, 2, 3, 2), make(6), (2, 3), (1, 4), (2, 1), 2)
    yield call(make(1, 3, 5, 6), make(3, 1, 4, 2), padding="same", dilation=(1, 3), groups=3)
    yield call(make(1, 1, 2, 2), make(1, 1, 1, 1), stride=9, padding=3)


def windows(shape, kernel_size, stride, padding, dilation, ceil_mode):
    """For each of the two axes, the places that each window covers, some of them outside."""
    settings = map(pair, (kernel_size, stride or kernel_size, padding, dilation))
    for length, size, step, margin, gap in zip(shape[-2:], *settings, strict=True):
        room = (length + 2 * margin - (size - 1) * gap - 1) / step
        starts = [i * step - margin for i in range((math.ceil if ceil_mode else int)(room) + 1)]
        yield [start + gap * np.arange(size) for start in starts if start < length]


def pooled(x, both, reduce):
    down, across = both
    found = np.empty((*x.shape[:-2], len(down), len(across)), x.dtype)
    for i, j in np.ndindex(found.shape[-2:]):
        places = down[i], across[j]
        rows, columns = (p[(p >= 0) & (p < n)] for p, n in zip(places, x.shape[-2:], strict=True))
        found[..., i, j] = reduce(x[..., rows[:, None], columns], places)
    return found


def greatest(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False):
    both = windows(x.shape, kernel_size, stride, padding, dilation, ceil_mode)
    return pooled(x, both, lambda window, _: window.max(axis=(-2, -1)))


@in_float64
def averaged(x, kernel_size, stride=None, padding=0, ceil_mode=False, **divisor):
    def mean(window, places):
        ends = np.add(x.shape[-2:], padding)
        count = math.prod((each < end).sum() for each, end in zip(places, ends, strict=True))
        if not divisor.get("count_include_pad", True):
            count = math.prod(window.shape[-2:])
        return window.sum(axis=(-2, -1)) / divisor.get("divisor_override", count)

    return pooled(x, windows(x.shape, kernel_size, stride, padding, 1, ceil_mode), mean)


def pools(make):
    yield call(make(2, 3, 5, 6), 2)
    yield call(make(0, 3, 5, 6), 2)
    yield call(make(3, 7, 6), (3, 2), (2, 1), 1)
    yield call(make(1, 2, 6, 5), (3, 2), 2, 1, ceil_mode=True)
    yield call(make(1, 34, 40), (33, 35), (1, 4), (0, 2))
    if make.dtype in dtypes.FLOAT:
        yield call(make.exactly([[[1, np.nan, -np.inf, 2]]]), (1, 2))


@samples("nn.max_pool2d", oracle=greatest, over=dtypes.INTEGER + dtypes.FLOAT)
def max_pool2d(make):
    yield from pools(make)
    yield call(make(2, 9, 8), 3, 2, 1, (2, 3), True)


@samples("nn.avg_pool2d", oracle=averaged, over=dtypes.FLOAT)
def avg_pool2d(make):
    yield from pools(make)
    yield call(make(2, 6, 7), 3, 2, 1, True, count_include_pad=False)
    yield call(make(2, 6, 7), 3, 2, 1, divisor_override=5)


bad(
    ShapeError,
    "nn.conv2d: weight has shape (2, 2, 1, 1), unfit for 3 channels with groups=1",
    lambda: tw.nn.conv2d(tw.ones((3, 4, 4)), tw.ones((2, 2, 1, 1))),
)
bad(
    ShapeError,
    "nn.conv2d: a window that spans 5 does not fit in shape (1, 4, 4) with padding (0, 0)",
    lambda: tw.nn.conv2d(tw.ones((1, 4, 4)), tw.ones((1, 1, 3, 3)), dilation=2),
)
bad(
    InvalidValueError,
    "nn.conv2d: padding 'same' needs stride 1, not (2, 2)",
    lambda: tw.nn.conv2d(tw.ones((1, 4, 4)), tw.ones((1, 1, 3, 3)), stride=2, padding="same"),
)
bad(
    InvalidValueError,
    "nn.max_pool2d: padding (2, 2) must be at most half of kernel_size (3, 3)",
    lambda: tw.nn.max_pool2d(tw.ones((1, 4, 4)), 3, padding=2),
)
bad(
    ShapeError,
    "nn.avg_pool2d: x has shape (4, 4), and must be (N, C, H, W) or (C, H, W) with H and W at "
    "least 1",
    lambda: tw.nn.avg_pool2d(tw.ones((4, 4)), 2),
)
