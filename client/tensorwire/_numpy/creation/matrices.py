"""Diagonal, triangular and Vandermonde matrices."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import DType, Integer, Operand, Order, Place, normalized
from tensorwire._numpy.operands import cast, laid_out
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["diag", "diagflat", "eye", "identity", "tri", "tril", "triu", "vander"]


@normalized
def eye(
    N: Integer,
    M: Integer | None = None,
    k: Integer = 0,
    dtype: DType | None = None,
    order: Order = "C",
    *,
    device: Place = None,
    like: Any = None,
) -> Array:
    """A matrix of zeros with ones on diagonal `k`, which is above the main one if positive."""
    return laid_out(ops.eye(N, M, k=k, dtype=dtype, device=device), order)


@normalized
def identity(
    n: Integer, dtype: DType | None = None, *, device: Place = None, like: Any = None
) -> Array:
    """The identity matrix."""
    return ops.eye(n, dtype=dtype, device=device)


@normalized
def diag(v: Operand, k: Integer = 0) -> Array:
    """A matrix with the vector `v` on its `k`th diagonal; or that `diagonal` of the matrix `v`."""
    return ops.diag(v, k)


@normalized
def diagflat(v: Operand, k: Integer = 0) -> Array:
    """A matrix with the flattened `v` on its `k`th diagonal."""
    return ops.diag(ops.reshape(v, -1), k)


@normalized
def tri(
    N: Integer,
    M: Integer | None = None,
    k: Integer = 0,
    dtype: DType | None = None,
    *,
    device: Place = None,
    like: Any = None,
) -> Array:
    """A matrix with ones on and below diagonal `k`, and zeros above it."""
    rows, columns = (ops.arange(each, device=device) for each in (N, N if M is None else M))
    return cast(rows[:, None] + k >= columns, dtype or dtypes.float64)


def _matrices(m: Array) -> Array:
    if not m.ndim:
        raise errors.SignatureError("needs an array with at least one axis")
    return m if m.ndim > 1 else ops.broadcast_to(m, m.shape * 2)


@normalized
def tril(m: Operand, k: Integer = 0) -> Array:
    """Each matrix with zeros above diagonal `k`. A vector stands for each row of a square one."""
    return ops.tril(_matrices(m), k)


@normalized
def triu(m: Operand, k: Integer = 0) -> Array:
    """Each matrix with zeros below diagonal `k`. A vector stands for each row of a square one."""
    return ops.triu(_matrices(m), k)


@normalized
def vander(x: Operand, N: Integer | None = None, increasing: bool = False) -> Array:
    """The first `N` powers of a vector as columns, by default from the highest down."""
    if x.ndim != 1:
        raise errors.ShapeError("x has shape {shape}, and must be 1-d", shape=x.shape)
    count, dtype = len(x) if N is None else N, dtypes.promote(x.dtype, dtypes.int64)
    if count <= 0:
        return ops.empty((len(x), count), dtype=dtype, device=x.device)
    factors = ops.broadcast_to(x[:, None], (len(x), count - 1))
    powers = ops.cumulative_prod(factors, axis=1, dtype=dtype, include_initial=True)
    return powers if increasing else ops.copy(powers[:, ::-1])
