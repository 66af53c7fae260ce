"""Listing and deleting what an identity keeps on the server: its names and its files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from tensorwire._session.extension import extends
from tensorwire._session.session import Session
from tensorwire._session.transport.channel import File
from tensorwire_api import errors, limits
from tensorwire_api.paths import is_text
from tensorwire_api.v1 import service_pb2 as pb


def as_text(op: str, what: str, value: object) -> str:
    """A path or a key, as it travels."""
    text = value.as_posix() if isinstance(value, PurePath) else value
    if not isinstance(text, str):
        message = "{op}: {argument} must be a string, not {type}"
        raise errors.SignatureError(message, op=op, argument=what, type=type(value).__name__)
    limits.PATH_LENGTH.check(len(text))
    if not is_text(text):
        raise errors.InvalidValueError("{op}: '{value}' is not printable", op=op, value=text)
    return text


def _pages(session: Session, method: str) -> Iterator[Any]:
    request = getattr(pb, f"{method}Request")()
    while True:
        page = getattr(pb, f"{method}Response").FromString(session._call(method, request))
        yield page
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


@extends(Session)
class Stored:
    """The methods of `Session` that concern what outlives it."""

    def names(self: Any) -> list[str]:
        """The names that your identity has bound, in order. This waits, but not for queued ops."""
        return [each.name for page in _pages(self, "ListTensors") for each in page.tensors]

    def files(self: Any) -> list[str]:
        """The paths of the files in your identity's own folder, in order. This waits, likewise."""
        self._require_recent("files")
        return [each.path for page in _pages(self, "ListFiles") for each in page.files]

    def delete_file(self: Any, path: File) -> None:
        """Remove a file from your identity's own folder. Arrays that were loaded from it stay."""
        self._require_recent("delete_file")
        path = as_text("delete_file", "the path", path)
        self._call("DeleteFile", pb.DeleteFileRequest(path=path), repeatable=False)
