"""Changing the rate of a signal, and its analytic signal, as in `scipy.signal`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Integer,
    Operand,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_inexact,
    axis_in,
    cast,
)
from tensorwire._scipy import fft
from tensorwire._scipy.filtering import EXTENSIONS, extended, last, restored, sosfilt, sosfiltfilt
from tensorwire._scipy.support import (
    as_real,
    choice,
    precise,
    run,
)
from tensorwire._scipy.windows import get_window
from tensorwire_api import dtypes, errors
from tensorwire_api.limits import Limit
from tensorwire_api.ops.scipy import signal
from tensorwire_api.schema.checks import require_at_least, require_ndim

__all__ = ["decimate", "hilbert", "resample", "resample_poly", "upfirdn"]

_BACKGROUNDS = {"mean": xp.mean, "median": xp.median, "minimum": xp.min, "maximum": xp.max}
_PADDINGS: dict[str, dict[str, Any]] = {
    "antireflect": EXTENSIONS["odd"],
    "antisymmetric": {"mode": "symmetric"},
    **{name: {"mode": name} for name in ("edge", "reflect", "symmetric", "wrap")},
}
_MODES = "constant", "line", "smooth", *_PADDINGS
DECIMATION_ORDER = Limit("order of the recursive filter of decimate", 1024)


def _continued(x: Array, width: int, mode: str, cval: Any) -> Array:
    """`x` with that many samples before and after it, along the last axis."""
    length = x.shape[-1]
    if mode == "constant":
        return extended(x, width, width, constant_values=cval)
    if mode in ("line", "smooth"):
        reach = length - 1 if mode == "line" else min(length - 1, 1)
        steps = xp.arange(1, width + 1, dtype=dtypes.real_part(x.dtype), device=x.device) / max(
            reach, 1
        )
        first, final = x[..., :1], x[..., -1:]
        before = first + (first - x[..., reach, None]) * steps[::-1]
        return xp.concatenate([before, x, final + (final - x[..., -1 - reach, None]) * steps], -1)
    padded = extended(x, width, width, **_PADDINGS[mode])
    if mode == "antisymmetric":
        return xp.where(
            xp.arange(-width, length + width, device=x.device) // length % 2, -padded, padded
        )
    return padded


@normalized
def upfirdn(
    h: Operand,
    x: Operand,
    up: Integer = 1,
    down: Integer = 1,
    axis: Integer = -1,
    mode: Any = "constant",
    cval: Any = 0,
) -> Array:
    """Puts `up - 1` zeros between the samples, convolves with `h`, and keeps every `down`th."""
    h, x = cast(h, precise(h, x)), last(cast(x, precise(h, x)), axis)
    require_at_least(1, up=up, down=down)
    if (
        choice("mode", mode.lower() if isinstance(mode, str) else mode, _MODES) == "constant"
        and not cval
    ):
        return restored(run(signal.upfirdn, h, x, up, down), axis)
    # A whole number of the result's samples is added at each end, and cut off again.
    periods, length = h.size // (up * down) + 1, ((x.shape[-1] - 1) * up + h.size - 1) // down + 1
    y = run(signal.upfirdn, h, _continued(x, periods * down, mode.lower(), cval), up, down)
    return restored(y[..., periods * up :][..., :length], axis)


def _low_pass(rate: int, taps: int, window: Any, x: Array) -> Array:
    """A windowed sinc that passes `1 / rate` of the frequencies, with a gain of 1."""
    h = xp.sinc((xp.arange(taps, device=x.device) - (taps - 1) / 2) / rate)
    h *= get_window(window, taps, False, device=x.device)
    return cast(h / h.sum(), dtypes.widened(as_inexact(x[..., :0]).dtype))


@normalized
def resample_poly(
    x: Operand,
    up: Any,
    down: Any,
    axis: Integer = 0,
    window: Any = ("kaiser", 5.0),
    padtype: Any = "constant",
    cval: Any = None,
) -> Array:
    """`x` at `up / down` times its rate, by a polyphase filter. `window` may be its weights."""
    if not all(as_real(each, "up or down").is_integer() and each >= 1 for each in (up, down)):
        raise errors.InvalidValueError("up and down must be whole numbers from 1")
    if cval is not None and padtype != "constant":
        raise errors.InvalidValueError("padtype '{padtype}' takes no cval", padtype=padtype)
    up, down = (int(each) // math.gcd(int(up), int(down)) for each in (up, down))
    choice("padtype", padtype, (*_MODES, *_BACKGROUNDS))
    if up == down:
        return x.copy()
    x, rate = last(x, axis), max(up, down)
    is_weights = isinstance(window, list | Array | np.ndarray)
    h = beside(Array, [x, window])[1] if is_weights else _low_pass(rate, 20 * rate + 1, window, x)
    require_ndim(1, window=h._spec)
    # Zeros before the weights bring their centre onto a sample that is kept.
    centre, length = (h.size - 1) // 2, -(-x.shape[-1] * up // down)
    skipped = centre // down + 1
    needed = (skipped + length - 1) * down + 1 - (x.shape[-1] - 1) * up
    h = extended(h * up, before := skipped * down - centre, max(needed - before - h.size, 0))
    if padtype in _BACKGROUNDS:
        background = _BACKGROUNDS[padtype](x, axis=-1, keepdims=True)
        y = upfirdn(h, x - background, up, down) + background
    else:
        y = upfirdn(h, x, up, down, -1, padtype, cval or 0)
    return restored(y[..., skipped : skipped + length], axis)


def _chebyshev(order: int, cutoff: float) -> Any:
    """The sections of a low-pass Chebyshev filter of type I, with 0.05 dB of ripple."""
    require_at_least(1, n=order)
    DECIMATION_ORDER.check(order)
    ripple = math.sqrt(10**0.005 - 1)
    angles = np.pi * np.arange((order + 1) % 2, order, 2) / (2 * order)
    analog = -np.sinh(math.asinh(1 / ripple) / order + 1j * angles) * math.tan(math.pi * cutoff / 2)
    poles = (1 + analog) / (1 - analog)
    sos = np.array(
        [
            [1, 2, 1, 1, -2 * p.real, abs(p) ** 2] if p.imag else [1, 1, 0, 1, -p.real, 0]
            for p in poles
        ]
    )
    sos[:, :3] *= (sos[:, 3:].sum(1) / sos[:, :3].sum(1))[:, None]
    sos[0, :3] /= 1 if order % 2 else math.hypot(1, ripple)
    return sos


@normalized
def decimate(
    x: Operand,
    q: Integer,
    n: Integer | None = None,
    ftype: Any = "iir",
    axis: Integer = -1,
    zero_phase: Any = True,
) -> Array:
    """Every `q`th sample, after a low-pass filter of order `n`."""
    require_at_least(1, q=q)
    x = last(as_double(x) if x.dtype in dtypes.HALF else x, axis)
    if choice("ftype", ftype, ("iir", "fir")) == "iir":
        sos = _chebyshev(8 if n is None else n, 0.8 / q).astype(as_inexact(x[..., :0]).dtype)
        return restored((sosfiltfilt if zero_phase else sosfilt)(sos, x)[..., ::q].copy(), axis)
    h = _low_pass(q, (20 * q if n is None else n) + 1, "hamming", x)
    y = (
        resample_poly(x, 1, q, -1, h)
        if zero_phase
        else upfirdn(h, x, 1, q)[..., : -(-x.shape[-1] // q)]
    )
    return restored(y, axis)


@normalized
def resample(
    x: Operand,
    num: Integer,
    t: Operand | None = None,
    axis: Integer = 0,
    window: Any = None,
    domain: Any = "time",
) -> Any:
    """A periodic signal at `num` samples, by cutting or padding its spectrum."""
    require_at_least(1, num=num)
    x, is_spectrum = last(x, axis), choice("domain", domain, {"time": False, "freq": True})
    length, real = x.shape[-1], not is_spectrum and x.dtype not in dtypes.COMPLEX
    spectrum = x if is_spectrum else fft.rfft(x) if real else fft.fft(x)
    if isinstance(window, Array | np.ndarray):
        gains = beside(Array, [x, window])[1]
        if gains.shape != (length,):
            raise errors.ShapeError(
                "window needs a value for each of {length} frequencies", length=length
            )
    elif window is not None:
        gains = xp.fft.fftshift(get_window(window, length, device=x.device))
    if window is not None and real:
        gains = (gains + xp.roll(gains[::-1], 1))[: length // 2 + 1] / 2
        spectrum = cast(spectrum * gains, spectrum.dtype)
    elif window is not None:
        spectrum = spectrum * gains
    shared = min(length, num)
    half, unpaired = shared // 2, shared % 2 == 0 and num != length
    spectrum = spectrum * (num / length)
    if real:
        spectrum[..., half] *= (2 if num < length else 0.5) if unpaired else 1
        y = fft.irfft(spectrum[..., : half + 1], num)
    else:
        resized = extended(spectrum[..., : half + 1], 0, num - half - 1)
        resized[..., num - (shared - 1) // 2 :] = spectrum[..., length - (shared - 1) // 2 :]
        if unpaired and num < length:  # the two highest frequencies become one
            resized[..., half] += spectrum[..., -half]
        elif unpaired:
            resized[..., half] = resized[..., -half] = spectrum[..., half] / 2
        y = fft.ifft(resized)
    if t is None:
        return restored(y, axis)
    return restored(y, axis), t[0] + (t[1] - t[0]) * (length / num) * xp.arange(
        num, device=x.device
    )


@normalized
def hilbert(x: Operand, N: Integer | None = None, axis: Integer = -1) -> Array:
    """The analytic signal: `x`, with its Hilbert transform as the imaginary part."""
    if x.dtype in dtypes.COMPLEX:
        raise errors.InvalidValueError("x must be real")
    length, spectrum = x.shape[axis_in(x, axis)] if N is None else N, fft.rfft(last(x, axis), N)
    spectrum[..., 1 : (length + 1) // 2] *= 2
    return restored(fft.ifft(spectrum, length), axis)
