"""Calls as session templates: encoding them, and filling their holes again.

A template holds a call's arguments in the order given. Tensors, scalar operands and the ints of
an index or a shape become holes, which each record fills in the order of a depth-first walk.
"""

from __future__ import annotations

import enum
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tensorwire_api import dtypes, limits
from tensorwire_api.errors import InvalidValueError, SignatureError
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import is_bound
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_api.v1 import session_pb2 as pb

CONSTANT = 0
"""The first word of a record that creates a tensor from inline bytes."""

_SCALAR_HOLES = {
    bool: pb.HOLE_BOOL,
    int: pb.HOLE_INT,
    float: pb.HOLE_FLOAT,
    complex: pb.HOLE_COMPLEX,
}
_NESTED = ("complex", "sequence", "slice")
_DOUBLE, _WORD = struct.Struct("<d"), struct.Struct("<q")


def float_to_word(value: float) -> int:
    """The bits of a float, as a word of a record."""
    word: int = _WORD.unpack(_DOUBLE.pack(value))[0]
    return word


def word_to_float(word: int) -> float:
    """The inverse of `float_to_word`."""
    value: float = _DOUBLE.unpack(_WORD.pack(word))[0]
    return value


def encode(call: Call, names: Iterable[str]) -> bytes:
    """A serialized template, with no id, for the named arguments of a call."""
    template = pb.Template(op=call.op.name, results=len(call.results))
    for name in names:
        bounds = call.op.signature.parameters[name].type.bounds
        _write(template.arguments.add(name=name).value, call.arguments[name], bounds)
    return template.SerializeToString()


def _write(term: pb.Term, value: Any, bounds: bool) -> None:
    match value:
        case None:
            term.SetInParent()
        case Scalar(slot=None):
            _write(term, value.value, False)
        case Scalar():
            term.hole = _SCALAR_HOLES[type(value.value)]
        case Tensor():
            term.hole = pb.HOLE_TENSOR
        case bool():
            term.boolean = value
        case int() if bounds and is_bound(value):
            term.hole = pb.HOLE_BOUND
        case int():
            term.integer = str(value)
        case float():
            term.real = value
        case complex():
            _write_all(term.complex, (value.real, value.imag), False)
        case enum.Enum():
            term.text = value.value
        case str():
            term.text = value.encode(errors="replace").decode()
        case np.dtype():
            term.text = dtypes.name(value)
        case tuple() | list():
            _write_all(term.sequence, value, bounds)
        case slice():
            _write_all(term.slice, (value.start, value.stop, value.step), bounds)
        case _ if value is Ellipsis:
            term.ellipsis = True
        case _:
            raise SignatureError("a {type} cannot be sent to the server", type=type(value).__name__)


def _write_all(terms: pb.Terms, values: Iterable[Any], bounds: bool) -> None:
    terms.SetInParent()
    for value in values:
        _write(terms.items.add(), value, bounds)


def require_bounded(template: pb.Template) -> None:
    """Refuse a template that is too deep or too long to decode, without walking all of it."""
    count = len(template.arguments)
    limits.ARGUMENT_VALUES.check(count)
    level, depth = [each.value for each in template.arguments], 0
    while groups := [getattr(t, kind).items for t in level for kind in _NESTED if t.HasField(kind)]:
        count, depth = count + sum(map(len, groups)), depth + 1
        limits.NESTING.check(depth)
        limits.SEQUENCE_ITEMS.check(max(map(len, groups)))
        limits.ARGUMENT_VALUES.check(count)
        level = [term for group in groups for term in group]


def decode(template: pb.Template, fill: Callable[[int], Any]) -> dict[str, Any]:
    """A template's arguments by name. `fill` is called with each hole in turn, for its value."""
    arguments = {each.name: _read(each.value, fill) for each in template.arguments}
    if len(arguments) < len(template.arguments):
        raise InvalidValueError("template {id} names an argument twice", id=template.id)
    return arguments


def _read(term: pb.Term, fill: Callable[[int], Any]) -> Any:
    match term.WhichOneof("kind"):
        case None:
            return None
        case "hole" if pb.HOLE_TENSOR <= term.hole <= pb.HOLE_BOUND:
            return fill(term.hole)
        case "boolean" | "real" | "text" as field:
            return getattr(term, field)
        case "integer" if re.fullmatch(r"-?[0-9]{1,400}", term.integer):
            return int(term.integer)
        case "complex" if [part.WhichOneof("kind") for part in term.complex.items] == ["real"] * 2:
            return complex(*_read_all(term.complex, fill))
        case "sequence":
            return tuple(_read_all(term.sequence, fill))
        case "slice" if len(term.slice.items) == 3:
            return slice(*_read_all(term.slice, fill))
        case "ellipsis":
            return Ellipsis
        case field:
            raise InvalidValueError("a template has a malformed {term}", term=field)


def _read_all(terms: pb.Terms, fill: Callable[[int], Any]) -> Iterator[Any]:
    return (_read(term, fill) for term in terms.items)
