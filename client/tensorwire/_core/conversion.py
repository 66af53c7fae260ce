"""Making an array of any array-like, in a given dtype and on a given device."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.dispatch import beside, first_handle, stacked, to_host
from tensorwire._core.handle import upload
from tensorwire._core.scalars import as_array, like
from tensorwire._session.connect import resolve_device
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import creation
from tensorwire_api.schema.checks import require_assignable
from tensorwire_api.schema.spec import Tensor


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Device | str | None = None,
    copy: bool | None = None,
) -> Array:
    """An array with the values that `obj` has now, uploading them if they are not on the server.

    An array that already has this dtype and device is returned as it is, unless `copy` is true.
    """
    try:
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        if isinstance(obj, Array):
            return converted(obj, wanted or obj.dtype, device, copy)
        if copy is False:
            raise errors.InvalidValueError("an upload always copies, so copy=False cannot be met")
        if (inner := first_handle(obj)) is not None:
            whole = stacked(Array, obj, wanted, inner._spec.device)
            return converted(whole, whole.dtype, device, None)
        if isinstance(obj, bytes):  # a buffer like any other, though NumPy takes it for text
            obj = memoryview(obj)
        # An array is cast chunk by chunk as it goes up, so that it is never copied whole.
        numeric = isinstance(obj, np.ndarray) and obj.dtype.kind in "biufc"
        host = to_host(obj, None if numeric else wanted)
        wanted = wanted or dtypes.as_dtype(host.dtype)
        if host.dtype.kind == "c":
            require_assignable(Tensor((), dtypes.complex128), wanted)
        return as_array(upload(Array, host, wanted, resolve_device(device)))
    except errors.Error as error:
        raise errors.in_op(error, "asarray") from None


def together(*values: ArrayLike) -> list[Array]:
    """Arrays as they are, and anything else uploaded beside the first of them."""
    return beside(Array, values)


def converted(
    x: Array, dtype: dtypes.DType, device: Device | str | None, copy: bool | None
) -> Array:
    """`x` in that dtype and on that device, which may be of another session."""
    target = x.device if device is None else resolve_device(device, x.device.session)
    if (dtype, target) == (x.dtype, x.device):
        return x.__copy__() if copy else x
    if copy is False:
        raise errors.InvalidValueError("another dtype or device needs a copy, but copy=False")
    if dtype != x.dtype:
        x = like(x, x._run(creation.astype, dtype))
    if target.session is not x.device.session:  # servers do not talk to each other
        return like(x, upload(Array, x.numpy(), dtype, target))
    return x if target == x.device else x.to_device(target)
