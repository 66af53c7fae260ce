"""Random numbers, drawn on the server."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._session.device import Device
from tensorwire._torch.axes import provided
from tensorwire._torch.devices import OURS, index_of, limits_of
from tensorwire._torch.generators import source
from tensorwire._torch.registry import expect, kernel, lowers, wide
from tensorwire._torch.tensors import Tensor, array_of, cast, device_of, store, uploaded
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import random as ops
from tensorwire_api.schema.spec import Ints


class _Draws:
    """Makes the values for one op, in one shape."""

    def __init__(self, generator: Any, shape: Ints, dtype: DType, device: Device) -> None:
        self.shape, self.dtype, self.device = shape, dtype, device
        self._source = source(generator, index_of(device))
        self._real = dtypes.float64 if dtype == dtypes.float64 else dtypes.float32

    @classmethod
    def like(cls, x: Array, generator: Any) -> _Draws:
        return cls(generator, x.shape, x.dtype, x.device)

    def __call__(self, op: Any, *parameters: Any) -> Array:
        return self._source._run(op, *parameters, device=self.device)

    def uniform(self) -> Array:
        return self(ops.random, self.shape, self._real)

    def normal(self) -> Array:
        return self(ops.standard_normal, self.shape, self._real)

    def exponential(self) -> Array:
        """Never 0, which `multinomial` and `gumbel_softmax` could not take."""
        return xp.maximum(-xp.log1p(-self.uniform()), 2.0**-25)


def _fills(*names: str, kinds: str = "f") -> Callable[[Callable[..., Array]], None]:
    """Register a distribution that overwrites a tensor, whose dtype is of one of these kinds."""

    def decorate(function: Callable[..., Array]) -> None:
        @kernel(*names)
        def fill(tensor: Tensor, *settings: Any) -> Tensor:
            target = torch.view_as_real(tensor) if tensor.is_complex() else tensor
            expect(dtypes.kind(OURS[tensor.dtype]) in kinds)
            draws = _Draws(settings[-1], tuple(target.shape), OURS[target.dtype], device_of(target))
            if tensor.is_complex() and function is _normal_values:
                settings = (settings[0], settings[1] / math.sqrt(2), None)
            store(target, function(draws, *settings[:-1]), is_new=True)
            return tensor

    return decorate


def _normal_values(draws: _Draws, mean: Any, deviation: Any) -> Array:
    expect(isinstance(deviation, Array) or deviation >= 0)
    values = draws.normal()
    is_standard = type(mean) is float and type(deviation) is float and (mean, deviation) == (0, 1)
    return values if is_standard else values * deviation + mean


_fills("normal_", kinds="fc")(_normal_values)


@_fills("uniform_", kinds="fc")
def _uniform(draws: _Draws, low: float, high: float) -> Array:
    expect(low <= high)
    values = cast(draws.uniform() * (high - low) + low, draws.dtype)
    return xp.where(values == high, low, values)  # rounding may reach the end, which is left out


@_fills("bernoulli_.float", "bernoulli_.Tensor", kinds="biuf")
def _bernoulli(draws: _Draws, p: Any) -> Array:
    expect(not isinstance(p, float) or 0 <= p <= 1)
    if isinstance(p, float):
        return draws.uniform() < p
    p = uploaded(p, draws.device) if p.is_cpu else array_of(p)
    return provided((p >= 0) & (p <= 1), "bernoulli: p must be from 0 to 1", draws.uniform() < p)


@_fills("exponential_")
def _exponential(draws: _Draws, rate: float) -> Array:
    expect(rate > 0)
    return draws.exponential() / rate


@_fills("cauchy_")
def _cauchy(draws: _Draws, median: float, sigma: float) -> Array:
    expect(sigma > 0)
    return median + sigma * xp.tan(math.pi * (draws.uniform() - 0.5))


@_fills("log_normal_")
def _log_normal(draws: _Draws, mean: float, deviation: float) -> Array:
    expect(deviation > 0)
    return xp.exp(_normal_values(draws, mean, deviation))


@_fills("geometric_", kinds="iuf")
def _geometric(draws: _Draws, p: float) -> Array:
    expect(0 < p < 1)
    return draws(ops.geometric, p, draws.shape)


@_fills("random_", "random_.to", "random_.from", kinds="biuf")
def _integers(draws: _Draws, *bounds: Any) -> Array:
    low, end = (0, None) if not bounds else (0, *bounds) if len(bounds) == 1 else bounds
    if draws.dtype in dtypes.FLOAT:
        most = 2 ** (
            1 - int(math.log2(limits_of(draws.dtype).eps))
        )  # up to which it counts exactly
    else:
        least, most = (0, 1) if draws.dtype.kind == "b" else _range_of(draws.dtype)
        expect(low >= least and (end is None or end <= most + 1))
    last = most if end is None else end - 1
    expect(low <= last)
    return draws(ops.integers, low, min(last, 2**63 - 1), draws.shape, dtypes.int64, True)


def _range_of(dtype: DType) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


@lowers("normal.Tensor_Tensor", "normal.Tensor_float", "normal.float_Tensor", widen=True)
def _normal(mean: Any, deviation: Any, generator: Any) -> Array:
    arrays = [each for each in (mean, deviation) if isinstance(each, Array)]
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    expect(arrays[0].dtype.kind == "f")
    draws = _Draws(generator, shape, arrays[0].dtype, arrays[0].device)
    values = cast(_normal_values(draws, mean, deviation), arrays[0].dtype)
    if not isinstance(deviation, Array):
        return values
    return provided(deviation >= 0, "normal expects all elements of std >= 0.0", values)


@lowers("poisson")
def _poisson(rates: Array, generator: Any) -> Array:
    return cast(_Draws.like(rates, generator)(ops.poisson, rates, None), rates.dtype)


@lowers("binomial")
def _binomial(counts: Array, p: Array, generator: Any) -> Array:
    draws = _Draws.like(counts, generator)
    return cast(draws(ops.binomial, cast(counts, dtypes.int64), p, None), counts.dtype)


@lowers("_standard_gamma")
def _gamma(shapes: Array, generator: Any) -> Array:
    values = cast(_Draws.like(shapes, generator)(ops.gamma, shapes, 1.0, None), shapes.dtype)
    return xp.maximum(values, limits_of(shapes.dtype).tiny)


@lowers("multinomial", widen=True)
def _multinomial(weights: Array, count: int, replacement: bool, generator: Any) -> Array:
    expect(weights.ndim in (1, 2) and weights.dtype.kind == "f" and count > 0)
    expect(weights.shape[-1] >= (1 if replacement else count))
    rows = xp.reshape(weights, (-1, weights.shape[-1]))
    totals = xp.sum(rows, axis=1, dtype=dtypes.float64, keepdims=True)
    is_valid = xp.all(rows >= 0, axis=1, keepdims=True) & (totals > 0) & xp.isfinite(totals)
    if replacement and count > 1:
        draws = _Draws(generator, (len(rows), count), dtypes.float64, rows.device)
        # Row i's running shares lie between i and i + 1, so one search serves all rows.
        row = xp.arange(len(rows), device=rows.device)[:, None]
        shares = xp.cumulative_sum(rows, axis=1, dtype=dtypes.float64)
        edges = xp.reshape(shares / shares[:, -1:] + row, -1)
        found = xp.searchsorted(edges, draws.uniform() + row, side="right") - row * rows.shape[1]
        found = xp.minimum(found, rows.shape[1] - 1)
    else:
        race = rows / _Draws.like(rows, generator).exponential()
        found = (
            xp.argmax(race, axis=1, keepdims=True) if count == 1 else xp.top_k(race, count).indices
        )
    message = "probability tensor contains either `inf`, `nan` or element < 0, or sums to 0"
    return provided(is_valid, message, xp.reshape(found, (*weights.shape[:-1], count)))


@kernel("randperm.generator_out")
def _randperm(count: int, generator: Any, out: Tensor) -> Tensor:
    expect(count >= 0)
    draws = _Draws(generator, (count,), dtypes.float64, device_of(out))
    store(out.resize_(count), xp.argsort(draws.uniform()), is_new=True)
    return out


@lowers("native_dropout")
def _dropout(x: Array, p: float, training: bool | None) -> tuple[Array, Array]:
    expect(0 <= p <= 1 and x.dtype in dtypes.INEXACT)
    if training is False:
        return x, xp.ones_like(x, dtype=dtypes.bool_)
    mask = _Draws.like(x, None).uniform() >= p
    return _dropout_backward(x, mask, 0.0 if p == 1 else 1 / (1 - p)), mask


@lowers("native_dropout_backward")
def _dropout_backward(grad: Array, mask: Array, scale: float) -> Array:
    expect(grad.dtype in dtypes.INEXACT)
    return cast(wide(grad) * mask * scale, grad.dtype)
