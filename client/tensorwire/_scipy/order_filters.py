"""The filters of `scipy.ndimage` over boxes and footprints, and its grey morphology."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside, to_host
from tensorwire._numpy.normalize import (
    Axes,
    Data,
    Integer,
    Operand,
    called,
    normalized,
)
from tensorwire._numpy.operands import (
    as_mask,
    axes_in,
    cast,
)
from tensorwire._scipy.images import (
    FILTER_MODES,
    by_parts,
    delivered,
    mirrored,
    mirrored_origin,
    origins_of,
    output_dtype,
    placed,
)
from tensorwire._scipy.support import (
    as_real,
    choice,
    per_axis,
    run,
    warn,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import filters
from tensorwire_api.schema.declare import OPS

__all__ = [
    "black_tophat",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "morphological_gradient",
    "morphological_laplace",
    "percentile_filter",
    "rank_filter",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
]


def _running(
    name: str, x: Array, size: int, axis: int, output: Any, mode: Any, cval: Any, origin: int
) -> Array:
    op, mode = OPS[f"ndimage.{name}_filter1d"], choice("mode", mode, FILTER_MODES)

    def function(image: Array, border: float, dtype: dtypes.DType) -> Array:
        return run(op, image, size, axis, origin=origin, mode=mode, cval=border, dtype=dtype)

    if name == "uniform":
        return by_parts(function, x, cval, output_dtype(output, x))
    return function(x, as_real(cval, "cval"), output_dtype(output, x))


def _of_one_axis(name: str, what: str) -> Callable[..., Array]:
    @called(f"{name}_filter1d", f"The {what} of the `size` elements around each, along one axis.")
    def function(
        input: Operand,
        size: Integer,
        axis: Integer = -1,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Integer = 0,
    ) -> Array:
        return delivered(_running(name, input, size, axis, output, mode, cval, origin), output)

    return function


uniform_filter1d = _of_one_axis("uniform", "mean")
minimum_filter1d = _of_one_axis("minimum", "least")
maximum_filter1d = _of_one_axis("maximum", "greatest")


class _Settings(NamedTuple):
    """The parameters that say which elements a filter takes."""

    size: Any
    footprint: Any
    structure: Any
    mode: Any
    cval: Any
    origin: Any
    axes: Any


def _boxed(name: str, x: Array, given: _Settings, output: Any, *, mirror: bool = False) -> Array:
    """A filter over a box, one axis at a time."""
    axes, found = axes_in(x, given.axes), x
    sizes = [int(as_real(each, "size")) for each in per_axis(given.size, len(axes), "size")]
    origins, modes = origins_of(given.origin, len(axes)), per_axis(given.mode, len(axes), "mode")
    for axis, size, origin, mode in zip(axes, sizes, origins, modes, strict=True):
        if size > 1:
            origin = mirrored_origin(origin, size) if mirror else origin
            found = _running(name, found, size, axis, output, mode, given.cval, origin)
    return x.astype(output_dtype(output, x)) if found is x else found


@normalized
def uniform_filter(
    input: Operand,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The mean over a box of `size`."""
    given = _Settings(size, None, None, mode, cval, origin, axes)
    return delivered(_boxed("uniform", input, given, output), output)


def _footprint(x: Array, given: _Settings) -> tuple[Array, list[int]]:
    if given.footprint is not None:
        footprint = as_mask(beside(Array, [x, given.footprint])[1])
    else:
        count = len(axes_in(x, given.axes))
        shape = (
            per_axis(given.size, count, "size")
            if given.structure is None
            else given.structure.shape
        )
        footprint = xp.broadcast_to(xp.ones((), bool, device=x.device), shape)
    return placed(x, footprint, given.origin, given.axes)


def _with_one_window(given: _Settings) -> _Settings:
    if given.size is None and given.footprint is None and given.structure is None:
        raise errors.InvalidValueError("needs a size or a footprint")
    if given.size is None or given.footprint is None:
        return given
    warn("ignoring size because footprint is set")
    return given._replace(size=None)


def _border(x: Array, given: _Settings, output: Any) -> dict[str, Any]:
    mode, cval = choice("mode", given.mode, FILTER_MODES), as_real(given.cval, "cval")
    return {"mode": mode, "cval": cval, "dtype": output_dtype(output, x)}


def _extreme(
    name: str, x: Array, given: _Settings, output: Any = None, *, mirror: bool = False
) -> Array:
    """The "minimum" or "maximum". A dilation takes the maximum under the mirrored footprint."""
    if given.structure is None and not isinstance(given.footprint, Array):
        whole = None if given.footprint is None else to_host(given.footprint)
        if whole is None or (whole.size and whole.all()):
            box = given if whole is None else given._replace(size=whole.shape)
            return _boxed(name, x, box, output, mirror=mirror)
    footprint, origins = _footprint(x, given)
    if name == "maximum" and not mirror:
        footprint, origins = mirrored(footprint, origins)
    structure = None if given.structure is None else placed(x, given.structure, 0, given.axes)[0]
    op = filters.grey_erosion if name == "minimum" else filters.grey_dilation
    return run(op, x, footprint, origins, structure=structure, **_border(x, given, output))


def _extreme_filter(name: str) -> Callable[..., Array]:
    @called(f"{name}_filter", f"The {name} over a box of `size`, or under `footprint`.")
    def function(
        input: Operand,
        size: Any = None,
        footprint: Data = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Axes = None,
    ) -> Array:
        given = _with_one_window(_Settings(size, footprint, None, mode, cval, origin, axes))
        return delivered(_extreme(name, input, given, output), output)

    return function


minimum_filter = _extreme_filter("minimum")
maximum_filter = _extreme_filter("maximum")


def _ranked(x: Array, given: _Settings, output: Any, **which: Any) -> Array:
    footprint, origins = _footprint(x, _with_one_window(given))
    found = run(filters.rank_filter, x, footprint, origins, **which, **_border(x, given, output))
    return delivered(found, output)


@normalized
def rank_filter(
    input: Operand,
    rank: Integer,
    size: Any = None,
    footprint: Data = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The element of that `rank`, from the least up, in a box of `size` or under `footprint`."""
    return _ranked(
        input, _Settings(size, footprint, None, mode, cval, origin, axes), output, rank=rank
    )


@normalized
def percentile_filter(
    input: Operand,
    percentile: Any,
    size: Any = None,
    footprint: Data = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The element at that `percentile`, in a box of `size` or under `footprint`."""
    given = _Settings(size, footprint, None, mode, cval, origin, axes)
    return _ranked(input, given, output, percentile=as_real(percentile, "percentile"))


@normalized
def median_filter(
    input: Operand,
    size: Any = None,
    footprint: Data = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """The middle element, or the greater of two, in a box of `size` or under `footprint`."""
    return _ranked(input, _Settings(size, footprint, None, mode, cval, origin, axes), output)


def _morphology(name: str, doc: str, composed: Callable[..., Array]) -> Callable[..., Array]:
    """`composed` takes the image, an erosion, a dilation, and the output for the last of those."""

    @called(name, doc)
    def function(
        input: Operand,
        size: Any = None,
        footprint: Data = None,
        structure: Operand | None = None,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
        *,
        axes: Axes = None,
    ) -> Array:
        given = _with_one_window(_Settings(size, footprint, structure, mode, cval, origin, axes))

        # Between its passes SciPy keeps a mask as bytes, which a structure takes past 0 and 1.
        as_bytes = input.dtype == dtypes.bool_ and structure is not None
        dtype = dtypes.uint8 if as_bytes else None

        def erode(x: Array, output: Any = None) -> Array:
            return _extreme("minimum", cast(x, dtype), given, output)

        def dilate(x: Array, output: Any = None) -> Array:
            return _extreme("maximum", cast(x, dtype), given, output, mirror=True)

        found = composed(input, erode, dilate, output)
        return delivered(cast(found, output_dtype(output, input)) if as_bytes else found, output)

    return function


def _less(first: Array, second: Array) -> Array:
    of_masks = dtypes.bool_ in (first.dtype, second.dtype)
    return as_mask(first) ^ as_mask(second) if of_masks else first - second


def _if_array(output: Any) -> Any:
    """For the functions in which SciPy takes no notice of a dtype."""
    return output if isinstance(output, Array | np.ndarray) else None


grey_erosion = _morphology(
    "grey_erosion",
    "The least under the footprint, less `structure`.",
    lambda x, erode, _, output: erode(x, output),
)
grey_dilation = _morphology(
    "grey_dilation",
    "The greatest under the mirrored footprint, plus `structure`.",
    lambda x, _, dilate, output: dilate(x, output),
)
grey_opening = _morphology(
    "grey_opening",
    "The dilation of the erosion.",
    lambda x, erode, dilate, output: dilate(erode(x), output),
)
grey_closing = _morphology(
    "grey_closing",
    "The erosion of the dilation.",
    lambda x, erode, dilate, output: erode(dilate(x), output),
)
morphological_gradient = _morphology(
    "morphological_gradient",
    "The dilation less the erosion.",
    lambda x, erode, dilate, output: dilate(x) - erode(x, _if_array(output)),
)
morphological_laplace = _morphology(
    "morphological_laplace",
    "The dilation plus the erosion, less twice the image.",
    lambda x, erode, dilate, output: dilate(x) + erode(x, _if_array(output)) - x - x,
)
white_tophat = _morphology(
    "white_tophat",
    "The image less its opening.",
    lambda x, erode, dilate, output: cast(
        _less(x, dilate(erode(x), output)), output_dtype(output, x)
    ),
)
black_tophat = _morphology(
    "black_tophat",
    "The closing less the image.",
    lambda x, erode, dilate, output: cast(
        _less(erode(dilate(x), output), x), output_dtype(output, x)
    ),
)
