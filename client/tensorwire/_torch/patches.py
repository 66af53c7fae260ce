"""The few places where PyTorch has no hook for a device, so that its Python is replaced.

Each replacement leaves other devices as they were.
"""

from __future__ import annotations

import copyreg
import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tensorwire._torch import compiling, module
from tensorwire._torch.devices import is_ours
from tensorwire._torch.lowerings.storage import resize_storage


def _accelerator() -> None:
    """`torch.accelerator` asks C++ for these, from where no error of ours could be raised."""

    def statistics(index: int) -> dict[str, Any]:
        held = {
            "current": module.memory_allocated(index),
            "peak": module.max_memory_allocated(index),
        }
        return {"allocated_bytes": {"all": held}, "reserved_bytes": {"all": held}}

    calls = {
        "synchronizeDevice": module.synchronize,
        "isAllocatorInitialized": lambda: True,
        "emptyCache": module.empty_cache,
        "getDeviceStats": statistics,
        "resetPeakStats": module.reset_peak_memory_stats,
        "getMemoryInfo": module.mem_get_info,
    }
    for name, function in calls.items():
        setattr(torch._C, f"_accelerator_{name}", function)


def _storages() -> None:
    """C++ would reach these through their addresses. Pickles and old checkpoints use the files."""
    base = torch._C.StorageBase

    def write_file(storage: Any, *values: Any) -> Any:
        return base._write_file(storage.cpu() if is_ours(storage) else storage, *values)

    def set_from_file(storage: Any, *values: Any) -> Any:
        if not is_ours(storage):
            return base._set_from_file(storage, *values)
        host = torch.UntypedStorage(storage.nbytes(), device="cpu")
        return storage.copy_(base._set_from_file(host, *values))

    def resize(storage: Any, size: int) -> Any:
        return (resize_storage if is_ours(storage) else base.resize_)(storage, size)

    def byteswap(storage: Any, size: int) -> None:
        base._byteswap(host := storage.cpu() if is_ours(storage) else storage, size)
        if host is not storage:
            storage.copy_(host)

    kind = torch.UntypedStorage
    kind._byteswap = byteswap
    kind._write_file, kind._set_from_file, kind.resize_ = write_file, set_from_file, resize


def _fuse_by_default(name: str, suits: Callable[..., bool]) -> None:
    """Unless told otherwise, a step is one op: one pass over memory, which fails as a whole."""
    home = importlib.import_module(f"torch.optim.{name}")
    theirs = getattr(home, name)

    @functools.wraps(theirs)
    def step(*lists: Any, **settings: Any) -> Any:
        # An optimizer passes both by name, and None leaves the choice open.
        is_open = settings.get("foreach", False) is None and settings.get("fused", False) is None
        if is_open and len(lists) > 2 and not torch.compiler.is_compiling():
            are_ours = lists[0] and all(is_ours(x) and x.is_floating_point() for x in lists[0])
            if are_ours and not torch.is_grad_enabled() and suits(*lists):
                settings["fused"] = True
        return theirs(*lists, **settings)

    setattr(home, name, step)


def _generators() -> None:
    """PyTorch's own way to pickle or copy one asks for an offset, which ours do not have."""

    def reduce(generator: Any) -> Any:
        if not is_ours(generator):
            return generator.__reduce__()
        state = generator.initial_seed(), None, generator.get_state()
        return torch.Generator, (generator.device,), state

    copyreg.pickle(torch.Generator, reduce)


def _default_back_end() -> None:
    """Plain `torch.compile(model)` asks for Inductor, which has no code for this device."""
    theirs = torch._TorchCompileInductorWrapper.__call__

    def compile_graph(self: Any, graph: Any, examples: Any, **settings: Any) -> Any:
        values = tree_leaves([node.meta.get("example_value") for node in graph.graph.nodes])
        if any(map(is_ours, values)):
            return compiling.backend(graph, examples)
        return theirs(self, graph, examples, **settings)

    torch._TorchCompileInductorWrapper.__call__ = compile_graph


def apply() -> None:
    """Make all the replacements."""
    _accelerator()
    _storages()
    _generators()
    _default_back_end()
    _fuse_by_default("adam", lambda *_: True)  # which serves AdamW too
    # The fused SGD starts the momentum of all parameters at once.
    _fuse_by_default("sgd", lambda _, grads, speeds: len({x is None for x in speeds}) < 2)
