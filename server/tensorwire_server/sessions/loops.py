"""Where traces start, how far they go, and which ones a session keeps.

There are two reasons to collect a graph. A *large* elementwise op starts one at once, with the
large ops that follow it, so that they are fused. A small op starts one when it is *hot*: when it
has come often enough from one place in the client's program. Either is kept as a trace at its
*head*, the op that it starts with. A client's places are only a hint, and never change a result.
"""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial

from tensorwire_api.caches import Cache
from tensorwire_api.schema.forms import SMALL_WORK, Sized
from tensorwire_server.compiler import fuse, lower
from tensorwire_server.runtime import Plan
from tensorwire_server.sessions.collect import History, Record, Scene, collect
from tensorwire_server.sessions.traces import Trace

log = logging.getLogger(__name__)

FIRST_LOOK = 16
"""Visits to a head before the records after it are first read, and again before they are compiled.

Compiling an op costs what dozens of replays save, so later looks get rarer.
"""
LEAST_OPS = {"cpu": 8, "cuda": 4}  # a replay has its own cost, which fewer would not repay
_RAREST_LOOK = 8192
_LONG = 24  # ops; a new trace ends where a kept one of this length starts
# Compiling takes about as long as fusing saves on this many elements. So where smaller ops get new
# shapes at each visit, after a few tries only one visit in `_RARELY` is compiled.
_WORTH_COMPILING, _TRIES, _RARELY = 2**21, 4, 64
_ENOUGH_OPS, _MOST_OPS, _MOST_LARGE_OPS = 96, 128, 48
_MOST_TRACES, _MOST_MISSES, _MOST_HISTORY = 4, 64, 4096  # for one head
_MOST_UNREUSED = 2**24  # bytes
_CACHE_OPS = 20_000  # a head counts as one, and so do eight entries of its history


class Head:
    """An op of one template, from one place in the client's program."""

    __slots__ = ("due", "history", "interval", "key", "traces", "unserved")

    def __init__(self, key: tuple[int, int]) -> None:
        self.key = key
        self.due = self.interval = FIRST_LOOK
        """Counts down to the next look, with each visit that no trace serves."""
        self.unserved = 0
        """How many visits of a large op in a row no kept trace has served."""
        self.history = History()
        self.traces: list[Trace] = []
        """The longest first."""


class Loops:
    """One session's heads."""

    def __init__(self, scene: Scene) -> None:
        self.heads: Cache[tuple[int, int], Head] = Cache(_CACHE_OPS)
        self._scene = scene

    def add(self, template: int, site: int) -> Head:
        """Start counting the visits to a head."""
        return self.heads.add((template, site), Head((template, site)))

    def replay(
        self, head: Head, plan: Plan, sized: Sized, code: list[int], start: int, room: int
    ) -> Trace | None:
        """Apply a trace of at most `room` ops from `start`: one that is kept, or a new one."""
        large = _is_large(plan, sized)
        for trace in head.traces:
            if (trace.next_word is not None) is large and self._apply(trace, code, start, room):
                head.due, head.unserved = head.due + 1, 0
                return trace
        head.unserved += large
        wasteful = head.unserved > _TRIES and sized[0].size < _WORTH_COMPILING
        if (wasteful and head.unserved % _RARELY) if large else head.due > 0:
            return None
        new = self._look(head, plan, code, start, large)
        return new if new and self._apply(new, code, start, room) else None

    def _apply(self, trace: Trace, code: list[int], start: int, room: int) -> bool:
        if start + trace.length > len(code):  # the batch ends first, which is no fault of the trace
            return False
        # Large ops that used to end here may now go on, and should then be fused with the rest.
        ends_alike = trace.next_word in (None, _next_word(code, start + trace.length))
        done = ends_alike and trace.ops <= room and trace.apply(self._scene, code, start)
        trace.misses = 0 if done else trace.misses + 1
        return done

    def _look(
        self, head: Head, plan: Plan, code: list[int], start: int, large: bool
    ) -> Trace | None:
        if len(head.history) > _MOST_HISTORY:
            head.history = History()
        if head.history:
            head.interval = min(4 * head.interval, _RAREST_LOOK)
        head.due, trace = head.interval, None
        choose = _large_ops if large else partial(self._hot_ops, head)
        found = collect(
            self._scene,
            code,
            start,
            plan.device,
            head.history,
            lambda records: choose(_while_reusing(records)),
            resizing=not large,
        )
        kept = sorted(head.traces, key=lambda each: each.misses)[: _MOST_TRACES - bool(found)]
        kept = [each for each in head.traces if each in kept and each.misses < _MOST_MISSES]
        try:
            if found:
                kept.append(trace := Trace(self._scene, found))
                trace.next_word = _next_word(code, start + trace.length) if large else None
        except Exception:
            log.exception("a graph did not compile, so its ops run singly")
        head.traces = sorted(kept, key=lambda each: -each.ops)
        self.heads.add(head.key, head, 1 + len(head.history) // 8 + sum(x.ops for x in kept))
        return trace

    def _hot_ops(self, head: Head, records: Iterator[Record]) -> list[Record]:
        """The records for a hot op's trace.

        A short loop is unrolled, so that one replay does several rounds. Only the leading records
        are taken that an earlier look also found at the same places, since the rest may lie on a
        branch that the program seldom takes.
        """
        read: list[Record] = []
        familiar, work, first = 0, 0, not head.history
        for record in records:
            other, work = self.heads.get(record.head), work + record.sized[2]
            if other is head and len(read) >= _ENOUGH_OPS:
                break
            if other is not head and other and any(each.ops >= _LONG for each in other.traces):
                break  # that trace can take over from here
            full = len(read) == _MOST_OPS or work > lower.MOST_WORK
            if full or _is_large(record.plan, record.sized):
                break
            familiar += familiar == len(read) and (len(read), record.head) in head.history
            head.history[len(read), record.head] = None
            read.append(record)
        chosen = read[:familiar] if read and familiar >= LEAST_OPS[read[0].plan.device.kind] else []
        # The other ops in these records are as hot, and would each compile much the same trace.
        for record in read if first else chosen:
            if (other := self.heads.get(record.head)) and other is not head:
                other.due = max(other.due, head.interval + 1)
        return chosen


def _is_large(plan: Plan, sized: Sized) -> bool:
    """Whether an op is worth a graph the first time that it comes."""
    kernel = plan.kernel if sized[2] >= fuse.LEAST_SIZE else None
    return bool(kernel and kernel.recipe and sized[0].size >= fuse.LEAST_SIZE)


def _while_reusing(records: Iterator[Record]) -> Iterator[Record]:
    """The records up to one that allocates after much memory of other sizes has been freed.

    The allocator may keep that, and nothing looks at resident memory until a graph has ended.
    """
    freed: Counter[int] = Counter()  # bytes, by the number of elements
    last: Record | None = None
    for record in records:
        for each in last.node.frees if last else ():  # which are all known only by now
            if each.spec.size == (whole := each.buffer.spec).size:  # and not a smaller view
                freed[whole.size] += whole.nbytes
        size = record.sized[0].size
        allocates = size > SMALL_WORK and record.node.result and not record.node.is_view
        if allocates and freed.total() - freed[size] > _MOST_UNREUSED:
            return
        yield (last := record)


def _large_ops(records: Iterator[Record]) -> list[Record]:
    """Large elementwise ops, with the views and single numbers that are made between them."""
    read: list[Record] = []
    count = end = 0
    for record in records:
        spec, _, work, _ = record.sized
        large = _is_large(record.plan, record.sized)
        between = record.node.is_view or (spec.size == 1 and work <= SMALL_WORK)
        again = count >= _LONG and record.head == read[0].head
        if not (large or between) or again or count == _MOST_LARGE_OPS or len(read) == _MOST_OPS:
            break
        read.append(record)
        count, end = count + large, len(read) if large else end
    return read[:end]


def _next_word(code: list[int], place: int) -> list[int]:
    """The template that stands there, -1 for any free, or nothing at the end of the batch."""
    return [max(word, -1) for word in code[place : place + 1]]
