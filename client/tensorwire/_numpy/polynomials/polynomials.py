"""Polynomials as vectors of coefficients, from the highest power down."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.creation.matrices import vander
from tensorwire._numpy.host import downloaded
from tensorwire._numpy.linear_algebra import linalg
from tensorwire._numpy.manipulation.editing import trim_zeros
from tensorwire._numpy.math.calculus import convolve
from tensorwire._numpy.normalize import Integer, Operand, normalized
from tensorwire._numpy.operands import as_inexact, as_vector, common_dtype, spread
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

F = TypeVar("F", bound=Callable[..., Any])


class poly1d(np.poly1d):
    """NumPy's class. Its few coefficients stay on the host, but it takes arrays on the server."""

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        super().__init__(downloaded(c_or_r), r, variable)


def _or_objects(function: F) -> F:
    """As in NumPy, a `poly1d` among the polynomials makes the results such objects too."""

    @functools.wraps(function)
    def wrapper(*values: Any, **named: Any) -> Any:
        given = values[1:] if function.__name__ == "polyval" else values
        if not any(isinstance(each, np.poly1d) for each in (*given, *named.values())):
            return function(*values, **named)
        found = getattr(np, function.__name__)(*downloaded(values), **downloaded(named))
        return tuple(map(poly1d, found)) if isinstance(found, tuple) else poly1d(found)

    return cast(F, wrapper)


def _vector(p: Array) -> Array:
    if p.ndim > 1:
        raise errors.ShapeError("takes a vector of coefficients, not shape {shape}", shape=p.shape)
    return as_vector(p)


@normalized
def poly(seq_of_zeros: Operand) -> Any:
    """The coefficients of the polynomial with these roots, or of a square matrix's eigenvalues."""
    zeros = as_inexact(
        linalg.eigvals(seq_of_zeros) if seq_of_zeros.ndim == 2 else _vector(seq_of_zeros)
    )
    if not zeros.size:
        return 1.0
    p = ops.ones(1, dtype=zeros.dtype, device=zeros.device)
    for zero in zeros:
        p = ops.pad(p, (0, 1)) - zero * ops.pad(p, (1, 0))
    in_pairs = p.dtype in dtypes.COMPLEX and ops.all(ops.sort(zeros) == ops.sort(ops.conj(zeros)))
    return ops.copy(p.real) if in_pairs else p


@normalized
def roots(p: Operand) -> Array:
    """The roots, as the eigenvalues of the companion matrix. This waits."""
    p = trim_zeros(_vector(p), "f")
    kept = as_inexact(trim_zeros(p, "b"))
    found = ops.empty(0, device=p.device)
    if kept.size > 1:
        companion = ops.eye(kept.size - 1, k=-1, dtype=kept.dtype, device=p.device)
        companion[0] = -kept[1:] / kept[0]
        found = linalg.eigvals(companion)
    return ops.pad(found, (0, p.size - kept.size))


@_or_objects
@normalized
def polyval(p: Operand, x: Operand) -> Array:
    """The polynomial's value at each of `x`, by Horner's rule."""
    y = ops.zeros_like(x)
    for coefficient in p:
        y = y * x + coefficient
    return y


def _of_one_length(a1: Array, a2: Array) -> list[Array]:
    length = max(a1.size, a2.size)
    return [ops.pad(_vector(p), (length - p.size, 0)) for p in (a1, a2)]


@_or_objects
@normalized
def polyadd(a1: Operand, a2: Operand) -> Array:
    """The sum of two polynomials."""
    return ops.add(*_of_one_length(a1, a2))


@_or_objects
@normalized
def polysub(a1: Operand, a2: Operand) -> Array:
    """The difference of two polynomials."""
    return ops.subtract(*_of_one_length(a1, a2))


@_or_objects
@normalized
def polymul(a1: Operand, a2: Operand) -> Array:
    """The product of two polynomials, whose leading zeros are dropped. This waits."""
    trimmed = (trim_zeros(_vector(p), "f") for p in (a1, a2))
    first, second = (p if p.size else ops.pad(p, (0, 1)) for p in trimmed)
    return convolve(first, second)


@_or_objects
@normalized
def polydiv(u: Operand, v: Operand) -> tuple[Array, Array]:
    """The quotient and the remainder, by long division. This waits."""
    dtype = common_dtype(u + 0.0, v + 0.0)
    rest, v = _vector(u).astype(dtype), _vector(v).astype(dtype)
    steps, scale = len(rest) - len(v) + 1, 1 / v[0]
    quotient = ops.zeros(max(steps, 1), dtype=dtype, device=v.device)
    for k in range(steps):
        quotient[k] = factor = scale * rest[k]
        rest[k : k + len(v)] -= factor * v
    negligible = ops.cumulative_prod(abs(rest[:-1]) <= 1e-8)
    return quotient, rest[int(ops.sum(negligible)) :]


def _require_order(m: int) -> None:
    if m < 0:
        raise errors.InvalidValueError("m is {value}, and must be at least 0", value=m)


@_or_objects
@normalized
def polyder(p: Operand, m: Integer = 1) -> Array:
    """The derivative of order `m`."""
    _require_order(m)
    for _ in range(min(m, len(p) or 1)):
        p = p[:-1] * ops.arange(len(p) - 1, 0, -1, device=p.device)
    return p


@_or_objects
@normalized
def polyint(p: Operand, m: Integer = 1, k: Operand | None = None) -> Array:
    """The antiderivative of order `m`, with the constants `k`, the innermost first."""
    _require_order(m)
    constants = as_vector(asarray(0.0, device=p.device) if k is None else k)
    if 1 != len(constants) < m:
        raise errors.InvalidValueError("k must be one constant, or at least {m}", m=m)
    for n in range(m):
        powers = ops.arange(len(p), 0, -1, device=p.device)
        p = ops.concat([p / powers, constants[n % len(constants), None]])
    return p


@normalized
def polyfit(
    x: Operand,
    y: Operand,
    deg: Any,
    rcond: float | None = None,
    full: bool = False,
    w: Operand | None = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of degree `deg` that fits the points best, by least squares. This waits.

    `full` adds the residuals, rank, singular values and `rcond`. Otherwise `cov` adds the
    covariances of the coefficients, which with "unscaled" take `w` for one over the errors.
    """
    x, y, count = x + 0.0, y + 0.0, int(deg) + 1
    if count < 1:
        raise errors.InvalidValueError("deg must be at least 0")
    fits = x.ndim == 1 and x.size and y.ndim in (1, 2) and len(y) == len(x)
    if not fits or (w is not None and w.shape != x.shape):
        raise errors.SignatureError("x and w must be vectors, with an element for each row of y")
    rcond = len(x) * float(np.finfo(x.dtype).eps) if rcond is None else rcond
    powers = vander(x, count)
    if w is not None:
        powers, y = powers * w[:, None], y * spread(w, 0, y.ndim)
    scale = ops.sqrt(ops.sum(powers * powers, axis=0))  # columns of one size are better conditioned
    powers = powers / scale
    solution, residuals, rank, values = linalg.lstsq(powers, y, rcond)
    found = solution / spread(scale, 0, y.ndim)
    if full:
        return found, residuals, rank, values, rcond
    if not cov:
        return found
    if cov != "unscaled" and len(x) <= count:
        raise errors.InvalidValueError(
            "scaling the covariances needs more points than coefficients"
        )
    variance: Any = 1.0 if cov == "unscaled" else residuals / (len(x) - count)
    unscaled = linalg.inv(powers.T @ powers) / ops.outer(scale, scale)
    return found, (unscaled if y.ndim == 1 else unscaled[..., None]) * variance
