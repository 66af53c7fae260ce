"""`scipy.fft`: NumPy's transforms with SciPy's parameters, and the cosine and sine transforms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._numpy.normalize import (
    Axes,
    Integer,
    Operand,
    as_integer,
    called,
)
from tensorwire._numpy.operands import (
    as_inexact,
    at,
    axis_in,
    cast,
)
from tensorwire._scipy.support import (
    choice,
    complex_of,
    run,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import fft as fourier
from tensorwire_api.ops.scipy.fft import period
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.declare import OPS

__all__ = [
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftn",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftn",
]

__all__ += ["next_fast_len", "prev_fast_len"]

_OPPOSITE = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _prepared(x: Array, plan: Any) -> Array:
    if plan is not None:
        raise errors.InvalidValueError("takes no plan, since the server makes its own")
    return cast(x, dtypes.widened(x.dtype))


def _of_one_axis(name: str) -> Callable[..., Array]:
    transform: Callable[..., Array] = getattr(xp.fft, name)

    @called(name, transform.__doc__ or "")
    def function(
        x: Operand,
        n: Integer | None = None,
        axis: Integer = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> Array:
        return transform(_prepared(x, plan), n, axis, norm)

    return function


def _of_axes(
    name: str, transform: Callable[..., Array], default: Any = None
) -> Callable[..., Array]:
    @called(name, transform.__doc__ or "")
    def function(
        x: Operand,
        s: Axes = None,
        axes: Axes = default,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        *,
        plan: Any = None,
    ) -> Array:
        s, axes = ((each,) if isinstance(each, int) else each for each in (s, axes))
        return transform(_prepared(x, plan), s, axes, norm)

    return function


def _hermitian(x: Array, s: Any, axes: Any, norm: Any) -> Array:
    """`fftn` of a Hermitian signal, given its first half along the last of `axes`."""
    return xp.fft.irfftn(x.conj(), s, axes, choice("norm", norm, _OPPOSITE))


def _inverse_hermitian(x: Array, s: Any, axes: Any, norm: Any) -> Array:
    """The inverse of `hfftn`."""
    return xp.fft.rfftn(x, s, axes, choice("norm", norm, _OPPOSITE)).conj()


fft = _of_one_axis("fft")
ifft = _of_one_axis("ifft")
rfft = _of_one_axis("rfft")
irfft = _of_one_axis("irfft")
hfft = _of_one_axis("hfft")
ihfft = _of_one_axis("ihfft")
fft2 = _of_axes("fft2", xp.fft.fftn, (-2, -1))
fftn = _of_axes("fftn", xp.fft.fftn)
ifft2 = _of_axes("ifft2", xp.fft.ifftn, (-2, -1))
ifftn = _of_axes("ifftn", xp.fft.ifftn)
rfft2 = _of_axes("rfft2", xp.fft.rfftn, (-2, -1))
rfftn = _of_axes("rfftn", xp.fft.rfftn)
irfft2 = _of_axes("irfft2", xp.fft.irfftn, (-2, -1))
irfftn = _of_axes("irfftn", xp.fft.irfftn)
hfft2 = _of_axes("hfft2", _hermitian, (-2, -1))
hfftn = _of_axes("hfftn", _hermitian)
ihfft2 = _of_axes("ihfft2", _inverse_hermitian, (-2, -1))
ihfftn = _of_axes("ihfftn", _inverse_hermitian)


def _smooth_lengths(most: int, real: Any) -> list[int]:
    lengths = [1]
    for prime in (2, 3, 5) if real else (2, 3, 5, 7, 11):
        lengths = [
            n * prime**k
            for n in lengths
            for k in range((most // n).bit_length())
            if n * prime**k <= most
        ]
    return lengths


def _target(target: Any) -> int:
    if not 0 <= (length := as_integer(target)) < 2**48:
        raise errors.InvalidValueError(
            "target is {value}, and must be from 0 to 2**48", value=length
        )
    return length


@functools.lru_cache(maxsize=1024)
def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up whose prime factors are small."""
    length = _target(target)
    return length and min(n for n in _smooth_lengths(2 * length, real) if n >= length)


@functools.lru_cache(maxsize=1024)
def prev_fast_len(target: int, real: bool = False) -> int:
    """The greatest length up to `target` whose prime factors are small."""
    length = _target(target)
    return length and max(_smooth_lengths(length, real))


def _with_ends(x: Array, axis: int, ends: Sequence[int], scale: float, factor: float) -> Array:
    """`x` times `scale`, and its elements at `ends` of an axis times `factor` too."""
    if ends or scale != 1:
        x = x * scale
    for end in ends:
        x[at(axis, slice(end, end + 1 or None))] *= factor
    return x


def _real_transform(
    name: str, x: Array, kind: int, n: int | None, axis: int, norm: Any, orthogonalize: Any
) -> Array:
    if x.dtype in dtypes.COMPLEX:
        return complex_of(
            *(
                _real_transform(name, part, kind, n, axis, norm, orthogonalize)
                for part in (x.real, x.imag)
            )
        )
    x, axis = as_inexact(_prepared(x, None)), axis_in(x, axis)
    if n is not None:
        require_at_least(1, n=n)
        widths = [(0, max(n - length, 0) * (each == axis)) for each, length in enumerate(x.shape)]
        x = xp.pad(x, widths) if n > x.shape[axis] else x[at(axis, slice(n))]
    opposite = choice("norm", norm, _OPPOSITE)
    if name.startswith("i"):
        name, kind, norm = name[1:], {2: 3, 3: 2}.get(kind, kind), opposite
    # The elements that must be weighted apart for the transform's matrix to be orthogonal.
    ends = (
        [0, -1] if (name, kind) == ("dct", 1) else [0 if name == "dct" else -1] * (kind in (2, 3))
    )
    ends *= norm == "ortho" if orthogonalize is None else bool(orthogonalize)
    x = _with_ends(x, axis, ends * (kind != 2), 1, math.sqrt(2))
    y = run(OPS[f"fft.{name}"], x, kind, axis)
    scale = period(name, kind, x.shape[axis]) ** -{"ortho": 0.5, "forward": 1}.get(norm, 0)
    return _with_ends(y, axis, ends * (kind != 3), scale, math.sqrt(0.5))


def _doc(name: str) -> str:
    return f"The {'inverse ' * name.startswith('i')}discrete {'co' * ('c' in name)}sine transform"


def _real_of_one_axis(name: str) -> Callable[..., Array]:
    @called(name, f"{_doc(name)} of a `type` from 1 to 4.")
    def function(
        x: Operand,
        type: Integer = 2,
        n: Integer | None = None,
        axis: Integer = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Array:
        return _real_transform(name, x, type, n, axis, norm, orthogonalize)

    return function


def _real_of_axes(name: str) -> Callable[..., Array]:
    @called(f"{name}n", f"{_doc(name)} along several axes, by default all.")
    def function(
        x: Operand,
        type: Integer = 2,
        s: Axes = None,
        axes: Axes = None,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
        orthogonalize: Any = None,
    ) -> Array:
        s, axes = ((each,) if isinstance(each, int) else each for each in (s, axes))
        for axis, length in fourier.fftn.lengths(x.shape, s, axes).items():
            x = _real_transform(name, x, type, length, axis, norm, orthogonalize)
        return x

    return function


dct = _real_of_one_axis("dct")
dctn = _real_of_axes("dct")
idct = _real_of_one_axis("idct")
idctn = _real_of_axes("idct")
dst = _real_of_one_axis("dst")
dstn = _real_of_axes("dst")
idst = _real_of_one_axis("idst")
idstn = _real_of_axes("idst")
