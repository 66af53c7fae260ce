"""Tables, which fit a terminal and are plain and whole in a pipe.

Every cell is made printable and drawn as `Text`, so no name is read as markup or as a control code.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich import table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tensorwire_api.errors import printable

NOTHING = "-"
_GAP = 2
_SQUEEZED = 24  # cells, down to which a column of prose gives way before another is dropped


class Column(NamedTuple):
    """A column, and what a narrow terminal does to it."""

    title: str
    spare: int = 0
    """Columns are dropped from the highest of these. One with 0 stays, and its text wraps."""
    number: bool = False
    prose: bool = False
    """Whether its text may be cut short."""


class Table:
    """Rows under a heading."""

    def __init__(self, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        self._columns = columns
        self.rows = [[NOTHING if c in (None, "") else printable(str(c)) for c in r] for r in rows]
        self.left_out = 0

    def keep(self, lines: int) -> None:
        """Cut the rows down to so many lines, one of which is to say how many were left out."""
        if len(self.rows) > lines:
            self.rows, self.left_out = self.rows[: lines - 1], len(self.rows) - lines + 1

    def _widths(self) -> list[int]:
        titles = [column.title for column in self._columns]
        return [max(map(cell_len, cells)) for cells in zip(titles, *self.rows, strict=True)]

    def lines(self) -> Iterator[str]:
        """A line a row, however long."""
        widths = self._widths()
        for row in [column.title for column in self._columns], *self.rows:
            cells = []
            for column, width, cell in zip(self._columns, widths, row, strict=True):
                padding = " " * (width - cell_len(cell))
                cells.append(padding + cell if column.number else cell + padding)
            yield (" " * _GAP).join(cells).rstrip()

    def fitted(self, room: int, *, wrap: bool = True) -> table.Table:
        """The table in `room` cells. Without `wrap`, each row takes one line."""
        columns, widths = self._columns, dict(enumerate(self._widths()))

        def excess() -> int:
            return sum(widths.values()) + _GAP * (len(widths) - 1) - room

        def least(n: int) -> int:
            return widths[n] if columns[n].number else min(widths[n], _SQUEEZED)

        while excess() > sum(widths[n] - least(n) for n in widths):
            spare = max(widths, key=lambda n: columns[n].spare)
            if not columns[spare].spare:
                break
            del widths[spare]
        for _ in range(excess()):
            widths[max(widths, key=lambda n: (widths[n] > least(n), widths[n]))] -= 1
        drawn = table.Table(box=None, pad_edge=False, padding=(0, _GAP // 2))
        for n, width in widths.items():
            cut = columns[n].prose or not wrap
            drawn.add_column(
                columns[n].title,
                width=max(width, 1),
                justify="right" if columns[n].number else "left",
                no_wrap=cut,
                overflow="ellipsis" if cut else "fold",
            )
        for row in self.rows:
            drawn.add_row(*(Text(row[n]) for n in widths))
        return drawn

    def show(self) -> None:
        """Write it to standard output."""
        if sys.stdout.isatty():
            console = Console()
            console.print(self.fitted(console.width))
        else:
            sys.stdout.write("".join(f"{line}\n" for line in self.lines()))


def size(count: float) -> str:
    """Bytes, in the units that the server's flags take."""
    for unit in "B", "KiB", "MiB", "GiB", "TiB", "PiB":
        if count < 1023.95:
            return f"{count:.{int(unit != 'B')}f} {unit}"
        count /= 1024
    return f"{count:.1f} EiB"


def duration(seconds: float) -> str:
    """A time, in its two largest units."""
    minutes, hours, days = int(seconds // 60), int(seconds // 3600), int(seconds // 86_400)
    if days:
        return f"{days}d{hours % 24:02}h"
    if hours:
        return f"{hours}h{minutes % 60:02}m"
    return f"{minutes}m{int(seconds % 60):02}s" if minutes else f"{seconds:.{int(seconds < 10)}f}s"
