"""Reading a sparse array by an index. Values are only moved, so infinities and zeros stay."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._numpy.operands import as_matrix, cast
from tensorwire._scipy.sparse_storage import assembled
from tensorwire_api import dtypes, errors


def picking(places: Array, dtype: dtypes.DType) -> tuple[Array, Array, Array]:
    """The compressed rows of the matrix that has a 1 in each row, at these columns."""
    ones = xp.ones(places.size, dtype, device=places.device)
    return ones, places.ravel(), xp.arange(places.size + 1, device=places.device)


def _pair(a: Any, index: Any) -> list[Any]:
    """An item for the rows and one for the columns."""
    items = [*index] if isinstance(index, tuple) else [index]
    if (
        len(items) == 1
        and getattr(mask := items[0], "dtype", None) == np.bool_
        and mask.shape == a.shape
    ):
        return [*(mask if hasattr(mask, "tocoo") else xp.asarray(mask, device=a.device)).nonzero()]
    if len(items) > 2 or any(each is None for each in items):
        raise errors.IndexOutOfRangeError("a sparse array takes one or two indices, and no None")
    return [slice(None) if each is ... else each for each in (*items, ...)[:2]]


def _elements(a: Any, rows: Array, columns: Array) -> Array:
    if not (rows.ndim or columns.ndim):
        entries = a.tocoo()
        here = (entries.row == rows) & (entries.col == columns)
        return xp.where(here, entries.data, a.dtype.type(0)).sum(dtype=a.dtype)
    entries = a._compressed("csr").tocoo()
    if a.shape[0] * a.shape[1] >= 2**63:
        raise errors.IndexOutOfRangeError(
            "the places in shape {shape} do not fit int64", shape=a.shape
        )
    # One more place follows the last, so that every search finds something.
    places = xp.pad(
        cast(entries.row, dtypes.int64) * a.shape[1] + entries.col,
        (0, 1),
        constant_values=2**63 - 1,
    )
    found = xp.searchsorted(places, wanted := rows * a.shape[1] + columns)
    return xp.pad(entries.data, (0, 1))[xp.where(places[found] == wanted, found, -1)]


def selected(a: Any, index: Any) -> Any:
    """`a[index]`."""
    items = _pair(a, index)
    rows, columns = (xp.arange(n, device=a.device)[x] for n, x in zip(a.shape, items, strict=True))
    if not any(isinstance(each, slice) for each in items):
        found = _elements(a, rows, columns)
        if not (a._is_matrix and found.ndim == 1):
            return found
        return as_matrix(found) if columns.ndim else found[:, None]
    if max(rows.ndim, columns.ndim) > 1:
        raise errors.IndexOutOfRangeError("beside a slice, an index has at most one axis")
    # Two products pick the rows and columns of a matrix that holds each entry's number, from 1.
    data, *structure = a._compressed("csr")._parts
    numbers = assembled("csr", (xp.arange(1, data.size + 1, device=a.device), *structure), a.shape)
    left, right = (
        assembled("csr", picking(places, dtypes.int64), (places.size, length))
        for places, length in zip((rows, columns), a.shape, strict=True)
    )
    picked = left @ numbers @ right.T
    block = a._like("csr", (data[picked.data - 1], picked.indices, picked.indptr), picked.shape)
    return (
        block.asformat(a.format)
        if a._is_matrix or (rows.ndim and columns.ndim)
        else block.toarray().ravel()
    )
