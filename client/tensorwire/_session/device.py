"""The devices of a session."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensorwire._session.session import Session


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    """A device of one session's server. Devices are equal if their sessions and names are."""

    session: Session
    name: str
    """Such as "cuda:0"."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Device):
            return NotImplemented
        return self.session is other.session and self.name == other.name

    def __hash__(self) -> int:
        return hash((id(self.session), self.name))

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Device({self.name!r})"


@dataclass(frozen=True, eq=False, repr=False)
class DeviceInfo(Device):
    """A device, with its state when `Session.devices` was called. A fact that it lacks is None."""

    memory_used: int
    """Bytes that all users' tensors hold."""
    memory_total: int
    """The most that they may hold."""
    memory_cached: int
    """Bytes that a GPU keeps from freed tensors for reuse. It gives them up when it must."""
    model: str
    compute_capability: str | None
    multiprocessors: int | None
    core_clock_khz: int | None
    memory_clock_khz: int | None
    ecc: bool
    board_group: int | None

    def __repr__(self) -> str:
        return (
            f"DeviceInfo({self.name!r}, model={self.model!r}, "
            f"memory_used={self.memory_used}, memory_total={self.memory_total})"
        )
