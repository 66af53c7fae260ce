"""Classification losses. The others are PyTorch's decompositions."""

from __future__ import annotations

from typing import Any

import torch

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.axes import checked, positions, provided
from tensorwire._torch.composites import decomposed, is_plain, overrides
from tensorwire._torch.failures import guarded
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import expect, lowering, lowers, overload, wide
from tensorwire._torch.tensors import Tensor, cast
from tensorwire_api import dtypes

_NONE, _MEAN = 0, 1  # reductions; 2 is the sum
_CROSS_ENTROPY = overload("cross_entropy_loss")


def _class_axis(x: Array) -> int:
    return min(x.ndim - 1, 1)


def _targets(x: Array, target: Array, weight: Any, ignored: int) -> tuple[Array, Array]:
    """Each target's class, with an axis for the classes, and how much it counts."""
    axis = _class_axis(x)
    expect(x.dtype in dtypes.FLOAT and target.dtype in (dtypes.int64, dtypes.uint8))
    target = xp.reshape(target, ()) if x.ndim == 1 else target
    expect(target.shape == x.shape[:axis] + x.shape[axis + 1 :])
    expect(weight is None or (weight.shape == (x.shape[axis],) and weight.dtype == x.dtype))
    counts = target != ignored
    classes = checked(xp.where(counts, cast(target, dtypes.int64), 0), x.shape[axis])
    share = cast(counts, dtypes.widened(x.dtype))
    return xp.expand_dims(classes, axis), share if weight is None else share * wide(weight)[classes]


def _picked(x: Array, classes: Array) -> Array:
    return wide(xp.squeeze(xp.take_along_axis(x, classes, _class_axis(x)), _class_axis(x)))


def _reduced(losses: Array, shares: Array, reduction: int) -> tuple[Array, Array]:
    losses, total = xp.where(shares == 0, 0, losses * shares), xp.sum(shares)
    if reduction == _NONE:
        return losses, total if not shares.ndim else xp.zeros_like(total)
    return xp.sum(losses) / total if reduction == _MEAN else xp.sum(losses), total


def _slopes(grad: Array, x: Array, shares: Array, reduction: int) -> Array:
    """The gradient of each target's loss."""
    slopes = wide(grad) * shares / (xp.sum(shares) if reduction == _MEAN else 1)
    return xp.expand_dims(xp.where(shares == 0, 0, slopes), _class_axis(x))


@lowers("nll_loss_forward", "nll_loss2d_forward")
@on_server
def _nll_loss(
    x: Array, target: Array, weight: Any, reduction: int, ignored: int
) -> tuple[Array, ...]:
    classes, shares = _targets(x, target, weight, ignored)
    return tuple(cast(each, x.dtype) for each in _reduced(-_picked(x, classes), shares, reduction))


@lowers("nll_loss_backward", "nll_loss2d_backward")
@on_server
def _nll_loss_backward(
    grad: Array, x: Array, target: Array, weight: Any, reduction: int, ignored: int, _: Array
) -> Array:
    classes, shares = _targets(x, target, weight, ignored)
    is_target = positions(x, _class_axis(x)) == classes
    return cast(xp.where(is_target, -_slopes(grad, x, shares, reduction), 0), x.dtype)


@lowers("binary_cross_entropy", widen=True)
@on_server
def _binary_cross_entropy(p: Array, target: Array, weight: Any, reduction: int) -> Array:
    expect(p.dtype == target.dtype and p.dtype.kind == "f" and p.shape == target.shape)
    yes, no = (xp.maximum(each, -100) for each in (xp.log(p), xp.log1p(-p)))  # PyTorch's floor
    losses = ((target - 1) * no - target * yes) * (1 if weight is None else weight)
    result = losses if reduction == _NONE else (xp.mean if reduction == _MEAN else xp.sum)(losses)
    is_valid = (xp.minimum(p, target) >= 0) & (xp.maximum(p, target) <= 1)
    return provided(is_valid, "all elements of input and target should be between 0 and 1", result)


@on_server
def _cross_entropy(
    x: Array, target: Array, weight: Any, reduction: int, ignored: int
) -> tuple[Array, ...]:
    (classes, shares), axis = _targets(x, target, weight, ignored), _class_axis(x)
    top = xp.max(wide(x), axis=axis, keepdims=True)
    rest = xp.log(xp.sum(xp.exp(wide(x) - top), axis=axis, keepdims=True))
    losses = xp.squeeze(rest, axis) - (_picked(x, classes) - xp.squeeze(top, axis))
    return cast(_reduced(losses, shares, reduction)[0], x.dtype), top, rest


@on_server
def _cross_entropy_backward(
    grad: Array, top: Array, rest: Array, x: Array, target: Array, weight: Any, *settings: int
) -> Array:
    reduction, ignored = settings
    classes, shares = _targets(x, target, weight, ignored)
    is_target = positions(x, _class_axis(x)) == classes
    return cast(
        (xp.exp(wide(x) - top - rest) - is_target) * _slopes(grad, x, shares, reduction), x.dtype
    )


_forward = guarded(lowering(_cross_entropy))
_backward = guarded(lowering(_cross_entropy_backward))


class _CrossEntropy(torch.autograd.Function):
    """Makes one tensor of the logits' size, their gradient, where PyTorch makes three."""

    @staticmethod
    def forward(context: Any, x: Tensor, target: Tensor, weight: Any, *settings: int) -> Tensor:
        loss, top, rest = _forward(x, target, weight, *settings)
        context.save_for_backward(top, rest, x, target, weight)
        context.settings = settings
        return loss

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Any, ...]:
        top, rest, x, target, weight = context.saved_tensors
        if torch.is_grad_enabled() or not is_plain(grad):  # a gradient of this may be wanted
            with torch.enable_grad():
                loss = decomposed(_CROSS_ENTROPY, x, target, weight, *context.settings)
            (found,) = torch.autograd.grad(loss, x, grad, create_graph=torch.is_grad_enabled())
        else:
            found = _backward(grad, top, rest, x, target, weight, *context.settings)
        return found, None, None, None, None


@overrides(_CROSS_ENTROPY)
def _cross_entropy_loss(
    x: Tensor, target: Tensor, weight: Any, reduction: int, ignored: int, smoothing: float
) -> Tensor:
    is_usual = (
        is_plain(x, target)
        and not smoothing
        and x.is_floating_point()
        and x.dim() > 1
        and x.numel()
        and target.dtype is torch.int64
        and target.shape == x.shape[:1] + x.shape[2:]
        and weight is None
    )
    return (
        _CrossEntropy.apply(x, target, weight, reduction, ignored) if is_usual else NotImplemented
    )
