"""Matrix routines on a GPU: 16-bit products on the tensor cores, and NumPy's words for failures."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import LinAlgError
from tensorwire_api.ops import linalg
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.cuda.source import compiler
from tensorwire_server.kernels.registry import BINDERS, Bound

_WORTH_A_LAUNCH = 2**24  # multiply-adds of one matrix in a stack
_FIRST_WITH_BFLOAT16 = 80


def _bind_matmul(call: Call, xp: Namespace) -> Bound:
    """Only CuPy's 2-D product keeps 16 bits; it sums in float32. All else is widened."""
    x1, x2 = call.arguments.values()
    (result,), widened = call.results, BINDERS[linalg.matmul, None](call, xp)
    if x1.dtype not in dtypes.HALF or x1.dtype != x2.dtype:
        return widened
    if x2.ndim <= 2:  # the choice below depends on sizes, even among small ones
        widened = replace(widened, any_size=None)
    if not (x1.size and x2.size):
        return widened
    if x2.ndim <= 2 and result.size > 1:  # CuPy rounds each term of a lone dot product
        product = _folded
    elif x1.ndim > 1 and min(x1.shape[-2], x2.shape[-1]) > 1 and x2.ndim > 2:
        if math.prod(x1.shape[-2:]) * x2.shape[-1] < _WORTH_A_LAUNCH:
            return widened
        product = _one_by_one
    else:
        return widened

    def compute(*operands: NDArray) -> NDArray:
        if result.dtype == dtypes.bfloat16 and compiler().capability() < _FIRST_WITH_BFLOAT16:
            return widened.compute(*operands)
        return product(xp, operands[x1.slot], operands[x2.slot], result)

    return Bound(compute, sum(x.nbytes for x in (x1, x2) if not x.contiguous))


def _folded(xp: Namespace, x1: NDArray, x2: NDArray, result: Tensor) -> NDArray:
    return xp.dot(x1.reshape(-1, x1.shape[-1]), x2).reshape(result.shape)


def _one_by_one(xp: Namespace, x1: NDArray, x2: NDArray, result: Tensor) -> NDArray:
    found, batch = xp.empty(result.shape, result.dtype), result.shape[:-2]
    x1, x2 = (xp.broadcast_to(x, batch + x.shape[-2:]) for x in (x1, x2))
    for at in np.ndindex(batch):
        xp.dot(x1[at], x2[at], out=found[at])
    return found


def _bind_failing(message: str, call: Call, xp: Namespace) -> Bound:
    """CuPy's own message names a cuSOLVER routine, and not what is wrong with the matrix."""
    bound = BINDERS[call.op, None](call, xp)

    def compute(*operands: Any) -> NDArray:
        try:
            return bound.compute(*operands)
        except np.linalg.LinAlgError:
            raise LinAlgError("{cause}", cause=message) from None

    return replace(bound, compute=compute, any_size=None)


BINDERS[linalg.matmul, "cuda"] = _bind_matmul
BINDERS[linalg.cholesky, "cuda"] = partial(_bind_failing, "Matrix is not positive definite")
for _op in linalg.inv, linalg.solve, linalg.matrix_power:
    BINDERS[_op, "cuda"] = partial(_bind_failing, "Singular matrix")
