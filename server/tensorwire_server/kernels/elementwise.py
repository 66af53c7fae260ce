"""Elementwise kernels. Each is a ufunc, or a function that can be called like one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import elementwise
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.checks import fits
from tensorwire_api.schema.declare import OPS, Call
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Namespace, NDArray
from tensorwire_server.kernels.registry import BINDERS, Bound, Style, kernel, substitute, widening
from tensorwire_server.kernels.scalars import as_element

UFUNCS: dict[Elementwise, Callable[[Namespace], Compute]] = {}


def ufunc_kernel(op: Elementwise, find: Callable[[Namespace], Compute]) -> None:
    """Register, for a namespace, where to find a function `f(*arguments, out=array)`."""
    UFUNCS[op] = find
    BINDERS[op, None] = partial(bind_ufunc, find)


def bind_ufunc(find: Callable[[Namespace], Compute], call: Call, xp: Namespace) -> Bound:
    ufunc, empty = find(xp), xp.empty
    *inputs, out = call.arguments.values()
    shape, dtype = call.outputs[0].shape, call.outputs[0].dtype
    assert isinstance(call.op, Elementwise)
    tensors = tuple(each for each in inputs if isinstance(each, Tensor))
    loop = call.op.loop(tensors)
    if len(tensors) == 1 and loop[0] in dtypes.INEXACT and not fits(dtypes.int64, tensors[0]):
        ufunc = partial(_of_float, ufunc)
    in_order = [each.slot for each in call.operands] == list(range(len(inputs) + bool(out)))

    # Giving `out` makes the result C-contiguous, and an array even if it is 0-d.
    def into_new(*operands: Any) -> NDArray:
        return ufunc(*operands, out=empty(shape, dtype))

    def in_place(*operands: Any) -> None:
        ufunc(*operands[:-1], out=operands[-1])

    def in_general(*operands: Any) -> NDArray:
        values = substitute(tuple(inputs), operands)
        if out is not None and loop[-1] != dtypes.bfloat16:
            return ufunc(*values, out=operands[out.slot])
        lengths = np.broadcast_shapes(*(getattr(each, "shape", ()) for each in values))
        result = ufunc(*values, out=empty(lengths, loop[-1]))
        if out is not None:  # rounded to bfloat16 first, as if it were written by itself
            operands[out.slot][...] = result
        return result

    if dtypes.bfloat16 in (*loop, *(each.dtype for each in tensors)):
        widened = widening(in_general, call, dtypes.HALF)
        return replace(widened, any_size=widened.compute)
    if not in_order:
        return Bound(in_general)
    # A true ufunc takes `out` by position too, and quicker; NumPy deprecates that for two of them.
    by_position = isinstance(ufunc, xp.ufunc) and call.op.name not in ("maximum", "minimum")
    into = ufunc if by_position else in_place
    return Bound(into, 0, into) if out else Bound(into_new, 0, into, Style.FILLS)


def _of_float(ufunc: Compute, x: int, *settings: Any, out: NDArray) -> NDArray:
    return ufunc(float(x), *settings, out=out)  # by itself, NumPy takes a huge int for an object


def _pow(xp: Namespace, x1: Any, x2: Any, *, out: NDArray) -> NDArray:
    if type(x2) is xp.ndarray:
        # NumPy would raise half-way through a write, and CuPy not at all.
        whole = x2.dtype.kind == "i" and xp.result_type(x1, x2).kind == "i"
        if whole and x2.size and x2.min() < 0:
            raise elementwise.negative_power()
    elif type(x2) in (int, float) and x2 == 2 and getattr(x1, "dtype", dtypes.bool_).kind == "f":
        return xp.square(x1, out=out)  # what NumPy's ** does, for the same bits
    return xp.power(x1, x2, out=out)


def _nextafter(xp: Namespace, x1: Any, x2: Any, *, out: NDArray) -> NDArray:
    if out.dtype == dtypes.bfloat16:  # a float32 step would be rounded away
        x1, x2 = (xp.asarray(x, "float32").astype(out.dtype) for x in (x1, x2))
    return xp.nextafter(x1, x2, out=out)


def _clip(xp: Namespace, x: Any, low: Any, high: Any, *, out: NDArray) -> NDArray:
    # In two steps, since CuPy's own clip ignores a bound that is NaN.
    dtype = np.result_type(*(getattr(v, "dtype", v) for v in (x, low, high) if v is not None))
    if dtype.kind in "iu":
        low = None if type(low) is int and low < np.iinfo(dtype).min else low
        high = None if type(high) is int and high > np.iinfo(dtype).max else high
    x, low, high = (as_element(each, dtype) for each in (x, low, high))
    if low is None or high is None:
        bound = high if low is None else low
        step = xp.minimum if low is None else xp.maximum
        return step(x, x if bound is None else bound, out=out, dtype=dtype)
    overwrites_high = type(high) is xp.ndarray and xp.may_share_memory(high, out)
    between = out if out.dtype == dtype and not overwrites_high else None
    return xp.minimum(xp.maximum(x, low, out=between, dtype=dtype), high, out=out)


def _round(xp: Namespace, x: Any, decimals: int, *, out: NDArray) -> NDArray:
    x = xp.asarray(x)
    if decimals == 0 and x.dtype.kind not in "iu":
        return xp.rint(x, out=out)
    narrow = x.dtype in (dtypes.bool_, dtypes.float16)  # scaling would overflow
    out[...] = xp.asarray(xp.round(x.astype(dtypes.float32) if narrow else x, decimals))
    return out


def _into_packed(name: str, xp: Namespace) -> Compute:
    """NumPy's vector code for these tests scatters its results wrongly into a strided `out`."""
    ufunc = getattr(xp, name)

    def test(x: Any, *, out: NDArray) -> NDArray:
        if out.flags.c_contiguous:
            return ufunc(x, out=out)
        out[...] = ufunc(x)
        return out

    return test


def _by_name(name: str, xp: Namespace) -> Compute:
    found: Compute = getattr(xp, name)
    return found


for _op in OPS.values():
    if isinstance(_op, Elementwise) and _op.name in vars(np):
        ufunc_kernel(_op, partial(_by_name, _op.like.__name__))
for _op in elementwise.isnan, elementwise.isinf, elementwise.isfinite, elementwise.signbit:
    ufunc_kernel(_op, partial(_into_packed, _op.name))
ufunc_kernel(elementwise.pow_, lambda xp: partial(_pow, xp))
ufunc_kernel(elementwise.clip, lambda xp: partial(_clip, xp))
ufunc_kernel(elementwise.round_, lambda xp: partial(_round, xp))
ufunc_kernel(elementwise.nextafter, lambda xp: partial(_nextafter, xp))


@kernel(elementwise.imag)
def imag(xp: Namespace, x: NDArray, /, *, result: Tensor) -> NDArray:
    return xp.zeros(result.shape, result.dtype)


@kernel(elementwise.frexp, widen=dtypes.HALF)
def frexp(xp: Namespace, x: NDArray, /, *, result: tuple[Tensor, ...]) -> tuple[NDArray, ...]:
    return tuple(xp.frexp(x.astype(dtypes.widened(result[0].dtype), copy=False)))
