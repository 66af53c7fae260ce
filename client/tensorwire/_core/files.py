"""`Session.load` and `Session.save`: files on the server, which never pass through the client."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.handle import spec_in
from tensorwire._core.scalars import as_array
from tensorwire._session.connect import resolve_device
from tensorwire._session.device import Device
from tensorwire._session.extension import extends
from tensorwire._session.session import Session
from tensorwire._session.transport.channel import File
from tensorwire_api import errors, limits

_FIRST_ID = 2**44  # far above the ids of ops, since a file takes a whole run of them


def _text(op: str, what: str, value: object) -> str:
    text = value.as_posix() if isinstance(value, PurePath) else value
    if not isinstance(text, str):
        message = "{op}: {argument} must be a string, not {type}"
        raise errors.SignatureError(message, op=op, argument=what, type=type(value).__name__)
    limits.PATH_LENGTH.check(len(text))
    if not text.isprintable():
        raise errors.InvalidValueError("{op}: '{value}' is not printable", op=op, value=text)
    return text


def _require_own(op: str, session: Session, device: Device) -> None:
    if device.session is not session:
        raise errors.DeviceMismatchError(
            "{op}: {device} is another session's", op=op, device=device
        )


@extends(Session)
class Files:
    """The methods of `Session` that make or take arrays."""

    def load(self: Any, path: File, *, device: Device | str | None = None) -> Any:
        """Read a file of the server's `--data-dir`, with no download or upload. This waits.

        A .npy file gives an array; .npz and .safetensors give a dict of arrays. The path is
        relative to your identity's own folder, unless it starts with `shared/`.
        """
        path, target = _text("load", "the path", path), resolve_device(device, self)
        _require_own("load", self, target)
        first = _FIRST_ID + self._next_id() * limits.FILE_ARRAYS.value
        reply = self._ask(load={"path": path, "device": target.name, "first_id": first})
        arrays = {
            name: as_array(Array(first + place, spec_in(self, contents)))
            for place, (name, contents) in enumerate(zip(reply.names, reply.tensors, strict=True))
        }
        return arrays[""] if path.lower().endswith(".npy") else arrays

    def save(
        self: Any, path: File, x: Array | Mapping[str, Array], *, replace: bool = False
    ) -> None:
        """Write a file in your identity's own folder, whole or not at all. This waits.

        A .npy file takes an array; .npz and .safetensors take a dict of arrays.
        """
        path = _text("save", "the path", path)
        arrays = dict(x) if isinstance(x, Mapping) else {"": x}
        limits.FILE_ARRAYS.check(len(arrays))
        for name, array in arrays.items():
            limits.NAME_LENGTH.check(len(_text("save", "each key", name)))
            if not isinstance(array, Array):
                raise errors.SignatureError(
                    "save: takes a tensorwire array or a dict of them, not {type}; upload it with "
                    "asarray first",
                    type=type(array).__name__,
                )
            _require_own("save", self, array.device)
        ids = [array._id for array in arrays.values()]
        self._ask(save={"path": path, "names": list(arrays), "ids": ids, "replace": bool(replace)})
