"""Iterating over an array, and reading the elements that come out without a round trip for each.

The elements of a vector are cut from copies of a block at a time. Reading one downloads its block,
which then answers for the others. That holds only while nothing is written, so it rests on notes:
a note sits behind the flag in the cell that all views of a storage share, and dispatch drops it
when it queues a write. A named storage keeps no note, since it can be written from elsewhere.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from tensorwire._core.handle import Handle, download
from tensorwire._session import recording
from tensorwire_api.ops import creation

if TYPE_CHECKING:
    from tensorwire._core.array import Array

_BLOCK = 1024  # elements


class _Block:
    def __init__(self, copy: Array) -> None:
        self.copy = copy
        self.values: NDArray[Any] | None = None


class Note:
    """Stands for a storage's contents between two writes."""

    __slots__ = ("_token", "block", "place")

    def __init__(self, block: _Block | None = None, place: int = 0) -> None:
        self.block, self.place = block, place
        self._token = ""

    @property
    def token(self) -> str:
        """A text that no other note has, in any process."""
        self._token = self._token or uuid.uuid4().hex
        return self._token


def note_of(x: Handle) -> Note:
    """The same object for as long as the storage of `x` is sure to be unchanged."""
    cell: list[Any] = x._name_cell()
    named, *notes = cell
    if notes and not named:
        found: Note = notes[0]
        return found
    fresh = Note()
    if not named:
        cell.append(fresh)
    return fresh


def drop_note(x: Handle) -> None:
    """Say that the storage of `x` has changed."""
    del x._name_cell()[1:]


def elements(x: Array) -> Iterator[Array]:
    """The elements of a vector as scalars, each as it is when its turn comes."""
    start = 0
    while start < len(x):
        if x._name_cell()[0] or recording.current():
            yield x[start]
            start += 1
            continue
        note = note_of(x)
        block = _Block(x[start : start + _BLOCK]._run(creation.copy))
        for place in range(len(block.copy)):
            element = block.copy[place]
            cast("list[Any]", element._name_cell()).append(Note(block, place))
            start += 1
            yield element
            if note_of(x) is not note:
                break


def read(x: Handle) -> NDArray[Any]:
    """`download`, which spares the round trip for an element whose block is here already."""
    named, *notes = x._named or (False,)
    note: Any = notes[0] if notes and not named else None
    block, spec = note and note.block, x._spec
    if block is None or spec.size != 1 or spec.dtype != block.copy.dtype:
        return download(x)
    recording.forbid_waiting()
    spec.device.session._require_usable()
    if block.values is None:
        block.values = download(block.copy)
    return np.array(block.values[note.place]).reshape(spec.shape)
