"""Ops over lists of tensors, of which optimizers and gradient clipping are made.

PyTorch would call the plain op for each tensor. Here a whole list is one op on the server.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from tensorwire._core.array import Array
from tensorwire._ops import linalg
from tensorwire._torch.elementwise import FORMULAS
from tensorwire._torch.functions import in_runs, numbers, on_server
from tensorwire._torch.registry import Kernel, by_place, overload, register, wide
from tensorwire._torch.tensors import Tensor, array_of, cast, target_of, tensor_of
from tensorwire_api import dtypes

# For each plain op, the forms of its `_foreach_` op. Both take their arguments in the same order.
_FORMS = {
    "add.Tensor": "Scalar List ScalarList",
    "sub.Tensor": "Scalar List ScalarList",
    "mul.Tensor": "Scalar List ScalarList Tensor",
    "div.Tensor": "Scalar List ScalarList Tensor",
    "addcmul": "Scalar ScalarList",
    "addcdiv": "Scalar ScalarList",
    "lerp.Tensor": "Scalar",
    "maximum": "List",
    "sqrt": "default",
    "neg": "default",
}


def _are_alike(lists: Sequence[Sequence[Tensor]]) -> bool:
    """Whether all are floats of one dtype and device, and have one shape at each place."""
    if not lists[0] or any(len(each) != len(lists[0]) for each in lists):
        return False
    dtype, device = lists[0][0].dtype, lists[0][0].device
    return dtype.is_floating_point and all(
        x.dtype is dtype and x.device == device and x.shape == row[0].shape and not x.is_neg()
        for row in zip(*lists, strict=True)
        for x in row
    )


def _one_by_one(op: Any) -> Kernel:
    key = torch._C.DispatchKey.CompositeExplicitAutograd
    return by_place(op, lambda *values, **settings: op._op_dk(key, *values, **settings))


@on_server
def _apply(formula: Kernel, columns: list[Any], in_place: bool) -> list[Array]:
    """A column has an array for each place, or is a vector of numbers, or one array for all."""
    results = []
    for place, first in enumerate(columns[0]):
        own = [x[place] if isinstance(x, list) or x.ndim else x for x in columns]
        result = formula(*(cast(x, dtypes.widened(first.dtype)) for x in own))
        if in_place:
            first[...] = result
        else:
            results.append(cast(result, first.dtype))
    return results


def _lower(op: Any, formula: Kernel) -> None:
    in_place, slow = op._schema.is_mutable, _one_by_one(op)

    def run(*values: Any) -> Any:
        lists = [x for x in values if type(x) is list and x and isinstance(x[0], torch.Tensor)]
        others = [x for x in values if not any(x is each for each in lists)]
        if not (values[0] and _are_alike(lists) and all(map(_is_real, others))):
            return slow(*values)
        if any(type(x) is list and len(x) != len(values[0]) for x in others):
            return slow(*values)
        if not (
            in_place or all(x.is_contiguous() for x in values[0])
        ):  # whose strides results keep
            return slow(*values)
        first = [*map(target_of if in_place else array_of, values[0])]
        if in_place and any(x._spec.readonly for x in first):
            return slow(*values)
        results: list[Array] = []
        for run in in_runs(len(first)):
            columns = [first[run], *(_column(x, run, first[0]) for x in values[1:])]
            results += _apply(formula, columns, in_place)
        if in_place:
            torch.autograd.graph.increment_version(values[0])  # which these ops leave to kernels
        return None if in_place else [tensor_of(x) for x in results]

    register(op, run, falls_back=False)


def _is_real(value: Any) -> bool:
    if isinstance(value, torch.Tensor):
        return not (value.dim() or value.is_complex())
    return all(type(x) in (int, float) for x in (value if type(value) is list else [value]))


def _column(value: Any, run: slice, beside: Array) -> Any:
    if isinstance(value, torch.Tensor):
        return numbers(value.item(), beside) if value.is_cpu else array_of(value)
    if type(value) is not list:
        return numbers(value, beside)
    is_tensors = isinstance(value[0], torch.Tensor)
    return [*map(array_of, value[run])] if is_tensors else numbers(value[run], beside)


@on_server
def _norms(arrays: list[Array], order: float) -> list[Array]:
    return [cast(linalg.vector_norm(wide(x), ord=order), x.dtype) for x in arrays]


def _norm(tensors: list[Tensor], order: Any, dtype: Any) -> list[Tensor]:
    if dtype is not None or not _are_alike([tensors]) or not all(x.numel() for x in tensors):
        return [torch.linalg.vector_norm(x, order, dtype=dtype) for x in tensors]
    arrays = [*map(array_of, tensors)]
    return [tensor_of(x) for run in in_runs(len(arrays)) for x in _norms(arrays[run], order)]


def _with_alpha(formula: Kernel) -> Kernel:
    return lambda x, y, alpha=1: formula(x, y, alpha)


for _plain, _forms in _FORMS.items():
    _name, _formula = _plain.partition(".")[0], FORMULAS[overload(_plain)]
    _formula = _with_alpha(_formula) if _name in ("add", "sub") else _formula
    for _form in _forms.split():
        for _suffix in "", "_":
            _lower(overload(f"_foreach_{_name}{_suffix}.{_form}"), _formula)
register(overload("_foreach_norm.Scalar"), _norm, falls_back=False)
