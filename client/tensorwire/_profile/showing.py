"""A profile as a table for a terminal or a notebook, and as a trace for Perfetto."""

from __future__ import annotations

import html
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorwire._profile.lines import Line
from tensorwire._profile.wording import code, relative, size

_MOST_ROWS = 20
_HEADINGS = "line", "ops", "server", "waits", "waiting", "up", "down", "implicit", "peak"
_NOTHING = "The profile saw no op, wait or transfer."


class Span(NamedTuple):
    """An op or a wait, in seconds since the profile began."""

    track: str
    name: str
    line: Line
    start: float
    seconds: float


def _time(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def _cells(line: Line) -> list[str]:
    values: list[tuple[Any, Any]] = [
        (line.ops, "{:,}".format),
        (line.server_seconds, _time),
        (line.waits, "{:,}".format),
        (line.wait_seconds, _time),
        (line.bytes_uploaded, size),
        (line.bytes_downloaded, size),
        (line.implicit_downloads, "{:,}".format),
        (line.peak_bytes, size),
    ]
    return [relative(line.place), *(show(x) if x else "" for x, show in values)]


def _rest(lines: Sequence[Line]) -> list[str]:
    rest = lines[_MOST_ROWS:]
    return [f"{len(rest):,} more lines took {_time(sum(x.seconds for x in rest))}."] * bool(rest)


def as_text(lines: Sequence[Line]) -> str:
    """The worst lines, each followed by its text and its remedy."""
    if not lines:
        return _NOTHING
    rows = [[*_HEADINGS], *map(_cells, lines[:_MOST_ROWS])]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    heading, *shown = (
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows
    )
    found = [heading]
    for row, line in zip(shown, lines, strict=False):
        notes = code(line.source), line.remedy and f"-> {line.remedy}"
        found += [row.rstrip(), *(f"    {each}" for each in notes if each)]
    return "\n".join(found + _rest(lines))


def as_html(lines: Sequence[Line]) -> str:
    """The same for a notebook."""
    if not lines:
        return f"<p>{_NOTHING}</p>"
    rows = ["".join(f"<th>{each}</th>" for each in (*_HEADINGS, "code", "remedy"))]
    for line in lines[:_MOST_ROWS]:
        cells = "".join(f"<td>{html.escape(each)}</td>" for each in _cells(line))
        words = f"<code>{html.escape(code(line.source))}</code>", html.escape(line.remedy)
        rows.append(cells + "".join(f'<td style="text-align:left">{each}</td>' for each in words))
    table = "".join(f"<tr>{each}</tr>" for each in rows)
    return f"<table>{table}</table>" + "".join(f"<p>{each}</p>" for each in _rest(lines))


def as_trace(spans: Sequence[Span]) -> dict[str, Any]:
    """In Chrome's Trace Event Format, whose times are in microseconds."""
    tracks = {name: n for n, name in enumerate(dict.fromkeys(x.track for x in spans), 1)}
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": n, "args": {"name": name}}
        for name, n in tracks.items()
    ]
    for track, name, line, start, seconds in spans:
        event = {"ph": "X", "name": f"{name} at {os.path.basename(line.place)}", "pid": 1}
        times = {"tid": tracks[track], "ts": round(1e6 * start, 3), "dur": round(1e6 * seconds, 3)}
        events.append(event | times | {"args": {"line": line.place, "code": line.source}})
    return {"traceEvents": events, "displayTimeUnit": "ms"}
