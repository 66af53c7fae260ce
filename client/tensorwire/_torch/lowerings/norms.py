"""Layer, group and batch normalisation, forward and backward. Each is one op on the server."""

from __future__ import annotations

import math
from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.axes import on_axis
from tensorwire._torch.functions import numbers, on_server
from tensorwire._torch.registry import expect, lowers, wide
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes
from tensorwire_api.schema.spec import Ints

_Gradients = tuple[Array | None, ...]


def _require(x: Array, shape: Ints, *parameters: Array | None) -> None:
    expect(x.dtype in dtypes.FLOAT)
    accepted = x.dtype, dtypes.widened(x.dtype)
    expect(
        all(each is None or (each.shape == shape and each.dtype in accepted) for each in parameters)
    )


def _moments(x: Array, axes: Ints) -> tuple[Array, Array]:
    mean = xp.mean(x, axis=axes, keepdims=True)
    return mean, xp.mean(xp.square(x - mean), axis=axes, keepdims=True)


def _normalised(x: Array, mean: Array, scale: Array, weight: Any, bias: Any) -> Array:
    y = (wide(x) - mean) * scale
    y = y if weight is None else y * wide(weight)
    return cast(y if bias is None else y + wide(bias), x.dtype)


def _gradients(
    grad: Array, x: Array, mean: Array, scale: Array, weight: Any, axes: Ints | None, shared: Ints
) -> tuple[Array, Array, Array]:
    """Of the input, weight and bias. The statistics were taken over `axes`, or else are constants.

    `shared` has the axes along which a parameter does not vary. The server drops what is not used.
    """
    grad, scale = wide(grad), wide(scale)
    normal = (wide(x) - wide(mean)) * scale
    inner = grad if weight is None else grad * wide(weight)
    if axes is not None:
        along = xp.mean(inner * normal, axis=axes, keepdims=True)
        inner = inner - xp.mean(inner, axis=axes, keepdims=True) - normal * along
    kept = x.dtype if weight is None else weight.dtype
    of_weight, of_bias = (cast(xp.sum(each, axis=shared), kept) for each in (grad * normal, grad))
    return cast(inner * scale, x.dtype), of_weight, of_bias


def _chosen(gradients: Any, wanted: list[bool]) -> _Gradients:
    return tuple(x if is_wanted else None for x, is_wanted in zip(gradients, wanted, strict=True))


@lowers("native_layer_norm")
@on_server
def _layer_norm(
    x: Array, shape: list[int], weight: Any, bias: Any, eps: float
) -> tuple[Array, ...]:
    expect(shape and x.shape[-len(shape) :] == tuple(shape))
    _require(x, tuple(shape), weight, bias)
    mean, variance = _moments(wide(x), tuple(range(-len(shape), 0)))
    scale = 1 / xp.sqrt(variance + eps)
    return _normalised(x, mean, scale, weight, bias), mean, scale


@lowers("native_layer_norm_backward")
@on_server
def _layer_norm_backward(
    grad: Array, x: Array, shape: Any, mean: Array, scale: Array, weight: Any, _: Any, wanted: Any
) -> _Gradients:
    axes, first = tuple(range(x.ndim)), x.ndim - len(shape)
    return _chosen(_gradients(grad, x, mean, scale, weight, axes[first:], axes[:first]), wanted)


def _by_group(x: Any, shape: Ints) -> Any:
    return None if x is None else xp.reshape(x, shape)


@lowers("native_group_norm", like=0)
@on_server
def _group_norm(
    x: Array, weight: Any, bias: Any, count: int, channels: int, area: int, groups: int, eps: float
) -> tuple[Array, ...]:
    _require(x, (channels,), weight, bias)
    grouped = xp.reshape(x, shape := (count, groups, channels // groups, area))
    mean, variance = _moments(wide(grouped), (2, 3))
    scale = 1 / xp.sqrt(variance + eps)
    y = _normalised(grouped, mean, scale, *(_by_group(p, (*shape[1:3], 1)) for p in (weight, bias)))
    return xp.reshape(y, x.shape), xp.reshape(mean, shape[:2]), xp.reshape(scale, shape[:2])


@lowers("native_group_norm_backward", like=1)
@on_server
def _group_norm_backward(
    grad: Array, x: Array, mean: Array, scale: Array, weight: Any, *settings: Any
) -> _Gradients:
    count, channels, area, groups, wanted = settings
    shape = count, groups, channels // groups, area
    mean, scale = (xp.reshape(each, (count, groups, 1, 1)) for each in (mean, scale))
    grad, grouped, weight = (
        xp.reshape(grad, shape),
        xp.reshape(x, shape),
        _by_group(weight, (*shape[1:3], 1)),
    )
    of_input, *others = _gradients(grad, grouped, mean, scale, weight, (2, 3), (0, 3))
    return _chosen((xp.reshape(of_input, x.shape), *(xp.reshape(p, -1) for p in others)), wanted)


def _by_channel(x: Array, *vectors: Any) -> list[Any]:
    return [None if each is None else on_axis(wide(each), 1, x.ndim) for each in vectors]


@on_server
def _batch_norm(
    x: Array, weight: Any, bias: Any, running: list[Any], momentum: Array | None, eps: float
) -> tuple[Array, ...]:
    """With a momentum, this is training."""
    expect(x.ndim > 1 and (momentum is not None or all(each is not None for each in running)))
    _require(x, x.shape[1:2], weight, bias, *running)
    if momentum is None:
        mean, variance = _by_channel(x, *running)
    else:
        mean, variance = _moments(wide(x), (0, *range(2, x.ndim)))
        count, share = math.prod(x.shape[2:]) * len(x), cast(momentum, mean.dtype)
        unbiased = variance * (count / (count - 1) if count > 1 else math.nan)
        for kept, found in zip(running, (mean, unbiased), strict=True):
            if kept is not None:
                kept[...] = (1 - share) * wide(kept) + share * xp.reshape(found, -1)
    scale = 1 / xp.sqrt(variance + eps)
    y = _normalised(x, mean, scale, *_by_channel(x, weight, bias))
    saved = (xp.reshape(each, -1) for each in (mean, scale))
    return y, *(each if momentum is not None else each[:0] for each in saved)


@lowers("native_batch_norm", "_native_batch_norm_legit", like=0, writes=(3, 4))
def _native_batch_norm(
    x: Array, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *settings: float
) -> tuple[Array, ...]:
    momentum, eps = settings
    share = numbers(momentum, x) if training else None
    return _batch_norm(x, weight, bias, [mean, variance], share, eps)


@lowers("_native_batch_norm_legit.no_stats", like=0)
def _batch_norm_alone(x: Array, weight: Any, bias: Any, *settings: Any) -> tuple[Array, ...]:
    return _native_batch_norm(x, weight, bias, None, None, *settings)


@lowers("_batch_norm_with_update", like=0, writes=(3, 4))
def _batch_norm_with_update(x: Array, *others: Any) -> tuple[Array, ...]:
    reserve = xp.empty(0, dtype=dtypes.uint8, device=x.device)
    return *_native_batch_norm(x, *others[:4], True, *others[4:]), reserve


@lowers("native_batch_norm_backward", "batch_norm_backward", like=1)
@on_server
def _batch_norm_backward(grad: Array, x: Array, weight: Any, *others: Any) -> _Gradients:
    running_mean, running_variance, mean, scale, training, eps, wanted, *_ = others
    if not training:
        mean, scale = running_mean, 1 / xp.sqrt(wide(running_variance) + eps)
    axes, (mean, scale) = (0, *range(2, x.ndim)), _by_channel(x, mean, scale)
    weight = None if weight is None else on_axis(weight, 1, x.ndim)
    found = _gradients(grad, x, mean, scale, weight, axes if training else None, axes)
    return _chosen(found, wanted)


@lowers("_weight_norm_interface_backward", widen=True)
def _weight_norm_backward(
    grad: Array, direction: Array, length: Array, norms: Array, dim: int
) -> tuple[Array, Array]:
    others = tuple(axis for axis in range(grad.ndim) if axis != dim)
    along = xp.sum(grad * direction, axis=others, keepdims=True) / norms
    return length / norms * (grad - direction * along / norms), xp.reshape(along, length.shape)
