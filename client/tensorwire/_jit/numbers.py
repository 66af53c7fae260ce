"""Ops on traced values that stand for Python numbers.

The graph knows only arrays. So such an op is recorded as the casts and views that make a 0-d array
act as the number would, followed by the op itself.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call
from tensorwire._core.positions import at_positions
from tensorwire._jit.traced import TracedNumber
from tensorwire._session.device import Device
from tensorwire._session.recording import refusal
from tensorwire_api import dtypes
from tensorwire_api.ops import elementwise, indexing, searching
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.signature import OpParameter
from tensorwire_api.schema.spec import Scalar, Tensor

NUMBERS = (bool, int, float, complex)
_PYTHON_TYPES = {dtype: kind for kind, dtype in dtypes.DEFAULTS.items()}
_ARITHMETIC = {"add", "subtract", "multiply", "floor_divide", "remainder", "pow", "negative"}
_COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


def is_weak(value: Any) -> bool:
    """Whether a value is a Python number, or promotes as one."""
    return type(value) in NUMBERS or (type(value) is TracedNumber and value._weak)


def as_operand(value: Any) -> Tensor:
    """What type promotion sees of an array or a number."""
    if type(value) in NUMBERS:
        return Scalar(value)
    spec: Tensor = value._spec
    return Scalar(_PYTHON_TYPES[spec.dtype](1)) if is_weak(value) else spec


def items_of(value: Any) -> Sequence[Any]:
    """The places in an argument where an array may stand."""
    return value if type(value) in (tuple, list) else (value,)


def of_scalar(scalar: np.generic, device: Device) -> TracedNumber:
    """NumPy's scalars are numbers too, but they promote by their dtypes."""
    x: Any = asarray(scalar, device=device)
    return TracedNumber(x, weak=False)


def with_scalars_traced(parameters: Sequence[OpParameter], values: Sequence[Any]) -> list[Any]:
    """The arguments, such that `i + numpy.int64(1)` gives a number as `i + 1` does."""
    device = next((x.device for x in values if isinstance(x, Array)), None)
    return [
        of_scalar(x, device)
        if device and p.role is Role.OPERAND and isinstance(x, np.generic)
        else x
        for p, x in zip(parameters, values, strict=False)
    ]


def record(op: Op, parameters: Sequence[OpParameter], values: Sequence[Any]) -> Any:
    """Record a call whose arguments are plain, but for the traced numbers among them."""
    given = {parameter.name: value for parameter, value in zip(parameters, values, strict=False)}
    if any(p.role is Role.WRITTEN and type(given.get(p.name)) is TracedNumber for p in parameters):
        raise refusal("a loop's index or number cannot be written into; give its name a new value")
    if op in (indexing.getitem, indexing.setitem) and _selects_view(given["index"]):
        x, index, *value = values
        return at_positions(Array, op, x, items_of(index), *value, chosen=_is_position)
    arrays = [x for value in values for x in items_of(value) if isinstance(x, Array)]
    others = [x for x in arrays if type(x) is not TracedNumber]
    device = (others or arrays)[0].device
    is_elementwise = isinstance(op, elementwise.Elementwise) or op is searching.where
    with errors_of(op.name):
        taken_as = _operand_dtypes(op, parameters, given) if is_elementwise else {}

    def as_array(value: Any, dtype: Any = None) -> Any:
        if type(value) is not TracedNumber:
            return value
        x: Array = value.as_array()
        x = x if x.device == device else x.to_device(device)
        return x if dtype is None else x.astype(dtype, copy=False)

    for name, value in given.items():
        several = type(value) in (tuple, list)
        given[name] = (
            type(value)(map(as_array, value)) if several else as_array(value, taken_as.get(name))
        )
    result = call(Array, op, (), given)
    if is_elementwise and not others:
        return TracedNumber(
            result, weak=all(map(is_weak, arrays)) and result.dtype in _PYTHON_TYPES
        )
    return result


def _operand_dtypes(
    op: Op, parameters: Sequence[OpParameter], given: dict[str, Any]
) -> dict[str, dtypes.DType]:
    """The dtype to which each weak operand is cast, as a Python number would be."""
    names = [p.name for p in parameters if p.role is Role.OPERAND and given.get(p.name) is not None]
    names = names[1:] if op is searching.where else names
    if not all(isinstance(given[name], (Array, *NUMBERS)) for name in names):
        return {}  # the declaration will refuse the call
    if all(is_weak(given[name]) for name in names):
        return _as_in_python(op, {name: given[name] for name in names})
    operands = tuple(as_operand(given[name]) for name in names)
    if isinstance(op, elementwise.Elementwise):
        loop = op.loop(operands)
    else:
        loop = (dtypes.promote(*(each.promotable for each in operands)),) * len(names)
    # An int compares exactly with any integer dtype, even one that could not hold it.
    exact = dtypes.INTEGER if op.name in _COMPARISONS else ()
    pairs = zip(names, loop, strict=False)
    return {name: dtype for name, dtype in pairs if is_weak(given[name]) and dtype not in exact}


def _as_in_python(op: Op, operands: dict[str, Any]) -> dict[str, dtypes.DType]:
    """Among themselves, numbers promote as their dtypes do, but for bools and negative powers."""
    last = [*operands.values()][-1]
    if op is elementwise.pow_ and type(last) is int and last < 0:
        return {name: dtypes.promote(as_operand(x).dtype, float) for name, x in operands.items()}
    bools = (name for name, x in operands.items() if as_operand(x).dtype == dtypes.bool_)
    return dict.fromkeys(bools, dtypes.int64) if op.name in _ARITHMETIC else {}


def _is_position(item: Any) -> bool:
    return type(item) is TracedNumber and item.dtype in dtypes.INTEGER


def _selects_view(index: Any) -> bool:
    """Whether the index has traced ints, and would be a basic one if they were Python's."""
    items = items_of(index)
    rest = [item for item in items if not _is_position(item)]
    return len(rest) < len(items) and not any(isinstance(item, Array | bool) for item in rest)
