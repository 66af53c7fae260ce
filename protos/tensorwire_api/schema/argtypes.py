"""The types of an op's arguments, read from a declaration's annotations.

An annotation is the type that the declaration's body sees. Its `ArgType` says what users may
write instead: the casts (list for tuple, int for float, scalar for tensor) and the normalisers
(int to pair, string to enum, name to dtype). A bool is no int unless `BoolOrInt` says so.
"""

from __future__ import annotations

import enum
import numbers
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from tensorwire_api import dtypes, limits
from tensorwire_api.dtypes import DType, Number
from tensorwire_api.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api.schema.spec import Ints, Scalar, Tensor

IndexItem: TypeAlias = int | slice | Tensor | types.EllipsisType | None


class MismatchError(Exception):
    """A value is not of the type. The signature turns this into the user's error."""


class Role(enum.Enum):
    """What an argument may hold, which decides how it travels and how JSON gives it."""

    SETTING = enum.auto()
    TEXT = enum.auto()  # a setting whose strings are never numbers
    DEVICE = enum.auto()
    TENSOR = enum.auto()
    OPERAND = enum.auto()  # a tensor or a scalar
    WRITTEN = enum.auto()
    INDEX = enum.auto()


@dataclass(frozen=True)
class ArgType:
    """What one parameter accepts."""

    label: str
    """The type as errors show it."""
    hint: str
    """The type as the SDK annotates it."""
    convert: Callable[[Any], Any]
    """Casts and normalises a value, or raises `MismatchError`."""
    role: Role = Role.SETTING
    sequence: bool = False
    """Whether tensors come several at a time."""
    reads: bool = True
    """Whether a kernel gets the tensor's data."""
    bounds: bool = False
    """Whether its ints travel with each call, as those of an index or a shape do."""


def _bool(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise MismatchError
    return bool(value)


def _int(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise MismatchError
    limits.INTEGER_BITS.check(int(value).bit_length())
    return int(value)


def _bool_or_int(value: Any) -> int:
    return int(value) if isinstance(value, bool | np.bool_) else _int(value)


def _float(value: Any) -> float:
    return float(value if isinstance(value, float | np.floating) else _int(value))


def _number(value: Any) -> Number:
    if isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        return complex(value)
    if isinstance(value, float | np.floating):
        return float(value)
    return _bool(value) if isinstance(value, bool | np.bool_) else _int(value)


def _str(value: Any) -> str:
    if not isinstance(value, str):
        raise MismatchError
    return str(value)


def _none(value: Any) -> None:
    if value is not None:
        raise MismatchError


def _dtype(value: Any) -> DType:
    scalar_type = isinstance(value, type) and (
        issubclass(value, np.generic) or value in dtypes.DEFAULTS
    )
    if not scalar_type and not isinstance(value, str | np.dtype):
        raise MismatchError
    return dtypes.as_dtype(value)


def device_name(text: str) -> str:
    """A device's name in its one spelling: `CUDA` and ` cuda:00` are `cuda:0`."""
    match = re.fullmatch(r"(cpu|cuda)(?:\s*:\s*([0-9]{1,6}))?", text.strip().lower())
    return f"{match[1]}:{int(match[2] or 0)}" if match else text


def _tensor(value: Any) -> Tensor:
    if not isinstance(value, Tensor) or isinstance(value, Scalar):
        raise MismatchError
    return value


def _operand(value: Any) -> Tensor:
    return value if isinstance(value, Tensor) else Scalar(_number(value))


def _int_tensor(value: Any) -> Tensor:
    if _tensor(value).dtype not in dtypes.INTEGER:
        raise DTypeError("indices must be integers, not {dtype}", dtype=value.dtype)
    return _tensor(value)


def _written(value: Any) -> Tensor:
    if _tensor(value).readonly:
        raise InvalidValueError("cannot write into a read-only view; copy it first")
    return _tensor(value)


def _items(convert: Callable[[Any], Any], value: Any) -> tuple[Any, ...]:
    if not isinstance(value, tuple | list):
        raise MismatchError
    limits.SEQUENCE_ITEMS.check(len(value))
    return tuple(map(convert, value))


def _ints(value: Any) -> Ints:
    return _items(_int, value) if isinstance(value, tuple | list) else (_int(value),)


def as_shape(value: Any) -> Ints:
    """One length or several, none of them negative."""
    shape = _ints(value)
    limits.DIMENSIONS.check(len(shape))
    if any(length < 0 for length in shape):
        raise ShapeError("shape {shape} has a negative length", shape=shape)
    return shape


def _pair(value: Any) -> Ints:
    pair = _ints(value)
    if len(pair) not in (1, 2):
        raise MismatchError
    return pair * (2 // len(pair))


def _slice_part(part: Any) -> int:
    """Clipped to 64 bits, which selects the same, because rules take every part for a bound."""
    return min(max(_bool_or_int(part), -(2**63)), 2**63 - 1)


def _index_item(item: Any) -> IndexItem:
    if isinstance(item, slice):
        parts = item.start, item.stop, item.step
        return slice(*(None if part is None else _slice_part(part) for part in parts))
    if item is None or item is Ellipsis or isinstance(item, bool):
        return item
    return _tensor(item) if isinstance(item, Tensor) else _int(item)


def _index(value: Any) -> tuple[IndexItem, ...]:
    return _items(_index_item, value if isinstance(value, tuple) else (value,))


_TENSOR = ArgType("Tensor", "ArrayLike", _tensor, Role.TENSOR)
_INTS = ArgType("int | tuple of int", "int | Sequence[int]", _ints)

#: A tensor, or a Python scalar in its place.
Operand: TypeAlias = Annotated[
    Tensor, ArgType("Tensor | number", "ArrayLike", _operand, Role.OPERAND)
]
IntTensor: TypeAlias = Annotated[Tensor, replace(_TENSOR, convert=_int_tensor)]
#: A tensor whose data no kernel reads, so it may be uninitialized or on another device.
Unread: TypeAlias = Annotated[Tensor, replace(_TENSOR, reads=False)]
#: A tensor that the op writes into.
Written: TypeAlias = Annotated[Tensor, ArgType("Tensor", "ArrayLike", _written, Role.WRITTEN)]
BoolOrInt: TypeAlias = Annotated[int, ArgType("int | bool", "int", _bool_or_int)]
#: One int or several.
IntOrInts: TypeAlias = Annotated[Ints, _INTS]
#: The same, as lengths, which may change from one step of a loop to the next.
Lengths: TypeAlias = Annotated[Ints, replace(_INTS, bounds=True)]
#: The same, none of them negative.
Shape: TypeAlias = Annotated[Ints, replace(_INTS, convert=as_shape, bounds=True)]
#: An int that may change in that way.
Count: TypeAlias = Annotated[int, ArgType("int", "int", _int, bounds=True)]
#: Two ints, or one for both.
Pair: TypeAlias = Annotated[Ints, replace(_INTS, label="int | pair of int", convert=_pair)]
Index: TypeAlias = Annotated[
    tuple[IndexItem, ...], ArgType("index", "Any", _index, Role.INDEX, bounds=True)
]
#: Where the results go. The caller resolves it; a declaration's body has no use for it.
Device: TypeAlias = Annotated[
    str, ArgType("device", "Device | str", lambda value: device_name(_str(value)), Role.DEVICE)
]

_PLAIN: dict[object, ArgType] = {
    bool: ArgType("bool", "bool", _bool),
    int: ArgType("int", "int", _int),
    float: ArgType("float", "float", _float),
    complex: ArgType("number", "complex", _number),
    str: ArgType("str", "str", _str, Role.TEXT),
    types.NoneType: ArgType("None", "None", _none),
    Tensor: _TENSOR,
    DType: ArgType("dtype", "DTypeLike", _dtype, Role.TEXT),
    Any: ArgType("any", "Any", lambda value: value),
}


def _choice(choices: dict[str, Any]) -> ArgType:
    shown = [f'"{name}"' for name in choices]

    def convert(value: Any) -> Any:
        name = _str(value.value if isinstance(value, enum.Enum) else value)
        if name not in choices:
            raise InvalidValueError(
                "'{value}' is not one of {accepted}", value=name, accepted=", ".join(shown)
            )
        return choices[name]

    return ArgType(" | ".join(shown), f"Literal[{', '.join(shown)}]", convert, Role.TEXT)


def _sequence(item: ArgType) -> ArgType:
    label = f"tuple of ({item.label})" if "|" in item.label else f"tuple of {item.label}"
    hint = f"Sequence[{item.hint}]"
    return ArgType(label, hint, lambda value: _items(item.convert, value), item.role, True)


def _union(members: list[ArgType]) -> ArgType:
    def convert(value: Any) -> Any:
        for member in members:
            try:
                return member.convert(value)
            except MismatchError:
                continue
        raise MismatchError

    role = max((member.role for member in members), key=lambda role: role.value)
    return ArgType(
        " | ".join(member.label for member in members),
        " | ".join(member.hint for member in members),
        convert,
        role,
        any(member.sequence and member.role is role for member in members),
        bounds=any(member.bounds for member in members),
    )


def from_annotation(annotation: Any) -> ArgType:
    """The argument type that an annotation declares. `complex` stands for any number."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return typing.cast(ArgType, arguments[1])
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if origin is Literal:
        return _choice({name: name for name in arguments})
    if isinstance(annotation, enum.EnumType):
        members: list[enum.Enum] = list(annotation)
        return _choice({member.value: member for member in members})
    if origin is tuple and arguments[1:] == (...,):
        return _sequence(from_annotation(arguments[0]))
    if origin in (typing.Union, types.UnionType):
        return _union([from_annotation(member) for member in arguments])
    raise TypeError(f"{annotation!r} is not an argument type")
