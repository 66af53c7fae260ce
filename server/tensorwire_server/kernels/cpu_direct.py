"""Plain products and reductions on the CPU, as one call of NumPy into the result's buffer.

The general kernels put four calls of Python around NumPy's. After a large product has emptied the
cache, those take longer than a small op itself.
"""

from functools import partial

import numpy as np

from tensorwire_api.ops import linalg, reductions, searching
from tensorwire_api.schema.declare import Call
from tensorwire_server.backends.base import Compute, Namespace, NDArray
from tensorwire_server.kernels.matrices import is_plain_product
from tensorwire_server.kernels.registry import BINDERS, Bound, filling

_EXACT_COUNT = 2**24  # even in float32, so that dividing in double, as NumPy does, gives the same


def _is_plain(call: Call) -> bool:
    dtype = call.results[0].dtype
    return dtype.char in "fd" and all(each.dtype == dtype and each.size for each in call.operands)


def _bind_matmul(call: Call, xp: Namespace) -> Bound:
    x1, x2 = call.arguments.values()
    plain = _is_plain(call) and is_plain_product(call.results[0].size, x1.shape[-1])
    if plain and (x1.slot, x2.slot) == (0, 1):
        return filling(np.matmul, call, xp)
    return BINDERS[call.op, None](call, xp)


def _bind_reduction(reduce: Compute, call: Call, xp: Namespace) -> Bound:
    x, axis, keepdims = (call.arguments[name] for name in ("x", "axis", "keepdims"))
    # With other layouts, the order of the result's axes would decide the order of adding.
    if not (_is_plain(call) and x.contiguous and x.size <= _EXACT_COUNT):
        return BINDERS[call.op, None](call, xp)
    count = np.array(x.size // call.results[0].size, x.dtype)

    def total(values: NDArray, out: NDArray) -> NDArray:
        return reduce(values, axis, None, out, keepdims)

    def mean(values: NDArray, out: NDArray) -> NDArray:
        return np.divide(reduce(values, axis, None, None, keepdims), count, out)

    return filling(mean if call.op is reductions.mean else total, call, xp)


def _bind_position(find: Compute, call: Call, xp: Namespace) -> Bound:
    x, axis, keepdims = call.arguments.values()
    if x.dtype.char not in "fd" or not x.size:
        return BINDERS[call.op, None](call, xp)

    def position(values: NDArray, out: NDArray) -> NDArray:
        find(values, axis, out, keepdims=keepdims)
        return out

    return filling(position, call, xp)


BINDERS[linalg.matmul, "cpu"] = _bind_matmul
BINDERS[searching.argmax, "cpu"] = partial(_bind_position, np.ndarray.argmax)
BINDERS[searching.argmin, "cpu"] = partial(_bind_position, np.ndarray.argmin)
for _op, _ufunc in (
    (reductions.sum_, np.add),
    (reductions.mean, np.add),
    (reductions.max_, np.maximum),
    (reductions.min_, np.minimum),
):
    BINDERS[_op, "cpu"] = partial(_bind_reduction, _ufunc.reduce)
