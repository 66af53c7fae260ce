"""Conversions of operands that several chapters need."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire._core.array import Array, Axes
from tensorwire._core.checks import axis_of
from tensorwire._core.scalars import is_scalar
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


def as_scalar(x: Array) -> Array:
    """`x`; but if it has no axes, its value as a scalar, which shares storage with nothing."""
    return x if x.ndim or is_scalar(x) else x[()]


def is_fortran(x: Array, order: str | None) -> bool:
    """Whether `order` means Fortran's for `x`. "A" and "K" do if `x` is laid out so."""
    if order in ("A", "K"):
        flags = x.flags
        return flags.f_contiguous and not flags.c_contiguous
    return order == "F"


def laid_out(x: Array, order: str | None) -> Array:
    """A new result as it is, or a copy with its first axis fastest if `order` is "F"."""
    if order != "F" or x.flags.f_contiguous:
        return x
    return x.T.__copy__().T
