"""Kernels for conjugate gradients and GMRES.

On a CPU they are SciPy's. CuPy's divide by zero once the residual is exactly zero, and count
`maxiter` otherwise, so on a GPU the two methods are written here on CuPy's products.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops.scipy import sparse_solvers
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.sparse import Parts, checked
from tensorwire_server.kernels.scipy.support import Iterations, from_host, to_host

Product = Callable[[NDArray], NDArray]


class _DivergedError(Exception):
    """The iterates are NaN, and would stay so for all the iterations that are left."""


def counted(xp: Namespace, function: Product, work: int) -> Product:
    """`function`, of which each call counts as an iteration."""
    loop = Iterations(xp, "give a lower maxiter, and go on from the result")

    def step(x: NDArray) -> NDArray:
        loop.count(work)
        return function(x)

    return step


def as_operator(xp: Namespace, function: Product, side: int, dtype: Any) -> Any:
    """What the library takes in place of a matrix."""
    return scipy_module(xp, "sparse.linalg").LinearOperator((side, side), function, dtype=dtype)


def _solve(
    xp: Namespace, name: str, matrix: Parts, b: NDArray, preconditioner: Parts, **settings: Any
) -> list[NDArray]:
    side, x0, maxiter = b.size, settings.pop("x0"), min(settings.pop("maxiter"), 2**62)
    a, m = checked(xp, matrix, side), checked(xp, preconditioner, side) if preconditioner else None

    def times_a(x: NDArray) -> NDArray:
        if xp is np and np.isnan(x[0]):
            raise _DivergedError
        return a @ x

    work = sum(each.size for each in matrix + preconditioner) + side * settings.get("restart", 4)
    product, x = counted(xp, times_a, work), xp.zeros(side, b.dtype) if x0 is None else x0.copy()
    try:
        if not b.any():
            x, info = b, 0
        elif xp is np:
            method = getattr(scipy_module(np, "sparse.linalg"), name)
            operator = as_operator(np, product, side, b.dtype)
            x, info = method(operator, b, x, M=m, maxiter=maxiter, **settings)
        else:
            enough = max(settings.pop("atol"), settings.pop("rtol") * _norm(xp, b))
            precondition = (lambda r: r) if m is None else m.dot
            own: Any = _conjugate_gradients if name == "cg" else _restarted
            info = maxiter * (not own(xp, product, precondition, b, x, enough, maxiter, **settings))
    except _DivergedError:
        x, info = xp.full(side, np.nan, b.dtype), maxiter
    return [x, xp.full((), info, dtypes.int64)]


def _norm(xp: Namespace, x: NDArray) -> float:
    if not math.isfinite(norm := float(xp.linalg.norm(x))):
        raise _DivergedError
    return norm


def _conjugate_gradients(
    xp: Namespace, a: Product, m: Product, b: NDArray, x: NDArray, enough: float, maxiter: int
) -> bool:
    """Improves `x` in place, and says whether it converged."""
    residual, direction, before = b - a(x), xp.zeros(b.size, b.dtype), 1
    for _ in range(maxiter):
        if _norm(xp, residual) <= enough:
            return True
        preconditioned = m(residual)
        size = xp.vdot(residual, preconditioned)
        direction = preconditioned + size / before * direction
        image, before = a(direction), size
        step = size / xp.vdot(direction, image)
        x += step * direction
        residual -= step * image
    return False


def _restarted(
    xp: Namespace,
    a: Product,
    m: Product,
    b: NDArray,
    x: NDArray,
    enough: float,
    maxiter: int,
    restart: int,
) -> bool:
    """The same for GMRES. Its small least-squares problem is solved on the host."""
    steps, tiny = min(restart, b.size), float(np.finfo(b.dtype).eps)
    basis = xp.empty((steps + 1, b.size), b.dtype)
    for _ in range(maxiter):
        if _norm(xp, residual := b - a(x)) <= enough:
            return True
        hessenberg, target = np.zeros((steps + 1, steps), b.dtype), np.zeros(steps + 1, b.dtype)
        target[0] = length = _norm(xp, vector := m(residual))
        for count in range(1, steps + 1):
            basis[count - 1] = vector / length
            vector, known = m(a(basis[count - 1])), basis[:count]
            whole = _norm(xp, vector)
            for _ in range(2):  # once is not enough to stay orthogonal
                shares = (known @ vector.conj()).conj()
                vector = vector - shares @ known
                hessenberg[:count, count - 1] += to_host(xp, shares)
            hessenberg[count, count - 1] = length = _norm(xp, vector)
            if length <= tiny * whole:  # the basis holds the solution
                break
        weights = np.linalg.lstsq(hessenberg[: count + 1, :count], target[: count + 1])[0]
        x += from_host(xp, weights) @ basis[:count]
    return _norm(xp, b - a(x)) <= enough


@kernel(sparse_solvers.cg)
def cg(
    xp: Namespace,
    matrix: Parts,
    b: NDArray,
    /,
    maxiter: int,
    *,
    x0: NDArray | None,
    preconditioner: Parts,
    rtol: float,
    atol: float,
) -> list[NDArray]:
    return _solve(xp, "cg", matrix, b, preconditioner, maxiter=maxiter, x0=x0, rtol=rtol, atol=atol)


@kernel(sparse_solvers.gmres)
def gmres(
    xp: Namespace,
    matrix: Parts,
    b: NDArray,
    /,
    maxiter: int,
    *,
    x0: NDArray | None,
    preconditioner: Parts,
    rtol: float,
    atol: float,
    restart: int,
) -> list[NDArray]:
    settings = {"maxiter": maxiter, "x0": x0, "rtol": rtol, "atol": atol}
    return _solve(xp, "gmres", matrix, b, preconditioner, restart=min(restart, b.size), **settings)
