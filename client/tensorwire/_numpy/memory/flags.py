"""`Array.flags`: how an array is laid out on the server, and whether it may be written."""

from __future__ import annotations

from typing import Any

from tensorwire._core.array import Array
from tensorwire._ops import main as ops
from tensorwire_api import errors
from tensorwire_api.schema.spec import Tensor

_NAMES = ("c_contiguous", "f_contiguous", "owndata", "writeable", "aligned", "writebackifcopy")
_DESCRIBING = ("c_contiguous", "f_contiguous", "writeable")  # what a pickle holds
_SHORT = dict(zip("cfowax", _NAMES, strict=True))


def set_writeable(x: Array, writeable: bool) -> None:
    """Make `x` read-only, or undo that. Views that exist already stay as they are."""
    if writeable != x._spec.readonly:
        return
    if not writeable:
        twin = ops.broadcast_to(x, x.shape)
        x._trade(twin)
        twin._base = None  # or `x` and its twin would keep each other
        x._held = twin
    elif isinstance(twin := getattr(x, "_held", None), Array):  # type: ignore[assignment]
        x._trade(ops.reshape(twin, x.shape, copy=False))
        x._held = None
    else:
        raise errors.InvalidValueError("this view was made read-only; copy it to write to it")


class Flags:
    """As NumPy's: `flags.writeable`, `flags["WRITEABLE"]` and `flags["W"]` are the same."""

    aligned, writebackifcopy = True, False

    def __init__(self, x: Array) -> None:
        self._array, spec = x, x._spec
        self.c_contiguous = self.contiguous = spec.contiguous
        reverse = Tensor(spec.shape[::-1], spec.dtype, spec.strides[::-1])
        self.f_contiguous = self.fortran = reverse.contiguous
        self.fnc = self.f_contiguous and not self.c_contiguous
        self.forc = self.f_contiguous or self.c_contiguous
        self.owndata, self._writeable = x._base is None, not spec.readonly

    def __getstate__(self) -> dict[str, bool]:
        return {name: self[name] for name in _DESCRIBING}

    def __setstate__(self, state: dict[str, bool]) -> None:
        self.c_contiguous, self.f_contiguous, self._writeable = map(state.__getitem__, _DESCRIBING)

    @property
    def writeable(self) -> bool:
        """Whether the array may be written."""
        return self._writeable

    @writeable.setter
    def writeable(self, value: Any) -> None:
        set_writeable(self._array, bool(value))
        self._writeable = bool(value)

    def __getitem__(self, name: str) -> bool:
        if not hasattr(self, attribute := _SHORT.get(name.lower(), name.lower())):
            raise KeyError(name)
        return bool(getattr(self, attribute))

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError(name)
        self.writeable = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash((self.c_contiguous, self.f_contiguous))

    def __repr__(self) -> str:
        return "".join(
            f"  {name.upper()} : {self[name]}\n" for name in _NAMES if hasattr(self, name)
        )
