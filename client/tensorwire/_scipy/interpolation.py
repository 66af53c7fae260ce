"""The geometric transforms of `scipy.ndimage`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Axes,
    Data,
    Integer,
    Operand,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    axes_in,
    holds,
    packed,
    spread,
)
from tensorwire._scipy.images import (
    SPLINE_MODES,
    by_parts,
    delivered,
    output_dtype,
)
from tensorwire._scipy.support import (
    as_real,
    choice,
    per_axis,
    run,
    with_callback,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import interpolation
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.declare import Op

__all__ = [
    "affine_transform",
    "geometric_transform",
    "map_coordinates",
    "rotate",
    "shift",
    "spline_filter",
    "spline_filter1d",
    "zoom",
]


def _sampled(
    op: Op,
    x: Array,
    *arguments: Any,
    output: Any,
    mode: Any,
    cval: Any,
    prefilter: Any,
    **settings: Any,
) -> Array:
    settings |= {"mode": choice("mode", mode, SPLINE_MODES), "prefilter": bool(prefilter)}

    def function(image: Array, border: float, dtype: dtypes.DType) -> Array:
        return run(op, image, *arguments, cval=border, dtype=dtype, **settings)

    return by_parts(function, x, cval, output_dtype(output, x))


def _coefficients(x: Array, order: int, axis: int, output: Any, mode: Any) -> Array:
    def function(image: Array, _: float, dtype: dtypes.DType) -> Array:
        return run(interpolation.spline_filter1d, image, order, axis, mode=border, dtype=dtype)

    border = choice("mode", mode, SPLINE_MODES)
    return by_parts(function, x, 0, output_dtype(output, x))


@normalized
def spline_filter1d(
    input: Operand,
    order: Integer = 3,
    axis: Integer = -1,
    output: Any = np.float64,
    mode: Any = "mirror",
) -> Array:
    """The coefficients of the spline through the elements along one axis."""
    return delivered(_coefficients(input, order, axis, output, mode), output)


@normalized
def spline_filter(
    input: Operand, order: Integer = 3, output: Any = np.float64, mode: Any = "mirror"
) -> Array:
    """The coefficients of the spline through the elements."""
    require_at_least(2, order=order)
    found = input if input.ndim else input.astype(output_dtype(output, input))
    for axis in range(input.ndim):
        found = _coefficients(found, order, axis, output, mode)
    return delivered(found, output)


@normalized
def map_coordinates(
    input: Operand,
    coordinates: Operand,
    output: Any = None,
    order: Integer = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    """The image at `coordinates`, whose first axis has one for each of the image's."""
    settings = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    return delivered(
        _sampled(interpolation.map_coordinates, input, coordinates, output=output, **settings),
        output,
    )


@normalized
def affine_transform(
    input: Operand,
    matrix: Operand,
    offset: Data = 0.0,
    output_shape: Axes = None,
    output: Any = None,
    order: Integer = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    """The image at `matrix @ place + offset`. The matrix may be homogeneous, or a diagonal."""
    ndim, start = input.ndim, beside(Array, [input, offset])[1]
    is_array = isinstance(output, Array | np.ndarray)
    shape = (
        (output if is_array else input).shape
        if output_shape is None
        else (*np.atleast_1d(output_shape).tolist(),)
    )
    if matrix.shape in ((ndim, ndim + 1), (ndim + 1, ndim + 1)):
        if len(matrix) > ndim and not holds(matrix[ndim] == np.eye(ndim + 1)[ndim]):
            raise errors.InvalidValueError("the last row of a homogeneous matrix is 0, ..., 0, 1")
        matrix, start = matrix[:ndim, :ndim], matrix[:ndim, ndim]
    start = xp.broadcast_to(start, (ndim,))
    settings = {
        "output": output,
        "order": order,
        "mode": mode,
        "cval": cval,
        "prefilter": prefilter,
    }
    if len(shape) != ndim and matrix.shape == (ndim, len(shape)):
        places = xp.stack(
            xp.meshgrid(*(xp.arange(n, device=input.device) for n in shape), indexing="ij")
        )
        coordinates = xp.tensordot(as_double(matrix), places, 1) + spread(start, 0, 1 + len(shape))
        return delivered(
            _sampled(interpolation.map_coordinates, input, coordinates, **settings), output
        )
    lengths = per_axis(shape, ndim, "output_shape")
    return delivered(
        _sampled(interpolation.affine_transform, input, matrix, start, lengths, **settings), output
    )


@normalized
def shift(
    input: Operand,
    shift: Data,
    output: Any = None,
    order: Integer = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    """The image moved by `shift` along each axis."""
    offset, ones = -as_double(beside(Array, [input, shift])[1]), np.ones(input.ndim)
    found: Array = affine_transform(
        input, ones, offset, input.shape, output, order, mode, cval, prefilter
    )
    return found


@normalized
def zoom(
    input: Operand,
    zoom: Any,
    output: Any = None,
    order: Integer = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
    *,
    grid_mode: Any = False,
) -> Array:
    """The image stretched by `zoom` along each axis."""
    factors = [as_real(each, "zoom") for each in per_axis(zoom, input.ndim, "zoom")]
    if not all(0 <= each < 2**62 for each in factors):
        raise errors.InvalidValueError(
            "zoom is {value}, and must be finite and not negative", value=factors
        )
    lengths = [round(n * each) for n, each in zip(input.shape, factors, strict=True)]
    settings = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    found = _sampled(
        interpolation.zoom, input, lengths, output=output, grid_mode=bool(grid_mode), **settings
    )
    return delivered(found, output)


def _turn(degrees: float) -> complex:
    """The cosine and sine, exact at right angles."""
    if not math.isfinite(degrees):
        raise errors.InvalidValueError("the angle is {value}", value=degrees)
    quarters = round(degrees / 90)
    rest = (degrees - 90 * quarters) * (math.pi / 180)
    return complex(math.cos(rest), math.sin(rest)) * (1, 1j, -1, -1j)[quarters % 4]


@normalized
def rotate(
    input: Operand,
    angle: Any,
    axes: Axes = (1, 0),
    reshape: Any = True,
    output: Any = None,
    order: Integer = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    """The image turned by `angle` degrees in the plane of `axes`. With `reshape` all of it fits."""
    plane = sorted(axes_in(input, axes))
    if len(plane) != 2:
        raise errors.InvalidValueError("axes is {axes}, and must name two", axes=axes)
    turn, x = _turn(as_real(angle, "angle")), xp.moveaxis(input, plane, (-2, -1))
    matrix, old = (
        np.array([[turn.real, turn.imag], [-turn.imag, turn.real]]),
        np.array(x.shape[-2:]),
    )
    new = (abs(matrix) @ old + 0.5).astype(int) if reshape else old
    offset = (old - 1) / 2 - matrix @ ((new - 1) / 2)
    settings = {
        "output": output,
        "order": order,
        "mode": mode,
        "cval": cval,
        "prefilter": prefilter,
    }
    found = _sampled(interpolation.affine_transform, x, matrix, offset, new.tolist(), **settings)
    return delivered(packed(xp.moveaxis(found, (-2, -1), plane)), output)


geometric_transform = with_callback("geometric_transform")
