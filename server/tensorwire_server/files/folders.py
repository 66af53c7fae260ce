"""An identity's part of the data folder: its own folder, and `shared/`, which it can only read.

Everything here uses the disk, so the caller does not hold the server's lock.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from tensorwire_api import errors, limits
from tensorwire_api.paths import is_text
from tensorwire_server.files import drafts
from tensorwire_server.files.quota import DiskQuota

_SHARED = "shared"
_FUNCTIONS = ".functions"  # which no identity's folder can be named, and so no save can reach
_PART_BYTES, _NAME_CHARACTERS = 255, 160


def function_file(name: str) -> str:
    """The name of a function's file. It differs for each, even where case does not count."""
    plain = re.sub(rb"[^a-z0-9_-]", lambda m: b"%%%02X" % m[0][0], name.encode()).decode()
    if len(plain) > _NAME_CHARACTERS:
        plain = f"{plain[:_NAME_CHARACTERS]}~{hashlib.sha256(name.encode()).hexdigest()}"
    return f"{plain}.safetensors"


def function_files(root: Path) -> list[tuple[str, Path]]:
    """The file of every persisted function, after its identity."""
    found = sorted(each for each in root.glob(f"{_FUNCTIONS}/*/*.safetensors") if each.is_file())
    return [(unquote(each.parent.name), each) for each in found]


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
        self._quota = DiskQuota(quota, self._measure)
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

    def creating(
        self, path: str, least_size: int, *, replace: bool
    ) -> AbstractContextManager[Path]:
        """A draft to write, which becomes the file only if the block succeeds."""
        return self._creating(path, self._writable(path), least_size, replace)

    def creating_function(
        self, name: str, least_size: int, *, replace: bool
    ) -> AbstractContextManager[Path]:
        """The same for a function's file."""
        return self._creating(name, self._functions() / function_file(name), least_size, replace)

    def has_function(self, name: str) -> bool:
        """Whether a function of that name has a file."""
        return self._root is not None and (self._functions() / function_file(name)).is_file()

    def delete_function(self, name: str) -> None:
        """Remove a function's file."""
        target = self._functions() / function_file(name)
        with self._quota.changing(lambda: -_size(target)):
            target.unlink(missing_ok=True)
        drafts.flush_folder(target.parent)

    def _functions(self) -> Path:
        return self._folder(_FUNCTIONS) / self._own

    def _measure(self) -> int:
        functions = sum(map(_size, self._functions().glob("*.safetensors")))
        return functions + sum(facts.st_size for _, facts in self.files())

    @contextlib.contextmanager
    def _creating(self, path: str, target: Path, least_size: int, replace: bool) -> Iterator[Path]:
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
        """Remove a file of the identity's own folder; or a link to one, and not that file."""
        target = self._writable(path)
        if (link := self._folder(self._own) / path).is_symlink():
            link.unlink()
            return
        with self._quota.changing(lambda: -_size(target)):
            self.find(path).unlink()
        self._remove_empty_folders(target)

    def _remove_empty_folders(self, file: Path) -> None:
        own = self._folder(self._own)
        with self._tidying, contextlib.suppress(OSError):  # it stops at one that is not empty
            for folder in takewhile(lambda each: own in each.parents, file.parents):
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
