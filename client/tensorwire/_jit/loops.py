"""Records a loop, in terms of memory: its state is buffers that the body overwrites at its end.

A leaf of the state that the body gives back as the same object needs no buffer of its own. It stays
the caller's array, so that writes into it arrive, as they would in a Python loop. Which leaves are
such is known only after the body has been traced, so their definitions are recorded last.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.scalars import like
from tensorwire._jit import joins, trees
from tensorwire._jit.recorder import Recorder
from tensorwire._jit.traced import Region, Traced
from tensorwire_api.wire.functions import END, LOOP, TEST

STATES = "the states before and after the body"


@dataclass(slots=True)
class _Leaf:
    what: str
    """How errors name it."""
    first: Any
    """What the loop starts with: an array, a Python number, or a constant such as None."""
    packed: bool = False
    """Whether an earlier trace found that it needs a buffer with another layout or dtype."""
    kind: joins.ValueKind | None = None
    """None for a constant."""


def record_loop(
    recorder: Recorder,
    name: str,
    test: Callable[[Any], Any],
    body: Callable[[Any], Any],
    state: Any,
    prefix: str = "",
) -> Any:
    """Record `while test(state): state = body(state)`, and give the last state.

    Errors start with `name`, and leave `prefix` out of the path to a leaf.
    """
    what = f"{name}: {STATES}"
    found = [(path, joins.on_server(recorder, leaf)) for path, leaf in trees.leaves(state)]
    leaves = [
        _Leaf(what + joins.at(path.removeprefix(prefix)), first, kind=joins.kind_of(first))
        for path, first in found
    ]
    outer, nodes, draws = recorder.region, recorder.nodes, recorder.draws.copy()
    start = len(outer.records)
    with joins.nested(recorder):
        while True:  # a leaf asks for another trace at most a few times, as its kind only widens
            inside = [_stand_in(recorder, leaf) for leaf in leaves]
            with recorder.inside(testing := Region(recorder)):
                predicate = joins.predicate(recorder, name, test(trees.refilled(state, inside)))._id
            with recorder.inside(looping := Region(recorder)):
                after = trees.matching(state, body(trees.refilled(state, inside)), what)
                after = [joins.on_server(recorder, leaf) for leaf in after]
                rows = [*zip(leaves, inside, after, strict=True)]
                kept = [_is_kept(*row) for row in rows]
                rebound = [row for row, same in zip(rows, kept, strict=True) if not same]
                if not [leaf for leaf, old, new in rebound if _widen(leaf, old, new)]:
                    _overwrite([(old, new) for _, old, new in rebound])
                    break
            del outer.records[start:]
            recorder.nodes, recorder.draws = nodes, draws.copy()
    last = [_define(recorder, leaf, x, same) for (leaf, x, _), same in zip(rows, kept, strict=True)]
    outer.records += [LOOP], *testing.records, [TEST, predicate], *looping.records, [END]
    return trees.refilled(state, last)


def _stand_in(recorder: Recorder, leaf: _Leaf) -> Any:
    if leaf.kind is None:
        return leaf.first
    if leaf.kind.is_number or leaf.packed:
        device = leaf.first.device if isinstance(leaf.first, Array) else joins.home(recorder)
        return leaf.kind.dress(recorder.value(leaf.kind.spec(device)))
    return like(leaf.first, recorder.value(leaf.first._spec))


def _is_kept(leaf: _Leaf, old: Any, new: Any) -> bool:
    if leaf.kind is None:
        joins.require_same_constant(leaf.first, new, leaf.what)
        return True
    if leaf.kind.is_number:
        return new is old and not leaf.packed
    return (new is old or new is leaf.first) and not leaf.packed


def _widen(leaf: _Leaf, old: Traced, new: Any) -> bool:
    """Make a leaf fit what the body gives for it, and say whether the body must be traced again."""
    assert leaf.kind is not None
    kind = joins.joined(leaf.kind, new, leaf.what)
    again = kind != leaf.kind or not old._spec.contiguous or old._spec.readonly
    leaf.kind, leaf.packed = kind, leaf.packed or again
    return again


def _overwrite(pairs: list[tuple[Traced, Any]]) -> None:
    """Assign all at once, as in `a, b = b, a + b`."""
    changing = {old._buffer for old, _ in pairs}
    safe = [x.copy() if isinstance(x, Traced) and x._buffer in changing else x for _, x in pairs]
    for (old, _), new in zip(pairs, safe, strict=True):
        joins.assign(old, new)


def _define(recorder: Recorder, leaf: _Leaf, x: Any, kept: bool) -> Any:
    """Record what a stand-in is before the loop, and give what the leaf is after it."""
    if leaf.kind is None:
        return leaf.first
    if kept and not leaf.kind.is_number:
        view: Any = leaf.first[...]
        if x._buffer in recorder.written:
            recorder.write(view._buffer)
    else:
        joins.copy_as(leaf.first, x._spec)
    recorder.region.records[-1][-1] = x._number  # the op that was just recorded defines it
    return leaf.first if kept and isinstance(leaf.first, Array) else x
