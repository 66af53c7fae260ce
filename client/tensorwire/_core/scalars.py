"""Scalars: the 0-d arrays that stand where NumPy has a `numpy.float64` or its like.

A 0-d result is a scalar for as long as nothing else can reach its storage. A view, a name or a
synced copy makes it an array, and so does asking for one, as `zeros(())` does.
"""

from __future__ import annotations

from tensorwire._core.handle import H, Handle


def is_scalar(x: Handle) -> bool:
    """Whether `x` is a value, which `+=` replaces, and not an array, which it changes."""
    return x._named is None and not x._spec.shape


def as_array(x: H) -> H:
    """`x`, a new result, marked so that it is an array even if it has no axes."""
    if not x._spec.shape:
        x._name_cell()
    return x
