"""`Session.memory`: the arrays that fill the server, and the same list in an error of memory."""

from __future__ import annotations

import html
import linecache
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from tensorwire._profile import holders
from tensorwire._profile.wording import code, relative, size
from tensorwire._session import sites
from tensorwire._session.extension import extends
from tensorwire._session.session import Session
from tensorwire_api import dtypes, errors
from tensorwire_api.errors import printable
from tensorwire_api.v1 import session_pb2 as pb

_MOST_ROWS = 20
_HEADINGS = "size", "dtype", "shape", "device", "name", "held by", "made at", "code"
_REMEDIES = {
    holders.LAST: "raise another exception, as `1 / 0` does, and then call gc.collect()",
    holders.HANDLED: "try again after the `except` block, and not inside it",
}


@dataclass(frozen=True)
class LiveArray:
    """An array that holds memory on the server. Its views are counted with it."""

    nbytes: int
    """Over all of its device copies."""
    dtype: dtypes.DType
    shape: tuple[int, ...]
    devices: tuple[str, ...]
    name: str
    """A published name that it has; or if `replaced`, the last that it had; or empty."""
    replaced: bool
    """Whether it has had a name and has none now, so that only sessions keep it."""
    held_by: str
    """A global variable, a cell's output or a kept traceback, if one of those refers to it."""
    file: str
    """With `line`, where the program made it, looked it up or loaded it."""
    line: int
    cell: str
    """Such as `In[3]`, if that line is in a notebook."""

    @property
    def place(self) -> str:
        """`file:line`, or a notebook's cell and line."""
        return str(sites.Place(self.file, self.line, self.cell))

    @property
    def source(self) -> str:
        """The line's text, if Python has it."""
        return linecache.getline(self.file, self.line).strip()


class LiveArrays(Sequence[LiveArray]):
    """What `Session.memory` gives: the largest 2,000 arrays, in order. It prints as a table."""

    def __init__(self, session: Session, report: pb.MemoryReport) -> None:
        self.nbytes = report.bytes
        """What all of the session's arrays hold, listed or not."""
        found = holders.find(session)
        self._count, self._holders = report.count, [found.get(x.id) for x in report.storages]
        self._arrays = [
            LiveArray(
                each.bytes,
                dtypes.as_dtype(each.dtype),
                tuple(each.shape),
                tuple(each.devices),
                each.name,
                each.replaced,
                str(holder or ""),
                *sites.place(each.site),
            )
            for each, holder in zip(report.storages, self._holders, strict=True)
        ]

    def __len__(self) -> int:
        return len(self._arrays)

    @overload
    def __getitem__(self, index: int) -> LiveArray: ...
    @overload
    def __getitem__(self, index: slice) -> list[LiveArray]: ...
    def __getitem__(self, index: int | slice) -> LiveArray | list[LiveArray]:
        return self._arrays[index]

    def __repr__(self) -> str:
        return "\n".join([*self._table(), *self._notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(each)}</p>" for each in self._notes())
        if not self._arrays:
            return notes
        heading, *rows = self._rows()
        cell = '<td style="text-align:left">{}</td>'.format
        body = "".join(f"<tr>{''.join(cell(html.escape(x)) for x in row)}</tr>" for row in rows)
        titles = "".join(f'<th style="text-align:left">{each}</th>' for each in heading)
        return f"<table><tr>{titles}</tr>{body}</table>{notes}"

    def _rows(self) -> list[tuple[str, ...]]:
        """The heading and the largest arrays, without the columns that are empty."""
        columns = zip(_HEADINGS, *map(_cells, self._arrays[:_MOST_ROWS]), strict=True)
        return [*zip(*(each for each in columns if any(each[1:])), strict=True)]

    def _table(self) -> list[str]:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [
            "  ".join([first.rjust(widths[0]), *map(str.ljust, rest, widths[1:])]).rstrip()
            for first, *rest in rows
        ]

    def _notes(self) -> list[str]:
        """The total, and how to free what the program may not know that it holds."""
        shown = self._arrays[:_MOST_ROWS]
        total = f"This session holds {size(self.nbytes)} in {self._count:,} array"
        total += "s" * (self._count != 1)
        if self._count > len(shown):
            total += f", of which these are the {len(shown)} largest"
        known = [(x, y.nbytes) for x, y in zip(self._holders, self._arrays, strict=True) if x]
        notes = [f"{total}."]
        tracebacks = Counter[str]()
        for holder, held in known:
            tracebacks[holder.name] += held * holder.is_traceback
        for name, held in (+tracebacks).items():
            remedy = _REMEDIES.get(name, f"delete {printable(name)}, and call gc.collect()")
            notes.append(
                f"A kept traceback holds {size(held)}, in the local variables of functions that "
                f"have failed. To free that, {remedy}."
            )
        if outputs := [(x.name, n) for x, n in known if x.is_output]:
            # Not `%reset out`, after which IPython still holds the last three.
            (first, _), held = outputs[0], sum(n for _, n in outputs)
            notes.append(f"Cells' outputs hold {size(held)}: `%xdel _{first[4:-1]}` frees {first}.")
        return notes


def _cells(array: LiveArray) -> tuple[str, ...]:
    return (
        size(array.nbytes),
        str(array.dtype),
        str(array.shape),
        printable(",".join(array.devices)),
        printable(array.name) + " (replaced)" * array.replaced,
        printable(array.held_by),
        relative(array.place),
        code(array.source),
    )


@extends(Session)
class Holdings:
    """The methods of `Session` that list its arrays."""

    def memory(self: Any) -> LiveArrays:
        """The live arrays, the largest first, each with the line that made it. This waits.

        The result prints as a table, and is a sequence of records with `nbytes`, `dtype`, `shape`,
        `devices`, `name`, `replaced`, `held_by`, `place` and `source`.
        """
        self._require_recent("memory", self._has_reports)
        return LiveArrays(self, self._ask(report_memory={}).memory)

    def _with_largest(self: Any, error: errors.Error, report: pb.MemoryReport) -> errors.Error:
        """An error of memory, followed by the largest arrays."""
        if not report.storages:
            return error
        error.args = (f"{error}\n{LiveArrays(self, report)!r}",)
        return error
