"""Small sums, means and extremes on a GPU, which take CuPy longer to launch than to compute."""

import math
from functools import partial

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import reductions
from tensorwire_api.schema.declare import Call
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels import cuda_rows
from tensorwire_server.kernels.cuda_source import compiler
from tensorwire_server.kernels.registry import BINDERS, Bound, filling

# A row has one block of threads, which suits neither very long rows nor very many short ones.
_MOST_ROWS, _MOST_LENGTH = 4096, 2**16


def _bind(name: str, call: Call, xp: Namespace) -> Bound:
    x, (result,) = call.arguments["x"], call.results
    chosen = call.arguments["axis"]
    axes = range(x.ndim) if chosen is None else sorted(axis % x.ndim for axis in chosen)
    rows, length = result.size, math.prod(x.shape[axis] for axis in axes)
    in_one_run = axes and axes[-1] - axes[0] == len(axes) - 1
    plain = x.contiguous and x.dtype in dtypes.FLOAT and x.dtype == result.dtype
    if not (in_one_run and plain and 0 < rows <= _MOST_ROWS and 0 < length <= _MOST_LENGTH):
        return BINDERS[call.op, None](call, xp)
    source, threads = cuda_rows.source(name, x.dtype), cuda_rows.threads_for(length)
    sizes = map(np.int64, (rows, length, math.prod(x.shape[axes[-1] + 1 :])))
    fixed, launch = (None, None, dtypes.widened(x.dtype).type(0), *sizes), compiler().launch

    def into(values: NDArray, out: NDArray) -> NDArray:
        launch(source, rows, threads, (values, out, *fixed))
        return out

    return filling(into, call, xp)


for _op in reductions.sum_, reductions.mean, reductions.max_, reductions.min_:
    BINDERS[_op, "cuda"] = partial(_bind, _op.name)
