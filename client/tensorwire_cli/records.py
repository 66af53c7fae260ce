"""Replies as JSON, with the field names of the .proto files.

Unlike protobuf's own JSON, a field is there even when it is zero and a 64-bit integer is a number,
which is what a script expects.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import click
from google.protobuf.message import Message


def record(message: Message) -> dict[str, Any]:
    """A message's fields. One that can be unset, and is, is None."""
    return {
        field.name: None
        if field.has_presence and not message.HasField(field.name)
        else _plain(getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
    }


def _plain(value: object) -> object:
    if isinstance(value, Message):
        return record(value)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return value


def show(value: object) -> None:
    """Write it to standard output, in ASCII, so that no name can steer a terminal."""
    click.echo(json.dumps(value, indent=2))
