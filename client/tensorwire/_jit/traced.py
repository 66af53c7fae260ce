"""The arrays that a function sees while it is traced. They have a layout and no values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core import printing
from tensorwire._core.array import Array
from tensorwire._session.recording import THREAD, refusal
from tensorwire._session.session import Session
from tensorwire_api.schema.spec import Tensor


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

    __slots__ = ("_buffer", "_number", "_region")
    _placed = _quick = False

    def __init__(self, region: Region, number: int, spec: Tensor, buffer: int = 0) -> None:
        self._region, self._number, self._spec, self._named = region, number, spec, None
        self._buffer = buffer or number
        """The number of the value whose memory it is, or views."""

    def __del__(self) -> None:
        pass

    @property
    def _id(self) -> int:  # type: ignore[override]
        region = self._region
        if region.is_open and region.recorder is THREAD.recorder:
            return self._number
        raise refusal(
            "a traced array was used outside the function, loop body or branch that made it, or "
            "in another thread; return it from there instead"
        )

    def _place(self, session: Session | None) -> None:
        """Raise if it has escaped. Dispatch calls this for each array of a subclass."""
        self._id  # noqa: B018

    def __repr__(self) -> str:
        return printing.as_traced(self)

    __str__ = __repr__


def _anew(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: getattr(self, name)(other)


class TracedNumber(Traced):
    """A 0-d value that stands for a Python number, such as a loop's index.

    Like a number it is never changed in place, and an integer one selects a view.
    """

    __slots__ = ("_weak",)

    def __init__(self, value: Traced, *, weak: bool = True) -> None:
        super().__init__(value._region, value._number, value._spec, value._buffer)
        self._weak = weak
        """Whether it also promotes as a Python number does, and not by its dtype."""

    def as_array(self) -> Traced:
        """The same value, as an ordinary 0-d array."""
        return Traced(self._region, self._number, self._spec, self._buffer)

    __iadd__, __isub__, __imul__ = _anew("__add__"), _anew("__sub__"), _anew("__mul__")
    __itruediv__, __ifloordiv__ = _anew("__truediv__"), _anew("__floordiv__")
    __imod__, __ipow__ = _anew("__mod__"), _anew("__pow__")
    __iand__, __ior__, __ixor__ = _anew("__and__"), _anew("__or__"), _anew("__xor__")
    __ilshift__, __irshift__ = _anew("__lshift__"), _anew("__rshift__")
