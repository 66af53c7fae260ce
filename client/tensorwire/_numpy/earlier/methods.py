"""The methods of NumPy's ndarray that compute, with its parameters in its order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike, Axes, Order
from tensorwire._core.checks import axis_of, require_choice
from tensorwire._core.conversion import asarray, together
from tensorwire._core.downloads import into
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

#: For each reduction, the op that combines two values, and the value that changes nothing.
_FOLDS = {
    "sum": ("add", False),
    "prod": ("multiply", True),
    "all": ("logical_and", True),
    "any": ("logical_or", False),
    "max": ("maximum", None),
    "min": ("minimum", None),
}


def _is_fortran(x: Array, order: Order, op: str) -> bool:
    require_choice(op, order, ("C", "F", "A", "K"))
    return order == "F" or (order != "C" and x.flags.f_contiguous and not x.flags.c_contiguous)


def _in_order(x: Array, order: Order, op: str) -> Array:
    """A view whose C order is that `order` of `x`."""
    if isinstance(order, str) and order == "K" and all(x.strides):
        return x.transpose(sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis])))
    return x.T if _is_fortran(x, order, op) else x


def _one_or_many(values: tuple[Any, ...]) -> Any:
    """`f(2, 3)` and `f((2, 3))` mean the same."""
    return values[0] if len(values) == 1 else values


def _flat_if_none(x: Array, axis: int | None) -> tuple[Array, int]:
    return (x.reshape(-1), 0) if axis is None else (x, axis)


def _fold(
    name: str, x: Array, axis: Axes, out: Any, initial: Any, where: Any, **settings: Any
) -> Array:
    combine, neutral = _FOLDS[name]
    if initial is not None:
        initial = asarray(initial, device=x.device)
    if where is not True:
        if neutral is None and initial is None:
            raise errors.InvalidValueError("{op}: where needs initial too", op=name)
        blank = initial.astype(x.dtype) if neutral is None else neutral
        x = ops.where(ops.broadcast_to(asarray(where, device=x.device), x.shape), x, blank)
    if initial is not None and not x.size:  # max and min have no value of their own to give
        result = ops.sum(x, axis=axis, **settings | {"dtype": settings.get("dtype", x.dtype)})
        return into(out, ops.full_like(result, initial), name)
    result = getattr(ops, name)(x, axis=axis, **settings)
    if initial is not None:
        result = getattr(ops, combine)(result, initial.astype(result.dtype))
    return into(out, result, name)


def _total(name: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Array:
        return _fold(name, self, axis, out, initial, where, dtype=dtype, keepdims=keepdims)

    return _named(method, name)


def _extreme(name: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: Axes = None,
        out: ArrayLike | None = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Array:
        return _fold(name, self, axis, out, initial, where, keepdims=keepdims)

    return _named(method, name)


def _spread(name: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        found = getattr(ops, name)(self, axis=axis, correction=ddof, dtype=dtype, keepdims=keepdims)
        return into(out, found, name)

    return _named(method, name)


def _position(name: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: int | None = None,
        out: ArrayLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        return into(out, getattr(ops, name)(self, axis=axis, keepdims=keepdims), name)

    return _named(method, name)


def _running(name: str, function: str) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: int | None = None,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
    ) -> Array:
        x, axis = _flat_if_none(self, axis)
        return into(out, getattr(ops, function)(x, axis=axis, dtype=dtype), name)

    return _named(method, name)


def _named(method: Callable[..., Array], name: str) -> Callable[..., Array]:
    method.__name__ = name
    method.__doc__ = f"As `numpy.ndarray.{name}`, on the server."
    return method


class Methods:
    """The part of `Array` that mirrors ndarray's methods."""

    sum, prod = _total("sum"), _total("prod")
    max, min, all, any = _extreme("max"), _extreme("min"), _extreme("all"), _extreme("any")
    std, var = _spread("std"), _spread("var")
    argmax, argmin = _position("argmax"), _position("argmin")
    cumsum, cumprod = _running("cumsum", "cumulative_sum"), _running("cumprod", "cumulative_prod")

    def mean(
        self: Any,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The arithmetic mean over `axis`, by default every axis."""
        return into(out, ops.mean(self, axis=axis, dtype=dtype, keepdims=keepdims), "mean")

    def reshape(self: Any, *shape: Any, order: Order = "C", copy: bool | None = None) -> Array:
        """The same elements in another shape; a view where the strides allow."""
        lengths = _one_or_many(shape)
        if order != "C" and _is_fortran(self, order, "reshape"):
            return self.T.reshape(np.ravel(lengths)[::-1], copy=copy).T  # type: ignore[no-any-return]
        return ops.reshape(self, lengths, copy=copy)

    def ravel(self: Any, order: Order = "C") -> Array:
        """The elements along one axis: a view if they are contiguous, and otherwise a copy."""
        x = _in_order(self, order, "ravel")
        return x.reshape(x.size, copy=None if x._spec.contiguous else True)

    def flatten(self: Any, order: Order = "C") -> Array:
        """A copy of the elements along one axis."""
        x = _in_order(self, order, "flatten")
        return x.reshape(x.size, copy=True)

    def transpose(self: Any, *axes: Any) -> Array:
        """A view with the axes in the order `axes`, by default reversed."""
        order = _one_or_many(axes or (None,))
        if order is None:
            order = range(self.ndim)[::-1]
        return ops.permute_dims(self, axes if isinstance(order, int) else order)

    def swapaxes(self: Any, axis1: int, axis2: int) -> Array:
        """A view with two axes swapped."""
        order = list(range(self.ndim))
        first, second = axis_of(self, axis1, "swapaxes"), axis_of(self, axis2, "swapaxes")
        order[first], order[second] = second, first
        return ops.permute_dims(self, order)

    def squeeze(self: Any, axis: Axes = None) -> Array:
        """A view without the axes in `axis`, which have length 1; by default, without all such."""
        return ops.squeeze(self, axis)

    def copy(self: Any, order: Order = "C") -> Array:
        """An independent copy on the server. It is C-contiguous, whatever `order` says."""
        return ops.copy(self)

    def fill(self: Any, value: ArrayLike) -> None:
        """Set every element to `value`."""
        self[...] = value

    def conj(self: Any) -> Array:
        """The complex conjugate."""
        return ops.conj(self) if self.dtype in dtypes.COMPLEX else self.copy()

    conjugate = conj

    def clip(
        self: Any,
        min: ArrayLike | None = None,
        max: ArrayLike | None = None,
        out: ArrayLike | None = None,
    ) -> Array:
        """The elements, limited to the range from `min` to `max`. The dtypes promote."""
        x: Any = self
        if x.dtype in dtypes.INTEGER:  # a bound past the dtype's own limits nothing
            ends = np.iinfo(x.dtype)
            min = None if type(min) is int and min < ends.min else min
            max = None if type(max) is int and max > ends.max else max
        x = x if min is None else ops.maximum(x, min)
        x = x if max is None else ops.minimum(x, max)
        return into(out, ops.copy(x) if x is self else x, "clip")

    def round(self: Any, decimals: int = 0, out: ArrayLike | None = None) -> Array:
        """The elements rounded to `decimals` places, halves to even."""
        return into(out, ops.round(self, decimals=decimals), "round")

    def dot(self: Any, other: ArrayLike, /, out: ArrayLike | None = None) -> Array:
        """The sum of products over the last axis and the second to last of `other`."""
        return into(out, ops.dot(*together(self, other)), "dot")

    def diagonal(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """A read-only view of a diagonal of two axes, which becomes the last axis."""
        return ops.diagonal(self, offset, axis1, axis2)

    def trace(
        self: Any,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike | None = None,
        out: ArrayLike | None = None,
    ) -> Array:
        """The sum along a diagonal of two axes."""
        return into(out, ops.trace(self, offset, axis1, axis2, dtype), "trace")

    def nonzero(self: Any) -> tuple[Array, ...]:
        """The indices of the elements that are not zero, for each axis. This waits."""
        return tuple(ops.nonzero(self))

    def repeat(self: Any, repeats: ArrayLike, axis: int | None = None) -> Array:
        """Each element repeated along `axis`, by default of the flattened array."""
        count = int(repeats) if isinstance(repeats, np.integer) else repeats
        return ops.repeat(self, count, axis=axis)

    def take(
        self: Any,
        indices: ArrayLike,
        axis: int | None = None,
        out: ArrayLike | None = None,
        mode: Literal["raise", "wrap", "clip"] = "raise",
    ) -> Array:
        """The elements at `indices` along `axis`, by default of the flattened array."""
        require_choice("take", mode, ("raise", "wrap", "clip"))
        x, axis = _flat_if_none(self, axis)
        length = x.shape[axis_of(x, axis, "take")]
        places = asarray(indices, device=x.device)
        if not places.size:
            places = places.astype(dtypes.int64)
        elif mode != "raise" and length:
            places = places % length if mode == "wrap" else places.clip(0, length - 1)
        return into(out, ops.take(x, places, axis=axis), "take")

    def argsort(
        self: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> Array:
        """The indices that sort along `axis`. The order is stable, whatever `kind` says."""
        return ops.argsort(self, axis=axis)

    def sort(
        self: Any, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
    ) -> None:
        """Sort in place along `axis`."""
        self[...] = ops.sort(self, axis=axis)

    def searchsorted(
        self: Any,
        v: ArrayLike,
        side: Literal["left", "right"] = "left",
        sorter: ArrayLike | None = None,
    ) -> Array:
        """Where each of `v` would go in this sorted vector."""
        return ops.searchsorted(self, v, side=side, sorter=sorter)

    @property
    def flat(self: Any) -> Array:
        """The elements along one axis: a view if they are contiguous, else a read-only copy."""
        flat: Array = self.ravel()
        return flat if self._spec.contiguous else ops.broadcast_to(flat, flat.shape)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self._element("int")) if ndigits is None else self.round(ndigits)
