"""Kernels for the filters of images."""

import math
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.scipy import filters
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.windows import pad

_AT_ONCE = 2**16  # elements of a vector, for SciPy's rank filter, which keeps the GIL
_AS_PADDING = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}


def library_call(
    xp: Namespace, name: str, x: NDArray, *arguments: Any, output: DType, **settings: Any
) -> NDArray:
    """A function of `ndimage`, with a result of that dtype."""
    output = dtypes.widened(output)
    if xp is not np:
        # CuPy would sum small integers in float32. A grey erosion keeps them, to wrap as in SciPy.
        if not (x.dtype == output == dtypes.float32 or name.startswith("grey")):
            x = x.astype(dtypes.float64, copy=False)
        if math.isnan(settings.get("cval", 0)):  # which CuPy knows only as this very object
            settings["cval"] = np.nan
    found = getattr(scipy_module(xp, "ndimage"), name)(x, *arguments, output=output, **settings)
    if xp is np and output == dtypes.bool_:  # SciPy leaves other bytes than 0 and 1 in it
        return found.view(dtypes.uint8) != 0
    return found


def _border(mode: str, cval: float) -> dict[str, Any]:
    return {"mode": mode, "cval": cval if mode == "constant" else 0.0}


def _padded(xp: Namespace, x: NDArray, widths: Any, mode: str, cval: Any = None) -> NDArray:
    shape = tuple(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True))
    mode = _AS_PADDING.get(mode, mode)
    return pad(xp, x, tuple(widths), mode, constant_values=cval, result=Tensor(shape, x.dtype))


def _windowed(
    xp: Namespace, name: str, x: NDArray, window: Ints, mode: str, cval: float, **settings: Any
) -> NDArray:
    shape, whole = x.shape, filters.unfolded(x.shape, window, mode)
    if whole != shape:
        x = _padded(xp, x, [(0, m - n) for n, m in zip(shape, whole, strict=True)], mode)
    return library_call(xp, name, x, **_border(mode, cval), **settings)[tuple(map(slice, shape))]


@kernel(filters.correlate1d, widen=dtypes.HALF)
def correlate1d(
    xp: Namespace,
    x: NDArray,
    weights: NDArray,
    /,
    axis: int,
    *,
    origin: int,
    mode: str,
    cval: float,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    settings = {"origin": origin, "output": result.dtype, **_border(mode, cval)}
    return library_call(xp, "correlate1d", x, weights.astype(dtypes.float64), axis, **settings)


@kernel(filters.correlate, widen=dtypes.HALF)
def correlate(
    xp: Namespace,
    x: NDArray,
    weights: NDArray,
    /,
    origin: Ints,
    *,
    mode: str,
    cval: float,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    settings = {"weights": weights.astype(dtypes.float64), "origin": origin, "output": result.dtype}
    return _windowed(xp, "correlate", x, weights.shape, mode, cval, **settings)


def _running(op: Op) -> None:
    name = op.name.removeprefix("ndimage.")

    @kernel(op, widen=dtypes.HALF)
    def running(
        xp: Namespace,
        x: NDArray,
        /,
        size: int,
        axis: int,
        *,
        origin: int,
        mode: str,
        cval: float,
        dtype: DType | None,
        result: Tensor,
    ) -> NDArray:
        settings = {"origin": origin, **_border(mode, cval)}
        if xp is np or name != "uniform_filter1d" or result.dtype in dtypes.FLOAT:
            return library_call(xp, name, x, size, axis, output=result.dtype, **settings)
        # CuPy adds up fractions, so the mean of equal integers could be cut to the one below.
        ones = xp.ones(size, dtypes.float64)
        sums = library_call(xp, "correlate1d", x, ones, axis, output=dtypes.float64, **settings)
        return (sums / size).astype(dtypes.int64).astype(result.dtype)


def _count(footprint: NDArray) -> int:
    if not (count := int(footprint.sum())):
        raise InvalidValueError("the footprint has no true element")
    return count


def _grey(op: Op) -> None:
    @kernel(op, widen=dtypes.HALF)
    def grey(
        xp: Namespace,
        x: NDArray,
        footprint: NDArray,
        /,
        origin: Ints,
        *,
        structure: NDArray | None,
        mode: str,
        cval: float,
        dtype: DType | None,
        result: Tensor,
    ) -> NDArray:
        _count(footprint)
        settings = {"footprint": footprint, "origin": origin, "output": result.dtype}
        if structure is not None:
            settings["structure"] = structure.astype(dtypes.float64)
        name = op.name.removeprefix("ndimage.")
        return _windowed(xp, name, x, footprint.shape, mode, cval, **settings)


for _op in filters.RUNNING:
    _running(_op)
_grey(filters.grey_erosion)
_grey(filters.grey_dilation)


@kernel(filters.rank_filter, widen=dtypes.HALF)
def rank_filter(
    xp: Namespace,
    x: NDArray,
    footprint: NDArray,
    /,
    origin: Ints,
    *,
    rank: int | None,
    percentile: float,
    mode: str,
    cval: float,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    count = _count(footprint)
    if rank is None:
        rank = min(int(count * (percentile + 100 * (percentile < 0)) / 100), count - 1)
    if not -count <= rank < count:
        raise InvalidValueError("rank {rank} is not among {count} elements", rank=rank, count=count)
    rank %= count
    if x.ndim == 1:
        exact = x.dtype != dtypes.uint64 and (x.dtype.kind == "f" or mode != "constant" or not cval)
        if xp is np and count == footprint.size and exact:
            return _rank_in_parts(x, rank, count, origin[0], mode, cval, result.dtype)
        # SciPy's way for a vector takes no notice of gaps in the footprint.
        x, footprint, origin = x[None], footprint[None], (0, *origin)
    settings = {"rank": rank, "footprint": footprint, "origin": origin, "output": result.dtype}
    found = _windowed(xp, "rank_filter", x, footprint.shape, mode, cval, **settings)
    return found.reshape(result.shape)


def _rank_in_parts(
    x: NDArray, rank: int, size: int, origin: int, mode: str, cval: float, dtype: DType
) -> NDArray:
    before, found = size // 2 + origin, np.empty(x.shape, dtypes.widened(dtype))
    padded = _padded(np, x, [(before, size - 1 - before)], mode, cval)
    wide, step = dtypes.float64 if x.dtype.kind == "f" else dtypes.int64, max(_AT_ONCE, size)
    for start in range(0, x.size, step):
        part = padded[start : start + step + size - 1].astype(wide)
        ranked = library_call(np, "rank_filter", part, rank, size, output=wide, mode="nearest")
        found[start : start + step] = ranked[size // 2 :][: len(part) - size + 1]
    return found
