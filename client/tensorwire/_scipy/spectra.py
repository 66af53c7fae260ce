"""The spectra of `scipy.signal`, which all transform overlapping segments of a signal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Data,
    Integer,
    Operand,
    normalized,
)
from tensorwire._numpy.operands import (
    at,
    axis_in,
    cast,
)
from tensorwire._scipy import fft
from tensorwire._scipy.filtering import EXTENSIONS, extended, last, restored, without_line
from tensorwire._scipy.support import (
    as_real,
    choice,
    complex_of,
    precise,
    refuse_callback,
    warn,
)
from tensorwire._scipy.windows import get_window
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import require_at_least

__all__ = ["coherence", "csd", "periodogram", "spectrogram", "stft", "welch"]


class _Segments:
    """How signals of some length are cut up, weighted and transformed."""

    def __init__(
        self,
        signals: Sequence[Array],
        fs: Any,
        window: Any,
        nperseg: Any,
        noverlap: Any,
        nfft: Any,
        detrend: Any,
        onesided: Any,
        *,
        shared: int = 2,
    ) -> None:
        """By default a segment has one part in `shared` in common with the next."""
        refuse_callback("detrend", detrend)
        x, length = signals[0], max(each.shape[-1] for each in signals)
        require_at_least(1, **{"the length of the signal": length})
        self.fs, self.dtype = as_real(fs, "fs"), precise(*signals)
        if not self.fs > 0:
            raise errors.InvalidValueError("fs is {value}, and must be above 0", value=fs)
        nperseg, noverlap, nfft = (
            n if n is None else int(as_real(n, "a length")) for n in (nperseg, noverlap, nfft)
        )
        if isinstance(window, str | tuple) or callable(window):
            if (nperseg := 256 if nperseg is None else nperseg) > length:
                warn(f"nperseg = {nperseg} is greater than the signal's length, using {length}")
            window = get_window(window, min(nperseg, length), device=x.device)
        else:
            window = beside(Array, [x, window])[1]
            if window.ndim != 1 or nperseg not in (None, window.size) or window.size > length:
                raise errors.ShapeError(
                    "the window must be 1-d, of nperseg samples, and fit the signal"
                )
        self.window, self.size = cast(window, dtypes.real_part(self.dtype)), window.size
        self.hop = self.size - (self.size // shared if noverlap is None else noverlap)
        self.nfft = self.size if nfft is None else nfft
        require_at_least(1, **{"nperseg - noverlap": self.hop})
        require_at_least(self.size, nfft=self.nfft)
        self.trend = detrend and choice("detrend", detrend, ("linear", "l", "constant", "c"))[0]
        self.onesided = bool(onesided) and self.dtype not in dtypes.COMPLEX

    def spectra(self, x: Array) -> Array:
        """With the segments along the last axis but one, and the frequencies along the last."""
        parts = xp.lib.stride_tricks.sliding_window_view(cast(x, self.dtype), self.size, -1)[
            ..., :: self.hop, :
        ]
        if self.trend:
            parts = (
                without_line(parts) if self.trend == "l" else parts - parts.mean(-1, keepdims=True)
            )
        parts = parts * self.window
        return (fft.rfft if self.onesided else fft.fft)(parts, self.nfft)

    def scale(self, scaling: Any) -> Array:
        """What a squared spectrum is multiplied by."""
        if choice("scaling", scaling, ("density", "spectrum")) == "density":
            return 1 / (self.fs * xp.square(self.window).sum())
        return 1 / xp.square(self.window.sum())

    def as_power(self, products: Array, scaling: Any) -> Array:
        """Scaled in place. One side takes over the power of the other."""
        products *= self.scale(scaling)
        if self.onesided:
            products[..., 1 : (self.nfft + 1) // 2] *= 2
        return products

    def frequencies(self) -> Array:
        bins = xp.fft.rfftfreq if self.onesided else xp.fft.fftfreq
        return bins(self.nfft, 1 / self.fs, device=self.window.device)

    def over_time(self, values: Array, axis: int, first: float) -> tuple[Array, Array, Array]:
        """The frequencies, the times from the sample `first`, and `values` laid out as in SciPy."""
        times = (first + self.hop * xp.arange(values.shape[-2], device=values.device)) / self.fs
        return self.frequencies(), times, xp.moveaxis(values, -1, axis)


def _squared(spectra: Array) -> Array:
    return xp.square(spectra.real) + xp.square(spectra.imag)


def _averaged(products: Array, average: Any) -> Array:
    count = products.shape[-2]
    if choice("average", average, ("mean", "median")) == "mean" or count == 1:
        return products.mean(-2)
    if products.dtype in dtypes.COMPLEX:
        return complex_of(_averaged(products.real, average), _averaged(products.imag, average))
    # The median of so many exponential values is expected at this fraction of their mean.
    terms = np.arange(1, count + count % 2)
    return xp.median(products, -2) / float(np.sum((-1.0) ** (terms + 1) / terms))


@normalized
def csd(
    x: Data,
    y: Data,
    fs: Any = 1.0,
    window: Any = "hann_periodic",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Integer = -1,
    average: Any = "mean",
) -> tuple[Array, Array]:
    """The frequencies and the cross power spectrum, averaged over segments."""
    signals = [last(each, axis) for each in beside(Array, [x] if x is y else [x, y])]
    segments = _Segments(signals, fs, window, nperseg, noverlap, nfft, detrend, return_onesided)
    if x is y:
        products = _squared(segments.spectra(signals[0]))
    else:
        length = max(each.shape[-1] for each in signals)
        first, second = (segments.spectra(extended(n, 0, length - n.shape[-1])) for n in signals)
        products = first.conj() * second
    return segments.frequencies(), restored(
        segments.as_power(_averaged(products, average), scaling), axis
    )


@normalized
def welch(
    x: Operand,
    fs: Any = 1.0,
    window: Any = "hann_periodic",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Integer = -1,
    average: Any = "mean",
) -> tuple[Array, Array]:
    """The frequencies and the power spectrum, averaged over segments."""
    return csd(
        x, x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, average
    )


@normalized
def periodogram(
    x: Operand,
    fs: Any = 1.0,
    window: Any = "boxcar",
    nfft: Integer | None = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Integer = -1,
) -> tuple[Array, Array]:
    """The frequencies and the power spectrum of the whole signal."""
    x, window = x[at(axis_in(x, axis), slice(nfft))], "boxcar" if window is None else window
    return welch(x, fs, window, x.shape[axis], 0, nfft, detrend, return_onesided, scaling, axis)


@normalized
def coherence(
    x: Operand,
    y: Operand,
    fs: Any = 1.0,
    window: Any = "hann_periodic",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    axis: Integer = -1,
) -> tuple[Array, Array]:
    """The frequencies, and the squared cross spectrum as a fraction of the two power spectra."""
    (frequencies, cross), (_, first), (_, second) = (
        csd(*pair, fs, window, nperseg, noverlap, nfft, detrend, axis=axis)
        for pair in ((x, y), (x, x), (y, y))
    )
    return frequencies, abs(cross) ** 2 / first / second


@normalized
def spectrogram(
    x: Operand,
    fs: Any = 1.0,
    window: Any = ("tukey_periodic", 0.25),
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Integer = -1,
    mode: Any = "psd",
) -> tuple[Array, Array, Array]:
    """The frequencies, the segments' times, and each segment's spectrum along a new last axis."""
    choice("mode", mode, ("psd", "complex", "magnitude", "angle", "phase"))
    axis, x = axis_in(x, axis), last(x, axis)
    segments = _Segments(
        [x], fs, window, nperseg, noverlap, nfft, detrend, return_onesided, shared=8
    )
    values = segments.spectra(x)
    if mode == "psd":
        values = segments.as_power(_squared(values), scaling)
    else:
        values *= xp.sqrt(segments.scale(scaling))
        values = (
            values
            if mode == "complex"
            else abs(values)
            if mode == "magnitude"
            else xp.angle(values)
        )
    return segments.over_time(
        xp.unwrap(values) if mode == "phase" else values, axis, segments.size / 2
    )


@normalized
def stft(
    x: Operand,
    fs: Any = 1.0,
    window: Any = "hann_periodic",
    nperseg: Any = 256,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = False,
    return_onesided: Any = True,
    boundary: Any = "zeros",
    padded: Any = True,
    axis: Integer = -1,
    scaling: Any = "spectrum",
) -> tuple[Array, Array, Array]:
    """The frequencies, the segments' times, and the short-time Fourier transform."""
    axis, x = axis_in(x, axis), last(x, axis)
    segments = _Segments([x], fs, window, nperseg, noverlap, nfft, detrend, return_onesided)
    padding, size = (
        choice("boundary", boundary, {**EXTENSIONS, "zeros": {}, None: None}),
        segments.size,
    )
    if padding is not None:
        x = extended(x, size // 2, size // 2, **padding)
    if padded and (missing := (size - x.shape[-1]) % segments.hop % size):
        x = extended(x, 0, missing)
    values = segments.spectra(x)
    values *= xp.sqrt(
        segments.scale(choice("scaling", scaling, {"spectrum": "spectrum", "psd": "density"}))
    )
    return segments.over_time(values, axis, size / 2 * (padding is None))
