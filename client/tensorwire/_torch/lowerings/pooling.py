"""Max pooling in two and three dimensions. PyTorch turns one dimension into two itself."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._ops import main as xp
from tensorwire._torch.axes import padded, per_axis, window_count
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import expect, lowers
from tensorwire_api.ops import layouts


def _greatest(
    windows: Array, places: Array, axes: tuple[int, ...], beyond: int
) -> tuple[Array, ...]:
    """Each window's greatest element, and the first place that has it."""
    best = xp.max(windows, axis=axes, keepdims=True)
    is_best = (windows == best) | xp.isnan(windows)
    return xp.squeeze(best, axes), xp.min(xp.where(is_best, places, beyond), axis=axes)


def _require_images(x: Array, rank: int) -> None:
    expect(x.ndim in (rank + 1, rank + 2) and all(x.shape[-rank - 1 :]) and x.dtype.kind != "c")


@on_server
def _max_pool(x: Array, rank: int, settings: list[Any], ceil_mode: bool) -> tuple[Array, ...]:
    _require_images(x, rank)
    sizes, steps, margins, gaps = (per_axis(each or settings[0], rank) for each in settings)
    image = x.shape[-rank:]
    axes = [*zip(image, sizes, steps, margins, gaps, strict=True)]
    counts = [window_count(*each, ceil_mode) for each in axes]
    around = [
        (margin, (count - 1) * step + (size - 1) * gap + 1 - length - margin)
        for count, (length, size, step, margin, gap) in zip(counts, axes, strict=True)
    ]

    def windows(x: Array, fill: Any) -> Array:
        """By (*leading, *tap, *window), so that the last axes are long."""
        x = xp.copy(padded(x, around, fill))
        own, first = x.strides[-rank:], x.ndim - rank
        strides = (*x.strides[:first], *map(operator.mul, own * 2, gaps + steps))
        return x._run(layouts.as_strided, (*x.shape[:first], *sizes, *counts), strides)

    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -math.inf
    places = xp.reshape(xp.arange(beyond := math.prod(image), device=x.device), image)
    taps = tuple(range(-2 * rank, -rank))
    return _greatest(windows(x, lowest), windows(places, beyond), taps, beyond)


@on_server
def _adaptive_max_pool(x: Array, counts: list[int]) -> tuple[Array, ...]:
    _require_images(x, rank := len(counts))
    image, places = x.shape[-rank:], np.zeros((), np.int64)
    for length, count in zip(image, counts, strict=True):
        starts, ends = (
            np.arange(count) * length // count,
            -(np.arange(1, count + 1) * -length // count),
        )
        # Short windows repeat their last element.
        own = np.minimum(
            starts[:, None] + np.arange(max(ends - starts, default=1)), ends[:, None] - 1
        )
        places = places[..., None, None] * length + own
    indices = asarray(places, device=x.device)
    windows = xp.reshape(x, (*x.shape[:-rank], math.prod(image)))[..., indices]
    return _greatest(windows, indices, tuple(range(1 - 2 * rank, 0, 2)), math.prod(image))


def _unpooled(grad: Array, shape: tuple[int, ...], indices: Array, rank: int) -> Array:
    result = xp.zeros(math.prod(shape), dtype=grad.dtype, device=grad.device)
    starts = xp.arange(0, result.size, math.prod(shape[-rank:]), device=grad.device)
    places = indices + xp.reshape(starts, (*shape[:-rank], *[1] * rank))
    # With one axis, NumPy scatters several times as fast.
    xp.scatter_add(result, xp.reshape(places, -1), xp.reshape(grad, -1))
    return xp.reshape(result, shape)


def _lower(rank: int) -> None:
    @lowers(f"max_pool{rank}d_with_indices", widen=True, like=0)
    def forward(x: Array, *settings: Any) -> tuple[Array, ...]:
        return _max_pool(x, rank, [*settings[:4]], settings[4])

    @lowers(f"adaptive_max_pool{rank}d", widen=True, like=0)
    def adaptive(x: Array, counts: list[int]) -> tuple[Array, ...]:
        expect(len(counts) == rank and min(counts) >= 0)
        return _adaptive_max_pool(x, counts)

    @lowers(f"max_pool{rank}d_with_indices_backward", f"adaptive_max_pool{rank}d_backward", like=1)
    def backward(grad: Array, x: Array, *settings: Any) -> Array:
        return _unpooled(grad, x.shape, settings[-1], rank)


_lower(2)
_lower(3)
