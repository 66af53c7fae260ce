"""Elementwise ops on a GPU: our own kernel where there is one, and else CuPy's ufunc, guarded."""

import functools
import math
from dataclasses import replace
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.declare import OPS, Call
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_server.backends.base import Compute, Namespace, NDArray
from tensorwire_server.kernels.cuda.expressions import OWN, expression
from tensorwire_server.kernels.cuda.fused import FusedKernel, Statement
from tensorwire_server.kernels.elementwise import UFUNCS, bind_ufunc
from tensorwire_server.kernels.registry import BINDERS, Bound


@functools.cache
def _one_step(name: str, dtype: DType, is_array: tuple[bool, ...]) -> FusedKernel:
    places = sorted(range(len(is_array)), key=lambda place: not is_array[place])
    statement = Statement(
        name, (dtype,) * len(places), dtype, tuple(map(places.index, range(len(places))))
    )
    return FusedKernel([dtype] * sum(is_array), is_array.count(False), [statement], (len(places),))


def _own(xp: Namespace, name: str, dtype: DType, *operands: Any, out: NDArray) -> NDArray:
    result = out if out.dtype == dtype else xp.empty(out.shape, dtype)

    def prepared(x: NDArray) -> NDArray:
        x = x.astype(dtype, copy=False)
        same = (x.data.ptr, x.shape, x.strides) == (result.data.ptr, result.shape, result.strides)
        if not same and xp.may_share_memory(x, result):  # which only CuPy's ufuncs check
            x = x.copy()
        return x if x.shape == out.shape else xp.broadcast_to(x, out.shape)

    is_array = tuple(type(x) is xp.ndarray for x in operands)
    arrays = [prepared(x) for x in operands if type(x) is xp.ndarray]
    scalars = [x for x in operands if type(x) is not xp.ndarray]
    _one_step(name, dtype, is_array)(arrays, scalars, [result])
    if result is not out:
        out[...] = result
    return out


def _on_truth(ufunc: Compute, *operands: Any, out: NDArray) -> NDArray:
    """CuPy's logical ufuncs take no complex numbers."""
    return ufunc(*(x != 0 for x in operands), out=out)


def _on_huge_ints(ufunc: Compute, exact: bool, *operands: Any, out: NDArray) -> NDArray:
    """CuPy takes no int beyond 64 bits. To an integer tensor, that is as good as infinity."""

    def taken(x: Any) -> Any:
        if not _is_huge(x):
            return x
        return (math.inf if x > 0 else -math.inf) if exact else float(x)

    return ufunc(*map(taken, operands), out=out)


def _is_huge(x: Any) -> bool:
    return type(x) is int and not -(2**63) <= x < 2**64


def _bind(call: Call, xp: Namespace) -> Bound:
    op, ufunc, scratch = call.op, None, 0
    assert isinstance(op, Elementwise)
    *given, out = call.arguments.values()
    inputs = tuple(each for each in given if isinstance(each, Tensor))
    loop = op.loop(inputs)
    dtype = dtypes.float32 if loop[0] == dtypes.bfloat16 else loop[0]
    if op.name in OWN and expression(op.name, (dtype,)):
        ufunc = functools.partial(_own, xp, op.name, dtype)
        cast = (t for t in (*inputs, out or call.outputs[0]) if t.dtype != dtype)
        scratch = sum(t.size for t in cast if not isinstance(t, Scalar)) * dtype.itemsize
    elif op.name.startswith("logical_") and any(t.dtype.kind == "c" for t in inputs):
        ufunc = functools.partial(_on_truth, UFUNCS[op](xp))
        scratch = sum(t.size for t in inputs)
    elif op.name != "clip" and any(isinstance(t, Scalar) and _is_huge(t.value) for t in inputs):
        ufunc = functools.partial(_on_huge_ints, UFUNCS[op](xp), dtype.kind in "biu")
    bound = bind_ufunc((lambda _: ufunc) if ufunc else UFUNCS[op], call, xp)
    return replace(bound, scratch=bound.scratch + scratch)


for _op in OPS.values():
    if isinstance(_op, Elementwise):
        BINDERS[_op, "cuda"] = _bind
