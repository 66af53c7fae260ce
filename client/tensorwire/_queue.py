"""A session's queue of records, and the batcher that cuts it up. There is no I/O here.

Any thread, and any finalizer, appends to `Queue.records` with no lock: one append is atomic, so
the order of the deque is the program order, and Ctrl-C cannot leave half a record. One thread at a
time takes records out, through `Queue.cut`.
"""

from __future__ import annotations

from collections import deque
from queue import SimpleQueue
from typing import Any, NamedTuple

from tensorwire._pending import Pending
from tensorwire_api import limits
from tensorwire_api.limits import MIB
from tensorwire_api.templates import CONSTANT
from tensorwire_api.v1 import session_pb2 as pb

SEND_AT = 1024
"""Ops after which a batch goes out without waiting for the program to pause.

A message costs as much as a hundred small ops. And a client that keeps running beside a server on
its own machine takes a core from BLAS, whose other threads then wait for it.
"""

_BATCH_OPS, _BATCH_WORDS, _BATCH_BYTES = 2048, 65_536, 2 * MIB

#: A serialized template, then the words that follow its id. The other records are an int, which
#: is a free; a `Constant`; a `Request`; and `NAMED_WRITE`.
OpRecord = list[Any]


class Constant(NamedTuple):
    """Creates a tensor from inline bytes."""

    site: int
    id: int
    contents: pb.Contents
    size: int


class Request(NamedTuple):
    """Ends a batch with a question."""

    fields: dict[str, Any]
    """One field of `Batch.request`, or none to ask only that the batch be applied."""
    reply: Pending[pb.Reply]
    after: OpRecord | None = None
    """An op that must be the batch's last, whatever other threads append."""


NAMED_WRITE = object()
"""Follows an op that wrote to a named tensor, and so must reach the server before an exit."""


class Cut(NamedTuple):
    """A batch, ready to send as often as need be."""

    sequence: int
    message: bytes
    reply: Pending[pb.Reply] | None
    has_work: bool
    writes_names: bool


class Queue:
    """What a session has yet to send."""

    def __init__(self) -> None:
        self.records: deque[Any] = deque()
        self.ops = 0
        self.due = 0
        """The count of ops at which the sender wants to hear; 0 while it sleeps."""
        self.urgent = False
        """Whether to send now, instead of waiting a moment for more."""
        self.bell: SimpleQueue[None] = SimpleQueue()  # whose `put` is safe in a finalizer
        self.bytes_in = self.bytes_out = 0
        self._sequence = 0
        self._template_ids: dict[bytes, int] = {}
        self._template_bytes = 0

    def wake(self, *, urgent: bool) -> None:
        """Tell the sender that there are records."""
        self.due = self.ops + SEND_AT
        if urgent:
            self.urgent = True
        self.bell.put(None)

    def free(self, id_: int) -> None:
        """Free a tensor, after all that is queued."""
        self.records.append(-id_)
        if not self.due:
            self.wake(urgent=False)

    def cut(self, acknowledged: int) -> Cut:
        """Take the next batch out of the queue."""
        self._sequence += 1
        message = pb.SessionRequest()
        batch = message.batch
        batch.sequence, batch.acknowledged = self._sequence, acknowledged
        records, known = self.records, self._template_ids
        words: list[int] = []
        ops, bytes_before = 0, self.bytes_out
        request, writes_names = None, False
        while records and request is None and ops < _BATCH_OPS and len(words) < _BATCH_WORDS:
            record = records.popleft()
            kind = type(record)
            if kind is int:
                words.append(record)
                continue
            if kind is list:
                op = record
            elif kind is Request:
                request, op = record, record.after
            elif kind is Constant:
                words += CONSTANT, record.site, record.id
                batch.constants.append(record.contents)
                self.bytes_out += record.size
                ops += 1
                if self.bytes_out - bytes_before >= _BATCH_BYTES:
                    break
                continue
            else:
                writes_names = True
                continue
            if op is not None:
                id_ = known.get(op[0]) or self._define(op[0], batch, may_forget=not ops)
                if id_ is None:
                    records.appendleft(record)
                    request = None
                    break
                op[0] = id_
                words += op
                ops += 1
        batch.code.extend(words)
        if request is not None:
            batch.MergeFrom(pb.Batch(**request.fields))
        reply = request and request.reply
        return Cut(self._sequence, message.SerializeToString(), reply, ops > 0, writes_names)

    def _define(self, template: bytes, batch: pb.Batch, *, may_forget: bool) -> int | None:
        """A new template's id; None if the table is full and this batch still depends on it."""
        known, size = self._template_ids, len(template) + 8
        full = len(known) >= limits.TEMPLATES.value
        if full or self._template_bytes + size > limits.TEMPLATE_BYTES.value:
            if not may_forget:
                return None
            known.clear()
            self._template_bytes = 0
            batch.forget_templates = True
        self._template_bytes += size
        id_ = known[template] = len(known) + 1
        batch.templates.add(id=id_).MergeFromString(template)
        return id_
