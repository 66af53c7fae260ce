"""Which version of the session's stream two ends use, and refusing what an end does not know.

Protobuf skips a field that it does not know. A newer client's request would then be answered with
success, and a new kind of term would be read as None. So the server refuses such a batch whole.
"""

from __future__ import annotations

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from tensorwire_api import errors, limits
from tensorwire_api.v1 import session_pb2 as pb

OLDEST = NEWEST = 1
"""The versions that this code speaks, as a client and as a server."""
THREAD_SHIFT = 41
"""The bits of a site from this one up tell the client's threads apart."""


def agree(offered: int) -> int:
    """The version that a server answers with, to a client whose newest is `offered`."""
    if offered < OLDEST:
        raise errors.PreconditionError(
            "the client speaks protocol version {version}, and this server needs {needed}",
            version=offered,
            needed=OLDEST,
        )
    return min(offered, NEWEST)


def require_spoken(answered: int) -> None:
    """Check, in a client, the version that the server has chosen."""
    if answered < OLDEST:
        raise errors.PreconditionError(
            "the server is too old: it speaks protocol version {version}, and this client needs "
            "{needed}; upgrade the server",
            version=answered,
            needed=OLDEST,
        )
    if answered > NEWEST:
        raise errors.PreconditionError(
            "the server is too new: it speaks protocol version {version}, and this client's newest "
            "is {newest}; upgrade the client",
            version=answered,
            newest=NEWEST,
        )


def require_known(request: pb.SessionRequest) -> None:
    """Refuse a batch that has a field, at any depth, which this version lacks.

    This never walks the batch's code or copies its constants' bytes, which are nearly all of it.
    """
    batch = request.batch
    if UnknownFieldSet(request) or UnknownFieldSet(batch):
        raise _unknown(request if UnknownFieldSet(request) else batch)
    if kind := batch.WhichOneof("request"):
        _require_known_throughout(getattr(batch, kind))
    # Lists that pass these limits are refused later, and must not cost a long loop here.
    for template in batch.templates[: limits.TEMPLATES.value]:
        _require_known_throughout(template)
    for part in batch.functions[: limits.BATCH_OPS.value]:
        _require_known_throughout(part)
    for constant in batch.constants[: limits.BATCH_OPS.value]:
        if UnknownFieldSet(constant):
            raise _unknown(constant)


def _require_known_throughout(message: Message) -> None:
    """Protobuf's only search at every depth is the one that discards, so compare the sizes."""
    size = message.ByteSize()
    message.DiscardUnknownFields()
    if message.ByteSize() != size:
        raise _unknown(message)


def _unknown(message: Message) -> errors.Error:
    return errors.InvalidValueError(
        "a {part} holds a field that this server, of protocol version {version}, does not know; "
        "upgrade the server",
        part=message.DESCRIPTOR.name,
        version=NEWEST,
    )
