"""Softmax, normalisations and reductions on a GPU: one launch, with a block for each row."""

import functools
import math

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import nn
from tensorwire_api.schema.spec import Ints
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.cuda.source import PRELUDE, STORED_TYPES, VALUE_TYPES, compiler
from tensorwire_server.kernels.registry import kernel

_WARP, _MOST_THREADS, _MOST_BLOCKS = 32, 1024, 2**20

# `x` may be `y`: a thread touches only its own elements, and writes them in its last pass.
_KERNEL = """
// Combines the values of a block, and gives every thread the result.
template <class F> __device__ T across(T value, F combine) {
  __shared__ T warps[32];
  for (int lanes = 16; lanes; lanes /= 2)
    value = combine(value, __shfl_xor_sync(0xffffffff, value, lanes));
  __syncthreads();  // the last call's values have been read
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = warps[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, warps[warp]);
  return value;
}

#define EACH for (i64 i = threadIdx.x; i < length; i += blockDim.x)
#define X ((T)x[start + i * inner])
#define Y y[start + i * inner]

extern "C" __global__ void __launch_bounds__(1024)
run(const S* x, S* y, const T* weight, const T* bias, T eps, i64 rows, i64 length, i64 inner) {
  for (i64 row = blockIdx.x; row < rows; row += gridDim.x) {
    const i64 start = row / inner * length * inner + row % inner;
    auto sum = [&](auto term) {
      double total = 0;  // a thread's share of a long row would lose digits in a float
      EACH total += term(X);
      return across((T)total, [](T a, T b) { return a + b; });
    };
    BODY
  }
}
"""
_EXPONENTIALS = """
    T top = (T)x[start];
    EACH top = fmax$(top, X);  // which skips a NaN, but the sum does not
    top = across(top, [](T a, T b) { return fmax$(a, b); });
    const T total = sum([&](T v) { return exp$(v - top); });
"""
_SCALED = """
    const T root = sqrt$(sum([&](T v) { return (v - mean) * (v - mean); }) / length + eps);
    EACH {
      T v = (X - mean) / root;
      if (weight) v *= weight[i];
      if (bias) v += bias[i];
      Y = v;
    }
"""
_EXTREME = """
    auto beyond = [](T a, T b) { return a != a || a SIGN b ? a : b; };
    T found = (T)x[start];
    EACH found = beyond(found, X);
    found = across(found, beyond);
"""
_ONE_RESULT = "if (!threadIdx.x) y[row] = found;"
BODIES = {
    "sum": "const T found = sum([](T v) { return v; });" + _ONE_RESULT,
    "mean": "const T found = sum([](T v) { return v; }) / length;" + _ONE_RESULT,
    "max": _EXTREME.replace("SIGN", ">") + _ONE_RESULT,
    "min": _EXTREME.replace("SIGN", "<") + _ONE_RESULT,
    "softmax": _EXPONENTIALS + "EACH Y = exp$(X - top) / total;",
    "log_softmax": _EXPONENTIALS + "const T shift = log$(total); EACH Y = X - top - shift;",
    "layer_norm": "const T mean = sum([](T v) { return v; }) / length;" + _SCALED,
    "rms_norm": "const T mean = 0;" + _SCALED,
}


@functools.cache
def source(name: str, dtype: DType) -> str:
    """The kernel for one of `BODIES`."""
    types = f"typedef {STORED_TYPES[dtype]} S;\ntypedef {VALUE_TYPES[dtype]} T;\n"
    body = BODIES[name].replace("$", "" if dtype == dtypes.float64 else "f")
    return PRELUDE + types + _KERNEL.replace("BODY", body)


def threads_for(length: int) -> int:
    """The size of a block for rows of that length."""
    return min(-(-length // (4 * _WARP)) * _WARP, _MOST_THREADS)


def _by_rows(
    xp: Namespace,
    name: str,
    x: NDArray,
    axes: slice,
    weight: NDArray | None = None,
    bias: NDArray | None = None,
    eps: float = 0,
) -> NDArray:
    wide, result = dtypes.widened(x.dtype), xp.empty(x.shape, x.dtype)
    if not x.flags.c_contiguous:
        result[...] = x
        x = result
    length, inner = math.prod(x.shape[axes]), math.prod(x.shape[axes.stop :])
    rows = x.size // length
    packed = (each if each is None else xp.ascontiguousarray(each, wide) for each in (weight, bias))
    arguments = (x, result, *packed, wide.type(eps), *map(np.int64, (rows, length, inner)))
    compiler().launch(
        source(name, x.dtype), min(rows, _MOST_BLOCKS), threads_for(length), arguments
    )
    return result


def _one(x: NDArray, axis: int) -> slice:
    return slice(axis % x.ndim, axis % x.ndim + 1)


def _last(x: NDArray, shape: Ints) -> slice:
    return slice(x.ndim - len(shape), x.ndim)


@kernel(nn.softmax, only="cuda")
def softmax(xp: Namespace, x: NDArray, /, axis: int) -> NDArray:
    return _by_rows(xp, "softmax", x, _one(x, axis))


@kernel(nn.log_softmax, only="cuda")
def log_softmax(xp: Namespace, x: NDArray, /, axis: int) -> NDArray:
    return _by_rows(xp, "log_softmax", x, _one(x, axis))


@kernel(nn.layer_norm, only="cuda")
def layer_norm(
    xp: Namespace,
    x: NDArray,
    /,
    normalized_shape: Ints,
    weight: NDArray | None,
    bias: NDArray | None,
    eps: float,
) -> NDArray:
    return _by_rows(xp, "layer_norm", x, _last(x, normalized_shape), weight, bias, eps)


@kernel(nn.rms_norm, only="cuda")
def rms_norm(
    xp: Namespace, x: NDArray, /, normalized_shape: Ints, weight: NDArray | None, eps: float | None
) -> NDArray:
    least = float(np.finfo(dtypes.widened(x.dtype)).eps) if eps is None else eps
    return _by_rows(xp, "rms_norm", x, _last(x, normalized_shape), weight, eps=least)
