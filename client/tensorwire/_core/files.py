"""`Session.load` and `Session.save`: files on the server, which never pass through the client."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tensorwire._core.array import Array
from tensorwire._core.handle import spec_in
from tensorwire._core.scalars import as_array
from tensorwire._session.connect import resolve_device
from tensorwire._session.device import Device
from tensorwire._session.extension import extends
from tensorwire._session.session import Session
from tensorwire._session.stored import as_text
from tensorwire._session.transport.channel import File
from tensorwire_api import errors, limits

FIRST_ID = 2**44  # far above the ids of ops, for requests that bind a whole run of them


def _keys(given: object) -> list[str]:
    keys = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    limits.FILE_ARRAYS.check(len(keys))
    texts = [as_text("load", "each key", key) for key in keys]
    limits.REPLY_BYTES.check(sum(len(each.encode()) for each in texts))
    return texts


def _require_own(op: str, session: Session, device: Device) -> None:
    if device.session is not session:
        device.session._require_usable()  # a loss can cause a mismatch
        raise errors.DeviceMismatchError(
            "{op}: {device} is another session's", op=op, device=device
        )


@extends(Session)
class Files:
    """The methods of `Session` that make or take arrays."""

    def load(
        self: Any,
        path: File,
        *,
        device: Device | str | None = None,
        keys: Iterable[str] | None = None,
    ) -> Any:
        """Read a file of the server's `--data-dir`, with no download or upload. This waits.

        A .npy file gives an array; .npz and .safetensors give a dict of arrays, or with `keys`
        only those. The path is relative to your identity's own folder, unless it starts with
        `shared/`.
        """
        path, target = as_text("load", "the path", path), resolve_device(device, self)
        _require_own("load", self, target)
        first = FIRST_ID + self._next_id() * limits.FILE_ARRAYS.value
        request = {"path": path, "device": target.name, "first_id": first}
        if keys is not None:
            self._require_recent("load(keys=)")
            request["only"] = {"names": _keys(keys)}
        reply = self._ask(load=request)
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
        path = as_text("save", "the path", path)
        arrays = dict(x) if isinstance(x, Mapping) else {"": x}
        limits.FILE_ARRAYS.check(len(arrays))
        for name, array in arrays.items():
            limits.NAME_LENGTH.check(len(as_text("save", "each key", name)))
            if not isinstance(array, Array):
                raise errors.SignatureError(
                    "save: takes a tensorwire array or a dict of them, not {type}; upload it with "
                    "asarray first",
                    type=type(array).__name__,
                )
            _require_own("save", self, array.device)
        ids = [array._id for array in arrays.values()]
        self._ask(save={"path": path, "names": list(arrays), "ids": ids, "replace": bool(replace)})
