"""Moving elements about."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Operand, normalized
from tensorwire_api import errors

__all__ = ["flipud"]


@normalized
def flipud(m: Operand) -> Array:
    """A view with the first axis reversed."""
    if not m.ndim:
        raise errors.ShapeError("needs at least one axis")
    return m[::-1]
