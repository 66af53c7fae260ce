"""Kernels that rearrange elements into new memory."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import manipulation
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel, measure


@kernel(manipulation.reshape)
def reshape(
    xp: Namespace, x: NDArray, /, shape: Ints, *, copy: bool | None, result: Tensor
) -> NDArray:
    return x.copy(order="C").reshape(result.shape)


@kernel(manipulation.concat)
def concat(
    xp: Namespace, arrays: tuple[NDArray, ...], /, *, axis: int | None, result: Tensor
) -> NDArray:
    # Part by part, since NumPy cannot promote bfloat16, and would flatten a copy of each part.
    joined, start = xp.empty(result.shape, result.dtype), 0
    along = joined.swapaxes(0, axis or 0)
    for x in arrays:
        if axis is None:
            joined[start : start + x.size].reshape(x.shape)[...] = x
            start += x.size
        else:
            along[start : start + x.shape[axis]] = x.swapaxes(0, axis)
            start += x.shape[axis]
    return joined


@kernel(manipulation.stack)
def stack(xp: Namespace, arrays: tuple[NDArray, ...], /, *, axis: int, result: Tensor) -> NDArray:
    stacked = xp.empty(result.shape, result.dtype)
    along = xp.moveaxis(stacked, axis, 0)
    for place, x in enumerate(arrays):
        along[place, ...] = x
    return stacked


def _exact_sum(counts: NDArray) -> int:
    """The sum of non-negative integers, in halves so that 64 bits cannot overflow."""
    counts = counts.astype(dtypes.uint64)
    return (int((counts >> 32).sum()) << 32) + int((counts & 0xFFFFFFFF).sum())


@measure(manipulation.repeat)
def repeat_shape(xp: Namespace, x: NDArray, repeats: NDArray, /, *, axis: int | None) -> list[Ints]:
    shape = [x.size] if axis is None else list(x.shape)
    if repeats.size:
        require_at_least(0, repeats=int(repeats.min()))
    shape[axis or 0] = _exact_sum(repeats) * (shape[axis or 0] if repeats.size == 1 else 1)
    return [tuple(shape)]


@kernel(manipulation.repeat)
def repeat(xp: Namespace, x: NDArray, repeats: Any, /, *, axis: int | None) -> NDArray:
    if not isinstance(repeats, int):
        repeats = repeats.item() if repeats.size == 1 else repeats.astype(dtypes.int64)
    return xp.repeat(x, repeats, axis=axis)


@kernel(manipulation.roll)
def roll(xp: Namespace, x: NDArray, /, shift: Ints, axis: Ints | None) -> NDArray:
    if axis is None:
        return xp.roll(x.reshape(-1), sum(shift) % x.size, 0).reshape(x.shape)
    # An axis at a time: for n axes at once, NumPy makes 2**n copies from Python.
    for along, places in manipulation.net_shifts(Tensor(x.shape, x.dtype), shift, axis).items():
        x = xp.roll(x, places, along)
    return x


@kernel(manipulation.tile)
def tile(xp: Namespace, x: NDArray, repetitions: Ints, /, *, result: Tensor) -> NDArray:
    # One broadcast copy, with each axis split into which tile and where in it. Axes of length 1
    # are left out, to stay within the dimensions that an array can have.
    split, source = [], []
    for count, length in manipulation.tiling(x.shape, repetitions):
        for whole, given in (count, 1), (length, length):
            if whole > 1:
                split.append(whole)
                source.append(given)
    tiled = xp.empty(result.shape, result.dtype)
    tiled.reshape(split)[...] = x.reshape(source)
    return tiled
