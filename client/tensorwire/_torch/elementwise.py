"""How a formula becomes the kernel of a pointwise op, with PyTorch's promotion and strides.

The rules of promotion are not repeated here. The first call with some dtypes runs the CPU's kernel
on single elements, which gives the result's dtype or PyTorch's error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from tensorwire._ops import main as xp
from tensorwire._torch import strides
from tensorwire._torch.devices import OURS, on_two_devices
from tensorwire._torch.fallback import with_numbers_wrapped
from tensorwire._torch.registry import Kernel, by_place, overload, register
from tensorwire._torch.tensors import Tensor, array_of, cast, memory_id, owned, tensor_of
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType

_NUMBERS = (bool, int, float, complex)
_MASKS = ("condition", "mask")

FORMULAS: dict[Any, Kernel] = {}
"""By overload."""


class _Plan(NamedTuple):
    result: DType
    common: DType
    """The operands are rounded to this first."""
    computed: DType
    number: Callable[[Any], Any]
    """Converts a Python number."""


def _wrapping(dtype: DType) -> Callable[[Any], int]:
    least, count = int(np.iinfo(dtype).min), 256**dtype.itemsize
    return lambda value: (int(value) - least) % count + least


def _plan(op: Any, values: Sequence[Any], is_single_op: bool) -> _Plan:
    def one(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return torch.ones([1] * min(value.dim(), 1), dtype=value.dtype, device="cpu")

    given = [*zip(op._schema.arguments, map(one, values), strict=True)]
    common = result = by_place(op, op)(*with_numbers_wrapped(op, [x for _, x in given])).dtype
    operands = [value for parameter, value in given if _is_operand(parameter) and value is not None]
    promoted = torch.result_type(*(operands * 2)[:2])
    if promoted.is_complex or (result is torch.bool and not op.name().startswith("aten::masked")):
        common = torch.promote_types(promoted, result)
    dtype = OURS[common]
    # As in PyTorch, 16-bit floats are rounded once, and meet a number at its full precision.
    is_exact = is_single_op and all(isinstance(each, torch.Tensor) for each in operands)
    computed = dtype if is_exact or result is torch.bool else dtypes.widened(dtype)
    kinds: dict[str, Any] = {"b": bool, "f": float, "c": complex}
    number = kinds.get(dtypes.kind(dtype)) or _wrapping(dtype)
    return _Plan(OURS[result], dtype, computed, number)


def _is_operand(parameter: Any) -> bool:
    kind = str(parameter.type)
    return ("Tensor" in kind or "number" in kind) and parameter.name not in _MASKS


def _kernel(op: Any, formula: Kernel, is_single_op: bool) -> Kernel:
    parameters = op._schema.arguments
    operands = [place for place, each in enumerate(parameters) if _is_operand(each)]
    masks = [place for place, each in enumerate(parameters) if each.name in _MASKS]
    # A formula may call a function on each of these, so it gets an array even for a number.
    needs_array = [not is_single_op and "Tensor" in str(each.type) for each in parameters]
    plans: dict[tuple[Any, ...], _Plan] = {}

    def run(*values: Any) -> Tensor:
        key: list[Any] = [torch.get_default_dtype()]
        tensors, is_contiguous = [], True
        for value in values:
            if isinstance(value, torch.Tensor):
                key += value.dtype, not value.dim()
                if not value.is_cpu:
                    tensors.append(value)
                    is_contiguous = is_contiguous and value.is_contiguous()
                elif value.dim():
                    raise on_two_devices("tensorwire", "cpu")
            else:
                key.append(type(value) if isinstance(value, _NUMBERS) else value)
        if (plan := plans.get(frozen := tuple(key))) is None:
            plan = plans[frozen] = _plan(op, values, is_single_op)
        order = None
        if not is_contiguous:
            order = strides.elementwise_order(*[(each.shape, each.stride()) for each in tensors])
        arguments, taken, numbers = [*values], set(), []
        for place in masks:
            mask = values[place]
            arguments[place] = mask.item() if mask.is_cpu else array_of(mask, order)
        for place in operands:
            value = values[place]
            if isinstance(value, torch.Tensor):
                if not value.is_cpu:
                    taken.add(memory_id(x := array_of(value, order)))
                    arguments[place] = cast(cast(x, plan.common), plan.computed)
                    continue
                value = value.item()
            if value is not None:
                arguments[place] = plan.number(value)
                if needs_array[place]:
                    numbers.append(place)
        for place in numbers:
            device = array_of(tensors[0]).device
            arguments[place] = xp.full((), arguments[place], dtype=plan.computed, device=device)
        return tensor_of(owned(cast(formula(*arguments), plan.result), taken), order)

    return run


def pointwise(table: dict[str, Kernel], *, is_single_op: bool = False) -> None:
    """Register a formula of arrays for each key, which is one overload or several.

    Its operands come in one dtype. With `is_single_op`, it takes a number for any of them.
    """
    for names, formula in table.items():
        for op in map(overload, names.split()):
            FORMULAS[op] = formula
            register(op, _kernel(op, formula, is_single_op))
