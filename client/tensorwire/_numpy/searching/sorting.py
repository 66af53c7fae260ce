"""Sorting and partitioning. `sort` and `argsort` are the drop-in's alone."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._numpy.normalize import Axes, Integer, Operand, Operands, normalized
from tensorwire._numpy.operands import along, as_scalar, as_vector, axis_in, cast
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["argpartition", "lexsort", "partition", "sort_complex"]


def require_no_fields(order: Any) -> None:
    """`order` names the fields of records, which the server does not have."""
    if order is not None:
        raise errors.InvalidValueError("the array has no fields, so order must be None")


def is_stable(kind: str | None, stable: bool | None, name: str) -> bool:
    """Whether either of NumPy's two ways to ask for a stable sort is used."""
    if kind is None:
        return bool(stable)
    require_choice(name, kind, ("quicksort", "heapsort", "mergesort", "stable"))
    if stable is not None:
        raise errors.InvalidValueError("takes kind or stable, but not both")
    return kind in ("mergesort", "stable")


@normalized
def sort(
    a: Operand,
    axis: Integer | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
) -> Array:
    """A copy sorted along `axis`; with `axis=None`, of the flattened array. NaN goes last."""
    require_no_fields(order)
    return ops.sort(a, axis, stable=is_stable(kind, stable, "sort"))


@normalized
def argsort(
    a: Operand,
    axis: Integer | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
) -> Array:
    """The indices that sort along `axis`. Equal elements keep their order only if it is stable."""
    require_no_fields(order)
    return ops.argsort(as_vector(a), axis, stable=is_stable(kind, stable, "argsort"))


@normalized
def sort_complex(a: Operand) -> Array:
    """`sort` along the last axis, as complex numbers."""
    small = a.dtype in dtypes.INTEGER and a.itemsize < 4
    dtype = (
        a.dtype if a.dtype in dtypes.COMPLEX else dtypes.complex64 if small else dtypes.complex128
    )
    return cast(ops.sort(a), dtype)


@normalized
def lexsort(keys: Operands, axis: Integer = -1) -> Array:
    """The indices that sort by the last key, then by the one before it, and so on."""
    if not keys:
        raise errors.SignatureError("needs at least one key")
    if any(key.shape != keys[0].shape for key in keys):
        raise errors.ShapeError("the keys must have one shape")
    if not keys[0].ndim:
        return as_scalar(ops.zeros_like(keys[0], dtype=dtypes.int64))
    order = ops.argsort(keys[0], axis)
    for key in keys[1:]:  # each sort is stable, so it keeps the order of those before
        order = ops.take_along_axis(
            order, ops.argsort(ops.take_along_axis(key, order, axis), axis), axis
        )
    return order


def _rows(a: Array, axis: int | None, kind: str, order: Any, name: str) -> tuple[Array, int]:
    require_choice(name, kind, ("introselect",))
    require_no_fields(order)
    return along(a, axis) if axis is None or name == "argpartition" else (a, axis_in(a, axis))


@normalized
def partition(
    a: Operand, kth: Axes, axis: Integer | None = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """A copy in which position `kth` along `axis` holds what it would after a sort.

    No element before it is greater, and none after it is less. Neither side need be in order.
    """
    x, axis = _rows(a, axis, kind, order, "partition")
    return ops.partition(x, kth, axis)  # type: ignore[arg-type]


@normalized
def argpartition(
    a: Operand, kth: Axes, axis: Integer | None = -1, kind: str = "introselect", order: Any = None
) -> Array:
    """The indices along `axis` that `partition` the array."""
    x, axis = _rows(a, axis, kind, order, "argpartition")
    return ops.argpartition(x, kth, axis)  # type: ignore[arg-type]
