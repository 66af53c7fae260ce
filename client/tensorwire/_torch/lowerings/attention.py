"""Attention as one op each way, and the fast paths of `torch.nn`'s transformer layers."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch.nn import functional

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire._ops import main as xp
from tensorwire._ops import nn
from tensorwire._torch import strides
from tensorwire._torch.composites import is_transformed, overrides
from tensorwire._torch.registry import as_arrays, kernel, lowers, overload
from tensorwire._torch.tensors import Tensor, blank, owned, tensor_of
from tensorwire_api.ops import nn_gradients

_FUSED = "_scaled_dot_product_fused_attention_overrideable"
_fused = overload(_FUSED)


@overrides(overload("scaled_dot_product_attention"))
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    dropout: float,
    is_causal: bool,
    scale: Any,
    grouped: bool,
) -> Tensor:
    """PyTorch's composition stores every score, and takes what the fused op does not."""
    if dropout or is_transformed() or not torch._C._get_overrideable_sdp_enabled():
        return NotImplemented
    operands = query, key, value
    if any(x.dim() != 4 or x.dtype != query.dtype or x.device != query.device for x in operands):
        return NotImplemented
    heads, groups = query.shape[1], key.shape[1]
    fits = (
        query.is_floating_point()
        and key.shape[:3] == value.shape[:3]
        and (query.shape[0], query.shape[3]) == (key.shape[0], key.shape[3])
        and (heads == groups or (grouped and groups and heads % groups == 0))
    )
    if mask is not None:
        fits = fits and not (is_causal or mask.requires_grad) and mask.device == query.device
        fits = fits and mask.dtype in (torch.bool, query.dtype, torch.float32)
    return _fused(*operands, mask, 0.0, is_causal, scale=scale)[0] if fits else NotImplemented


@kernel(_FUSED, falls_back=False)
def _forward(query: Tensor, *others: Any) -> tuple[Any, ...]:
    q, k, v, mask, dropout, causal, _, scale = as_arrays((query, *others), set())
    x = nn.scaled_dot_product_attention(
        q, k, v, mask, dropout, causal, scale=scale, enable_gqa=True
    )
    # The result lies as the query does, so that joining the heads again needs no copy.
    order = None if query.is_contiguous() else strides.order_of(query.stride())
    result = tensor_of(x if order is None else owned(xp.permute_dims(x, order), set()), order)
    # The backward op needs none of the rest, so they never get memory.
    rows, index = query.shape[:-1], query.device.index
    totals = blank(rows, strides.dense(rows, None), torch.float32, index)
    seed, offset = (blank((), (), torch.int64, index) for _ in range(2))
    return result, totals, None, None, rows[-1], k.shape[-2], seed, offset, None


@lowers(f"{_FUSED}_backward")
def _backward(
    grad: Array, query: Array, key: Array, value: Array, mask: Any, *others: Any
) -> tuple[Any, ...]:
    *_, is_causal, _, _, scale = others
    batch, groups = key.shape[:2]
    if (heads := query.shape[1]) != groups:
        key, value = (xp.repeat(x, heads // groups, axis=1) for x in (key, value))
    operands = grad, query, key, value, mask, is_causal, scale
    of_query, *shared = call(Array, nn_gradients.attention_gradients, operands)
    if heads != groups:
        split = batch, groups, heads // groups
        shared = [xp.sum(xp.reshape(x, split + x.shape[2:]), axis=2) for x in shared]
    return of_query, *shared, None


def _as_bias(mask: Any, mask_type: int | None, query: Tensor) -> Any:
    """Here any element that is not 0 hides a key. A mask of type 1 has a row a sequence."""
    if mask is None:
        return None
    mask = mask[:, None, None] if mask_type == 1 and mask.dim() == 2 else mask
    return torch.zeros_like(mask, dtype=query.dtype).masked_fill(mask != 0, -math.inf)


@kernel("_native_multi_head_attention", falls_back=False)
def _multi_head(query: Tensor, key: Tensor, value: Tensor, _: int, heads: int, *others: Any) -> Any:
    in_weight, in_bias, out_weight, out_bias, mask, with_weights, averaged, mask_type = others
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    query, key, value = (
        functional.linear(*each).unflatten(-1, (heads, -1)).transpose(1, 2) for each in parts
    )
    bias, weights = _as_bias(mask, mask_type, query), None
    if with_weights:
        scores = query @ key.mT / math.sqrt(query.shape[-1])
        weights = (scores if bias is None else scores + bias).softmax(-1)
        mixed, weights = weights @ value, weights.mean(1) if averaged else weights
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
    return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), weights


@kernel("_transformer_encoder_layer_fwd", falls_back=False)
def _encoder_layer(x: Tensor, width: int, heads: int, *others: Any) -> Tensor:
    projections, (use_gelu, norm_first, eps), (mask, mask_type) = (
        others[:4],
        others[4:7],
        others[15:],
    )
    norms, layers = (others[7:9], others[9:11]), (others[11:13], others[13:15])

    def attend(x: Tensor) -> Tensor:
        return _multi_head(x, x, x, width, heads, *projections, mask, False, False, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *layers[0])
        return functional.linear(functional.gelu(hidden) if use_gelu else hidden.relu(), *layers[1])

    for block, parameters in zip((attend, feed_forward), norms, strict=True):
        norm = functools.partial(functional.layer_norm, normalized_shape=(width,), eps=eps)
        weight, bias = parameters
        if norm_first:
            x = x + block(norm(x, weight=weight, bias=bias))
        else:
            x = norm(x + block(x), weight=weight, bias=bias)
    return x


@kernel("_nested_tensor_from_mask_left_aligned", falls_back=False)
def _can_nest(*_: Tensor) -> bool:
    """There are no nested tensors here, and this makes `TransformerEncoder` do without."""
    return False
