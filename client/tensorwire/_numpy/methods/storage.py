"""The methods of an array that write files."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._session.extension import extends


@extends(Array)
class StorageMethods:
    """A part of `Array`."""
