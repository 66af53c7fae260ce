"""Indexing by integer scalars, which select a view just as Python's ints do, with no wait."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorwire._core.dispatch import call
from tensorwire._core.handle import Handle
from tensorwire._core.scalars import is_scalar
from tensorwire_api import dtypes
from tensorwire_api.ops import indexing
from tensorwire_api.schema.declare import Op

_BASIC = (int, slice, type(None), type(...))


def is_position(item: Any) -> bool:
    """Whether an item of an index is an integer scalar on the server."""
    return isinstance(item, Handle) and is_scalar(item) and item._spec.dtype in dtypes.INTEGER


def selects_view(ndim: int, items: Sequence[Any]) -> bool:
    """Whether an index has positions, and with ints in their place would give a view."""
    if not any(map(is_position, items)):
        return False
    rest = [item for item in items if not is_position(item)]
    if not all(type(item) in _BASIC or isinstance(item, np.integer) for item in rest):
        return False
    return len(items) != ndim or any(type(item) in _BASIC[1:] for item in rest)


def at_positions(
    kind: type[Handle],
    op: Op,
    x: Any,
    items: Sequence[Any],
    *value: Any,
    chosen: Callable[[Any], bool] = is_position,
) -> Any:
    """Get or set `x[items]`, by first taking the view at each of the `chosen` items."""
    example = tuple(0 if chosen(item) else item for item in items)
    used = sum(item is not None and item is not Ellipsis for item in items)
    if used > x.ndim or sum(item is Ellipsis for item in items) > 1:
        return call(kind, op, (x, example, *value))  # which raises what such an index would
    axis, rest, skipped = 0, [], x.ndim - used
    for item in items:
        if chosen(item):
            x = call(kind, indexing.view_at, (x, item, axis))
        else:
            rest.append(item)
            axis += skipped if item is Ellipsis else item is not None
    if op is indexing.getitem and x.ndim and not rest:
        return x
    return call(kind, op, (x, tuple(rest), *value))
