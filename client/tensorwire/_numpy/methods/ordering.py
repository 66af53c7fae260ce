"""The methods of an array that sort and search."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class OrderingMethods:
    """A part of `Array`."""
