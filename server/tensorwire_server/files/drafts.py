"""A file is written as a draft, and gets its name only when it is whole and on the disk.

Each draft has a hidden folder beside its target, which also holds whatever a format's library makes
on the way. Its writer keeps a lock on a file in that folder. The system lets go of the lock when a
process dies, so a sweep can tell what was left behind, even on a disk that several servers share.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

log = logging.getLogger(__name__)

is_draft = re.compile(r"\.[0-9a-f]{16}\.draft").fullmatch


def _lock(folder: Path) -> FileLock:
    return FileLock(folder / "lock", blocking=False)


@contextlib.contextmanager
def beside(target: Path) -> Iterator[Path]:
    """The path of a draft, which is removed at the end unless it has been moved."""
    folder = target.with_name(f".{secrets.token_hex(8)}.draft")
    folder.mkdir(0o700, parents=True)
    try:
        with _lock(folder):
            yield folder / "file"
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def flush(draft: Path) -> None:
    """Have the draft reach the disk. Some file systems tell only now that they are full."""
    with draft.open("r+b") as written:  # Windows flushes only through a handle that can write
        os.fsync(written.fileno())


def commit(draft: Path, target: Path, *, replace: bool) -> None:
    """Give the draft its name. Without `replace`, this may raise `FileExistsError`."""
    if replace:
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    else:
        os.link(draft, target)  # unlike a rename, this fails if another save came first
    flush_folder(target.parent)


def flush_folder(path: Path) -> None:
    """Have its names outlast a power cut, where the system and the disk can flush a folder."""
    with contextlib.suppress(OSError):
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def sweep(root: Path) -> None:
    """Remove the drafts under `root` that no living process is writing."""
    for parent, folders, files in os.walk(root):
        for name in filter(is_draft, [*folders, *files]):
            path = Path(parent, name)
            with contextlib.suppress(OSError):  # `TimeoutError` among them, if it is locked
                if name in files:  # as 0.1.0 made them
                    path.unlink()
                else:
                    folders.remove(name)
                    with _lock(path):
                        pass
                    shutil.rmtree(path)
                log.info("removed %s, which a save had left unfinished", path)
