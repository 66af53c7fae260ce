"""Kernels for linear layers, embeddings and attention."""

import math

from tensorwire_api import dtypes
from tensorwire_api.ops import nn_layers
from tensorwire_api.schema.index import out_of_range
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.nn import widened
from tensorwire_server.kernels.registry import kernel


@kernel(nn_layers.linear)
def linear(
    xp: Namespace, x: NDArray, /, weight: NDArray, bias: NDArray | None, *, result: Tensor
) -> NDArray:
    wide, packed = dtypes.widened(x.dtype), weight.flags.c_contiguous or weight.flags.f_contiguous
    matrix = weight.astype(wide, copy=not packed).T
    bias = None if bias is None else widened(bias)

    def apply(x: NDArray) -> NDArray:
        # As one matrix, since a stack of them would be one product each.
        rows = x.astype(wide, order="C", copy=False).reshape(math.prod(x.shape[:-1]), x.shape[-1])
        product = xp.matmul(rows, matrix)
        if bias is not None:
            product += bias
        return product.reshape(*x.shape[:-1], len(weight))

    if x.dtype == wide and x.flags.c_contiguous:
        return apply(x)
    found = xp.empty(result.shape, result.dtype)
    for index in slices(x.shape[:-1], nn_layers.linear_row_bytes(weight.shape, x.dtype)):
        found[index] = apply(x[index])
    return found


@kernel(nn_layers.embedding)
def embedding(
    xp: Namespace, x: NDArray, /, weight: NDArray, padding_idx: int | None, *, result: Tensor
) -> NDArray:
    for end in int(x.min()), int(x.max()):
        if not 0 <= end < len(weight):
            raise out_of_range(end, 0, len(weight))
    found = xp.empty(result.shape, result.dtype)
    for index in slices(x.shape, nn_layers.embedding_row_bytes(weight.shape, weight.dtype)):
        found[index] = weight[x[(*index, ...)].astype(dtypes.int64, copy=False)]
    return found


def _for_heads(xp: Namespace, x: NDArray, result: Tensor, index: tuple[slice, ...]) -> NDArray:
    """The keys or values for a slice of the batch, where several query heads may share one."""
    batch = result.shape[:-2]
    if x.ndim < 3 or x.shape[-3] in (1, batch[-1]):
        return widened(xp.broadcast_to(x, batch + x.shape[-2:])[index])
    heads = xp.arange(index[-1].start, index[-1].stop) // (batch[-1] // x.shape[-3])
    return widened(xp.broadcast_to(x, batch[:-1] + x.shape[-3:])[(*index[:-1], heads)])


def attention_weights(
    xp: Namespace, scaled: NDArray, keys: NDArray, mask: NDArray | None, causal_rows: slice | None
) -> tuple[NDArray, NDArray]:
    """The softmax of some queries' scores, as numerators and a divisor for each query.

    Keys that all of them are too early to see are left out. A query that sees no key gets zeros.
    """
    seen = keys.shape[-2] if causal_rows is None else min(causal_rows.stop, keys.shape[-2])
    scores = xp.matmul(scaled, keys[..., :seen, :].swapaxes(-1, -2))
    if mask is not None and mask.dtype == dtypes.bool_:
        xp.copyto(scores, -math.inf, where=~mask[..., :seen])
    elif mask is not None:
        scores += mask[..., :seen].astype(scores.dtype, copy=False)
    if causal_rows is not None:
        later = xp.arange(seen) > xp.arange(causal_rows.start, causal_rows.stop)[:, None]
        xp.copyto(scores, -math.inf, where=later)
    top = scores.max(axis=-1, keepdims=True)
    xp.copyto(top, 0, where=top == -math.inf)
    scores -= top
    xp.exp(scores, out=scores)
    return scores, xp.maximum(scores.sum(axis=-1, keepdims=True), 1)  # any other row has an exp(0)


@kernel(nn_layers.scaled_dot_product_attention)
def scaled_dot_product_attention(
    xp: Namespace,
    query: NDArray,
    key: NDArray,
    value: NDArray,
    attn_mask: NDArray | None,
    dropout_p: float,
    is_causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
    result: Tensor,
) -> NDArray:
    found, sources = xp.zeros(result.shape, result.dtype), key.shape[-2]
    if not sources:
        return found
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    query = xp.broadcast_to(query, (*result.shape[:-1], query.shape[-1]))
    if attn_mask is not None:
        attn_mask = xp.broadcast_to(attn_mask, (*result.shape[:-1], sources))
    query_bytes, head_bytes = nn_layers.attention_bytes(query.shape, value.shape, query.dtype)

    def attend(index: tuple[slice, ...], keys: NDArray, values: NDArray) -> NDArray:
        mask, rows = None if attn_mask is None else attn_mask[index], index[-1]
        weights, totals = attention_weights(
            xp, widened(query[index]) * scale, keys, mask, rows if is_causal else None
        )
        weighted = xp.matmul(weights, values[..., : weights.shape[-1], :])
        weighted /= totals
        return weighted

    for heads in slices(result.shape[:-2], head_bytes):
        shared = [_for_heads(xp, x, result, heads) for x in (key, value)]
        for rows in slices(result.shape[-2:-1], query_bytes):
            found[heads + rows] = attend(heads + rows, *shared)
        del shared  # before the next ones are made
    return found
