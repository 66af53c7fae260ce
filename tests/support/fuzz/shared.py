"""Inputs for SharedTransfer, with the server's ring mapped as a client maps it."""

import contextlib
import itertools
import queue
from functools import partial

import numpy as np

from support.fuzz import messages
from support.fuzz.batches import Program, Stream
from support.fuzz.operands import Family
from support.fuzz.target import HANG_SECONDS, serialized
from tensorwire._session.transport.shared import _map
from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_server.service.rings import SLOT_BYTES, SLOTS

_SIZES = [0, 1, 7, SLOT_BYTES, SLOT_BYTES + 1, 2**32 - 1]
_BYTES = np.random.default_rng(0).integers(256, size=(SLOTS, 4096), dtype=np.uint8)


def shared_transfers(target, rng):
    """Transfers through the ring, with the header or the slots' sizes often wrong."""
    while True:
        with contextlib.closing(Stream(target)) as stream:
            program, planned = Program(rng, itertools.count(1)), []
            for kind in rng.choices(["upload", "download"], k=12):
                operand = Family(rng).operand()
                if kind == "upload" and rng.random() < 0.85:
                    operand = operand._replace(layout="uninitialized")
                planned.append((kind, operand, program.tensor(operand)))
            with contextlib.suppress(errors.Error):
                stream.send(stream.request(program.end(frees=0)))
            for kind, operand, id_ in planned + rng.sample(planned, 2):
                sent = [pb.SharedRequest(**{kind: {"session": stream.id, "id": id_}})]
                sent += [pb.SharedRequest(slot=size) for size in _sizes(rng, operand)]
                if rng.random() < 0.1:
                    sent.insert(rng.randint(0, len(sent)), rng.choice(sent))
                if rng.random() < 0.3:
                    at = rng.randrange(len(sent))
                    sent[at] = messages.damaged(rng, sent[at])
                sent, cancel = list(map(serialized, sent)), rng.random() < 0.05
                yield f"{kind} of {operand}: {sent}", partial(_transfer, target, sent, cancel)


def _sizes(rng, operand):
    size = min(operand.spec().nbytes, 5 * SLOT_BYTES)
    cuts = {*range(0, size, SLOT_BYTES), size}
    cuts.update(rng.randint(0, size) for _ in range(rng.randrange(6)))
    sizes = [stop - start for start, stop in itertools.pairwise(sorted(cuts))]
    if rng.random() < 0.25:
        at = rng.randint(0, len(sizes))
        sizes[at : at + rng.choice([0, 1, 9])] = rng.sample(_SIZES, rng.randrange(2))
    return sizes


def _transfer(target, sent, cancel):
    """Never waits for a slot, so that no input can leave both ends waiting."""
    outgoing = queue.SimpleQueue()
    outgoing.put(sent[0])
    call = target.open("SharedTransfer", iter(outgoing.get, None))
    replies = map(pb.SharedResponse.FromString, call)
    try:
        if (offer := next(replies, None)) is None:
            return
        header, slots = pb.SharedRequest.FromString(sent[0]), _map(offer.ring)
        kind = header.WhichOneof("kind")
        if kind == "upload":
            slots[:, : _BYTES.shape[1]] = _BYTES
        for message in sent[1:]:
            outgoing.put(message)
        if cancel:
            call.cancel()
            return
    finally:
        outgoing.put(None)
    sizes = [reply.slot for reply in replies]
    if kind == "upload" or len(sizes) <= SLOTS:  # a longer download has overwritten its start
        moved = b"".join(slots[turn % SLOTS, :size] for turn, size in enumerate(sizes))
        request = pb.DownloadRequest(session_tensor=getattr(header, kind))
        first, *held = target.server.stub.Download(request, timeout=HANG_SECONDS)
        if kind == "upload" and first.tensor.dtype == "bool":  # any byte but 0 is kept as 1
            moved = (np.frombuffer(moved, np.uint8) != 0).tobytes()
        assert moved == b"".join(each.data for each in held), "the ring and the tensor differ"
    target.reached[f"{kind}s"] += bool(sizes)
