"""The file of a persisted function, whose format docs/functions.md describes.

It holds declared ops and tensors, and no native code. Nothing read from it is trusted: its graphs
are checked as a client's are, and each view must lie inside its storage. The caller holds the
server's lock, and the disk is used outside it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from google.protobuf.message import DecodeError

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.v1 import function_file_pb2 as pb
from tensorwire_api.v1 import session_pb2
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.backends.base import NDArray
from tensorwire_server.files import formats
from tensorwire_server.files.folders import Folders
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime import Engine
from tensorwire_server.serving.function import Published

FORMAT, VERSION = "tensorwire.function", 1
_DEFINITION = "definition"
DEFINITION_BYTES = limits.Limit("bytes of a persisted function's graphs", 256 * limits.MIB)


def digest(arrays: Iterable[NDArray]) -> str:
    """The checksum of the definition, and then of each storage in order."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(as_bytes(array))
    return total.hexdigest()


def _layout(spec: Tensor, **more: Any) -> session_pb2.Contents:
    return session_pb2.Contents(
        dtype=dtypes.name(spec.dtype), shape=spec.shape, device=spec.device.name, **more
    )


def _as_stored(spec: Tensor) -> Tensor:
    """Safetensors has no complex128, so those are pairs of float64."""
    return Tensor((spec.size, 2), dtypes.float64) if spec.dtype == dtypes.complex128 else spec


def write(engine: Engine, folders: Folders, function: Published, *, replace: bool) -> None:
    """Write a function, with its tensors as they are now, whole or not at all."""
    message = pb.FunctionFile(header=function.header)
    storages: dict[Storage, int] = {}
    views: dict[Any, int] = {}
    for variant in function.variants:
        stored = message.variants.add(seeds=variant.seeds)
        for part in engine.lock.paced(variant.defined.parts):
            stored.parts.add().MergeFromString(part)
        for x in engine.lock.paced(variant.closed_over):
            if (key := (x.storage, x.spec, x.offset)) not in views:
                views[key], storage = len(views), storages.setdefault(x.storage, len(storages))
                layout = _layout(x.spec, strides=x.spec.strides, readonly=x.spec.readonly)
                message.views.add(storage=storage, offset=x.offset or 0, layout=layout)
            stored.closed_over.append(views[key])
    limits.FILE_ARRAYS.check(len(storages) + 1)
    message.storages.extend(_layout(each.spec) for each in storages)
    with ExitStack() as stack:
        wholes = [Handle(each, each.spec) for each in storages]
        for each in wholes:
            stack.callback(each.storage.drop)
        for snapshot in (snapshots := engine.copies.snapshots(wholes)):
            stack.callback(snapshot.drop)

        def save() -> None:
            arrays = {_DEFINITION: np.frombuffer(message.SerializeToString(), np.uint8)}
            DEFINITION_BYTES.check(arrays[_DEFINITION].size)
            for number, each in enumerate(snapshots):
                host, spec = each.spec.device.fetch(each.array), _as_stored(each.spec)
                arrays[f"storage.{number}"] = np.ndarray(spec.shape, spec.dtype, as_bytes(host))
            metadata = {
                "format": FORMAT,
                "version": str(VERSION),
                "sha256": digest(arrays.values()),
            }
            size = sum(each.nbytes for each in arrays.values())
            with folders.creating_function(function.signature.name, size, replace=replace) as draft:
                formats.write(draft, ".safetensors", arrays, metadata)

        engine.lock.outside(save)


def _damaged(cause: str) -> errors.Error:
    return errors.InvalidValueError("the file has been cut or changed: {cause}", cause=cause)


def open_file(path: Path, stack: ExitStack) -> tuple[pb.FunctionFile, Sequence[formats.Member]]:
    """A file's definition, and its storages, once all has been checked against its checksum.

    This needs no lock, and holds one array at a time.
    """
    with formats.reading(path.name):
        members = {each.name: each for each in formats.entries(path, ".safetensors", None, stack)}
        with safetensors.safe_open(path, "np") as opened:
            metadata = opened.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise errors.InvalidValueError("it is not the file of a function")
        if metadata.get("version") != str(VERSION):
            raise errors.PreconditionError(
                "its format has version {version}, and this server reads {newest}; upgrade it",
                version=metadata.get("version"),
                newest=VERSION,
            )
        names = [_DEFINITION, *(f"storage.{number}" for number in range(len(members) - 1))]
        if {*names} != members.keys():
            raise _damaged("its arrays have other names")
        DEFINITION_BYTES.check(members[_DEFINITION].spec.nbytes)
        if digest(members[name].read() for name in names) != metadata.get("sha256"):
            raise _damaged("its checksum does not match")
        try:
            message = pb.FunctionFile.FromString(members[_DEFINITION].read().tobytes())
        except DecodeError:
            raise _damaged("its definition cannot be parsed") from None
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size or len(message.storages) != len(names) - 1:
        raise _damaged("its definition has more than this version of the format")
    return message, [members[name] for name in names[1:]]


def require_holds(member: formats.Member, spec: Tensor) -> None:
    """Check that an array of the file is the storage that the definition describes."""
    stored = _as_stored(spec)
    if (member.spec.shape, member.spec.dtype) != (stored.shape, stored.dtype):
        raise _damaged("an array has another shape or dtype")


def view_of(storage: Storage, spec: Tensor, offset: int) -> Handle:
    """A tensor that the file describes, if it lies inside its storage."""
    spans = [(length - 1) * step for length, step in zip(spec.shape, spec.strides, strict=True)]
    low = offset + sum(min(each, 0) for each in spans)
    high = offset + sum(max(each, 0) for each in spans) + spec.dtype.itemsize
    if spec.size and (low < 0 or high > storage.spec.nbytes or offset % spec.dtype.itemsize):
        raise _damaged("a view lies outside its storage")
    return Handle(storage, spec, offset if spec.size else 0)
