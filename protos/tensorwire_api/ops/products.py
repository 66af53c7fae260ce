"""Products over chosen axes, and diagonals.

`outer`, `diagonal` and `trace` exist twice, as in NumPy: with its rules in the main namespace, and
with the standard's in `linalg`.
"""

import math

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api.ops.linalg import matmul
from tensorwire_api.ops.reductions import summed
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import IntOrInts
from tensorwire_api.schema.checks import (
    broadcast,
    promote,
    require_assignable,
    require_at_least,
    require_ndim,
    resolve_axes,
    resolve_axis,
)
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.layout import reshaped_view, select_axes
from tensorwire_api.schema.spec import Ints, Tensor, extent


def other_axes(ndim: int, axes: Ints) -> Ints:
    """The axes that are not among `axes`, which count from the front."""
    return tuple(axis for axis in range(ndim) if axis not in axes)


def _lengths(x: Tensor, axes: Ints) -> Ints:
    return tuple(x.shape[axis] for axis in axes)


def _as_matrix(x: Tensor, rows: Ints, columns: Ints) -> tuple[Tensor, int]:
    """`x` with these axes merged into two, and the bytes of the copy if that takes one."""
    shape = math.prod(_lengths(x, rows)), math.prod(_lengths(x, columns))
    view = reshaped_view(select_axes(x, rows + columns), shape)
    return (Tensor(shape, x.dtype), x.nbytes) if view is None else (view, 0)


@op(can_fail=False)
def tensordot(x1: Tensor, x2: Tensor, /, axes: int | tuple[IntOrInts, ...] = 2) -> Tensor:
    """The sum of products over pairs of axes. The other axes of `x1`, then of `x2`, are kept.

    `axes` is the axes of `x1` and those of `x2`, or how many of the last and of the first.
    """
    if isinstance(axes, int):
        require_at_least(0, axes=axes)
        require_ndim(axes, or_more=True, x1=x1, x2=x2)
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    if len(axes) != 2:
        raise InvalidValueError("axes is {axes}, and must be a count or a pair", axes=axes)
    first, second = resolve_axes(axes[0], x1), resolve_axes(axes[1], x2)
    if _lengths(x1, first) != _lengths(x2, second):
        raise ShapeError(
            "axes {first} of {x1} and {second} of {x2} have different lengths",
            first=first,
            x1=x1.shape,
            second=second,
            x2=x2.shape,
        )
    rows, columns = other_axes(x1.ndim, first), other_axes(x2.ndim, second)
    left, left_copy = _as_matrix(x1, rows, first)
    right, right_copy = _as_matrix(x2, second, columns)
    product = matmul(left, right)
    return Tensor(_lengths(x1, rows) + _lengths(x2, columns), product.dtype).costs(
        work=product.work, scratch=product.scratch + left_copy + right_copy
    )


def dot_axes(first_ndim: int, second_ndim: int) -> tuple[Ints, Ints]:
    """The axes over which `dot` sums."""
    return ((first_ndim - 1,), (max(second_ndim - 2, 0),)) if first_ndim * second_ndim else ((), ())


@op(can_fail=False, rule=rules.product)
def dot(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The sum of products over the last axis of `x1` and the last but one, or only, of `x2`.

    If either is 0-d, this is `x1 * x2`.
    """
    result: Tensor = tensordot(x1, x2, dot_axes(x1.ndim, x2.ndim))
    return result


def _vectors(x1: Tensor, x2: Tensor, axis: int) -> tuple[Ints, int]:
    """The shape of the stack to which two stacks of vectors broadcast, and the vectors' length."""
    first, second = resolve_axis(axis, x1), resolve_axis(axis, x2)
    if x1.shape[first] != x2.shape[second]:
        raise ShapeError(
            "{x1} and {x2} have different lengths along axis {axis}",
            x1=x1.shape,
            x2=x2.shape,
            axis=axis,
        )
    stacks = (x.shape[:at] + x.shape[at + 1 :] for x, at in ((x1, first), (x2, second)))
    return broadcast(*stacks), x1.shape[first]


def _converted_bytes(dtype: DType, *operands: Tensor) -> int:
    wide = dtypes.widened(dtype)
    return sum(x.size for x in operands if dtypes.widened(x.dtype) != wide) * wide.itemsize


@op
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The sum of `conj(x1) * x2` along `axis`. The other axes broadcast."""
    shape, length = _vectors(x1, x2, axis)
    dtype = promote(x1, x2)
    conjugate = x1.nbytes if x1.dtype in dtypes.COMPLEX else 0
    return Tensor(shape, dtype).costs(
        work=extent(shape) * length, scratch=conjugate + _converted_bytes(dtype, x1, x2)
    )


@op(namespace="linalg")
def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The cross product of the three-element vectors along `axis`. The other axes broadcast."""
    shape, length = _vectors(x1, x2, axis)
    if length != 3:
        raise ShapeError("axis {axis} has length {length}, not 3", axis=axis, length=length)
    dtype = promote(x1, x2)
    if dtype == dtypes.bool_:
        raise DTypeError("is not defined for {dtypes}", dtypes="bool and bool")
    at = axis % (len(shape) + 1)
    result = Tensor((*shape[:at], 3, *shape[at:]), dtype)
    return result.costs(scratch=(x1.size + x2.size + 2 * result.size) * max(dtype.itemsize, 4))


@op
def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix of each element of the flattened `x1` times each of the flattened `x2`."""
    flattened = sum(x.nbytes for x in (x1, x2) if not x.contiguous)
    return Tensor((x1.size, x2.size), promote(x1, x2)).costs(scratch=flattened)


def _outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix of each element of the vector `x1` times each of the vector `x2`."""
    require_ndim(1, x1=x1, x2=x2)
    result: Tensor = outer(x1, x2)
    return result


@op
def diagonal(x: Tensor, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A read-only view of the diagonal of two axes, `offset` above the main one, as a last axis."""
    require_ndim(2, or_more=True, x=x)
    down, across = resolve_axes((axis1, axis2), x)
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(x.shape[down] - row, x.shape[across] - column), 0)
    rest = select_axes(x, other_axes(x.ndim, (down, across)))
    strides = (*rest.strides, x.strides[down] + x.strides[across])
    start = row * x.strides[down] + column * x.strides[across]
    return x.view((*rest.shape, length), strides, start, readonly=True)


def _diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """A read-only view of each matrix's diagonal, `offset` above the main one."""
    view: Tensor = diagonal(x, offset, -2, -1)
    return view


@op(sparse=True)
def trace(
    x: Tensor, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType | None = None
) -> Tensor:
    """The sum along a `diagonal`. Integers widen to 64 bits unless `dtype` is given."""
    shape = diagonal(x, offset, axis1, axis2).shape
    require_assignable(x, dtype or x.dtype)
    result = Tensor(shape[:-1], dtype or summed(x.dtype))
    wide = 4 * result.size if result.dtype in dtypes.HALF else 0
    return result.costs(work=extent(shape), scratch=wide)


def _trace(x: Tensor, /, *, offset: int = 0, dtype: DType | None = None) -> Tensor:
    """The sum along each matrix's diagonal. Integers widen to 64 bits unless `dtype` is given."""
    result: Tensor = trace(x, offset, -2, -1, dtype)
    return result


linalg_outer = Op(_outer, "linalg.outer")
linalg_diagonal = Op(_diagonal, "linalg.diagonal")
linalg_trace = Op(_trace, "linalg.trace", sparse=True)


@op
def diag(x: Tensor, /, k: int = 0) -> Tensor:
    """A matrix with the vector `x` on its `k`th diagonal; or that `diagonal` of the matrix `x`."""
    if x.ndim not in (1, 2):
        raise ShapeError("x has shape {shape}, and must be 1-d or 2-d", shape=x.shape)
    return diagonal(x, k) if x.ndim == 2 else Tensor((x.size + abs(k),) * 2, x.dtype)
