"""Stride arithmetic for declarations whose results are views."""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire_api.schema.checks import require_broadcastable
from tensorwire_api.schema.spec import Ints, Tensor, View, c_strides


def with_length(shape: Ints, axis: int, length: int) -> Ints:
    """`shape` with another length on one axis, which is counted from the front."""
    return (*shape[:axis], length, *shape[axis + 1 :])


def select_axes(x: Tensor, axes: Sequence[int | None]) -> View:
    """A view with these axes of `x`, in this order. None is a new axis of length 1."""
    shape = tuple(1 if axis is None else x.shape[axis] for axis in axes)
    return x.view(shape, tuple(0 if axis is None else x.strides[axis] for axis in axes))


def broadcast_view(x: Tensor, shape: Ints) -> View:
    """A read-only view that repeats `x` to fill `shape`."""
    require_broadcastable(x.shape, shape)
    kept = (0 if length == 1 else step for length, step in zip(x.shape, x.strides, strict=True))
    return x.view(shape, (*[0] * (len(shape) - x.ndim), *kept), readonly=True)


def reshaped_view(x: Tensor, shape: Ints) -> View | None:
    """A view of the same elements, in C order, in `shape`; None if the strides allow none."""
    if x.contiguous:
        return x.view(shape, c_strides(shape, x.dtype.itemsize))
    # Merge neighbouring axes that step evenly into runs. Each new axis must lie inside one run.
    runs: list[tuple[int, int]] = []
    for length, step in zip(x.shape, x.strides, strict=True):
        if length == 1:
            continue
        if runs and runs[-1][1] == length * step:
            length *= runs.pop()[0]
        runs.append((length, step))
    strides = []
    left, step = 1, 0
    for length in reversed(shape):
        if left == 1 and length > 1:
            left, step = runs.pop()
        if left % length:
            return None
        strides.append(step)
        left, step = left // length, step * length
    return x.view(shape, tuple(reversed(strides)))
