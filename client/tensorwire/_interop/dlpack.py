"""DLPack, in both directions. The values always pass through a NumPy array in this process."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors

CPU = (1, 0)
"""The type and number of the device on which a consumer finds the values."""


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
        return asarray(x, device=device, copy=True)
    if not hasattr(x, "__dlpack__"):
        raise _NoDLPackError(
            "{op}: a {type} has no __dlpack__", op="from_dlpack", type=type(x).__name__
        )
    on_host = x.__dlpack_device__()[0] == 1  # older producers there take no device argument
    return asarray(np.from_dlpack(x, device=None if on_host else "cpu"), device=device)


def to_dlpack(
    x: Array,
    stream: Any,
    max_version: tuple[int, int] | None,
    dl_device: tuple[int, int] | None,
    copy: bool | None,
) -> Any:
    """A capsule that holds a download of `x`."""
    if copy is False:
        raise CopyNeededError("a download always copies, so copy=False cannot be met")
    if stream is not None or (dl_device is not None and tuple(dl_device) != CPU):
        raise CopyNeededError("DLPack exports only to the CPU, which has no streams")
    if x.dtype == dtypes.bfloat16:
        raise CopyNeededError("DLPack export goes through NumPy; cast bfloat16 first")
    return x._export("DLPack export").__dlpack__(max_version=max_version)
