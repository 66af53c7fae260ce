"""Arrays from data that exists: uploads, copies and casts."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire._core import conversion
from tensorwire._core.array import Array
from tensorwire._core.scalars import as_array, is_scalar
from tensorwire._numpy.normalize import DType, Integer, Operand, Order, Place, normalized
from tensorwire._numpy.operands import as_vector, holds, laid_out, transposed
from tensorwire._ops import main as ops
from tensorwire._session.device import Device
from tensorwire_api import errors, limits

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "asarray_chkfinite",
    "ascontiguousarray",
    "asfortranarray",
    "astype",
    "copy",
    "from_dlpack",
    "require",
]


def _array(value: Any, dtype: Any, order: Any, copy: Any, device: Any) -> Array:
    if copy is not None and not isinstance(copy, int | np.bool_):
        raise errors.InvalidValueError("copy must be True, False or None")
    copy = None if copy is None else bool(copy)
    if copy is None and isinstance(value, Array) and is_scalar(value):
        copy = True  # the result is an array, and the scalar stays a value
    # A cast, an upload and a change of layout each copy, and one copy is enough.
    x = conversion.asarray(value, dtype, device=device, copy=False if copy is False else None)
    if (order == "C" and not x._spec.contiguous) or (order == "F" and not x.flags.f_contiguous):
        if copy is False:
            raise errors.InvalidValueError("that order needs a copy, but copy=False")
        return laid_out(x, "F") if order == "F" else ops.copy(x)
    is_new = x is not value
    if is_new or not copy:
        return as_array(x) if is_new else x
    return transposed(ops.copy(x.T)) if order == "F" and x.ndim else as_array(ops.copy(x))


@normalized
def array(
    object: Any,
    dtype: DType | None = None,
    *,
    copy: bool | None = True,
    order: Order = "K",
    subok: bool = False,
    ndmin: Integer = 0,
    ndmax: Integer = 0,
    like: Any = None,
    device: Place = None,
) -> Array:
    """`asarray` that copies by default, with leading axes added to make at least `ndmin`."""
    limits.DIMENSIONS.check(ndmin)
    x = _array(object, dtype, order, copy, device)
    if 0 < ndmax < x.ndim:
        raise errors.ShapeError("shape {shape} has more axes than ndmax", shape=x.shape)
    return x if x.ndim >= ndmin else x[(None,) * (ndmin - x.ndim)]


@normalized
def asarray(
    a: Any,
    dtype: DType | None = None,
    order: Order = None,
    *,
    device: Place = None,
    copy: bool | None = None,
    like: Any = None,
) -> Array:
    """An array with the values that `a` has now, uploading them if they are not on the server.

    An array that already has this dtype, order and device is returned as it is, unless `copy` is
    true or it is a scalar. One of another session is moved through this process.
    """
    return _array(a, dtype, order, copy, device)


asanyarray = asarray


@normalized
def ascontiguousarray(
    a: Any, dtype: DType | None = None, *, like: Any = None, device: Place = None
) -> Array:
    """`a` if it is C-contiguous with at least one axis, and otherwise an array that is."""
    return as_vector(_array(a, dtype, "C", None, device))


@normalized
def asfortranarray(
    a: Any, dtype: DType | None = None, *, like: Any = None, device: Place = None
) -> Array:
    """The same for Fortran's order."""
    return as_vector(_array(a, dtype, "F", None, device))


@normalized
def asarray_chkfinite(a: Any, dtype: DType | None = None, order: Order = None) -> Array:
    """`asarray`, which refuses NaN and the infinities. This waits."""
    x = _array(a, dtype, order, None, None)
    if not holds(ops.isfinite(x)):
        raise errors.InvalidValueError("the array holds NaN or an infinity")
    return x


@normalized
def require(
    a: Any,
    dtype: DType | None = None,
    requirements: Any = None,
    *,
    like: Any = None,
    device: Place = None,
) -> Array:
    """`a`, or else a copy, with the flags in `requirements`, such as "C", "F", "W" and "O"."""
    letters = {each[0].upper() for each in requirements or ()}
    if letters - {*"CFAWOE"} or letters >= {*"CF"}:
        raise errors.InvalidValueError("cannot meet {requirements}", requirements=requirements)
    order = next((each for each in "CF" if each in letters), None)
    x = _array(a, dtype, order, None, device)
    lacks = ("W" in letters and not x.flags.writeable) or ("O" in letters and not x.flags.owndata)
    return _array(x, None, order, True, None) if lacks else x


@normalized
def copy(a: Operand, order: Order = "K", subok: bool = False) -> Array:
    """An independent copy. It is C-contiguous unless `order` is "F"."""
    return _array(a, None, order, True, None)


@normalized
def astype(x: Operand, dtype: DType, /, *, copy: bool = True, device: Place = None) -> Array:
    """A copy of `x` as `dtype`; with `copy=False`, `x` itself if nothing needs to change."""
    return conversion.converted(x, dtype, device, copy or None)


class CopyNeededError(errors.InvalidValueError, BufferError):
    """DLPack cannot do as asked. Its consumers expect a BufferError, and NumPy a ValueError."""


class _NoDLPackError(errors.SignatureError, AttributeError):
    """The standard asks for an AttributeError."""


def from_dlpack(
    x: Any, /, *, device: Device | str | None = None, copy: bool | None = None
) -> Array:
    """A copy on the server of any array that DLPack can bring to this machine's CPU."""
    if copy is False:
        raise CopyNeededError(
            "{op}: an upload always copies, so copy=False cannot be met", op="from_dlpack"
        )
    if isinstance(x, Array):
        return conversion.asarray(x, device=device, copy=True)
    if not hasattr(x, "__dlpack__"):
        raise _NoDLPackError(
            "{op}: a {type} has no __dlpack__", op="from_dlpack", type=type(x).__name__
        )
    on_host = x.__dlpack_device__()[0] == 1  # older producers there take no device argument
    return conversion.asarray(np.from_dlpack(x, device=None if on_host else "cpu"), device=device)
