"""Kernels that factor a sparse matrix: direct solves, and eigenproblems."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorwire_api.errors import InvalidValueError, LinAlgError
from tensorwire_api.ops.scipy import sparse_solvers
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import THREAD, Namespace, NDArray
from tensorwire_server.kernels.matrices import finite
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.krylov import as_operator, counted
from tensorwire_server.kernels.scipy.sparse import Parts, checked
from tensorwire_server.kernels.scipy.support import ITERATED_WORK, from_host, to_host

_LEAST_SIDE_FOR_CUPY = 34  # beyond twice `k`, since its Lanczos vectors must all be independent


def _on_host(xp: Namespace, matrix: Parts) -> Any:
    parts = tuple(to_host(xp, each) for each in matrix)
    found = checked(np, parts, parts[2].size - 1, canonical=True)
    finite(np, found.data)
    return found


def estimated_fill(matrix: Any) -> tuple[int, int]:
    """About how many entries the LU factors of SciPy's matrix have, and the work to find them.

    No bound is both cheap and close. This one grows with the mean width of the band into which the
    rows can be ordered, as the factors of meshes in two and three dimensions do.
    """
    side, pattern = matrix.shape[0], matrix.astype(bool)
    pattern = (pattern + pattern.T).tocsr()
    order = scipy_module(np, "sparse.csgraph").reverse_cuthill_mckee(pattern, True)
    place = np.empty(side, np.int64)
    place[order] = np.arange(side)
    first, rows = place.copy(), np.repeat(np.arange(side), np.diff(pattern.indptr))
    np.minimum.at(first, rows, place[pattern.indices])
    width = float((place - first).mean()) + 1
    entries = side * min(4 * width, 16 * math.log2(width + 1)) + min(3 * side, 120 * width) * width
    entries = min(entries, side * side) + 2 * matrix.nnz
    return int(entries), int(entries * math.sqrt(entries / side)) + int(
        min(side, 4 * width) ** 3 / 16
    )


@contextlib.contextmanager
def _room_to_factor(matrix: Any) -> Iterator[None]:
    # SuperLU may crash on a matrix that no order of rows gives a full diagonal.
    graphs, side = scipy_module(np, "sparse.csgraph"), matrix.shape[0]
    if not matrix.diagonal().all() and graphs.structural_rank(matrix != 0) < side:
        raise LinAlgError("the matrix is singular")
    entries, work = estimated_fill(matrix)
    ITERATED_WORK.check(work, "use an iterative solver")
    with THREAD.reserve(entries * (matrix.dtype.itemsize + 6) + 512 * side):
        yield


def _factored(matrix: Any, stack: contextlib.ExitStack) -> Any:
    stack.enter_context(_room_to_factor(matrix))
    try:
        return scipy_module(np, "sparse.linalg").splu(matrix.tocsc())
    except RuntimeError:
        raise LinAlgError("the matrix is singular") from None


@kernel(sparse_solvers.spsolve)
def spsolve(xp: Namespace, matrix: Parts, b: NDArray, /) -> NDArray:
    host = _on_host(xp, matrix)
    if xp is np:
        with contextlib.ExitStack() as stack:
            return _factored(host, stack).solve(b)
    a = checked(xp, (matrix[0], *(each.astype(np.int32) for each in matrix[1:])), len(b))
    with _room_to_factor(host):
        x = scipy_module(xp, "sparse.linalg").spsolve(a, b.copy())
    if xp.isfinite(b).all() and not xp.isfinite(x).all():  # of which CuPy only warns
        raise LinAlgError("the matrix is singular")
    return x


@kernel(sparse_solvers.eigsh)
def eigsh(
    xp: Namespace,
    matrix: Parts,
    /,
    k: int,
    *,
    mass: Parts,
    sigma: float | None,
    which: str,
    mode: str,
    v0: NDArray | None,
    ncv: int | None,
    maxiter: int | None,
    tol: float,
) -> list[NDArray]:
    side, dtype = matrix[2].size - 1, matrix[0].dtype
    start = np.random.default_rng(0).uniform(-1, 1, side) if v0 is None else to_host(xp, v0)
    if not (finite(np, start).any() and math.isfinite(sigma or 0)):
        raise InvalidValueError("v0 must not be zero, and sigma must be finite")
    start, basis = start.astype(dtype), sparse_solvers.basis_size(side, k, ncv)
    work, found = sum(each.size for each in matrix + mass) + 4 * side * basis, None
    plain = not mass and sigma is None and which in ("LM", "LA", "SA") and maxiter is None
    if xp is not np and plain and side > max(2 * k + _LEAST_SIDE_FOR_CUPY, basis + 1):
        finite(xp, matrix[0])
        operator = as_operator(xp, counted(xp, checked(xp, matrix, side).dot, work), side, dtype)
        settings = {"which": which, "v0": from_host(xp, start), "ncv": ncv, "tol": tol}
        with contextlib.suppress(np.linalg.LinAlgError):
            found = scipy_module(xp, "sparse.linalg").eigsh(operator, k, **settings)
    # CuPy's method gives NaN if its vectors come to span an invariant subspace.
    if found is None or not xp.isfinite(found[1]).all():
        a, m = _on_host(xp, matrix), _on_host(xp, mass) if mass else None
        settings = {"which": which, "mode": mode, "v0": start, "ncv": basis, "tol": tol}
        settings["maxiter"] = maxiter and min(maxiter, 2**31 - 1)
        found = [from_host(xp, each) for each in _by_arpack(a, m, k, sigma, work, settings)]
    values, vectors = found
    order = values.real.argsort()
    return [values.real[order].astype(np.finfo(dtype).dtype), vectors[:, order].astype(dtype)]


def _by_arpack(a: Any, m: Any, k: int, sigma: float | None, work: int, settings: Any) -> Any:
    side, library = a.shape[0], scipy_module(np, "sparse.linalg")

    def operator(function: Any, steps: int = 0) -> Any:
        return as_operator(
            np, counted(np, lambda x: finite(np, function(x)), work + steps), side, a.dtype
        )

    with contextlib.ExitStack() as stack:
        if sigma is not None:
            unit = scipy_module(np, "sparse").identity(side, a.dtype, "csr") if m is None else m
            shifted = (a - sigma * unit).astype(a.dtype)
            finite(np, shifted.data)
            factors = _factored(shifted, stack)
            settings["OPinv"] = operator(factors.solve, factors.nnz)
        elif m is not None:
            factors = _factored(m, stack)
            settings["Minv"] = operator(factors.solve, factors.nnz)
        try:
            return library.eigsh(operator(a.dot), k, m, sigma, **settings)
        except library.ArpackError as error:
            raise LinAlgError("{cause}", cause=error) from None
