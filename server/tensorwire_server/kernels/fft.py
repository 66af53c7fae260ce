"""Kernels for discrete Fourier transforms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.limits import MIB
from tensorwire_api.ops import fft
from tensorwire_api.ops.fft import Norm, Signal, Transform
from tensorwire_api.schema.declare import OPS
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel

_KEPT_PLAN_BYTES = 4 * MIB  # for each thread and GPU


@contextmanager
def forgetting_large_plans(xp: Namespace) -> Iterator[None]:
    """A cached plan keeps its work area, which no account pays for and the pool cannot reclaim."""
    try:
        yield
    finally:
        plans = xp.fft.config.get_plan_cache()
        if plans.get_curr_memsize() > _KEPT_PLAN_BYTES:
            plans.clear()


def _through_cufft(xp: Namespace, name: str, x: NDArray, *settings: Any) -> NDArray:
    if x.dtype.kind == "f" and x.data.ptr % (2 * x.itemsize):  # it must be aligned as if complex
        x = x.copy()
    with forgetting_large_plans(xp):
        return getattr(xp.fft, name)(x, *settings)


def _transform(op: Transform) -> None:
    name = op.name.removeprefix("fft.").replace("2", "n")

    def run(
        xp: Namespace, x: NDArray, s: Ints | None, axes: Ints | None, norm: Norm, result: Tensor
    ) -> NDArray:
        lengths, dtype = op.lengths(x.shape, s, axes), dtypes.widened(result.dtype)
        if not x.size:
            return xp.zeros(result.shape, dtype)
        if not lengths:
            return x.astype(dtype)
        # Cut every axis first, so that no step is larger than was declared.
        axes, s = tuple(lengths), tuple(lengths.values())
        if op.signal is Signal.REAL_OUT:  # CuPy forgets to, when `s` is the operand's shape
            lengths[axes[-1]] = s[-1] // 2 + 1
        x = x[tuple(slice(lengths.get(axis)) for axis in range(x.ndim))]
        if op.signal is not Signal.REAL_IN or x.dtype not in dtypes.INEXACT:
            exact = dtypes.float64 if op.signal is Signal.REAL_IN else dtypes.complex64
            x = x.astype(dtypes.promote(dtypes.real_part(dtype), exact), copy=False)
        where = (s, axes) if name.endswith("n") else (*s, *axes)
        if xp is not np:
            return _through_cufft(xp, name, x, *where, norm).astype(dtype, copy=False)
        return getattr(xp.fft, name)(x, *where, norm).astype(dtype, copy=False)

    def along_one(
        xp: Namespace, x: NDArray, /, n: int | None, axis: int, norm: Norm, *, result: Tensor
    ) -> NDArray:
        return run(xp, x, None if n is None else (n,), (axis,), norm, result)

    def along_several(
        xp: Namespace,
        x: NDArray,
        /,
        s: Ints | None,
        axes: Ints | None,
        norm: Norm,
        *,
        result: Tensor,
    ) -> NDArray:
        return run(xp, x, s, axes, norm, result)

    kernel(op, widen=dtypes.HALF)(along_several if name.endswith("n") else along_one)


for _op in OPS.values():
    if isinstance(_op, Transform):
        _transform(_op)


@kernel(fft.fftfreq, widen=dtypes.HALF)
def fftfreq(xp: Namespace, n: int, /, d: float, *, dtype: DType | None) -> NDArray:
    steps = xp.arange(n, dtype="float64")
    steps[(n + 1) // 2 :] -= n
    steps *= 1 / (n * d)
    return steps.astype(dtype or "float64", copy=False)


@kernel(fft.rfftfreq, widen=dtypes.HALF)
def rfftfreq(xp: Namespace, n: int, /, d: float, *, dtype: DType | None) -> NDArray:
    steps = xp.arange(n // 2 + 1, dtype="float64")
    steps *= 1 / (n * d)
    return steps.astype(dtype or "float64", copy=False)


def _rolled_by_half(xp: Namespace, x: NDArray, axes: Ints | None, direction: int) -> NDArray:
    for axis in range(x.ndim) if axes is None else axes:  # at once, NumPy makes 2**ndim copies
        x = xp.roll(x, direction * (x.shape[axis] // 2), axis)
    return x


@kernel(fft.fftshift)
def fftshift(xp: Namespace, x: NDArray, /, axes: Ints | None) -> NDArray:
    return _rolled_by_half(xp, x, axes, 1)


@kernel(fft.ifftshift)
def ifftshift(xp: Namespace, x: NDArray, /, axes: Ints | None) -> NDArray:
    return _rolled_by_half(xp, x, axes, -1)
