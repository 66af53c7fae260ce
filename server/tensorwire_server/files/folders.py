"""An identity's part of the data folder: its own folder, and `shared/`, which it can only read.

Everything here uses the disk, so the caller does not hold the server's lock.
"""

from __future__ import annotations

import contextlib
import os
import stat
import threading
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from tensorwire_api import errors, limits
from tensorwire_api.paths import is_text
from tensorwire_server.files import drafts
from tensorwire_server.files.quota import DiskQuota

_SHARED = "shared"
_PART_BYTES = 255


@contextlib.contextmanager
def naming(op: str, path: str) -> Iterator[None]:
    """Puts the op's name on an error, and turns a failure of the disk into a typed one."""
    try:
        yield
    except errors.Error as error:
        raise errors.in_op(error, op) from None
    except OSError as error:
        raise errors.PreconditionError(
            "{op}: the server's disk refused '{path}': {cause}",
            op=op,
            path=path,
            cause=error.strerror or type(error).__name__,
        ) from None


class Folders:
    """Turns a caller's paths into the server's. No error shows the server's own."""

    def __init__(self, root: Path | None, identity: str, quota: int | None = None) -> None:
        self._root = root
        name = quote(identity, safe="@")
        self._own = "%2E" + name[1:] if name.startswith(".") else name
        self._quota = DiskQuota(quota, lambda: sum(facts.st_size for _, facts in self.files()))
        self._tidying = threading.Lock()  # so that no folder is removed as a draft is put in it

    def find(self, path: str) -> Path:
        """An existing, regular file."""
        found, folder = self._resolve(path)
        if found.is_file():
            return found
        near = found if found.is_dir() else found.parent
        names = [each.name for each in islice(near.glob("[!.]*"), 1000)]
        if near is found:
            message = "'{name}' is a folder, and not a file" + "; it holds: {nearest}" * bool(names)
            raise errors.missing("file", message, name=path, nearest=", ".join(sorted(names)[:5]))
        known = (str(PurePosixPath(path).with_name(name)) for name in names)
        where = "{message}. It would be under {folder}/ in the server's --data-dir"
        raise errors.reworded(errors.not_found("file", path, known), where, folder=folder)

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """The path and the facts of each regular file in the identity's own folder."""
        own = self._folder(self._own)
        for parent, folders, names in os.walk(own):
            folders[:] = (each for each in folders if not drafts.is_draft(each))
            inside = Path(parent).relative_to(own)
            for name in (each for each in names if not drafts.is_draft(each)):
                with contextlib.suppress(FileNotFoundError):  # it has just been deleted
                    if stat.S_ISREG((facts := os.lstat(os.path.join(parent, name))).st_mode):
                        yield (inside / name).as_posix(), facts

    @contextlib.contextmanager
    def creating(self, path: str, least_size: int, *, replace: bool) -> Iterator[Path]:
        """A draft to write, which becomes the file only if the block succeeds."""
        target = self._writable(path)
        exists = errors.AlreadyExistsError(
            "'{path}' exists; set replace to overwrite it", path=path
        )
        if target.exists() and not replace:
            raise exists
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._quota.reserving(least_size - _size(target)))
            stack.callback(self._remove_empty_folders, target)
            with self._tidying:
                draft = stack.enter_context(drafts.beside(target))
            yield draft
            drafts.flush(draft)
            try:
                with self._quota.changing(lambda: _size(draft) - _size(target)):
                    drafts.commit(draft, target, replace=replace)
            except FileExistsError:
                raise exists from None

    def delete(self, path: str) -> None:
        """Remove a file of the identity's own folder."""
        target = self._writable(path)
        with self._quota.changing(lambda: -_size(target)):
            self.find(path).unlink()
        self._remove_empty_folders(target)

    def _remove_empty_folders(self, file: Path) -> None:
        own = self._folder(self._own)
        with self._tidying, contextlib.suppress(OSError):  # it stops at one that is not empty
            for folder in file.parents[: file.parents.index(own)]:
                folder.rmdir()

    def _writable(self, path: str) -> Path:
        target, folder = self._resolve(path)
        if folder == _SHARED:
            raise errors.PreconditionError("'{path}' is in shared/, which is read-only", path=path)
        return target

    def _folder(self, name: str) -> Path:
        if self._root is None:
            raise errors.PreconditionError("the server has no --data-dir, so it keeps no files")
        return Path(os.path.realpath(self._root / name))

    def _resolve(self, path: str) -> tuple[Path, str]:
        parts = PurePosixPath(path).parts
        folder = _SHARED if parts[:1] == (_SHARED,) else self._own
        found = inside = self._folder(folder)
        limits.PATH_LENGTH.check(len(path))
        plain = is_text(path) and "\\" not in path and ".." not in parts and path[:1] != "/"
        if plain and all(len(x.encode()) <= _PART_BYTES and not drafts.is_draft(x) for x in parts):
            for part in parts[folder == _SHARED :]:
                found = _as_stored(found, part)
            if inside in (found := Path(os.path.realpath(found))).parents:
                return found, folder
        raise errors.InvalidValueError(
            "'{path}' is not a file in your own folder or in shared/; write a relative path, "
            "with / between folders and no .. or link that leads outside",
            path=path,
        )


def _as_stored(folder: Path, name: str) -> Path:
    """An accent is typed as part of its letter, and a Mac may have stored the two apart."""
    forms = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    return next(filter(os.path.lexists, (folder / each for each in forms)), folder / name)


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0
