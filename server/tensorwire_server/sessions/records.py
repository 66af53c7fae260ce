"""A session's templates, and reading the words that fill their holes.

A reader takes a record's words and gives a plan's cache key and its operands. The key holds all
that inference may depend on: the template, each tensor's spec, each int's class and each bound.
The common patterns of holes have readers of their own, which are quicker than the general one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeAlias

from tensorwire_api import errors, limits
from tensorwire_api.schema.spec import Scalar, int_class
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import templates
from tensorwire_api.wire.templates import word_to_float
from tensorwire_server.memory.storage import Handle

Key: TypeAlias = tuple[Any, ...]
Tensors: TypeAlias = dict[int, Handle]
Filled: TypeAlias = tuple[Key, Sequence[Any]]

_TENSOR, _BOOL, _INT, _FLOAT = pb.HOLE_TENSOR, pb.HOLE_BOOL, pb.HOLE_INT, pb.HOLE_FLOAT
_BOUND = pb.HOLE_BOUND


class Template:
    """A template, with a reader for its records."""

    __slots__ = ("holes", "message", "read", "results", "size", "words")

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
        self.results = message.results
        self.holes: list[int] = []
        templates.decode(message, self.holes.append)
        self.words = 2 + len(self.holes) + self.holes.count(pb.HOLE_COMPLEX) + self.results
        """The length of a record."""
        indexed = self.holes[:1] == [_TENSOR] and set(self.holes[1:]) == {_BOUND}
        self.read = _indexed if indexed else _READERS.get(tuple(self.holes), _any_holes)
        """Raises KeyError for an unknown id, and StopIteration if the words run out."""

    def arguments(self, key: Key, operands: Sequence[Any]) -> dict[str, Any]:
        """The arguments of one record, as a declaration takes them."""
        keyed, slots = iter(key[1:]), enumerate(operands)

        def fill(hole: int) -> Any:
            in_key = next(keyed) if hole in (_TENSOR, _INT, _BOUND) else None
            if hole == _BOUND:
                return in_key
            slot, value = next(slots)
            return value.spec.in_slot(slot) if hole == _TENSOR else Scalar(value, slot)

        return templates.decode(self.message, fill)


def _any_holes(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    key: list[Any] = [template]
    operands: list[Any] = []
    for hole in template.holes:
        word = next(words)
        if hole == _TENSOR:
            operands.append(handle := tensors[word])
            key.append(handle.spec)
        elif hole == _BOUND:
            key.append(word)
        elif hole == _FLOAT:
            operands.append(word_to_float(word))
        elif hole == _INT:
            operands.append(word)
            key.append(int_class(word))
        elif hole == _BOOL:
            operands.append(bool(word))
        else:
            operands.append(complex(word_to_float(word), word_to_float(next(words))))
    return tuple(key), operands


def _tensor(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    x = tensors[next(words)]
    return (template, x.spec), (x,)


def _two_tensors(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    x1, x2 = tensors[next(words)], tensors[next(words)]
    return (template, x1.spec, x2.spec), (x1, x2)


def _tensor_and_float(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    x = tensors[next(words)]
    return (template, x.spec), (x, word_to_float(next(words)))


def _float_and_tensor(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    scalar, x = word_to_float(next(words)), tensors[next(words)]
    return (template, x.spec), (scalar, x)


def _indexed(template: Template, words: Iterator[int], tensors: Tensors) -> Filled:
    x, count = tensors[next(words)], len(template.holes)
    key = (template, x.spec, *islice(words, count - 1))
    if len(key) <= count:
        raise StopIteration
    return key, (x,)


_READERS: dict[tuple[int, ...], Callable[[Template, Iterator[int], Tensors], Filled]] = {
    (_TENSOR,): _tensor,
    (_TENSOR, _TENSOR): _two_tensors,
    (_TENSOR, _FLOAT): _tensor_and_float,
    (_FLOAT, _TENSOR): _float_and_tensor,
}
