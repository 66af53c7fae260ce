"""Sampling a real image between its elements, by splines."""

import math
from typing import Literal, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.limits import MIB
from tensorwire_api.ops.scipy.filters import filtered, require_storable
from tensorwire_api.schema.checks import require_at_least, require_dtype, resolve_axis
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Ints, Tensor

Mode: TypeAlias = Literal[
    "constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap"
]

_PADDING = 12  # on each side, before the spline filter, in two of the modes
_A_CALL = 20_000  # element steps, which is what Python takes for each image of a stack


def _require_order(order: int) -> None:
    if not 0 <= order <= 5:
        raise InvalidValueError("order is {value}, and must be from 0 to 5", value=order)


def _sampled(
    x: Tensor, ndim: int, result: Tensor, order: int, mode: str, cval: float, prefilter: bool
) -> Tensor:
    """`result`, with the costs of sampling the images in the last `ndim` axes of `x`."""
    _require_order(order)
    require_storable(mode, cval, result)
    if result.size and not x.size:
        raise ShapeError("shape {shape} has no element to sample", shape=x.shape)
    image, images = x.shape[-ndim:], math.prod(x.shape[:-ndim])
    pads = prefilter and order > 1 and mode in ("nearest", "grid-constant")
    if pads and mode != "nearest" and x.dtype in dtypes.INTEGER:  # SciPy pads the image with it
        if not int(np.iinfo(x.dtype).min) <= cval <= int(np.iinfo(x.dtype).max):
            raise InvalidValueError("{dtype} cannot hold cval={value}", dtype=x.dtype, value=cval)
    padded, taps = math.prod(n + 2 * _PADDING * pads for n in image), (order + 1) ** ndim * ndim
    tables = 8 * taps + 160 * sum(result.shape[-ndim:]) + 16 * max(image)
    return result.costs(
        work=(result.size + images) * (16 + taps) + images * (16 * ndim * padded + _A_CALL),
        scratch=32 * padded + 8 * result.size + tables + MIB,
    )


@op(namespace="ndimage", function=False)
def spline_filter1d(
    x: Tensor,
    /,
    order: int = 3,
    axis: int = -1,
    *,
    mode: Mode = "mirror",
    dtype: DType | None = None,
) -> Tensor:
    """The coefficients of the spline that passes through the elements along one axis."""
    _require_order(order)
    result = filtered(x, dtype or dtypes.float64)
    line = x.shape[resolve_axis(axis, x)]
    return result.costs(work=16 * x.size, scratch=16 * x.size + 8 * line + MIB)


@op(namespace="ndimage", function=False)
def map_coordinates(
    x: Tensor,
    coordinates: Tensor,
    /,
    *,
    order: int = 3,
    mode: Mode = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    dtype: DType | None = None,
) -> Tensor:
    """The image at `coordinates`, whose first axis has one for each axis of the image."""
    require_dtype(dtypes.REAL, coordinates=coordinates)
    if coordinates.ndim < 2 or coordinates.shape[0] != x.ndim:
        raise ShapeError(
            "coordinates has shape {shape}, and needs a first axis of {ndim} and another",
            shape=coordinates.shape,
            ndim=x.ndim,
        )
    result = _sampled(
        x, x.ndim, filtered(x, dtype, coordinates.shape[1:]), order, mode, cval, prefilter
    )
    return result.costs(work=result.work, scratch=result.scratch + 18 * coordinates.size)


def _resized(x: Tensor, lengths: Ints, dtype: DType | None) -> Tensor:
    require_at_least(0, **{"a length of the result": min(lengths, default=0)})
    if not 0 < len(lengths) <= x.ndim:
        raise ShapeError(
            "lengths {lengths} do not suit shape {shape}", lengths=lengths, shape=x.shape
        )
    return filtered(x, dtype, x.shape[: -len(lengths)] + lengths)


@op(namespace="ndimage", function=False)
def affine_transform(
    x: Tensor,
    matrix: Tensor,
    offset: Tensor,
    /,
    lengths: tuple[int, ...],
    *,
    order: int = 3,
    mode: Mode = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    dtype: DType | None = None,
) -> Tensor:
    """The image at `matrix @ place + offset`, for each place in an image of these `lengths`.

    `matrix` is square, or a diagonal. Any axes before the last `len(lengths)` count images.
    """
    require_dtype(dtypes.REAL, matrix=matrix, offset=offset)
    result, ndim = _resized(x, lengths, dtype), len(lengths)
    if matrix.shape not in ((ndim,), (ndim, ndim)) or offset.shape != (ndim,):
        raise ShapeError(
            "a matrix of shape {shape} and an offset of shape {offset} do not suit {ndim} axes",
            shape=matrix.shape,
            offset=offset.shape,
            ndim=ndim,
        )
    return _sampled(x, ndim, result, order, mode, cval, prefilter)


@op(namespace="ndimage", function=False)
def zoom(
    x: Tensor,
    /,
    lengths: tuple[int, ...],
    *,
    order: int = 3,
    mode: Mode = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    grid_mode: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """The image, stretched to these `lengths`.

    The centres of the outermost elements stay in place, or with `grid_mode` their outer edges.
    """
    result = _resized(x, x.shape[: max(x.ndim - len(lengths), 0)] + lengths, dtype)
    return _sampled(x, x.ndim, result, order, mode, cval, prefilter)
