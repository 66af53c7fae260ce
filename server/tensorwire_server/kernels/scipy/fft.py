"""Kernels for the discrete cosine and sine transforms."""

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops.scipy import fft
from tensorwire_api.schema.declare import Op
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.fft import forgetting_large_plans
from tensorwire_server.kernels.registry import kernel


def _by_fourier(xp: Namespace, name: str, x: NDArray, kind: int) -> NDArray:
    """Types 1 and 4, which CuPy lacks, along the last axis."""
    n = x.shape[-1]
    if kind == 4:
        turns = xp.arange(n) * (-0.5j * np.pi / n)
        twiddle = xp.exp(turns).astype(dtypes.promote(x.dtype, dtypes.complex64))
        sums = xp.fft.fft(x * twiddle, 2 * n)[..., :n] * twiddle
        sums *= 2 * complex(np.exp(-0.25j * np.pi / n))
        return sums.real if name == "dct" else -sums.imag
    if name == "dct":
        return xp.fft.rfft(xp.concatenate([x, x[..., -2:0:-1]], -1)).real
    zero = xp.zeros((*x.shape[:-1], 1), x.dtype)
    return -xp.fft.rfft(xp.concatenate([zero, x, zero, -x[..., ::-1]], -1)).imag[..., 1:-1]


def _real_transform(op: Op) -> None:
    name = op.name.removeprefix("fft.")

    @kernel(op)
    def transform(xp: Namespace, x: NDArray, /, type: int, axis: int) -> NDArray:
        if xp is np:
            return getattr(scipy_module(np, "fft"), name)(x, type, axis=axis)
        with forgetting_large_plans(xp):
            if type in (2, 3):
                return getattr(scipy_module(xp, "fft"), name)(x, type, axis=axis)
            return _by_fourier(xp, name, x.swapaxes(axis, -1), type).swapaxes(axis, -1)


_real_transform(fft.dct)
_real_transform(fft.dst)
