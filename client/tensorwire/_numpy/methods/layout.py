"""The methods of an array that see its memory, or take and put elements."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class LayoutMethods:
    """A part of `Array`."""
