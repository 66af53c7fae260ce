"""The builders of `scipy.sparse`. Where SciPy gives DIA or BSR, these give CSR."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._numpy.normalize import (
    Data,
    DType,
    Integer,
    as_integer,
    normalized,
)
from tensorwire._numpy.operands import (
    as_inexact,
    as_vector,
    cast,
    common_dtype,
)
from tensorwire._scipy.sparse_arrays import as_sparse
from tensorwire._scipy.sparse_storage import Stored, assembled, is_scipys, shape_of
from tensorwire._scipy.support import (
    on_host,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.linalg import require_square
from tensorwire_api.ops.scipy import sparse
from tensorwire_api.schema.checks import require_at_least
from tensorwire_api.schema.spec import Tensor

__all__ = [
    "block_array",
    "block_diag",
    "bmat",
    "diags",
    "diags_array",
    "eye",
    "eye_array",
    "hstack",
    "identity",
    "kron",
    "kronsum",
    "vstack",
]


def _in_format(a: Any, format: Any, is_matrix: bool = False) -> Any:
    a = a.asformat("csr" if format in ("dia", "bsr") else format)
    return assembled(a.format, a._parts, a.shape, is_matrix)


def _diagonals(diagonals: Any, offsets: Any, shape: Any, dtype: Any) -> Any:
    offsets = on_host(offsets)
    if not offsets.ndim and (not len(diagonals) or not np.ndim(diagonals[0])):
        diagonals = [diagonals]
    offsets, values = (
        [*map(as_integer, offsets.ravel())],
        [*map(as_vector, beside(Array, [*diagonals]))],
    )
    if not 0 < len(values) == len(offsets) == len({*offsets}):
        raise errors.InvalidValueError("each diagonal needs an offset of its own")
    height, width = shape_of([len(values[0]) + abs(offsets[0])] * 2 if shape is None else shape)
    dtype = (
        as_inexact(xp.zeros(0, common_dtype(*values))).dtype
        if dtype is ...
        else dtype or common_dtype(*values)
    )
    kind, parts = sparse.index_dtype(height, width), []
    for offset, x in zip(offsets, values, strict=True):
        length = min(height + offset, width - offset, height, width)
        if length < 0 or x.ndim > 1 or not (x.size == 1 or x.size >= length):
            raise errors.ShapeError(
                "a diagonal of shape {given} at offset {offset} does not suit shape {shape}",
                given=x.shape,
                offset=offset,
                shape=(height, width),
            )
        rows = xp.arange(max(-offset, 0), max(-offset, 0) + length, dtype=kind, device=x.device)
        parts.append((xp.broadcast_to(x[:length].astype(dtype), length), rows, rows + offset))
    entries = assembled("coo", [*map(xp.concatenate, zip(*parts, strict=True))], (height, width))
    return entries._compressed("csr", drop_zeros=True)


@normalized
def diags_array(
    diagonals: Data, /, *, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = ...
) -> Any:
    """The array with these diagonals. Integers give float64, unless `dtype` is given or None."""
    return _in_format(_diagonals(diagonals, offsets, shape, dtype), format)


@normalized
def diags(
    diagonals: Data, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = ...
) -> Any:
    """`diags_array`, as a matrix."""
    return _in_format(_diagonals(diagonals, offsets, shape, dtype), format, True)


@normalized
def eye_array(
    m: Integer,
    n: Integer | None = None,
    *,
    k: Integer = 0,
    dtype: DType = float,
    format: Any = None,
) -> Any:
    """The array with ones on diagonal `k`."""
    height, width = shape = shape_of((m, m if n is None else n))
    length, kind = (
        max(min(height + k, width - k, height, width), 0),
        sparse.index_dtype(height, width, abs(k)),
    )
    starts = (xp.arange(height + 1, dtype=kind) + min(k, 0)).clip(0, length)
    parts = xp.ones(length, dtype), xp.arange(length, dtype=kind) + max(k, 0), starts
    return _in_format(assembled("csr", parts, shape), format)


@normalized
def eye(
    m: Integer, n: Integer | None = None, k: Integer = 0, dtype: DType = float, format: Any = None
) -> Any:
    """`eye_array`, as a matrix."""
    return _in_format(eye_array(m, n, k=k, dtype=dtype), format, True)


@normalized
def identity(n: Integer, dtype: DType = "d", format: Any = None) -> Any:
    """The identity matrix."""
    return eye(n, dtype=dtype, format=format)


def _together(values: Sequence[Any]) -> tuple[list[Any], bool]:
    """Each as a COO array, and whether the result is a matrix: it is, unless one is an array."""
    arrays = [each.data if isinstance(each, Stored) else each for each in values]
    like = next((each for each in arrays if isinstance(each, Array)), None)
    found = [as_sparse(each, like) for each in values]
    given = (
        x
        for x, value in zip(found, values, strict=True)
        if isinstance(value, Stored) or is_scipys(value)
    )
    return [each.tocoo() for each in found], all(each._is_matrix for each in given)


@normalized
def kron(A: Data, B: Data, format: Any = None) -> Any:
    """The Kronecker product, by default in COO."""
    (a, b), is_matrix = _together([A, B])
    shape = shape_of((a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]))
    kind = sparse.index_dtype(*shape, *b.shape)
    places = (
        cast(a.coords[n], kind)[:, None] * b.shape[n] + cast(b.coords[n], kind) for n in (0, 1)
    )
    parts = [each.ravel() for each in (a.data[:, None] * b.data, *places)]
    return _in_format(assembled("coo", parts, shape), format, is_matrix)


@normalized
def kronsum(A: Data, B: Data, format: Any = None) -> Any:
    """`kron(I, A) + kron(B, I)`, of two square arrays."""
    (a, b), is_matrix = _together([A, B])
    for x in a, b:
        require_square(A=Tensor(x.shape, x.dtype))
    first, second = (
        assembled(
            "coo", (xp.ones(n, bool, device=a.device), *[xp.arange(n, device=a.device)] * 2), (n, n)
        )
        for n in (b.shape[0], a.shape[0])
    )
    return _in_format(kron(first, a, "csr") + kron(b, second, "csr"), format, is_matrix)


def _blocks(
    by_place: dict[tuple[int, int], Any], format: Any, dtype: Any, *, as_array: bool = False
) -> Any:
    require_at_least(1, **{"the number of blocks": len(by_place)})
    blocks, is_matrix = _together([*by_place.values()])
    starts, shape = [], []
    for axis in 0, 1:
        lengths: dict[int, int] = {}
        for place, x in zip(by_place, blocks, strict=True):
            if lengths.setdefault(place[axis], x.shape[axis]) != x.shape[axis]:
                raise errors.ShapeError("the block at {place} does not fit the others", place=place)
        *firsts, total = itertools.accumulate((lengths[n] for n in sorted(lengths)), initial=0)
        starts.append(dict(zip(sorted(lengths), firsts, strict=True)))
        shape.append(total)
    kind, pairs = sparse.index_dtype(*shape), [*zip(by_place, blocks, strict=True)]
    data = cast(xp.concatenate([x.data for x in blocks]), dtype and dtypes.as_dtype(dtype))
    places = (
        xp.concatenate([cast(x.coords[n], kind) + starts[n][place[n]] for place, x in pairs])
        for n in (0, 1)
    )
    return _in_format(
        assembled("coo", (data, *places), shape_of(shape)), format, is_matrix and not as_array
    )


def _grid(blocks: Any) -> dict[tuple[int, int], Any]:
    return {(i, j): x for i, row in enumerate(blocks) for j, x in enumerate(row) if x is not None}


def _shared_format(blocks: Iterable[Any], format: Any) -> Any:
    """That which is asked for, or else the one that all blocks have."""
    formats = {getattr(each, "format", "coo") for each in blocks}
    return format or (formats.pop() if formats in ({"csr"}, {"csc"}) else "coo")


@normalized
def block_array(blocks: Data, *, format: Any = None, dtype: Any = None) -> Any:
    """The array of these rows of blocks, where None stands for zeros."""
    return _blocks(
        grid := _grid(blocks), _shared_format(grid.values(), format), dtype, as_array=True
    )


@normalized
def bmat(blocks: Data, format: Any = None, dtype: Any = None) -> Any:
    """`block_array`, as a matrix unless a block is a sparse array."""
    return _blocks(grid := _grid(blocks), _shared_format(grid.values(), format), dtype)


@normalized
def hstack(blocks: Data, format: Any = None, dtype: Any = None) -> Any:
    """The blocks side by side."""
    return bmat([blocks], format, dtype)


@normalized
def vstack(blocks: Data, format: Any = None, dtype: Any = None) -> Any:
    """The blocks one above the other."""
    return bmat([[each] for each in blocks], format, dtype)


@normalized
def block_diag(mats: Data, format: Any = None, dtype: Any = None) -> Any:
    """The array with these along its diagonal."""
    return _blocks({(n, n): each for n, each in enumerate(mats)}, format, dtype)
