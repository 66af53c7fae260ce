"""The few places where PyTorch has no hook for a device, so that its Python is replaced.

Each replacement leaves other devices as they were.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch

from tensorwire._torch import module, native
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
        return base._write_file(storage.cpu() if _is_ours(storage) else storage, *values)

    def set_from_file(storage: Any, *values: Any) -> Any:
        if not _is_ours(storage):
            return base._set_from_file(storage, *values)
        host = torch.UntypedStorage(storage.nbytes(), device="cpu")
        return storage.copy_(base._set_from_file(host, *values))

    def resize(storage: Any, size: int) -> Any:
        return (resize_storage if _is_ours(storage) else base.resize_)(storage, size)

    kind = torch.UntypedStorage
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
            are_ours = lists[0] and all(_is_ours(x) and x.is_floating_point() for x in lists[0])
            if are_ours and not torch.is_grad_enabled() and suits(*lists):
                settings["fused"] = True
        return theirs(*lists, **settings)

    setattr(home, name, step)


def _is_ours(value: Any) -> bool:
    return bool(value.device.type == native.NAME)


def apply() -> None:
    """Make all the replacements."""
    _accelerator()
    _storages()
    _fuse_by_default("adam", lambda *_: True)  # which serves AdamW too
    # The fused SGD starts the momentum of all parameters at once.
    _fuse_by_default("sgd", lambda _, grads, speeds: len({x is None for x in speeds}) < 2)
