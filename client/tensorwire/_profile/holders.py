"""What keeps arrays alive in an interactive program: a variable, a cell's output, or a traceback.

It follows references as the garbage collector does, so it runs none of the program's code and
changes nothing. The search is bounded, and an array that it does not reach has no known holder.
"""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType, ModuleType, TracebackType
from typing import Any, NamedTuple

from tensorwire._core.handle import Handle
from tensorwire._session import notebook
from tensorwire._session.device import Device
from tensorwire._session.session import Session

_DEPTH, _OBJECTS = 6, 100_000  # for each kind of holder
_ENDS = type, ModuleType, FunctionType, Session, Device  # these lead to all else that there is
_SHELLS = "IPython", "ipykernel"
LAST, HANDLED = "the last exception", "the exception being handled"


class Holder(NamedTuple):
    """What refers to an array, perhaps through containers and attributes."""

    name: str
    """A variable, an output such as `Out[3]`, `LAST` or `HANDLED`."""
    is_traceback: bool = False
    """Whether the array is a local variable of a function that an exception has passed through."""

    def __str__(self) -> str:
        return f"the traceback of {self.name}" if self.is_traceback else self.name

    @property
    def is_output(self) -> bool:
        """Whether it is IPython's record of what a cell gave."""
        return self.name.startswith("Out[")


def find(session: Session) -> dict[int, Holder]:
    """A holder for each id. A traceback or an output counts only if no variable holds it too."""
    shell = notebook.shell()
    namespace = shell.user_ns if shell else getattr(sys.modules.get("__main__"), "__dict__", {})
    hidden, items = shell.user_ns_hidden if shell else {}, namespace.copy().items()
    outputs = namespace.get("_oh", {}).copy().items() if shell else ()
    kinds: list[Iterable[tuple[str, Any]]] = [
        [(name, value) for name, value in items if name not in hidden and type(name) is str],
        [(f"Out[{number}]", value) for number, value in outputs],
        [(LAST, getattr(sys, name, None)) for name in ("last_value", "last_traceback")],
        [(HANDLED, sys.exception())],
    ]
    found: dict[int, Holder] = {}
    seen = {id(namespace), id(shell)}
    for roots in kinds:
        for holder, handle in _reached(roots, seen):
            if handle._spec.device.session is session:
                made = handle if handle._base is None else handle._base
                if (
                    known := found.get(made._id)
                ) is None or known.is_traceback > holder.is_traceback:
                    found[made._id] = holder
    return found


def handles_in(value: Any) -> list[Handle]:
    """The arrays that a value refers to, through any containers and attributes."""
    return [handle for _, handle in _reached([("", value)], set())]


def _reached(roots: Iterable[tuple[str, Any]], seen: set[int]) -> Iterator[tuple[Holder, Handle]]:
    """The handles that these lead to, the nearest first."""
    line = deque((Holder(name), value, 0) for name, value in roots)
    room = _OBJECTS
    while line:
        holder, value, depth = line.popleft()
        kind = type(value)  # `isinstance` would ask a proxy for its `__class__`
        if id(value) in seen or issubclass(kind, _ENDS):
            continue
        seen.add(id(value))
        if issubclass(kind, Handle):
            if value._placed and hasattr(value, "_id") and value._spec.device is not None:
                yield holder, value
        elif kind is TracebackType:
            inner = holder._replace(is_traceback=True)
            line.extend((inner, each, 1) for each in _locals_in(value))
        elif depth < _DEPTH and room > 0 and kind is not FrameType:
            found = [*filter(gc.is_tracked, gc.get_referents(value)[:room])]
            room -= len(found)
            line.extend((holder, each, depth + 1) for each in found)


def _locals_in(traceback: TracebackType | None) -> Iterator[Any]:
    """Not from `f_locals`, whose copy of them would keep them alive after the frame is cleared."""
    while traceback is not None:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        if not str(frame.f_globals.get("__name__")).startswith(_SHELLS):
            shared = frame.f_globals, frame.f_builtins
            yield from (x for x in gc.get_referents(frame) if not any(x is y for y in shared))
