"""The pass that fuses, and that drops dead code.

It goes backwards, so that it meets a statement when all of its readers are known. If the statement
alone writes its buffer, its expression can take the place of their loads, through whatever views
they have. That is done if nothing overwrites its operands meanwhile, and little is computed twice.

An op that values can make fail is never dead, since its error is an effect.
"""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tensorwire_api.ops.elementwise import pow_
from tensorwire_api.schema.spec import Ints
from tensorwire_server.compiler.nests.builder import packed
from tensorwire_server.compiler.nests.ir import (
    ARENA,
    Access,
    Apply,
    Block,
    Buffer,
    Choice,
    Gather,
    LibraryCall,
    Position,
    Repeat,
    Statement,
    items_in,
    overlap,
    parts_of,
    reads_of,
    rewritten,
)

_CHEAP = {"add", "subtract", "multiply", "negative", "abs", "astype", "where", "complex", "conj"}
_CHEAP |= {"maximum", "minimum", "less", "less_equal", "greater", "greater_equal", "equal"}
_CHEAP |= {"not_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert"}
_DEAR = 12  # simple ops that any other costs as much as
# Parts of one kernel's expression. Compiling takes longer than in proportion to them, and
# scalar code gains little from a long kernel.
_MOST_PARTS, _MOST_SCALAR_PARTS = 320, 48
_MOST_BOXES = 32  # into which choices may cut one nest
_MOST_WRITES = 16  # looked at for one operand, which keeps the pass linear

_Move: TypeAlias = tuple[Ints, tuple[Ints, ...]]


@dataclass(eq=False, slots=True)
class _Root:
    """A statement that stays, and so becomes a kernel."""

    statement: Statement
    place: int
    region: Block
    size: int
    room: int
    loads: set[Access] = field(default_factory=set)
    cuts: set[Access] = field(default_factory=set)


def inline(body: Block, storing: int) -> Block:
    """The statements that stay, each with those that it has absorbed."""
    return _Inliner(body, storing).region(body, None)


def _costs(body: Block) -> dict[Buffer | None, int]:
    """For each buffer, the cost of an element, with what would be inlined into it."""
    statements = [(x, parts_of(x.value)) for x in items_in(body) if type(x) is Statement]
    readers = Counter(x.buffer for _, parts in statements for x in {*parts} if type(x) is Access)
    costs: dict[Buffer | None, int] = {}
    for item, parts in statements:
        cost = 0
        for x in parts:
            if type(x) is Access:
                cost += costs.get(x.buffer, 1) if readers[x.buffer] == 1 else 1
            elif type(x) is Apply:
                cost += 1 if x.name in _CHEAP else _DEAR
            elif type(x) is Gather:
                cost += _DEAR
        if not any(type(x) in (Apply, Gather) for x in parts):  # a copy is its source
            cost = max(costs.get(x.buffer, 0) if type(x) is Access else 0 for x in parts)
        if not item.reduction and item.target.buffer.writes == 1:  # type: ignore[union-attr]
            costs[item.target.buffer] = cost
    return costs


class _Inliner:
    def __init__(self, body: Block, storing: int) -> None:
        self._storing, self._costs, self._place = storing, _costs(body), 0
        self._uses: dict[Buffer | None, list[tuple[_Root, Access]]] = defaultdict(list)
        self._stored: set[Buffer | None] = set()
        """Buffers that something later needs in memory."""
        self._writes: dict[Buffer | None, list[tuple[int, Access, Ints]]] = defaultdict(list)
        """The later writes to each buffer, the nearest last. Places count down."""
        self._loop = 0
        """The place of the nearest later loop, during which others may write to the inputs."""

    def region(self, block: Block, looping: Block | None) -> Block:
        """`looping` is set inside a loop, where a write may be for a read that comes before it."""
        found: Block = []
        for item in reversed(block):
            self._place -= 1
            if type(item) is Statement:
                buffer: Any = item.target.buffer
                parts = parts_of(item.value)
                needed = self._is_live(buffer, looping) or Position in map(type, parts)
                if not needed or self._absorb(item, parts, block):
                    continue
                self._keep(item, parts, block)
            elif type(item) is LibraryCall:
                op = item.node.form.call.op
                can_fail = op.can_fail or op is pow_  # an integer's, for a negative exponent
                if not (
                    can_fail or any(self._is_live(x.access.buffer, looping) for x in item.writes)
                ):
                    continue
                for access, _ in (*item.reads, *item.writes):
                    self._stored.update((access.buffer, access.anchor))
                for access, spec in item.writes:
                    self._writes[access.buffer].append((self._place, access, spec.shape))
            else:
                self._stored.update((item.predicate.buffer, item.predicate.anchor))
                inside = block if type(item) is Repeat else looping
                second = self.region(item.second, inside)
                item = type(item)(item.predicate, self.region(item.first, inside), second)
                self._loop = self._place if type(item) is Repeat else self._loop
            found.append(item)
        return found[::-1]

    def _is_live(self, buffer: Any, looping: Block | None) -> bool:
        if buffer.slot != ARENA or buffer in self._uses or buffer in self._stored:
            return True
        return buffer.writes > 1 and (looping is not None or buffer.reach is not None)

    def _keep(self, item: Statement, parts: list[Any], block: Block) -> None:
        size = math.prod(item.shape)
        root = _Root(
            item, self._place, block, size, _MOST_PARTS if size > 1 else _MOST_SCALAR_PARTS
        )
        self._stored.add(item.target.anchor)
        self._writes[item.target.buffer].append((self._place, item.target, item.shape))
        self._note(root, parts)

    def _note(self, root: _Root, parts: list[Any]) -> None:
        """Record what an expression that is now part of a root reads."""
        root.room -= len(parts)
        # A load under a choice has no meaning outside of its piece, so nothing is inlined into it.
        pieces = [x.place for x in parts if type(x) is Choice]
        root.cuts.update(pieces)
        for x in parts:
            if type(x) is Gather:
                self._stored.update((x.source.buffer, x.source.anchor))
            elif type(x) is Access and x.buffer is not None:
                if pieces or x.anchor:
                    self._stored.update((x.buffer, x.anchor))
                elif x not in root.loads:
                    root.loads.add(x)
                    self._uses[x.buffer].append((root, x))

    def _absorb(self, item: Statement, parts: list[Any], block: Block) -> bool:
        """Inline a statement into all of its readers, if that can and should be done."""
        buffer: Any = item.target.buffer
        if item.reduction or buffer.writes > 1 or buffer.slot or buffer in self._stored:
            return False
        uses, size = self._uses[buffer], math.prod(item.shape)
        evaluations = sum(root.size for root, _ in uses)
        if (evaluations - size) * self._costs[buffer] > self._storing * size:
            return False
        if any(type(x) is Position for x in parts) and not any(
            _reads_all(load, root.statement.shape) for root, load in uses
        ):
            return False  # an index that nobody reads must still be in range
        values, added = [], Counter[_Root]()
        for root, load in uses:
            added[root] += len(parts)
            if added[root] > root.room or (root.region is not block and reads_of(item.value)):
                return False
            value = _seen_through(item, load, root.statement.shape)
            if value is None or not self._fits(value, root):
                return False
            values.append(value)
        for (root, load), value in zip(uses, values, strict=True):
            root.statement.inlined[load] = value
            self._note(root, parts if value is item.value else parts_of(value))
        del self._uses[buffer]
        return True

    def _fits(self, value: Any, root: _Root) -> bool:
        """Whether a root would get the same from an expression as it has in its own place."""
        statement, cuts = root.statement, set()
        for x in parts_of(value):
            if type(x) is Choice:
                axes = [n for n, stride in enumerate(x.place.strides) if stride]
                if len(axes) > 1 or (axes and axes[0] in statement.reduced):
                    return False
                cuts.add(x.place)
            elif type(x) is Gather or type(x) is Access:
                source = x.source if isinstance(x, Gather) else x
                if source.buffer and source.buffer.region is None and self._loop < root.place:
                    return False
                for count, write in enumerate(reversed(self._writes.get(source.buffer, ()))):
                    place, target, shape = write
                    if place > root.place:
                        break
                    if count == _MOST_WRITES or type(x) is Gather:
                        return False
                    in_step = place == root.place and x == target
                    if not in_step and overlap(source, statement.shape, target, shape):
                        return False
        along = Counter(tuple(map(bool, each.strides)) for each in cuts and cuts | root.cuts)
        return math.prod(count + 1 for count in along.values()) <= _MOST_BOXES


def _reads_all(load: Access, shape: Ints) -> bool:
    """True only if a load is sure to meet every element of its buffer."""
    covered = load.dtype.itemsize
    for stride, length in sorted(zip(map(abs, load.strides), shape, strict=True)):
        if stride <= covered:
            covered += stride * (length - 1)
    return load.buffer is not None and covered == load.buffer.end


def _seen_through(item: Statement, load: Access, shape: Ints) -> Any:
    """A statement's expression at the indices of a reader's `shape`; None if that is not affine."""
    if load.dtype != item.target.dtype:  # a part of a complex number
        return None
    if load == item.target and shape == item.shape:
        return item.value
    size = load.dtype.itemsize
    move = _move(item.shape, size, load.offset, load.strides, shape)
    if move is not None:
        return rewritten(item.value, lambda x: x.moved(*move))
    # A reader that reshapes can still be served if every operand is laid out as the result is.
    last = max((n for n, length in enumerate(item.shape) if length > 1), default=None)
    order, uneven = packed(item.shape, 1), []

    def flat(x: Access) -> Access:
        step = 0 if last is None else x.strides[last]
        if x.strides != tuple(step * each for each in order):
            uneven.append(x)
        strides = tuple(each // size * step for each in load.strides)
        return x._replace(offset=x.offset + load.offset // size * step, strides=strides)

    value = rewritten(item.value, flat)
    return None if uneven else value


@functools.lru_cache(4096)
def _move(whole: Ints, size: int, offset: int, strides: Ints, shape: Ints) -> _Move | None:
    """A layout inside a packed array, as the index of its first element and one for each stride."""

    def index(distance: int) -> Ints:
        rest, digits = abs(distance) // size, []
        for length in whole[:0:-1]:
            rest, digit = divmod(rest, length)
            digits.append(digit)
        return tuple(-n if distance < 0 else n for n in (rest, *digits[::-1]))[: len(whole)]

    origin, axes = index(offset), tuple(map(index, strides))
    for n, length in enumerate(whole):
        reach = [(count - 1) * axis[n] for count, axis in zip(shape, axes, strict=True)]
        low, high = sum(min(each, 0) for each in reach), sum(max(each, 0) for each in reach)
        if origin[n] + low < 0 or origin[n] + high >= length:
            return None
    return origin, axes
