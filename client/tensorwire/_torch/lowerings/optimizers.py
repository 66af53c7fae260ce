"""Whole steps of Adam and SGD over many tensors, and the two ops of `GradScaler`."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.functions import in_runs, numbers, on_server
from tensorwire._torch.registry import expect, kernel, wide
from tensorwire._torch.tensors import Tensor, array_of, cast, target_of
from tensorwire_api import dtypes


class _Scaling(NamedTuple):
    """What `GradScaler` asks of a step. Each may be None."""

    scale: Any
    found_inf: Any

    def gradient(self, grad: Array, maximize: bool) -> Array:
        found = wide(grad)
        if self.scale is not None:
            self.write(grad, found := found / xp.reshape(self.scale, ()))
        return -found if maximize else found

    def write(self, x: Array, value: Array) -> None:
        skips = self.found_inf is not None
        x[...] = xp.where(xp.reshape(self.found_inf, ()) != 0, x, value) if skips else value


def _scaling(*tensors: Any) -> _Scaling:
    return _Scaling(*(None if each is None else array_of(each) for each in tensors))


def _vector(values: list[Any], beside: Array) -> Array:
    """Numbers and one-element tensors, wherever they are."""
    if all(not isinstance(each, torch.Tensor) or each.is_cpu for each in values):
        return numbers([*map(float, values)], beside)
    return xp.stack(
        [
            cast(xp.reshape(array_of(each), ()), dtypes.float64)
            if isinstance(each, torch.Tensor) and not each.is_cpu
            else numbers(float(each), beside)
            for each in values
        ]
    )


def _targets(run: slice, scaling: _Scaling, *lists: list[Tensor]) -> list[tuple[Array, ...]]:
    """For each parameter: itself, its gradient and its states."""
    rows = [*zip(*(each[run] for each in lists if each), strict=True)]
    expect(all(x.shape == row[0].shape and x.is_floating_point() for row in rows for x in row))
    torch.autograd.graph.increment_version(lists[0][run])  # so that autograd sees stale weights
    grad_of = array_of if scaling.scale is None else target_of
    return [(target_of(x), grad_of(grad), *map(target_of, states)) for x, grad, *states in rows]


@on_server
def _adam(
    rows: list[Any], steps: Array, settings: Array, decay: str, maximize: bool, scaling: _Scaling
) -> None:
    rate, first, second, shrink, eps = (settings[place] for place in range(5))
    sizes, roots = rate / (1 - first**steps), xp.sqrt(1 - second**steps)
    shared = [1 - rate * shrink, shrink, 1 - first, second, 1 - second, eps, sizes, roots]
    by_dtype = {
        dtype: [cast(each, dtype) for each in shared]
        for dtype in {dtypes.widened(row[0].dtype) for row in rows}
    }
    for place, (x, grad, mean, square, *peak) in enumerate(rows):
        kept, shrink, new_mean, old_square, new_square, eps, sizes, roots = by_dtype[wide(x).dtype]
        value, grad = wide(x), scaling.gradient(grad, maximize)
        value = value * kept if decay == "decoupled" else value
        grad = grad + shrink * value if decay == "coupled" else grad
        scaling.write(mean, wide(mean) + new_mean * (grad - wide(mean)))
        scaling.write(square, old_square * wide(square) + new_square * grad * grad)
        if peak:
            scaling.write(peak[0], xp.maximum(peak[0], square))
        spread = xp.sqrt(wide(peak[0] if peak else square)) / roots[place] + eps
        scaling.write(x, value - sizes[place] * wide(mean) / spread)


def _lower_adam(name: str, decay: str) -> None:
    @kernel(name, f"{name}.tensor_lr")
    def step(*values: Any) -> None:
        *lists, steps, rate, first, second, shrink, eps, amsgrad, maximize, scale, found_inf = (
            values
        )
        scaling, lists = _scaling(scale, found_inf), lists if amsgrad else lists[:-1]
        for run in in_runs(len(steps)):
            rows = _targets(run, scaling, *lists)
            counts = _vector(steps[run], rows[0][0])
            settings = _vector([rate, first, second, shrink, eps], rows[0][0])
            _adam(rows, counts, settings, decay if shrink else "none", maximize, scaling)


_lower_adam("_fused_adam_", "coupled")
_lower_adam("_fused_adamw_", "decoupled")


@on_server
def _sgd(rows: list[Any], settings: Array, flags: list[bool], scaling: _Scaling) -> None:
    decays, nesterov, maximize, is_first = flags
    for x, grad, *states in rows:
        own = cast(settings, dtypes.widened(x.dtype))
        shrink, momentum, rate, dampening = (own[place] for place in range(4))
        grad = scaling.gradient(grad, maximize)
        grad = grad + shrink * wide(x) if decays else grad
        for speed in states:
            scaling.write(
                speed, grad if is_first else momentum * wide(speed) + (1 - dampening) * grad
            )
            grad = grad + momentum * wide(speed) if nesterov else wide(speed)
        scaling.write(x, wide(x) - rate * grad)


@kernel("_fused_sgd_", "_fused_sgd_.tensor_lr")
def _sgd_step(parameters: Any, grads: Any, speeds: Any, *values: Any) -> None:
    settings, flags, scaling = values[:4], values[4:7], _scaling(*values[7:])
    for run in in_runs(len(parameters)):
        rows = _targets(run, scaling, parameters, grads, speeds)
        _sgd(rows, _vector([*settings], rows[0][0]), [bool(settings[0]), *flags], scaling)


@on_server
def _unscale(grads: list[Array], found_inf: Array, factor: Array) -> None:
    for grad in grads:
        found_inf[...] = xp.where(xp.all(xp.isfinite(grad)), found_inf, 1)
        grad[...] = wide(grad) * xp.reshape(factor, ())


@kernel("_amp_foreach_non_finite_check_and_unscale_")
def _check_and_unscale(grads: list[Tensor], found_inf: Tensor, factor: Tensor) -> None:
    for run in in_runs(len(grads)):
        _unscale([*map(target_of, grads[run])], target_of(found_inf), array_of(factor))


@kernel("_amp_update_scale_")
def _update_scale(
    tensor: Tensor, tracker: Tensor, found_inf: Tensor, growth: float, backoff: float, period: int
) -> Tensor:
    scale, streak, failed = target_of(tensor), target_of(tracker), array_of(found_inf) != 0
    is_due, grown = streak + 1 == period, scale * growth
    kept = xp.where(is_due & xp.isfinite(grown), grown, scale)
    scale[...] = xp.where(failed, scale * backoff, kept)
    streak[...] = xp.where(failed | is_due, 0, streak + 1)
    return tensor
