"""Choosing elements by indices or by conditions."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._core.conversion import together
from tensorwire._core.scalars import as_array
from tensorwire._numpy.normalize import Data, Integer, Operand, Operands, Out, Weak, normalized
from tensorwire._numpy.operands import (
    NUMBERS,
    along,
    as_indices,
    as_scalar,
    common_dtype,
    for_out,
    holds,
    in_dtype,
)
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = [
    "choose",
    "compress",
    "diagonal",
    "extract",
    "nonzero",
    "select",
    "take",
    "take_along_axis",
    "where",
]


def bounded(indices: Array, length: int, mode: str, name: str) -> Array:
    """Indices as int64, brought into range unless `mode` is "raise"."""
    require_choice(name, mode, ("raise", "wrap", "clip"))
    indices = as_indices(indices)
    if mode == "raise" or not length:
        return indices
    return indices % length if mode == "wrap" else ops.clip(indices, 0, length - 1)


@normalized
def take(
    a: Operand, indices: Operand, axis: Integer | None = None, out: Out = None, mode: str = "raise"
) -> Array:
    """The elements at `indices` along `axis`, by default of the flattened array."""
    x, axis = (a, 0) if axis is None and a.ndim == 1 else along(a, axis)
    if mode != "raise" or indices.dtype not in dtypes.INTEGER:
        indices = bounded(indices, x.shape[axis], mode, "take")
    return ops.take(x, indices, axis=axis)


@normalized
def take_along_axis(arr: Operand, indices: Operand, axis: Integer | None = -1) -> Array:
    """Select from each row along `axis` by the matching row of `indices`."""
    return ops.take_along_axis(arr, indices, axis)


@normalized
def diagonal(a: Operand, offset: Integer = 0, axis1: Integer = 0, axis2: Integer = 1) -> Array:
    """A read-only view of the diagonal of two axes, `offset` above the main one, as a last axis."""
    return ops.diagonal(a, offset, axis1, axis2)


@normalized
def nonzero(a: Operand) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, for each axis. This waits."""
    return ops.nonzero(a)


@normalized
def where(condition: Weak, x: Weak = ..., y: Weak = ..., /) -> Any:
    """`x` where `condition` is true, and `y` elsewhere. With neither, this is `nonzero`."""
    if x is ... and y is ...:
        return nonzero(condition)
    if x is ... or y is ...:
        raise errors.InvalidValueError("needs both of x and y, or neither")
    return as_array(ops.where(condition, x, y))


@normalized
def compress(condition: Operand, a: Operand, axis: Integer | None = None, out: Out = None) -> Array:
    """The positions along `axis`, or of the flattened array, where a vector is true. This waits."""
    if condition.ndim != 1:
        raise errors.ShapeError(
            "condition has shape {shape}, and must be 1-d", shape=condition.shape
        )
    x, axis = along(a, axis)
    return ops.take(x, ops.nonzero(condition)[0], axis=axis)


@normalized
def extract(condition: Operand, arr: Operand) -> Array:
    """The elements where `condition` is true, with both flattened. This waits."""
    return compress(ops.reshape(condition, -1), arr)


def _weak(values: Any, beside: Array) -> list[Any]:
    """Array-likes as arrays, and Python numbers as they are."""
    return [x if type(x) in NUMBERS else together(beside, x)[1] for x in values]


@normalized
def choose(a: Operand, choices: Data, out: Out = None, mode: str = "raise") -> Array:
    """At each position, the element of the choice that `a` numbers there.

    With mode "raise", this waits to check the numbers.
    """
    if not (choices := _weak(choices, a)):
        raise errors.InvalidValueError("needs at least one choice")
    numbers = bounded(a, len(choices), mode, "choose")
    if mode == "raise" and not holds((numbers >= 0) & (numbers < len(choices))):
        raise errors.InvalidValueError("a must be from 0 to {last}", last=len(choices) - 1)
    conditions = [numbers == number for number in range(len(choices))]
    return for_out(as_scalar(select(conditions, choices, choices[0])), out)


@normalized
def select(condlist: Operands, choicelist: Data, default: Weak = 0) -> Array:
    """At each position, the choice of the first condition that is true there, or else `default`."""
    if not condlist or len(condlist) != len(choicelist):
        raise errors.InvalidValueError("needs one or more conditions, and as many choices")
    if any(each.dtype != dtypes.bool_ for each in condlist):
        raise errors.DTypeError("each condition must be bool")
    choices = _weak(choicelist, condlist[0])
    result = in_dtype(default, common_dtype(*choices, default), condlist[0].device)
    for condition, choice in zip(condlist[::-1], choices[::-1], strict=True):
        result = ops.where(condition, choice, result)
    return as_array(result)
