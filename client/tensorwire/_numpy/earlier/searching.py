"""Finding the elements that are not zero."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._numpy.earlier.manipulation import ravel
from tensorwire._numpy.operands import as_vector
from tensorwire._ops import main as ops

__all__ = ["argwhere", "flatnonzero", "where"]

F = TypeVar("F", bound=Callable[..., Any])


def _or_nonzero(function: F) -> F:
    """Also take a condition alone, as NumPy does."""

    @functools.wraps(function)
    def either(*values: Any, **named: Any) -> Any:
        return (ops.nonzero if len(values) == 1 and not named else function)(*values, **named)

    return either  # type: ignore[return-value]


where = _or_nonzero(ops.where)


def flatnonzero(a: ArrayLike) -> Array:
    """The indices, in the flattened `a`, of the elements that are not zero. This waits."""
    return ops.nonzero(ravel(a))[0]


def argwhere(a: ArrayLike) -> Array:
    """A row of indices for each element that is not zero. This waits."""
    x = asarray(a)
    return ops.stack(ops.nonzero(as_vector(x)), axis=1)[:, : x.ndim]
