"""A schedule as text, with a line for each launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from tensorwire_server.compiler.nests.ir import Block, Group, LibraryCall, Nest, Repeat

_MOST_LINES = 300


def show_launches(body: Block) -> str:
    """The text. A long one is cut short."""
    lines = [*islice(_lines(body, "    "), _MOST_LINES + 1)]
    if len(lines) > _MOST_LINES:
        lines[-1] = f"    ... (only the first {_MOST_LINES} lines are shown)"
    return "\n".join(["launches:", *lines])


def _lines(block: Block, indent: str) -> Iterator[str]:
    inner = indent + "    "
    for item in block:
        if type(item) is Nest:
            yield indent + _kernel(item)
        elif type(item) is LibraryCall:
            yield f"{indent}library call: {item.node.form.call.op.name}"
        elif type(item) is Group:
            threads = ", over threads" * item.threaded
            yield f"{indent}in tiles of {min(item.tile, item.rows)} of {item.rows} rows{threads}:"
            yield from _lines(item.nests, inner)
        else:
            first, second = ("loop", "while") if type(item) is Repeat else ("if", "else")
            yield f"{indent}{first}:"
            yield from _lines(item.first, inner)
            yield f"{indent}{second}:"
            yield from _lines(item.second, inner)


def _kernel(nest: Nest) -> str:
    lengths = (
        f"{nest.reduction} {x}" if n in nest.reduced else x for n, x in enumerate(nest.shape)
    )
    names = Counter(each[0] for each in nest.code if each[0] not in ("number", "position"))
    steps = (name if count == 1 else f"{count} {name}" for name, count in names.items())
    return f"kernel [{', '.join(map(str, lengths))}]: {', '.join(steps) or 'fill'}"
