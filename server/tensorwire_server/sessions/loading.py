"""Tensors to and from files. The caller holds the server's lock; the disk is used outside it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

import numpy as np

from tensorwire_api import limits
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.files import formats
from tensorwire_server.files.folders import naming
from tensorwire_server.memory.fair_lock import MANY
from tensorwire_server.memory.storage import Handle, Snapshot, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.sessions.identity import Identity


def load(
    engine: Engine, identity: Identity, path: str, keys: Sequence[str] | None, device: Device
) -> dict[str, Handle]:
    """The arrays of a file, or those with these keys, all charged for before the first is read."""
    account, outside = identity.account, engine.lock.outside
    with naming("load", path), ExitStack() as stack, formats.reading(path):
        file = outside(identity.folders.find, path)
        entries = outside(formats.entries, file, formats.suffix_of(path), keys, stack)
        limits.TENSORS.check(account.tensors + len(entries))
        limits.REPLY_BYTES.check(sum(len(each.name.encode()) for each in entries))
        size = sum(each.spec.nbytes for each in entries)
        scratch = max((each.spec.nbytes for each in entries if not each.packed), default=0)
        account.charge(device, size + scratch)
        try:
            buffers = outside(lambda: [_read(each, device) for each in entries])
            size = 0  # which the storages now hold
        finally:
            account.refund(device, size + scratch)
    handles = {}
    for entry, buffer in engine.lock.paced(zip(entries, buffers, strict=True)):
        spec = engine.intern(entry.spec, device)
        handles[entry.name] = Handle(Storage(spec, account, buffer), spec)
    return handles


def _read(entry: formats.Member, device: Device) -> NDArray:
    host = np.require(entry.read(), entry.spec.dtype, ["C", "W", "A"])
    if host.shape != entry.spec.shape:
        raise ValueError("it changed while it was read")
    if host.dtype.kind == "b":  # any byte but 0 is true, and is kept as 1
        np.not_equal(host.view(np.uint8), 0, out=host)
    if device.kind == "cpu":
        return host
    # CuPy's own upload would pin, and keep, a host buffer as large as the whole array.
    device.store(buffer := device.empty(entry.spec), 0, as_bytes(host))
    return buffer


def save(
    engine: Engine, identity: Identity, path: str, tensors: Mapping[str, Handle], replace: bool
) -> None:
    """Write tensors, as they are now, to a file that appears whole or not at all."""
    with naming("save", path), ExitStack() as stack:
        write(engine, identity, path, snapshots(engine, tensors, stack), replace)


def snapshots(
    engine: Engine, tensors: Mapping[str, Handle], stack: ExitStack
) -> dict[str, Snapshot]:
    """The tensors' values at one moment, which last until `stack` closes."""
    taken = dict(zip(tensors, engine.copies.snapshots([*tensors.values()]), strict=True))
    for snapshot in taken.values():
        stack.callback(snapshot.drop)
    return taken


def write(
    engine: Engine, identity: Identity, path: str, values: Mapping[str, Snapshot], replace: bool
) -> None:
    """The second half of `save`."""
    lock, account = engine.lock, identity.account
    with naming("save", path), ExitStack() as stack:
        suffix, specs = formats.suffix_of(path), {name: x.spec for name, x in values.items()}
        lock.outside_if(len(specs) > MANY, formats.require_storable, suffix, specs)
        for spec in lock.paced(specs.values()):
            if not spec.contiguous:  # it is packed for writing
                account.charge(spec.device, spec.nbytes)
                stack.callback(account.refund, spec.device, spec.nbytes)

        def write_file() -> None:
            size = sum(spec.nbytes for spec in specs.values())
            with identity.folders.creating(path, size, replace=replace) as draft:
                hosts = {name: s.spec.device.fetch(s.array) for name, s in values.items()}
                formats.write(draft, suffix, hosts)

        lock.outside(write_file)
