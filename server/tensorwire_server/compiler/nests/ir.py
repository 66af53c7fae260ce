"""What the passes over a function work on.

A *statement* assigns an expression at every index of a shape, or reduces it along some axes. Views
are gone: every operand is an *access*, which says where the element for each index lies. A *nest*
is a statement after fusion, as flat code. Offsets and strides are in bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import gcd
from operator import mul
from typing import Any, NamedTuple, TypeAlias

from tensorwire_api.dtypes import DType
from tensorwire_api.graph import Node
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Compute, Device

ARENA = 0
"""The slot of the memory that all temporary buffers share. Input `n` has slot `n + 1`."""


class UncompilableError(Exception):
    """The function is left to the reference evaluator, for the reason given."""


class Target(NamedTuple):
    """What the passes need to know of a back end's code generator."""

    device: Device
    dtypes: frozenset[DType]
    """The real dtypes that it can load and store."""
    generates: Callable[[str, tuple[DType, ...]], bool]
    """Whether it has an elementwise op, for operands of these dtypes."""
    threads: int
    """How many independent pieces of a large nest it wants."""
    tiles: bool
    """Whether it has a cache to tile for, and a library for large matrix-vector products."""
    column_run: int = 128
    """Values of a column that one stage combines. More would leave threads idle."""
    storing: int = 6
    """How many simple ops take as long as storing an element and loading it again."""


@dataclass(eq=False, slots=True)
class Buffer:
    """Memory that no other buffer overlaps while both are in use."""

    end: int
    region: object = None
    """The block that defines it."""
    start: int = 0
    """Below 0 for an input that has negative strides."""
    slot: int = ARENA
    writes: int = 0
    """How many statements and calls write it."""
    reach: tuple[int, int] | None = None
    """Set if it is an *anchor*, which holds a view's offset: the least and the most that can be."""
    place: int = 0
    """Where it lies in the arena; or, if it is `local`, in a thread's part of it."""
    local: bool = False
    """Whether only one tile of it exists at a time."""
    spec: Tensor | None = None
    """Set if it becomes a result's storage."""


class Access(NamedTuple):
    """Where the element for each index lies. With no buffer, that number is itself the value."""

    buffer: Buffer | None
    offset: int
    strides: Ints
    dtype: DType
    anchor: Buffer | None = None
    """Holds a further offset, which depends on the data."""

    def span(self, shape: Ints) -> tuple[int, int]:
        """The first byte that it touches, and the one after the last."""
        low = high = self.offset
        for length, stride in zip(shape, self.strides):  # noqa: B905
            if stride > 0:
                high += (length - 1) * stride
            else:
                low += (length - 1) * stride
        return low, high + self.dtype.itemsize

    def moved(self, origin: Ints, axes: Sequence[Ints]) -> Access:
        """The same for other indices, which start at `origin` and each step by one of `axes`."""
        buffer, offset, strides, dtype, anchor = self
        steps = tuple([sum(map(mul, axis, strides)) for axis in axes])
        return Access(buffer, offset + sum(map(mul, origin, strides)), steps, dtype, anchor)


def overlap(first: Access, first_shape: Ints, second: Access, second_shape: Ints) -> bool:
    """False only if the two are sure to share no byte."""
    if first.buffer is not second.buffer:
        return False
    if first.anchor is not second.anchor:
        return True
    (low, high), (other_low, other_high) = first.span(first_shape), second.span(second_shape)
    if high <= other_low or other_high <= low:
        return False
    period = gcd(*first.strides, *second.strides)  # two columns of a matrix interleave
    gap = (second.offset - first.offset) % period if period else 0
    return gap < first.dtype.itemsize or period - gap < second.dtype.itemsize


class Number(NamedTuple):
    """A real constant, which reaches a kernel as an argument."""

    word: int
    """Its bytes, as the low ones of an int64."""
    dtype: DType


class Apply(NamedTuple):
    """An elementwise op, whose operands already have the dtypes that it takes."""

    name: str
    dtype: DType
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Check:
    """An axis that an index from the data selects along, and the node to blame if it is outside."""

    length: int
    stride: int
    axis: int
    node: Node = field(compare=False)


class Position(NamedTuple):
    """The offset that an int64 index stands for. One that is out of range fails, and gives 0."""

    operand: Expression
    dtype: DType
    check: Check


class Gather(NamedTuple):
    """The element of `source` that lies further on by the sum of some positions."""

    source: Access
    dtype: DType
    positions: tuple[Position, ...]


class Choice(NamedTuple):
    """One expression where `place`, which is a number, is negative, and another elsewhere.

    It costs nothing when it runs, since the nest is cut in two where the sign changes.
    """

    place: Access
    dtype: DType
    below: Expression
    above: Expression


Expression: TypeAlias = Access | Number | Apply | Position | Gather | Choice


def rewritten(value: Any, change: Callable[[Access], Any]) -> Any:
    """An expression with each access changed."""
    kind = type(value)
    if kind is Access:
        return change(value)
    if kind is Apply:
        return Apply(value[0], value[1], tuple([rewritten(x, change) for x in value[2]]))
    if kind is Position:
        return value._replace(operand=rewritten(value.operand, change))
    if kind is Gather:
        positions = tuple([rewritten(x, change) for x in value.positions])
        return Gather(change(value.source), value.dtype, positions)
    if kind is Choice:
        below, above = rewritten(value.below, change), rewritten(value.above, change)
        return Choice(change(value.place), value.dtype, below, above)
    return value


def parts_of(value: Any) -> list[Any]:
    """An expression and all that is in it, but for the accesses that gathers and choices own."""
    found = [value]
    for each in found:
        kind = type(each)
        if kind is Apply or kind is Gather:
            found += each[2]
        elif kind is Position:
            found.append(each.operand)
        elif kind is Choice:
            found += each[2:]
    return found


def reads_of(value: Any) -> list[Access]:
    """The accesses through which an expression reads memory."""
    every = (x.source if type(x) is Gather else x for x in parts_of(value))
    return [x for x in every if type(x) is Access and x.buffer is not None]


@dataclass(eq=False, slots=True)
class Statement:
    """`target = value` at each index. `value` reads nothing that another index writes."""

    shape: Ints
    target: Access
    value: Expression
    reduction: str | None = None
    """The elementwise op that combines the values along `reduced`."""
    reduced: Ints = ()
    inlined: dict[Access, Expression] = field(default_factory=dict)
    """Loads that are computed instead, each from an expression that may hold more of them."""


class Window(NamedTuple):
    """An array that a library call is given."""

    access: Access
    spec: Tensor


@dataclass(eq=False, slots=True)
class LibraryCall:
    """An op that runs through its own kernel."""

    node: Node
    compute: Compute
    operands: list[Any]
    """Windows, numbers, and None for a tensor that is not read."""
    results: list[Window]
    fills: bool
    """Whether `compute` takes its result's array after the operands, or else returns new ones."""
    written: Window | None
    work: int
    scratch: int

    @property
    def reads(self) -> list[Window]:
        """The operands that are arrays."""
        return [each for each in self.operands if type(each) is Window]

    @property
    def writes(self) -> list[Window]:
        """The arrays that it changes."""
        return [self.written] if self.written else self.results


class Repeat(NamedTuple):
    """Runs `first`, and while `predicate` is true, `second` and then `first` again."""

    predicate: Access
    first: Block
    second: Block


class Either(NamedTuple):
    """Runs `first` if `predicate` is true, and `second` if not."""

    predicate: Access
    first: Block
    second: Block


#: A name, the result's dtype, and then ints. For most names those number earlier instructions, and
#: the name is an elementwise op's. The others are:
#:
#: - "load" and "index", with the number of an access;
#: - "number", with the number of a constant;
#: - "position", with an instruction, and the number of the first of three constants: a `Check`'s
#:   length, its stride, and the check itself, for which the back end puts a positive number;
#: - "gather", with an instruction that gives an offset, and the number of an access.
Instruction: TypeAlias = tuple[Any, ...]


@dataclass(eq=False, slots=True)
class Nest:
    """A loop nest. At each index it reads all of its operands before it stores anything."""

    shape: Ints
    accesses: list[Access]
    """The first are stored to, one for each of `results`."""
    numbers: list[Any]
    code: tuple[Instruction, ...]
    results: Ints
    """Instructions. There are two for a complex number."""
    reduction: str | None = None
    reduced: Ints = ()
    axis: int = 0
    """The axis along which threads and tiles divide it."""


class Group(NamedTuple):
    """Nests that run tile by tile: each on the first rows, then each on the next, and so on."""

    nests: list[Nest]
    rows: int
    """It divides the length of each nest's `axis`."""
    tile: int
    """Rows."""
    threaded: bool
    scratch: Buffer
    """Holds each thread's tile of every local buffer. Its `end` is the size of one's part."""


Block: TypeAlias = list[Any]
REGIONS = (Repeat, Either)


def items_in(block: Block) -> Iterator[Any]:
    """Everything in a block, at any depth. A loop or a branch comes before its contents."""
    for item in block:
        yield item
        if type(item) in REGIONS:
            yield from items_in(item.first)
            yield from items_in(item.second)


def each_replaced(block: Block, kind: type, replace: Callable[[Any], Sequence[Any]]) -> Block:
    """A block in which others stand for each item of one kind."""
    found: Block = []
    for item in block:
        if type(item) is kind:
            found += replace(item)
        elif type(item) in REGIONS:
            inner = (each_replaced(each, kind, replace) for each in item[1:])
            found.append(type(item)(item.predicate, *inner))
        else:
            found.append(item)
    return found
