"""What `top` shows: devices, identities and sessions, from one reply or from two in a row."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from tensorwire_api import errors
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_cli import listings
from tensorwire_cli.tables import Column, Table, duration, size

_IDENTITIES = (
    Column("IDENTITY"),
    Column("MEMORY", number=True),
    Column("QUOTA", 4, number=True),
    Column("SESSIONS", 2, number=True),
    Column("NAMED", 6, number=True),
    Column("OPS/S", 1, number=True),
    Column("OPS", 5, number=True),
    Column("BUSY", 3, number=True),
    Column("RECEIVED", 7, number=True),
    Column("SENT", 8, number=True),
    Column("REPLACED", 4, number=True),
)
_SESSIONS = (
    Column("SESSION", number=True),
    Column("IDENTITY"),
    Column("MEMORY", 1, number=True),
    Column("TENSORS", 7, number=True),
    Column("OPS/S", 2, number=True),
    Column("OPS", 8, number=True),
    Column("BUSY", 6, number=True),
    Column("AGE", 5, number=True),
    Column("STATE", 3),
    Column("PEER", 4),
    Column("QUEUED", 3, number=True),
    Column("REPLACED", 4, number=True),
)


class Overview:
    """The server at one moment. Rates are since `before`, and without it there are none."""

    def __init__(
        self, address: str, now: pb.GetUsageResponse, before: pb.GetUsageResponse | None = None
    ) -> None:
        self._address, self._now = address, now
        restarted = before is not None and before.uptime_seconds >= now.uptime_seconds
        self._before = None if restarted else before

    def lines(self) -> Iterator[str]:
        """All of it, as plain text."""
        yield from self._heading()
        for table in self._tables():
            yield ""
            yield from table.lines()

    def fitted(self, width: int, height: int, trouble: errors.Error | None) -> Group:
        """As much as fits a screen. `trouble` says why this is no longer fresh."""
        parts: list[RenderableType] = [_line(each) for each in self._heading()]
        if trouble is not None:
            parts.insert(0, _line(f"stale, and trying again: {trouble}", "bold red"))
        tables = self._tables()
        room = height - len(parts) - 2 * len(tables)
        for place, table in enumerate(sorted(tables, key=lambda table: len(table.rows))):
            share = max(room // (len(tables) - place), 1)  # the short ones leave theirs to the long
            room -= min(share, len(table.rows))
            table.keep(share)
        for table in tables:
            parts += Text(), table.fitted(width, wrap=False)
            if table.left_out:
                parts.append(_line(f"and {table.left_out} more", "dim"))
        return Group(*parts)

    def _heading(self) -> Iterator[str]:
        now = self._now
        yield errors.printable(
            f"{self._address}, up {duration(now.uptime_seconds)}, "
            f"{now.session_count} of {now.session_limit} sessions, as {now.identity}"
        )
        if not now.operator:
            others = sum(each.memory_used for each in now.devices)
            others -= sum(each.memory_used for each in now.identities)
            yield (
                f"others: {size(max(others, 0))}, sessions: {now.session_count - len(now.sessions)}"
                " (an --operator of the server sees who)"
            )

    def _tables(self) -> list[Table]:
        return [listings.devices(self._now.devices), self._identities(), self._sessions()]

    def _rate(self, ops: int) -> str | None:
        if self._before is None:
            return None
        return f"{max(ops, 0) / (self._now.uptime_seconds - self._before.uptime_seconds):,.0f}"

    def _identities(self) -> Table:
        earlier = {each.name: each.ops for each in self._before.identities} if self._before else {}
        rows = [
            (
                each.name,
                size(each.memory_used),
                size(self._now.quota) if self._now.HasField("quota") else None,
                each.sessions,
                f"{each.named_tensors:,}",
                self._rate(each.ops - earlier.get(each.name, 0)),
                f"{each.ops:,}",
                duration(each.busy_seconds),
                size(each.bytes_received),
                size(each.bytes_sent),
                size(each.memory_replaced),
            )
            for each in self._now.identities
        ]
        return Table(_IDENTITIES, rows)

    def _sessions(self) -> Table:
        earlier = {each.number: each.ops for each in self._before.sessions} if self._before else {}

        def weight(each: pb.SessionUsage) -> tuple[bool, int]:
            return not each.HasField("memory_used"), each.memory_used  # too many tensors to weigh

        rows = [
            (
                each.number,
                each.identity,
                size(each.memory_used) if each.HasField("memory_used") else None,
                f"{each.tensors:,}",
                self._rate(each.ops - earlier.get(each.number, 0)),
                f"{each.ops:,}",
                duration(each.busy_seconds),
                duration(each.age_seconds),
                _state(each),
                each.peer,
                f"{each.queued_ops:,}",
                size(each.memory_replaced) if each.HasField("memory_replaced") else None,
            )
            for each in sorted(self._now.sessions, key=weight, reverse=True)
        ]
        return Table(_SESSIONS, rows)


def _state(session: pb.SessionUsage) -> str:
    if not session.connected:
        return "disconnected"
    return "active" if session.idle_seconds < 1 else f"idle {duration(session.idle_seconds)}"


def _line(text: str, style: str = "") -> Text:
    return Text(errors.printable(text), style, no_wrap=True, overflow="ellipsis")
