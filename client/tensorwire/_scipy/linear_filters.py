"""The linear filters of `scipy.ndimage`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Axes,
    Integer,
    Operand,
    as_integer,
    called,
    normalized,
)
from tensorwire._numpy.operands import (
    axes_in,
    axis_in,
    cast,
)
from tensorwire._scipy.images import (
    FILTER_MODES,
    by_parts,
    delivered,
    mirrored,
    mirrored_origin,
    output_dtype,
    placed,
)
from tensorwire._scipy.support import (
    as_real,
    choice,
    per_axis,
    run,
    with_callback,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.limits import Limit
from tensorwire_api.ops.scipy import filters
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.declare import Op

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_filter",
    "generic_filter1d",
    "generic_gradient_magnitude",
    "generic_laplace",
    "laplace",
    "prewitt",
    "sobel",
    "vectorized_filter",
]

GAUSSIAN_TERMS = Limit("weights of a Gaussian filter, times its order", 2**23)


def _correlated(
    op: Op, x: Array, weights: Array, output: Any, mode: Any, cval: Any, **settings: Any
) -> Array:
    """The sums of products, with no conjugate."""
    dtype, mode = output_dtype(output, x, weights), choice("mode", mode, FILTER_MODES)

    def with_real(part: Array) -> Array:
        def function(image: Array, border: float, real: dtypes.DType) -> Array:
            return run(op, image, part, mode=mode, cval=border, dtype=real, **settings)

        return by_parts(function, x, cval, dtype)

    if weights.dtype not in dtypes.COMPLEX:
        return with_real(weights)
    return with_real(weights.real) + 1j * with_real(weights.imag)


def _along(
    x: Array, weights: Any, axis: int, output: Any, mode: Any, cval: Any, origin: int = 0
) -> Array:
    _, weights = beside(Array, [x, weights])
    return _correlated(
        filters.correlate1d, x, weights, output, mode, cval, axis=axis, origin=origin
    )


@normalized
def correlate1d(
    input: Operand,
    weights: Operand,
    axis: Integer = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Integer = 0,
) -> Array:
    """The correlation with `weights` along one axis."""
    return delivered(_along(input, weights.conj(), axis, output, mode, cval, origin), output)


@normalized
def convolve1d(
    input: Operand,
    weights: Operand,
    axis: Integer = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Integer = 0,
) -> Array:
    """The convolution with `weights` along one axis."""
    origin = mirrored_origin(origin, weights.size)
    return delivered(_along(input, xp.flip(weights), axis, output, mode, cval, origin), output)


@normalized
def correlate(
    input: Operand,
    weights: Operand,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The correlation with `weights`, which has one axis for each of `axes`."""
    weights, origin = placed(input, weights.conj(), origin, axes)
    found = _correlated(filters.correlate, input, weights, output, mode, cval, origin=origin)
    return delivered(found, output)


@normalized
def convolve(
    input: Operand,
    weights: Operand,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The convolution with `weights`, which has one axis for each of `axes`."""
    weights, origin = mirrored(*placed(input, weights, origin, axes))
    found = _correlated(filters.correlate, input, weights, output, mode, cval, origin=origin)
    return delivered(found, output)


def _gaussian(sigma: float, order: int, truncate: Any, radius: Any) -> Any:
    """The weights of a correlation. They are made here, so that every device gets the same."""
    reach = as_real(truncate, "truncate") * sigma + 0.5
    if not (abs(sigma) > 1e-150 and math.isfinite(reach)):
        raise errors.InvalidValueError(
            "sigma is {value}, and must be finite and not 0", value=sigma
        )
    radius = int(reach) if radius is None else as_integer(radius)
    require_at_least(0, order=order, radius=radius)
    GAUSSIAN_TERMS.check((2 * radius + 1 + 1000 * order) * (1 + order))
    places = np.arange(-radius, radius + 1.0)
    bell = np.exp(-0.5 / (sigma * sigma) * places**2)
    # The derivatives are the bell times Hermite's polynomials, and a correlation mirrors them.
    factor = np.polynomial.hermite_e.hermeval(places / sigma, [0] * order + [1])
    return bell / bell.sum() * factor / np.float64(sigma) ** order


@normalized
def gaussian_filter1d(
    input: Operand,
    sigma: Any,
    axis: Integer = -1,
    order: Integer = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Array:
    """Smooths along one axis by a Gaussian, or by its derivative of some `order`."""
    weights = _gaussian(as_real(sigma, "sigma"), order, truncate, radius)
    return delivered(_along(input, weights, axis, output, mode, cval), output)


def _smoothed(
    x: Array,
    axes: Sequence[int],
    dtype: dtypes.DType,
    cval: Any,
    truncate: Any = 4.0,
    **by_axis: Any,
) -> Array:
    names, found = ("sigma", "order", "mode", "radius"), x
    columns = (per_axis(by_axis.pop(name, None), len(axes), name) for name in names)
    for axis, sigma, order, mode, radius in zip(axes, *columns, strict=True):
        if as_real(sigma, "sigma") > 1e-15:
            weights = _gaussian(float(sigma), as_integer(order), truncate, radius)
            found = _along(found, weights, axis, dtype, mode, cval)
    for name in by_axis:
        raise errors.SignatureError("there is no parameter {argument}", argument=name)
    return x.astype(dtype) if found is x else found


@normalized
def gaussian_filter(
    input: Operand,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> Array:
    """`gaussian_filter1d` along each of `axes` in turn."""
    by_axis = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    found = _smoothed(
        input, axes_in(input, axes), output_dtype(output, input), cval, truncate, **by_axis
    )
    return delivered(found, output)


def _summed(x: Array, output: Any, mode: Any, axes: Any, term: Callable[..., Array]) -> Array:
    """The sum, over the axes, of a function of an axis, a dtype and a mode."""
    axes, dtype = axes_in(x, axes), output_dtype(output, x)
    terms = map(term, axes, [dtype] * len(axes), per_axis(mode, len(axes), "mode"))
    return functools.reduce(operator.add, terms) if axes else x.astype(dtype)


def _derivative(
    x: Array, order: int, sigmas: Any, cval: Any, **settings: Any
) -> Callable[..., Array]:
    def along(axis: int, dtype: dtypes.DType, mode: Any) -> Array:
        orders = [order * (each == axis) for each in range(x.ndim)]
        return _smoothed(
            x, range(x.ndim), dtype, cval, sigma=sigmas, order=orders, mode=mode, **settings
        )

    return along


@normalized
def gaussian_laplace(
    input: Operand,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """The sum of the Gaussian's second derivatives along `axes`."""
    axes = axes_in(input, axes)
    sigmas = per_axis(sigma, len(axes), "sigma")
    if len(axes) < input.ndim:
        sigmas = [sigmas[axes.index(n)] if n in axes else 0 for n in range(input.ndim)]
    term = _derivative(input, 2, sigmas, cval, **kwargs)
    return delivered(_summed(input, output, mode, axes, term), output)


@normalized
def gaussian_gradient_magnitude(
    input: Operand,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Array:
    """The length of the vector of the Gaussian's first derivatives along `axes`."""
    slope = _derivative(input, 1, sigma, cval, **kwargs)
    squares = _summed(input, output, mode, axes, lambda *each: (x := slope(*each)) * x)
    return delivered(
        cast(xp.sqrt(squares), squares.dtype) if axes_in(input, axes) else squares, output
    )


@normalized
def laplace(
    input: Operand, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Axes = None
) -> Array:
    """The sum of the second differences along `axes`."""

    def term(axis: int, dtype: dtypes.DType, border: Any) -> Array:
        return _along(input, [1, -2, 1], axis, dtype, border, cval)

    return delivered(_summed(input, output, mode, axes, term), output)


def _edge_filter(name: str, across: list[int]) -> Callable[..., Array]:
    @called(name, f"The central difference along `axis`, smoothed by {across} along the others.")
    def function(
        input: Operand,
        axis: Integer = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
    ) -> Array:
        axis, modes = axis_in(input, axis), per_axis(mode, input.ndim, "mode")
        dtype = output_dtype(output, input)  # between its passes SciPy keeps a mask as bytes
        between = dtypes.uint8 if dtype == dtypes.bool_ else dtype
        found = _along(input, [-1, 0, 1], axis, between, modes[axis], cval)
        for other in (each for each in range(input.ndim) if each != axis):
            found = _along(found, across, other, None, modes[other], cval)
        return delivered(cast(found, dtype), output)

    return function


prewitt = _edge_filter("prewitt", [1, 1, 1])
sobel = _edge_filter("sobel", [1, 2, 1])
generic_filter = with_callback("generic_filter")
generic_filter1d = with_callback("generic_filter1d")
generic_gradient_magnitude = with_callback("generic_gradient_magnitude")
generic_laplace = with_callback("generic_laplace")
vectorized_filter = with_callback("vectorized_filter")
