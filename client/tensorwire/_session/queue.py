"""A session's queue of records, and the batcher that cuts it up. There is no I/O here.

Any thread, and any finalizer, adds to `Queue.records` with no lock: one `append`, or one `extend`
by a list or a tuple, is atomic. So the order of the list is the program order, and Ctrl-C cannot
leave half a record. One thread at a time takes records out, through `Queue.cut`.

The list is flat, so that it can go to protobuf as it is. An op is a `TemplateId` and the words that
follow it, a free is a negative int, and every other record is one object.
"""

from __future__ import annotations

import itertools
from collections import deque
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeAlias, cast

from tensorwire._session.pending import Pending
from tensorwire._session.templates import TemplateId, TemplateTable
from tensorwire_api import limits
from tensorwire_api.caches import Cache
from tensorwire_api.limits import MIB
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire.templates import CONSTANT

SEND_AT = 1024
"""Ops after which a batch goes out without waiting for the program to pause.

A message costs as much as a hundred small ops. And a client that keeps running beside a server on
its own machine takes a core from BLAS, whose other threads then wait for it.
"""

_BATCH_OPS, _BATCH_WORDS, _BATCH_BYTES = 2048, 65_536, 2 * MIB
# An op has a template, a site, and an operand or a result, so these are never too many ops.
_PLAIN_WORDS = 3 * limits.BATCH_OPS.value

#: A `TemplateId`, then the words that follow it.
OpRecord = list[Any]


class _Definition(NamedTuple):
    template: TemplateId


class Constant(NamedTuple):
    """Creates a tensor from inline bytes."""

    site: int
    id: int
    contents: pb.Contents
    size: int


class Part(NamedTuple):
    """Defines a piece of a function."""

    message: pb.FunctionPart
    size: int


class Request(NamedTuple):
    """Ends a batch with a question."""

    fields: dict[str, Any]
    """One field of `Batch.request`, or none to ask only that the batch be applied.

    For `read`, a bare id will do, which is quicker.
    """
    reply: Pending[pb.Reply]
    after: OpRecord | None = None
    """An op that must be the batch's last, whatever other threads append."""
    asker: int | None = None
    """The tag of the thread that asks."""


NAMED_WRITE = object()
"""Follows an op that wrote to a named tensor, and so must reach the server before an exit."""


class Cut(NamedTuple):
    """A batch, ready to send as often as need be."""

    sequence: int
    message: bytes
    request: Request | None
    has_work: bool
    writes_names: bool


class _Sealed(list[Any]):
    """Records to which nothing more can be added."""

    def append(self, _: object) -> None:
        pass

    extend = append


#: How many items of the queue a batch has, its request, and `has_work` and `writes_names`.
_Taken: TypeAlias = tuple[int, Request | None, bool, bool]


class Queue:
    """What a session has yet to send."""

    def __init__(self) -> None:
        self.records: list[Any] = []
        self.free_later = self.records.append
        """Takes the negative of an id. It runs no Python, so the sender has to look for it."""
        self.ops = 0
        self.due = 0
        """The count of ops at which the sender wants to hear; 0 while it sleeps."""
        self.urgent = False
        """Whether to send now, instead of waiting a moment for more."""
        self.bell: SimpleQueue[None] = SimpleQueue()  # whose `put` is safe in a finalizer
        self.bytes_in = self.bytes_out = 0
        self._sequence = 0
        self._templates: Cache[bytes, TemplateId] = Cache(limits.TEMPLATE_BYTES.value)
        self._next_template = itertools.count().__next__
        self._table = TemplateTable()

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

    def end(self) -> list[Any]:
        """Take what is queued, and drop all that is added from now on."""
        records, self.records = self.records, cast(list[Any], deque(maxlen=0))
        self.free_later, self.due = self.records.append, 2**62
        return records

    def seal_after_named_writes(self) -> None:
        """Drop what follows the last of those, and all that is added from now on."""
        records = self.records.copy()
        ends = (end for end, each in enumerate(records, 1) if each is NAMED_WRITE)
        self.records = _Sealed(records[: max(ends, default=0)])

    def template(self, serialized: bytes, length: int) -> TemplateId:
        """The first word for records of that many words. A new one's definition is queued."""
        found = self._templates.get(serialized)
        if found is None:
            most = limits.TEMPLATES.value
            found = TemplateId(self._next_template() % most + 1)
            found.serialized, found.length = serialized, length
            self.records.append(_Definition(found))
            # With at least this weight, it has left the cache by the time its id comes round.
            share = limits.TEMPLATE_BYTES.value // most
            self._templates.add(serialized, found, max(len(serialized), share))
        return found

    def cut(self, acknowledged: int) -> Cut:
        """Take the next batch out of the queue, which is not empty."""
        self._sequence += 1
        message = pb.SessionRequest()
        batch = message.batch
        batch.sequence, batch.acknowledged = self._sequence, acknowledged
        count, request, has_work, writes_names = self._as_they_are(batch) or self._one_by_one(batch)
        del self.records[:count]
        if request is not None:
            if type(id_ := request.fields.get("read")) is int:
                batch.read.id = id_
            else:
                batch.MergeFrom(pb.Batch(**request.fields))
        return Cut(self._sequence, message.SerializeToString(), request, has_work, writes_names)

    def _as_they_are(self, batch: pb.Batch) -> _Taken | None:
        """The usual batch: just words and perhaps a last request, so no record needs a look."""
        words, request = self.records[: _PLAIN_WORDS + 1], None
        if len(words) > _PLAIN_WORDS:
            while words and type(words.pop()) is not TemplateId:
                pass
        count = len(words)
        if count and type(words[-1]) is Request and words[-1].after is None:
            request = words.pop()
        if not self._table.serves(words):
            return None
        try:
            batch.code.extend(words)
        except (TypeError, ValueError):  # protobuf 4 raises the latter if ints follow the record
            del batch.code[:]
            return None
        return (count, request, TemplateId in map(type, words), False) if count else None

    def _one_by_one(self, batch: pb.Batch) -> _Taken:
        records, table = self.records, self._table
        words: list[int] = []
        in_use: set[int] = set()
        place = ops = 0
        end, bytes_before = len(records), self.bytes_out
        request, writes_names = None, False
        while place < end and request is None and ops < _BATCH_OPS and len(words) < _BATCH_WORDS:
            record = records[place]
            kind, op, step = type(record), None, 1
            if kind is int:
                words.append(record)
            elif kind is TemplateId:
                op = records[place : place + (step := record.length)]
            elif kind is Request:
                request, op = record, record.after
            elif kind is _Definition:
                if not table.define(record.template, batch, in_use):
                    break
            elif kind is Constant:
                words += CONSTANT, record.site, record.id
                batch.constants.append(record.contents)
                self.bytes_out += record.size
                ops += 1
                if self.bytes_out - bytes_before >= _BATCH_BYTES:
                    end = place
            elif kind is Part:
                batch.functions.append(record.message)
                self.bytes_out += record.size
                ops += 1
                if self.bytes_out - bytes_before >= _BATCH_BYTES:
                    end = place
            else:
                writes_names = True
            if op is not None:
                if not (table.holds(op[0]) or table.define(op[0], batch, in_use)):
                    request = None
                    break
                in_use.add(op[0])
                words += op
                ops += 1
            place += step
        batch.code.extend(words)
        return place, request, ops > 0, writes_names
