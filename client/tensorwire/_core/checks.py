"""Checks for the SDK's functions that are not ops, and so have no declaration to check them."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from tensorwire._core.handle import Handle
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import resolve_axis


@contextlib.contextmanager
def errors_of(function: str) -> Iterator[None]:
    """Start any error's message with the name of a function that is not an op."""
    try:
        yield
    except errors.Error as error:
        raise errors.in_op(error, function) from None


def axis_of(x: Handle, axis: Any, op: str) -> int:
    """`axis` counted from the front."""
    try:
        if not hasattr(axis, "__index__"):
            raise errors.SignatureError("axis is a {type}, not an int", type=type(axis).__name__)
        return resolve_axis(operator.index(axis), x._spec)
    except errors.Error as error:
        raise errors.in_op(error, op) from None


def require_choice(op: str, value: Any, accepted: Sequence[str]) -> None:
    """A setting is one of a few strings."""
    if not isinstance(value, str) or value not in accepted:
        raise errors.InvalidValueError(
            "{op}: '{value}' is not one of {accepted}",
            op=op,
            value=value,
            accepted=", ".join(f'"{each}"' for each in accepted),
        )


def require_cast(op: str, source: dtypes.DType, target: dtypes.DType, casting: str) -> None:
    """NumPy's rule of that name allows the cast."""
    require_choice(op, casting, ("no", "equiv", "safe", "same_kind", "unsafe"))
    if source == target or casting == "unsafe":
        return
    same_kind = casting == "same_kind"
    if casting in ("no", "equiv") or not dtypes.can_cast(source, target, same_kind=same_kind):
        raise errors.DTypeError(
            "{op}: the rule '{casting}' does not allow a cast from {source} to {dtype}",
            op=op,
            casting=casting,
            source=source,
            dtype=target,
        )
