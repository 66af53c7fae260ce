"""Average pooling, interpolation, and padding by reflection or repetition.

Each is linear and works on one axis at a time: an output is a weighted sum of a few inputs. So each
is only a *table* of those places and weights, and its backward form is the transposed table.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._ops import main as xp
from tensorwire._torch.axes import per_axis, window_count
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import LackingError, expect, lowers

#: Places and weights, both by (output, tap).
Table: TypeAlias = tuple[NDArray[Any], NDArray[Any]]
#: For one axis, a function that makes a table, and its arguments. The first is the input's length.
Recipe: TypeAlias = tuple[Any, ...]


def _means(starts: NDArray[Any], ends: NDArray[Any], divisors: Any) -> Table:
    places = starts[:, None] + np.arange(max(ends - starts, default=1))
    return np.minimum(places, ends[:, None] - 1), (places < ends[:, None]) / np.c_[divisors]


def _average(length: int, size: int, step: int, margin: int, ceil: bool, counted: str) -> Table:
    starts = np.arange(window_count(length, size, step, margin, 1, ceil)) * step - margin
    ends = np.minimum(starts + size, length + margin)
    inside = np.maximum(starts, 0), np.minimum(ends, length)
    divisors = {"all": ends - starts, "inside": inside[1] - inside[0], "none": 1}
    return _means(*inside, divisors[counted])


def _adaptive(length: int, count: int) -> Table:
    starts, ends = np.arange(count) * length // count, -(np.arange(1, count + 1) * -length // count)
    return _means(starts, ends, ends - starts)


def _picks(places: NDArray[Any]) -> Table:
    return places[:, None], np.ones((len(places), 1))


def _reflected(length: int, before: int, after: int) -> Table:
    expect(max(before, after) < length and before + length + after > 0)
    return _picks(length - 1 - abs(length - 1 - abs(np.arange(-before, length + after))))


def _replicated(length: int, before: int, after: int) -> Table:
    expect(before + length + after > 0)
    return _picks(np.arange(-before, length + after).clip(0, length - 1))


def _nearest(length: int, count: int, scale: Any, centre: float) -> Table:
    ratio = np.float32(1 / scale) if scale else np.float32(length) / np.float32(count)
    if not centre and count in (length, 2 * length):  # where PyTorch ignores the scale
        ratio = np.float32(length / count)
    places = (np.arange(count, dtype=np.float32) + np.float32(centre)) * ratio
    return _picks(np.minimum(places.astype(np.int64), length - 1))


def _sources(length: int, count: int, scale: Any, corners: bool) -> NDArray[Any]:
    if corners:
        return np.arange(count) * (length - 1) / max(count - 1, 1)
    return (np.arange(count) + 0.5) * (1 / scale if scale else length / count) - 0.5


def _linear(length: int, count: int, scale: Any, corners: bool) -> Table:
    if count == length:
        return _picks(np.arange(length))
    sources = _sources(length, count, scale, corners).clip(0, length - 1)[:, None]
    places = np.floor(sources) + np.arange(2)
    return places.clip(0, length - 1).astype(np.int64), 1 - abs(places - sources)


def _cubic_weight(gap: NDArray[Any], a: float) -> NDArray[Any]:
    near, far = ((a + 2) * gap - (a + 3)) * gap * gap + 1, a * (((gap - 5) * gap + 8) * gap - 4)
    return np.where(gap <= 1, near, far * (gap < 2))


def _cubic(length: int, count: int, scale: Any, corners: bool) -> Table:
    sources = _sources(length, count, scale, corners)[:, None]
    places = np.floor(sources) + np.arange(-1, 3)
    return places.clip(0, length - 1).astype(np.int64), _cubic_weight(abs(places - sources), -0.75)


def _transposed(table: Table, length: int) -> Table:
    outputs, taps = np.nonzero(table[1])
    order = np.argsort(table[0][outputs, taps], kind="stable")
    outputs, taps = outputs[order], taps[order]
    inputs = table[0][outputs, taps]
    ranks = np.arange(len(inputs)) - np.searchsorted(inputs, inputs)
    places = np.zeros((length, ranks.max(initial=0) + 1), np.int64)
    weights = np.zeros(places.shape)
    places[inputs, ranks], weights[inputs, ranks] = outputs, table[1][outputs, taps]
    return places, weights


@on_server
def _resample(x: Array, recipes: Sequence[Recipe], backward: bool, divisor: int = 1) -> Array:
    rank = len(recipes)
    expect(x.ndim in (rank + 1, rank + 2) and all(each[1] for each in recipes))
    for axis, (make, length, *settings) in enumerate(recipes, x.ndim - rank):
        table = make(length, *settings)
        places, weights = _transposed(table, length) if backward else table
        if places.shape[1] == 1 and (weights == 1).all():
            x = xp.take(x, asarray(places[:, 0], device=x.device), axis=axis)
            continue
        if x.dtype.kind not in "fc":
            raise LackingError
        taken = xp.take(x, asarray(places.T, device=x.device), axis=axis)
        shaped = weights.T[(..., *[None] * (x.ndim - axis - 1))]
        factors = asarray(shaped, dtype=x.dtype, device=x.device)
        # A tap that only fills the table must not spread an infinity.
        x = xp.sum(xp.where(factors == 0, 0, taken * factors), axis=axis)
    return x if divisor == 1 else x / divisor


def _lower(name: str, recipes: Callable[..., list[Recipe]]) -> None:
    """`recipes` takes the input's shape and the op's settings."""

    @lowers(name, widen=True, like=0)
    def forward(x: Array, *settings: Any) -> Array:
        return _resample(x, recipes(x.shape, *settings), False)

    @lowers(f"{name}_backward", widen=True, like=0)
    def backward(grad: Array, *given: Any) -> Array:
        if "upsample" in name:
            counts, shape, *settings = given
            return _resample(grad, recipes(shape, counts, *settings), True)
        x, *settings = given
        counts = [grad.shape[-int(name[-2]) :]] if "adaptive" in name else []
        return _resample(grad, recipes(x.shape, *counts, *settings), True)


def _lower_padding(name: str, rank: int, table: Callable[..., Table]) -> None:
    def recipes(shape: Any, pad: list[int]) -> list[Recipe]:
        axes = zip(shape[-rank:], pad[-2::-2], pad[::-2], strict=True)
        return [(table, *each) for each in axes]

    _lower(f"{name}_pad{rank}d", recipes)


def _lower_interpolation(name: str, rank: int, table: Callable[..., Table], *fixed: float) -> None:
    def recipes(shape: Any, counts: list[int], *settings: Any) -> list[Recipe]:
        expect(len(shape) == rank + 2 and min(counts) > 0)
        axes = zip(shape[2:], counts, settings[-rank:], strict=True)
        return [(table, *each, *(fixed or settings[:1])) for each in axes]

    _lower(f"{name}{rank}d", recipes)


def _lower_pooling(rank: int) -> None:
    def adaptive(shape: Any, counts: list[int]) -> list[Recipe]:
        return [(_adaptive, *each) for each in zip(shape[-rank:], counts, strict=True)]

    def average(x: Array, shape: Any, backward: bool, *settings: Any) -> Array:
        *window, ceil_mode, with_padding, divisor = settings
        expect(divisor != 0 and all(shape[-rank - 1 :]))
        counted = "none" if divisor else "all" if with_padding else "inside"
        axes = zip(
            shape[-rank:], *(per_axis(each or window[0], rank) for each in window), strict=True
        )
        recipes = [(_average, *each, ceil_mode, counted) for each in axes]
        return _resample(x, recipes, backward, divisor or 1)

    _lower(f"_adaptive_avg_pool{rank}d", adaptive)
    lowers(f"avg_pool{rank}d", widen=True, like=0)(
        lambda x, *rest: average(x, x.shape, False, *rest)
    )
    lowers(f"avg_pool{rank}d_backward", widen=True, like=1)(
        lambda grad, x, *rest: average(grad, x.shape, True, *rest)
    )


for _rank, _name in enumerate(("linear", "bilinear", "trilinear"), 1):
    _lower_padding("reflection", _rank, _reflected)
    _lower_padding("replication", _rank, _replicated)
    _lower_interpolation("upsample_nearest", _rank, _nearest, 0.0)
    _lower_interpolation("_upsample_nearest_exact", _rank, _nearest, 0.5)
    _lower_interpolation(f"upsample_{_name}", _rank, _linear)
_lower_interpolation("upsample_bicubic", 2, _cubic)
_lower_pooling(2)
_lower_pooling(3)
