"""A session's templates, and reading the words that fill their holes.

A reader takes a record's words and gives the key of its form, its operands, and its sizes. The key
holds the template, each tensor's kind and each int's class, and no shape or bound. The common
patterns of holes have readers of their own, which are quicker than the general one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import length_hint
from typing import Any, TypeAlias

from tensorwire_api import errors, limits
from tensorwire_api.schema.spec import Scalar, int_class
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import functions, templates
from tensorwire_api.wire.templates import word_to_float

Key: TypeAlias = tuple[Any, ...]
#: By id, anything that has a `spec`: a session's handles, or the values of a graph.
Tensors: TypeAlias = dict[int, Any]
Filled: TypeAlias = tuple[Key, Sequence[Any], tuple[Any, ...]]
Words: TypeAlias = Iterator[int]

_TENSOR, _BOOL, _INT, _FLOAT = pb.HOLE_TENSOR, pb.HOLE_BOOL, pb.HOLE_INT, pb.HOLE_FLOAT
_BOUND = pb.HOLE_BOUND


class ParsedTemplate:
    """A template, with a reader for its records."""

    __slots__ = ("bounds", "holes", "is_call", "message", "op", "read", "results", "size", "words")

    def __init__(self, message: pb.Template) -> None:
        if message.id == templates.CONSTANT:
            raise errors.InvalidValueError("template ids start at 1")
        limits.TEMPLATES.check(message.id)
        limits.RESULTS.check(message.results)
        serialized = message.SerializeToString()
        limits.TEMPLATE_BYTES.check(len(serialized))
        templates.require_bounded(message)
        self.message = pb.Template.FromString(serialized)  # a part would keep its batch alive
        self.size = len(serialized)
        self.op, self.results = message.op, message.results
        self.is_call = message.op == functions.CALL
        """Whether its records call a function instead of an op."""
        self.holes: list[int] = []
        templates.decode(message, self.holes.append)
        self.bounds = self.holes.count(_BOUND)
        self.words = 2 + len(self.holes) + self.holes.count(pb.HOLE_COMPLEX) + self.results
        """The length of a record."""
        self.read = _READERS.get(tuple(self.holes), _any_holes)
        """Raises KeyError for an unknown id, and StopIteration if the words run out."""
        if self.bounds and self.holes[: 1 + self.bounds] == [_TENSOR] + [_BOUND] * self.bounds:
            self.read = _INDEXED.get(tuple(self.holes[1 + self.bounds :]), _any_holes)

    def arguments(self, operands: Sequence[Any], sizes: Sequence[Any]) -> dict[str, Any]:
        """The arguments of one record, as a declaration takes them."""
        bounds, slots = iter(sizes[len(sizes) - self.bounds :]), enumerate(operands)

        def fill(hole: int) -> Any:
            if hole == _BOUND:
                return next(bounds)
            slot, value = next(slots)
            return value.spec.in_slot(slot) if hole == _TENSOR else Scalar(value, slot)

        return templates.decode(self.message, fill)


class Repeats:
    """The records right after the one just read that are the same, word for word."""

    __slots__ = ("_code", "_length", "_most", "_words", "taken")

    def __init__(self, code: list[int], words: Words, length: int, most: int) -> None:
        self._code, self._words, self._length, self._most, self.taken = code, words, length, most, 0

    def take(self, most: int) -> int:
        """Read past at most that many of them, and say how many there were."""
        code, length = self._code, self._length
        place = first = len(code) - length_hint(self._words)
        record, end = code[first - length : first], first + length * min(most, self._most)
        while place < end and code[place : place + length] == record:
            place += length
        next(islice(self._words, place - first, place - first), None)
        self.taken = (place - first) // length
        return self.taken


def _any_holes(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    key: list[Any] = [template]
    operands: list[Any] = []
    specs, bounds = [], []
    for hole in template.holes:
        word = next(words)
        if hole == _TENSOR:
            operands.append(x := tensors[word])
            specs.append(x.spec)
            key.append(x.spec.kind)
        elif hole == _BOUND:
            bounds.append(word)
        elif hole == _FLOAT:
            operands.append(word_to_float(word))
        elif hole == _INT:
            operands.append(word)
            key.append(int_class(word))
        elif hole == _BOOL:
            operands.append(bool(word))
        else:
            operands.append(complex(word_to_float(word), word_to_float(next(words))))
    return tuple(key), operands, (*specs, *bounds)


def _tensor(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    x = tensors[next(words)]
    return (template, x.spec.kind), (x,), (x.spec,)


def _two_tensors(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    x1, x2 = tensors[next(words)], tensors[next(words)]
    return (template, x1.spec.kind, x2.spec.kind), (x1, x2), (x1.spec, x2.spec)


def _tensor_and_float(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    x = tensors[next(words)]
    return (template, x.spec.kind), (x, word_to_float(next(words))), (x.spec,)


def _float_and_tensor(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    scalar, x = word_to_float(next(words)), tensors[next(words)]
    return (template, x.spec.kind), (scalar, x), (x.spec,)


def _selection(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    x = tensors[next(words)]
    sizes = x.spec, *islice(words, template.bounds)
    if len(sizes) <= template.bounds:
        raise StopIteration
    return (template, x.spec.kind), (x,), sizes


def _assignment(template: ParsedTemplate, words: Words, tensors: Tensors) -> Filled:
    x, bounds = tensors[next(words)], [*islice(words, template.bounds)]
    value = tensors[next(words)]
    return (template, x.spec.kind, value.spec.kind), (x, value), (x.spec, value.spec, *bounds)


_Reader: TypeAlias = Callable[[ParsedTemplate, Words, Tensors], Filled]
_READERS: dict[tuple[int, ...], _Reader] = {
    (_TENSOR,): _tensor,
    (_TENSOR, _TENSOR): _two_tensors,
    (_TENSOR, _FLOAT): _tensor_and_float,
    (_FLOAT, _TENSOR): _float_and_tensor,
}
#: For a tensor and its bounds, by the holes that follow them.
_INDEXED: dict[tuple[int, ...], _Reader] = {(): _selection, (_TENSOR,): _assignment}
