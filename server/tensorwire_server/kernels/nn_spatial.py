"""Kernels for convolution and pooling. CuPy has no cuDNN, so both are built on strided windows."""

import math
from collections.abc import Callable
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import nn_spatial
from tensorwire_api.ops.nn_spatial import Padding, Sweep, sweeps
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.nn import widened
from tensorwire_server.kernels.registry import kernel

# NumPy takes about 50 ns to start each reduction, so short windows are folded one offset at a time.
_SHORT_WINDOW = 32


def _patch(
    xp: Namespace, x: NDArray, rows: slice, down: Sweep, across: Sweep, fill: float
) -> NDArray:
    """What these rows of the result read of `x`, padded and widened. It may be a view of `x`."""
    shape = down.reach(rows.stop - rows.start), across.reach(across.steps)
    top, left = rows.start * down.stride - down.before, -across.before
    inside = x[..., max(top, 0) : max(top + shape[0], 0), : max(left + shape[1], 0)]
    if inside.shape[-2:] == shape:
        return widened(inside)
    patch = xp.full((*x.shape[:-2], *shape), fill, dtypes.widened(x.dtype))
    patch[..., max(-top, 0) :, -left:][..., : inside.shape[-2], : inside.shape[-1]] = inside
    return patch


def _windows(xp: Namespace, x: NDArray, axis: int, sweep: Sweep) -> NDArray:
    """A view in which `axis` counts the windows, and a new first axis the places in one."""
    shape, strides, step = list(x.shape), list(x.strides), x.strides[axis]
    shape[axis] = (shape[axis] - sweep.reach(1)) // sweep.stride + 1
    strides[axis] = step * sweep.stride
    return xp.lib.stride_tricks.as_strided(
        x, (sweep.size, *shape), (step * sweep.dilation, *strides)
    )


def unrolled(xp: Namespace, x: NDArray, rows: slice, down: Sweep, across: Sweep) -> NDArray:
    """The windows for these rows of the result, by (channel, tap down, tap across, *place)."""
    windows = _windows(xp, _windows(xp, _patch(xp, x, rows, down, across, 0), -1, across), -2, down)
    return xp.ascontiguousarray(windows.transpose(3, 0, 1, 2, 4, 5))


@kernel(nn_spatial.conv2d)
def conv2d(
    xp: Namespace,
    x: NDArray,
    /,
    weight: NDArray,
    bias: NDArray | None,
    stride: Ints,
    padding: Padding,
    dilation: Ints,
    groups: int,
    *,
    result: Tensor,
) -> NDArray:
    down, across = sweeps(x.shape, weight.shape[2:], stride, padding, dilation)
    found = xp.empty(result.shape, result.dtype)
    x, batch = (x, found) if x.ndim == 4 else (x[None], found[None])
    outputs, taps = len(weight), math.prod(weight.shape[1:])
    filters = weight.astype(dtypes.widened(x.dtype), order="C", copy=False)
    filters = filters.reshape(groups, outputs // groups, taps)
    bias = None if bias is None else widened(bias)[:, None]

    def correlate(images: slice, rows: slice) -> NDArray:
        windows = unrolled(xp, x[images], rows, down, across)
        places = windows.shape[3:]  # image, row and column; one product a group
        product = xp.matmul(filters, windows.reshape(groups, taps, math.prod(places)))
        product = product.reshape(outputs, -1)
        if bias is not None:
            product += bias
        return product.reshape(outputs, *places).swapaxes(0, 1)

    row_bytes = nn_spatial.conv_row_bytes(weight.shape, groups, x.dtype, down, across)
    for images, rows in slices((len(x), down.steps), row_bytes):
        batch[images, :, rows] = correlate(images, rows)
    return found


def _pool(
    xp: Namespace,
    x: NDArray,
    result: Tensor,
    both: tuple[Sweep, Sweep],
    divisor: Callable[[slice], Any] | None = None,
) -> NDArray:
    """Each window's greatest element, or its sum over the `divisor` for those rows."""
    lowest = xp.iinfo(x.dtype).min if x.dtype.kind in "iu" else -math.inf
    fill, combine = (0, xp.add) if divisor else (lowest, xp.maximum)

    def fold(x: NDArray, axis: int) -> NDArray:
        windows = _windows(xp, x, axis, both[axis])
        if len(windows) > _SHORT_WINDOW:
            return windows.sum(axis=0) if divisor else windows.max(axis=0)
        folded = windows[0].copy()
        for offset in range(1, len(windows)):
            combine(folded, windows[offset], out=folded)
        return folded

    found = xp.empty(result.shape, result.dtype)
    for index in slices(result.shape[:-1], nn_spatial.pool_row_bytes(x.dtype, *both)):
        pooled = fold(fold(_patch(xp, x[index[:-1]], index[-1], *both, fill), -2), -1)
        if divisor:
            pooled /= divisor(index[-1])
        found[index] = pooled
        del pooled  # before the next is made
    return found


@kernel(nn_spatial.max_pool2d)
def max_pool2d(
    xp: Namespace,
    x: NDArray,
    /,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    *,
    result: Tensor,
) -> NDArray:
    both = sweeps(x.shape, kernel_size, stride or kernel_size, padding, dilation, ceil_mode)
    return _pool(xp, x, result, both)


@kernel(nn_spatial.avg_pool2d)
def avg_pool2d(
    xp: Namespace,
    x: NDArray,
    /,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
    *,
    result: Tensor,
) -> NDArray:
    def counts(sweep: Sweep) -> NDArray:
        starts = xp.arange(sweep.steps) * sweep.stride - sweep.before
        margin = sweep.before if count_include_pad else 0
        inside = xp.minimum(starts + sweep.size, sweep.length + margin) - starts.clip(-margin, None)
        return inside.astype(dtypes.widened(x.dtype))

    both = sweeps(x.shape, kernel_size, stride or kernel_size, padding, (1, 1), ceil_mode)
    if divisor_override is not None:
        return _pool(xp, x, result, both, lambda _: float(divisor_override))
    heights, widths = map(counts, both)
    return _pool(xp, x, result, both, lambda rows: heights[rows, None] * widths)
