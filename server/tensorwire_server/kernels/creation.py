"""Kernels that make tensors."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import creation
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element, wrapped


def _filled(xp: Namespace, result: Tensor, value: Any) -> NDArray:
    array = xp.empty(result.shape, result.dtype)
    array[...] = as_element(value, result.dtype)
    return array


@kernel(creation.empty)
@kernel(creation.zeros)
def zeros(xp: Namespace, /, shape: Ints, *, dtype: DType | None, result: Tensor) -> NDArray:
    return xp.zeros(result.shape, result.dtype)


@kernel(creation.ones)
def ones(xp: Namespace, /, shape: Ints, *, dtype: DType | None, result: Tensor) -> NDArray:
    return _filled(xp, result, 1)


@kernel(creation.full)
def full(
    xp: Namespace, /, shape: Ints, fill_value: Any, *, dtype: DType | None, result: Tensor
) -> NDArray:
    return _filled(xp, result, fill_value)


@kernel(creation.empty_like)
@kernel(creation.zeros_like)
def zeros_like(xp: Namespace, x: None, /, *, dtype: DType | None, result: Tensor) -> NDArray:
    return xp.zeros(result.shape, result.dtype)


@kernel(creation.ones_like)
def ones_like(xp: Namespace, x: None, /, *, dtype: DType | None, result: Tensor) -> NDArray:
    return _filled(xp, result, 1)


@kernel(creation.full_like)
def full_like(
    xp: Namespace, x: None, /, fill_value: Any, *, dtype: DType | None, result: Tensor
) -> NDArray:
    return _filled(xp, result, fill_value)


@kernel(creation.arange, widen=dtypes.HALF)
def arange(
    xp: Namespace,
    start: float,
    /,
    stop: float | None,
    step: float,
    *,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    # NumPy's own formula, whose step is the difference of the first two elements. Calling its
    # arange instead would leave the length to floating-point division, even for large ints.
    start = 0 if stop is None else start
    dtype = dtypes.widened(result.dtype)
    first = as_element(start, dtype)
    values = xp.arange(result.size, dtype=dtype)
    if dtype.kind not in "iu":
        values *= as_element(start + step, dtype) - first
    elif result.size > 1:
        values *= wrapped(int(start + step) - int(start), dtype)
    values += first
    values[0] = first  # even if the step overflowed
    return values


@kernel(creation.linspace)
def linspace(
    xp: Namespace,
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None,
    endpoint: bool,
    result: Tensor,
) -> NDArray:
    values = xp.linspace(start.real * 1.0, stop.real * 1.0, num, endpoint=endpoint)
    if result.dtype.kind == "c":  # in parts, since CuPy takes only real ends
        values = values.astype(result.dtype)
        values.imag[...] = xp.linspace(start.imag * 1.0, stop.imag * 1.0, num, endpoint=endpoint)
    if result.dtype.kind in "iu":
        xp.floor(values, out=values)
    return values.astype(result.dtype, copy=False)


@kernel(creation.eye)
def eye(
    xp: Namespace,
    n_rows: int,
    n_cols: int | None,
    /,
    *,
    k: int,
    dtype: DType | None,
    result: Tensor,
) -> NDArray:
    rows, columns = result.shape
    return xp.eye(rows, columns, min(max(k, -rows), columns), result.dtype)


def _up_to_diagonal(xp: Namespace, x: NDArray, k: int) -> NDArray:
    """A mask of diagonal `k` and all below it."""
    rows, columns = x.shape[-2:]
    k = min(max(k, -rows), columns)
    return xp.arange(k, rows + k)[:, None] >= xp.arange(columns)


@kernel(creation.tril, widen=(dtypes.bfloat16,), only="cuda")
@kernel(creation.tril)
def tril(xp: Namespace, x: NDArray, /, k: int) -> NDArray:
    return xp.where(_up_to_diagonal(xp, x, k), x, xp.zeros((), x.dtype))


@kernel(creation.triu, widen=(dtypes.bfloat16,), only="cuda")
@kernel(creation.triu)
def triu(xp: Namespace, x: NDArray, /, k: int) -> NDArray:
    return xp.where(_up_to_diagonal(xp, x, k - 1), xp.zeros((), x.dtype), x)


@kernel(creation.copy)
def copy(xp: Namespace, x: NDArray, /) -> NDArray:
    return x.copy(order="C")


@kernel(creation.astype)
def astype(xp: Namespace, x: NDArray, dtype: DType, /) -> NDArray:
    return x.astype(dtype, order="C")
