"""What a generated kernel is keyed on, and the words that it takes when it is launched.

Sizes, strides, offsets and constants are all words, so that one kernel serves every step of a loop.
A kernel also gets its call's *frame*, an array of int64 with a status and each slot's address.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tensorwire_api.dtypes import DType
from tensorwire_api.schema.spec import Ints
from tensorwire_server.compiler.nests.ir import ARENA, Check, Instruction, Nest, UncompilableError

MOST_INSTRUCTIONS = 50_000
"""In the distinct kernels of one function, by `weight`. This bounds the time to compile."""

#: Places in a frame. The first index out of range leaves its check's number, and itself.
FAILED_CHECK, FAILED_INDEX, FUEL, PROGRESS, SLOTS = range(5)

#: Where an operand lies: in a slot; in a thread's part of the arena; or nowhere, being a number.
IN_SLOT, LOCAL, COUNTED = range(3)
#: How it steps along the last axis: not at all, to the next element, or by any stride.
UNIFORM, PACKED, STRIDED = range(3)


class Operand(NamedTuple):
    """An access, with its sizes left open."""

    dtype: DType
    place: int
    step: int
    anchored: bool


class Signature(NamedTuple):
    """A nest, with its sizes left open. It holds no text and no number from a client.

    A launch's words are the length of each axis; then for each operand its slot, its offset, the
    place in the arena of its anchor if it has one, and its strides; and then the constants.
    """

    code: tuple[Instruction, ...]
    results: Ints
    reduction: str | None
    rank: int
    reduced: Ints
    axis: int
    operands: tuple[Operand, ...]


def split(nest: Nest, checks: list[Check]) -> tuple[Signature, list[int]]:
    """A nest's kernel and its words. Its checks join `checks`, where the first is number 1."""
    words, operands = [*nest.shape], []
    for buffer, offset, strides, dtype, anchor in nest.accesses:
        if buffer is None:
            place, size = COUNTED, 1
            words += ARENA, offset
        else:
            place, size = LOCAL if buffer.local else IN_SLOT, dtype.itemsize
            words += buffer.slot, buffer.place + offset
        if anchor:
            words.append(anchor.place)
        words += strides
        last = strides[-1] if strides else 0
        step = UNIFORM if not last else PACKED if last == size else STRIDED
        operands.append(Operand(dtype, place, step, anchor is not None))
    for number in nest.numbers:
        if type(number) is Check:
            checks.append(number)
        words.append(len(checks) if type(number) is Check else number)
    rank, axis = len(nest.shape), nest.axis if nest.shape else -1
    found = Signature(
        nest.code, nest.results, nest.reduction, rank, nest.reduced, axis, (*operands,)
    )
    return found, words


class Kernels(dict[Signature, Any]):
    """One function's kernels, each compiled when it is first asked for."""

    def __init__(self, build: Callable[[Signature], Any], stop: Callable[[], None]) -> None:
        """`stop` is called before each is compiled, and may raise."""
        self._build, self._stop, self._instructions = build, stop, 0

    def __missing__(self, signature: Signature) -> Any:
        self._instructions += weight(signature)
        if self._instructions > MOST_INSTRUCTIONS:
            raise UncompilableError("it has too many distinct kernels")
        self._stop()
        self[signature] = found = self._build(signature)
        return found


def weight(signature: Signature) -> int:
    """What a kernel counts for against a limit. Even the shortest takes time and pages."""
    return max(len(signature.code), 50)
