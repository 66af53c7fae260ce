"""Requests from their bytes, with a typed error for bad ones, and without stalling other threads.

Protobuf holds the GIL while it parses, and 16 MiB of tiny fields take it up to a second. But
parsing a message's pieces one after another gives the same message. So a large one is cut between
its fields, at every level, and other threads run between the pieces.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from tensorwire_api import errors, limits
from tensorwire_api.limits import KIB, MIB

M = TypeVar("M", bound=Message)

_WHOLE_UP_TO, _PIECE = 4 * MIB, 128 * KIB
_VARINT, _LENGTH = 0, 2  # wire types
_MOST_DEPTH = 16
_NUMBER = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_one_at_a_time = threading.Lock()  # since each can take 50 times its size


def _tag(wire_type: int) -> bytes:
    short, long = (re.escape(bytes(range(first + wire_type, first + 128, 8))) for first in (0, 128))
    return b"(?:[%s]|[%s][\\x00-\\x7f])" % (short, long)


# A run of fields that are each under 128 bytes long, found with no loop in Python.
_short_fields = re.compile(
    b"(?:%s(?:%s)|%s%s|%s.{8}|%s.{4})++"
    % (
        _tag(_LENGTH),
        b"|".join(b"%s.{%d}" % (re.escape(bytes([size])), size) for size in range(128)),
        *(_tag(_VARINT), _NUMBER, _tag(1), _tag(5)),
    ),
    re.DOTALL,
).match
_long_field = re.compile(b"(%s)(%s)" % (_tag(_LENGTH), _NUMBER)).match


def parsed(parse: Callable[..., Any], *arguments: Any) -> Any:
    """What a protobuf parser returns, with a typed error if it fails."""
    try:
        return parse(*arguments)
    except DecodeError as error:
        if "corrupt" in str(error) or "UTF-8" in str(error):
            raise errors.InvalidValueError(
                "the request cannot be parsed ({cause})", cause=error
            ) from None
        # An older protobuf gives one message for every cause, and only nesting can come from JSON.
        raise errors.LimitError(
            "the request cannot be parsed: it has over {limit} {name}, or is corrupt ({cause})",
            name=limits.NESTING.name,
            limit=limits.NESTING.value,
            cause=error,
        ) from None


def message_from(kind: type[M], data: bytes) -> M:
    """`kind.FromString(data)`."""
    if len(data) <= _WHOLE_UP_TO:
        message: M = parsed(kind.FromString, data)
    else:
        with _one_at_a_time:
            parsed(merge_in_pieces, message := kind(), memoryview(data))
    return message


def merge_in_pieces(message: Any, data: memoryview, depth: int = 0) -> None:
    """`message.MergeFromString(data)`. What is malformed is left whole, for protobuf to refuse."""
    start = place = 0
    while place < len(data):
        if run := _short_fields(data, place, place + _PIECE):
            place = run.end()
        elif (found := _field_at(data, place)) is None:
            break
        else:
            number, body, end = found
            field = message.DESCRIPTOR.fields_by_number.get(number)
            if len(body) > _PIECE and field and field.message_type and depth < _MOST_DEPTH:
                message.MergeFromString(data[start:place])
                start = end if _merge_field(getattr(message, field.name), body, depth) else place
            place = end
        if place - start >= _PIECE:
            message.MergeFromString(data[start:place])
            start = place
    message.MergeFromString(data[start:])


def _merge_field(holder: Any, body: memoryview, depth: int) -> bool:
    """Merge into a field that holds a message, or a list or a map of them. False if it cannot."""
    if isinstance(holder, Message):
        holder.SetInParent()
    elif hasattr(holder, "add"):
        holder = holder.add()
    else:  # a map's entry is its key, and then its value
        key = _field_at(body, 0)
        value = key and _field_at(body, key[2])
        if not (key and value and (key[0], *value[::2]) == (1, 2, len(body))):
            return False
        holder, body = holder[holder.GetEntryClass().FromString(body[: key[2]]).key], value[1]
        holder.Clear()
    merge_in_pieces(holder, body, depth + 1)
    return True


def _field_at(data: memoryview, place: int) -> tuple[int, memoryview, int] | None:
    """The number, the contents and the end of a field that states its length."""
    if not (header := _long_field(data, place)):
        return None
    tag, size = (sum((b & 127) << 7 * n for n, b in enumerate(each)) for each in header.groups())
    end = header.end() + size
    return (tag >> 3, data[header.end() : end], end) if end <= len(data) else None
