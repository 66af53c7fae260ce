"""An array as text, in NumPy's layout. Only the elements that are shown are downloaded."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tensorwire._session import recording
from tensorwire_api import dtypes, errors

if TYPE_CHECKING:
    from tensorwire._core.array import Array

_PREFIX = "Array("
_MOST_EDGES = 200_000  # an array of many short axes is all edges


def _edges(x: Array, count: int) -> NDArray[Any] | None:
    """Both ends of each long axis, around one element that NumPy will print as dots."""
    kept = [
        [*range(count + 1), *range(length - count, length)] if length > 2 * count else range(length)
        for length in x.shape
    ]
    return x._gather(np.ix_(*kept)) if math.prod(map(len, kept)) <= _MOST_EDGES else None


def _values(x: Array, **layout: Any) -> str:
    options = np.get_printoptions()
    if x.ndim and x.size > options["threshold"]:
        host, layout["threshold"] = _edges(x, options["edgeitems"]), 0
    else:
        host = x.numpy()
    if host is None:
        return "[...]"
    if host.dtype == dtypes.bfloat16:  # which NumPy would not line up
        host = host.astype(dtypes.float32)
    return np.array2string(host, **layout) if host.ndim or "prefix" in layout else str(host)


def as_traced(x: Array) -> str:
    """What stands for an array while a function is traced, and no value can be read."""
    return f"{_PREFIX}<traced>, shape={x.shape}, dtype={x.dtype}, device={x.device.name!r})"


def as_repr(x: Array, device: str) -> str:
    """The values, dtype and device; or, in place of values that cannot be read, the reason."""
    if recording.current():
        return as_traced(x)
    shape_is_plain = 0 < x.size <= np.get_printoptions()["threshold"]
    try:
        values = _values(x, separator=", ", prefix=_PREFIX)
    except errors.Error as error:
        values, shape_is_plain = f"<{type(error).__name__}: {error}>", False
    shape = "" if shape_is_plain else f"shape={x.shape}, "
    return f"{_PREFIX}{values}, {shape}dtype={x.dtype}, device={device!r})"


def as_str(x: Array) -> str:
    """The values alone, as `print` shows a NumPy array."""
    try:
        return as_traced(x) if recording.current() else _values(x)
    except errors.Error:
        return repr(x)
