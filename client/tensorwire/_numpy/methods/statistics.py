"""The methods of an array that average, round and clip."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class StatisticsMethods:
    """A part of `Array`."""
