"""Convolution and pooling over the last two axes, with the results of `torch.nn.functional`.

An image is (channels, height, width), and `x` is one or a batch. The unit of work is one row of one
image's result.
"""

from typing import Literal, NamedTuple, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.ops.linalg import product_work
from tensorwire_api.ops.nn_layers import require_layer
from tensorwire_api.schema.argtypes import Pair
from tensorwire_api.schema.checks import require_at_least, require_dtype, require_ndim
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor, extent

Padding: TypeAlias = Pair | Literal["same", "valid"]


class Sweep(NamedTuple):
    """How a window moves along one axis."""

    length: int
    size: int
    stride: int
    dilation: int
    before: int
    """The padding before the first element."""
    steps: int

    def reach(self, steps: int) -> int:
        """How many elements, padding included, so many windows in a row span."""
        return (steps - 1) * self.stride + (self.size - 1) * self.dilation + 1


def sweeps(
    shape: Ints, size: Ints, stride: Ints, padding: Padding, dilation: Ints, ceil_mode: bool = False
) -> tuple[Sweep, Sweep]:
    """How a window moves down and across images of `shape`."""
    if len(shape) not in (3, 4) or 0 in shape[-2:]:
        raise ShapeError(
            "x has shape {shape}, and must be (N, C, H, W) or (C, H, W) with H and W at least 1",
            shape=shape,
        )
    require_at_least(1, kernel_size=min(size), stride=min(stride), dilation=min(dilation))
    if padding == "same" and max(stride) > 1:
        raise InvalidValueError("padding 'same' needs stride 1, not {stride}", stride=stride)

    def along(axis: int) -> Sweep:
        length, step, span = shape[axis], stride[axis], (size[axis] - 1) * dilation[axis] + 1
        both = (span - 1) * (padding == "same") if isinstance(padding, str) else 2 * padding[axis]
        require_at_least(0, padding=both // 2)
        steps = (length + both - span + (step - 1) * ceil_mode) // step + 1
        if ceil_mode and (steps - 1) * step >= length + both // 2:
            steps -= 1  # a window may not start in the padding at the end
        if steps < 1:
            raise ShapeError(
                "a window that spans {span} does not fit in shape {shape} with padding {padding}",
                span=span,
                shape=shape,
                padding=padding,
            )
        # A stride or dilation that is never stepped may be any int, so it is not kept.
        gap = dilation[axis] if size[axis] > 1 else 1
        return Sweep(length, size[axis], step if steps > 1 else 1, gap, both // 2, steps)

    return along(-2), along(-1)


def _patch_size(down: Sweep, across: Sweep) -> int:
    """The most padded input that a row of the result adds to a slice, for each channel."""
    return max(down.reach(1), down.stride) * across.reach(across.steps)


def conv_row_bytes(weight: Ints, groups: int, dtype: DType, down: Sweep, across: Sweep) -> int:
    """Working memory for a row of the result: its padded input, its windows unrolled, itself."""
    unrolled = down.size * across.size * across.steps
    elements = (groups * weight[1] or 1) * (_patch_size(down, across) + unrolled)
    return (elements + weight[0] * across.steps) * dtypes.widened(dtype).itemsize


@op(namespace="nn")
def conv2d(
    x: Tensor,
    /,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = (1, 1),
    padding: Padding = (0, 0),
    dilation: Pair = (1, 1),
    groups: int = 1,
) -> Tensor:
    """Cross-correlate `x`, of shape (N, C, H, W) or (C, H, W), with filters, and add `bias`.

    `weight` has shape (outputs, C / groups, height, width). The padding is zeros: "valid" is none,
    and "same" keeps H and W, with an odd row or column at the end.
    """
    require_ndim(4, weight=weight)
    require_layer(x, weight, bias)
    require_at_least(1, groups=groups)
    down, across = sweeps(x.shape, weight.shape[2:], stride, padding, dilation)
    outputs, channels = weight.shape[0], x.shape[-3]
    if outputs % groups or weight.shape[1] * groups != channels:
        raise ShapeError(
            "weight has shape {weight}, unfit for {channels} channels with groups={groups}",
            weight=weight.shape,
            channels=channels,
            groups=groups,
        )
    result = Tensor((*x.shape[:-3], outputs, down.steps, across.steps), x.dtype)
    rows = (*x.shape[:-3], down.steps)
    row_bytes = conv_row_bytes(weight.shape, groups, x.dtype, down, across)
    as_it_lies = weight.contiguous and x.dtype not in dtypes.HALF
    held = 0 if as_it_lies else (weight.size + outputs) * dtypes.widened(x.dtype).itemsize
    multiply_adds = extent(result.shape) * extent(weight.shape[1:])
    return result.costs(
        work=product_work(multiply_adds, x.dtype) + extent(rows) * row_bytes // 4,
        scratch=slice_bytes(rows, row_bytes) + held,
    )


def pool_row_bytes(dtype: DType, down: Sweep, across: Sweep) -> int:
    """Working memory for a row of one channel's result: its padded input, and both passes."""
    kept = across.reach(across.steps) + 2 * across.steps
    return (_patch_size(down, across) + kept) * dtypes.widened(dtype).itemsize


def _pooled(
    x: Tensor, size: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Tensor:
    down, across = sweeps(x.shape, size, stride or size, padding, dilation, ceil_mode)
    if any(each.before > each.size // 2 for each in (down, across)):
        raise InvalidValueError(
            "padding {padding} must be at most half of kernel_size {kernel_size}",
            padding=padding,
            kernel_size=size,
        )
    rows, row_bytes = (*x.shape[:-2], down.steps), pool_row_bytes(x.dtype, down, across)
    a_row = row_bytes // 4 + down.size * across.reach(across.steps) + across.size * across.steps
    return Tensor((*rows, across.steps), x.dtype).costs(
        work=extent(rows) * a_row,
        scratch=slice_bytes(rows, row_bytes) + 32 * (down.steps + across.steps),
    )


@op(namespace="nn")
def max_pool2d(
    x: Tensor,
    /,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    ceil_mode: bool = False,
) -> Tensor:
    """The greatest element of each window in `x`, of shape (N, C, H, W) or (C, H, W).

    `stride` is by default `kernel_size`. `ceil_mode` keeps a last window that hangs over the end.
    """
    require_dtype(dtypes.INTEGER + dtypes.FLOAT, x=x)
    return _pooled(x, kernel_size, stride, padding, dilation, ceil_mode)


@op(namespace="nn")
def avg_pool2d(
    x: Tensor,
    /,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = (0, 0),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window in `x`, of shape (N, C, H, W) or (C, H, W).

    `stride` is by default `kernel_size`. `ceil_mode` keeps a last window that hangs over the end.
    The sum is divided by `divisor_override`, or else by the number of elements: with
    `count_include_pad` that counts the padding, but never what hangs over.
    """
    require_dtype(dtypes.FLOAT, x=x)
    if divisor_override == 0:
        raise InvalidValueError("divisor_override must not be 0")
    return _pooled(x, kernel_size, stride, padding, (1, 1), ceil_mode)
