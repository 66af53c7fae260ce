"""Linear layers, embeddings and attention, with the results of `torch.nn.functional`."""

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.ops.linalg import product_work
from tensorwire_api.ops.nn import require_inference, require_parameters
from tensorwire_api.schema.argtypes import IntTensor
from tensorwire_api.schema.checks import (
    broadcast,
    require_broadcastable,
    require_dtype,
    require_ndim,
    require_same_dtype,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor, extent


def require_layer(x: Tensor, weight: Tensor, bias: Tensor | None) -> None:
    """All three have one floating-point dtype, and `bias` has an element for each output."""
    require_dtype(dtypes.FLOAT, x=x)
    require_same_dtype(x=x, weight=weight, **({} if bias is None else {"bias": bias}))
    require_parameters(weight.shape[:1], bias=bias)


def linear_row_bytes(weight: Ints, dtype: dtypes.DType) -> int:
    """Working memory for one row of features, going in and coming out."""
    return sum(weight) * dtypes.widened(dtype).itemsize


@op(namespace="nn")
def linear(x: Tensor, /, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, where `weight` has shape (outputs, inputs)."""
    require_ndim(1, or_more=True, x=x)
    require_ndim(2, weight=weight)
    require_layer(x, weight, bias)
    outputs, inputs = weight.shape
    if x.shape[-1] != inputs:
        raise ShapeError(
            "x has shape {x} and weight {weight}, and their last lengths must be equal",
            x=x.shape,
            weight=weight.shape,
        )
    result, wide = Tensor((*x.shape[:-1], outputs), x.dtype), dtypes.widened(x.dtype)
    transposed = weight.strides == (wide.itemsize, wide.itemsize * outputs)
    scratch = 0
    if wide != x.dtype or not (weight.contiguous or transposed):
        scratch += (weight.size + outputs) * wide.itemsize
    if wide != x.dtype or not x.contiguous:
        scratch += slice_bytes(x.shape[:-1], linear_row_bytes(weight.shape, x.dtype))
    return result.costs(work=product_work(extent(result.shape) * inputs, wide), scratch=scratch)


def embedding_row_bytes(weight: Ints, dtype: dtypes.DType) -> int:
    """Working memory for one index and the row that it selects."""
    return 8 + weight[1] * dtype.itemsize


@op(namespace="nn", sparse=True)
def embedding(x: IntTensor, /, weight: Tensor, padding_idx: int | None = None) -> Tensor:
    """The row of `weight` for each index in `x`. A negative index is out of range.

    `padding_idx` names a row that training leaves alone, so it has no effect on the result.
    """
    require_ndim(2, weight=weight)
    if padding_idx is not None and not -weight.shape[0] <= padding_idx < weight.shape[0]:
        raise InvalidValueError(
            "padding_idx is {padding_idx}, but weight has {rows} rows",
            padding_idx=padding_idx,
            rows=weight.shape[0],
        )
    scratch = slice_bytes(x.shape, embedding_row_bytes(weight.shape, weight.dtype))
    return Tensor((*x.shape, weight.shape[1]), weight.dtype).costs(scratch=scratch)


def attention_bytes(query: Ints, value: Ints, dtype: dtypes.DType) -> tuple[int, int]:
    """Working memory for one query, and for one head: keys, values and a slice of queries."""
    itemsize, (sources, outputs) = dtypes.widened(dtype).itemsize, value[-2:]
    features = query[-1] + outputs
    a_query = sources * (itemsize + 9) + 2 * features * itemsize + 32
    keys_and_values = sources * (2 * features * itemsize + 8)
    return a_query, keys_and_values + slice_bytes(query[-2:-1], a_query)


def _as_grouped(query: Tensor, name: str, x: Tensor) -> Ints:
    """The batch shape of keys or values, once each head stands for its group of query heads."""
    require_ndim(3, or_more=True, query=query, **{name: x})
    heads, groups = query.shape[-3], x.shape[-3]
    if heads % groups if groups else heads:
        raise ShapeError(
            "query has {heads} heads, which is no multiple of the {groups} of {argument}",
            heads=heads,
            groups=groups,
            argument=name,
        )
    return (*x.shape[:-3], heads)


@op(namespace="nn")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, over the last two axes.

    `scale` is by default one over the square root of the last length of `query`. A bool `attn_mask`
    is true where a query may see a key. With `is_causal`, query i sees only keys 0 to i. A query
    that sees no key gives zeros. With `enable_gqa`, each head of `key` and `value`, on axis -3,
    serves a run of query heads. This is inference, so `dropout_p` must be 0.
    """
    require_inference(dropout_p=dropout_p)
    require_dtype(dtypes.FLOAT, query=query)
    require_same_dtype(query=query, key=key, value=value)
    require_ndim(2, or_more=True, query=query, key=key, value=value)
    if query.shape[-1] != key.shape[-1] or key.shape[-2] != value.shape[-2]:
        raise ShapeError(
            "query {query}, key {key} and value {value} must end in (L, E), (S, E) and (S, V)",
            query=query.shape,
            key=key.shape,
            value=value.shape,
        )
    shared = {"key": key, "value": value}
    batches = (_as_grouped(query, n, x) if enable_gqa else x.shape[:-2] for n, x in shared.items())
    batch = broadcast(query.shape[:-2], *batches)
    scores = (*batch, query.shape[-2], key.shape[-2])
    if attn_mask is not None:
        require_dtype(dtypes.BOOL + dtypes.FLOAT, attn_mask=attn_mask)
        require_broadcastable(attn_mask.shape, scores)
    features = query.shape[-1] + value.shape[-1]
    copying = extent((*batch, key.shape[-2])) * features
    return Tensor((*scores[:-1], value.shape[-1]), query.dtype).costs(
        work=product_work(extent(scores) * features, query.dtype) + 5 * extent(scores) + copying,
        scratch=slice_bytes(batch, attention_bytes(query.shape, value.shape, query.dtype)[1]),
    )
