"""How a sparse array is held, and its conversions between formats.

It is three arrays on the server. A CSC array is the CSR array of its transpose, so the ops know
only that one format. An op whose number of entries depends on the data waits.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorwire import numpy as xp
from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._core.dispatch import beside
from tensorwire._core.downloads import into
from tensorwire._core.reads import read, synchronize
from tensorwire._numpy.normalize import (
    as_integer,
)
from tensorwire._numpy.operands import (
    as_indices,
    as_matrix,
    cast,
    common_dtype,
    holds,
    unraveled,
)
from tensorwire._scipy.support import (
    choice,
    run,
    run_several,
)
from tensorwire._session import recording
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.scipy import sparse
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.checks import (
    require_at_least,
    require_dtype,
    require_ndim,
    require_same_shape,
)

FORMATS = "csr", "csc", "coo"
CLASSES: dict[tuple[str, bool], Any] = {}
"""By format, and by whether it is a matrix, for which `*` is the matrix product."""

Shape = tuple[int, int]


def is_scipys(value: Any) -> bool:
    """Whether it is one of SciPy's sparse arrays. SciPy need not be installed."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def shape_of(value: Any) -> Shape:
    """Two lengths."""
    lengths = as_shape([*map(as_integer, value)] if isinstance(value, Iterable) else value)
    if len(lengths) != 2:
        raise errors.ShapeError("a sparse array has two axes, and not shape {shape}", shape=lengths)
    return lengths[0], lengths[1]


class Stored:
    """The arrays of a sparse one: data, indices and indptr, or for COO data, row and col."""

    format: str
    _is_matrix = False
    ndim = 2
    __array_ufunc__ = None  # so that NumPy's operators defer to ours
    data: Array

    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        maxprint: Any = None,
    ) -> None:
        """From any array, a shape, `(data, (row, col))` or `(data, indices, indptr)`."""
        with errors_of(type(self).__name__):
            shape = None if shape is None else shape_of(shape)
            found = _converted(
                arg1,
                self.format,
                shape,
                None if dtype is None else dtypes.as_dtype(dtype),
                self._is_matrix,
            )
            if shape not in (None, found.shape):
                raise errors.ShapeError("shape {shape} is not that of the array", shape=shape)
            found = found.asformat(self.format, copy)
            self.data, self._first, self._second = found._parts
            self._shape: Shape = found._shape

    @property
    def _parts(self) -> tuple[Array, Array, Array]:
        return self.data, self._first, self._second

    def _like(self, format: str, parts: Sequence[Array], shape: Shape) -> Any:
        return assembled(format, parts, shape, self._is_matrix)

    def _with(self, data: Array) -> Any:
        """The same places with other values. It shares no memory with this array."""
        data = data.copy() if data is self.data or data.base is not None else data
        return self._like(self.format, (data, self._first.copy(), self._second.copy()), self.shape)

    @property
    def shape(self) -> Shape:
        """The numbers of rows and columns."""
        return self._shape

    @property
    def dtype(self) -> dtypes.DType:
        """That of the values."""
        return self.data.dtype

    @property
    def device(self) -> Device:
        """Where it lies."""
        return self.data.device

    @property
    def nnz(self) -> int:
        """How many entries are stored, of which some may be zero."""
        return self.data.size

    size = nnz

    def __repr__(self) -> str:
        facts = f"{self.shape} {self.dtype} with {self.nnz} stored elements on {self.device}"
        return f"<tensorwire {type(self).__name__} {facts}>"

    def __bool__(self) -> bool:
        raise errors.InvalidValueError("a sparse array has no truth value; use count_nonzero()")

    def __getattr__(self, name: str) -> Any:
        advice = "if SciPy's has it, use it on to_scipy(); or work on data or toarray()"
        raise AttributeError(f"{type(self).__name__!r} has no attribute {name!r}; {advice}")

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise errors.DTypeError(
            "a sparse array is no array-like; call its {accepted}",
            accepted="toarray() or to_scipy()",
        )

    def _compressed(self, format: str, *, drop_zeros: bool = False) -> Any:
        """With no two entries at one place."""
        entries = self.tocoo() if format == "csr" else self.tocoo().T
        parts = run_several(sparse.compress, *entries._parts, *entries.shape, drop_zeros=drop_zeros)
        return self._like(format, parts, self.shape)

    def _sorted(self, format: str) -> Any:
        """With as many entries as now, so that it can be traced."""
        entries = self.tocoo() if format == "csr" else self.tocoo().T
        data, rows, columns = entries._parts
        order, kind = xp.argsort(rows, stable=True), sparse.index_dtype(*self.shape, self.nnz)
        starts = xp.searchsorted(rows[order], xp.arange(entries.shape[0] + 1, device=self.device))
        return self._like(
            format, (data[order], cast(columns[order], kind), cast(starts, kind)), self.shape
        )

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        """This array in "csr", "csc" or "coo"."""
        if choice("format", format or self.format, FORMATS) == self.format:
            return self.copy() if copy else self
        if format != "coo":
            return (self._sorted if recording.current() else self._compressed)(
                format or self.format
            )
        if self.format == "csc":
            return self.T.tocoo(copy).T
        rows = run(sparse.expand, self._parts, self.shape[1])
        found = self._like("coo", (self.data, rows, cast(self._first, rows.dtype)), self.shape)
        return found.copy() if copy else found

    def tocsr(self, copy: bool = False) -> Any:
        """With compressed rows."""
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        """With compressed columns."""
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> Any:
        """With each entry's row and column."""
        return self.asformat("coo", copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Array:
        """The dense array, on the server."""
        data, rows, columns = self.tocoo()._parts
        found = xp.zeros(self.shape, self.dtype, order=order or "C", device=self.device)
        xp.add.at(found, (rows, columns), data)
        return into(out, found, "toarray")

    todense = toarray

    def to_scipy(self) -> Any:
        """Download it, as SciPy's class of the same name."""
        data, first, second = read(*self._parts)
        kind = getattr(importlib.import_module("scipy.sparse"), type(self).__name__)
        return kind(
            (data, (first, second)) if self.format == "coo" else (data, first, second), self.shape
        )

    def copy(self) -> Any:
        """One that shares no memory with this."""
        return self._with(self.data)

    def astype(self, dtype: Any, casting: str = "unsafe", copy: bool = True) -> Any:
        """With values of that dtype."""
        if dtypes.as_dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        return self._with(self.data.astype(dtype, casting=casting))

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        """The transpose, which shares this one's memory unless it is a `copy`."""
        if axes not in (None, (1, 0)):
            raise errors.InvalidValueError("transpose: a sparse array takes no axes")
        data, first, second = (self.copy() if copy else self)._parts
        parts = (data, second, first) if self.format == "coo" else (data, first, second)
        format = {"csr": "csc", "csc": "csr"}.get(self.format, "coo")
        return self._like(format, parts, self.shape[::-1])

    @property
    def T(self) -> Any:
        """The transpose."""
        return self.transpose()

    def _become(self, other: Stored) -> None:
        self.data, self._first, self._second = other.asformat(self.format)._parts

    def sum_duplicates(self) -> None:
        """Add up the entries that share a place, and sort them."""
        self._become(self._compressed("csc" if self.format == "csc" else "csr"))

    sort_indices = sum_duplicates

    def eliminate_zeros(self) -> None:
        """Do as `sum_duplicates`, and drop the entries that are zero."""
        self._become(self._compressed("csc" if self.format == "csc" else "csr", drop_zeros=True))


def assembled(format: str, parts: Sequence[Array], shape: Shape, is_matrix: bool = False) -> Any:
    """A sparse array of these very arrays, unchecked."""
    found = object.__new__(CLASSES[format, is_matrix])
    (found.data, found._first, found._second), found._shape = parts, shape
    return found


def _converted(
    value: Any, format: str, shape: Shape | None, dtype: dtypes.DType | None, is_matrix: bool
) -> Any:
    if isinstance(value, Stored):
        return value if dtype is None else value.astype(dtype, copy=False)
    if is_scipys(value):
        value = value if value.format in FORMATS else value.tocsr()
        indices = (value.row, value.col) if value.format == "coo" else (value.indices, value.indptr)
        return _from_parts(value.format, (value.data, *indices), shape_of(value.shape), dtype)
    if (
        isinstance(value, tuple)
        and len(value) == 2
        and all(hasattr(n, "__index__") and not np.ndim(n) for n in value)
    ):
        nothing = np.zeros(0, dtypes.int32)
        return _from_parts("coo", (np.zeros(0), nothing, nothing), shape_of(value), dtype)
    if isinstance(value, tuple) and len(value) == 2 and len(value[1]) == 2:
        return _from_parts("coo", (value[0], *value[1]), shape, dtype)
    if isinstance(value, tuple) and len(value) == 3 and format != "coo":
        return _from_parts(format, value, shape, dtype)
    if isinstance(value, tuple):
        raise errors.SignatureError(
            "a tuple is a shape, (data, (row, col)) or (data, indices, indptr)"
        )
    dense = cast(beside(Array, [value])[0], dtype)
    dense = as_matrix(dense) if is_matrix else dense
    kind = sparse.index_dtype(*shape_of(dense.shape))
    if recording.current() is None:
        places = xp.nonzero(dense)
    else:  # every element is an entry, so that their number is known
        places = unraveled(xp.arange(dense.size, device=dense.device), dense.shape)
    return assembled(
        "coo", (dense[places], *(n.astype(kind) for n in places)), shape_of(dense.shape)
    )


def _from_parts(
    format: str, given: Sequence[Any], shape: Shape | None, dtype: dtypes.DType | None
) -> Any:
    """Checked now, so that a bad structure is reported where it is given. That waits."""
    data, first, second = beside(Array, given)
    data, pair = (
        cast(data, dtype),
        [as_indices(x) if x.dtype != dtypes.int32 else x for x in (first, second)],
    )
    first, second = (cast(x, common_dtype(*pair)) for x in pair)
    require_ndim(1, data=data._spec, indices=first._spec, indptr=second._spec)
    require_dtype(sparse.VALUES, data=data._spec)
    require_same_shape(
        data=data._spec, indices=first._spec, **{"col": second._spec} if format == "coo" else {}
    )
    if shape is None:
        require_at_least(1, **{"with no shape, the number of entries": data.size})
        lengths = (
            int(first.max()) + 1,
            int(second.max()) + 1 if format == "coo" else second.size - 1,
        )
        shape = shape_of(lengths[::-1] if format == "csr" else lengths)
    if format == "coo":
        if not holds((first >= 0) & (first < shape[0]) & (second >= 0) & (second < shape[1])):
            raise errors.IndexOutOfRangeError("an entry lies outside shape {shape}", shape=shape)
    else:
        lines, length = shape if format == "csr" else shape[::-1]
        if second.size != lines + 1:
            raise errors.ShapeError(
                "indptr has {given} values, and needs {count}", given=second.size, count=lines + 1
            )
        rows = run(sparse.expand, (data, first, second), length)
        if recording.current() is None:
            synchronize(rows)
    return assembled(format, (data, first, second), shape)
