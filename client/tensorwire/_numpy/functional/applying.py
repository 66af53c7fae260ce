"""Calling a function on parts of an array. It gets arrays on the server."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import first_handle
from tensorwire._core.scalars import as_array
from tensorwire._numpy.normalize import Axes, Integer, Operand, is_numeric, normalized
from tensorwire._numpy.operands import as_mask, axis_in, packed
from tensorwire._ops import main as ops
from tensorwire_api import errors

__all__ = ["apply_along_axis", "apply_over_axes", "piecewise"]


@normalized
def apply_along_axis(
    func1d: Callable[..., Any], axis: Integer, arr: Operand, *args: Any, **kwargs: Any
) -> Any:
    """What `func1d` gives for each vector along `axis`. Its axes take the place of that one."""
    axis = axis_in(arr, axis)
    rows, results = ops.moveaxis(arr, axis, -1), None
    for index in np.ndindex(rows.shape[:-1]):
        given = func1d(rows[(*index, ...)], *args, **kwargs)
        if results is None and first_handle(given) is None and not is_numeric(np.asarray(given)):
            return _on_the_host(given, func1d, axis, rows, args, kwargs)
        found = asarray(given, device=arr.device)
        if results is None:
            results = ops.empty(rows.shape[:-1] + found.shape, dtype=found.dtype, device=arr.device)
        results[(*index, ...)] = found
    if results is None:
        raise errors.ShapeError("shape {shape} has no vectors along that axis", shape=arr.shape)
    own = range(arr.ndim - 1, results.ndim)
    return as_array(packed(ops.moveaxis(results, own, range(axis, axis + len(own)))))


def _on_the_host(
    first: Any, func1d: Callable[..., Any], axis: int, rows: Array, args: Any, kwargs: Any
) -> Any:
    """For results such as text, which no server can hold. NumPy puts them together."""
    indices = itertools.islice(np.ndindex(rows.shape[:-1]), 1, None)
    rest = (func1d(rows[(*index, ...)], *args, **kwargs) for index in indices)
    results, stand_in = itertools.chain([first], rest), np.broadcast_to(0, rows.shape)
    return np.apply_along_axis(lambda _: next(results), axis, np.moveaxis(stand_in, -1, axis))


@normalized
def apply_over_axes(func: Callable[..., Any], a: Operand, axes: Axes) -> Array:
    """`func(a, axis)` for each of `axes` in turn. An axis that it drops is kept, at length 1."""
    for axis in axes if isinstance(axes, tuple) else [axes]:
        axis = axis_in(a, axis)  # type: ignore[arg-type]
        found = asarray(func(a, axis), device=a.device)
        if a.ndim - found.ndim not in (0, 1):
            raise errors.ShapeError("func must keep the axes of its array, or drop just one")
        a = found if found.ndim == a.ndim else ops.expand_dims(found, axis)
    return a


@normalized
def piecewise(x: Operand, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    """Each function, or value, on the elements where its condition is true; and 0 elsewhere.

    One more function than there are conditions serves where none is true. Each function waits.
    """
    conditions = as_mask(asarray(condlist, device=x.device))
    conditions = conditions[None] if conditions.ndim < 1 + bool(x.ndim) else conditions
    masks = [*conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~ops.any(conditions, axis=0))
    if len(funclist) != len(masks):
        raise errors.InvalidValueError("needs a function for each condition, and at most one more")
    result = as_array(ops.zeros_like(x))
    for mask, function in zip(masks, funclist, strict=True):
        if not callable(function):
            result[mask] = function
        elif (chosen := x[mask]).size:
            result[mask] = function(chosen, *args, **kw)
    return result
