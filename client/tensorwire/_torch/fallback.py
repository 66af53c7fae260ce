"""Running an op that has no kernel here on this process's CPU."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from tensorwire._core.downloads import admit
from tensorwire._torch import generators, native
from tensorwire._torch.devices import index_in, is_ours, on_two_devices
from tensorwire._torch.tensors import Tensor, array_of

_warned: set[str] = set()


class FallbackWarning(UserWarning):
    """An op has run on this process's CPU, since the tensorwire device lacks it."""


def _is_ours(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and is_ours(value)


def _setting_on_cpu(value: Any) -> Any:
    if isinstance(value, torch.Generator):
        return generators.for_the_cpu(value)
    return torch.device("cpu") if isinstance(value, torch.device) else value


def with_numbers_wrapped(op: Any, values: Sequence[Any]) -> list[Any]:
    """A kernel gets a number where C++ had a tensor of one, and most ops do not take it back."""
    if torch._C._should_allow_numbers_as_tensors(op.overloadpacket.__name__):
        return [*values]
    first = next((each for each in values if isinstance(each, torch.Tensor)), 0)
    return [
        torch.tensor(value, dtype=torch.result_type(first, value), device="cpu")
        if isinstance(value, bool | int | float | complex) and "Tensor" in str(parameter.type)
        else value
        for parameter, value in zip(op._schema.arguments, values, strict=False)
    ]


def try_on_blanks(op: Any, values: Sequence[Any], settings: Mapping[str, Any]) -> None:
    """Raise PyTorch's own error, if the shapes, dtypes and settings are enough to cause one."""

    def blank(value: Any) -> Any:
        if not _is_ours(value):
            return _setting_on_cpu(value)
        fill = int(value.is_floating_point())  # 0 is the safest index, and 1 the safest number
        return torch.full(value.shape, fill, dtype=value.dtype, device="cpu")

    op(*with_numbers_wrapped(op, tree_map(blank, values)), **tree_map(blank, settings))


def on_the_cpu(op: Any, *values: Any, **settings: Any) -> Any:
    """Download the operands, run PyTorch's kernel, and upload what it has made or changed."""
    schema, leaves = op._schema, tree_leaves((values, settings))
    if op.is_view or torch.Tag.inplace_view in op.tags:
        raise NotImplementedError(f"the tensorwire device lacks the view {schema.name}")
    places = [each.device for each in leaves if _is_ours(each)]
    device = places[0] if places else torch.device(native.NAME, index_in(settings.get("device")))
    if other := next((each for each in places if each != device), None):
        raise on_two_devices(device, other)
    copies: dict[int, Tensor] = {}

    def downloaded(value: Any) -> Any:
        if not _is_ours(value):
            return _setting_on_cpu(value)
        if id(value) not in copies:
            if id(value) in unread or not value.numel():
                copies[id(value)] = torch.empty_like(value, device="cpu")
            else:
                admit(array_of(value), f"running {schema.name} on the CPU")
                copies[id(value)] = value.cpu()
        return copies[id(value)]

    given = dict(zip((each.name for each in schema.arguments), values, strict=False)) | settings
    inputs = tree_leaves([given.get(each.name) for each in schema.arguments if not each.is_out])
    unread = {*map(id, leaves)} - {*map(id, inputs)}
    values, settings = tree_map(downloaded, (values, settings))
    if "generator" not in given and any(each.name == "generator" for each in schema.arguments):
        settings["generator"] = generators.for_the_cpu(None, device.index)
    results = op(*with_numbers_wrapped(op, values), **settings)
    _warn(schema.name)

    originals = {}
    for parameter in schema.arguments:
        # Batch norms change their running statistics without saying so.
        if parameter.is_write or parameter.name in ("running_mean", "running_var"):
            for target in filter(_is_ours, tree_leaves(given.get(parameter.name))):
                changed = copies[id(target)]
                if target.shape != changed.shape:
                    target.resize_(changed.shape)
                originals[id(changed)] = target.copy_(changed)

    def returned(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return originals[id(value)] if id(value) in originals else value.to(device)

    return tree_map(returned, results)


def _warn(name: str) -> None:
    if name not in _warned:
        _warned.add(name)
        message = (
            f"the tensorwire device lacks {name} for these arguments, so it runs on the CPU: "
            "each call waits, downloads its operands and uploads its results"
        )
        warnings.warn(message, FallbackWarning, stacklevel=_users_level())


def _users_level() -> int:
    level, frame = 1, sys._getframe(1)
    ours = ("tensorwire", "torch")
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in ours:
        level, frame = level + 1, frame.f_back
    return level
