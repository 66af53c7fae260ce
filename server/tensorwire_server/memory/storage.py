"""A storage is one logical buffer with a copy on each of several devices. A handle views one.

Invariants:

- Each buffer in `Storage.buffers` is charged to the storage's account, current or not.
- `Storage.home` is set only while an op may use that device's buffer with no further thought.
  Whoever changes anything that it depends on calls `settle`.
- `Storage.refs` counts handles, claims and pins. The last to go frees the buffers.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tensorwire_api.errors import Error, reworded
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.memory.accounts import Account

# Shared by the storages that have none, which saves a fifth of a failed result. Never added to.
_NO_BUFFERS: dict[Device, NDArray] = {}


@dataclass(eq=False, slots=True)
class Failure:
    """An error that was stored instead of raised, and where it came from."""

    error: Error
    session: str
    site: int
    call_site: int = 0
    """If it arose inside a function, where that was called."""
    session_number: int = 0
    """What listings call its session, whose id is a secret. A published function's has 0."""

    def as_inherited(self) -> Error:
        """The error for another session or a unary call, which has met it as a tensor's mark."""
        if "left_by" in self.error.metadata:  # it has come by way of yet another session
            return reworded(self.error)
        number = self.session_number
        return reworded(
            self.error,
            "{message}; {left_by} left this error on the tensor, with a write that failed. To use "
            "the values from before that write, run clear_error on the tensor; or overwrite all "
            "of it",
            left_by=f"another session (number {number})" if number else "a published function",
        )


@dataclass(eq=False, slots=True)
class Sharing:
    """What a storage has once other sessions can reach it, by a name or a published function."""

    name: str = ""
    """The latest that was bound to it."""
    names: int = 0
    """How many are bound to it now."""
    keeps: bool = False
    """Whether a write that fails before it has changed a byte leaves no mark."""


class StoredError(Exception):
    """Raised by a use of a storage that holds a failure."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Storage:
    """The device copies of some elements, and a mask of those that are current."""

    __slots__ = (
        "account",
        "buffers",
        "claims",
        "current",
        "failure",
        "home",
        "pins",
        "refs",
        "sharing",
        "spec",
    )

    def __init__(self, spec: Tensor, account: Account, buffer: NDArray | None = None) -> None:
        """With `buffer`, which is already charged, that is the one copy. Without, there is none."""
        self.spec = spec
        self.account = account
        self.refs = 0
        self.failure: Failure | None = None
        self.claims: tuple[Any, ...] = ()
        self.pins: tuple[Pin, ...] = ()
        self.sharing: Sharing | None = None
        if buffer is None:
            self.buffers = _NO_BUFFERS
            self.current = 0
            self.home: Device | None = None
        else:
            self.home = device = spec.device
            self.buffers = {device: buffer}
            self.current = device.bit

    def settle(self) -> None:
        """Work out `home` again."""
        self.home = None
        if self.current and not (self.failure or self.claims or self.pins):
            for device in self.buffers:
                if self.current == device.bit:
                    self.home = device

    def mark(self, failure: Failure | None) -> None:
        """Make every use raise `failure`; with None, stop doing so."""
        self.failure = failure
        self.settle()

    def share(self) -> Sharing:
        """Note that other sessions can reach it, from now on."""
        self.sharing = self.sharing or Sharing()
        return self.sharing

    @property
    def is_replaced(self) -> bool:
        """Whether it has had a name, and has none now."""
        return self.sharing is not None and bool(self.sharing.name) and not self.sharing.names

    @property
    def held_bytes(self) -> int:
        """What its copies take together."""
        return self.spec.nbytes * len(self.buffers)

    @property
    def target(self) -> Storage:
        """The storage that a write to this one is meant for."""
        return self

    def fail_write(self, failure: Failure) -> None:
        """Mark it as the target of a write that failed, unless an earlier failure has."""
        self.mark(self.failure or failure)

    def add_buffer(self, device: Device, buffer: NDArray) -> None:
        """Take a buffer that is already charged, as the copy on `device`."""
        self.buffers = self.buffers | {device: buffer}

    def check_target(self) -> None:
        """Raise if not even a write of all of it may go ahead."""

    def check(self) -> None:
        """Raise the stored failure, if there is one."""
        if self.failure is not None:
            raise StoredError(self.failure)

    def pin_on(self, device: Device) -> Pin | None:
        """The pin on that device's buffer, if a download is reading it."""
        return next((pin for pin in self.pins if pin.device is device), None)

    def discard(self, device: Device) -> None:
        """Give up one buffer. If it is pinned, it and its charge pass to the pin."""
        del self.buffers[device]
        self.current &= ~device.bit
        pin = self.pin_on(device)
        if pin is None:
            self.account.refund(device, self.spec.nbytes)
        else:
            pin.detach()

    def give_up_buffer(self) -> None:
        """Leave the one buffer, and its charge, to a caller that has taken it."""
        self.buffers.clear()
        self.current, self.home = 0, None

    def drop(self) -> None:
        """Give up one reference."""
        self.refs -= 1
        if not self.refs:
            for device in self.buffers:
                self.account.refund(device, self.spec.nbytes)
            self.buffers, self.current, self.home = _NO_BUFFERS, 0, None


class FailedView(Storage):
    """Stands in for the storage of a view that could not be made.

    The program believes that writes to it reach the viewed storage. So each of them fails, and
    marks that storage, as a write that failed there would.
    """

    __slots__ = ("_cause", "_viewed")

    def __init__(self, spec: Tensor, account: Account, viewed: Storage, cause: Failure) -> None:
        super().__init__(spec, account)
        self._viewed, self._cause = viewed.target, cause
        self.mark(cause)

    @property
    def target(self) -> Storage:
        """The viewed storage."""
        return self._viewed

    def fail_write(self, failure: Failure) -> None:
        """Mark the viewed storage too."""
        super().fail_write(failure)
        self._viewed.fail_write(failure)

    def check_target(self) -> None:
        """Raise the view's failure, even if its mark has been cleared."""
        raise StoredError(self._cause)


class Handle:
    """A tensor: a layout of a storage, on the device where its ops run.

    It holds a reference to the storage, so its owner calls `storage.drop()` exactly once.
    """

    __slots__ = ("offset", "spec", "stamp", "storage")
    stamp: int
    """Set by its owner: a name's version, or the site at which a session's client made it.

    They share a slot because a fifth would take 16 bytes more, for millions of handles.
    """

    def __init__(self, storage: Storage, spec: Tensor, offset: int | None = None) -> None:
        """An `offset` of None says that the tensor is the buffer as it was allocated."""
        self.storage = storage
        self.spec = spec
        self.offset = offset
        storage.refs += 1

    def another(self) -> Handle:
        """The same tensor, for another owner."""
        return Handle(self.storage, self.spec, self.offset)

    def array(self, buffer: NDArray | None = None) -> NDArray:
        """The tensor's elements in `buffer`, by default the copy on its own device."""
        device = self.spec.device
        if buffer is None:
            buffer = self.storage.buffers[device]
        return buffer if self.offset is None else device.view(buffer, self.spec, self.offset)


class Pin:
    """Keeps a buffer unchanged for downloads and saves.

    A writer leaves the buffer to them and takes a new one, or waits if there is no room for that.
    """

    def __init__(self, storage: Storage, device: Device) -> None:
        self.device = device
        self.readers: set[Snapshot] = set()
        self.on_detach: Callable[[], None] | None = None
        self._account, self._size = storage.account, storage.spec.nbytes
        self._storage: Storage | None = storage
        storage.pins += (self,)
        storage.refs += 1
        storage.settle()

    def detach(self) -> None:
        """Let go of the storage."""
        storage, self._storage = self._storage, None
        if storage is not None:
            storage.pins = tuple(pin for pin in storage.pins if pin is not self)
            storage.settle()
            storage.drop()
            if self.on_detach is not None:
                self.on_detach()

    def drop(self, reader: Snapshot) -> None:
        """Have one reader less."""
        self.readers.remove(reader)
        if not self.readers:
            if self._storage is None:
                self._account.refund(self.device, self._size)
            self.detach()


class Progress:
    """Whether a client is getting on with fetching snapshots, so that a writer may wait for it."""

    PATIENCE_SECONDS = 30.0

    def __init__(self) -> None:
        self.note()

    def note(self) -> None:
        """A snapshot has been taken, or a chunk sent."""
        self._last = time.monotonic()

    @property
    def has_stalled(self) -> bool:
        """Whether that was long ago."""
        return time.monotonic() > self._last + self.PATIENCE_SECONDS


class Snapshot:
    """A tensor's value at one moment, which costs no memory unless the tensor is then written."""

    def __init__(self, pin: Pin, spec: Tensor, array: NDArray) -> None:
        self.pin, self.spec, self.array = pin, spec, array
        self.progress: Progress | None = None
        """None if the server itself reads it, which never stalls."""
        self.delivered = False
        """Set once it has been downloaded whole. It is then kept only for a second try."""
        pin.readers.add(self)

    def another(self) -> Snapshot:
        """The same value, for another owner."""
        return Snapshot(self.pin, self.spec, self.array)

    def drop(self) -> None:
        """Give it up, unless that has been done."""
        if self.array is not None:
            self.array = None
            self.pin.drop(self)
