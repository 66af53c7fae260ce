"""Rarer ops, which run as PyTorch's own decompositions into those that are lowered.

Its whole table cannot be taken, since some entries are written in terms of each other.
"""

from __future__ import annotations

from typing import Any

import torch
from torch._decomp import decomposition_table

from tensorwire._torch.registry import Kernel, by_place, kernel, overload, register, tensors_in
from tensorwire._torch.tensors import Tensor

_NAMES = """
    _addmm_activation _prelu_kernel_backward _weight_norm_interface addr
    binary_cross_entropy_backward channel_shuffle col2im glu glu_backward grid_sampler_2d huber_loss
    huber_loss_backward im2col max_unpool2d max_unpool3d mse_loss mse_loss_backward
    multi_margin_loss multilabel_margin_loss_forward mvlgamma pixel_shuffle
    pixel_unshuffle renorm smooth_l1_loss smooth_l1_loss_backward trace tril_indices triu_indices
"""


def _composed(op: Any) -> Kernel:
    decomposition = by_place(op, decomposition_table[op])

    def run(*values: Any) -> Any:
        given = {each.untyped_storage()._cdata for each in tensors_in(values)}

        def own(x: Any) -> Any:
            is_view = isinstance(x, torch.Tensor) and x.untyped_storage()._cdata in given
            return x.clone() if is_view else x

        results = decomposition(*values)
        return tuple(map(own, results)) if isinstance(results, tuple | list) else own(results)

    return run


for _op in map(overload, _NAMES.split()):
    register(_op, _composed(_op))


@kernel("narrow_copy")
def _narrow_copy(tensor: Tensor, *where: int) -> Tensor:
    return tensor.narrow(*where).clone(memory_format=torch.contiguous_format)
