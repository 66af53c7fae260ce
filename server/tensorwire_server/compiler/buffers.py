"""The pass that decides when each buffer dies, and which result takes its place.

Liveness: a buffer lives until the last node that mentions it, unless the program still holds it at
the end. Reuse: a dead buffer goes to a free list, from which a result of the same shape and dtype
takes it. The list is emptied before anything is allocated, so it never adds to the peak.

Bytes are counted from what is held at the start, and leave out buffers that resize.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from tensorwire_api.graph import Graph, Value
from tensorwire_server.compiler.steps import Reuse, Step

NEVER = sys.maxsize
#: For each buffer, the number of the last node that needs it, or `NEVER` if it lives on.
LastUses: TypeAlias = dict[Value, int]


class Scheduled(NamedTuple):
    """A step, with what happens to memory around it."""

    step: Step
    dropped: list[Value]
    """Buffers that are freed just before it."""
    donors: dict[Value, Value]
    """For a result that needs no memory of its own, the dead buffer that it takes."""
    held: int
    """The bytes that are held while it runs, apart from its working memory."""


def last_uses(graph: Graph) -> LastUses:
    """Where each of the graph's buffers dies."""
    found = dict.fromkeys(graph.dead, -1)
    for number, node in enumerate(graph.nodes):
        found.update((x.buffer, number) for x in (*node.tensors, node.result) if x)
    found.update((x.buffer, NEVER) for x in graph.outputs)
    found.update((x, NEVER) for x in graph.buffers if x not in graph.dead)
    return found


def assign(graph: Graph, steps: Sequence[Step], last_uses: LastUses) -> list[Scheduled]:
    """Find memory for each step's results."""
    alive = [each for each in graph.buffers if each in graph.dead]
    free: list[Value] = []
    held, schedule = 0, []
    for step in steps:
        free += (each for each in alive if last_uses[each] < step.nodes.start)
        alive = [each for each in alive if last_uses[each] >= step.nodes.start]
        donors = {}
        for new in step.new if step.reuse is not Reuse.NONE else ():
            operands = alive if step.reuse is Reuse.OPERANDS else ()
            dying = (x for x in operands if last_uses[x] < step.nodes.stop and _only_whole(step, x))
            if donor := next((x for x in (*dying, *free) if _fits(x, new)), None):
                (free if donor in free else alive).remove(donor)
                donors[new] = donor
        fresh = [new for new in step.new if new not in donors]
        keeps = not (fresh or step.scratch)
        dropped = [each for each in free if each.resizes or not keeps]
        free = [each for each in free if each not in dropped]
        held += _bytes(fresh) - _bytes(dropped)
        alive += (new for new in step.new if last_uses[new] != NEVER)
        schedule.append(Scheduled(step, dropped, donors, held))
    return schedule


def _fits(donor: Value, new: Value) -> bool:
    same = donor.spec.shape == new.spec.shape and donor.spec.dtype == new.spec.dtype
    return same and not (donor.resizes or new.resizes)


def _only_whole(step: Step, buffer: Value) -> bool:
    """Whether each element of the buffer is read just when the same one of a result is written."""
    return all(x is buffer for x in step.values if x.buffer is buffer)


def _bytes(buffers: Iterable[Value]) -> int:
    return sum(each.spec.nbytes for each in buffers if not each.resizes)


def peak_singly(graph: Graph, steps: Sequence[Step]) -> int:
    """The most bytes held, were the nodes run singly and freed as the program frees them."""
    scratch = {step.nodes.start: step.scratch for step in steps}
    holders = Counter(each.buffer for each in graph.inputs)
    holders.update(each for each in graph.buffers if each not in graph.dead)
    held = peak = 0
    for number, node in enumerate(graph.nodes):
        if node.result:
            holders[node.result.buffer] += 1
            held += 0 if node.result.base else _bytes([node.result])
        peak = max(peak, held + scratch.get(number, 0))
        for value in node.frees:
            holders[value.buffer] -= 1
            held -= 0 if holders[value.buffer] else _bytes([value.buffer])
    return peak


def first_over(schedule: Sequence[Scheduled], most: int) -> range | None:
    """The nodes of the first step that allocates, and then holds more than `most` bytes.

    The single numbers that are made ahead of a fused kernel are not counted.
    """
    for step, _, donors, held in schedule:
        if not step.nodes:
            most += _bytes(step.new)
        elif len(donors) < len(step.new) and held + step.scratch > most:
            return step.nodes
    return None
