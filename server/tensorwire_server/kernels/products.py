"""Kernels for products over chosen axes, and for diagonals."""

import math

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops import products
from tensorwire_api.ops.products import dot_axes, other_axes
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.matrices import product
from tensorwire_server.kernels.registry import kernel


def merged(x: NDArray, *groups: Ints) -> NDArray:
    """`x` with an axis for each group of its axes."""
    shape = [math.prod(x.shape[axis] for axis in group) for group in groups]
    return x.transpose(sum(groups, ())).reshape(shape)


@kernel(products.tensordot, widen=dtypes.HALF)
def tensordot(
    xp: Namespace, x1: NDArray, x2: NDArray, /, axes: int | tuple[Ints, ...], *, result: Tensor
) -> NDArray:
    pair = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    first = tuple(axis % x1.ndim for axis in pair[0])
    second = tuple(axis % x2.ndim for axis in pair[1])
    left = merged(x1, other_axes(x1.ndim, first), first)
    right = merged(x2, second, other_axes(x2.ndim, second))
    return (product(xp, left, right) if first else left * right).reshape(result.shape)


@kernel(products.dot, widen=dtypes.HALF)
def dot(xp: Namespace, x1: NDArray, x2: NDArray, /, *, result: Tensor) -> NDArray:
    if x1.ndim and x2.ndim in (1, 2):  # the usual case, in a third of the time
        return product(xp, x1, x2)
    return tensordot(xp, x1, x2, dot_axes(x1.ndim, x2.ndim), result=result)


@kernel(products.vecdot, widen=dtypes.HALF)
def vecdot(xp: Namespace, x1: NDArray, x2: NDArray, /, *, axis: int) -> NDArray:
    rows = xp.moveaxis(x1.conj() if x1.dtype.kind == "c" else x1, axis, -1)[..., None, :]
    return product(xp, rows, xp.moveaxis(x2, axis, -1)[..., None])[..., 0, 0]


@kernel(products.cross, widen=dtypes.HALF)
def cross(xp: Namespace, x1: NDArray, x2: NDArray, /, *, axis: int) -> NDArray:
    return xp.cross(x1, x2, axis=axis)


@kernel(products.outer, widen=dtypes.HALF)
@kernel(products.linalg_outer, widen=dtypes.HALF)
def outer(xp: Namespace, x1: NDArray, x2: NDArray, /) -> NDArray:
    return x1.reshape(-1, 1) * x2.reshape(1, -1)


@kernel(products.trace)
def trace(
    xp: Namespace,
    x: NDArray,
    /,
    offset: int,
    axis1: int,
    axis2: int,
    dtype: DType | None,
    *,
    result: Tensor,
) -> NDArray:
    matrices = xp.moveaxis(x, (axis1, axis2), (-2, -1))
    corner = matrices[..., max(-offset, 0) :, max(offset, 0) :]  # `diagonal` takes only a C int
    total = corner.diagonal(0, -2, -1).sum(axis=-1, dtype=dtypes.widened(result.dtype))
    return total.astype(result.dtype, copy=False)


@kernel(products.linalg_trace)
def linalg_trace(
    xp: Namespace, x: NDArray, /, *, offset: int, dtype: DType | None, result: Tensor
) -> NDArray:
    return trace(xp, x, offset, -2, -1, dtype, result=result)


@kernel(products.diag)
def diag(xp: Namespace, x: NDArray, /, k: int) -> NDArray:
    return xp.diag(x, k)
