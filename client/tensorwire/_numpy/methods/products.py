"""The methods of an array that multiply matrices."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class ProductsMethods:
    """A part of `Array`."""
