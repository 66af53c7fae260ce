"""Borrowing the session's ring of shared memory from a server on this machine.

The server's word is not enough to open a file: in another container, or beyond a forwarded socket,
its process number means some other process. Only a sealed file with the ring's random name will do.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_api.wire.ring import End


class SharedMemory:
    """One channel's mapping of the ring. Only transfers' own threads use it."""

    def __init__(self, *, local: bool) -> None:
        self._possible = local and sys.platform == "linux"
        self._mapped: dict[str, NDArray[np.uint8]] = {}
        # Held until a transfer's thread has let go of the slots, however early its caller left.
        self._in_use = threading.Lock()

    @contextlib.contextmanager
    def transfer(self, start: Callable[..., Any], header: pb.SharedRequest) -> Iterator[End | None]:
        """This end of a transfer through the ring, or None if it must go through gRPC.

        Leaving the block waits for the server's verdict, without which no byte can be trusted.
        """
        if not self._possible or not self._in_use.acquire(blocking=False):
            yield None
            return
        outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        with contextlib.ExitStack() as stack:
            stack.callback(self._in_use.release)
            stack.callback(outgoing.put, None)
            outgoing.put(header.SerializeToString())
            call = start("stream_stream", "SharedTransfer")(iter(outgoing.get, None))
            stack.callback(call.cancel)
            replies = map(pb.SharedResponse.FromString, call)
            slots = self._slots(replies)
            if slots is None:
                stack.close()
                yield None
                return

            def tell(size: int) -> None:
                outgoing.put(pb.SharedRequest(slot=size).SerializeToString())

            yield End(slots, tell, (reply.slot for reply in replies))
            outgoing.put(None)
            for _ in replies:
                pass

    def close(self) -> None:
        """Unmap the ring, as soon as no transfer uses it."""
        self._possible, self._mapped = False, {}

    def _slots(self, replies: Iterator[pb.SharedResponse]) -> NDArray[np.uint8] | None:
        try:
            offer = next(replies, None)
            if offer is None:
                return None
            slots = self._mapped.get(offer.ring.name)
            if slots is None:
                slots = _map(offer.ring)
                self._mapped = {offer.ring.name: slots}
            return slots
        except grpc.RpcError as failed:
            if failed.code() != grpc.StatusCode.UNIMPLEMENTED:
                raise
        except (AttributeError, OSError, ValueError):  # another user's, or in another container
            pass
        self.close()
        return None


def _map(ring: pb.Ring) -> NDArray[np.uint8]:
    import fcntl  # which not every system has

    with contextlib.ExitStack() as stack:
        # O_PATH holds on to the file without opening it, so what is checked is what is opened.
        held = os.open(f"/proc/{ring.process}/fd/{ring.file}", os.O_PATH)
        stack.callback(os.close, held)
        path, expected = f"/proc/self/fd/{held}", f"/memfd:{ring.name} (deleted)"
        if not ring.name.startswith("tensorwire-") or os.readlink(path) != expected:
            raise ValueError("this is not the ring")
        file = os.open(path, os.O_RDWR)
        stack.callback(os.close, file)
        if not fcntl.fcntl(file, fcntl.F_GET_SEALS) & fcntl.F_SEAL_SHRINK:
            raise ValueError("the ring could shrink")
        memory = mmap.mmap(file, ring.slots * ring.slot_bytes)
    return np.frombuffer(memory, np.uint8).reshape(ring.slots, ring.slot_bytes)
