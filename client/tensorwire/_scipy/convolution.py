"""Convolution and correlation, as in `scipy.signal`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._numpy.normalize import (
    Axes,
    Operand,
    as_integer,
    called,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_vector,
    at,
    axes_in,
    cast,
    common_dtype,
)
from tensorwire._scipy import fft
from tensorwire._scipy.order_filters import median_filter
from tensorwire._scipy.support import (
    choice,
    on_host,
    per_axis,
    run,
)
from tensorwire._session import recording
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import windows
from tensorwire_api.ops.scipy import signal
from tensorwire_api.schema.checks import require_at_least, require_ndim

__all__ = [
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "fftconvolve",
    "medfilt",
    "medfilt2d",
    "oaconvolve",
]

__all__ += ["correlation_lags"]

_MODES = "full", "same", "valid"
_PADDINGS = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
_PADDINGS |= {"symm": "symmetric", "symmetric": "symmetric"}


def _require_alike(in1: Array, in2: Array, mode: Any) -> None:
    choice("mode", mode, _MODES)
    if in1.ndim != in2.ndim:
        raise errors.ShapeError(
            "{x1} and {x2} have different numbers of axes", x1=in1.shape, x2=in2.shape
        )


def _kept(first: Sequence[int], second: Sequence[int], mode: str) -> list[range]:
    """The places in the full convolution that a mode keeps, along each axis."""
    pairs = [*zip(first, second, strict=True)]
    if mode == "valid" and not (all(n >= k for n, k in pairs) or all(n <= k for n, k in pairs)):
        raise errors.ShapeError(
            "in mode 'valid', one of {x1} and {x2} must fit inside the other", x1=first, x2=second
        )
    if mode == "same":
        return [range((k - 1) // 2, (k - 1) // 2 + n) for n, k in pairs]
    return [
        range(n + k - 1) if mode == "full" else range(min(n, k) - 1, max(n, k)) for n, k in pairs
    ]


def _direct(x: Array, weights: Array, kept: Sequence[range], **padding: Any) -> Array:
    """Those places of the convolution, with `x` extended by that padding or else by zeros."""
    dtype = common_dtype(x, weights)
    if not padding and weights.size > x.size:
        x, weights = weights, x
    if x.ndim == 1 and not padding:
        valid = kept[0] == range(weights.size - 1, x.size)
        found = run(windows.convolve, x, weights, "valid" if valid else "full")
        return (
            found
            if valid or len(kept[0]) == found.size
            else found[kept[0].start : kept[0].stop].copy()
        )
    spans = [
        (places.start - k + 1, places.stop) for places, k in zip(kept, weights.shape, strict=True)
    ]
    widths = [
        (max(-start, 0), max(stop - n, 0)) for (start, stop), n in zip(spans, x.shape, strict=True)
    ]
    x = xp.pad(cast(x, dtype), widths, **padding) if any(map(any, widths)) else cast(x, dtype)
    x = x[tuple(slice(max(start, 0), stop - min(start, 0)) for start, stop in spans)]
    return run(signal.correlate, x, xp.flip(cast(weights, dtype)))


@normalized
def fftconvolve(in1: Operand, in2: Operand, mode: Any = "full", axes: Axes = None) -> Array:
    """The convolution along `axes`, by FFTs. The other axes broadcast."""
    _require_alike(in1, in2, mode)
    if not (in1.size and in2.size):
        return xp.zeros(0, device=in1.device)
    if axes == ():
        raise errors.InvalidValueError("axes is empty")
    axes = [n for n in axes_in(in1, axes) if in1.shape[n] > 1 and in2.shape[n] > 1]
    first, second = ([x.shape[n] for n in axes] for x in (in1, in2))
    kept = dict(zip(axes, _kept(first, second, mode), strict=True))
    if not axes:
        found = in1 * in2
    else:
        real = common_dtype(in1, in2) not in dtypes.COMPLEX
        forward, backward = (fft.rfftn, fft.irfftn) if real else (fft.fftn, fft.ifftn)
        lengths = [fft.next_fast_len(n + k - 1, real) for n, k in zip(first, second, strict=True)]
        found = backward(forward(in1, lengths, axes) * forward(in2, lengths, axes), lengths, axes)
    for axis in range(in1.ndim) if mode == "same" else ():
        start = (found.shape[axis] - in1.shape[axis]) // 2
        kept.setdefault(axis, range(start, start + in1.shape[axis]))
    for axis, places in kept.items():
        found = found[at(axis, slice(places.start, places.stop))]
    return found.copy() if kept else found


@normalized
def oaconvolve(in1: Operand, in2: Operand, mode: Any = "full", axes: Axes = None) -> Array:
    """The same as `fftconvolve`."""
    return fftconvolve(in1, in2, mode, axes)


def _is_exact_by_fft(in1: Array, in2: Array) -> bool:
    """Whether sums of integers stay within a float64. For wide ones, this reads their sizes."""
    integers, most = (
        [x for x in (in1, in2) if x.dtype in dtypes.INTEGER],
        2**52 / min(in1.size, in2.size),
    )
    if len(integers) < 2 or 256 ** (in1.itemsize + in2.itemsize) < most:
        return common_dtype(in1, in2) != dtypes.bool_
    sizes = abs(as_double(in1)).max() * abs(as_double(in2)).max()
    return recording.current() is None and float(sizes) < most


def _method(in1: Array, in2: Array, mode: str) -> str:
    """The quicker one, by nanoseconds like those that SciPy reckons with."""
    points = math.prod(map(len, _kept(in1.shape, in2.shape, "full")))
    terms = math.prod(map(len, _kept(in1.shape, in2.shape, mode))) * min(in1.size, in2.size)
    direct = terms / 4 - 1e6 if in1.ndim == 1 else 16 * terms - 1e5
    return (
        "fft" if 6 * points * math.log(points) < direct and _is_exact_by_fft(in1, in2) else "direct"
    )


@normalized
def convolve(in1: Operand, in2: Operand, mode: Any = "full", method: Any = "auto") -> Array:
    """The convolution along every axis, by sums or by FFTs."""
    _require_alike(in1, in2, mode)
    choice("method", method, ("auto", "direct", "fft"))
    if not in1.ndim:
        return in1 * in2
    require_at_least(1, **{"the size of each operand": min(in1.size, in2.size)})
    kept = _kept(in1.shape, in2.shape, mode)
    if (_method(in1, in2, mode) if method == "auto" else method) == "direct":
        return _direct(in1, in2, kept)
    found, dtype = fftconvolve(in1, in2, mode), common_dtype(in1, in2)
    return cast(
        found if dtype in dtypes.INEXACT else xp.rint(as_double(found)).astype(dtypes.int64), dtype
    )


@normalized
def correlate(in1: Operand, in2: Operand, mode: Any = "full", method: Any = "auto") -> Array:
    """The cross-correlation along every axis, by sums or by FFTs."""
    return convolve(in1, xp.flip(in2).conj(), mode, method)


def _of_images(name: str, doc: str) -> Callable[..., Array]:
    @called(name, doc)
    def function(
        in1: Operand, in2: Operand, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
    ) -> Array:
        require_ndim(2, in1=in1._spec, in2=in2._spec)
        require_at_least(1, **{"the size of each operand": min(in1.size, in2.size)})
        kept = _kept(in1.shape, in2.shape, choice("mode", mode, _MODES))
        if name == "correlate2d":
            in2 = xp.flip(in2).conj()
            if mode == "same":  # whose centre is the later of two, unlike that of `correlate`
                kept = [
                    range(k // 2, k // 2 + n) for n, k in zip(in1.shape, in2.shape, strict=True)
                ]
        padding = {"mode": choice("boundary", boundary, _PADDINGS)}
        if padding["mode"] == "constant":
            if np.size(fillvalue) != 1:
                raise errors.InvalidValueError("fillvalue must be one number")
            padding = {"constant_values": fillvalue} if np.any(on_host(fillvalue)) else {}
        return _direct(in1, in2, kept, **({} if mode == "valid" else padding))

    return function


convolve2d = _of_images("convolve2d", "The convolution of two images, the first with a `boundary`.")
correlate2d = _of_images(
    "correlate2d", "The correlation of two images, the first with a `boundary`."
)


def correlation_lags(in1_len: int, in2_len: int, mode: str = "full") -> Array:
    """The lag of each element of a 1-d `correlate`."""
    with errors_of("correlation_lags"):
        first, second = as_integer(in1_len), as_integer(in2_len)
        (kept,) = _kept([first], [second], choice("mode", mode, _MODES))
        start = (first + second - 1) // 2 - first // 2 if mode == "same" else kept.start
        return xp.arange(start - second + 1, start - second + 1 + len(kept))


@normalized
def medfilt(volume: Operand, kernel_size: Any = None) -> Array:
    """The median over a box of odd lengths, by default 3, with zeros beyond the border."""
    volume = as_vector(volume)
    sizes = per_axis(3 if kernel_size is None else kernel_size, volume.ndim, "kernel_size")
    if not all(as_integer(each) % 2 for each in sizes):
        raise errors.InvalidValueError("kernel_size is {value}, and must be odd", value=sizes)
    return median_filter(volume, sizes, mode="constant")


@normalized
def medfilt2d(input: Operand, kernel_size: Any = 3) -> Array:
    """`medfilt` of an image."""
    require_ndim(2, input=input._spec)
    return medfilt(input, kernel_size)
