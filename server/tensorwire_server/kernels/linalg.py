"""Kernels for products and factorisations."""

from tensorwire_api import dtypes
from tensorwire_api.ops import linalg
from tensorwire_api.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel


@kernel(linalg.matmul, widen=dtypes.HALF)
def matmul(xp: Namespace, x1: NDArray, x2: NDArray, /) -> NDArray:
    return xp.matmul(x1, x2)


@kernel(linalg.cholesky, widen=dtypes.HALF)
def cholesky(xp: Namespace, x: NDArray, /, *, upper: bool) -> NDArray:
    if upper:  # which CuPy lacks. NumPy reads the upper triangle for it.
        return xp.linalg.cholesky(x.swapaxes(-1, -2)).swapaxes(-1, -2)
    return xp.linalg.cholesky(x)


@kernel(linalg.inv, widen=dtypes.HALF)
def inv(xp: Namespace, x: NDArray, /) -> NDArray:
    return xp.linalg.inv(x)


@kernel(linalg.solve, widen=dtypes.HALF)
def solve(xp: Namespace, x1: NDArray, x2: NDArray, /, *, result: Tensor) -> NDArray:
    columns = x2[:, None] if x2.ndim == 1 else x2
    batch = result.shape[: -min(x2.ndim, 2)]
    # CuPy does not broadcast the batch.
    a, b = (xp.broadcast_to(x, batch + x.shape[-2:]) for x in (x1, columns))
    return xp.linalg.solve(a, b).reshape(result.shape)


@kernel(linalg.slogdet, widen=dtypes.HALF)
def slogdet(xp: Namespace, x: NDArray, /) -> tuple[NDArray, ...]:
    return tuple(xp.linalg.slogdet(x))
