"""Taking over ops that PyTorch composes of others, above autograd."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from tensorwire._torch import native
from tensorwire._torch.failures import hidden_from_dynamo
from tensorwire._torch.registry import KEY, LIBRARY, Kernel, with_defaults
from tensorwire._torch.tensors import Tensor


def decomposed(op: Any, *values: Any, **settings: Any) -> Any:
    """Run PyTorch's own composition."""
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *values, **settings)


def is_plain(*tensors: Tensor) -> bool:
    """Whether these are real tensors on one device, with no tracing or transform at work."""
    return (
        all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in tensors)
        and all(each.device == tensors[0].device for each in tensors)
        and tensors[0].device.type == native.NAME
        and not any(map(torch._C._functorch.is_legacy_batchedtensor, tensors))
        and not is_transformed()
        and not torch._C._len_torch_dispatch_stack()
        and not torch.jit.is_tracing()
    )


def is_transformed() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work."""
    return bool(
        torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0
    )


def overrides(op: Any) -> Callable[[Kernel], Kernel]:
    """Register a function of tensors, which gives `NotImplemented` to leave a call to PyTorch."""

    def decorate(function: Kernel) -> Kernel:
        complete = with_defaults(op, function)

        @hidden_from_dynamo
        def run(*values: Any, **settings: Any) -> Any:
            result = complete(*values, **settings)
            return decomposed(op, *values, **settings) if result is NotImplemented else result

        for key in KEY, f"Autograd{KEY}":
            LIBRARY.impl(op, run, key)
        return function

    return decorate
