"""The special matrices of `scipy.linalg`. Those that are made from vectors take stacks of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._numpy.normalize import (
    DType,
    Integer,
    Operand,
    normalized,
)
from tensorwire._numpy.operands import (
    as_inexact,
    as_matrix,
    as_vector,
    common_dtype,
    holds,
)
from tensorwire._scipy.support import (
    choice,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.limits import Limit
from tensorwire_api.schema.checks import broadcast, require_at_least

__all__ = [
    "block_diag",
    "circulant",
    "companion",
    "convolution_matrix",
    "dft",
    "fiedler",
    "fiedler_companion",
    "hadamard",
    "hankel",
    "helmert",
    "hilbert",
    "invhilbert",
    "invpascal",
    "khatri_rao",
    "leslie",
    "pascal",
    "toeplitz",
]

EXACT_SIDE = Limit("side of a matrix of binomial coefficients", 512)


def _sliding(values: Array, columns: int) -> Array:
    """A view whose element `[i, j]` is `values[i + j]`."""
    return xp.lib.stride_tricks.sliding_window_view(values, columns, -1)


def _joined(*vectors: Array) -> Array:
    stack = broadcast(*(each.shape[:-1] for each in vectors))
    return xp.concatenate([xp.broadcast_to(x, stack + x.shape[-1:]) for x in vectors], -1)


def _from_edges(first: Array, second: Array, rows: int, columns: int) -> Array:
    values = _joined(first, second)
    if rows and columns:
        return _sliding(values, columns)
    return xp.zeros((*values.shape[:-1], rows, columns), values.dtype, device=values.device)


@normalized
def toeplitz(c: Operand, r: Operand | None = None) -> Array:
    """The matrix with constant diagonals, whose first column is `c` and first row `r`."""
    c, r = as_vector(c), as_vector(c.conj() if r is None else r)
    return _from_edges(c[..., ::-1], r[..., 1:], c.shape[-1], r.shape[-1])[..., ::-1, :].copy()


@normalized
def circulant(c: Operand) -> Array:
    """The matrix whose columns are `c`, rolled one further each."""
    return toeplitz(c, xp.roll(as_vector(c)[..., ::-1], 1, -1))


@normalized
def hankel(c: Operand, r: Operand | None = None) -> Array:
    """The matrix with constant anti-diagonals, whose first column is `c` and last row `r`."""
    c, r = c.ravel(), (xp.zeros_like(c) if r is None else r).ravel()
    return _from_edges(c, r[1:], c.size, r.size).copy()


@normalized
def hadamard(n: Integer, dtype: DType = int) -> Array:
    """Sylvester's matrix of 1 and -1, with orthogonal rows. `n` is a power of 2."""
    if n < 1 or n & (n - 1):
        raise errors.InvalidValueError("n is {value}, and must be a power of 2", value=n)
    found = xp.ones((1, 1), dtype)
    while len(found) < n:
        found = xp.block([[found, found], [found, -found]])
    return found


def _with_first_row(row: Array, below: Any) -> Array:
    """The square matrix with that first row, and those values under its diagonal."""
    side, places = row.shape[-1], xp.arange(row.shape[-1] - 1, device=row.device)
    found: Array = xp.zeros((*row.shape, side), row.dtype, device=row.device)
    found[..., 0, :], found[..., places + 1, places] = row, below
    return found


@normalized
def leslie(f: Operand, s: Operand) -> Array:
    """The matrix with the fecundities `f` in its first row, and the survivals `s` below."""
    f, s = as_vector(f), as_vector(s)
    if not 0 < s.shape[-1] == f.shape[-1] - 1:
        raise errors.ShapeError("s needs one value fewer than f, and at least one")
    return _with_first_row(_joined(f, s)[..., : f.shape[-1]], s)


def _monic(a: Array) -> Array:
    """The negated coefficients after the first, divided by it."""
    if not holds(a[..., 0] != 0):
        raise errors.InvalidValueError("the first coefficient is 0")
    return -as_inexact(a[..., 1:]) / a[..., :1]


@normalized
def companion(a: Operand) -> Array:
    """The matrix whose eigenvalues are the roots of a polynomial."""
    require_at_least(2, **{"the length of a": as_vector(a).shape[-1]})
    return _with_first_row(_monic(a), 1)


@normalized
def fiedler_companion(a: Operand) -> Array:
    """A matrix of five diagonals whose eigenvalues are the roots of a polynomial."""
    if (side := as_vector(a).shape[-1] - 1) < 1:
        return xp.zeros(0, a.dtype, device=a.device)
    row, places = _monic(a), np.arange(side)
    found: Array = xp.zeros((*row.shape, side), row.dtype, device=a.device)
    # Each even row takes two coefficients and passes one on; each odd row only passes one on.
    found[..., places - places % 2, np.where(places % 2, places, np.maximum(places - 1, 0))] = row
    columns = np.where(places % 2, np.maximum(places - 2, 0), places + 2)
    found[..., places[columns < side], columns[columns < side]] = 1
    return found


@normalized
def fiedler(a: Operand) -> Array:
    """The matrix of the distances between each two values."""
    a = as_vector(a)
    return abs(a[..., :, None] - a[..., None, :])


@normalized
def block_diag(*arrs: Operand) -> Array:
    """The matrix with these along its diagonal."""
    blocks = [*map(as_matrix, arrs)] or [xp.zeros((1, 0))]
    rows, columns = (sum(x.shape[axis] for x in blocks) for axis in (-2, -1))
    shape = (*broadcast(*(x.shape[:-2] for x in blocks)), rows, columns)
    found: Array = xp.zeros(shape, common_dtype(*blocks), device=blocks[0].device)
    corner = found
    for x in blocks:
        corner[..., : x.shape[-2], : x.shape[-1]] = x
        corner = corner[..., x.shape[-2] :, x.shape[-1] :]
    return found


@normalized
def helmert(n: Integer, full: Any = False) -> Array:
    """Orthonormal rows, each a contrast of one element with those before it."""
    require_at_least(1, n=n)
    rows, columns = xp.arange(1, n)[:, None], xp.arange(n)
    found = ((columns < rows) - rows * (columns == rows)) / xp.sqrt(rows * (rows + 1))
    return xp.concatenate([xp.full((1, n), n**-0.5), found]) if full else found


@normalized
def hilbert(n: Integer) -> Array:
    """The matrix of `1 / (i + j + 1)`."""
    return 1 / (xp.arange(n)[:, None] + xp.arange(1, n + 1))


def _binomials(n: int) -> Any:
    """Pascal's triangle, in Python's integers."""
    require_at_least(0, n=n)
    EXACT_SIDE.check(n)
    return np.array([[math.comb(i, j) for j in range(n)] for i in range(n)], object).reshape(n, n)


def _uploaded(exact: Any, dtype: dtypes.DType) -> Array:
    """A matrix of Python's integers, as a float or in an integer dtype that holds them."""
    if dtype == dtypes.float64:
        return xp.asarray(
            np.where(abs(exact) < 2**1023, exact, np.sign(exact) * math.inf).astype(dtype)
        )
    if exact.size and abs(exact).max() > np.iinfo(dtype).max:
        raise errors.IntegerOverflowError(
            "the values do not fit {dtype}; pass exact=False", dtype=dtype
        )
    return xp.asarray(exact.astype(dtype))


@normalized
def invhilbert(n: Integer, exact: Any = False) -> Array:
    """The inverse of `hilbert`, whose elements are integers."""
    last_row = _binomials(n)[-1:].ravel()
    factors = np.array(
        [(-1) ** i * n * math.comb(n + i, i) * each for i, each in enumerate(last_row)], object
    )
    places = np.arange(n).astype(object)
    found = np.outer(factors, factors) // (places[:, None] + places + 1)
    return _uploaded(found, dtypes.int64 if exact else dtypes.float64)


@normalized
def pascal(n: Integer, kind: Any = "symmetric", exact: Any = True) -> Array:
    """The matrix of binomial coefficients."""
    found = _binomials(n)
    if choice("kind", kind, ("symmetric", "lower", "upper")) == "symmetric":
        found = np.array(
            [[math.comb(i + j, j) for j in range(n)] for i in range(n)], object
        ).reshape(n, n)
    return _uploaded(
        found.T if kind == "upper" else found, dtypes.uint64 if exact else dtypes.float64
    )


@normalized
def invpascal(n: Integer, kind: Any = "symmetric", exact: Any = True) -> Array:
    """The inverse of `pascal`."""
    found, signs = _binomials(n), (1 - np.arange(n) % 2 * 2).astype(object)
    found = found * np.outer(signs, signs)
    if choice("kind", kind, ("symmetric", "lower", "upper")) == "symmetric":
        found = found if exact and n <= 64 else found.astype(float)
        found = found.T @ found
    return _uploaded(
        found.T if kind == "upper" else found, dtypes.int64 if exact else dtypes.float64
    )


@normalized
def dft(n: Integer, scale: Any = None) -> Array:
    """The matrix of the discrete Fourier transform."""
    power, places = choice("scale", scale, {None: 0, "sqrtn": 0.5, "n": 1}), xp.arange(n)
    return xp.exp(places[:, None] * places % max(n, 1) * (-2j * math.pi / max(n, 1))) / n**power


@normalized
def convolution_matrix(a: Operand, n: Integer, mode: Any = "full") -> Array:
    """The matrix whose product with a vector of length `n` is `numpy.convolve` of `a` and that."""
    length = as_vector(a).shape[-1]
    require_at_least(1, n=n, **{"the length of a": length})
    short, long = sorted((length, n))
    rows = choice(
        "mode",
        mode,
        {
            "full": (0, None),
            "same": ((short - 1) // 2, (short - 1) // 2 + long),
            "valid": (short - 1, long),
        },
    )
    padded = xp.pad(as_vector(a), [(0, 0)] * (a.ndim - 1) + [(n - 1, n - 1)])
    return _sliding(padded, n)[..., slice(*rows), ::-1].copy()


@normalized
def khatri_rao(a: Operand, b: Operand) -> Array:
    """The Kronecker product of each column of `a` with the same column of `b`."""
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1]:
        raise errors.ShapeError(
            "{x1} and {x2} need the same number of columns", x1=a.shape, x2=b.shape
        )
    found = a[..., :, None, :] * b[..., None, :, :]
    return found.reshape(*found.shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1])
