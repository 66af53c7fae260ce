"""From a checked function to loop nests and library calls, by pure passes.

The passes, in order: `translate`, `simplify`, `inline`, `linearize`, `arrange`, `tile` and `arena`.
Sums may be taken in another order than the ops alone would take them. Nothing else changes but the
last digits of powers, of complex products, and of `exp`, `log`, `tanh`, `sin` and `cos`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tensorwire_api.graph.functions import Function
from tensorwire_server.compiler.nests import arena
from tensorwire_server.compiler.nests.arrange import arrange
from tensorwire_server.compiler.nests.inline import inline
from tensorwire_server.compiler.nests.ir import Access, Block, Buffer, Target, UncompilableError
from tensorwire_server.compiler.nests.linearize import linearize
from tensorwire_server.compiler.nests.simplify import simplify
from tensorwire_server.compiler.nests.tile import tile
from tensorwire_server.compiler.nests.translate import Placement, translate

__all__ = ["Placement", "Schedule", "Target", "UncompilableError", "schedule"]


class Schedule(NamedTuple):
    """What a function does, with a place in memory for everything."""

    body: Block
    outputs: list[Access]
    new: list[Buffer]
    """The buffers that outlive a call. Their slots follow the inputs'."""
    arena: int
    """The bytes that all other buffers share."""
    scratch: int
    """The most bytes that a library call allocates."""


def schedule(function: Function, placements: Sequence[Placement], target: Target) -> Schedule:
    """Run the passes, for arguments that overlap as `placements` say."""
    body, outputs, new, first_blocks = translate(function, placements, target)
    body = arrange(linearize(inline(simplify(body), target.storing)), target)
    # A buffer names its first block, which names the buffer. A busy server never gets round to
    # collecting such cycles, so they are cut here.
    for block in first_blocks:
        block.clear()
    if target.tiles:
        body = tile(body, target.threads)
    return Schedule(body, outputs, new, *arena.assign(body, outputs, target.threads))
