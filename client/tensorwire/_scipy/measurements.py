"""The measurements of `scipy.ndimage`, over all labelled elements, one label, or each of several.

Where SciPy gives a list with an item for each label, these give an array with a row for each.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.reads import read
from tensorwire._numpy.normalize import (
    Integer,
    Operand,
    called,
    normalized,
)
from tensorwire._numpy.operands import (
    as_double,
    as_scalar,
    as_vector,
    cast,
    unraveled,
)
from tensorwire._scipy.images import (
    coordinates_along,
)
from tensorwire._scipy.support import (
    as_real,
    run,
    with_callback,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import regions
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.declare import Op

__all__ = [
    "center_of_mass",
    "extrema",
    "find_objects",
    "histogram",
    "labeled_comprehension",
    "maximum",
    "maximum_position",
    "mean",
    "median",
    "minimum",
    "minimum_position",
    "standard_deviation",
    "sum",
    "sum_labels",
    "variance",
]


class _Regions:
    """An image, its labels, and the labels that are asked about."""

    def __init__(self, x: Array, labels: Array | None, index: Array | None) -> None:
        self.several = labels is not None and index is not None and index.ndim > 0
        if labels is None:
            labels = xp.ones((), bool, device=x.device)
        elif not self.several:
            labels = labels > 0 if index is None else labels == index
        self.x, self.labels = xp.broadcast_arrays(x, labels)
        self.index: Any = index if self.several else xp.ones((), bool, device=x.device)

    def measured(self, op: Op, x: Array | None = None) -> Array:
        values = self.x if x is None else xp.broadcast_to(x, self.x.shape)
        return run(op, values, self.labels, self.index)

    def total(self, x: Array) -> Array:
        if self.several:
            return self.measured(regions.sum_labels, x)
        return xp.where(self.labels, x, x.dtype.type(0)).sum()

    def extreme(self, op: Op, x: Array | None = None) -> tuple[Array, Array]:
        """The least or greatest value of each region, and its flat position."""
        values = self.x if x is None else xp.broadcast_to(x, self.x.shape)
        if not values.size:
            raise errors.ShapeError("shape {shape} has no element to measure", shape=values.shape)
        places = self.measured(op, values)
        found = (
            values[unraveled(first := xp.maximum(places, 0), values.shape)]
            if values.ndim
            else values
        )
        return as_scalar(xp.where(places < 0, values.dtype.type(0), found)), first

    def with_nan(self, value: Array) -> Array:
        """Over one region NaN spreads, as in NumPy's reductions."""
        if self.several or self.x.dtype not in dtypes.FLOAT:
            return value
        return xp.where((xp.isnan(self.x) & self.labels).any(), np.nan, value)

    def points(self, coordinates: Sequence[Array]) -> Any:
        return (
            xp.stack(coordinates, -1).reshape(-1, len(coordinates))
            if self.several
            else (*coordinates,)
        )


def _measurement(name: str, doc: str, measure: Callable[[_Regions], Any]) -> Callable[..., Any]:
    @called(name, doc)
    def function(
        input: Operand, labels: Operand | None = None, index: Operand | None = None
    ) -> Any:
        return measure(_Regions(input, labels, index))

    return function


def _mean(of: _Regions) -> Array:
    return of.measured(regions.mean) if of.several else of.total(as_double(of.x)) / of.labels.sum()


def _variance(of: _Regions) -> Array:
    if of.x.dtype in dtypes.COMPLEX and not of.several:
        return cast(of.total(abs(of.x - _mean(of)) ** 2) / of.labels.sum(), dtypes.complex128)
    return of.measured(regions.variance)


def _extrema(of: _Regions, *ops: Op) -> tuple[Any, ...]:
    values, places = zip(*map(of.extreme, ops), strict=True)
    return *map(of.with_nan, values), *(of.points(unraveled(x, of.x.shape)) for x in places)


def _centre(of: _Regions) -> Any:
    x = as_double(of.x)
    mass = of.total(x)
    return of.points([of.total(x * coordinates_along(x, axis)) / mass for axis in range(x.ndim)])


_LEAST, _GREATEST = regions.minimum_position, regions.maximum_position
sum_labels = _measurement("sum_labels", "The sum of each region.", lambda of: of.total(of.x))
sum = sum_labels
mean = _measurement("mean", "The mean of each region.", _mean)
variance = _measurement("variance", "The variance of each region.", _variance)
standard_deviation = _measurement(
    "standard_deviation", "The root of `variance`.", lambda of: xp.sqrt(_variance(of))
)
median = _measurement(
    "median", "The median of each region.", lambda of: of.with_nan(of.measured(regions.median))
)
minimum = _measurement(
    "minimum", "The least value of each region.", lambda of: of.with_nan(of.extreme(_LEAST)[0])
)
maximum = _measurement(
    "maximum", "The greatest value of each region.", lambda of: of.extreme(_GREATEST)[0]
)
minimum_position = _measurement(
    "minimum_position",
    "Where each region first has its least value.",
    lambda of: _extrema(of, _LEAST)[1],
)
maximum_position = _measurement(
    "maximum_position",
    "Where each region first has its greatest value.",
    lambda of: _extrema(of, _GREATEST)[1],
)
extrema = _measurement(
    "extrema",
    "The least and greatest values of each region, and their positions.",
    lambda of: _extrema(of, _LEAST, _GREATEST),
)
center_of_mass = _measurement(
    "center_of_mass", "The mean coordinates of each region, weighted by its values.", _centre
)
labeled_comprehension = with_callback("labeled_comprehension")


@normalized
def histogram(
    input: Operand,
    min: Any,
    max: Any,
    bins: Integer,
    labels: Operand | None = None,
    index: Operand | None = None,
) -> Array:
    """How many values of each region lie in each of `bins` equal bins from `min` to `max`."""
    of = _Regions(input, labels, index)
    require_at_least(1, bins=bins)
    edges = xp.linspace(as_real(min, "min"), as_real(max, "max"), bins + 1, device=input.device)
    places = xp.searchsorted(edges, of.x, side="right") - 1 - (of.x == edges[-1])
    wanted = xp.sort(as_vector(of.index), axis=None)
    rows = xp.searchsorted(wanted, of.labels)
    counted = (
        (xp.searchsorted(wanted, of.labels, side="right") > rows) & (places >= 0) & (places < bins)
    )
    cells = xp.searchsorted(wanted, of.index)[..., None] * bins + xp.arange(
        bins, device=input.device
    )
    return run(
        regions.sum_labels, counted, xp.where(counted, rows * bins + places, 0), cells
    ).astype(dtypes.int64)


@normalized
def find_objects(input: Operand, max_label: Integer = 0) -> list[tuple[slice, ...] | None]:
    """For each label from 1, the slices of the least box around it, or None. This waits."""
    if input.dtype in dtypes.INEXACT:
        raise errors.DTypeError("labels must be integers, not {dtype}", dtype=input.dtype)
    count = max_label if max_label > 0 else builtins.max(int(input.max()), 0)
    of = _Regions(input, input, xp.arange(1, count + 1, device=input.device))
    places = [coordinates_along(input, axis) for axis in range(input.ndim)]
    ends = [of.extreme(op, each)[0] for op in (_LEAST, _GREATEST) for each in places]
    present, *corners = (each.tolist() for each in read(of.measured(_LEAST) >= 0, *ends))
    starts, stops = corners[: input.ndim], corners[input.ndim :]
    return [
        tuple(slice(start[n], stop[n] + 1) for start, stop in zip(starts, stops, strict=True))
        if here
        else None
        for n, here in enumerate(present)
    ]
