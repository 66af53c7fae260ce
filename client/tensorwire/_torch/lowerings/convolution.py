"""Convolution in one to three dimensions, on the server's ops for two."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._ops import nn
from tensorwire._torch.axes import on_axis, padded, per_axis
from tensorwire._torch.registry import LackingError, expect, lowers
from tensorwire_api.ops import nn_gradients
from tensorwire_api.schema.spec import Ints


class _Convolution(NamedTuple):
    """The settings. A line is an image of one row, and a volume a sum over its filters' depth."""

    stride: Ints
    padding: Ints
    dilation: Ints
    groups: int

    @classmethod
    def of(cls, x: Array, weight: Array, groups: int, *settings: Any) -> _Convolution:
        expect(3 <= x.ndim == weight.ndim <= 5)
        if x.dtype.kind in "biu" or 0 in x.shape[1:]:
            raise LackingError
        stride, padding, dilation = (per_axis(each, x.ndim - 2) for each in settings)
        return cls(stride, padding, dilation, groups)

    @property
    def _flat(self) -> tuple[Any, ...]:
        return (
            (1, *self.stride)[-2:],
            (0, *self.padding)[-2:],
            (1, *self.dilation)[-2:],
            self.groups,
        )

    def _planes(self, length: int, taps: int) -> Iterator[tuple[int, slice]]:
        """For each tap of the depth, the planes of the padded input that it meets."""
        reach = length + 2 * self.padding[0] - (taps - 1) * self.dilation[0]
        expect(reach > 0)
        for tap in range(taps):
            yield tap, slice(start := tap * self.dilation[0], start + reach, self.stride[0])

    def _deepened(self, x: Array) -> Array:
        return padded(x, [(self.padding[0],) * 2, (0, 0), (0, 0)])

    def forward(self, x: Array, weight: Array, bias: Array | None = None) -> Array:
        if x.ndim == 4:
            return nn.conv2d(x, weight, bias, *self._flat)
        if x.ndim == 3:
            return self.forward(x[:, :, None], weight[:, :, None], bias)[:, :, 0]
        deep, total = self._deepened(x), None
        for tap, planes in self._planes(x.shape[2], weight.shape[2]):
            part = deep[:, :, planes]
            term = self.forward(_as_batch(part), weight[:, :, tap], None if tap else bias)
            total = term if total is None else total + term
        return _as_volumes(total, len(x), part.shape[2])  # type: ignore[arg-type]

    def of_input(self, grad: Array, weight: Array, shape: Ints) -> Array:
        if grad.ndim == 4:
            return grad._run(nn_gradients.conv2d_input_gradient, weight, shape, *self._flat)
        if grad.ndim == 3:
            image = (*shape[:2], 1, shape[2])
            return self.of_input(grad[:, :, None], weight[:, :, None], image)[:, :, 0]
        deep = self._deepened(xp.zeros(shape, dtype=grad.dtype, device=grad.device))
        batch = _as_batch(grad)
        for tap, planes in self._planes(shape[2], weight.shape[2]):
            term = self.of_input(batch, weight[:, :, tap], (len(batch), shape[1], *shape[3:]))
            deep[:, :, planes] += _as_volumes(term, len(grad), grad.shape[2])
        return deep[:, :, self.padding[0] : self.padding[0] + shape[2]]

    def of_weight(self, grad: Array, x: Array, shape: Ints) -> Array:
        if grad.ndim == 4:
            return grad._run(nn_gradients.conv2d_weight_gradient, x, shape, *self._flat)
        if grad.ndim == 3:
            return self.of_weight(grad[:, :, None], x[:, :, None], (*shape[:2], 1, shape[2]))[
                :, :, 0
            ]
        deep, batch = self._deepened(x), _as_batch(grad)
        terms = [
            self.of_weight(batch, _as_batch(deep[:, :, planes]), shape[:2] + shape[3:])
            for _, planes in self._planes(x.shape[2], shape[2])
        ]
        return xp.stack(terms, axis=2)


def _as_batch(volumes: Array) -> Array:
    count, channels, depth, *image = volumes.shape
    return xp.reshape(xp.moveaxis(volumes, 2, 1), (count * depth, channels, *image))


def _as_volumes(batch: Array, count: int, depth: int) -> Array:
    return xp.moveaxis(xp.reshape(batch, (count, depth, *batch.shape[1:])), 1, 2)


@lowers("convolution", "_convolution", like=0)
def _convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    extra: Any,
    groups: int,
    *_: bool,
) -> Array:
    how = _Convolution.of(x, weight, groups, stride, padding, dilation)
    if not transposed:
        return how.forward(x, weight, bias)
    axes = zip(x.shape[2:], weight.shape[2:], *how[:3], per_axis(extra, x.ndim - 2), strict=True)
    lengths, margins = [], []
    for length, taps, step, margin, gap, more in axes:
        expect(0 <= more < max(step, gap))
        lengths.append((length - 1) * step - 2 * margin + gap * (taps - 1) + more + 1)
        margins.append((0, more // step))  # whole steps, which only a dilation allows
    shape = (len(x), weight.shape[1] * groups, *lengths)
    result = how.of_input(padded(x, margins), weight, shape)
    expect(bias is None or (bias.shape == shape[1:2] and bias.dtype == x.dtype))
    return result if bias is None else result + on_axis(bias, 1, x.ndim)


@lowers("convolution_backward", like=1)
def _convolution_backward(
    grad: Array,
    x: Array,
    weight: Array,
    _: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    extra: Any,
    groups: int,
    wanted: list[bool],
) -> tuple[Array | None, ...]:
    how = _Convolution.of(x, weight, groups, stride, padding, dilation)
    of_bias = xp.sum(grad, axis=(0, *range(2, x.ndim))) if wanted[2] else None
    if not transposed:
        of_input = how.of_input(grad, weight, x.shape) if wanted[0] else None
        return of_input, how.of_weight(grad, x, weight.shape) if wanted[1] else None, of_bias
    steps = [
        more // step for more, step in zip(per_axis(extra, x.ndim - 2), how.stride, strict=True)
    ]
    of_input = padded(how.forward(grad, weight), [(0, -n) for n in steps]) if wanted[0] else None
    x = padded(x, [(0, n) for n in steps])
    return of_input, how.of_weight(x, grad, weight.shape) if wanted[1] else None, of_bias
