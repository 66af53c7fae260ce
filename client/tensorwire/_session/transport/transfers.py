"""Bulk uploads and downloads, which hold only a few chunks in memory beside the array.

Both can be tried again after a broken connection: an upload fills its tensor at most once, and a
download reads a snapshot. Both run in a thread of their own. They go through shared memory where
they can, and else through gRPC.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorwire._session.transport.channel import Channel
from tensorwire._session.transport.progress import Progress
from tensorwire_api import errors
from tensorwire_api.dtypes import DType
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.wire import bulk
from tensorwire_api.wire.chunks import as_bytes, blocks


def upload(
    channel: Channel,
    place: pb.SessionTensor,
    progress: Progress,
    array: NDArray[Any],
    dtype: DType,
) -> None:
    """Fill an uninitialized tensor from an array of any layout and byte order."""

    def chunks() -> Iterator[memoryview]:
        for block in blocks(array.shape, dtype.itemsize):
            if progress.unwanted:
                return  # and the server refuses the upload as incomplete
            yield (data := as_bytes(np.asarray(array[block], dtype, order="C")))
            progress.add(len(data))

    with (
        progress,
        channel.shared.transfer(channel.start, pb.SharedRequest(upload=place)) as ring,
    ):
        if ring is not None:
            ring.send(chunks())
        else:
            header = pb.UploadRequest(session_tensor=place).SerializeToString()
            messages = itertools.chain([header], map(bulk.frame, chunks()))
            channel.start("stream_unary", "Upload")(messages).result()


def download(
    channel: Channel, place: pb.SessionTensor, progress: Progress, array: NDArray[Any]
) -> None:
    """Fill a C-contiguous array from a snapshot."""
    target = np.asarray(as_bytes(array))

    def fill(chunks: Iterator[Any]) -> None:
        with progress:
            for offset, data in bulk.placed(chunks, len(target)):
                if progress.unwanted:
                    raise errors.IncompleteTransferError("the download was cancelled")
                target[offset : offset + len(data)] = np.asarray(data)  # without the GIL
                progress.add(len(data))

    with channel.shared.transfer(channel.start, pb.SharedRequest(download=place)) as ring:
        if ring is not None:
            fill(ring.receive())
            return
    bulk.reuse_freed_chunks()
    request = pb.DownloadRequest(session_tensor=place).SerializeToString()
    call = channel.start("unary_stream", "Download")(request)
    try:
        chunks = (bulk.unframe(message, pb.DownloadResponse) for message in call)
        next(chunks, None)  # the header, which the reply to the read has given already
        fill(chunks)
    finally:
        call.cancel()
