"""What a session's tensors hold, by storage. This walks a copy of them, so it needs no lock."""

from __future__ import annotations

import heapq

from tensorwire_api import dtypes
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.sessions.names import Names

LISTED = 2000
"""With the longest names and shapes, that many are still under 4 MiB."""


def report(ids: list[int], handles: list[Handle], names: Names, most: int) -> pb.MemoryReport:
    """The largest storages that these tensors view. The tensors come oldest first."""
    oldest: dict[Storage, int] = {}
    for place, handle in enumerate(handles):
        if handle.storage.held_bytes:
            oldest.setdefault(handle.storage, place)
    found = pb.MemoryReport(count=len(oldest), bytes=sum(each.held_bytes for each in oldest))
    largest = heapq.nlargest(most, oldest, lambda each: each.held_bytes)
    for storage, name in zip(largest, names.of(largest), strict=True):
        found.storages.add(
            bytes=storage.held_bytes,
            id=ids[oldest[storage]],
            site=getattr(handles[oldest[storage]], "stamp", 0),
            dtype=dtypes.name(storage.spec.dtype),
            shape=storage.spec.shape,
            devices=[each.name for each in sorted(storage.buffers, key=lambda each: each.bit)],
            name=name,
            replaced=storage.is_replaced,
        )
    return found
