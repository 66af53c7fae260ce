"""The recursive filters of `scipy.signal`, and their zero-phase forms."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Data,
    Integer,
    Operand,
    as_integer,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_matrix,
    as_vector,
    axis_in,
    cast,
    common_dtype,
)
from tensorwire._scipy.support import (
    choice,
    on_host,
    run_several,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import signal
from tensorwire_api.schema.checks import require_ndim

__all__ = ["detrend", "filtfilt", "lfilter", "lfilter_zi", "sosfilt", "sosfilt_zi", "sosfiltfilt"]

EXTENSIONS: dict[str, dict[str, Any]] = {
    "even": {"mode": "reflect"},
    "odd": {"mode": "reflect", "reflect_type": "odd"},
    "constant": {"mode": "edge"},
}


def extended(x: Array, before: int, after: int, **padding: Any) -> Array:
    """`x` padded along its last axis."""
    return xp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], **padding)


def last(x: Array, axis: int) -> Array:
    """A view with that axis at the end, where the ops take signals."""
    return xp.moveaxis(x, axis_in(x, axis), -1)


def restored(x: Array, axis: int) -> Array:
    """The inverse of `last`."""
    return x if axis in (-1, x.ndim - 1) else xp.moveaxis(x, -1, axis)


def _dtype(*values: Array | None) -> dtypes.DType:
    dtype = common_dtype(*(each for each in values if each is not None))
    return dtypes.widened(dtype) if dtype in dtypes.INEXACT else dtypes.float64


def _lfilter(b: Array, a: Array, x: Array, zi: Array | None = None) -> tuple[Array, ...]:
    dtype, shape = _dtype(b, a, x, zi), (*x.shape[:-1], max(a.size, b.size, 1) - 1)
    if zi is None:
        zi = xp.zeros((), dtype, device=x.device)
    elif (zi.ndim, zi.shape[-1]) != (x.ndim, shape[-1]):
        raise errors.ShapeError("zi needs {order} values for each signal", order=shape[-1])
    b, a, x, zi = (cast(each, dtype) for each in (as_vector(b), as_vector(a), x, zi))
    return run_several(signal.lfilter, b, a, x, xp.broadcast_to(zi, shape))


@normalized
def lfilter(
    b: Operand, a: Operand, x: Operand, axis: Integer = -1, zi: Operand | None = None
) -> Any:
    """`x` through the filter `b / a`. Given a state `zi`, it gives the last state too."""
    y, zf = (
        restored(each, axis)
        for each in _lfilter(b, a, last(x, axis), None if zi is None else last(zi, axis))
    )
    return y if zi is None else (y, zf)


def _sosfilt(sos: Array, x: Array, zi: Array | None = None) -> tuple[Array, ...]:
    sos, dtype = as_matrix(sos), _dtype(sos, x, zi)
    zi = xp.zeros((len(sos), *x.shape[:-1], 2), dtype, device=x.device) if zi is None else zi
    return run_several(signal.sosfilt, *(cast(each, dtype) for each in (sos, x, zi)))


@normalized
def sosfilt(sos: Operand, x: Operand, axis: Integer = -1, zi: Operand | None = None) -> Any:
    """`x` through second-order sections. Given their states `zi`, it gives the last ones too."""
    axis = axis_in(x, axis)
    y, zf = _sosfilt(sos, last(x, axis), None if zi is None else last(zi, axis + 1))
    return restored(y, axis) if zi is None else (restored(y, axis), restored(zf, axis + 1))


def _steady(b: Array, a: Array) -> tuple[Array, Array]:
    """The state and the output of filters, along the last axis, that have had only ones."""
    gain = b.sum(-1, keepdims=True) / a.sum(-1, keepdims=True)
    return xp.cumsum(((b - gain * a) / a[..., :1])[..., :0:-1], -1)[..., ::-1], gain


@normalized
def lfilter_zi(b: Operand, a: Operand) -> Array:
    """The state of `lfilter` once its response to a step has settled."""
    (b, a), dtype = map(as_vector, (b, a)), _dtype(b, a)
    require_ndim(1, b=b._spec, a=a._spec)
    b, a = (extended(as_double(each), 0, max(a.size, b.size) - each.size) for each in (b, a))
    return _steady(b, a)[0].astype(dtype)


@normalized
def sosfilt_zi(sos: Operand) -> Array:
    """The states of `sosfilt` once its response to a step has settled."""
    if sos.shape[1:] != (6,):
        raise errors.ShapeError("sos has shape {shape}, and needs (sections, 6)", shape=sos.shape)
    states, gains = _steady(as_double(sos[:, :3]), as_double(sos[:, 3:]))
    states[1:] *= xp.cumprod(gains[:-1], 0)
    return states.astype(_dtype(sos))


def _both_ways(
    step: Callable[[Array], Array], x: Array, axis: int, padtype: Any, padlen: Any, taps: int
) -> Array:
    x, padding = last(x, axis), choice("padtype", padtype, {**EXTENSIONS, None: None})
    edge = 0 if padding is None else 3 * taps if padlen is None else as_integer(padlen)
    if not 0 <= edge < x.shape[-1]:
        raise errors.ShapeError(
            "the signal has {length} samples, and needs more than padlen, which is {padlen}",
            length=x.shape[-1],
            padlen=edge,
        )
    y = step(extended(x, edge, edge, **padding) if edge else x)
    y = step(y[..., ::-1])[..., ::-1]
    return restored(y[..., edge : y.shape[-1] - edge], axis)


def _gustafsson(b: Array, a: Array, x: Array, irlen: int | None) -> Array:
    """Picks the two initial states with which filtering in either order gives the most alike."""

    def forward(signals: Array) -> Array:
        return _lfilter(b, a, signals)[0]

    def backward(signals: Array) -> Array:
        return forward(signals[..., ::-1])[..., ::-1]

    order, length = max(a.size, b.size) - 1, x.shape[-1]
    y = backward(forward(x))
    if not order:
        return y
    reach = length if irlen is None or length <= 2 * irlen else irlen
    states, silence = xp.eye(order, device=x.device), xp.zeros((order, reach), device=x.device)
    alone = _lfilter(b, a, silence, states)[
        0
    ]  # what each state adds to the pass that starts from it
    alone, twice = (extended(each, 0, length - reach) for each in (alone, backward(alone)))
    effects = xp.concatenate([twice - alone, (alone - twice)[:, ::-1]])
    gap = (forward(backward(x)) - y).reshape(-1, length)
    best = xp.linalg.pinv(effects.T, rtol=float(np.finfo(float).eps)) @ gap.T
    return y + cast(best.T @ xp.concatenate([twice, alone[:, ::-1]]), y.dtype).reshape(y.shape)


@normalized
def filtfilt(
    b: Operand,
    a: Operand,
    x: Operand,
    axis: Integer = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: Any = "pad",
    irlen: Integer | None = None,
) -> Array:
    """`lfilter` forwards and then backwards, which shifts no phase."""
    if choice("method", method, ("pad", "gust")) == "gust":
        return restored(_gustafsson(b, a, last(x, axis), irlen), axis)
    zi = lfilter_zi(b, a)
    return _both_ways(
        lambda y: _lfilter(b, a, y, zi * y[..., :1])[0], x, axis, padtype, padlen, zi.size + 1
    )


@normalized
def sosfiltfilt(
    sos: Data, x: Operand, axis: Integer = -1, padtype: Any = "odd", padlen: Any = None
) -> Array:
    """`sosfilt` forwards and then backwards. Without `padlen`, this reads a `sos` of ours."""
    sections, taps = as_matrix(beside(Array, [x, sos])[1]), 0
    zi = sosfilt_zi(sections)[(slice(None), *[None] * (x.ndim - 1))]
    if padlen is None and padtype is not None:
        first_order = np.atleast_2d(on_host(sos))[:, [2, 5]] == 0
        taps = 2 * len(sections) + 1 - int(first_order.sum(axis=0).min())
    return _both_ways(
        lambda y: _sosfilt(sections, y, zi * y[..., :1])[0], x, axis, padtype, padlen, taps
    )


def without_line(x: Array) -> Array:
    """`x` less the straight line that fits it best, along the last axis."""
    length = x.shape[-1]
    ramp = xp.arange(length, dtype=dtypes.real_part(x.dtype), device=x.device) - (length - 1) / 2
    x = x - x.mean(-1, keepdims=True)
    return x if length < 2 else x - (x @ ramp / (length * (length**2 - 1) / 12))[..., None] * ramp


@normalized
def detrend(
    data: Operand,
    axis: Integer = -1,
    type: Any = "linear",
    bp: Any = 0,
    overwrite_data: Any = False,
) -> Array:
    """`data` less its mean, or less a straight line between each two breakpoints `bp`."""
    if choice("type", type, ("linear", "l", "constant", "c")).startswith("c"):
        return data - data.mean(axis, keepdims=True)
    x = last(cast(data, dtypes.float64 if data.dtype in dtypes.HALF else _dtype(data)), axis)
    cuts = sorted({0, x.shape[-1], *map(as_integer, on_host(bp).ravel().tolist())})
    if (cuts[0], cuts[-1]) != (0, x.shape[-1]):
        raise errors.InvalidValueError("breakpoints must be from 0 to {length}", length=x.shape[-1])
    parts = [without_line(x[..., start:stop]) for start, stop in itertools.pairwise(cuts)] or [x]
    return restored(xp.concatenate(parts, -1) if len(parts) > 1 else parts[0], axis)
