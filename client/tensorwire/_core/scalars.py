"""Scalars: the 0-d arrays that stand where NumPy has a `numpy.float64` or its like.

A 0-d result is a scalar while nothing else can reach its storage. A name makes it an array, and so
does a view or a synced copy for as long as that lives. One that was asked for, as by `zeros(())`,
is always an array.
"""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any

from tensorwire._core.handle import H, Handle


class _ArraysCell(list[bool]):
    """The cell of a 0-d array that was asked for."""


def _holders(x: Any) -> int:
    """A count that grows with the views of `x`, since each holds the same cell."""
    return sys.getrefcount(x._named)


_ALONE = _holders(SimpleNamespace(_named=[]))


def is_shared(x: Handle) -> bool:
    """Whether a name, a view or a synced copy reaches the storage of `x` too."""
    return x._named is not None and (x._named[0] or _holders(x) > _ALONE)


def is_scalar(x: Handle) -> bool:
    """Whether `x` is a value, which `+=` replaces, and not an array, which it changes."""
    if x._spec.shape or x._base is not None:
        return False
    return x._named is None or (type(x._named) is list and not is_shared(x))


def as_array(x: H) -> H:
    """`x`, a new result, marked so that it is an array even if it has no axes."""
    if is_scalar(x):
        x._named = _ArraysCell([False])
    return x


def like(x: Handle, result: H) -> H:
    """A new result that is a scalar only if `x` is, as a copy or a cast of `x` is."""
    return result if x._spec.shape or is_scalar(x) else as_array(result)
