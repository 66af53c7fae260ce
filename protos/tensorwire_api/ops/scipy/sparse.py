"""Sparse matrices, as the three tensors of their compressed rows (CSR): data, indices and indptr.

A client can put anything in those tensors, so every kernel checks them before a library sees them.
"""

from typing import Literal, NamedTuple, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import ShapeError
from tensorwire_api.schema.checks import (
    require_at_least,
    require_dtype,
    require_ndim,
    require_same_dtype,
    require_same_shape,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.forms import SMALL_WORK
from tensorwire_api.schema.spec import Tensor, Unsized

Matrix: TypeAlias = tuple[Tensor, ...]

VALUES = tuple(each for each in dtypes.ALL if each not in dtypes.HALF)
_INDICES = dtypes.int32, dtypes.int64


class Compressed(NamedTuple):
    """A matrix whose rows each have rising, distinct indices."""

    data: Tensor
    indices: Tensor
    indptr: Tensor


def index_dtype(*lengths: int) -> DType:
    """The dtype of indices up to any of these lengths."""
    return dtypes.int32 if max(lengths) < 2**31 else dtypes.int64


def _require_entries(data: Tensor, **indices: Tensor) -> None:
    require_ndim(1, data=data)
    require_dtype(VALUES, data=data)
    require_dtype(_INDICES, **indices)
    require_same_shape(data=data, **indices)


def _require_lengths(**lengths: int) -> None:
    require_at_least(0, **lengths)
    Tensor((max(lengths.values()) + 1,), dtypes.int64)  # which refuses more than any memory holds


def rows_of(matrix: Matrix, columns: int = 0) -> int:
    """How many rows a matrix has, if its tensors suit each other."""
    if len(matrix) != 3:
        raise ShapeError("a sparse matrix is three tensors: data, indices and indptr")
    data, indices, indptr = matrix
    _require_entries(data, indices=indices)
    _require_lengths(columns=columns)
    require_ndim(1, indptr=indptr)
    require_same_dtype(indices=indices, indptr=indptr)
    require_at_least(1, **{"the length of indptr": indptr.size})
    return indptr.size - 1


def working_bytes(matrix: Matrix) -> int:
    """Those of a library's own copies of a matrix, with wider values and indices."""
    return sum(2 * max(each.dtype.itemsize, 8) * each.size for each in matrix)


def _compressed(
    dtype: DType, rows: int, indices: DType, most: int, work: int, scratch: int
) -> Compressed:
    return Compressed(
        Unsized(1, dtype, at_most=most).costs(work=work, scratch=scratch),
        Unsized(1, indices, at_most=most),
        Tensor((rows + 1,), indices),
    )


@op(namespace="sparse", function=False)
def compress(
    data: Tensor,
    row: Tensor,
    column: Tensor,
    /,
    rows: int,
    columns: int,
    *,
    drop_zeros: bool = False,
) -> Compressed:
    """The matrix with these entries. Those at one place are added."""
    _require_entries(data, row=row, column=column)
    _require_lengths(rows=rows, columns=columns)
    work = data.size * (8 + data.size.bit_length()) + rows
    scratch = working_bytes((data, row, column)) + 16 * rows
    return _compressed(
        data.dtype, rows, index_dtype(rows, columns, data.size), data.size, work, scratch
    )


@op(namespace="sparse", function=False)
def expand(matrix: Matrix, /, columns: int) -> Tensor:
    """The row of each entry."""
    rows, (data, indices, _) = rows_of(matrix, columns), matrix
    dtype = dtypes.promote(indices.dtype, index_dtype(rows))
    return Tensor(data.shape, dtype).costs(
        work=8 * (data.size + rows), scratch=24 * (data.size + rows)
    )


@op(namespace="sparse", function=False)
def dot(matrix: Matrix, x: Tensor, /, columns: int, *, transposed: bool = False) -> Tensor:
    """The product of a sparse matrix, or of its transpose, with a dense vector or matrix."""
    lengths = rows_of(matrix, columns), columns
    outer, inner = lengths[::-1] if transposed else lengths
    require_same_dtype(data=matrix[0], x=x)
    if x.ndim not in (1, 2) or x.shape[0] != inner:
        raise ShapeError("the inner lengths of {x1} and {x2} differ", x1=(outer, inner), x2=x.shape)
    result = Tensor((outer, *x.shape[1:]), x.dtype)
    return result.costs(
        work=(matrix[0].size + outer) * (2 + (x.shape[1] if x.ndim == 2 else 1)),
        scratch=working_bytes(matrix) + working_bytes((x, result)),
    )


@op(namespace="sparse", function=False)
def combine(
    first: Matrix, second: Matrix, /, columns: int, ufunc: Literal["add", "subtract", "multiply"]
) -> Compressed:
    """Two sparse matrices of one shape, combined element by element. Zeros are dropped."""
    rows, _ = rows_of(first, columns), rows_of(second)
    require_same_shape(first=first[2], second=second[2])
    require_same_dtype(first=first[0], second=second[0])
    most = first[0].size + second[0].size
    work = most * (8 + most.bit_length()) + rows
    scratch = 2 * working_bytes(first + second)
    return _compressed(first[0].dtype, rows, index_dtype(rows, columns, most), most, work, scratch)


@op(namespace="sparse", function=False)
def product(first: Matrix, second: Matrix, /, columns: int) -> Compressed:
    """The matrix product of two sparse matrices, of which the second has `columns`."""
    rows, inner = rows_of(first), rows_of(second, columns)
    require_same_dtype(first=first[0], second=second[0])
    most = min(rows * columns, first[0].size * second[0].size)
    dtype = index_dtype(rows, inner, columns, most, first[0].size, second[0].size)
    # The true work and size depend on the indices, so the server measures them first.
    work = 16 * (first[0].size + second[0].size) + rows + columns + SMALL_WORK + 1
    scratch = 2 * working_bytes(first + second) + 24 * columns
    data = Unsized(1, first[0].dtype, copies=4).costs(work=work, scratch=scratch)
    return Compressed(data, Unsized(1, dtype), Tensor((rows + 1,), dtype))
