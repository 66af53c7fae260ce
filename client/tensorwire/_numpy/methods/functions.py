"""The methods that are a chapter's function, with the array as its first argument."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.indexing import putting, taking
from tensorwire._numpy.linear_algebra import products
from tensorwire._numpy.manipulation import rearranging, shapes
from tensorwire._numpy.math import elementary
from tensorwire._numpy.normalize import as_integer
from tensorwire._numpy.searching import finding, sorting
from tensorwire._numpy.statistics import averages
from tensorwire._numpy.ufuncs import reductions
from tensorwire._ops import main as ops
from tensorwire._session.extension import extends
from tensorwire_api import dtypes
from tensorwire_api.ops import manipulation


def _one_or_many(values: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` mean the same."""
    return values[0] if len(values) == 1 else values


@extends(Array)
class FunctionMethods:
    """A part of `Array`."""

    sum, prod, max, min = reductions.sum, reductions.prod, reductions.max, reductions.min
    all, any = reductions.all, reductions.any
    cumsum, cumprod = reductions.cumsum, reductions.cumprod
    mean, var, std = averages.mean, averages.var, averages.std
    argmax, argmin, searchsorted = finding.argmax, finding.argmin, finding.searchsorted
    argpartition = sorting.argpartition
    ravel, squeeze, swapaxes = shapes.ravel, shapes.squeeze, shapes.swapaxes
    repeat, round, trace = rearranging.repeat, elementary.round, products.trace
    take, choose, diagonal, nonzero = taking.take, taking.choose, taking.diagonal, taking.nonzero
    put = putting.put

    def reshape(self: Any, *shape: Any, order: Any = "C", copy: bool | None = None) -> Array:
        """The same elements in another shape; a view where the strides allow."""
        if order == "C":
            return self._view(manipulation.reshape, _one_or_many(shape), copy=copy)  # type: ignore[no-any-return]
        return shapes.reshape(self, _one_or_many(shape), order, copy=copy)

    def flatten(self: Any, order: Any = "C") -> Array:
        """A copy of the elements along one axis."""
        flat = shapes.ravel(self, order)
        return flat if flat._base is None else ops.copy(flat)

    def transpose(self: Any, *axes: Any) -> Array:
        """A view with the axes in the order `axes`, by default reversed."""
        return shapes.transpose(self, _one_or_many(axes or (None,)))

    def dot(self: Any, other: Any, /, out: Any = None) -> Array:
        """The sum of products over the last axis and the last but one, or only, of `other`."""
        return products.dot(self, other, out)

    def compress(self: Any, condition: Any, axis: int | None = None, out: Any = None) -> Array:
        """The positions along `axis`, or of the flattened array, where a vector is true."""
        return taking.compress(condition, self, axis, out)

    def clip(self: Any, min: Any = None, max: Any = None, out: Any = None, **kwargs: Any) -> Array:
        """The elements, limited to the range from `min` to `max`. The dtypes promote."""
        return elementary.clip(self, min, max, out, **kwargs)

    def conj(self: Any) -> Array:
        """The complex conjugate, which for a real array is that array itself."""
        return ops.conj(self) if self.dtype in dtypes.COMPLEX else self

    conjugate = conj

    def argsort(
        self: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
    ) -> Array:
        """The indices that sort along `axis`. The order is stable, whatever `kind` says."""
        return sorting.argsort(self, axis, order=order, stable=True)

    def sort(
        self: Any, axis: int = -1, kind: Any = None, order: Any = None, *, stable: Any = None
    ) -> None:
        """Sort in place along `axis`. The order is stable, whatever `kind` says."""
        self[...] = sorting.sort(self, as_integer(axis), order=order, stable=True)

    def partition(
        self: Any, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None
    ) -> None:
        """Partition in place along `axis`."""
        self[...] = sorting.partition(self, kth, as_integer(axis), kind, order)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self._element("int")) if ndigits is None else elementary.round(self, ndigits)

    def is_integer(self: Any) -> bool:
        """Whether a scalar is a whole number. This waits."""
        return float(self).is_integer()

    def __trunc__(self: Any) -> int:
        return int(self)
