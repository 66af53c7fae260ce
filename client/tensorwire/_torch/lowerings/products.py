"""Matrix products and distances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._ops import linalg, nn
from tensorwire._ops import main as xp
from tensorwire._torch.functions import on_server
from tensorwire._torch.registry import expect, lowers
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes


def _product(x: Array, y: Array, *ranks: int) -> Array:
    expect((x.ndim, y.ndim) == ranks and x.dtype == y.dtype != dtypes.bool_)
    expect(x.ndim < 3 or x.shape[0] == y.shape[0])
    return x @ y


def _plus(product: Array, added: Array, beta: Any, alpha: Any) -> Array:
    expect(added.dtype == product.dtype and added.ndim <= product.ndim)
    if product.dtype.kind in "iu":
        beta, alpha = int(beta), int(alpha)
    result = product if alpha == 1 else product * alpha
    if beta:  # or else even a NaN in `added` does not count
        result = result + (added if beta == 1 else added * beta)
    expect(result.shape == product.shape)
    return cast(result, product.dtype)


lowers("mm")(lambda x, y: _product(x, y, 2, 2))
lowers("bmm")(lambda x, y: _product(x, y, 3, 3))
lowers("mv")(lambda x, y: _product(x, y, 2, 1))
lowers("dot")(lambda x, y: _product(x, y, 1, 1))
lowers("vdot")(lambda x, y: _product(xp.conj(x), y, 1, 1))
lowers("addmv")(lambda added, x, y, *scales: _plus(_product(x, y, 2, 1), added, *scales))
lowers("baddbmm")(lambda added, x, y, *scales: _plus(_product(x, y, 3, 3), added, *scales))


@lowers("addbmm")
def _addbmm(added: Array, x: Array, y: Array, beta: Any, alpha: Any) -> Array:
    return _plus(xp.sum(_product(x, y, 3, 3), axis=0, dtype=x.dtype), added, beta, alpha)


@lowers("addmm")
def _addmm(added: Array, x: Array, y: Array, beta: Any, alpha: Any) -> Array:
    is_layer = x.ndim == y.ndim == 2 and added.shape == y.shape[1:] and beta == alpha == 1
    if is_layer and x.dtype in dtypes.FLOAT:
        return nn.linear(x, xp.matrix_transpose(y), added)
    return _plus(_product(x, y, 2, 2), added, beta, alpha)


@lowers("_int_mm")
def _int_mm(x: Array, y: Array) -> Array:
    expect(x.dtype == y.dtype == dtypes.int8)
    return _product(cast(x, dtypes.int32), cast(y, dtypes.int32), 2, 2)


@lowers("linalg_cross")
def _cross(x: Array, y: Array, dim: int) -> Array:
    expect(x.ndim == y.ndim and x.dtype == y.dtype)
    return linalg.cross(x, y, axis=dim)


@lowers("_cdist_forward")
@on_server  # so that the differences of all pairs are never stored
def _cdist(x: Array, y: Array, p: float, _: Any = None) -> Array:
    expect(x.dtype == y.dtype and x.dtype.kind == "f" and x.shape[-1] == y.shape[-1] and p >= 0)
    gaps = x[..., :, None, :] - y[..., None, :, :]
    return linalg.vector_norm(gaps, axis=-1, ord=p if x.shape[-1] else 1)


@lowers("_cdist_backward")
@on_server
def _cdist_backward(grad: Array, x: Array, y: Array, p: float, distances: Array) -> Array:
    gaps, distances = x[..., :, None, :] - y[..., None, :, :], distances[..., None]
    size = xp.abs(gaps)
    share = size == distances if p == math.inf else (size / distances) ** (p - 1) * bool(p)
    return xp.sum(xp.where(gaps == 0, 0, xp.sign(gaps) * share * grad[..., None]), axis=-2)


@lowers("_pdist_forward")
def _pdist(x: Array, p: float) -> Array:
    return _cdist(x, x, p)[np.triu_indices(len(x), 1)]


@lowers("_pdist_backward")
def _pdist_backward(grad: Array, x: Array, p: float, _: Array) -> Array:
    square = xp.zeros((len(x), len(x)), dtype=x.dtype, device=x.device)
    square[np.triu_indices(len(x), 1)] = grad
    return _cdist_backward(square + square.T, x, x, p, _cdist(x, x, p))
