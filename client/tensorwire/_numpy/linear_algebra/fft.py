"""NumPy's `fft`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, DType, Integer, Operand, Out, Place, called
from tensorwire._ops import fft as ops
from tensorwire_api import errors

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Function = Callable[..., Array]


def _of_one_axis(op: _Function) -> _Function:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        n: Integer | None = None,
        axis: Integer = -1,
        norm: str | None = "backward",
        out: Out = None,
    ) -> Array:
        return op(a, n, axis, norm)

    return function


def _of_axes(op: _Function, default: tuple[int, ...] | None = None) -> _Function:
    @called(op.__name__, op.__doc__ or "")
    def function(
        a: Operand,
        s: Axes = None,
        axes: Axes = default,
        norm: str | None = "backward",
        out: Out = None,
    ) -> Array:
        return op(a, s, axes, norm)

    return function


def _shift(op: _Function) -> _Function:
    @called(op.__name__, op.__doc__ or "")
    def function(x: Operand, axes: Axes = None) -> Array:
        return op(x, axes)

    return function


def _frequencies(op: _Function) -> _Function:
    @called(op.__name__, op.__doc__ or "")
    def function(
        n: Any, d: Any = 1.0, device: Place = None, *, dtype: DType | None = None
    ) -> Array:
        if not hasattr(n, "__index__"):
            raise errors.InvalidValueError("n must be an int")
        if isinstance(d, Array):  # a spacing such as `t[1] - t[0]`, which need not be read
            return op(n, dtype=dtype, device=device) / d
        return op(n, d, dtype=dtype, device=device)

    return function


fft, ifft = _of_one_axis(ops.fft), _of_one_axis(ops.ifft)
rfft, irfft = _of_one_axis(ops.rfft), _of_one_axis(ops.irfft)
hfft, ihfft = _of_one_axis(ops.hfft), _of_one_axis(ops.ihfft)
fft2, ifft2 = _of_axes(ops.fft2, (-2, -1)), _of_axes(ops.ifft2, (-2, -1))
rfft2, irfft2 = _of_axes(ops.rfft2, (-2, -1)), _of_axes(ops.irfft2, (-2, -1))
fftn, ifftn = _of_axes(ops.fftn), _of_axes(ops.ifftn)
rfftn, irfftn = _of_axes(ops.rfftn), _of_axes(ops.irfftn)
fftshift, ifftshift = _shift(ops.fftshift), _shift(ops.ifftshift)
fftfreq, rfftfreq = _frequencies(ops.fftfreq), _frequencies(ops.rfftfreq)
