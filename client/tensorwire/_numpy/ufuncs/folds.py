"""`reduce`, `accumulate` and `reduceat`: combining the elements along an axis by a binary ufunc.

Sums, products and extremes have ops of their own, and the other associative ufuncs share two. One
that is not associative, such as `power`, takes an op for each position along the axis.
"""

from __future__ import annotations

import itertools
import math
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.normalize import Axes, DType, Integer, Operand, Out, Where, normalized
from tensorwire._numpy.operands import (
    NUMBERS,
    as_indices,
    as_scalar,
    at,
    axes_in,
    axis_in,
    cast,
    for_out,
    holds,
    in_dtype,
    reduced_axes,
)
from tensorwire._numpy.ufuncs.calls import loop_for
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import folds
from tensorwire_api.ops.reductions import reduced_shape, summed

if TYPE_CHECKING:
    from tensorwire._numpy.ufuncs.ufunc import ufunc

_TOTALS: dict[str, Callable[..., Array]] = {"add": ops.sum, "multiply": ops.prod}
_RUNNING: dict[str, Callable[..., Array]] = {
    "add": ops.cumulative_sum,
    "multiply": ops.cumulative_prod,
}
_TRUTHS: dict[str, Callable[..., Array]] = {"logical_and": ops.all, "logical_or": ops.any}
_EXTREMES: dict[str, Callable[..., Array]] = {"maximum": ops.max, "minimum": ops.min}
#: The server's name for each associative ufunc. The logical ones get bools.
ASSOCIATIVE = {name: name for name in typing.get_args(folds.Associative)} | {
    f"logical_{name}": f"bitwise_{name}" for name in ("and", "or", "xor")
}


def _dtype(f: ufunc, x: Array, asked: Any, out: Any) -> dtypes.DType:
    """The dtype in which to combine. As in NumPy, that of `out` counts too."""
    if (f.nin, f.nout) != (2, 1) or f.signature:
        raise errors.InvalidValueError("{name} does not combine two numbers", name=f.__name__)
    given = None if out is None else dtypes.as_dtype(out.dtype), x._spec.dtype, None
    wanted = asked, None, None
    return loop_for(f._like, *given, signature=wanted, casting="unsafe", reduction=True)[-1]


def _start(f: ufunc, initial: Any, dtype: dtypes.DType, x: Array) -> Array | None:
    """`initial` as a 0-d array; or else the ufunc's identity, if it has one."""
    if initial is None and f.identity == -1:  # all bits set, in any dtype
        return ~in_dtype(0, dtype, x.device)
    value = f.identity if initial is None else initial
    if value is not None and type(value) not in NUMBERS:
        value = asarray(value, device=x.device)
        if value.ndim:
            raise errors.ShapeError("initial must be a single number")
    return None if value is None else in_dtype(value, dtype, x.device)


def folded(
    f: ufunc, x: Array, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Array:
    """`reduce`, for arguments that are plain already."""
    name, axis, keepdims = f.__name__, reduced_axes(x, axis), bool(keepdims)
    loop, start = _dtype(f, x, dtype, out), None
    if where is not True or initial is not None:
        start = _start(f, initial, loop, x)
    if where is not True:
        where = ops.broadcast_to(where, x.shape)
        if start is None:
            raise errors.InvalidValueError("where needs initial too")
        if name in ASSOCIATIVE:  # those with no identity give the same for a value that repeats
            neutral = start if f.identity is None else _start(f, None, loop, x)
            x, where = ops.where(where, cast(x, loop), neutral), True  # type: ignore[arg-type]
    if name in _TOTALS:
        given = None if loop == summed(x._spec.dtype) else loop
        result = _TOTALS[name](x, axis=axis, dtype=given, keepdims=keepdims)
    elif name in _TRUTHS:
        result = _TRUTHS[name](x, axis=axis, keepdims=keepdims)
    elif name in _EXTREMES and (start is None or x.size):
        result = _EXTREMES[name](cast(x, loop), axis=axis, keepdims=keepdims)
    else:
        start = _start(f, initial, loop, x)
        return for_out(_in_general(f, cast(x, loop), axes_in(x, axis), keepdims, start, where), out)
    return for_out(result if start is None else f(start, result), out)


def _in_general(
    f: ufunc, x: Array, axes: tuple[int, ...], keepdims: bool, start: Array | None, where: Any
) -> Array:
    name = ASSOCIATIVE.get(f.__name__)
    if name is None and len(axes) > 1:
        raise errors.InvalidValueError("{name} is reduced along one axis only", name=f.__name__)
    shape = reduced_shape(x._spec, axes, keepdims, identity=start is not None)
    count = math.prod(x.shape[axis] for axis in axes)

    def as_rows(each: Array) -> Array:
        return ops.reshape(ops.moveaxis(each, axes, range(len(axes))), (count, *shape))

    rows = as_rows(x)
    if name is not None and count:
        first = ops.zeros(1, dtype=dtypes.int64, device=x.device)
        total = rows._run(folds.reduceat, first, name)[0]
        return total if start is None else f(start, total)
    if start is not None:
        rows = ops.concat([ops.broadcast_to(start, (1, *shape)), rows])
    if where is True:
        return as_scalar(ops.copy(_running(f, rows, 0)[-1]))
    total = ops.copy(rows[0])
    for row, chosen in zip(rows[1:], as_rows(where), strict=True):
        total = ops.where(chosen, f(total, row), total)
    return total


def _running(f: ufunc, x: Array, axis: int) -> Array:
    name = f.__name__
    if name == "subtract" and x.size:  # adding the negatives gives the same bits
        x, name = (
            ops.concat([x[at(axis, slice(1))], -x[at(axis, slice(1, None))]], axis=axis),
            "add",
        )
    if name in _RUNNING:
        return _RUNNING[name](x, axis=axis, dtype=x.dtype)
    if name in ASSOCIATIVE:
        return x._run(folds.accumulate, ASSOCIATIVE[name], axis)
    totals = ops.copy(x)
    for before, row in itertools.pairwise(at(axis, i) for i in range(x.shape[axis])):
        totals[row] = f(totals[before], x[row])
    return totals


@normalized
def reduce(
    self: ufunc,
    /,
    array: Operand,
    axis: Axes = 0,
    dtype: DType | None = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Where = True,
) -> Array:
    """Combine the elements over `axis`, starting from `initial`. None is every axis."""
    return folded(self, array, axis, dtype, out, keepdims, initial, where)


def _require_an_axis(x: Array) -> None:
    if not x.ndim:
        raise errors.SignatureError("needs an array with at least one axis")


@normalized
def accumulate(
    self: ufunc, /, array: Operand, axis: Integer = 0, dtype: DType | None = None, out: Out = None
) -> Array:
    """Each element combined with all before it along `axis`."""
    x = cast(array, _dtype(self, array, dtype, out))
    _require_an_axis(x)
    return for_out(_running(self, x, axis_in(x, axis)), out)


@normalized
def reduceat(
    self: ufunc,
    /,
    array: Operand,
    indices: Operand,
    axis: Integer = 0,
    dtype: DType | None = None,
    out: Out = None,
) -> Array:
    """Combine the elements from each index up to the next, along `axis`. This waits.

    Where the next is not greater, the result is the one element. While tracing, they must increase.
    """
    x, starts = cast(array, _dtype(self, array, dtype, out)), as_indices(indices)
    _require_an_axis(x)
    axis = axis_in(x, axis)
    if starts.ndim != 1:
        raise errors.ShapeError("indices has shape {shape}, and must be 1-d", shape=starts.shape)
    if not starts.size:
        return for_out(ops.take(x, starts, axis=axis), out)
    length = x.shape[axis]
    if not holds((starts >= 0) & (starts < length)):
        raise errors.IndexOutOfRangeError("indices must be from 0 to {last}", last=length - 1)
    counts = ops.maximum(ops.diff(starts, append=length), 1)
    if (name := ASSOCIATIVE.get(self.__name__)) is None:
        runs = (slice(a, a + n) for a, n in zip(starts.tolist(), counts.tolist(), strict=True))
        totals = [self.reduce(x[at(axis, run)], axis, x.dtype) for run in runs]
        return for_out(ops.stack(totals, axis=axis), out)
    if not holds(starts[:-1] < starts[1:]):  # lay the runs end to end
        places = ops.cumulative_sum(counts) - counts
        shifts = ops.repeat(starts - places, counts)
        x, starts = (
            ops.take(x, shifts + ops.arange(shifts.size, device=x.device), axis=axis),
            places,
        )
    return for_out(x._run(folds.reduceat, starts, name, axis), out)
