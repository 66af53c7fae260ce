"""Kernels that pad, and that sum over windows.

NumPy's own `pad` is not used, since it loops in Python when a short axis gets a wide border.
"""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import windows
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element


def _sources(xp: Namespace, places: NDArray, length: int, mode: str) -> NDArray:
    """The element that each place repeats, both counted from the first of `length` elements."""
    if mode == "edge" or length == 1:
        return places.clip(0, length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length - 2 * (mode == "reflect")
    places = places % period
    return xp.minimum(places, period - (mode == "symmetric") - places)


@kernel(windows.pad)
def pad(
    xp: Namespace,
    x: NDArray,
    /,
    pad_width: windows.PadWidth,
    mode: str,
    *,
    constant_values: Any,
    result: Tensor,
) -> NDArray:
    pairs = windows.pad_pairs(pad_width, x.ndim)
    middle = [slice(before, before + n) for (before, _), n in zip(pairs, x.shape, strict=True)]
    padded = xp.empty(result.shape, result.dtype)
    padded[(*middle, ...)] = x
    given = as_element(0 if constant_values is None else constant_values, x.dtype)
    constants = xp.broadcast_to(xp.asarray(given).astype(x.dtype), (x.ndim, 2))
    for axis, inner in enumerate(middle):
        # Earlier axes are whole by now and later ones are not, so the last axis decides a corner.
        along = padded[(..., *middle[axis + 1 :])].swapaxes(0, axis)
        for side, (start, stop) in enumerate([(0, inner.start), (inner.stop, len(along))]):
            if start == stop:
                continue
            if mode == "constant":
                along[start:stop] = constants[axis, side]
            else:
                places = xp.arange(start - inner.start, stop - inner.start)
                along[start:stop] = along[inner][_sources(xp, places, x.shape[axis], mode)]
    return padded


@kernel(windows.convolve, widen=dtypes.HALF)
def convolve(
    xp: Namespace, x: NDArray, weights: NDArray, /, mode: str, *, result: Tensor
) -> NDArray:
    dtype = dtypes.widened(result.dtype)
    return xp.convolve(x.astype(dtype, copy=False), weights.astype(dtype, copy=False), mode)


@kernel(windows.convolve, widen=dtypes.HALF, only="cuda")
def convolve_in_slices(
    xp: Namespace, x: NDArray, weights: NDArray, /, mode: str, *, result: Tensor
) -> NDArray:
    # CuPy's `convolve` may choose an FFT, which rounds otherwise and spreads a NaN everywhere.
    dtype, count = dtypes.widened(result.dtype), weights.size
    before = {"full": count - 1, "same": count // 2, "valid": 0}[mode]

    def windows_of(values: Any, dtype: dtypes.DType) -> NDArray:
        padded = xp.zeros(result.size + count - 1, dtype)
        padded[before : before + x.size] = values
        return xp.ndarray((result.size, count), dtype, padded.data, (dtype.itemsize,) * 2)

    elements, inside = windows_of(x, dtype), windows_of(True, dtypes.bool_)
    weights, sums = weights[::-1].astype(dtype), xp.empty(result.shape, dtype)
    for rows in slices(result.shape, (2 * count + 1) * dtype.itemsize):
        # An infinite weight times the padding would be NaN.
        products = xp.where(inside[rows], elements[rows] * weights, dtype.type(0))
        sums[rows] = products.any(axis=1) if dtype.kind == "b" else products.sum(1, dtype)
    return sums
