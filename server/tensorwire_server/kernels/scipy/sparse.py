"""Kernels for sparse matrices. `checked` is the only way from tensors to a library's matrix."""

import operator
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import IndexOutOfRangeError, InvalidValueError
from tensorwire_api.ops.scipy import sparse
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel, measure
from tensorwire_server.kernels.scipy.support import CPU_WORK

Parts = tuple[NDArray, ...]


def _require_within(name: str, indices: NDArray, length: int) -> None:
    for end in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not 0 <= end < length:
            raise IndexOutOfRangeError(
                "{argument} has {index}, which is out of range for a length of {length}",
                argument=name,
                index=end,
                length=length,
            )


def _require_structure(matrix: Parts, columns: int) -> None:
    _, indices, indptr = matrix
    if int(indptr[0]) or int(indptr[-1]) != indices.size or (indptr[1:] < indptr[:-1]).any():
        raise InvalidValueError(
            "indptr must rise from 0 to {entries}, the number of entries", entries=indices.size
        )
    _require_within("indices", indices, columns)


def _values(xp: Namespace, x: NDArray) -> NDArray:
    """In a dtype that the library has: cuSPARSE has no integers."""
    return x if xp is np or x.dtype in dtypes.INEXACT else x.astype(dtypes.float64)


def _restored(x: NDArray, dtype: DType) -> NDArray:
    """The inverse of `_values`. Small integers wrap around, as they do in SciPy."""
    return x if x.dtype == dtype else x.astype(dtypes.int64).astype(dtype)


def checked(xp: Namespace, matrix: Parts, columns: int, *, canonical: bool = False) -> Any:
    """The library's matrix. If `canonical`, each row's indices are rising and distinct."""
    _require_structure(matrix, columns)
    shape = matrix[2].size - 1, columns
    kind = dtypes.promote(matrix[1].dtype, sparse.index_dtype(*shape))
    parts = _values(xp, matrix[0]), *(x.astype(kind, copy=False) for x in matrix[1:])
    found = scipy_module(xp, "sparse").csr_matrix(tuple(map(xp.ascontiguousarray, parts)), shape)
    # CuPy makes any operand canonical, in place.
    if (canonical or xp is not np) and not found.has_canonical_format:
        found = found.copy()
        found.sum_duplicates()
    return found


def _parts(matrix: Any, result: Any, *, drop_zeros: bool = True) -> list[NDArray]:
    matrix.sum_duplicates()
    if matrix.data.dtype != result[0].dtype:
        matrix.data[...] = _restored(matrix.data, result[0].dtype)
    if drop_zeros:
        matrix.eliminate_zeros()
    indices = (x.astype(result[1].dtype, copy=False) for x in (matrix.indices, matrix.indptr))
    return [_restored(matrix.data, result[0].dtype), *indices]


@kernel(sparse.compress)
def compress(
    xp: Namespace,
    data: NDArray,
    row: NDArray,
    column: NDArray,
    /,
    rows: int,
    columns: int,
    *,
    drop_zeros: bool,
    result: Any,
) -> list[NDArray]:
    _require_within("row", row, rows)
    _require_within("col", column, columns)
    entries = _values(xp, data), (row, column)
    matrix = scipy_module(xp, "sparse").coo_matrix(entries, (rows, columns), copy=xp is not np)
    return _parts(matrix.tocsr(), result, drop_zeros=drop_zeros)


@kernel(sparse.expand)
def expand(xp: Namespace, matrix: Parts, /, columns: int, *, result: Tensor) -> NDArray:
    _require_structure(matrix, columns)
    indptr = matrix[2]
    if xp is np:
        return np.repeat(np.arange(indptr.size - 1, dtype=result.dtype), np.diff(indptr))
    places = xp.arange(result.size, dtype=indptr.dtype)
    return xp.searchsorted(indptr[1:], places, "right").astype(result.dtype)


@kernel(sparse.dot)
def dot(xp: Namespace, matrix: Parts, x: NDArray, /, columns: int, *, transposed: bool) -> NDArray:
    left = checked(xp, matrix, columns)
    left = left.T if transposed else left
    if not (x.size and matrix[0].size):
        return xp.zeros((left.shape[0], *x.shape[1:]), x.dtype)
    return _restored(left @ _values(xp, x), x.dtype)


@kernel(sparse.combine)
def combine(
    xp: Namespace, first: Parts, second: Parts, /, columns: int, ufunc: str, *, result: Any
) -> list[NDArray]:
    left, right = (checked(xp, each, columns, canonical=True) for each in (first, second))
    if ufunc == "multiply":
        return _parts(left.multiply(right).tocsr(), result)
    return _parts((operator.add if ufunc == "add" else operator.sub)(left, right), result)


@measure(sparse.product)
def product_bounds(xp: Namespace, first: Parts, second: Parts, /, columns: int) -> list[Ints]:
    """A row has no more entries than columns, nor than the rows that it adds up have together."""
    inner, rows = second[2].size - 1, first[2].size - 1
    _require_structure(first, inner)
    _require_structure(second, columns)
    lengths = (second[2][1:] - second[2][:-1]).astype(dtypes.float64)
    pattern = checked(xp, (xp.ones(first[0].size), *first[1:]), inner)
    terms = pattern @ lengths if first[0].size else xp.zeros(1)
    if xp is np:
        CPU_WORK.check(8 * int(terms.sum()), "work in parts")
    most = int(xp.minimum(terms, float(columns)).sum())
    return [(most,), (most,), (rows + 1,)]


@kernel(sparse.product)
def product(
    xp: Namespace, first: Parts, second: Parts, /, columns: int, *, result: Any
) -> list[NDArray]:
    left = checked(xp, first, second[2].size - 1)
    return _parts(left @ checked(xp, second, columns), result)
