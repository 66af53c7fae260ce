"""NumPy as the oracle for `jit`, which answers only where there is one right answer.

A float sum has one if no order of adding rounds, as for small multiples of a quarter. Anywhere
else these functions raise `AmbiguousError`, and the generator of programs tries another line. So
whole programs can be compared bit for bit, however many sums they hold.
"""

import functools
import platform
from types import SimpleNamespace

import ml_dtypes
import numpy as np

from tensorwire_api import dtypes


class AmbiguousError(Exception):
    """Two correct implementations may differ here."""


def _require(condition):
    if not condition:
        raise AmbiguousError


def new(x):
    """A new array as the server lays it out. NumPy may give a scalar, or another order."""
    return np.array(x, order="C")


def parts(x):
    """The real numbers in an array, with a last axis for the parts of a complex one."""
    x = np.asarray(x)
    return np.stack([x.real, x.imag] if x.dtype.kind == "c" else [x], -1)


def differing(x, y):
    """Where the bits of two arrays differ. All NaNs count as the same."""
    x, y = parts(x), parts(y)
    bits = f"u{x.itemsize}"
    return ((x.view(bits) != y.view(bits)) & ((x == x) | (y == y))).any(-1)


def _whole(x):
    """The finite magnitudes in `x`, scaled by a power of two that makes them whole numbers."""
    sizes = np.nan_to_num(abs(parts(x).astype(float)), posinf=0).sum(-1)
    scale = next((n for n in (1, 4, 16, 256) if (sizes * n % 1 == 0).all()), None)
    _require(
        scale and not np.any(np.nan_to_num(parts(x).astype(float) * scale, posinf=0, neginf=0) % 1)
    )
    return sizes * scale


def _require_room(bound, dtype):
    _require(np.all(bound < 2.0 ** ml_dtypes.finfo(dtype).nmant))


def _has_negative_zero(x):
    return np.any((parts(x) == 0) & np.signbit(parts(x)))


def _has_both_zeros(*xs):
    return any(map(_has_negative_zero, xs)) and any(_has_negative_zero(-parts(x)) for x in xs)


def _summing(function, x, **settings):
    result = function(x, **settings)
    if result.dtype in dtypes.INEXACT:
        _require_room(np.sum(_whole(x), axis=settings["axis"]), result.dtype)
        _require(x.dtype != dtypes.bfloat16)
    return result


def _prod(x, **settings):
    result = np.prod(x, **settings)
    if result.dtype in dtypes.INEXACT:
        _require(x.dtype.kind == "f" and not np.any(x % 1 > 0))
        _require_room(np.prod(np.maximum(_whole(x), 1), axis=settings["axis"]), result.dtype)
    return result


def _multiplying(function, *xs, **settings):
    result = function(*xs, **settings)
    _require(all(x.dtype != dtypes.bfloat16 for x in xs))
    if result.dtype in dtypes.INEXACT:
        _require_room(function(*map(_whole, xs), **settings), result.dtype)
        # BLAS may skip a zero that meets an infinity, and may start a sum from its first term.
        _require(all(np.isfinite(x).all() for x in xs) and not _has_negative_zero(result))
    return result


def _ordering(function, x, **settings):
    _require(x.dtype.kind not in "cV")
    result = function(x, **settings)
    _require(x.dtype.kind != "f" or np.all(result != 0) or not _has_both_zeros(x))
    return result


def _elementwise(name, *xs, out=None):
    function = getattr(np, name)
    arrays = [x for x in xs if isinstance(x, np.ndarray | np.generic)]
    if any(x.dtype == dtypes.bfloat16 for x in arrays):  # ml_dtypes promotes in its own way
        _require(name in ("add", "subtract", "multiply", "less", "negative"))
        _require(len(arrays) == len(xs) and len({x.dtype for x in arrays}) == 1)
    result, common = function(*xs), np.result_type(*xs)
    if common.kind == "c":
        _require(name in COMPLEX_OPS)
        if name in ("multiply", "square"):  # NumPy fuses a product and a sum where it can
            _require_room(_whole(xs[0]) * _whole(xs[-1]), common)
    elif name in ("signbit", "copysign"):
        _require(not np.isnan(xs[-1]).any())
    elif name in ("maximum", "minimum", "clip") and common.kind == "f":
        _require(np.all(result != 0) or not _has_both_zeros(*(np.asarray(x, common) for x in xs)))
    elif name == "pow":
        _require(common.kind != "f" or (type(xs[1]) is int and xs[1] == 2))
    elif name == "reciprocal":
        _require(common.kind == "f")
    # Some of NumPy's loops have a vector form and a scalar one, and the strides choose.
    for step in (1, -1) * (common.kind == "f"):
        flat = [
            new(np.broadcast_to(x, result.shape)).ravel()[::step] if hasattr(x, "shape") else x
            for x in xs
        ]
        _require(not differing(function(*flat)[::step], np.ravel(result)).any())
    if out is not None:
        _require(dtypes.bfloat16 not in (out.dtype, result.dtype) or out.dtype == result.dtype)
        np.copyto(out, result, casting="same_kind")
    return result


def _astype(x, dtype):
    dtype = dtypes.as_dtype(dtype)
    _require(x.dtype.kind != "c" or dtype.kind in "cb")
    if x.dtype in dtypes.INEXACT and dtype in dtypes.INTEGER:
        wide, limits = x.astype(float), np.iinfo(dtype)
        # C leaves the rest undefined. On x86 only the widest unsigned dtypes vary with the loop.
        steady = platform.machine() == "x86_64" and dtype not in (dtypes.uint32, dtypes.uint64)
        _require(steady or np.all((wide >= limits.min) & (wide < limits.max)))
    return x.astype(dtype)


def _promoting(function, *arguments, **settings):
    xs = arguments[1:] if function is np.where else arguments[0]
    found = {getattr(x, "dtype", None) for x in xs}
    _require(dtypes.bfloat16 not in found or len(found) == 1)
    if function is np.where:
        np.add(*xs)  # which, unlike `where`, refuses a Python int that the dtype cannot hold
    return function(*arguments, **settings)


def _rounded(function, x, *more, **settings):
    """For results that are compared within a tolerance, which holds for moderate values."""
    _require(x.size and x.dtype in (dtypes.float32, dtypes.float64))
    _require(not np.any(np.isfinite(x) & (abs(x) > 16)))
    _whole(x)
    return function(x.astype(float), *more, **settings).astype(x.dtype)


def _log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _rms_norm(x, shape, eps):
    axes = tuple(range(-len(shape), 0))
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps)


def _layer_norm(x, shape, eps):
    return _rms_norm(x - x.mean(tuple(range(-len(shape), 0)), keepdims=True), shape, eps)


def _gelu(x, approximate):
    return x * (0.5 + 0.5 * np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


_NN = {
    "softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "log_softmax": _log_softmax,
    "rms_norm": _rms_norm,
    "layer_norm": _layer_norm,
    "gelu": _gelu,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x * (1 / (1 + np.exp(-x))),
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}


def _overwrite(state, values):
    for old, value in zip(state, [*map(new, values)], strict=True):
        assert (old.shape, old.dtype) == (value.shape, value.dtype)
        old[...] = value


def _while_loop(test, body, state):
    state = tuple(map(new, state))
    while test(state):
        _overwrite(state, body(state))
    return state


def _fori_loop(lower, upper, body, state):
    state = tuple(map(new, state))
    for i in range(int(lower), int(upper)):
        _overwrite(state, body(i, state))
    return state


def _scan(body, state, xs, reverse):
    state, ys = tuple(map(new, state)), []
    for row in range(len(xs))[:: -1 if reverse else 1]:
        after, y = body(state, xs[row] if xs.ndim > 1 else new(xs[row]))
        ys.append(new(y))
        _overwrite(state, after)
    return state, new(ys[:: -1 if reverse else 1])


def _cond(predicate, first, second):
    return tuple(map(new, first() if predicate else second()))


COMPLEX_OPS = ["add", "subtract", "multiply", "square", "negative", "conj", "equal", "not_equal"]
COMPLEX_OPS += ["isnan", "logical_and", "positive"]
_WRAPPED = {
    _summing: ["sum", "mean", "cumulative_sum"],
    _multiplying: ["matmul", "dot", "vecdot", "outer"],
    _ordering: ["max", "min", "sort", "argmax", "argmin"],
    _promoting: ["where", "concat", "stack"],
    _rounded: ["var", "std"],
}


class _Namespace(SimpleNamespace):
    def __getattr__(self, name):
        found = getattr(np, name)
        elementwise = isinstance(found, np.ufunc) or name in ("clip", "round")
        return functools.partial(_elementwise, name) if elementwise else found


xp = _Namespace(
    **{x: functools.partial(wrap, getattr(np, x)) for wrap in _WRAPPED for x in _WRAPPED[wrap]},
    nn=SimpleNamespace(**{name: functools.partial(_rounded, f) for name, f in _NN.items()}),
    prod=_prod,
    astype=_astype,
    sliding_window_view=np.lib.stride_tricks.sliding_window_view,
    while_loop=_while_loop,
    fori_loop=_fori_loop,
    scan=_scan,
    cond=_cond,
)
"""Stands where a program has `tensorwire`."""
