"""Activations and their gradients, and softmax."""

from __future__ import annotations

import math
from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._ops import nn, special
from tensorwire._torch.axes import along
from tensorwire._torch.elementwise import pointwise
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import expect, lowers, wide
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType

_CUBIC, _SLOPE = 0.044715, math.sqrt(2 / math.pi)


def _conj(x: Array) -> Array:
    return xp.conj(x) if x.dtype.kind == "c" else x


def _softplus(x: Array, beta: float = 1, threshold: float = 20) -> Array:
    return xp.where(x * beta > threshold, x, xp.log1p(xp.exp(x * beta)) / beta)


def _elu_backward(
    grad: Array, alpha: float, scale: float, inner: float, is_result: bool, x: Array
) -> Array:
    slope = inner * (x + alpha * scale if is_result else alpha * scale * xp.exp(x * inner))
    return grad * xp.where(x <= 0, slope, scale)


def _gelu_backward(grad: Array, x: Array, approximate: str) -> Array:
    if approximate == "none":
        return grad * (special.ndtr(x) + x * xp.exp(-0.5 * x * x) / math.sqrt(2 * math.pi))
    square = x * x
    step = xp.tanh(_SLOPE * x * (1 + _CUBIC * square))
    return 0.5 * grad * (1 + step + x * (1 - step * step) * _SLOPE * (1 + 3 * _CUBIC * square))


def _silu_backward(grad: Array, x: Array) -> Array:
    gate = nn.sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


def _mish_backward(grad: Array, x: Array) -> Array:
    step = xp.tanh(_softplus(x))
    return grad * (step + x * nn.sigmoid(x) * (1 - step * step))


def _softshrink(x: Array, limit: float) -> Array:
    expect(limit >= 0)
    return x - xp.clip(x, -limit, limit)


def _logit_backward(grad: Array, x: Array, eps: float | None) -> Array:
    edge, outside = (0, math.nan) if eps is None or eps < 0 else (eps, 0)
    return xp.where((x < edge) | (x > 1 - edge), outside, grad / (x * (1 - x)))


pointwise({"relu": nn.relu}, is_single_op=True)
pointwise(
    {
        "sigmoid": lambda x: 1 / (1 + xp.exp(-x)) if x.dtype.kind == "c" else nn.sigmoid(x),
        "gelu": nn.gelu,
        "silu": nn.silu,
        "mish": lambda x: x * xp.tanh(_softplus(x)),
        "softplus": _softplus,
        "elu": lambda x, alpha, scale, inner: (
            scale * xp.where(x > 0, x, alpha * xp.expm1(x * inner))
        ),
        "leaky_relu": lambda x, slope: xp.where(x > 0, x, x * slope),
        "_prelu_kernel": lambda x, slope: xp.where(x > 0, x, x * slope),
        "threshold": lambda x, threshold, value: xp.where(x <= threshold, value, x),
        "hardtanh": lambda x, low, high: xp.minimum(xp.maximum(x, low), high),
        "hardsigmoid": lambda x: xp.clip(x + 3, 0, 6) / 6,
        "hardswish": lambda x: x * xp.clip(x + 3, 0, 6) / 6,
        "hardshrink": lambda x, limit: xp.where(xp.abs(x) <= limit, 0, x),
        "softshrink": _softshrink,
    }
)
pointwise(
    {
        "sigmoid_backward": lambda grad, y: grad * _conj((1 - y) * y),
        "tanh_backward": lambda grad, y: grad * _conj(1 - y * y),
        "gelu_backward": _gelu_backward,
        "silu_backward": _silu_backward,
        "mish_backward": _mish_backward,
        "softplus_backward": lambda grad, x, beta, threshold: xp.where(
            x * beta > threshold, grad, grad * nn.sigmoid(x * beta)
        ),
        "elu_backward": _elu_backward,
        "leaky_relu_backward": lambda grad, x, slope, _: xp.where(x > 0, grad, grad * slope),
        "threshold_backward": lambda grad, x, threshold: xp.where(x <= threshold, 0, grad),
        "hardtanh_backward": lambda grad, x, low, high: xp.where((x <= low) | (x >= high), 0, grad),
        "hardsigmoid_backward": lambda grad, x: xp.where(xp.abs(x) < 3, grad / 6, 0),
        "hardswish_backward": lambda grad, x: xp.where(
            x <= -3, 0, xp.where(x < 3, grad * (x / 3 + 0.5), grad)
        ),
        "hardshrink_backward softshrink_backward": lambda grad, x, limit: xp.where(
            xp.abs(x) <= limit, 0, grad
        ),
        "logit_backward": _logit_backward,
    }
)


@lowers("log_sigmoid_forward", widen=True)
def _log_sigmoid(x: Array) -> tuple[Array, Array]:
    expect(x.dtype.kind == "f")
    return special.log_expit(x), xp.empty(0, dtype=x.dtype, device=x.device)


@lowers("log_sigmoid_backward", widen=True)
def _log_sigmoid_backward(grad: Array, x: Array, _: Array) -> Array:
    return grad * nn.sigmoid(-x)


def _input(x: Array, to_float: bool) -> Array:
    expect(x.dtype in dtypes.FLOAT)
    return wide(x) if to_float else x


@lowers("_softmax")
@along
def _softmax(x: Array, axis: int, to_float: bool) -> Array:
    return nn.softmax(_input(x, to_float), axis)


@lowers("_log_softmax")
@along
def _log_softmax(x: Array, axis: int, to_float: bool) -> Array:
    return nn.log_softmax(_input(x, to_float), axis)


@lowers("_safe_softmax")
@along
def _safe_softmax(x: Array, axis: int, dtype: Any) -> Array:
    x = _input(cast(x, dtype or x.dtype), False)
    return xp.where(xp.all(x == -math.inf, axis=axis, keepdims=True), 0, nn.softmax(x, axis))


@lowers("_softmax_backward_data")
@on_server
def _softmax_backward(grad: Array, y: Array, axis: int, dtype: DType) -> Array:
    grad, y = wide(grad), wide(y)
    total = xp.sum(grad * y, axis=axis if y.ndim else None, keepdims=True)
    return cast(y * (grad - total), dtype)


@lowers("_log_softmax_backward_data")
@on_server
def _log_softmax_backward(grad: Array, y: Array, axis: int, dtype: DType) -> Array:
    grad, y = wide(grad), wide(y)
    return cast(
        grad - xp.exp(y) * xp.sum(grad, axis=axis if y.ndim else None, keepdims=True), dtype
    )
