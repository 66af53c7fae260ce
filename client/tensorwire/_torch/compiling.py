"""The back end of `torch.compile`, and publishing a model.

Neither has lowerings of its own. Inside `tw.jit`, a tensor's buffer simply holds a traced array, so
the usual kernels record their ops.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._session.recording import current
from tensorwire._torch import native, strides
from tensorwire._torch.failures import guarded
from tensorwire._torch.fallback import FallbackWarning
from tensorwire._torch.functions import on_server
from tensorwire._torch.sharing import to_tensor
from tensorwire._torch.tensors import Tensor, array_of, memory_id, owned, tensor_of
from tensorwire_api import errors


def _is_ours(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == native.NAME


class _Graph:
    """A forward or backward graph of ATen ops, in which nothing is changed in place."""

    def __init__(self, module: Any, examples: Sequence[Any]) -> None:
        self._boxed_call = True  # it takes its inputs as one list, which it may empty
        self._module, self._function = module, on_server(self._trace)
        # Eager code may give other strides than those that the graph was traced with.
        for node in module.graph.nodes:
            if node.target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
                node.target = torch.ops.aten.reshape.default
        module.recompile()
        self._traces = any(map(_is_ours, examples))

    def __call__(self, inputs: list[Any]) -> Any:
        # A tensor on the CPU would be fixed in the trace, with the values that it has now.
        is_fixed = any(isinstance(x, torch.Tensor) and not _is_ours(x) for x in inputs)
        if self._traces and not is_fixed:
            try:
                return guarded(self._call)(inputs)
            except errors.TraceError as error:
                if current() is not None:
                    raise
                self._traces = False
                message = f"a compiled graph runs op by op, since it cannot be traced: {error}"
                warnings.warn(message, FallbackWarning, stacklevel=1)
        return self._module(*inputs)

    def _call(self, inputs: list[Any]) -> list[Any]:
        arrays = [array_of(x) if _is_ours(x) else x for x in inputs]
        results = self._function(arrays)
        taken = {memory_id(x) for x in arrays if isinstance(x, Array)}
        outputs = [_restored(each, inputs, taken) for each in results]
        inputs.clear()
        return outputs

    def _trace(self, arrays: list[Any]) -> list[Any]:
        inputs = [to_tensor(x) if isinstance(x, Array) else x for x in arrays]
        places = {_memory(x): place for place, x in enumerate(inputs) if _is_ours(x)}
        with torch.no_grad():
            return [_described(each, places) for each in self._module(*inputs)]


def _memory(tensor: Tensor) -> tuple[int, Any]:
    return tensor.untyped_storage()._cdata, tensor.dtype


def _described(value: Any, places: dict[Any, int]) -> tuple[Any, ...]:
    """A result as plain data. A view of an input, as of a saved weight, needs only its layout."""
    if not isinstance(value, torch.Tensor):
        return ("constant", value)
    if not _is_ours(value):
        raise errors.TraceError("one of its results is on {device}", device=value.device)
    if (place := places.get(_memory(value))) is not None and not value.is_complex():
        return "view", place, tuple(value.shape), value.stride(), value.storage_offset()
    order = None if value.is_contiguous() else strides.order_of(value.stride())
    return "new", xp.copy(array_of(value, order)), order


def _restored(described: tuple[Any, ...], inputs: list[Any], taken: set[int]) -> Any:
    kind, first, *rest = described
    if kind == "view":
        shape, steps, offset = rest
        return (
            inputs[first].detach().as_strided(shape, steps, inputs[first].storage_offset() + offset)
        )
    return first if kind == "constant" else tensor_of(owned(first, taken), *rest)


def backend(module: Any, examples: Sequence[Any], **options: Any) -> Callable[..., Any]:
    """What `torch.compile(..., backend="tensorwire")` calls with each graph that it captures."""
    from torch._dynamo.backends.common import aot_autograd  # slow to import

    return aot_autograd(fw_compiler=_Graph, bw_compiler=_Graph)(module, examples)


def as_function(model: Any, examples: Sequence[Any]) -> tuple[Callable[..., Any], list[Any]] | None:
    """A model as a function of arrays, for `publish_function`; None for anything else."""
    is_model = isinstance(model, torch.nn.Module)
    if not is_model and not any(isinstance(each, torch.Tensor) for each in examples):
        return None
    # Publishing traces all of it anyway, so what `torch.compile` has wrapped will do.
    model = getattr(model, "_orig_mod", None) or getattr(model, "_torchdynamo_orig_callable", model)
    if is_model and any(each.training for each in model.modules()):
        raise errors.InvalidValueError("the model is in training mode; call its eval() first")

    def as_array(value: Any) -> Any:
        return array_of(value.to(native.NAME)) if isinstance(value, torch.Tensor) else value

    def function(*arrays: Array) -> Any:
        with torch.no_grad():
            results = model(*map(to_tensor, arrays))
        return tree_map(as_array, dict(results) if isinstance(results, dict) else results)

    function.__signature__ = inspect.signature(model.forward if is_model else model)  # type: ignore[attr-defined]
    return function, [*map(as_array, examples)]
