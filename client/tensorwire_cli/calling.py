"""`tensorwire call`: from words on the command line to a request, and from its reply to JSON."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from google.protobuf import json_format

from tensorwire_api import errors, limits
from tensorwire_api.v1 import service_pb2 as pb
from tensorwire_cli.remote import as_text


def request(
    name: str, arguments: Sequence[str], outputs: Sequence[str], replace: bool
) -> pb.CallFunctionRequest:
    """The request for words such as `x=[[1,2]]`, `w=weights` and `x=@rows.npy`."""
    message = pb.CallFunctionRequest(name=as_text(name), replace=replace)
    for key, text in _pairs(arguments, "PARAMETER=VALUE"):
        try:
            message.args[key] = _value(text)
        except (ValueError, RecursionError, OSError, EOFError) as error:
            raise click.UsageError(f"the value of '{key}' cannot be read: {error}") from None
    message.outputs.update({key: as_text(text) for key, text in _pairs(outputs, "RESULT=NAME")})
    return message


def _pairs(words: Sequence[str], form: str) -> Iterator[tuple[str, str]]:
    seen = set()
    for word in words:
        key, equals, text = (part.strip() for part in word.partition("="))
        if not (key and equals):
            raise click.UsageError(f"write '{errors.clip(word, 40)}' as {form}")
        if key in seen:
            raise click.UsageError(f"'{key}' is given twice")
        seen.add(key)
        yield as_text(key), text


def _value(text: str) -> Any:
    if text.startswith("@"):
        path = Path(text[1:]).expanduser()
        limits.REQUEST_BYTES.check(path.stat().st_size)
        if path.suffix.lower() == ".npy":
            array = np.load(path)
            data = base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes())
            return {"data": data.decode(), "shape": [*array.shape], "dtype": array.dtype.name}
        text = path.read_text(encoding="utf-8-sig")
    elif (text[:1].isalpha() or text[:1] == "_") and text not in ("true", "false"):
        return text  # a tensor's name, or NaN
    # As strings, long integers keep their digits, and NaN can travel.
    return json.loads(text, parse_int=lambda x: x if len(x) > 15 else int(x), parse_constant=str)


def results(reply: pb.CallFunctionResponse) -> dict[str, Any]:
    """By name: the dtype, the shape, and either the values or the name that was bound."""
    shown = {}
    for name, tensor in sorted(reply.results.items()):
        fields: dict[str, Any] = {"dtype": tensor.dtype, "shape": tensor.shape[:]}
        if tensor.name:
            fields["name"] = tensor.name
        else:
            values = json_format.MessageToDict(tensor.values)
            fields["values"] = _whole(values) if "int" in tensor.dtype else values
        shown[name] = fields
    return shown


def _whole(values: Any) -> Any:
    return [*map(_whole, values)] if isinstance(values, list) else int(values)
