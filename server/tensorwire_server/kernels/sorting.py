"""Kernels that sort. A descending sort is an ascending one, reversed before and after."""

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import sorting
from tensorwire_api.schema.spec import Ints
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel


def _rows(x: NDArray, axis: int | None, descending: bool) -> NDArray:
    """A packed copy with the axis to be sorted last."""
    if axis is None:
        x = x.reshape(-1)
    rows = x.swapaxes(axis or 0, -1)
    return (rows[..., ::-1] if descending else rows).copy(order="C")


def _restored(rows: NDArray, axis: int | None, descending: bool) -> NDArray:
    return (rows[..., ::-1] if descending else rows).swapaxes(axis or 0, -1)


@kernel(sorting.sort, widen=dtypes.HALF)
def sort(
    xp: Namespace, x: NDArray, /, axis: int | None, *, descending: bool, stable: bool
) -> NDArray:
    rows = _rows(x, axis, descending)
    if not stable or x.dtype.kind in "biu":
        rows.sort()
    elif xp is np and x.dtype.kind == "f":
        # Only NumPy's unstable sort is vectorised. The only equal floats that can be told apart
        # are the two zeros, so they are put back in their order afterwards.
        zeros = rows[rows == 0]
        rows.sort()
        if zeros.size:
            rows[rows == 0] = zeros
    else:
        rows.sort(kind="stable")
    return _restored(rows, axis, descending)


@kernel(sorting.argsort, widen=dtypes.HALF)
def argsort(
    xp: Namespace, x: NDArray, /, axis: int | None, *, descending: bool, stable: bool
) -> NDArray:
    order = _rows(x, axis, descending).argsort(kind="stable" if stable else None)
    if descending:
        xp.subtract(order.shape[-1] - 1, order, out=order)
    return _restored(order, axis, descending)


def _selects(xp: Namespace, kth: Ints, length: int) -> bool:
    """Whether to select around each rank in turn. Sorting is a partition too, at any rank.

    The work that was declared is a sort's, and CuPy's selection takes no NaN or complex numbers.
    """
    return xp is np and 0 < len(kth) <= length.bit_length()


@kernel(sorting.partition, widen=dtypes.HALF)
def partition(xp: Namespace, x: NDArray, /, kth: Ints, axis: int) -> NDArray:
    rows = _rows(x, axis, descending=False)
    if _selects(xp, kth, rows.shape[-1]):
        rows.partition(kth)
    else:
        rows.sort()
    return _restored(rows, axis, descending=False)


@kernel(sorting.argpartition, widen=dtypes.HALF)
def argpartition(xp: Namespace, x: NDArray, /, kth: Ints, axis: int) -> NDArray:
    rows = _rows(x, axis, descending=False)
    order = rows.argpartition(kth) if _selects(xp, kth, rows.shape[-1]) else rows.argsort()
    return _restored(order, axis, descending=False)
