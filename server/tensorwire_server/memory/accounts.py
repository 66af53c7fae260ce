"""Who holds how much memory. Every allocation is charged before it is made."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorwire_api.errors import AllocationError
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device

if TYPE_CHECKING:
    from tensorwire_server.memory.storage import Handle

_UNLIMITED = 2**80
SPARES = 32
"""The room for spares while a batch runs."""


class Account:
    """The memory of one identity, over all devices, sessions and names."""

    __slots__ = ("quota", "spare_room", "spares", "tensors", "used")

    def __init__(self, quota: int | None) -> None:
        self.quota = quota or _UNLIMITED
        self.used = 0
        self.tensors = 0
        """How many names and session ids are bound."""
        self.spares: dict[Tensor, list[Handle]] = {}
        """Small tensors that a running batch has freed, for its next elementwise results to reuse.

        Making a buffer, a storage and a handle takes twice as long as adding two small arrays. A
        plan asks for spares by adding an empty list. They stay charged until `drop_spares`.
        """
        self.spare_room = 0

    def drop_spares(self, *, room: int) -> None:
        """Free the spares, and allow `room` of them from now on."""
        for spares in self.spares.values():
            for handle in spares:
                handle.storage.drop()
        self.spares.clear()
        self.spare_room = room

    def charge(self, device: Device, size: int) -> None:
        """Take `size` bytes on `device`, or raise and take nothing."""
        pool = device.pool
        if (
            device.used + size > device.limit
            or pool.used + size > pool.capacity
            or self.used + size > self.quota
        ):
            self.drop_spares(room=0)
            for where, used, limit in (
                (device.name, device.used, device.limit),
                ("the host", pool.used, pool.capacity),
                ("your quota", self.used, self.quota),
            ):
                if used + size > limit:
                    raise _refused(where, size, used, limit)
        device.used += size
        pool.used += size
        self.used += size

    def refund(self, device: Device, size: int) -> None:
        """Give back what `charge` took."""
        device.used -= size
        device.pool.used -= size
        self.used -= size


def require_possible(device: Device, size: int) -> None:
    """Refuse a tensor that needs no memory yet, but that the hardware could never hold."""
    if size > device.pool.capacity:
        raise _refused(device.name, size, device.used, device.limit)


def _refused(where: str, asked: int, used: int, limit: int) -> AllocationError:
    return AllocationError(
        "{asked} bytes do not fit {where}, where {used} of {limit} bytes are in use",
        where=where,
        asked=asked,
        used=used,
        limit=limit,
    )
