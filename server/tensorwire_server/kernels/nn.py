"""Kernels for activations and normalisations.

They widen 16-bit floats a slice at a time, since `widen=` would copy the whole batch.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import nn
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Ints
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.elementwise import ufunc_kernel
from tensorwire_server.kernels.registry import kernel


def _relu(xp: Namespace, x: Any, *, out: NDArray) -> NDArray:
    return xp.maximum(x, 0, out=out)


def _sigmoid(xp: Namespace, x: Any, *, out: NDArray) -> NDArray:
    return scipy_module(xp, "special").expit(x, out=out)


ufunc_kernel(nn.relu, lambda xp: partial(_relu, xp))
ufunc_kernel(nn.sigmoid, lambda xp: partial(_sigmoid, xp))
ufunc_kernel(nn.tanh, lambda xp: xp.tanh)


def widened(x: NDArray) -> NDArray:
    """`x` in the dtype in which to compute. This may be `x` itself, so it must not be written."""
    return x.astype(dtypes.widened(x.dtype), copy=False)


def _row_by_row(
    xp: Namespace, x: NDArray, axes: Ints, function: Callable[..., NDArray], *beside: NDArray | None
) -> NDArray:
    """Map slices of `x` that are whole along `axes`, each with its part of what is `beside` it."""
    dtype = dtypes.float64 if x.dtype in dtypes.INTEGER else x.dtype
    result, shape = xp.empty(x.shape, dtype), x.shape
    whole = [axis % x.ndim for axis in axes]
    outer = tuple(1 if axis in whole else length for axis, length in enumerate(shape))
    beside = tuple(each if each is None else xp.broadcast_to(each, shape) for each in beside)
    for cut in slices(outer, nn.row_bytes(tuple(shape[axis] for axis in whole), dtype)):
        index = (*(slice(None) if axis in whole else part for axis, part in enumerate(cut)), ...)
        others = (each if each is None else each[index] for each in beside)
        result[index] = function(x[index].astype(dtypes.widened(dtype), copy=False), *others)
    return result


@kernel(nn.elu)
def elu(xp: Namespace, x: NDArray, /, alpha: float) -> NDArray:
    return _row_by_row(xp, x, (), lambda x: xp.maximum(x, 0) + alpha * xp.expm1(xp.minimum(x, 0)))


@kernel(nn.gelu)
def gelu(xp: Namespace, x: NDArray, /, approximate: str) -> NDArray:
    def estimate(x: NDArray) -> NDArray:
        return 0.5 * x * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    def exact(x: NDArray) -> NDArray:
        return x * scipy_module(xp, "special").ndtr(x)

    return _row_by_row(xp, x, (), estimate if approximate == "tanh" else exact)


@kernel(nn.silu)
def silu(xp: Namespace, x: NDArray, /) -> NDArray:
    return _row_by_row(xp, x, (), lambda x: x / (1 + xp.exp(-x)))


@kernel(nn.softmax)
def softmax(xp: Namespace, x: NDArray, /, axis: int) -> NDArray:
    def normalise(x: NDArray) -> NDArray:
        weights = x - x.max(axis=axis, keepdims=True)
        xp.exp(weights, out=weights)
        weights /= weights.sum(axis=axis, keepdims=True)
        return weights

    return _row_by_row(xp, x, (axis,), normalise)


@kernel(nn.log_softmax)
def log_softmax(xp: Namespace, x: NDArray, /, axis: int) -> NDArray:
    def normalise(x: NDArray) -> NDArray:
        shifted = x - x.max(axis=axis, keepdims=True)
        shifted -= xp.log(xp.exp(shifted).sum(axis=axis, keepdims=True))
        return shifted

    return _row_by_row(xp, x, (axis,), normalise)


@kernel(nn.local_response_norm)
def local_response_norm(
    xp: Namespace, x: NDArray, /, size: int, alpha: float, beta: float, k: float
) -> NDArray:
    def normalise(x: NDArray) -> NDArray:
        # Not a difference of running sums, where one large channel would spoil all that follow.
        squares, farthest = x * x, x.shape[1] - 1
        total = squares.copy(order="K")
        for shift in range(1, min(size // 2, farthest) + 1):
            total[:, shift:] += squares[:, :-shift]
        for shift in range(1, min((size - 1) // 2, farthest) + 1):
            total[:, :-shift] += squares[:, shift:]
        total *= alpha / size
        total += k
        return x / total**beta

    return _row_by_row(xp, x, (1,), normalise)


def _scaled(y: NDArray, weight: NDArray | None, bias: NDArray | None = None) -> NDArray:
    """`y * weight + bias`, written into `y`."""
    if weight is not None:
        y *= weight
    if bias is not None:
        y += bias
    return y


def _like(x: NDArray, parameter: NDArray | None) -> NDArray:
    return None if parameter is None else parameter.astype(dtypes.widened(x.dtype), copy=False)


@kernel(nn.batch_norm)
def batch_norm(
    xp: Namespace,
    x: NDArray,
    /,
    running_mean: NDArray,
    running_var: NDArray,
    weight: NDArray | None,
    bias: NDArray | None,
    training: bool,
    momentum: float | None,
    eps: float,
) -> NDArray:
    scale = _scaled(1 / xp.sqrt(_like(x, running_var) + eps), _like(x, weight))
    by_channel = (
        each if each is None else each.reshape(-1, *[1] * (x.ndim - 2))
        for each in (_like(x, running_mean), scale, _like(x, bias))
    )
    return _row_by_row(xp, x, (), lambda x, mean, *rest: _scaled(x - mean, *rest), *by_channel)


def _over_root_mean_square(xp: Namespace, x: NDArray, axes: Ints, eps: float) -> NDArray:
    # In C order, where NumPy sums pairwise, so that long rows of a strided view lose no digits.
    squares = xp.square(x, out=xp.empty(x.shape, x.dtype))
    return xp.divide(x, xp.sqrt(squares.mean(axis=axes, keepdims=True) + eps), out=squares)


@kernel(nn.layer_norm)
def layer_norm(
    xp: Namespace,
    x: NDArray,
    /,
    normalized_shape: Ints,
    weight: NDArray | None,
    bias: NDArray | None,
    eps: float,
) -> NDArray:
    axes, weight, bias = tuple(range(-len(normalized_shape), 0)), _like(x, weight), _like(x, bias)

    def normalise(x: NDArray) -> NDArray:
        centred = x - xp.ascontiguousarray(x).mean(axis=axes, keepdims=True)
        return _scaled(_over_root_mean_square(xp, centred, axes, eps), weight, bias)

    return _row_by_row(xp, x, axes, normalise)


@kernel(nn.rms_norm)
def rms_norm(
    xp: Namespace, x: NDArray, /, normalized_shape: Ints, weight: NDArray | None, eps: float | None
) -> NDArray:
    axes, weight = tuple(range(-len(normalized_shape), 0)), _like(x, weight)
    least = float(xp.finfo(dtypes.widened(x.dtype)).eps) if eps is None else eps
    return _row_by_row(
        xp, x, axes, lambda x: _scaled(_over_root_mean_square(xp, x, axes, least), weight)
    )
