"""Kernels that sample an image by splines.

Both libraries turn a coordinate into an index with no check, so none that they get is NaN or huge.
"""

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.scipy import interpolation
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.filters import library_call
from tensorwire_server.kernels.scipy.support import from_host, to_host

_FARTHEST = 2.0**30  # CuPy's indices have 32 bits
# Past this, with its padding, CuPy's spline filter asks for more threads than a block has.
_LONGEST_FILTERED = 2**15 - 24
_OUTSIDE = -2.0


def _too_far() -> InvalidValueError:
    return InvalidValueError("a coordinate is NaN, or more than 2**30 from the image's corner")


def _sample(xp: Namespace, name: str, x: NDArray, *arguments: Any, **settings: Any) -> NDArray:
    if "cval" in settings and not settings["mode"].endswith("constant"):
        settings["cval"] = 0.0
    filters = settings.get("prefilter", True) and settings["order"] > 1
    divides_by_zero = settings["mode"] == "wrap" and 1 in x.shape
    if xp is not np and (divides_by_zero or (filters and max(x.shape) > _LONGEST_FILTERED)):
        on_host = (to_host(xp, a) if isinstance(a, xp.ndarray) else a for a in (x, *arguments))
        return from_host(xp, library_call(np, name, *on_host, **settings))
    if xp is not np and name == "affine_transform":
        settings["float64_coords"] = True
    return library_call(xp, name, x, *arguments, **settings)


@kernel(interpolation.spline_filter1d, widen=dtypes.HALF)
def spline_filter1d(
    xp: Namespace,
    x: NDArray,
    /,
    order: int,
    axis: int,
    *,
    mode: str,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    return _sample(xp, "spline_filter1d", x, order=order, axis=axis, output=result.dtype, mode=mode)


@kernel(interpolation.map_coordinates, widen=dtypes.HALF)
def map_coordinates(
    xp: Namespace,
    x: NDArray,
    coordinates: NDArray,
    /,
    *,
    order: int,
    mode: str,
    cval: float,
    prefilter: bool,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    coordinates = coordinates.astype(dtypes.float64, order="C", copy=False)
    if not (near := abs(coordinates) <= _FARTHEST).all():
        if mode != "constant":
            raise _too_far()
        coordinates = xp.where(near, coordinates, _OUTSIDE)
    settings = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    return _sample(xp, "map_coordinates", x, coordinates, output=result.dtype, **settings)


@kernel(interpolation.affine_transform, widen=dtypes.HALF)
def affine_transform(
    xp: Namespace,
    x: NDArray,
    matrix: NDArray,
    offset: NDArray,
    /,
    lengths: Ints,
    *,
    order: int,
    mode: str,
    cval: float,
    prefilter: bool,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    linear, start = (to_host(xp, each).astype(dtypes.float64) for each in (matrix, offset))
    square = np.diag(linear) if linear.ndim == 1 else linear
    if not (abs(square) @ np.array(lengths, float) + abs(start) <= _FARTHEST).all():
        raise _too_far()
    if linear.ndim == 1 and abs(linear).min() < 1 / _FARTHEST:  # the offset is divided by it
        linear = square
    arguments = from_host(xp, linear), start.tolist(), lengths
    settings: dict[str, Any] = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    if x.ndim == len(lengths):
        return _sample(xp, "affine_transform", x, *arguments, output=result.dtype, **settings)
    found = xp.empty(result.shape, dtypes.widened(result.dtype))
    for at in np.ndindex(x.shape[: -len(lengths)]):
        found[at] = _sample(
            xp, "affine_transform", x[at], *arguments, output=found.dtype, **settings
        )
    return found


@kernel(interpolation.zoom, widen=dtypes.HALF)
def zoom(
    xp: Namespace,
    x: NDArray,
    /,
    lengths: Ints,
    *,
    order: int,
    mode: str,
    cval: float,
    prefilter: bool,
    grid_mode: bool,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    settings = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    old, new = np.array(x.shape, float), np.array(result.shape, float)
    if xp is np:
        factors = (new / old).tolist()
        return _sample(xp, "zoom", x, factors, output=result.dtype, grid_mode=grid_mode, **settings)
    # CuPy's own zoom forgets `cval`.
    steps = old / new if grid_mode else np.where(new > 1, (old - 1) / np.maximum(new - 1, 1), 1)
    start = (steps - 1) / 2 * grid_mode
    matrix = from_host(xp, steps if steps.all() else np.diag(steps))
    arguments = matrix, start.tolist(), result.shape
    return _sample(xp, "affine_transform", x, *arguments, output=result.dtype, **settings)
