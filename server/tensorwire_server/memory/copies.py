"""Keeping a storage's device copies coherent, and moving data between devices.

The caller holds a claim on the storage. The mask changes only after a copy or a write has
succeeded, so a failure at any point leaves the storage as it was.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from tensorwire_api import errors
from tensorwire_api.limits import KIB, MIB
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import as_bytes, blocks
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle, Pin, Snapshot, Storage

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_COPIES = 64
_STAGING_BYTES = 16 * MIB
_LOOK_SECONDS = 0.1
_BRIEF_BYTES = 256 * KIB  # copying this much takes less time than a new turn can


class Copies:
    """The rules for reading, writing and releasing device copies."""

    def __init__(self, lock: FairLock, *, host_staging: bool) -> None:
        self._lock = lock
        self._host_staging = host_staging

    @contextmanager
    def allocating(self, account: Account, device: Device, spec: Tensor) -> Iterator[NDArray]:
        """A new buffer to fill, whose charge is given back if the block fails."""
        account.charge(device, spec.nbytes)
        try:
            yield device.empty(spec)
        except BaseException:
            account.refund(device, spec.nbytes)
            raise

    def make_current(self, storage: Storage, device: Device) -> None:
        """Read access: add `device` to the mask, copying in if its copy is stale."""
        if storage.current & device.bit:
            return
        sources = [each for each in storage.buffers if storage.current & each.bit]
        if not sources:
            raise errors.UninitializedMemoryError(
                "the tensor of shape {shape} is uninitialized; overwrite all of it first",
                shape=storage.spec.shape,
            )
        source = self.route(sources, device)
        with self._filling(storage, device) as buffer:
            self.transfer(source, storage.buffers[source], device, buffer)
        storage.current |= device.bit

    @contextmanager
    def writing(self, storage: Storage, device: Device, *, whole: bool) -> Iterator[NDArray]:
        """Write access: the buffer to write. Afterwards it is the only current one."""
        storage.check_target()
        if not whole:
            storage.check()
            self.make_current(storage, device)
        with self._filling(storage, device) as buffer:
            if not whole and buffer is not storage.buffers[device]:
                self.transfer(device, storage.buffers[device], device, buffer)
            yield buffer
        storage.current = device.bit
        if whole:
            storage.failure = None

    def release(self, storage: Storage, device: Device, *, discard: bool) -> None:
        """Drop the copy on `device`."""
        if device not in storage.buffers:
            raise errors.CopyNotFoundError(
                "there is no copy on {device}; copies are on: {copies}",
                device=device,
                copies=", ".join(map(str, storage.buffers)) or "no device",
            )
        if storage.current == device.bit and not discard:
            raise errors.PreconditionError(
                "{device} holds the last current copy; sync elsewhere first, or set discard",
                device=device,
            )
        storage.discard(device)

    def snapshot(self, handle: Handle) -> Snapshot:
        """The tensor's value as it is now. This takes its own claim."""
        return self.snapshots([handle])[0]

    def snapshots(self, handles: Sequence[Handle]) -> list[Snapshot]:
        """The same for several tensors, all at one moment."""
        with Claim(self._lock, handles):
            for handle in self._lock.paced(handles):
                handle.storage.check()
                self.make_current(handle.storage, handle.spec.device)
            return [*map(_pinned, self._lock.paced(handles))]

    def read(self, handle: Handle) -> bytes:
        """The bytes of a small tensor, in C order. This takes its own claim."""
        device: Device = handle.spec.device
        if device.kind == "cpu" and handle.storage.home is device:
            return bytes(handle.array().tobytes())
        snapshot = self.snapshot(handle)
        try:
            return self._lock.outside(lambda: device.fetch(snapshot.array).tobytes())
        finally:
            snapshot.drop()

    def route(self, sources: list[Device], target: Device) -> Device:
        """The best of these devices to copy from: a direct route before a staged one."""
        direct = [source for source in sources if source.reaches(target)]
        if not direct and not self._host_staging:
            raise errors.NoSyncRouteError(
                "there is no direct route from {source} to {target}, and host staging is off",
                source=", ".join(map(str, sources)),
                target=target,
            )
        return min(direct or sources, key=lambda source: source.kind != target.kind)

    def transfer(self, source: Device, array: NDArray, target: Device, buffer: NDArray) -> None:
        """Fill a buffer on `target` from any array of the same shape on `source`."""
        try:
            self.briefly(array.nbytes, _copy, source, array, target, buffer)
        except MemoryError:
            raise
        except Exception as exception:
            cause = source.explain(exception) or target.explain(exception)
            if isinstance(cause, errors.DeviceLostError):
                raise cause from exception
            log.exception("copying from %s to %s failed", source, target)
            raise errors.SyncError(
                "copying from {source} to {target} failed: {cause}",
                source=source,
                target=target,
                cause=cause or type(exception).__name__,
            ) from exception

    def briefly(self, size: int, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that moves `size` bytes: outside the lock, unless they are few."""
        if size <= _BRIEF_BYTES:
            return function(*arguments)
        return self._lock.outside(function, *arguments)

    @contextmanager
    def _filling(self, storage: Storage, device: Device) -> Iterator[NDArray]:
        """A buffer on `device` that may be changed: the storage's own, or a new one if need be."""
        if (pin := storage.pin_on(device)) is not None:
            self._wait_for_room(storage, pin)
        if device in storage.buffers and storage.pin_on(device) is None:
            yield storage.buffers[device]
            return
        if device not in storage.buffers and len(storage.buffers) >= MAX_COPIES:
            raise errors.CopyLimitError(
                "a storage has at most {limit} copies; release one to make room for {device}",
                limit=MAX_COPIES,
                device=device,
            )
        with self.allocating(storage.account, device, storage.spec) as buffer:
            yield buffer
        if device in storage.buffers:
            storage.discard(device)
        storage.add_buffer(device, buffer)

    def _wait_for_room(self, storage: Storage, pin: Pin) -> None:
        """Wait until the pin has gone or a second buffer fits, unless its readers stand still."""

        def ready() -> bool:
            if storage.account.has_room(pin.device, storage.spec.nbytes):
                return True
            for reader in [each for each in pin.readers if each.delivered]:
                reader.drop()
            return not pin.readers or any(
                x.progress and x.progress.has_stalled for x in pin.readers
            )

        pin.on_detach = self._lock.notify
        self._lock.wait_until(ready, every=_LOOK_SECONDS)


def _pinned(handle: Handle) -> Snapshot:
    storage, device, array = handle.storage, handle.spec.device, handle.array()
    return Snapshot(storage.pin_on(device) or Pin(storage, device), handle.spec, array)


def _copy(source: Device, array: NDArray, target: Device, buffer: NDArray) -> None:
    if target.pull(buffer, source, array):
        return
    offset = 0
    for block in blocks(array.shape, array.itemsize, _STAGING_BYTES):
        data = as_bytes(source.fetch(array[block]))
        target.store(buffer, offset, data)
        offset += len(data)
