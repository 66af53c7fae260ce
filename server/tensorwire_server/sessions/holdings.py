"""What a session's tensors hold, by storage. This walks a copy of them, so it needs no lock."""

from __future__ import annotations

import heapq
from collections.abc import Mapping

from tensorwire_api import dtypes
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.sessions.names import Names

LISTED = 2000
"""With the longest names and shapes, that many are still under 4 MiB."""


def report(tensors: Mapping[int, Handle], names: Names, most: int) -> pb.MemoryReport:
    """The largest storages that these tensors view. The tensors come oldest first."""
    oldest: dict[Storage, int] = {}
    for id_, handle in tensors.items():
        oldest.setdefault(handle.storage, id_)
    sizes = {storage: size for storage in oldest if (size := storage.held_bytes)}
    found = pb.MemoryReport(count=len(sizes), bytes=sum(sizes.values()))
    largest = heapq.nlargest(most, sizes, sizes.__getitem__)
    for storage, name in zip(largest, names.of(largest), strict=True):
        found.storages.add(
            bytes=sizes[storage],
            id=oldest[storage],
            site=getattr(tensors[oldest[storage]], "site", 0),
            dtype=dtypes.name(storage.spec.dtype),
            shape=storage.spec.shape,
            devices=[each.name for each in sorted(storage.buffers, key=lambda each: each.bit)],
            name=name,
            replaced=storage.is_replaced,
        )
    return found
