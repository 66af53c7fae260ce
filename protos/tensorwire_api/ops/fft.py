"""Discrete Fourier transforms."""

import enum
from typing import Literal, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api.ops.reductions import averaged
from tensorwire_api.schema.argtypes import Device, IntOrInts
from tensorwire_api.schema.checks import require_at_least, require_dtype, resolve_axes
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.spec import Ints, Tensor, extent

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None

_ONE_AXIS = "The signal along `axis` is cut, or padded with zeros, to length `n`."
_AXES = "The signal along `axes` is cut, or padded with zeros, to the lengths `s`; -1 keeps one."
_NORM = '`norm` names the direction that divides by the length; "ortho" shares that out.'


class Signal(enum.Enum):
    """Which side of a transform is real. The other then has half of the last axis."""

    COMPLEX = enum.auto()
    REAL_IN = enum.auto()
    REAL_OUT = enum.auto()


def _has_large_factor(length: int) -> bool:
    for prime in 2, 3, 5, 7, 11:
        while length % prime == 0:
            length //= prime
    return length > 1


class Transform(Op):
    """A transform along one axis, two, or any number."""

    def __init__(self, name: str, signal: Signal, doc: str) -> None:
        def along_one(
            x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward"
        ) -> Tensor:
            if n is not None:
                require_at_least(1, n=n)
            return self._result(x, None if n is None else (n,), (axis,))

        def along_two(
            x: Tensor,
            /,
            s: tuple[int, ...] | None = None,
            axes: tuple[int, ...] | None = (-2, -1),
            norm: Norm = "backward",
        ) -> Tensor:
            return self._result(x, s, axes)

        def along_any(
            x: Tensor,
            /,
            s: tuple[int, ...] | None = None,
            axes: tuple[int, ...] | None = None,
            norm: Norm = "backward",
        ) -> Tensor:
            return self._result(x, s, axes)

        self.signal = signal
        declaration = {"t": along_one, "2": along_two, "n": along_any}[name[-1]]
        declaration.__doc__ = f"{doc}\n\n{_ONE_AXIS if name[-1] == 't' else _AXES}\n{_NORM}"
        super().__init__(declaration, f"fft.{name}")  # type: ignore[arg-type]

    def lengths(self, shape: Ints, s: Ints | None, axes: Ints | None) -> dict[int, int]:
        """The signal's length along each axis that is transformed, in the order given."""
        if axes is None:
            axes = tuple(range(-len(shape if s is None else s), 0))
        if s is not None and len(s) != len(axes):
            raise InvalidValueError("s is {s}, but axes is {axes}", s=s, axes=axes)
        axes = resolve_axes(axes, Tensor(shape, dtypes.bool_))
        given = zip(axes, s or [-1] * len(axes), strict=True)
        lengths = {axis: shape[axis] if length == -1 else length for axis, length in given}
        if axes and s is None and self.signal is Signal.REAL_OUT:
            lengths[axes[-1]] = 2 * (shape[axes[-1]] - 1)
        return lengths

    def _result(self, x: Tensor, s: Ints | None, axes: Ints | None) -> Tensor:
        lengths = self.lengths(x.shape, s, axes)
        if self.signal is Signal.REAL_IN:
            require_dtype(dtypes.REAL, x=x)
        if not lengths and self.signal is not Signal.COMPLEX:
            raise ShapeError("needs an axis to transform, in shape {shape}", shape=x.shape)
        for axis, length in lengths.items():
            if length < 1:
                raise ShapeError(
                    "cannot transform {length} points along axis {axis}", length=length, axis=axis
                )
        shape = [lengths.get(axis, length) for axis, length in enumerate(x.shape)]
        points = extent(tuple(shape))
        if self.signal is Signal.REAL_IN:
            shape[[*lengths][-1]] = [*lengths.values()][-1] // 2 + 1
        dtype = averaged(x.dtype)
        real = self.signal is Signal.REAL_OUT
        dtype = dtypes.real_part(dtype) if real else dtypes.promote(dtype, dtypes.complex64)
        # A length with a large prime factor is done as a convolution of over twice that length.
        effort = {n: 6 if _has_large_factor(n) else 1 for n in lengths.values()}
        work = points * sum(effort[n] * n.bit_length() for n in lengths.values())
        lines = max((3 * effort[n] * n for n in effort), default=0)
        # A copy of the operand, and the result of the axis before, each in double precision.
        scratch = dtypes.complex128.itemsize * (2 * points + lines)
        return Tensor(tuple(shape), dtype).costs(work=work, scratch=scratch)


fft = Transform("fft", Signal.COMPLEX, "The discrete Fourier transform.")
ifft = Transform("ifft", Signal.COMPLEX, "The inverse of `fft`.")
rfft = Transform("rfft", Signal.REAL_IN, "`fft` of a real signal, without negative frequencies.")
irfft = Transform("irfft", Signal.REAL_OUT, "The inverse of `rfft`. By default `n` is even.")
hfft = Transform("hfft", Signal.REAL_OUT, "`fft` of a Hermitian signal, given its first half.")
ihfft = Transform("ihfft", Signal.REAL_IN, "The inverse of `hfft`.")
fft2 = Transform("fft2", Signal.COMPLEX, "`fftn`, by default along the last two axes.")
ifft2 = Transform("ifft2", Signal.COMPLEX, "The inverse of `fft2`.")
rfft2 = Transform("rfft2", Signal.REAL_IN, "`rfftn`, by default along the last two axes.")
irfft2 = Transform("irfft2", Signal.REAL_OUT, "The inverse of `rfft2`.")
fftn = Transform("fftn", Signal.COMPLEX, "`fft` along several axes, by default all.")
ifftn = Transform("ifftn", Signal.COMPLEX, "The inverse of `fftn`.")
rfftn = Transform("rfftn", Signal.REAL_IN, "`rfft` along the last of `axes`, `fft` along the rest.")
irfftn = Transform("irfftn", Signal.REAL_OUT, "The inverse of `rfftn`.")


def _frequencies(count: int, n: int, d: float, dtype: DType | None) -> Tensor:
    require_at_least(1, n=n)
    if d == 0:
        raise InvalidValueError("the spacing d is {d}", d=d)
    if dtype is not None and dtype not in dtypes.FLOAT:
        raise DTypeError("dtype is {dtype}, and must be a real floating-point one", dtype=dtype)
    return Tensor((count,), dtype or dtypes.float64).costs(scratch=8 * count)


@op(namespace="fft")
def fftfreq(
    n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The frequency of each element of the `fft` of `n` samples that are `d` apart."""
    return _frequencies(n, n, d, dtype)


@op(namespace="fft")
def rfftfreq(
    n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """The frequency of each element of the `rfft` of `n` samples that are `d` apart."""
    return _frequencies(n // 2 + 1, n, d, dtype)


def _shifted(x: Tensor, axes: Ints | None) -> Tensor:
    passes = len(resolve_axes(axes, x))
    return Tensor(x.shape, x.dtype).costs(work=passes * x.size, scratch=x.nbytes)


@op(namespace="fft")
def fftshift(x: Tensor, /, axes: IntOrInts | None = None) -> Tensor:
    """Roll the zero frequency to the middle of `axes`, by default of every axis."""
    return _shifted(x, axes)


@op(namespace="fft")
def ifftshift(x: Tensor, /, axes: IntOrInts | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, axes)
