"""What the functions of `ndimage` share: modes, windows, and the `output` parameter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.downloads import into
from tensorwire._numpy.normalize import (
    as_integer,
)
from tensorwire._numpy.operands import (
    axes_in,
    cast,
    spread,
)
from tensorwire._scipy.support import as_real, complex_of, per_axis
from tensorwire_api import dtypes, errors

SPLINE_MODES = {
    mode: mode
    for mode in ("constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap")
} | {"grid-mirror": "reflect"}
#: A filter samples only at the elements, where the two kinds of mode agree.
FILTER_MODES = {name: mode.removeprefix("grid-") for name, mode in SPLINE_MODES.items()}


def output_dtype(output: Any, *operands: Array) -> dtypes.DType:
    """The dtype that `output` asks for, by default the first operand's. Complex stays complex."""
    is_array = isinstance(output, Array | np.ndarray)
    dtype = (
        operands[0].dtype
        if output is None
        else dtypes.as_dtype(output.dtype if is_array else output)
    )
    if dtype in dtypes.COMPLEX or not any(each.dtype in dtypes.COMPLEX for each in operands):
        return dtype
    if is_array:
        raise errors.DTypeError("output is {dtype}, and must be complex", dtype=dtype)
    return dtypes.promote(dtypes.widened(dtype), dtypes.complex64)


def delivered(result: Array, output: Any) -> Array:
    """The result; or `output`, after it has been filled, if that is an array."""
    return into(output, result, "output") if isinstance(output, Array | np.ndarray) else result


def by_parts(
    function: Callable[[Array, float, dtypes.DType], Array],
    x: Array,
    cval: Any,
    dtype: dtypes.DType,
) -> Array:
    """A linear function of a real image, a constant and a dtype, for a complex image too."""
    if x.dtype not in dtypes.COMPLEX:
        return cast(function(x, as_real(cval, "cval"), dtypes.real_part(dtype)), dtype)
    real, border = dtypes.real_part(dtype), complex(cval)
    return complex_of(function(x.real, border.real, real), function(x.imag, border.imag, real))


def origins_of(origin: Any, count: int) -> list[int]:
    """One for each of that many axes."""
    return [*map(as_integer, per_axis(origin, count, "origin"))]


def placed(x: Array, window: Array, origin: Any, axes: Any) -> tuple[Array, list[int]]:
    """A window over some of the image's axes, and its origin, for all of them."""
    axes = axes_in(x, axes)
    if window.ndim != len(axes):
        raise errors.ShapeError(
            "a window of shape {window} does not suit {count} axes",
            window=window.shape,
            count=len(axes),
        )
    origins = origins_of(origin, len(axes))
    if len(axes) == x.ndim:
        return window, origins
    index = tuple(slice(None) if axis in axes else None for axis in range(x.ndim))
    return window[(*index, ...)], [
        origins[axes.index(n)] if n in axes else 0 for n in range(x.ndim)
    ]


def mirrored_origin(origin: int, length: int) -> int:
    """That of a window of this length once it is reversed."""
    return -origin - 1 + length % 2


def mirrored(window: Array, origins: Sequence[int]) -> tuple[Array, list[int]]:
    """The window reversed along every axis, as a convolution or a dilation takes it."""
    return xp.flip(window), [*map(mirrored_origin, origins, window.shape)]


def coordinates_along(x: Array, axis: int) -> Array:
    """Each element's coordinate along one axis, as an array that broadcasts against `x`."""
    return spread(xp.arange(x.shape[axis], device=x.device), axis, x.ndim)
