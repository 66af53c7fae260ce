"""Which stretches a session keeps, and when it looks for more."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

from tensorwire_server.backends.base import Device
from tensorwire_server.executor.backlog import Cause
from tensorwire_server.executor.plans import Plan
from tensorwire_server.sessions.replay.ahead import Record, Scene, peak_alone, read_ahead
from tensorwire_server.sessions.replay.stretch import MOST_MISSES, Stretch, outline

# In visits. Making an op part of a stretch costs what many replays of it save on a CPU,
# and fewer on a GPU. So the first look waits for twice this, and later ones get rarer.
FIRST_LOOK = {"cpu": 16, "cuda": 8}
_RAREST_LOOK, _A_MISS = 8192, 8
LEAST_OPS = {"cpu": 8, "cuda": 4}  # a replay has its own cost, which fewer would not repay
_LONG = 24
_MOST_STRETCHES = 3  # for one head
_MOST_KEPT = 20_000  # heads, and ops of outlines and stretches; past it, all are forgotten


class Head:
    """An op of one plan, from one place in the client's program."""

    __slots__ = ("device", "due", "elders", "interval", "number", "seen", "stretches")

    def __init__(self, device: Device, number: int) -> None:
        self.device, self.number = device, number
        self.elders = 0
        """How many heads there were when it was last due. Later ones may be passing through."""
        self.due = self.interval = FIRST_LOOK[device.kind]
        """Counts down to the next look ahead, with each visit."""
        self.seen: list[Any] = []
        """The outline of what followed it at the last look."""
        self.stretches: list[Stretch] = []
        """What has followed it more than once, the longest first."""

    @property
    def size(self) -> int:
        """Its share of `_MOST_KEPT`."""
        return len(self.seen) + sum(each.ops for each in self.stretches)


class Loops:
    """One session's heads."""

    def __init__(self, scene: Scene) -> None:
        self.heads: dict[tuple[Plan, int], Head] = {}
        self.looked_to = 0
        """How far the batch that is running has been read ahead. No word is read twice."""
        self._scene, self._kept = scene, 0

    def add(self, plan: Plan, site: int) -> Head:
        """Start counting the visits to a head."""
        self._count(1)
        return self.heads.setdefault((plan, site), Head(plan.device, len(self.heads)))

    def clear(self) -> None:
        """Forget everything, as is needed whenever a plan or a template is forgotten."""
        self.heads.clear()
        self._kept = 0

    def replay(
        self, head: Head, cause: Cause, code: list[int], start: int, room: int
    ) -> Stretch | None:
        """Apply a stretch of at most `room` ops from `start`, if one matches."""
        if head.due <= 0:
            head.due = head.interval
            if head.elders and start >= self.looked_to:
                admits = partial(self._admits, head)
                self._look(head, read_ahead(self._scene, code, start, head.device, admits), start)
            head.elders = len(self.heads)
        for stretch in head.stretches:
            if stretch.ops <= room and stretch.apply(self._scene, code, start, cause):
                stretch.misses = 0
                return stretch
            stretch.misses += 1
            if stretch.misses >= MOST_MISSES:
                head.stretches = [each for each in head.stretches if each is not stretch]
                self._count(-stretch.ops)
        head.due -= _A_MISS * bool(head.stretches)
        return None

    def _admits(self, head: Head, plan: Plan, site: int) -> bool:
        """Whether to read on through an op.

        Not if it is new, as one on a slice that grows with each round always is. And not if a long
        stretch starts there already, since making that again would save little.
        """
        other = self.heads.get((plan, site))
        if other is None or other.number >= head.elders:
            return False
        return other is head or not any(each.ops >= _LONG for each in other.stretches)

    def _look(self, head: Head, records: list[Record], start: int) -> None:
        """Keep what follows; after the first look, only the part that has followed before."""
        before, seen = head.size, outline(records)
        kept = head.stretches.copy()
        shared = {
            sum(takewhile(bool, map(eq, seen, earlier)))
            for earlier in (head.seen or seen, *(each.outline for each in kept))
        }
        for length in shared:
            if not any(each.outline == seen[:length] for each in kept):
                stretch = _stretch_of(records[:length])
                if stretch and not any(each.outline == stretch.outline for each in kept):
                    kept.append(stretch)
        kept.sort(key=lambda each: each.misses)
        head.stretches = sorted(kept[:_MOST_STRETCHES], key=lambda each: -each.ops)
        head.due = head.interval = min(4 * head.interval, _RAREST_LOOK)
        head.seen = seen
        self.looked_to = start + sum(len(each.words) + len(each.frees) for each in records)
        self._count(head.size - before)

    def _count(self, more: int) -> None:
        self._kept += more
        if self._kept > _MOST_KEPT:
            self.clear()


def _stretch_of(records: Sequence[Record]) -> Stretch | None:
    """A stretch frees its inputs only at its end. If that takes more memory, it ends sooner."""
    if not records or len(records) < LEAST_OPS[records[0].plan.device.kind]:
        return None
    stretch = Stretch(records)
    if stretch.launches.peak <= peak_alone(records):
        return stretch
    first_free = next((n for n, record in enumerate(records[:-1]) if record.freed_bytes), -1)
    return _stretch_of(records[: first_free + 1])
