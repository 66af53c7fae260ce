"""Kernels for special functions, which are SciPy's on the CPU and cupyx's on a GPU."""

from functools import partial
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.limits import Limit
from tensorwire_api.ops import special
from tensorwire_api.ops.reductions import averaged
from tensorwire_api.schema.declare import OPS
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Compute, Namespace, NDArray
from tensorwire_server.backends.cpu import CpuDevice
from tensorwire_server.kernels.elementwise import ufunc_kernel
from tensorwire_server.kernels.registry import kernel

_WORK = Limit("element steps of one op", CpuDevice.work_limit)


def _require_brief(a: NDArray, b: NDArray, count: int) -> None:
    """SciPy's incomplete beta takes up to 10 ms a value, with the cube root of its parameters.

    A declaration cannot see those, so the work is checked here.
    """
    lesser = min(float(np.fmax.reduce(x, axis=None, initial=0)) for x in (a, b))
    _WORK.check(count * int(10 * min(lesser, 1e18) ** (1 / 3)), "work in parts")


def _find(name: str, xp: Namespace) -> Compute:
    ufunc = getattr(scipy_module(xp, "special"), name)

    # Left to choose a loop, the two libraries differ, and SciPy differs from function to function.
    def in_one_dtype(*operands: Any, out: NDArray) -> NDArray:
        kinds = (getattr(x, "dtype", 0j if type(x) is complex else 0.0) for x in operands)
        dtype = dtypes.widened(np.result_type(0.0, *kinds))
        values = [
            x.astype(dtype, copy=False) if type(x) is xp.ndarray else dtype.type(x)
            for x in operands
        ]
        if xp is np and name in special.INCOMPLETE_BETA:
            _require_brief(values[0], values[1], out.size)
        if xp is np and name == "erfinv":  # SciPy takes 4 us to give NaN outside the domain
            values = [np.where(abs(x) > 1, np.nan, x) for x in values]
        return ufunc(*values, out=out)

    return in_one_dtype


for _op in OPS.values():
    if isinstance(_op, special.Special):
        ufunc_kernel(_op, partial(_find, _op.name.removeprefix("special.")))


def _below_peak(xp: Namespace, x: NDArray, axis: Ints | None) -> tuple[NDArray, NDArray]:
    """`x` less its greatest value, if that is finite, and what was taken off."""
    x = xp.atleast_1d(x).astype(averaged(x.dtype), copy=False)
    peak = x.max(axis, keepdims=True)
    peak[~xp.isfinite(peak)] = 0
    return x - peak, peak


@kernel(special.logsumexp, widen=dtypes.HALF)
def logsumexp(
    xp: Namespace, x: NDArray, /, axis: Ints | None, *, keepdims: bool, result: Tensor
) -> NDArray:
    if not x.size:
        return xp.full(result.shape, -np.inf, averaged(x.dtype))
    shifted, peak = _below_peak(xp, x, axis)
    peak += xp.log(xp.exp(shifted, out=shifted).sum(axis, keepdims=True))
    return peak.reshape(result.shape)


@kernel(special.softmax, widen=dtypes.HALF)
def softmax(xp: Namespace, x: NDArray, /, axis: Ints | None) -> NDArray:
    shifted, _ = _below_peak(xp, x, axis)
    shifted /= xp.exp(shifted, out=shifted).sum(axis, keepdims=True)
    return shifted.reshape(x.shape)


@kernel(special.log_softmax, widen=dtypes.HALF)
def log_softmax(xp: Namespace, x: NDArray, /, axis: Ints | None) -> NDArray:
    shifted, _ = _below_peak(xp, x, axis)
    shifted -= xp.log(xp.exp(shifted).sum(axis, keepdims=True))
    return shifted.reshape(x.shape)
