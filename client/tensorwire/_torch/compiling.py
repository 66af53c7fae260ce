"""The back end of `torch.compile`.

It has no lowerings of its own. Inside `tw.jit`, a tensor's buffer simply holds a traced array, so
the usual kernels record their ops.
"""

from __future__ import annotations

import copy
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy

from tensorwire._core.array import Array
from tensorwire._session.recording import current
from tensorwire._torch import strides
from tensorwire._torch.devices import is_ours
from tensorwire._torch.failures import guarded
from tensorwire._torch.fallback import FallbackWarning
from tensorwire._torch.functions import on_server
from tensorwire._torch.sharing import to_tensor
from tensorwire._torch.tensors import (
    Tensor,
    array_of,
    memory_id,
    owned,
    tensor_of,
)
from tensorwire_api import errors


class _Runner(torch.fx.Interpreter):
    """Runs a graph's nodes on the device."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.extra_traceback = False  # which would rewrite an error's message
        # Kept on the CPU, since a compiled function may outlive its session.
        found = (self.fetch_attr(x.target) for x in self.graph.nodes if x.op == "get_attr")
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            self._constants = {id(x): x.cpu() for x in found if is_ours(x)}

    def get_attr(self, *node: Any) -> Any:
        value = super().get_attr(*node)
        return self._constants[id(value)].to(value.device) if is_ours(value) else value

    def run_node(self, node: Any) -> Any:
        """Later views rely on the strides that PyTorch expected, so a result gets those."""
        result, expected = super().run_node(node), node.meta.get("val")
        if not isinstance(node.target, torch._ops.OpOverload) or node.target.is_view:
            return result
        if isinstance(result, tuple | list) and isinstance(expected, tuple | list):
            return [*map(_laid_out, result, expected)]
        return _laid_out(result, expected)


def _laid_out(result: Any, expected: Any) -> Any:
    if not (is_ours(result) and is_ours(expected)) or result.dim() != expected.dim():
        return result
    hints = [step if isinstance(step, int) else step.node.hint for step in expected.stride()]
    if None in hints or not strides.is_dense(result.shape, result.stride()):
        return result
    steps = strides.dense(result.shape, strides.order_of(hints))
    triples = zip(result.shape, result.stride(), steps, strict=True)
    if all(length < 2 or found == wanted for length, found, wanted in triples):
        return result
    return result.new_empty_strided(result.shape, steps).copy_(result)


def _is_random(node: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _obstacle(graph: Any) -> str | None:
    """What in the graph must run in this process at each call."""
    for node in graph.nodes:
        if _is_random(node) and not any(map(is_ours, tree_leaves(node.meta.get("val")))):
            return f"{node.target} draws on the CPU; give it device='tensorwire'"
        if getattr(node.target, "namespace", "aten") not in ("aten", "prims"):
            return f"{node.target} is not one of PyTorch's plain ops"
    return None


class _View(NamedTuple):
    """A result of a graph, as a view of an input or of an array that the call has made."""

    is_input: bool
    place: int
    dtype: Any
    shape: Any
    strides: Any
    offset: int


class _Graph:
    """A forward or backward graph of ATen ops, in which nothing is changed in place."""

    def __init__(self, module: Any, examples: Sequence[Any]) -> None:
        self._boxed_call = True  # it takes its inputs as one list, which it may empty
        self._runner = _Runner(module)
        self._function, nodes = on_server(self._trace), module.graph.nodes
        self._traces = any(is_ours(x) for node in nodes for x in tree_leaves(node.meta.get("val")))
        self._uses_offsets = any("as_strided" in str(node.target) for node in nodes)
        if self._traces and (cause := _obstacle(module.graph)):
            self._give_up(cause)

    def _give_up(self, cause: object) -> None:
        self._traces = False
        message = f"a compiled graph runs op by op, since it cannot be traced: {cause}"
        warnings.warn(message, FallbackWarning, stacklevel=1)

    def __call__(self, inputs: list[Any]) -> Any:
        tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
        # A trace would fix the values of a tensor on the CPU, and knows nothing around a view.
        fits = all(map(is_ours, tensors)) and not (
            self._uses_offsets and any(map(_is_part, tensors))
        )
        outputs = guarded(self._call)(inputs) if self._traces and fits else None
        if outputs is None:
            outputs = self._run(inputs)
        inputs.clear()
        return outputs

    def _run(self, inputs: list[Any]) -> Any:
        return copy.copy(self._runner).run(
            *inputs
        )  # a runner holds its values, and threads share this

    def _call(self, inputs: list[Any]) -> list[Any] | None:
        arrays = [array_of(x) if is_ours(x) else x for x in inputs]
        try:
            made, results = self._function(arrays)
        except errors.TraceError as error:
            if current() is not None:
                raise
            self._give_up(error)
            return None
        taken = {memory_id(x) for x in arrays if isinstance(x, Array)}
        bases = [tensor_of(owned(x, taken)) for x in made]
        return [
            _restored(x, (inputs if x.is_input else bases)[x.place]) if type(x) is _View else x
            for x in results
        ]

    def _trace(self, arrays: list[Any]) -> tuple[list[Array], list[Any]]:
        inputs = [to_tensor(x) if isinstance(x, Array) else x for x in arrays]
        places = {_storage(x): (True, place) for place, x in enumerate(inputs) if is_ours(x)}
        made: list[Array] = []

        def described(x: Any) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            if not is_ours(x):
                raise errors.TraceError("one of its results is on {device}", device=x.device)
            kept.append(x := x.resolve_conj().resolve_neg())
            if _storage(x) not in places:
                places[_storage(x)] = False, len(made)
                made.append(array_of(_whole(x)))
            return _View(*places[_storage(x)], x.dtype, (*x.shape,), x.stride(), x.storage_offset())

        kept: list[Tensor] = []  # so that no storage's address is used twice
        with torch.no_grad():
            results = [*map(described, self._run(inputs))]
        return made, results


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _is_part(tensor: Tensor) -> bool:
    return tensor.nbytes != tensor.untyped_storage().nbytes()


def _whole(tensor: Tensor) -> Tensor:
    """All of a tensor's storage, as the tensor itself if that is what it is."""
    if tensor.is_contiguous() and not _is_part(tensor):
        return tensor
    return tensor.new_empty(0).set_(tensor.untyped_storage())


def _restored(view: _View, base: Tensor) -> Tensor:
    offset = base.storage_offset() * base.itemsize // view.dtype.itemsize + view.offset
    with torch.no_grad():
        if view.dtype is base.dtype:
            return base.as_strided(view.shape, view.strides, offset).detach()
        empty = base.new_empty(0, dtype=view.dtype)
        return empty.set_(base.untyped_storage(), offset, view.shape, view.strides)


def _partition(joint: Any, *values: Any, **settings: Any) -> Any:
    """Under `checkpoint`, keep what was drawn at random, since only CUDA could draw it again."""
    for node in joint.graph.nodes:
        source = node.args[0] if node.target is operator.getitem else node
        if "recompute" in node.meta and _is_random(source):
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    return default_partition(joint, *values, **settings)


def backend(module: Any, examples: Sequence[Any], **options: Any) -> Callable[..., Any]:
    """What `torch.compile` calls with each graph that it captures. It has no options."""
    compiler = aot_autograd(fw_compiler=_Graph, bw_compiler=_Graph, partition_fn=_partition)
    return compiler(module, examples)
