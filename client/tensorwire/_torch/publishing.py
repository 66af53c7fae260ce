"""A PyTorch model as a function of arrays, which `tw.publish_function` can trace."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves, tree_map

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._session.recording import refusal, using
from tensorwire._torch import native
from tensorwire._torch.sharing import to_tensor
from tensorwire._torch.tensors import array_of
from tensorwire_api import errors


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return array_of(value.to(native.NAME) if value.is_cpu else value)


def _results(returned: Any) -> Any:
    """A dict loses the entries that are not tensors, such as a language model's cache."""
    if isinstance(returned, dict):
        are_tensors = {k: all(map(torch.is_tensor, tree_leaves(x))) for k, x in returned.items()}
        returned = {name: x for name, x in returned.items() if are_tensors[name]}
    return tree_map(_as_array, returned)


def as_function(model: Any, examples: Sequence[Any]) -> tuple[Callable[..., Any], list[Any]] | None:
    """The function and its examples; None if neither the model nor an example is PyTorch's."""
    is_module = isinstance(model, torch.nn.Module)
    if not is_module and not any(isinstance(each, torch.Tensor) for each in examples):
        return None
    # Publishing traces all of it anyway, so what `torch.compile` has wrapped will do.
    model = getattr(model, "_orig_mod", getattr(model, "_torchdynamo_orig_callable", model))
    if is_module and any(each.training for each in model.modules()):
        raise errors.InvalidValueError("the model is in training mode; call its eval() first")
    arrays, is_warm = [asarray(_as_array(each)) for each in examples], False

    def function(*traced: Array) -> Any:
        nonlocal is_warm
        if not is_warm:  # a table that the model makes once and keeps must not be a traced one
            with using(None), torch.no_grad():
                model(*(to_tensor(x.copy()) for x in arrays))
            is_warm = True
        state = torch.get_rng_state()
        # Libraries leave out their checks of values if they are told that this is a trace.
        with torch.no_grad(), mock.patch.object(torch.compiler, "_is_compiling_flag", True):
            results = _results(model(*map(to_tensor, traced)))
        if not torch.equal(state, torch.get_rng_state()):
            raise refusal(
                "the model draws random numbers on the CPU, which would be the same at each call; "
                "draw them with device='tensorwire'"
            )
        return results

    function.__signature__ = inspect.signature(model.forward if is_module else model)  # type: ignore[attr-defined]
    return function, arrays
