"""`torch.autocast("tensorwire")`, with the choice of dtypes that PyTorch documents for CUDA."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tensorwire._torch import native
from tensorwire._torch.devices import is_ours
from tensorwire._torch.failures import hidden_from_dynamo
from tensorwire._torch.registry import LIBRARY, Kernel, overload, tensors_in

_KEY = "AutocastPrivateUse1"
_OFF = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, _KEY))
_ANY_OP = torch.library.Library("_", "IMPL")

_LOWER = """
    _thnn_fused_gru_cell _thnn_fused_lstm_cell addbmm addmm addmv addr baddbmm bmm chain_matmul
    conv1d conv1d.padding conv2d conv2d.padding conv3d conv3d.padding conv_tbc conv_transpose1d
    conv_transpose2d.input conv_transpose3d.input convolution einsum gru.data gru.input gru_cell
    linalg_multi_dot linalg_vecdot linear lstm.data lstm.input lstm_cell matmul mm mv prelu
    rnn_relu.data rnn_relu.input rnn_relu_cell rnn_tanh.data rnn_tanh.input rnn_tanh_cell
    scaled_dot_product_attention
"""
_SINGLE = """
    acos asin binary_cross_entropy binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss
    cosine_similarity cross_entropy_loss dist erfinv exp expm1 group_norm hinge_embedding_loss
    huber_loss kl_div l1_loss layer_norm log log10 log1p log2 logsumexp margin_ranking_loss mse_loss
    multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss nll_loss2d pdist
    poisson_nll_loss pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor reciprocal renorm rms_norm rsqrt
    sinh smooth_l1_loss soft_margin_loss softplus tan triplet_margin_loss upsample_bicubic2d
    upsample_bilinear2d upsample_linear1d upsample_trilinear3d
    cumprod cumsum linalg_matrix_norm linalg_matrix_norm.str_ord linalg_vector_norm log_softmax.int
    norm.Scalar norm.ScalarOpt_dim prod prod.dim_int softmax.int sum sum.dim_IntList
"""
_WIDEST = (
    "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"
)


def _is_eligible(x: Any) -> bool:
    return is_ours(x) and getattr(x, "dtype", None) in (torch.float32, torch.bfloat16, torch.half)


def _casting(op: Any, choose: Callable[[Sequence[Any]], Any]) -> Kernel:
    @hidden_from_dynamo
    def run(*values: Any, **settings: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(_OFF):
            # A dtype that the caller has given stands.
            if any(isinstance(each, torch.dtype) for each in (*values, *settings.values())):
                return op(*values, **settings)
            dtype = choose(values)

            def cast(x: Any) -> Any:
                return x.to(dtype) if _is_eligible(x) else x

            return op(
                *([*map(cast, x)] if type(x) is list else cast(x) for x in values), **settings
            )

    return run


def _widest(values: Sequence[Any]) -> Any:
    found = (each.dtype for each in tensors_in(values) if _is_eligible(each))
    return functools.reduce(torch.promote_types, found, torch.get_autocast_dtype(native.NAME))


def register() -> None:
    """Give the listed ops their casts, and let all others pass."""
    _ANY_OP.fallback(torch.library.fallthrough_kernel, _KEY)
    policies = {
        _LOWER: lambda _: torch.get_autocast_dtype(native.NAME),
        _SINGLE: lambda _: torch.float32,
        _WIDEST: _widest,
    }
    for names, choose in policies.items():
        for op in map(overload, names.split()):
            LIBRARY.impl(op, _casting(op, choose), _KEY)
