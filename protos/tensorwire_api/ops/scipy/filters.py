"""Filters of real images: each element of the result comes from a window around its place."""

import math
from typing import Literal, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.limits import MIB
from tensorwire_api.schema.checks import require_at_least, require_dtype, require_ndim, resolve_axis
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.spec import Ints, Tensor

Mode: TypeAlias = Literal["reflect", "constant", "nearest", "mirror", "wrap"]
Origin: TypeAlias = tuple[int, ...]


def filtered(x: Tensor, dtype: DType | None, shape: Ints | None = None) -> Tensor:
    """A real result for a real image, by default of its shape and dtype."""
    require_ndim(1, or_more=True, input=x)
    result = Tensor(x.shape if shape is None else shape, dtype or x.dtype)
    require_dtype(dtypes.REAL, input=x, output=result)
    return result


def copies(x: Tensor, result: Tensor) -> int:
    """The bytes of the image and the result in double precision, in which integers are filtered."""
    return 0 if x.dtype == result.dtype and x.dtype in dtypes.FLOAT else 8 * (x.size + result.size)


def require_storable(mode: str, cval: float, result: Tensor) -> None:
    """A constant that takes part in a sum is finite, unless the result can hold one that is not."""
    if mode.endswith("constant") and not (math.isfinite(cval) or result.dtype in dtypes.FLOAT):
        raise InvalidValueError("{dtype} cannot hold cval={value}", dtype=result.dtype, value=cval)


def _require_ordered(mode: str, cval: float) -> None:
    if mode == "constant" and math.isnan(cval):
        raise InvalidValueError("cval is NaN, which has no place in an order")


def require_window(x: Tensor, window: Ints, origin: Ints) -> None:
    """A window has the axes of the image, and its origin lies inside it."""
    if not len(window) == len(origin) == x.ndim or 0 in window:
        raise ShapeError(
            "a window of shape {window} with origin {origin} does not suit shape {shape}",
            window=window,
            origin=origin,
            shape=x.shape,
        )
    for length, shift in zip(window, origin, strict=True):
        if not 0 <= length // 2 + shift < length:
            raise InvalidValueError(
                "origin {origin} lies outside a window of {length}", origin=shift, length=length
            )


def unfolded(shape: Ints, window: Ints, mode: str) -> Ints:
    """The shape to which an image is first extended by whole reflections.

    SciPy reads outside the array if a window reaches over four reflections of an axis.
    """
    pairs = zip(shape, window, strict=True)
    return tuple(n * (k // (4 * n) + 1) if mode == "reflect" and n > 1 else n for n, k in pairs)


def table_size(shape: Ints, window: Ints) -> int:
    """SciPy first lists a window's offsets for each way in which it can overlap the border."""
    return math.prod(window) * math.prod(map(min, shape, window))


def _windowed(
    x: Tensor, window: Tensor, origin: Ints, mode: str, result: Tensor, steps: int = 1
) -> Tensor:
    require_window(x, window.shape, origin)
    shape = unfolded(x.shape, window.shape, mode)
    size, table = math.prod(shape), table_size(shape, window.shape)
    extended = 24 * size if shape != x.shape else 0
    return result.costs(
        work=size * (steps * window.size + x.ndim) + table * x.ndim,
        scratch=copies(x, result) + extended + 8 * table + 48 * window.size + x.nbytes,
    )


def _along(x: Tensor, length: int, axis: int, origin: int, result: Tensor, steps: int) -> Tensor:
    require_at_least(1, size=length)
    require_window(Tensor((1,), x.dtype), (length,), (origin,))
    line = x.shape[resolve_axis(axis, x)]
    lines = x.size // max(line, 1)
    return result.costs(
        work=x.size * steps + lines * length,
        scratch=copies(x, result) + 16 * line + 48 * length + MIB,
    )


@op(namespace="ndimage", function=False)
def correlate1d(
    x: Tensor,
    weights: Tensor,
    /,
    axis: int = -1,
    *,
    origin: int = 0,
    mode: Mode = "reflect",
    cval: float = 0.0,
    dtype: DType | None = None,
) -> Tensor:
    """The sum of `weights` times the elements around each one, along one axis."""
    require_ndim(1, weights=weights)
    require_dtype(dtypes.REAL, weights=weights)
    require_storable(mode, cval, result := filtered(x, dtype))
    return _along(x, weights.size, axis, origin, result, 4 + weights.size)


@op(namespace="ndimage", function=False)
def correlate(
    x: Tensor,
    weights: Tensor,
    /,
    origin: Origin,
    *,
    mode: Mode = "reflect",
    cval: float = 0.0,
    dtype: DType | None = None,
) -> Tensor:
    """The sum of `weights` times the elements around each one."""
    require_dtype(dtypes.REAL, weights=weights)
    require_storable(mode, cval, result := filtered(x, dtype))
    return _windowed(x, weights, origin, mode, result)


def _running(name: str, what: str) -> Op:
    def declaration(
        x: Tensor,
        /,
        size: int,
        axis: int = -1,
        *,
        origin: int = 0,
        mode: Mode = "reflect",
        cval: float = 0.0,
        dtype: DType | None = None,
    ) -> Tensor:
        result = filtered(x, dtype)
        require_storable(mode, cval, result) if what == "mean" else _require_ordered(mode, cval)
        # A CPU keeps a running value, and a GPU reads each window, though from its cache.
        return _along(x, size, axis, origin, result, 8 + size // 64)

    declaration.__doc__ = f"The {what} of the `size` elements around each one, along one axis."
    return Op(declaration, f"ndimage.{name}", function=False)


RUNNING = (
    _running("uniform_filter1d", "mean"),
    _running("minimum_filter1d", "least"),
    _running("maximum_filter1d", "greatest"),
)


def _grey(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor,
        footprint: Tensor,
        /,
        origin: Origin,
        *,
        structure: Tensor | None = None,
        mode: Mode = "reflect",
        cval: float = 0.0,
        dtype: DType | None = None,
    ) -> Tensor:
        require_dtype(dtypes.BOOL, footprint=footprint)
        _require_ordered(mode, cval)
        if structure is not None:
            require_dtype(dtypes.REAL, structure=structure)
            if structure.shape != footprint.shape:
                raise ShapeError(
                    "structure has shape {shape}, and footprint {window}",
                    shape=structure.shape,
                    window=footprint.shape,
                )
        return _windowed(x, footprint, origin, mode, filtered(x, dtype))

    declaration.__doc__ = doc
    return Op(declaration, f"ndimage.{name}", function=False)


grey_erosion = _grey(
    "grey_erosion", "The least of the elements under `footprint`, less `structure`."
)
grey_dilation = _grey(
    "grey_dilation",
    "The greatest of the elements under the mirrored `footprint`, plus `structure`.",
)


@op(namespace="ndimage", function=False)
def rank_filter(
    x: Tensor,
    footprint: Tensor,
    /,
    origin: Origin,
    *,
    rank: int | None = None,
    percentile: float = 50.0,
    mode: Mode = "reflect",
    cval: float = 0.0,
    dtype: DType | None = None,
) -> Tensor:
    """The element of some `rank` under `footprint`, or with no rank the one at `percentile`."""
    require_dtype(dtypes.BOOL, footprint=footprint)
    _require_ordered(mode, cval)
    if not -100 <= percentile <= 100:
        raise InvalidValueError("percentile {value} is not from -100 to 100", value=percentile)
    result = _windowed(x, footprint, origin, mode, filtered(x, dtype), steps=4)
    return result.costs(work=result.work, scratch=result.scratch + 24 * x.size * (x.ndim == 1))
