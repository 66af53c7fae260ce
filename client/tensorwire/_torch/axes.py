"""PyTorch's conventions for dimensions and indices, which lowerings share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.registry import expect
from tensorwire_api import dtypes
from tensorwire_api.ops import indexing
from tensorwire_api.schema.spec import Ints


def axis_of(x: Array, dim: int) -> int:
    """A dimension, counted from the first. A 0-d tensor acts as if it had one."""
    rank = max(x.ndim, 1)
    expect(-rank <= dim < rank)
    return dim % rank


def axes_of(x: Array, dims: Sequence[int] | int | None) -> Ints:
    """The axes of a reduction. Giving none means all."""
    dims = [dims] if isinstance(dims, int) else dims
    axes = tuple([axis_of(x, dim) for dim in dims or range(x.ndim)])
    expect(len(set(axes)) == len(axes))
    return axes if x.ndim else ()


def along(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a lowering whose first operand may be 0-d: it gets vectors in place of 0-d arrays."""

    @functools.wraps(function)
    def run(x: Array, *others: Any) -> Any:
        if x.ndim:
            return function(x, *others)
        results = function(*map(as_vector, (x, *others)))
        if isinstance(results, tuple):
            return tuple(xp.reshape(each, ()) for each in results)
        return xp.reshape(results, ())

    return run


def as_vector(x: Any) -> Any:
    """`x`, with one axis if it is a 0-d array."""
    return xp.reshape(x, 1) if isinstance(x, Array) and not x.ndim else x


def on_axis(vector: Array, axis: int, rank: int) -> Array:
    """A vector that broadcasts along one axis of that many."""
    return xp.reshape(vector, (vector.size, *[1] * (rank - axis - 1)))


def positions(x: Array, axis: int) -> Array:
    """Each element's index along an axis, in a shape that broadcasts."""
    return on_axis(xp.arange(x.shape[axis], device=x.device), axis, x.ndim)


def checked(indices: Array, length: int) -> Array:
    """Indices for the ops in which PyTorch takes a negative one for an error."""
    expect(indices.dtype in (dtypes.int32, dtypes.int64) and (length or not indices.size))
    return indices._run(indexing.check_indices, length)


def padded(x: Array, margins: Sequence[tuple[int, int]], value: Any = 0) -> Array:
    """`x` with margins before and after its last axes. A negative one cuts."""
    if not any(before or after for before, after in margins):
        return x
    last = x.shape[x.ndim - len(margins) :]
    lengths = [before + n + after for n, (before, after) in zip(last, margins, strict=True)]
    expect(min(lengths) >= 0)
    source, target = [], []
    for length, (before, after) in zip(last, margins, strict=True):
        kept = max(length + min(before, 0) + min(after, 0), 0)
        source.append(slice(max(-before, 0), max(-before, 0) + kept))
        target.append(slice(max(before, 0), max(before, 0) + kept))
    shape = (*x.shape[: x.ndim - len(margins)], *lengths)
    result = xp.full(shape, value, dtype=x.dtype, device=x.device)
    result[(..., *target)] = x[(..., *source)]
    return result


def per_axis(setting: Sequence[int] | int, rank: int) -> Ints:
    """A setting of a window, of which one value may stand for every axis."""
    values = (setting,) if isinstance(setting, int) else tuple(setting)
    expect(len(values) in (1, rank))
    return values * (rank // len(values))


def window_count(length: int, size: int, step: int, margin: int, gap: int, ceil_mode: bool) -> int:
    """How many windows a pooling has along one axis."""
    span = (size - 1) * gap + 1
    expect(min(size, step, gap) > 0 and 0 <= margin <= size // 2)
    count = (length + 2 * margin - span + (step - 1) * ceil_mode) // step + 1
    count -= ceil_mode and (count - 1) * step >= length + margin  # none starts in the margin
    expect(count > 0)
    return count


def provided(is_valid: Array, cause: str, result: Array) -> Array:
    """`result`, which holds an error unless all are valid. Nothing waits for that."""
    zero = xp.where(xp.all(is_valid), 0, -1)._run(indexing.check_indices, 1, cause)
    return xp.where(zero == 0, result, xp.zeros_like(result))
