"""The methods of an array that reduce with a ufunc."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class ArithmeticMethods:
    """A part of `Array`."""
