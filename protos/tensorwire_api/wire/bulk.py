"""The messages of a bulk transfer, framed with one copy of the data.

Field 1 of both `UploadRequest` and `DownloadResponse` is the data. Writing that one field by
hand saves protobuf's two copies of each chunk, and gives the bytes that protobuf would.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from tensorwire_api.errors import IncompleteTransferError, InvalidValueError
from tensorwire_api.limits import MIB

_DATA_TAG = b"\x0a"

M = TypeVar("M", bound=Message)


@functools.cache
def reuse_freed_chunks() -> None:
    """Have glibc keep the memory of freed chunks for the next ones, and not fault it in afresh.

    It keeps up to twice the largest block that it has seen freed, so one untouched block does it,
    as any NumPy temporary of that size would. Unlike `mallopt`, this overrides nobody's settings.
    A download of 256 MiB otherwise takes 40,000 page faults.
    """
    np.empty(16 * MIB, np.uint8)


def frame(data: memoryview) -> bytes:
    """A serialized message that holds only `data`."""
    return b"".join((_header(len(data)), data))


def unframe(serialized: bytes, kind: type[M]) -> M | memoryview:
    """The data of a message, with no copy; or the parsed message, if it holds something else."""
    for start in range(2, 6):
        if len(serialized) >= start and serialized[:start] == _header(len(serialized) - start):
            return memoryview(serialized)[start:]
    message: Any = kind.FromString(serialized)
    parsed: M | memoryview = memoryview(message.data) if message.HasField("data") else message
    return parsed


def _header(length: int) -> bytes:
    header = bytearray(_DATA_TAG)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return bytes(header)


def placed(chunks: Iterator[Message | memoryview], size: int) -> Iterator[tuple[int, memoryview]]:
    """Each chunk with its offset, checking that together they are exactly `size` bytes."""
    offset = 0
    for chunk in chunks:
        if not isinstance(chunk, memoryview):
            raise InvalidValueError("only the first message of a transfer may be a header")
        if offset + len(chunk) > size:
            raise InvalidValueError("the transfer is over the {size} bytes declared", size=size)
        yield offset, chunk
        offset += len(chunk)
    if offset < size:
        raise IncompleteTransferError(
            "the transfer ended after {received} of {size} bytes", received=offset, size=size
        )
