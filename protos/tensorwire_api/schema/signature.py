"""An op's parameters: matching a call to them, and saying what is wrong with one that fails."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorwire_api.errors import SignatureError
from tensorwire_api.schema.argtypes import ArgType, MismatchError, Role, from_annotation
from tensorwire_api.schema.spec import Scalar, Tensor

REQUIRED: Any = inspect.Parameter.empty
_SHOWN_ITEMS = 16


@dataclass(frozen=True, slots=True, eq=False)
class OpParameter:
    """One parameter of an op."""

    name: str
    type: ArgType
    role: Role
    default: Any
    kind: inspect._ParameterKind

    @property
    def keyword_only(self) -> bool:
        """Whether Python callers must name it."""
        return self.kind is inspect.Parameter.KEYWORD_ONLY


def _type_of(value: Any, depth: int = 2) -> str:
    """The type of a value, in the words of the valid form."""
    if isinstance(value, Scalar):
        value = value.value
    if isinstance(value, tuple | list) and value and depth:
        inner = " | ".join(dict.fromkeys(_type_of(v, depth - 1) for v in value[:_SHOWN_ITEMS]))
        return f"{type(value).__name__} of " + (f"({inner})" if "|" in inner else inner)
    if isinstance(value, slice) and depth:
        parts = (_type_of(part, 0) for part in (value.start, value.stop, value.step))
        return f"slice({', '.join(parts)})"
    if isinstance(value, Tensor):
        return "Tensor"
    if isinstance(value, np.dtype):
        return "dtype"
    return "None" if value is None else type(value).__name__


class Signature:
    """The parameters of an op, read from its declaration."""

    def __init__(self, name: str, declaration: Callable[..., Any]) -> None:
        hints = typing.get_type_hints(declaration, include_extras=True)
        self.name = name
        self.returns = hints["return"]
        self.parameters: dict[str, OpParameter] = {}
        for each in inspect.signature(declaration).parameters.values():
            kind = from_annotation(hints[each.name])
            self.parameters[each.name] = OpParameter(
                each.name, kind, kind.role, each.default, each.kind
            )
        self.positional = tuple(p for p in self.parameters.values() if not p.keyword_only)
        self._defaults = {
            p.name: p.type.convert(p.default)
            for p in self.parameters.values()
            if p.default is not REQUIRED
        }

    def __str__(self) -> str:
        return self._form((p.name, f"<{p.type.label}>") for p in self.parameters.values())

    def arrange(self, count: int, names: Sequence[str]) -> tuple[OpParameter, ...] | None:
        """The parameters that `count` positional arguments and these keywords stand for."""
        if count > len(self.positional) or not all(name in self.parameters for name in names):
            return None
        found = (*self.positional[:count], *(self.parameters[name] for name in names))
        return found if len(set(found)) == len(found) else None

    def bind(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value, cast and normalised, in the declaration's order."""
        if not arguments.keys() <= self.parameters.keys():
            raise self.mismatch((), arguments)
        try:
            return {
                name: p.type.convert(arguments[name]) if name in arguments else self._defaults[name]
                for name, p in self.parameters.items()
            }
        except (MismatchError, KeyError):
            raise self.mismatch((), arguments) from None

    def mismatch(self, positional: Sequence[Any], named: Mapping[str, Any]) -> SignatureError:
        """The error that shows a call as it was made, and the valid form."""
        names = [p.name for p in self.positional] + [""] * len(positional)
        rank = {name: place for place, name in enumerate(self.parameters)}
        ordered = sorted(named, key=lambda name: rank.get(name, len(rank)))[:_SHOWN_ITEMS]
        given = [*zip(names, positional, strict=False), *((name, named[name]) for name in ordered)]
        return SignatureError(
            "{op}: cannot be called as {call}\nvalid: {valid}",
            op=self.name,
            call=self._form((name, _type_of(value)) for name, value in given),
            valid=self,
        )

    def _form(self, arguments: Iterable[tuple[str, str]]) -> str:
        parts: list[str] = []
        for name, shown in arguments:
            known = self.parameters.get(name)
            if name and (known is None or known.keyword_only) and "*" not in parts:
                parts.append("*")
            parts.append(f"{name}={shown}" if name else shown)
        return f"{self.name}({', '.join(parts)})"
