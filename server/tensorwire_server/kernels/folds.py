"""Kernels that combine elements by a ufunc. CuPy's own methods serve only sums and products."""

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops import folds
from tensorwire_api.schema.index import out_of_range
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.indexing import checked
from tensorwire_server.kernels.registry import kernel


def _checked_starts(starts: NDArray, axis: int, length: int) -> NDArray:
    starts = checked(starts, axis, length)
    if not (starts[:-1] < starts[1:]).all():
        raise InvalidValueError("starts must increase")
    if int(starts[0]) < 0:
        raise out_of_range(int(starts[0]), axis, length)
    return starts


@kernel(folds.accumulate, widen=dtypes.HALF)
def accumulate(xp: Namespace, x: NDArray, /, ufunc: str, axis: int) -> NDArray:
    return getattr(xp, ufunc).accumulate(x, axis, x.dtype)


@kernel(folds.reduceat, widen=dtypes.HALF)
def reduceat(xp: Namespace, x: NDArray, starts: NDArray, /, ufunc: str, axis: int) -> NDArray:
    starts = _checked_starts(starts, axis % x.ndim, x.shape[axis])
    return getattr(xp, ufunc).reduceat(x, starts, axis, x.dtype)


def _scan(xp: Namespace, x: NDArray, ufunc: str, axis: int, runs: NDArray | None) -> NDArray:
    """The running totals, with `axis` last. Each pass doubles how far back they reach.

    `runs` numbers the run of each position, and a total does not reach into an earlier run.
    """
    totals, reach = x.swapaxes(axis, -1).copy(order="C"), 1
    while reach < totals.shape[-1]:
        later = totals[..., reach:]
        combined = getattr(xp, ufunc)(totals[..., :-reach], later)
        if runs is not None:
            combined = xp.where(runs[:-reach] == runs[reach:], combined, later)
        later[...] = combined
        reach *= 2
    return totals


@kernel(folds.accumulate, widen=dtypes.HALF, only="cuda")
def accumulate_in_tree(xp: Namespace, x: NDArray, /, ufunc: str, axis: int) -> NDArray:
    return _scan(xp, x, ufunc, axis, None).swapaxes(axis, -1)


@kernel(folds.reduceat, widen=dtypes.HALF, only="cuda")
def reduceat_in_tree(
    xp: Namespace, x: NDArray, starts: NDArray, /, ufunc: str, axis: int
) -> NDArray:
    length = x.shape[axis]
    starts = _checked_starts(starts, axis % x.ndim, length)
    runs = xp.searchsorted(starts, xp.arange(length), "right")
    lasts = xp.concatenate([starts[1:], xp.full(1, length, dtypes.int64)]) - 1
    return _scan(xp, x, ufunc, axis, runs).take(lasts, axis=-1).swapaxes(axis, -1)
