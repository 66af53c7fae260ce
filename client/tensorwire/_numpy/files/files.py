"""Files and buffers of this machine. NumPy reads and writes them, and the values cross the wire.

`Session.load` and `Session.save` are for files that are on the server.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from tensorwire._numpy.host import device_among, on_host, uploaded
from tensorwire_api import errors

__all__ = [
    "frombuffer",
    "fromfile",
    "fromiter",
    "fromstring",
    "genfromtxt",
    "load",
    "loadtxt",
    "save",
    "savetxt",
    "savez",
    "savez_compressed",
]


@functools.wraps(np.save)
def _save(file: Any, arr: Any, *values: Any, **named: Any) -> None:
    """NumPy would hand a real file to `tofile`, which misses a full disk at its last flush."""
    with contextlib.ExitStack() as stack:
        if not hasattr(file, "write"):
            path = os.fspath(file)
            file = stack.enter_context(open(path + ".npy" * (not path.endswith(".npy")), "wb"))
        np.save(SimpleNamespace(write=file.write), arr, *values, **named)
        if isinstance(file, io.IOBase):
            file.flush()


frombuffer = on_host(np.frombuffer, __name__, "An upload of what a buffer holds now.")
fromfile = on_host(np.fromfile, __name__, "The numbers in a file of raw bytes or of text.")
loadtxt = on_host(np.loadtxt, __name__, "The table in a text file.")
genfromtxt = on_host(np.genfromtxt, __name__, "The table in a text file that may have gaps.")
save = on_host(_save, __name__, "Write an array to a .npy file.")
savetxt = on_host(np.savetxt, __name__, "Write a vector or a matrix to a text file.")
savez = on_host(np.savez, __name__, "Write arrays to a .npz file.")
savez_compressed = on_host(np.savez_compressed, __name__, "The same as `savez`, compressed.")


def fromstring(
    string: Any, dtype: Any = float, count: int = -1, *, sep: str, like: Any = None
) -> Any:
    """The numbers in a text, between separators."""
    return uploaded(np.fromstring(string, dtype, count, sep=sep), device_among(like))


def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1, *, like: Any = None) -> Any:
    """A vector of what an iterable gives. Scalars that are on the server are read."""
    return uploaded(np.fromiter(iter, dtype, count), device_among(like, iter))


class Archive(Mapping[str, Any]):
    """An open .npz file. Each look-up reads an array and uploads it."""

    def __init__(self, file: np.lib.npyio.NpzFile[Any]) -> None:
        self._file, self.files = file, file.files

    def __getitem__(self, name: str) -> Any:
        return uploaded(self._file[name])

    def __contains__(self, name: object) -> bool:
        return name in self._file

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(
    file: Any,
    mmap_mode: Any = None,
    allow_pickle: bool = False,
    fix_imports: bool = True,
    encoding: Any = "ASCII",
    *,
    max_header_size: int = 10000,
) -> Any:
    """The array in a .npy file, or a mapping of those in a .npz file."""
    if mmap_mode in ("r+", "w+"):
        raise errors.InvalidValueError(
            "{op}: writes on the server cannot reach the file; use mode 'r', and save", op="load"
        )
    found = np.load(
        file, mmap_mode, allow_pickle, fix_imports, encoding, max_header_size=max_header_size
    )
    return Archive(found) if isinstance(found, np.lib.npyio.NpzFile) else uploaded(found)
