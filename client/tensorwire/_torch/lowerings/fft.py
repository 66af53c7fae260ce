"""The three transforms to which PyTorch reduces all of `torch.fft`."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import fft
from tensorwire._torch.registry import expect, lowers
from tensorwire_api import dtypes

# PyTorch's 0, 1 and 2 divide the result by 1, by the root of the length, and by the length.
_FORWARD: Any = ("backward", "ortho", "forward")
_INVERSE: Any = _FORWARD[::-1]


@lowers("_fft_c2c")
def _complex_to_complex(x: Array, dims: list[int], scale: int, forward: bool) -> Array:
    if not dims:
        return x
    if forward:
        return fft.fftn(x, axes=dims, norm=_FORWARD[scale])
    return fft.ifftn(x, axes=dims, norm=_INVERSE[scale])


@lowers("_fft_r2c")
def _real_to_complex(x: Array, dims: list[int], scale: int, onesided: bool) -> Array:
    expect(x.dtype not in dtypes.HALF)
    return (fft.rfftn if onesided else fft.fftn)(x, axes=dims, norm=_FORWARD[scale])


@lowers("_fft_c2r")
def _complex_to_real(x: Array, dims: list[int], scale: int, last: int) -> Array:
    lengths = [*(x.shape[dim] for dim in dims[:-1]), last]
    return fft.irfftn(x, s=lengths, axes=dims, norm=_INVERSE[scale])
