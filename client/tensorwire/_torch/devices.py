"""PyTorch's devices and dtypes as ours. `tensorwire:N` is the Nth device of the default session."""

from __future__ import annotations

from typing import Any

import torch

from tensorwire._session.connect import default_session
from tensorwire._session.device import Device
from tensorwire._session.session import Session
from tensorwire._torch import native
from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType


class _Ours(dict[Any, DType]):
    def __missing__(self, dtype: Any) -> DType:
        raise TypeError(f"a tensorwire device has no {dtype}")


OURS = _Ours({getattr(torch, dtypes.name(dtype)): dtype for dtype in dtypes.ALL})
THEIRS = {dtype: theirs for theirs, dtype in OURS.items()}


def devices_of(session: Session) -> list[Device]:
    """Those that PyTorch can number."""
    found = [*session._devices.values()][: native.MOST_DEVICES]
    native.count.value = max(native.count.value, len(found))
    return found


def device_at(index: int) -> Device:
    """The device with that index, in the default session."""
    session = default_session()
    if not index:
        return session._default_device
    found = devices_of(session)
    if not 0 <= index < len(found):
        raise RuntimeError(
            f"there is no device tensorwire:{index}; the server at {session.address} has "
            + ", ".join(f"tensorwire:{n} ({each})" for n, each in enumerate(found))
        )
    return found[index]


def index_of(device: Device) -> int:
    """The index of a device in its own session."""
    session = device.session
    return 0 if device is session._default_device else devices_of(session).index(device)


def index_in(device: Any) -> int:
    """The index that a `device=` argument means: a device, its name, an int, or the current one."""
    if isinstance(device, str | torch.device):
        if (device := torch.device(device)).type != native.NAME:
            raise ValueError(f"Expected a tensorwire device, but got: {device}")
        device = device.index
    return int(native.get_index() if device is None else device)


def on_two_devices(first: object, second: object) -> RuntimeError:
    """PyTorch's error for that."""
    return RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{first} and {second}!"
    )


def limits_of(dtype: DType) -> Any:
    """The `finfo` of a floating-point dtype."""
    return torch.finfo(THEIRS[dtype])


def is_ours(value: Any) -> bool:
    """Whether it is a tensor, a storage or a generator on a tensorwire device."""
    has_device = isinstance(value, torch.Tensor | torch.UntypedStorage | torch.Generator)
    return has_device and value.device.type == native.NAME
