"""Binary morphology, labels and the distance transform of `scipy.ndimage`."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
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
    as_mask,
    as_vector,
    axes_in,
    cast,
)
from tensorwire._scipy.images import (
    coordinates_along,
    delivered,
    origins_of,
    output_dtype,
    placed,
)
from tensorwire._scipy.support import (
    as_real,
    count_of,
    per_axis,
    run,
    run_several,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.limits import Limit
from tensorwire_api.ops.scipy import regions
from tensorwire_api.schema.declare import Op

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "distance_transform_edt",
    "iterate_structure",
    "label",
]

__all__ += ["generate_binary_structure"]
STRUCTURE_AXES = Limit("axes of a generated structure", 16)


def generate_binary_structure(rank: int, connectivity: int) -> Any:
    """The neighbours that differ in at most `connectivity` coordinates, as a NumPy array."""
    with errors_of("generate_binary_structure"):
        STRUCTURE_AXES.check(rank := max(as_integer(rank), 0))
    differing = functools.reduce(np.add.outer, [np.int8([1, 0, 1])] * rank, np.int8(0))  # type: ignore[arg-type]
    return np.asarray(differing <= max(connectivity, 1))


def _mask(x: Array) -> Array:
    if x.dtype in dtypes.COMPLEX:
        raise errors.DTypeError("is not defined for {dtypes}", dtypes=x.dtype)
    return as_mask(x)


def _structure(x: Array, structure: Any, axes: Any = None) -> Array:
    if structure is None:
        structure = generate_binary_structure(len(axes_in(x, axes)), 1)
    return as_mask(beside(Array, [x, structure])[1])


def _morphed(
    op: Op,
    x: Array,
    structure: Any,
    origin: Any,
    axes: Any,
    iterations: int = 1,
    mask: Any = None,
    border_value: Any = 0,
) -> Array:
    structure, origins = placed(x, _structure(x, structure, axes), origin, axes)
    if not x.ndim:
        return _morphed(
            op,
            x[None],
            structure[None],
            0,
            None,
            iterations,
            None if mask is None else mask[None],
            border_value,
        ).reshape(())
    settings = {"iterations": iterations, "border_value": bool(border_value)}
    return run(
        op, _mask(x), structure, origins, mask=None if mask is None else _mask(mask), **settings
    )


def _one_step(op: Op, doc: str) -> Callable[..., Array]:
    @called(op.name.removeprefix("ndimage."), doc)
    def function(
        input: Operand,
        structure: Operand | None = None,
        iterations: Integer = 1,
        mask: Operand | None = None,
        output: Any = None,
        border_value: Any = 0,
        origin: Any = 0,
        brute_force: Any = False,
        *,
        axes: Axes = None,
    ) -> Array:
        return delivered(
            _morphed(op, input, structure, origin, axes, iterations, mask, border_value), output
        )

    return function


def _two_steps(name: str, doc: str, *ops: Op) -> Callable[..., Array]:
    @called(name, doc)
    def function(
        input: Operand,
        structure: Operand | None = None,
        iterations: Integer = 1,
        output: Any = None,
        origin: Any = 0,
        mask: Operand | None = None,
        border_value: Any = 0,
        brute_force: Any = False,
        *,
        axes: Axes = None,
    ) -> Array:
        for op in ops:
            input = _morphed(op, input, structure, origin, axes, iterations, mask, border_value)
        return delivered(input, output)

    return function


_ERODE, _DILATE = regions.binary_erosion, regions.binary_dilation
binary_erosion = _one_step(_ERODE, "True where all elements under `structure` are.")
binary_dilation = _one_step(_DILATE, "True where any element under the mirrored `structure` is.")
binary_opening = _two_steps("binary_opening", "The dilation of the erosion.", _ERODE, _DILATE)
binary_closing = _two_steps("binary_closing", "The erosion of the dilation.", _DILATE, _ERODE)


@normalized
def binary_propagation(
    input: Operand,
    structure: Operand | None = None,
    mask: Operand | None = None,
    output: Any = None,
    border_value: Any = 0,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """Dilates within `mask` until nothing changes."""
    return delivered(
        _morphed(_DILATE, input, structure, origin, axes, 0, mask, border_value), output
    )


@normalized
def binary_fill_holes(
    input: Operand,
    structure: Operand | None = None,
    output: Any = None,
    origin: Any = 0,
    *,
    axes: Axes = None,
) -> Array:
    """True but for the background that is connected to the border."""
    background = ~_mask(input)
    outside = _morphed(
        _DILATE, xp.zeros_like(background), structure, origin, axes, 0, background, 1
    )
    return delivered(~outside, output)


@normalized
def binary_hit_or_miss(
    input: Operand,
    structure1: Operand | None = None,
    structure2: Operand | None = None,
    output: Any = None,
    origin1: Any = 0,
    origin2: Any = None,
    *,
    axes: Axes = None,
) -> Array:
    """True where all elements under `structure1` are true, and all under `structure2` false."""
    hits = _structure(input, structure1, axes)
    misses, origin2 = (
        ~hits if structure2 is None else structure2,
        origin1 if origin2 is None else origin2,
    )
    found = _morphed(_ERODE, ~_mask(input), misses, origin2, axes, border_value=1)
    return delivered(found & _morphed(_ERODE, input, hits, origin1, axes), output)


@normalized
def iterate_structure(structure: Operand, iterations: Integer, origin: Any = None) -> Any:
    """The structure of which one dilation does what `iterations` of this one do."""
    if iterations < 2:
        return structure.copy()
    widths = [
        ((iterations - 1) * (n // 2), (iterations - 1) * ((n - 1) // 2)) for n in structure.shape
    ]
    grown = _morphed(_DILATE, xp.pad(_mask(structure), widths), structure, 0, None, iterations - 1)
    return (
        grown
        if origin is None
        else (grown, [iterations * n for n in origins_of(origin, grown.ndim)])
    )


@normalized
def label(input: Operand, structure: Operand | None = None, output: Any = None) -> Any:
    """Each element's connected region, counted from 1, and how many there are. This waits."""
    x = as_vector(_mask(input))
    labels, count = run_several(regions.label, x, _structure(x, structure if input.ndim else None))
    count, dtype = count_of(count), output_dtype(output, labels)
    most = (
        np.iinfo(dtype).max if dtype in dtypes.INTEGER else 1 if dtype == dtypes.bool_ else math.inf
    )
    if not isinstance(count, Array) and count > most:
        raise errors.IntegerOverflowError(
            "{value} is out of range for {dtype}", value=count, dtype=dtype
        )
    labels = delivered(cast(labels.reshape(input.shape), dtype), output)
    return count if labels is output else (labels, count)


@normalized
def distance_transform_edt(
    input: Operand,
    sampling: Any = None,
    return_distances: Any = True,
    return_indices: Any = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """The distance from each element to the nearest false one, and that one's coordinates."""
    asked = (return_distances, distances), (return_indices, indices)
    if not (return_distances or return_indices) or any(x is not None and not on for on, x in asked):
        raise errors.InvalidValueError(
            "set return_distances or return_indices, and each that has an output"
        )
    x = as_vector(as_mask(input))
    steps = [
        as_real(n, "sampling")
        for n in per_axis(1 if sampling is None else sampling, x.ndim, "sampling")
    ]
    nearest, found = run(regions.nearest_background, x, steps), []
    if return_distances:
        offsets = (nearest[axis] - coordinates_along(x, axis) for axis in range(x.ndim))
        squares = (xp.square(each * step) for each, step in zip(offsets, steps, strict=True))
        found.append(delivered(xp.sqrt(functools.reduce(operator.add, squares)), distances))
    if return_indices:
        found.append(delivered(nearest, indices))
    found = [each for each in found if each is not distances and each is not indices]
    return tuple(found) if len(found) == 2 else next(iter(found), None)
