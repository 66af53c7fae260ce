"""The in-place and `out=` forms of ops, which come from their plain ones."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from tensorwire._torch.devices import on_two_devices
from tensorwire._torch.registry import KERNELS, Kernel, by_place, register
from tensorwire._torch.tensors import Tensor, array_of, store


def _write(target: Tensor, result: Tensor) -> Tensor:
    if target.device != result.device:
        raise on_two_devices(result.device, target.device)
    if target.dtype is not result.dtype and not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {target.dtype}"
        )
    store(target, array_of(result), is_new=True)
    return target


def _in_place(plain: Kernel) -> Kernel:
    def run(target: Tensor, *values: Any) -> Tensor:
        result = plain(target, *values)
        if result.shape != target.shape:
            raise RuntimeError(
                f"output with shape {[*target.shape]} doesn't match the broadcast shape "
                f"{[*result.shape]}"
            )
        return _write(target, result)

    return run


def _with_out(plain: Kernel, outputs: int, names: list[str]) -> Kernel:
    def run(*given: Any) -> Any:
        values, targets = [*given[:-outputs]], given[-outputs:]
        if "dtype" in names and values[names.index("dtype")] is None:
            values[names.index("dtype")] = targets[0].dtype
        results = plain(*values)
        for target, result in zip(targets, results if outputs > 1 else [results], strict=True):
            _write(target if target.shape == result.shape else target.resize_(result.shape), result)
        return targets if outputs > 1 else targets[0]

    return run


def _inputs(op: Any) -> list[tuple[str, str]]:
    return [(each.name, str(each.type)) for each in op._schema.arguments if not each.is_out]


def _forms(name: str, plain: Any) -> Iterator[Any]:
    """The overloads of that name that take the plain op's inputs, and need a kernel."""
    packet = getattr(torch.ops.aten, name, None)
    for op in (getattr(packet, each) for each in packet.overloads()) if packet else ():
        is_free = op not in KERNELS and torch._C._dispatch_has_kernel(op.name())
        if is_free and _inputs(op) == _inputs(plain) and not op._can_decompose():
            yield op


def register_forms() -> None:
    """Give them to each plain op that has a kernel."""
    for op, function in [*KERNELS.items()]:
        schema, name = op._schema, op.overloadpacket.__name__
        if schema.is_mutable or {str(each.type) for each in schema.returns} != {"Tensor"}:
            continue
        plain, outputs = by_place(op, function), len(schema.returns)
        for form in _forms(f"__i{name[2:]}" if name.endswith("__") else f"{name}_", op):
            register(form, _in_place(plain), falls_back=False)
        # Sums and their like accumulate in the dtype of `out`.
        names = [each.name for each in schema.arguments] if "norm" not in name else []
        for form in _forms(name, op):
            if sum(each.is_out for each in form._schema.arguments) == outputs:
                register(form, _with_out(plain, outputs, names), falls_back=False)
