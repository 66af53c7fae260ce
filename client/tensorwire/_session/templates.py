"""Templates, and the client's picture of the table in which the server keeps them.

Ids are handed out in a circle, so in a full table a new template displaces the oldest one. A record
may still use a displaced template, which is then simply defined again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tensorwire_api import limits
from tensorwire_api.v1 import session_pb2 as pb

ID_BYTES = 8
"""What a template takes in the table beside its serialized form, which has no id."""


class TemplateId(int):
    """An op's first word, which is its template's id."""

    serialized: bytes
    length: int
    """The words of a record."""


class TemplateTable:
    """What the server holds after all the batches cut so far. One thread at a time uses it."""

    def __init__(self) -> None:
        self._held: dict[int, bytes] = {}  # the oldest first
        self._bytes = 0
        self._has_displaced = False

    def holds(self, template: TemplateId) -> bool:
        """Whether the template's id stands for it."""
        return self._held.get(template) == template.serialized

    def serves(self, words: Iterable[Any]) -> bool:
        """Whether it holds each template among these words, all of which were defined once."""
        if not self._has_displaced:
            return True
        return all(self.holds(word) for word in words if type(word) is TemplateId)

    def define(self, template: TemplateId, batch: pb.Batch, in_use: set[int]) -> bool:
        """Add a definition to a batch; or give False, if that would change an id that it uses."""
        held, id_ = self._held, int(template)
        grown = len(template.serialized) - len(held.get(id_, b"")) + ID_BYTES * (id_ not in held)
        excess, emptied = self._bytes + grown - limits.TEMPLATE_BYTES.value, []
        for other, serialized in held.items() if excess > 0 else ():
            if excess > 0 and serialized and other != id_:
                emptied.append(other)
                excess -= len(serialized)
        if in_use and (excess > 0 or not in_use.isdisjoint([id_, *emptied])):
            return False
        self._has_displaced |= bool(id_ in held or emptied or excess > 0)
        if excess > 0:  # it needs even the room that empty templates take
            held.clear()
            self._bytes, emptied, batch.forget_templates = 0, [], True
        for each, serialized in (*((other, b"") for other in emptied), (id_, template.serialized)):
            self._bytes -= len(held.pop(each)) + ID_BYTES if each in held else 0
            self._bytes += len(serialized) + ID_BYTES
            held[each] = serialized
            batch.templates.add(id=each).MergeFromString(serialized)
            in_use.add(each)
        return True
