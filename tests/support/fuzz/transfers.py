"""Inputs for Upload and Download, of named tensors and of a session's."""

import contextlib
import itertools
from functools import partial

from support.fuzz import messages
from support.fuzz.batches import Program, Stream
from support.fuzz.operands import Family
from support.fuzz.target import serialized
from support.fuzz.unary import create
from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb


def transfers(target, rng):
    """Uploads and downloads, with the header, the sizes or the framing often wrong."""
    while True:
        with contextlib.closing(Stream(target)) as stream:
            program, operands = Program(rng, itertools.count(1)), {}
            for name in messages.NAMES:
                create(target, name, Family(rng).operand())
                for layout in {}, {"layout": "uninitialized"}:
                    operand = Family(rng).operand()._replace(**layout)
                    operands[program.tensor(operand)] = operand
            with contextlib.suppress(errors.Error):
                stream.send(stream.request(program.end(frees=0)))
            for _ in range(20):
                id_ = rng.choice(list(operands))
                place = {"session_tensor": {"session": stream.id, "id": id_}}
                if rng.random() < 0.35:
                    named = {"name": rng.choice(messages.NAMES)}
                    method, sent = "Download", [pb.DownloadRequest(**rng.choice([place, named]))]
                else:
                    method, sent = "Upload", _upload(rng, place, operands[id_])
                if rng.random() < 0.5:
                    at = rng.randrange(len(sent))
                    sent[at] = messages.damaged(rng, sent[at])
                shown = [serialized(each)[:100] for each in sent]
                yield f"{method} for {operands}: {shown}", partial(target.send, method, *sent)


def _upload(rng, place, operand):
    if rng.random() < 0.6:
        operand = Family(rng).operand()
        name = rng.choice(messages.NAMES)
        header = {"name": name, "dtype": operand.dtype, "shape": operand.shape, "replace": True}
        place = {"tensor": header}
    size = min(operand.spec().nbytes, 100_000) + rng.choice([0] * 6 + [-1, 1, 1000])
    data = rng.randbytes(max(size, 0))
    cuts = [0, *sorted(rng.randint(0, len(data)) for _ in range(rng.randrange(5))), len(data)]
    sent = [pb.UploadRequest(**place)]
    sent += [pb.UploadRequest(data=data[start:stop]) for start, stop in itertools.pairwise(cuts)]
    if rng.random() < 0.1:
        sent.insert(rng.randint(0, len(sent)), rng.choice(sent))
    return sent
