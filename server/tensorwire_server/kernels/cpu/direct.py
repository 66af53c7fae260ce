"""Plain products and reductions on the CPU, as one call of NumPy into the result's buffer.

The general kernels put four calls of Python around NumPy's. After a large product has emptied the
cache, those take longer than a small op itself.
"""

from functools import partial
from typing import Any

import numpy as np

from tensorwire_api.ops import linalg, products, reductions, searching
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Namespace, NDArray
from tensorwire_server.kernels.matrices import is_plain_product, product
from tensorwire_server.kernels.registry import BINDERS, Bound, filling, sized_by

_EXACT_COUNT = 2**24  # even in float32, so that dividing in double, as NumPy does, gives the same


def _is_plain(call: Call) -> bool:
    dtype = call.results[0].dtype
    return dtype.char in "fd" and all(each.dtype == dtype for each in call.operands)


def _product(x1: NDArray, x2: NDArray, out: NDArray) -> NDArray:
    if is_plain_product(out.size, x1.shape[-1]):
        return np.matmul(x1, x2, out)
    out[...] = product(np, x1, x2)
    return out


def _bind_product(call: Call, xp: Namespace) -> Bound:
    x1, x2 = call.arguments.values()
    as_matmul = call.op is linalg.matmul or (x1.ndim and x2.ndim in (1, 2))
    if as_matmul and _is_plain(call) and (x1.slot, x2.slot) == (0, 1):
        return filling(_product, call, xp)
    return BINDERS[call.op, None](call, xp)


def _bind_reduction(reduce: Compute, call: Call, xp: Namespace) -> Bound:
    general: Any = BINDERS[call.op, None](call, xp)
    axis, keepdims = call.arguments["axis"], call.arguments["keepdims"]
    divides = call.op is reductions.mean

    def sized(x: NDArray, result: Tensor) -> NDArray:
        # With other layouts, the order of the result's axes would decide the order of adding.
        if not (x.flags.c_contiguous and 0 < x.size <= _EXACT_COUNT):
            return general.any_size(x, result)
        out = reduce(x, axis, None, np.empty(result.shape, result.dtype), keepdims)
        return np.divide(out, x.size // result.size, out) if divides else out

    return sized_by(sized, call) if _is_plain(call) else general


def _bind_position(find: Compute, call: Call, xp: Namespace) -> Bound:
    x, axis, keepdims = call.arguments.values()
    if x.dtype.char not in "fd":
        return BINDERS[call.op, None](call, xp)

    def position(values: NDArray, out: NDArray) -> NDArray:
        find(values, axis, out, keepdims=keepdims)
        return out

    return filling(position, call, xp)


BINDERS[linalg.matmul, "cpu"] = BINDERS[products.dot, "cpu"] = _bind_product
BINDERS[searching.argmax, "cpu"] = partial(_bind_position, np.ndarray.argmax)
BINDERS[searching.argmin, "cpu"] = partial(_bind_position, np.ndarray.argmin)
for _op, _ufunc in (
    (reductions.sum_, np.add),
    (reductions.mean, np.add),
    (reductions.max_, np.maximum),
    (reductions.min_, np.minimum),
):
    BINDERS[_op, "cpu"] = partial(_bind_reduction, _ufunc.reduce)
