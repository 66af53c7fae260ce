"""Bulk data in chunks: cutting an array in C order, and framing bytes with one copy.

Field 1 of both `UploadRequest` and `DownloadResponse` is the data. Writing that one field by
hand saves protobuf's two copies of each chunk, and gives the bytes that protobuf would.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import EllipsisType
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from tensorwire_api.errors import IncompleteTransferError, InvalidValueError
from tensorwire_api.limits import MIB
from tensorwire_api.spec import Ints

CHUNK_BYTES = MIB
_DATA_TAG = b"\x0a"

M = TypeVar("M", bound=Message)


def blocks(
    shape: Ints, itemsize: int, limit: int = CHUNK_BYTES
) -> Iterator[tuple[int | slice | EllipsisType, ...]]:
    """Indices that cut an array into views of at most `limit` bytes, in C order."""
    if math.prod(shape) * itemsize <= limit:
        if math.prod(shape):
            yield (...,)
        return
    row = math.prod(shape[1:]) * itemsize
    if row <= limit:
        yield from ((slice(i, i + limit // row),) for i in range(0, shape[0], limit // row))
    else:
        for i in range(shape[0]):
            yield from ((i, *rest) for rest in blocks(shape[1:], itemsize, limit))


def as_bytes(array: NDArray[Any]) -> memoryview:
    """The bytes of a C-contiguous array of any dtype and shape, with no copy."""
    return array.reshape(-1).view(np.uint8).data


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
