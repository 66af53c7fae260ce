"""Who holds how much memory. Every allocation is charged before it is made."""

from __future__ import annotations

from tensorwire_api.errors import AllocationError
from tensorwire_server.backends.base import Device

_UNLIMITED = 2**80


class Account:
    """The memory of one identity, over all devices, sessions and names."""

    __slots__ = ("nodes", "quota", "tensors", "used")

    def __init__(self, quota: int | None) -> None:
        self.quota = quota or _UNLIMITED
        self.used = 0
        self.tensors = 0
        """How many names and session ids are bound."""
        self.nodes = 0
        """How many nodes its functions have."""

    def charge(self, device: Device, size: int) -> None:
        """Take `size` bytes on `device`, or raise and take nothing."""
        pool = device.pool
        if (
            device.used + size > device.limit
            or pool.used + size > pool.capacity
            or self.used + size > self.quota
        ):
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
