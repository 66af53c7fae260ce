"""An op's arguments from JSON. Each parameter's declared type says how its value is read."""

from __future__ import annotations

import math
import re
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value

from tensorwire_api import limits
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.schema.argtypes import Role
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.signature import OpParameter
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.memory.storage import Handle
from tensorwire_server.service.json_values import EXACT, lost_digits, number_in, read_number
from tensorwire_server.sessions.names import NAME, Names

_INDEX_WORDS = {"...": ..., "…": ..., "None": None, "newaxis": None, "True": True, "False": False}
_BOUND = r"\s*([+-]?[0-9]{1,300}|None)?\s*"
_SLICE = re.compile(f"{_BOUND}:{_BOUND}(?::{_BOUND})?")
_INDEX_LENGTH = limits.Limit("characters of an index", 4096)


class Arguments:
    """Reads one call's arguments, and collects the tensors that they name. It needs no lock."""

    def __init__(self, table: Names) -> None:
        self.operands: list[Handle] = []
        self.names: list[str] = []
        self._table = table
        self._values = 0

    def tensor(self, name: str) -> Tensor:
        """The spec that stands for a named tensor in this call."""
        if (handle := self._table.tensors.get(name)) is None:
            raise self._table.missing(name)
        self.operands.append(handle)
        self.names.append(name)
        return handle.spec.in_slot(len(self.operands) - 1)

    def are_current(self) -> bool:
        """Whether each name still has the tensor that was found."""
        return [*map(self._table.tensors.get, self.names)] == self.operands

    def read(self, op: Op, args: Struct) -> dict[str, Any]:
        """The arguments by name, not yet checked against the signature."""
        parameters = op.signature.parameters
        self._count(len(args.fields))
        return {name: self._value(parameters.get(name), v) for name, v in args.fields.items()}

    def _count(self, values: int) -> None:
        self._values += values
        limits.ARGUMENT_VALUES.check(self._values)

    def _value(self, parameter: OpParameter | None, value: Value, depth: int = 1) -> Any:
        role = parameter.role if parameter else Role.TEXT
        match value.WhichOneof("kind"):
            case "list_value":
                items = value.list_value.values
                limits.NESTING.check(depth)
                limits.SEQUENCE_ITEMS.check(len(items))
                self._count(len(items))
                return [self._value(parameter, item, depth + 1) for item in items]
            case "string_value":
                return self._string(role, value.string_value)
            case "number_value":
                only_float = parameter is not None and parameter.type.label.startswith("float")
                return value.number_value if only_float else _whole(value.number_value)
            case "struct_value" if not set(value.struct_value.fields) <= {"re", "im"}:
                return {}  # which no parameter takes, so the signature's error shows it
            case "bool_value" | "struct_value":
                return read_number(value)
        return None

    def _string(self, role: Role, text: str) -> Any:
        if role in (Role.TEXT, Role.DEVICE):
            return text
        if role is Role.INDEX:
            return self._index(text)
        number = number_in(text)
        if number is not None:
            return number
        return text if role is Role.SETTING else self.tensor(text)

    def _index(self, text: str) -> tuple[Any, ...]:
        _INDEX_LENGTH.check(len(text))
        items = [item.strip() for item in text.split(",")]
        self._count(len(items))
        return tuple(map(self._index_item, items if items[-1] else items[:-1]))

    def _index_item(self, item: str) -> Any:
        if item in _INDEX_WORDS:
            return _INDEX_WORDS[item]
        if isinstance(number := number_in(item), int):
            return number
        if bounds := _SLICE.fullmatch(" ".join(item.split())):
            return slice(*(None if b in (None, "None") else int(b) for b in bounds.groups()))
        if NAME.fullmatch(item):
            return self.tensor(item)
        raise InvalidValueError(
            "'{item}' is not part of an index; write integers, slices, None, ... and tensor names, "
            'with commas between and no brackets, as in "1:3, ..."',
            item=item,
        )


def _whole(number: float) -> int | float:
    """A whole number is an int, unless it is -0.0 or beyond every integer dtype."""
    if not abs(number) <= 2**64 or number % 1 or (not number and math.copysign(1, number) < 0):
        return number
    if abs(number) >= EXACT:
        raise lost_digits(number)
    return int(number)
