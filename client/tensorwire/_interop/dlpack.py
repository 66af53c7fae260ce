"""Export by DLPack. The values always pass through a NumPy array in this process."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.creation.conversion import CopyNeededError
from tensorwire_api import dtypes

CPU = (1, 0)
"""The type and number of the device on which a consumer finds the values."""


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
