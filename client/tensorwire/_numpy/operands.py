"""Conversions of operands that several chapters need."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire._core.array import Array, Axes
from tensorwire._core.checks import axis_of
from tensorwire_api import dtypes


def as_inexact(x: Array) -> Array:
    """`x` if it is floating-point or complex, and otherwise a float64 copy."""
    return x if x.dtype in dtypes.INEXACT else x.astype(dtypes.float64)


def as_double(x: Array) -> Array:
    """`x` as float64, or as complex128 if it is complex."""
    return x.astype(dtypes.promote(x.dtype, dtypes.float64), copy=False)


def axes_of(x: Array, axis: Axes, op: str) -> list[int]:
    """The axes that `axis` names, counted from the front. None names them all."""
    given = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    return [axis_of(x, each, op) for each in given]


def as_vector(x: Array) -> Array:
    """`x` with at least one axis."""
    return x if x.ndim else x[None]


def as_matrix(x: Array) -> Array:
    """`x` with at least two axes. A vector becomes a row."""
    return x if x.ndim > 1 else as_vector(x)[None]
