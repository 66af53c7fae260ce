"""The backward forms of convolution and attention. `grad` is the gradient of the op's result."""

from typing import NamedTuple

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import ShapeError
from tensorwire_api.ops.nn_layers import scaled_dot_product_attention
from tensorwire_api.ops.nn_spatial import conv2d
from tensorwire_api.schema.argtypes import IntOrInts, Pair, as_shape
from tensorwire_api.schema.checks import require_ndim, require_same_dtype
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import SLICE_BYTES, slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor, extent

_A_TAP = 2000  # element steps, which is what Python takes to add one tap of one slice


def _require_gradient(grad: Tensor, result: Tensor) -> None:
    require_same_dtype(grad=grad, result=result)
    if grad.shape != result.shape:
        raise ShapeError(
            "grad has shape {shape}, and must have {expected}",
            shape=grad.shape,
            expected=result.shape,
        )


def _convolved(grad: Tensor, x: Tensor, weight: Tensor, *settings: Ints | int) -> Tensor:
    require_ndim(4, x=x)
    forward: Tensor = conv2d(x, weight, None, *settings)
    _require_gradient(grad, forward)
    return forward


@op(namespace="nn", function=False)
def conv2d_input_gradient(
    grad: Tensor,
    weight: Tensor,
    /,
    input_shape: IntOrInts,
    stride: Pair = (1, 1),
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv2d` for its input, a batch. This is also a transposed convolution."""
    x = Tensor(as_shape(input_shape), grad.dtype)
    forward = _convolved(grad, x, weight, stride, padding, dilation, groups)
    taps = extent(weight.shape[2:])
    slices = 1 + 2 * forward.work // SLICE_BYTES if forward.scratch > SLICE_BYTES // 2 else 1
    return x.costs(
        work=forward.work + _A_TAP * taps * min(slices, extent(grad.shape[::2])),
        scratch=2 * forward.scratch,
    )


@op(namespace="nn", function=False)
def conv2d_weight_gradient(
    grad: Tensor,
    x: Tensor,
    /,
    weight_shape: IntOrInts,
    stride: Pair = (1, 1),
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    groups: int = 1,
) -> Tensor:
    """The gradient of `conv2d` for its weight."""
    weight = Tensor(as_shape(weight_shape), grad.dtype)
    forward = _convolved(grad, x, weight, stride, padding, dilation, groups)
    held = weight.size * dtypes.widened(x.dtype).itemsize
    return weight.costs(work=forward.work, scratch=2 * forward.scratch + held)


class AttentionGradients(NamedTuple):
    """One for each operand."""

    query: Tensor
    key: Tensor
    value: Tensor


def attention_gradient_bytes(query: Ints, value: Ints, dtype: DType) -> tuple[int, int]:
    """Working memory for one query, and for one head: its keys' terms, and a slice of queries."""
    itemsize, (sources, outputs) = dtypes.widened(dtype).itemsize, value[-2:]
    features = query[-1] + outputs
    a_query = sources * (3 * itemsize + 9) + 3 * features * itemsize + 32
    return a_query, sources * (2 * features * itemsize + 8) + slice_bytes(query[-2:-1], a_query)


@op(namespace="nn", function=False)
def attention_gradients(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    /,
    attn_mask: Tensor | None = None,
    is_causal: bool = False,
    scale: float | None = None,
) -> AttentionGradients:
    """The gradients of `scaled_dot_product_attention`, for operands with equal leading axes.

    The scores are computed again, a slice at a time, so nothing of their size is ever kept.
    """
    forward: Tensor = scaled_dot_product_attention(query, key, value, attn_mask)
    _require_gradient(grad, forward)
    if not query.shape[:-2] == key.shape[:-2] == value.shape[:-2]:
        raise ShapeError(
            "query {query}, key {key} and value {value} must have the same leading axes",
            query=query.shape,
            key=key.shape,
            value=value.shape,
        )
    head_bytes = attention_gradient_bytes(query.shape, value.shape, query.dtype)[1]
    first, *others = (Tensor(each.shape, each.dtype) for each in (query, key, value))
    first.costs(work=3 * forward.work, scratch=slice_bytes(query.shape[:-2], head_bytes))
    return AttentionGradients(first, *others)
