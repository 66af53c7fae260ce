"""Where CuPy's answers are not NumPy's, as read in its source. These get and give host arrays.

The flushing of float32 subnormals is not copied.
"""

import functools
import threading

import cupy
import numpy as np

from support.cupy_double import arrays, runtime
from tensorwire_api import dtypes

# Past these, CuPy's scan is wrong and its product of integers fails. Tests lower them.
MOST_SCANNED, MOST_ROWS = 2**30, 65_535 * 128


def _scan(host):
    def scan(a, axis=None, dtype=None, out=None):
        assert a.size <= MOST_SCANNED, "32-bit indices"
        return host(a, axis, dtype, out)

    return scan


def _ufunc(compute):
    def ufunc(*operands, out=None):
        dtype = np.result_type(*operands)
        found = np.asarray(compute(*(np.asarray(x, dtype) for x in operands))).astype(dtype)
        if out is None:
            return found
        out[...] = found
        return out

    return ufunc


def _floor_divide(a, b):
    return np.floor(a / b) if a.dtype.kind == "f" else a // b


def _power(a, b, out=None, **settings):
    if np.result_type(a, b).kind == "i":
        a, b = np.where((b < 0) & (abs(a) != 1), np.zeros_like(a), a), abs(b)
    return np.power(a, b, out=out, **settings)


UFUNCS = {
    "floor_divide": _ufunc(_floor_divide),
    "remainder": _ufunc(lambda a, b: a - _floor_divide(a, b) * b),
    "left_shift": _ufunc(
        lambda a, b: a << (b % (8 * a.itemsize))
    ),  # undefined in C, so anything will do
    "right_shift": _ufunc(lambda a, b: a >> (b % (8 * a.itemsize))),
    "reciprocal": _ufunc(lambda a: np.where((a == 0) & (a.dtype.kind == "i"), 0, np.reciprocal(a))),
    "power": _power,
}


def _wrapping(x, index):
    """Index arrays wrap around instead of failing."""

    def axes(item):
        mask = getattr(item, "dtype", None) == np.dtype(bool)
        return (
            item.ndim if mask else item is not None and item is not ... and type(item) is not bool
        )

    found, axis = [], 0
    for item in index:
        if isinstance(item, np.ndarray) and item.dtype.kind in "iu" and x.shape[axis]:
            item = np.asarray(item.astype("int64") % x.shape[axis])
        axis += x.ndim - sum(map(axes, index)) if item is ... else axes(item)
        found.append(item)
    return tuple(found)


def _assign(x, index, value):
    is_array = isinstance(value, np.ndarray)
    if any(isinstance(item, np.ndarray) for item in index):
        read = [each for each in (value, *index) if isinstance(each, np.ndarray)]
        assert not any(np.shares_memory(x, each) for each in read), "a race on a GPU"
        index = _wrapping(x, index)
        if is_array:  # NumPy would drop leading axes
            value = np.broadcast_to(value, x[index].shape)
    elif is_array:
        region = x[index if Ellipsis in index else (*index, ...)]
        if region.strides == value.strides and region.ctypes.data != value.ctypes.data:
            assert not np.shares_memory(region, value), "a memcpy of overlapping memory"
    x[index] = value


def _astype(x, dtype, order="K", copy=True):
    if (
        dtypes.kind(x.dtype) == "f"
        and np.dtype(dtype).kind in "iu"
        and np.dtype(dtype).itemsize > 2
    ):
        ends = np.iinfo(dtype)
        x = np.clip(np.nan_to_num(x.astype(np.longdouble), nan=0), ends.min, ends.max)
    return np.asarray(x).astype(dtype, order, copy=copy)


def _sum(x, axis=None, dtype=None, out=None, keepdims=False):
    total = x.sum(axis, dtype, out, keepdims)
    if total.dtype in dtypes.HALF and axis is None and x.size:  # it stays in 16 bits throughout
        return np.add.accumulate(x.ravel())[-1].reshape(total.shape)
    return total


arrays.METHODS.update(
    gather=lambda x, index: x[_wrapping(x, index)],
    assign=_assign,
    take=lambda x, indices, axis=None: x.take(indices, axis, mode="wrap"),
    astype=_astype,
    sum=_sum,
    sort=lambda x, axis=-1, kind=None: x.sort(axis, "stable"),
    argsort=lambda x, axis=-1, kind=None: x.argsort(axis, "stable"),
)


def dot(a, b, out=None):
    dtype = np.result_type(a, b)
    wide = dtypes.widened(dtype)
    if dtype in dtypes.HALF and a.size == b.size == a.shape[-1]:
        found = _sum(a.ravel() * b.ravel()).reshape(np.matmul(a, b).shape)
    else:
        found = np.asarray(np.matmul(a.astype(wide), b.astype(wide))).astype(dtype)
    if out is None:
        return found
    assert out.flags.c_contiguous
    out[...] = found
    return out


def matmul(a, b):
    sides = a.shape[-2:-1] + b.shape[1:][-1:]
    assert np.result_type(a, b).kind not in "biu" or max(sides, default=0) <= MOST_ROWS, (
        "too wide a grid"
    )
    if max(a.ndim, b.ndim) > 2 and dtypes.bfloat16 in (a.dtype, b.dtype):
        raise TypeError("a stack of bfloat16 matrices reaches CuPy's integer kernel")
    return dot(a, b)


def _silent(host):
    """A singular or indefinite matrix raises only under `cupyx.errstate`, and in other words."""

    @functools.wraps(host)
    def routine(*arguments):
        if host is np.linalg.solve and arguments[0].shape[:-2] != arguments[1].shape[:-2]:
            raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
        try:
            return host(*arguments)
        except np.linalg.LinAlgError:
            if runtime.thread.linalg == "raise":
                raise np.linalg.LinAlgError("Error reported by getrf in cuSOLVER") from None
            return np.full_like(arguments[-1], np.nan)

    return routine


def linspace(start, stop, num=50, endpoint=True):
    return np.linspace(float(start), float(stop), num, endpoint)


class PlanCache(threading.local):
    """Each plan keeps a work area from the pool, which here is as large as the operand."""

    def __init__(self):
        self._areas = {}

    def get_curr_memsize(self):
        return sum(area.nbytes for area in self._areas.values())

    def clear(self):
        self._areas.clear()


plans = PlanCache()


def fft(a, n=None, axis=-1, norm=None):
    plans._areas[a.shape] = arrays.wrapped(np.empty_like(a))
    return np.fft.fft(a, n, axis, norm)


def rfftn(a, s=None, axes=None, norm=None):
    assert not (a.flags.c_contiguous and a.ctypes.data % (2 * a.itemsize)), "CUFFT_INVALID_VALUE"
    return np.fft.rfftn(a, s, axes, norm)


def irfftn(a, s=None, axes=None, norm=None):
    assert s != a.shape or s[-1] <= 2 or a.ndim == 1, "rows longer than the plan may take them for"
    return np.fft.irfftn(a, s, axes, norm)


def _named(name, compute):
    compute.__name__ = name
    return compute


def _where(condition, x=None, y=None):
    found = np.where(condition, x, y)
    return found.astype("float32") if found.dtype.name == "bfloat16" else found


FUNCTIONS = {
    "where": _where,
    **{name: _silent(getattr(np.linalg, name)) for name in ("inv", "solve", "cholesky")},
    "cumsum": _scan(np.cumsum),
    "cumprod": _scan(np.cumprod),
    "dot": dot,
    "fft": fft,
    "rfftn": rfftn,
    "irfftn": irfftn,
    "matmul": matmul,
    "linspace": linspace,
    "take_along_axis": lambda x, at, axis: np.take_along_axis(x, at % x.shape[axis], axis),
    "count_nonzero": lambda x, axis=None: np.asarray(np.count_nonzero(x, axis)),
    # New memory holds anything.
    "empty": _named("empty", lambda shape, dtype=float: np.full(shape, 7, dtype)),
}


class Philox4x3210:
    def __init__(self, seed=None):
        self._seed = seed.generate_state(1, np.uint32)


class Generator:
    def __init__(self, bit_generator):
        self._host = np.random.default_rng(bit_generator._seed)

    def __getattr__(self, name):
        signature = arrays.signature_of(getattr(cupy.random.Generator, name))

        def draw(*arguments, **settings):
            signature.bind(self, *arguments, **settings)
            host = getattr(self._host, name)
            return arrays.call(lambda *a, **k: np.asarray(host(*a, **k)), arguments, settings)

        return draw
