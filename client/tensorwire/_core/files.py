"""`Session.load` and `Session.save`: files on the server, which never pass through the client."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import PurePath

from tensorwire._core.array import Array
from tensorwire._core.conversion import resolve_device
from tensorwire._core.handle import spec_in
from tensorwire._session.device import Device
from tensorwire._session.session import Session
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


def load(
    session: Session, path: str | os.PathLike[str], device: Device | str | None
) -> Array | dict[str, Array]:
    """See `Session.load`."""
    path, target = _text("load", "the path", path), resolve_device(device, session)
    _require_own("load", session, target)
    first = _FIRST_ID + session._next_id() * limits.FILE_ARRAYS.value
    reply = session._ask(load={"path": path, "device": target.name, "first_id": first})
    arrays = {
        name: Array(first + place, spec_in(session, contents))
        for place, (name, contents) in enumerate(zip(reply.names, reply.tensors, strict=True))
    }
    return arrays[""] if path.lower().endswith(".npy") else arrays


def save(
    session: Session, path: str | os.PathLike[str], x: Array | Mapping[str, Array], replace: bool
) -> None:
    """See `Session.save`."""
    path, arrays = _text("save", "the path", path), dict(x) if isinstance(x, Mapping) else {"": x}
    limits.FILE_ARRAYS.check(len(arrays))
    for name, array in arrays.items():
        limits.NAME_LENGTH.check(len(_text("save", "each key", name)))
        if not isinstance(array, Array):
            raise errors.SignatureError(
                "save: takes a tensorwire array or a dict of them, not {type}; upload it with "
                "asarray first",
                type=type(array).__name__,
            )
        _require_own("save", session, array.device)
    ids = [array._id for array in arrays.values()]
    session._ask(save={"path": path, "names": list(arrays), "ids": ids, "replace": bool(replace)})


def _require_own(op: str, session: Session, device: Device) -> None:
    if device.session is not session:
        raise errors.DeviceMismatchError(
            "{op}: {device} is another session's", op=op, device=device
        )
