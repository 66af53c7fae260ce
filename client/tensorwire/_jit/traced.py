"""The arrays that a function sees while it is traced. They have a layout and no values."""

from __future__ import annotations

from typing import Any

from tensorwire._core import printing
from tensorwire._core.array import Array
from tensorwire._core.handle import Handle
from tensorwire._session.recording import THREAD, refusal
from tensorwire._session.session import Session
from tensorwire_api.schema.spec import Tensor

_OWN = ("_buffer", "_number", "_region")


class Region:
    """The records of the function's own block, or of one block of a loop or a branch."""

    __slots__ = ("is_open", "recorder", "records")

    def __init__(self, recorder: Any) -> None:
        self.recorder = recorder
        self.records: list[list[Any]] = []
        self.is_open = False
        """Whether ops go into it, or into a region inside it. Only then may its values be used."""


class Traced(Array):
    """A value of the function that is being traced."""

    __slots__ = ()
    _placed = _quick = False

    def __init__(self, region: Region, number: int, spec: Tensor, buffer: int = 0) -> None:
        self._region, self._number, self._spec = region, number, spec
        self._named = self._base = None
        self._buffer = buffer or number
        """The number of the value whose memory it is, or views."""

    @property
    def _id(self) -> int:  # type: ignore[override]
        region = self._region
        if region.is_open and region.recorder is THREAD.recorder:
            return self._number
        raise refusal(
            "a traced array was used outside the function, loop body or branch that made it, or "
            "in another thread; return it from there instead"
        )

    def _place(self, session: Session | None) -> Traced:
        self._id  # noqa: B018 (which raises if it has escaped)
        return self

    def _adopt(self, other: Handle) -> None:
        for slot in ("_spec", "_named", "_base", *_OWN):
            setattr(self, slot, getattr(other, slot))

    def _trade(self, other: Any) -> None:
        if self._number in (each._number for each in self._region.recorder.inputs):
            super()._trade(other)  # which refuses, since the caller's array would not change
        for slot in ("_spec", *_OWN):
            ours = getattr(self, slot)
            setattr(self, slot, getattr(other, slot))
            setattr(other, slot, ours)

    def __repr__(self) -> str:
        return printing.as_traced(self)

    __str__ = __repr__


class TracedNumber(Traced):
    """A 0-d value that stands for a Python number, such as a loop's index.

    Like a number it cannot be written into.
    """

    __slots__ = ("_weak",)

    def __init__(self, value: Traced, *, weak: bool = True) -> None:
        super().__init__(value._region, value._number, value._spec, value._buffer)
        self._weak = weak
        """Whether it also promotes as a Python number does, and not by its dtype."""

    def _name_cell(self) -> list[bool]:
        return [False]  # not kept, so that it stays a scalar even while it has a view

    def as_array(self) -> Traced:
        """The same value, as an ordinary 0-d array."""
        return Traced(self._region, self._number, self._spec, self._buffer)
