"""Kernels for the backward forms of convolution and attention."""

import itertools
import math
from collections.abc import Iterator

from tensorwire_api import dtypes
from tensorwire_api.ops import nn_gradients
from tensorwire_api.ops.nn_spatial import Sweep, conv_row_bytes, sweeps
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Ints
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.nn_layers import attention_weights
from tensorwire_server.kernels.nn_spatial import unrolled
from tensorwire_server.kernels.registry import kernel


def _by_group(xp: Namespace, grad: NDArray, groups: int) -> NDArray:
    """A matrix for each group, of its outputs by (image, row, column)."""
    images, outputs, *places = grad.shape
    by_output = xp.ascontiguousarray(grad.swapaxes(0, 1))
    return by_output.reshape(groups, outputs // groups, images * math.prod(places))


def _taps(sweep: Sweep, steps: slice) -> Iterator[tuple[int, slice, slice]]:
    """For each tap, which of those steps put it inside the input, and where."""
    for tap in range(sweep.size):
        start = tap * sweep.dilation - sweep.before
        first = max(steps.start, -(start // sweep.stride))
        end = min(steps.stop, (sweep.length - 1 - start) // sweep.stride + 1)
        if first < end:
            places = slice(
                start + first * sweep.stride, start + (end - 1) * sweep.stride + 1, sweep.stride
            )
            yield tap, slice(first - steps.start, end - steps.start), places


@kernel(nn_gradients.conv2d_input_gradient, widen=dtypes.HALF)
def conv2d_input_gradient(
    xp: Namespace,
    grad: NDArray,
    weight: NDArray,
    /,
    input_shape: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> NDArray:
    down, across = sweeps(input_shape, weight.shape[2:], stride, padding, dilation)
    found = xp.zeros(input_shape, grad.dtype)
    filters = weight.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))
    row_bytes = conv_row_bytes(weight.shape, groups, grad.dtype, down, across)
    for images, rows in slices((len(grad), down.steps), row_bytes):
        part, target = grad[images, :, rows], found[images].swapaxes(0, 1)
        windows = xp.matmul(filters.swapaxes(1, 2), _by_group(xp, part, groups))
        windows = windows.reshape(len(target), down.size, across.size, len(part), *part.shape[2:])
        both = itertools.product(_taps(down, rows), _taps(across, slice(0, across.steps)))
        for (i, steps_down, to_rows), (j, steps_across, to_columns) in both:
            target[:, :, to_rows, to_columns] += windows[:, i, j, :, steps_down, steps_across]
        del windows  # before the next are made
    return found


@kernel(nn_gradients.conv2d_weight_gradient, widen=dtypes.HALF)
def conv2d_weight_gradient(
    xp: Namespace,
    grad: NDArray,
    x: NDArray,
    /,
    weight_shape: Ints,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    groups: int,
) -> NDArray:
    down, across = sweeps(x.shape, weight_shape[2:], stride, padding, dilation)
    found, taps = xp.zeros(weight_shape, x.dtype), math.prod(weight_shape[1:])
    total = found.reshape(groups, -1, taps)
    row_bytes = conv_row_bytes(weight_shape, groups, x.dtype, down, across)
    for images, rows in slices((len(x), down.steps), row_bytes):
        windows = unrolled(xp, x[images], rows, down, across).reshape(groups, taps, -1)
        total += xp.matmul(_by_group(xp, grad[images, :, rows], groups), windows.swapaxes(1, 2))
        del windows
    return found


@kernel(nn_gradients.attention_gradients, widen=dtypes.HALF)
def attention_gradients(
    xp: Namespace,
    grad: NDArray,
    query: NDArray,
    key: NDArray,
    value: NDArray,
    /,
    attn_mask: NDArray | None,
    is_causal: bool,
    scale: float | None,
) -> list[NDArray]:
    found = of_query, of_key, of_value = [xp.zeros(x.shape, x.dtype) for x in (query, key, value)]
    if not key.shape[-2]:
        return found
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    if attn_mask is not None:
        attn_mask = xp.broadcast_to(attn_mask, (*query.shape[:-1], key.shape[-2]))
    query_bytes, head_bytes = nn_gradients.attention_gradient_bytes(
        query.shape, value.shape, query.dtype
    )

    def add_terms(heads: tuple[slice, ...], rows: slice) -> None:
        index = (*heads, rows)
        scaled, mask = query[index] * scale, None if attn_mask is None else attn_mask[index]
        weights, totals = attention_weights(
            xp, scaled, key[heads], mask, rows if is_causal else None
        )
        weights /= totals
        seen = (*heads, slice(weights.shape[-1]))
        of_value[seen] += xp.matmul(weights.swapaxes(-1, -2), grad[index])
        of_scores = xp.matmul(grad[index], value[seen].swapaxes(-1, -2))
        of_scores -= (of_scores * weights).sum(axis=-1, keepdims=True)
        of_scores *= weights
        of_query[index] = xp.matmul(of_scores, key[seen]) * scale
        of_key[seen] += xp.matmul(of_scores.swapaxes(-1, -2), scaled)

    for heads in slices(query.shape[:-2], head_bytes):
        for (rows,) in slices(query.shape[-2:-1], query_bytes):
            add_terms(heads, rows)
    return found
