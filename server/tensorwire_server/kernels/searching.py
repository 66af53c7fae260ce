"""Kernels that find elements."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import searching
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.indexing import checked
from tensorwire_server.kernels.registry import kernel, measure
from tensorwire_server.kernels.scalars import as_comparable, as_element


@kernel(searching.argmax, widen=(dtypes.bfloat16,))
def argmax(xp: Namespace, x: NDArray, /, *, axis: int | None, keepdims: bool) -> NDArray:
    return x.argmax(axis=axis, keepdims=keepdims)


@kernel(searching.argmin, widen=(dtypes.bfloat16,))
def argmin(xp: Namespace, x: NDArray, /, *, axis: int | None, keepdims: bool) -> NDArray:
    return x.argmin(axis=axis, keepdims=keepdims)


@measure(searching.nonzero)
def nonzero_shapes(xp: Namespace, x: NDArray, /) -> list[Ints]:
    return [(int(xp.count_nonzero(x)),)] * int(x.ndim)


@kernel(searching.nonzero)
def nonzero(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    return tuple(xp.nonzero(x))


@kernel(searching.count_nonzero, widen=(dtypes.bfloat16,))
def count_nonzero(
    xp: Namespace, x: NDArray, /, axis: Ints | None, *, keepdims: bool, result: Tensor
) -> NDArray:
    return xp.asarray(xp.count_nonzero(x, axis), dtypes.int64).reshape(result.shape)


@kernel(searching.searchsorted)
def searchsorted(
    xp: Namespace, x1: NDArray, x2: Any, /, side: str, sorter: NDArray | None
) -> NDArray:
    if sorter is not None:
        x1 = x1[checked(sorter, 0, x1.size)]
    return xp.searchsorted(*as_comparable(xp, x1, x2), side)


@kernel(searching.interp)
def interp(
    xp: Namespace, x: NDArray, knots: NDArray, values: NDArray, /, *, result: Tensor
) -> NDArray:
    x, knots = (each.astype(dtypes.float64, order="C", copy=False) for each in (x, knots))
    values = values.astype(result.dtype, order="C", copy=False)
    return xp.interp(x.reshape(-1), knots, values).reshape(result.shape)


@kernel(searching.where, widen=(dtypes.bfloat16,), only="cuda")  # CuPy's has no loop for it
@kernel(searching.where)
def where(xp: Namespace, condition: Any, x1: Any, x2: Any, /, *, result: Tensor) -> NDArray:
    x1, x2 = (xp.asarray(as_element(x, result.dtype), dtype=result.dtype) for x in (x1, x2))
    return xp.where(xp.asarray(as_element(condition, dtypes.bool_), dtype=bool), x1, x2)
