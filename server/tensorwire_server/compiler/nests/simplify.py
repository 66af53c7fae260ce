"""The pass that removes common subexpressions and needless copies.

Either way a buffer that is written once gives way to memory that already holds the same, and that
nothing writes afterwards. Its readers are redirected, and `inline` then finds its statement dead.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from tensorwire_api.graph.functions import is_random
from tensorwire_server.compiler.nests.builder import packed
from tensorwire_server.compiler.nests.ir import (
    ARENA,
    Access,
    Block,
    Buffer,
    LibraryCall,
    Repeat,
    Statement,
    Window,
    items_in,
    reads_of,
    rewritten,
)


def simplify(body: Block) -> Block:
    """A block with the same effects."""
    return _Simplifier().region(body)


def _is_final(buffer: Any) -> bool:
    """Whether a buffer is temporary, and only the item that defines it writes it."""
    return bool(buffer.writes == 1 and buffer.slot == ARENA)


class _Simplifier:
    def __init__(self) -> None:
        self._moved: dict[Buffer | None, tuple[Buffer, int]] = {}
        self._versions: Counter[Buffer | None] = Counter()

    def region(self, block: Block) -> Block:
        # What an outer block has computed is not reused: a later round of a loop may have changed
        # its operands.
        known: dict[Any, list[Buffer]] = {}
        found: Block = []
        # Between the rounds of a loop, another session may write to an input.
        steady = not any(type(each) is Repeat for each in items_in(block))
        for item in block:
            if type(item) is Statement:
                needed = self._statement(item, known, steady)
            elif type(item) is LibraryCall:
                needed = self._library_call(item, known)
            else:
                first, second = self.region(item.first), self.region(item.second)
                item, needed = type(item)(self._redirected(item.predicate), first, second), True
                known.clear()
            if needed:
                found.append(item)
        return found

    def _redirected(self, access: Access) -> Access:
        moved = self._moved
        if access.buffer in moved:
            buffer, offset = moved[access.buffer]
            access = access._replace(buffer=buffer, offset=access.offset + offset)
        return access._replace(anchor=moved[access.anchor][0]) if access.anchor in moved else access

    def _statement(self, item: Statement, known: dict[Any, list[Buffer]], steady: bool) -> bool:
        reads, moved = reads_of(item.value), self._moved
        if moved and any(x.buffer in moved or x.anchor in moved for x in (*reads, item.target)):
            item.value, item.target = (
                rewritten(x, self._redirected) for x in (item.value, item.target)
            )
            reads = reads_of(item.value)
        value, buffer = item.value, item.target.buffer
        assert buffer is not None
        if value == item.target:
            return False
        if buffer.writes == 1 and reads and buffer.region is not None:
            if _is_final(buffer) and not item.reduction and _is_plain_source(value, item, steady):
                moved[buffer] = value.buffer, value.offset  # type: ignore[union-attr, assignment]
                return False
            versions = tuple([self._versions[x.buffer] for x in reads])
            key = item.shape, value, item.reduction, item.reduced, versions, buffer.reach
            if self._repeats(key, [buffer], known):
                return False
        self._versions[buffer] += 1
        return True

    def _library_call(self, item: LibraryCall, known: dict[Any, list[Buffer]]) -> bool:
        def redirected(x: Any) -> Any:
            return Window(self._redirected(x.access), x.spec) if type(x) is Window else x

        item.operands, item.written = [*map(redirected, item.operands)], redirected(item.written)
        buffers: Any = [each.access.buffer for each in item.writes]
        if not (item.written or is_random(item.node.form)) and all(
            each.writes == 1 for each in buffers
        ):
            operands = (x if type(x) is Window else repr(x) for x in item.operands)
            versions = (self._versions[x.access.buffer] for x in item.reads)
            if self._repeats(
                (item.compute, *item.node.bounds, *operands, *versions), buffers, known
            ):
                return False
        self._versions.update(buffers)
        return True

    def _repeats(self, key: Any, buffers: list[Buffer], known: dict[Any, list[Buffer]]) -> bool:
        """Whether earlier buffers have taken the place of these, which `key` would define."""
        earlier = known.setdefault(key, buffers)
        if earlier is buffers or not all(map(_is_final, buffers)):
            return False
        self._moved.update((new, (old, 0)) for new, old in zip(buffers, earlier, strict=True))
        return True


def _is_plain_source(value: Any, item: Statement, steady: bool) -> bool:
    """Whether a statement only copies packed memory that will not change."""
    if type(value) is not Access or value.buffer is None or value.anchor:
        return False
    unchanging = (
        value.buffer.writes == 1
        if value.buffer.region is not None
        else steady and not value.buffer.writes
    )
    return unchanging and value.strides == packed(item.shape, value.dtype.itemsize)
