"""The classes of `scipy.sparse`, with their arithmetic."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.dispatch import beside
from tensorwire._core.downloads import into
from tensorwire._numpy.normalize import (
    as_integer,
)
from tensorwire._numpy.operands import (
    NUMBERS,
    as_inexact,
    as_matrix,
    cast,
    common_dtype,
    spread,
)
from tensorwire._scipy.sparse_indexing import picking, selected
from tensorwire._scipy.sparse_storage import CLASSES, FORMATS, Stored, is_scipys
from tensorwire._scipy.support import (
    run,
    run_several,
)
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import sparse
from tensorwire_api.schema.checks import broadcast, require_at_least, resolve_axes
from tensorwire_api.schema.spec import Tensor

__all__ = [
    "coo_array",
    "coo_matrix",
    "csc_array",
    "csc_matrix",
    "csr_array",
    "csr_matrix",
    "issparse",
    "sparray",
    "spmatrix",
]


def issparse(x: Any) -> bool:
    """Whether `x` is a sparse array or matrix, ours or SciPy's."""
    return isinstance(x, Stored) or is_scipys(x)


def as_sparse(value: Any, like: Any = None) -> Any:
    """Ours as it is, and anything else converted, on the device of the array `like`."""
    if isinstance(value, Stored):
        return value
    if not is_scipys(value):
        return coo_array(
            as_matrix(beside(Array, [like, value] if like is not None else [value])[-1])
        )
    is_matrix = isinstance(value, sys.modules["scipy.sparse"].spmatrix)
    found = CLASSES[value.format if value.format in FORMATS else "csr", is_matrix](value)
    if like is None or like.device == found.device:
        return found
    return found._like(
        found.format, [xp.asarray(x, device=like.device) for x in found._parts], found.shape
    )


def rows_in(a: Any, dtype: dtypes.DType) -> tuple[Array, ...]:
    """The three arrays that an op takes, with values of that dtype."""
    data, *indices = a.tocsr()._parts
    return cast(data, dtype), *indices


class _Sparse(Stored):
    def _operand(self, other: Any) -> Any:
        """A sparse array, a dense one, or a Python number."""
        if isinstance(other, Stored) or is_scipys(other):
            return as_sparse(other, self.data)
        return other if type(other) in NUMBERS else beside(Array, [self.data, other])[1]

    def _require_shape(self, other: Any) -> None:
        if other.shape != self.shape:
            raise errors.ShapeError("shapes {x1} and {x2} differ", x1=self.shape, x2=other.shape)

    def _combined(self, other: Any, ufunc: str) -> Any:
        self._require_shape(other)
        if self.format == "csc":
            return self.T._combined(other.T, ufunc).T
        dtype = common_dtype(self, other)
        parts = run_several(
            sparse.combine, rows_in(self, dtype), rows_in(other, dtype), self.shape[1], ufunc
        )
        return self._like("csr", parts, self.shape)

    def _added(self, other: Any, ufunc: str) -> Any:
        if isinstance(other := self._operand(other), Stored):
            return self._combined(other, ufunc)
        if np.ndim(other):
            return getattr(xp, ufunc)(self.toarray(), xp.broadcast_to(other, self.shape))
        if other != 0:
            raise errors.InvalidValueError(
                "adding a number would fill a sparse array; use toarray()"
            )
        return self.copy()

    def __add__(self, other: Any) -> Any:
        return self._added(other, "add")

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._added(other, "subtract")

    def __rsub__(self, other: Any) -> Any:
        if isinstance(other := self._operand(other), Stored):
            return other - self
        return other - self.toarray() if np.ndim(other) else -(self - other)

    def __neg__(self) -> Any:
        return self._with(-self.data)

    def _distinct(self) -> Any:
        """With each place's value in one entry, as a function that is not linear needs."""
        return self._compressed("csc" if self.format == "csc" else "csr").asformat(self.format)

    def __abs__(self) -> Any:
        return (found := self._distinct())._with(abs(found.data))

    def power(self, n: Any, dtype: Any = None) -> Any:
        """Each entry to the power `n`."""
        if np.ndim(n) or n == 0:
            raise errors.InvalidValueError("power: takes one exponent other than 0")
        return (found := self._distinct())._with(
            cast(found.data, dtype and dtypes.as_dtype(dtype)) ** n
        )

    def _scaled(self, function: Callable[[Any, Any], Array], other: Any) -> Any:
        if not np.ndim(other):
            return self._with(function(self.data, other))
        shape, entries = broadcast(self.shape, other.shape), self.tocoo()
        if shape != self.shape:
            return type(self)(function(self.toarray(), other))
        return entries._with(function(entries.data, xp.broadcast_to(other, shape)[entries.coords]))

    def multiply(self, other: Any) -> Any:
        """The product element by element. A dense operand broadcasts."""
        other = self._operand(other)
        if isinstance(other, Stored) and other.shape == self.shape:
            return self._combined(other, "multiply")
        return self._scaled(operator.mul, other.toarray() if isinstance(other, Stored) else other)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other := self._operand(other), Stored):
            return self.toarray() / other.toarray()
        wide = np.ndim(other) or self.dtype in dtypes.COMPLEX
        return (self if wide else self.astype(float, copy=False))._scaled(operator.truediv, other)

    def _in_place(self, function: Callable[[Any, Any], Array], other: Any) -> Any:
        if np.ndim(other := self._operand(other)):
            return NotImplemented
        function(self.data, other)
        return self

    def __imul__(self, other: Any) -> Any:
        return self._in_place(operator.imul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._in_place(operator.itruediv, other)

    def __matmul__(self, other: Any) -> Any:
        other = self._operand(other)
        if np.ndim(other) not in (1, 2) or other.shape[0] != self.shape[1]:
            message = "matmul: the inner lengths of {x1} and {x2} differ"
            raise errors.ShapeError(message, x1=self.shape, x2=np.shape(other))
        dtype = dtypes.widened(common_dtype(self, other))
        if isinstance(other, Stored):
            if self.format == "csc":
                return self._like(
                    "csc", (other.T.tocsr() @ self.T)._parts, (self.shape[0], other.shape[1])
                )
            parts = run_several(
                sparse.product, rows_in(self, dtype), rows_in(other, dtype), other.shape[1]
            )
            return self._like("csr", parts, (self.shape[0], other.shape[1]))
        if self.format == "coo":  # with no wait, and no sort
            data, rows, columns = self._parts
            found = xp.zeros((self.shape[0], *other.shape[1:]), dtype, device=self.device)
            xp.add.at(found, rows, cast(spread(data, 0, other.ndim) * other[columns], dtype))
            return found
        by_rows = self.T if self.format == "csc" else self
        return run(
            sparse.dot,
            rows_in(by_rows, dtype),
            cast(other, dtype),
            by_rows.shape[1],
            transposed=by_rows is not self,
        )

    def __rmatmul__(self, other: Any) -> Any:
        other = self._operand(other)
        return other @ self if isinstance(other, Stored) else (self.T @ xp.transpose(other)).T

    def dot(self, other: Any) -> Any:
        """The matrix product, or the product with a number."""
        return self @ other if np.ndim(other := self._operand(other)) else self.multiply(other)

    def conj(self, copy: bool = True) -> Any:
        """The complex conjugate."""
        return self._with(self.data.conj())

    conjugate = conj

    @property
    def real(self) -> Any:
        """The real parts."""
        return self._with(self.data.real)

    @property
    def imag(self) -> Any:
        """The imaginary parts."""
        return self._with(self.data.imag)

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """The sum of all elements, of each column (0) or of each row (1)."""
        axes = resolve_axes(
            None if axis is None else (*np.atleast_1d(axis).tolist(),),
            Tensor(self.shape, self.dtype),
        )
        data = cast(self.data, self.data[:0].sum(dtype=dtype).dtype)
        if len(axes) == 2:
            return into(out, data.sum(dtype=data.dtype), "sum")
        lines = self._like(self.format, (data, self._first, self._second), self.shape)
        found = (lines if axes[0] else lines.T) @ xp.ones(
            self.shape[axes[0]], data.dtype, device=self.device
        )
        return into(out, xp.expand_dims(found, axes[0]) if self._is_matrix else found, "sum")

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """The mean of all elements, of each column (0) or of each row (1)."""
        total = self.sum(axis, as_inexact(self.data[:0]).dtype)
        found = total / (math.prod(self.shape) / max(total.size, 1))
        return into(out, cast(found, dtype and dtypes.as_dtype(dtype)), "mean")

    def diagonal(self, k: int = 0) -> Array:
        """The elements `[i, i + k]`."""
        (data, rows, columns), k = self.tocoo()._parts, as_integer(k)
        length = max(min(self.shape[0] + min(k, 0), self.shape[1] - max(k, 0)), 0)
        found: Array = xp.zeros(
            length + 1, self.dtype, device=self.device
        )  # the last takes the rest
        xp.add.at(found, xp.where(columns - rows == k, xp.minimum(rows, columns), length), data)
        return found[:length]

    def trace(self, offset: int = 0) -> Array:
        """The sum of a diagonal."""
        return self.diagonal(offset).sum()

    def nonzero(self) -> tuple[Array, Array]:
        """The rows and columns of the elements that are not zero."""
        return self._compressed("csr", drop_zeros=True).tocoo().coords

    def count_nonzero(self, axis: Any = None) -> Any:
        """How many elements are not zero: in all, in each column (0) or in each row (1)."""
        found = self._compressed("csr", drop_zeros=True)
        if axis is None:
            return found.nnz
        return found._with(xp.ones(found.nnz, int, device=self.device)).sum(axis).ravel()

    def __getitem__(self, index: Any) -> Any:
        return selected(self, index)

    def __eq__(self, other: object) -> Any:
        raise errors.DTypeError(
            "sparse arrays are not compared; use {accepted}", accepted="toarray()"
        )

    __hash__ = None  # type: ignore[assignment]


class sparray(_Sparse):
    """A sparse array, whose `*` and `**` work element by element."""

    def __mul__(self, other: Any) -> Any:
        return self.multiply(other)

    __rmul__ = __mul__

    def __pow__(self, n: Any) -> Any:
        return self.power(n)


class spmatrix(_Sparse):
    """A sparse matrix, whose `*` and `**` are matrix products."""

    _is_matrix = True

    def __mul__(self, other: Any) -> Any:
        return self.dot(other)

    def __rmul__(self, other: Any) -> Any:
        return other @ self if np.ndim(other := self._operand(other)) else self.multiply(other)

    def __pow__(self, n: int) -> Any:
        require_at_least(0, n=as_integer(n))
        if not n:
            return self._like(
                "csr", picking(xp.arange(self.shape[0], device=self.device), self.dtype), self.shape
            )
        half = self ** (n // 2) if n > 1 else None
        return self.copy() if half is None else half @ half @ self if n % 2 else half @ half


class _Compressed(Stored):
    @property
    def indices(self) -> Array:
        """Each entry's column, or in CSC its row."""
        return self._first

    @property
    def indptr(self) -> Array:
        """Where the entries of each row start, or in CSC those of each column, and their count."""
        return self._second


class _Coordinates(Stored):
    format = "coo"

    @property
    def row(self) -> Array:
        """Each entry's row."""
        return self._first

    @property
    def col(self) -> Array:
        """Each entry's column."""
        return self._second

    @property
    def coords(self) -> tuple[Array, Array]:
        """Both."""
        return self._first, self._second


class csr_array(sparray, _Compressed):
    """A sparse array with compressed rows."""

    format = "csr"


class csc_array(sparray, _Compressed):
    """A sparse array with compressed columns."""

    format = "csc"


class coo_array(sparray, _Coordinates):
    """A sparse array with each entry's row and column."""


class csr_matrix(spmatrix, _Compressed):
    """A sparse matrix with compressed rows."""

    format = "csr"


class csc_matrix(spmatrix, _Compressed):
    """A sparse matrix with compressed columns."""

    format = "csc"


class coo_matrix(spmatrix, _Coordinates):
    """A sparse matrix with each entry's row and column."""


for _kind in csr_array, csc_array, coo_array, csr_matrix, csc_matrix, coo_matrix:
    CLASSES[_kind.format, _kind._is_matrix] = _kind
    _kind.__module__ = "tensorwire.scipy.sparse"  # which pickles name
