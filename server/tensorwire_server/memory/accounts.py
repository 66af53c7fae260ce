"""Who holds how much memory. Every allocation is charged before it is made."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tensorwire_api.errors import AllocationError
from tensorwire_server.backends.base import Device
from tensorwire_server.memory.fair_lock import FairLock

_UNLIMITED = 2**80
_DEVICE = "the server's --memory-limit, or else the device's size"
_HOST = "the machine's or the container's memory, which no --memory-limit can raise"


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
            raise next(self._refusals(device, size))
        pool.credit -= size
        if pool.credit < 0:
            pool.credit = pool.review(size)
        device.used += size
        pool.used += size
        self.used += size

    def has_room(self, device: Device, size: int) -> bool:
        """Whether `charge` would succeed."""
        return not any(self._refusals(device, size))

    def _refusals(self, device: Device, size: int) -> Iterator[AllocationError]:
        for where, used, limit, cause in (
            (device.name, device.used, device.limit, _DEVICE),
            ("the host", device.pool.used, device.pool.capacity, _HOST),
            ("your quota", self.used, self.quota, "the server's --quota"),
        ):
            if used + size > limit:
                yield _refused(where, size, used, limit, cause)

    def refund(self, device: Device, size: int) -> None:
        """Give back what `charge` took."""
        device.used -= size
        device.pool.used -= size
        self.used -= size


@contextmanager
def reserved(lock: FairLock, account: Account, device: Device, size: int) -> Iterator[None]:
    """Charge memory for a while, in a thread that does not hold the server's lock."""
    with lock:
        account.charge(device, size)
    try:
        yield
    finally:
        with lock:
            account.refund(device, size)


def require_possible(device: Device, size: int) -> None:
    """Refuse a tensor that needs no memory yet, but that the hardware could never hold."""
    if size > device.pool.capacity:
        raise _refused(device.name, size, device.used, device.limit, _DEVICE)


def _refused(where: str, asked: int, used: int, limit: int, cause: str) -> AllocationError:
    return AllocationError(
        "{asked} bytes do not fit {where}, where {used} of {limit} bytes are in use"
        + f" ({cause})",
        where=where,
        asked=asked,
        used=used,
        limit=limit,
    )
