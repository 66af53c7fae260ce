"""Small sums, means and extremes on a GPU, which take CuPy longer to launch than to compute."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import reductions
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.cuda import rows as row_kernels
from tensorwire_server.kernels.cuda.source import compiler
from tensorwire_server.kernels.registry import BINDERS, Bound, sized_by

# A row has one block of threads, which suits neither very long rows nor very many short ones.
_MOST_ROWS, _MOST_LENGTH = 4096, 2**16


def _bind(name: str, call: Call, xp: Namespace) -> Bound:
    x, chosen, dtype = call.arguments["x"], call.arguments["axis"], call.results[0].dtype
    axes = range(x.ndim) if chosen is None else sorted(axis % x.ndim for axis in chosen)
    in_one_run = axes and axes[-1] - axes[0] == len(axes) - 1
    general: Any = BINDERS[call.op, None](call, xp)
    if not (in_one_run and x.dtype in dtypes.FLOAT and x.dtype == dtype):
        return general  # type: ignore[no-any-return]
    source, zero = row_kernels.source(name, dtype), dtypes.widened(dtype).type(0)

    def suits(shape: Ints, contiguous: bool, rows: int) -> bool:
        return contiguous and 0 < rows <= _MOST_ROWS and 0 < math.prod(shape) <= rows * _MOST_LENGTH

    def by_rows(values: NDArray, result: Tensor) -> NDArray:
        out, rows = xp.empty(result.shape, dtype), result.size
        length, step = values.size // rows, math.prod(values.shape[axes[-1] + 1 :])
        arguments = values, out, None, None, zero, *map(np.int64, (rows, length, step))
        compiler().launch(source, rows, row_kernels.threads_for(length), arguments)
        return out

    def sized(values: NDArray, result: Tensor) -> NDArray:
        suited = suits(values.shape, values.flags.c_contiguous, result.size)
        return (by_rows if suited else general.any_size)(values, result)

    # Only the general kernel widens. One byte still says that this may, at other sizes.
    suited = suits(x.shape, x.contiguous, call.results[0].size)
    scratch = min(general.scratch, 1) if suited else general.scratch
    return replace(sized_by(sized, call), scratch=scratch)


for _op in reductions.sum_, reductions.mean, reductions.max_, reductions.min_:
    BINDERS[_op, "cuda"] = partial(_bind, _op.name)
