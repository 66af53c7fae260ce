"""Which stretches a session keeps, and when it looks for better ones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from operator import eq

from tensorwire_server.executor.plans import Plan
from tensorwire_server.sessions.replay.ahead import Record, Scene, read_ahead
from tensorwire_server.sessions.replay.stretch import MOST_MISSES, Stretch, outline, peak_alone

# Reading an op ahead costs as much as interpreting it ten times, so looks get ever rarer.
FIRST_LOOK, _RAREST_LOOK, _A_MISS = 12, 8192, 4
_LEAST_OPS = 4
_MOST_STRETCHES = 4  # for one head
_MOST_WORDS = 100_000  # everything is forgotten when the stretches' lengths and heads add up to it


class Head:
    """An op of one plan, from one place in the client's program."""

    __slots__ = ("due", "interval", "stretches")

    def __init__(self) -> None:
        self.due = self.interval = FIRST_LOOK
        """Counts down, with each visit, to the next look ahead."""
        self.stretches: list[Stretch] = []
        """What has followed it, the longest first."""


class Loops:
    """One session's heads."""

    def __init__(self, scene: Scene) -> None:
        self.heads: dict[tuple[Plan, int], Head] = {}
        self._scene, self._words = scene, 0

    def add(self, plan: Plan, site: int) -> Head:
        """Start counting the visits to a head."""
        self._count(4)
        return self.heads.setdefault((plan, site), Head())

    def clear(self) -> None:
        """Forget everything, as is needed whenever a plan or a template is forgotten."""
        self.heads.clear()
        self._words = 0

    def replay(
        self, head: Head, plan: Plan, code: list[int], start: int, room: int
    ) -> Stretch | None:
        """Apply a stretch of at most `room` ops from `start`, if one matches."""
        if head.due <= 0:
            head.due = head.interval = min(4 * head.interval, _RAREST_LOOK)
            self._learn(head, read_ahead(self._scene, code, start, plan.device))
        for stretch in head.stretches:
            if stretch.ops <= room and stretch.apply(self._scene, code, start):
                stretch.misses = 0
                return stretch
            stretch.misses += 1
        if head.stretches:
            head.due -= _A_MISS
            head.stretches = [each for each in head.stretches if each.misses < MOST_MISSES]
        return None

    def _learn(self, head: Head, records: list[Record]) -> None:
        """Keep what follows now, and the part of it that also followed before, which may be all
        that repeats: a slice that grows with each round, say, ends a stretch.
        """  # noqa: D205
        seen = outline(records)
        shared = [len([*takewhile(bool, map(eq, seen, each.outline))]) for each in head.stretches]
        lengths = {len(records), *shared}
        known = {
            count for count, each in zip(shared, head.stretches, strict=True) if count == each.ops
        }
        for length in lengths - known:
            if (stretch := _stretch_of(records[:length])) and stretch.ops not in known:
                known.add(stretch.ops)
                head.stretches.append(stretch)
                self._count(stretch.length)
        head.stretches.sort(key=lambda each: (each.misses, each.ops))
        del head.stretches[_MOST_STRETCHES:]
        head.stretches.sort(key=lambda each: -each.ops)

    def _count(self, words: int) -> None:
        self._words += words
        if self._words > _MOST_WORDS:
            self.clear()


def _stretch_of(records: Sequence[Record]) -> Stretch | None:
    """A stretch frees its inputs only at its end. If that takes more memory, it ends sooner."""
    if len(records) < _LEAST_OPS:
        return None
    stretch = Stretch(records)
    if stretch.launches.peak <= peak_alone(records):
        return stretch
    first_free = next((n for n, record in enumerate(records[:-1]) if record.freed_bytes), -1)
    return _stretch_of(records[: first_free + 1])
