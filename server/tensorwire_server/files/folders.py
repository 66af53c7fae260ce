"""An identity's part of the data folder: its own folder, and `shared/`, which it can only read."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from tensorwire_api import errors, limits

_SHARED = "shared"
_PART_BYTES = 255


class Folders:
    """Turns a caller's paths into the server's. No error shows the server's own."""

    def __init__(self, root: Path | None, identity: str) -> None:
        self._root = root
        name = quote(identity, safe="@")
        self._own = "%2E" + name[1:] if name.startswith(".") else name

    def find(self, path: str) -> Path:
        """An existing, regular file."""
        found, folder = self._resolve(path)
        if not found.is_file():
            beside = islice(found.parent.glob("[!.]*"), 1000)
            known = (str(PurePosixPath(path).with_name(each.name)) for each in beside)
            where = "{message}. It would be under {folder}/ in the server's --data-dir"
            raise errors.reworded(errors.not_found("file", path, known), where, folder=folder)
        return found

    @contextmanager
    def creating(self, path: str, *, replace: bool) -> Iterator[Path]:
        """A draft to write, which becomes the file only if the block succeeds."""
        target, folder = self._resolve(path)
        if folder == _SHARED:
            raise errors.PreconditionError("'{path}' is in shared/, which is read-only", path=path)
        exists = errors.AlreadyExistsError(
            "'{path}' exists; set replace to overwrite it", path=path
        )
        if target.exists() and not replace:
            raise exists
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            if replace:
                draft.replace(target)
                return
            try:
                os.link(draft, target)  # unlike a rename, this fails if another save came first
            except FileExistsError:
                raise exists from None
        finally:
            draft.unlink(missing_ok=True)

    def _resolve(self, path: str) -> tuple[Path, str]:
        if self._root is None:
            raise errors.PreconditionError("the server has no --data-dir, so it keeps no files")
        limits.PATH_LENGTH.check(len(path))
        parts = PurePosixPath(path).parts
        folder = _SHARED if parts[:1] == (_SHARED,) else self._own
        inside = Path(os.path.realpath(self._root / folder))
        plain = path.isprintable() and "\\" not in path and ".." not in parts
        if plain and all(len(part.encode()) <= _PART_BYTES for part in parts):
            found = Path(os.path.realpath(inside.joinpath(*parts[folder == _SHARED :])))
            if inside in found.parents and not path.startswith("/"):
                return found, folder
        raise errors.InvalidValueError(
            "'{path}' is not a file in your own folder or in shared/; write a relative path, "
            "with / between folders and no .. or link that leads outside",
            path=path,
        )
