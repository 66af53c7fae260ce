"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast
from tensorwire._core.conversion import together
from tensorwire._core.dispatch import call
from tensorwire._core.scalars import as_array
from tensorwire._numpy.data_types.queries import shape
from tensorwire._numpy.normalize import DType, Integer, Operand, Order, Out, normalized
from tensorwire._numpy.operands import as_scalar, cast, for_out, laid_out, packed
from tensorwire._ops import linalg
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.ops import einsum as declared
from tensorwire_api.ops import layouts

__all__ = [
    "cross",
    "dot",
    "einsum",
    "einsum_path",
    "inner",
    "kron",
    "outer",
    "tensordot",
    "trace",
    "vdot",
]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@normalized
def dot(a: Operand, b: Operand, out: Out = None) -> Array:
    """The sum of products over the last axis of `a` and the last but one, or only, of `b`."""
    return ops.dot(a, b)


@normalized
def vdot(a: Operand, b: Operand, /) -> Array:
    """The sum of `conj(a) * b`, with both flattened."""
    return ops.vecdot(ops.reshape(a, -1), ops.reshape(b, -1))


@normalized
def inner(a: Operand, b: Operand, /) -> Array:
    """The sum of products over the last axis of each. If either is 0-d, this is `a * b`."""
    return ops.tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@normalized
def outer(a: Operand, b: Operand, out: Out = None) -> Array:
    """The matrix of each element of the flattened `a` times each of the flattened `b`."""
    return ops.outer(a, b)


@normalized
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Array:
    """The sum of products over `axes`: those of `a` and of `b`, or the last and first few."""
    return as_array(ops.tensordot(a, b, axes))


@normalized
def kron(a: Operand, b: Operand) -> Array:
    """The Kronecker product: `b` times each element of `a`, as blocks."""
    ndim = max(a.ndim, b.ndim)
    pairs = [*zip(*((1,) * (ndim - x.ndim) + x.shape for x in (a, b)), strict=True)]
    first = ops.reshape(a, [each for m, _ in pairs for each in (m, 1)])
    second = ops.reshape(b, [each for _, n in pairs for each in (1, n)])
    return as_scalar(ops.reshape(first * second, [m * n for m, n in pairs]))


@normalized
def trace(
    a: Operand,
    offset: Integer = 0,
    axis1: Integer = 0,
    axis2: Integer = 1,
    dtype: DType | None = None,
    out: Out = None,
) -> Array:
    """The sum along a `diagonal`. Integers widen to 64 bits unless `dtype` is given."""
    return for_out(ops.trace(a, offset, axis1, axis2, dtype), out)


@normalized
def cross(
    a: Operand,
    b: Operand,
    axisa: Integer = -1,
    axisb: Integer = -1,
    axisc: Integer = -1,
    axis: Integer | None = None,
) -> Array:
    """The cross product of vectors of length 3 or 2. Of two of length 2, it is a number."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = ops.moveaxis(a, axisa, -1), ops.moveaxis(b, axisb, -1)
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise errors.ShapeError("takes vectors of length 2 or 3")
    if a.shape[-1] == b.shape[-1] == 2:
        return as_array(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])
    widths = [(0, 0)] * max(a.ndim, b.ndim) + [(0, 1)]
    a, b = (x if x.shape[-1] == 3 else ops.pad(x, widths[-x.ndim :]) for x in (a, b))
    return packed(ops.moveaxis(linalg.cross(a, b), -1, axisc))


def _as_letters(labels: Any) -> str:
    if not all(each is Ellipsis or 0 <= each < len(_LETTERS) for each in labels):
        raise errors.InvalidValueError("a label must be from 0 to 51, or ...")
    return "".join("..." if each is Ellipsis else _LETTERS[each] for each in labels)


def _parsed(operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The subscripts and the arrays, which may have come with a list of labels after each."""
    if operands and isinstance(operands[0], str):
        return operands[0], operands[1:]
    if len(operands) < 2:
        raise errors.InvalidValueError("needs subscripts and at least one operand")
    count = len(operands) // 2 * 2
    output = "".join(f"->{_as_letters(each)}" for each in operands[count:])
    return ",".join(map(_as_letters, operands[1:count:2])) + output, operands[:count:2]


@normalized
def einsum(
    subscripts: Any = None,
    /,
    *operands: Any,
    out: Out = None,
    optimize: object = True,
    dtype: DType | None = None,
    order: Order = "K",
    casting: str = "safe",
) -> Array:
    """A sum of products in Einstein's notation, such as `einsum("ij,jk->ik", a, b)`.

    The order of contraction is always optimised, so `optimize` has no effect.
    """
    subscripts, given = _parsed((subscripts, *operands))
    arrays = together(*given)
    for x in arrays:
        require_cast("einsum", x.dtype, dtype or x.dtype, casting)
    result: Array = call(Array, declared.einsum, (subscripts, [cast(x, dtype) for x in arrays]))
    if result.ndim and result._spec.readonly and not arrays[0]._spec.readonly:
        result = arrays[0]._run(layouts.as_strided, result.shape, result.strides)  # a diagonal
    return laid_out(as_scalar(result), order)


@normalized
def einsum_path(*operands: Any, optimize: Any = "greedy", einsum_call: bool = False) -> Any:
    """The order in which NumPy would contract arrays of these shapes, and a report on it."""
    subscripts, arrays = _parsed(operands)
    stand_ins = (np.broadcast_to(0.0, shape(x)) for x in arrays)
    return np.einsum_path(subscripts, *stand_ins, optimize=optimize, einsum_call=einsum_call)  # type: ignore[arg-type]
