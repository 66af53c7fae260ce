"""Kernels for norms. CuPy has only `norm`, and that for no empty axis."""

import math

from tensorwire_api import dtypes
from tensorwire_api.ops import norms
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.matrices import singular_values
from tensorwire_server.kernels.registry import kernel


def _over_vectors(xp: Namespace, x: NDArray, axes: Ints | None, order: float) -> NDArray:
    """The norms, with `axes` kept at length 1."""
    sizes = xp.atleast_1d(abs(x if x.dtype in dtypes.INEXACT else x.astype("float64")))
    if order == 0:
        return (sizes != 0).sum(axes, sizes.dtype, keepdims=True)
    if order == 1 or (order == math.inf and not x.size):
        return sizes.sum(axes, keepdims=True)
    if math.isinf(order) and x.size:
        return (sizes.max if order > 0 else sizes.min)(axes, keepdims=True)
    if order == 2:
        return xp.sqrt(xp.square(sizes, out=sizes).sum(axes, keepdims=True))
    return xp.power(sizes, order, out=sizes).sum(axes, keepdims=True) ** (1 / order)


def _over_matrices(xp: Namespace, x: NDArray, axes: Ints, order: float | str) -> NDArray:
    if order == "fro" or not x.size:
        return _over_vectors(xp, x, axes, 2)
    if order in norms.SPECTRAL:
        parts, along = singular_values(xp, xp.moveaxis(x, axes, (-2, -1))), -1
    else:
        summed, along = axes if order in (1, -1) else axes[::-1]
        parts = _over_vectors(xp, x, (summed,), 1)
    if isinstance(order, str):
        return parts.sum(along)
    return parts.max(along) if order > 0 else parts.min(along)


@kernel(norms.vector_norm, widen=dtypes.HALF)
def vector_norm(
    xp: Namespace, x: NDArray, /, *, axis: Ints | None, keepdims: bool, ord: float, result: Tensor
) -> NDArray:
    return _over_vectors(xp, x, axis, ord).reshape(result.shape)


@kernel(norms.matrix_norm, widen=dtypes.HALF)
def matrix_norm(
    xp: Namespace, x: NDArray, /, *, keepdims: bool, ord: float | str, result: Tensor
) -> NDArray:
    return _over_matrices(xp, x, (-2, -1), ord).reshape(result.shape)


@kernel(norms.norm, widen=dtypes.HALF)
def norm(
    xp: Namespace,
    x: NDArray,
    /,
    ord: float | str | None,
    axis: Ints | None,
    keepdims: bool,
    *,
    result: Tensor,
) -> NDArray:
    if ord is not None and len(axis or x.shape) == 2:
        return _over_matrices(xp, x, axis or (0, 1), ord).reshape(result.shape)
    return _over_vectors(xp, x, axis, 2 if ord is None else float(ord)).reshape(result.shape)
