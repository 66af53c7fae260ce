"""The methods of an array that change its shape."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class ShapesMethods:
    """A part of `Array`."""
