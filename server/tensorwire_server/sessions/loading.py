"""Tensors to and from files. The caller holds the server's lock; the disk is used outside it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import numpy as np

from tensorwire_api import errors, limits
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.files import formats
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.sessions.names import Identity


def load(engine: Engine, identity: Identity, path: str, device: Device) -> dict[str, Handle]:
    """Every array of a file, by name, all charged for before the first is read."""
    account, outside = identity.account, engine.lock.outside
    with _naming("load", path), ExitStack() as stack, formats.reading(path):
        file = outside(identity.folders.find, path)
        entries = outside(formats.entries, file, formats.suffix_of(path), stack)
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
    specs = [engine.intern(each.spec, device) for each in entries]
    return {
        entry.name: Handle(Storage(spec, account, buffer), spec)
        for entry, spec, buffer in zip(entries, specs, buffers, strict=True)
    }


def _read(entry: formats.Member, device: Device) -> NDArray:
    host = np.require(entry.read(), entry.spec.dtype, ["C", "W", "A"])
    if host.shape != entry.spec.shape:
        raise ValueError("it changed while it was read")
    if host.dtype.kind == "b":  # any byte but 0 is true, and is kept as 1
        np.not_equal(host.view(np.uint8), 0, out=host)
    return device.bind(device.xp.asarray)(host)


def save(
    engine: Engine, identity: Identity, path: str, tensors: Mapping[str, Handle], replace: bool
) -> None:
    """Write tensors, as they are now, to a file that appears whole or not at all."""
    with _naming("save", path), ExitStack() as stack:
        suffix = formats.suffix_of(path)
        limits.FILE_ARRAYS.check(len(tensors))
        formats.require_storable(suffix, {name: each.spec for name, each in tensors.items()})
        snapshots = {}
        for name, handle in tensors.items():
            snapshot = snapshots[name] = engine.copies.snapshot(handle)
            stack.callback(snapshot.drop)
            if not handle.spec.contiguous:  # it is packed for writing
                identity.account.charge(handle.spec.device, handle.spec.nbytes)
                stack.callback(identity.account.refund, handle.spec.device, handle.spec.nbytes)

        def write() -> None:
            with identity.folders.creating(path, replace=replace) as draft:
                hosts = {name: s.spec.device.fetch(s.array) for name, s in snapshots.items()}
                formats.write(draft, suffix, hosts)

        engine.lock.outside(write)


@contextmanager
def _naming(op: str, path: str) -> Iterator[None]:
    try:
        yield
    except errors.Error as error:
        raise errors.in_op(error, op) from None
    except OSError as error:
        raise errors.PreconditionError(
            "{op}: the server's disk refused '{path}': {cause}",
            op=op,
            path=path,
            cause=error.strerror or type(error).__name__,
        ) from None
