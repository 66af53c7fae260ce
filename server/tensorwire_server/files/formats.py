"""The .npy, .npz and .safetensors formats, through their own libraries. Nothing is unpickled.

Opening a file reads only headers, so that the caller can charge for the arrays before any is read.
"""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader
from pathlib import Path, PurePosixPath
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from numpy.lib import format as npy
from numpy.typing import NDArray

from tensorwire_api import dtypes, errors, limits
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import as_bytes

try:
    from lzma import LZMAError
except ImportError:  # Python can be built without it, and zipfile then raises RuntimeError
    LZMAError = RuntimeError  # type: ignore[assignment, misc]

SUFFIXES = (".npy", ".npz", ".safetensors")

_MOST_HEADER_BYTES = 10_000  # NumPy's own limit, which it applies only after reading the header
_SAFETENSORS_DTYPES = {"BOOL": dtypes.bool_, "BF16": dtypes.bfloat16} | {
    f"{dtype.kind.upper()}{8 * dtype.itemsize}": dtype
    for dtype in dtypes.ALL
    if dtype not in (dtypes.bool_, dtypes.bfloat16, dtypes.complex128)
}
# What the libraries raise for a file that is cut short, corrupt, encrypted or something else.
_UNREADABLE = (
    *(ValueError, EOFError, SyntaxError, TokenError, RuntimeError, TypeError, IndexError),
    *(zipfile.BadZipFile, zlib.error, LZMAError, safetensors.SafetensorError),
)


class Member(NamedTuple):
    """One array of a file."""

    name: str
    spec: Tensor
    read: Callable[[], NDArray[Any]]
    packed: bool = True
    """Whether it is stored in C order and the machine's byte order, and so needs no copy."""


def suffix_of(path: str) -> str:
    """The format that a path names."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise errors.InvalidValueError(
            "'{path}' does not end in one of {accepted}", path=path, accepted=", ".join(SUFFIXES)
        )
    return suffix


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns a library's complaint about a file into a typed error."""
    try:
        yield
    except errors.Error:
        raise
    except (*_UNREADABLE, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault; bzip2's OSError has no number
            raise
        raise errors.InvalidValueError(
            "'{path}' is not a whole {format} file: {cause}",
            path=path,
            format=suffix_of(path),
            cause=error,
        ) from None


def entries(file: Path, suffix: str, stack: ExitStack) -> list[Member]:
    """The arrays of a file, which stays open until `stack` closes."""
    stream = stack.enter_context(file.open("rb"))
    if suffix == ".safetensors":
        return _safetensors_entries(stream)
    if suffix == ".npy":
        return [_npy_entry("", stream)]
    archive = stack.enter_context(zipfile.ZipFile(stream))
    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    limits.FILE_ARRAYS.check(len(members))
    return [_npy_entry(name, stack.enter_context(archive.open(m))) for name, m in members.items()]


def _npy_entry(name: str, stream: IO[bytes]) -> Member:
    # Versions 2 and 3 differ only in the encoding of field names, and fields are refused.
    first = npy.read_magic(stream) == (1, 0)
    length = int.from_bytes(stream.read(2 if first else 4), "little")
    if length > _MOST_HEADER_BYTES:
        raise ValueError(f"a header takes {length} bytes, and the limit is {_MOST_HEADER_BYTES}")
    stream.seek(npy.MAGIC_LEN)
    shape, fortran, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise errors.DTypeError("the file holds pickled objects, which the server never loads")

    def read() -> NDArray[Any]:
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)

    spec = Tensor(as_shape(shape), dtypes.as_dtype(dtype))
    return Member(name, spec, read, dtype.isnative and not fortran)


def _safetensors_entries(stream: BufferedReader) -> list[Member]:
    """The library checks the header, and that the arrays fill the file's end with no gap.

    It would read them from a memory map, which holds the GIL, and which kills the process if
    someone overwrites the file meanwhile.
    """
    end = os.fstat(stream.fileno()).st_size
    found = []
    with safetensors.safe_open(f"/dev/fd/{stream.fileno()}", "np") as opened:
        names = opened.offset_keys()
        limits.FILE_ARRAYS.check(len(names))
        for name in reversed(names):
            spec = _safetensors_spec(name, opened.get_slice(name))
            end -= spec.nbytes
            found.append(Member(name, spec, partial(_read_at, stream, end, spec)))
    return sorted(found, key=lambda entry: entry.name)


def _read_at(stream: BufferedReader, offset: int, spec: Tensor) -> NDArray[Any]:
    array = np.empty(spec.shape, spec.dtype)
    stream.seek(offset)
    if stream.readinto(as_bytes(array)) != spec.nbytes:
        raise EOFError("it changed while it was read")
    return array


def _safetensors_spec(name: str, header: Any) -> Tensor:
    dtype = _SAFETENSORS_DTYPES.get(header.get_dtype())
    if dtype is None:
        raise errors.DTypeError(
            "'{name}' is {dtype}, which tensorwire lacks", name=name, dtype=header.get_dtype()
        )
    return Tensor(as_shape(header.get_shape()), dtype)


def require_storable(suffix: str, specs: Mapping[str, Tensor]) -> None:
    """Refuse arrays that would not come back from the file as they are."""
    if (suffix == ".npy") != (list(specs) == [""]):
        raise errors.InvalidValueError(
            "a .npy file holds one array; .npz and .safetensors hold a dict of them, by name"
        )
    for name, spec in specs.items():
        limits.NAME_LENGTH.check(len(name))
        reserved = suffix != ".npy" and name in ("", "__metadata__")
        escapes = name.startswith("/") or ".." in name.split("/") or "\\" in name
        if reserved or escapes or not name.isprintable():
            raise errors.InvalidValueError("'{name}' cannot name an array in a file", name=name)
        safe = suffix == ".safetensors"
        if spec.dtype == (dtypes.complex128 if safe else dtypes.bfloat16):
            raise errors.DTypeError(
                "{format} cannot hold {dtype}; use {other}, or convert with astype",
                format=suffix,
                dtype=spec.dtype,
                other=".npz" if safe else ".safetensors",
            )


def write(file: Path, suffix: str, arrays: dict[str, NDArray[Any]]) -> None:
    """Write C-contiguous arrays that `require_storable` has passed."""
    if suffix == ".safetensors":
        try:
            file.touch()
            usual = file.stat().st_mode  # the library makes its file readable by its owner alone
            safetensors.numpy.save_file(arrays, file)
            file.chmod(usual)
        except safetensors.SafetensorError as error:
            raise OSError(0, str(error).partition(" at path")[0]) from None
    elif suffix == ".npy":
        with file.open("wb") as stream:
            _write_npy(stream, arrays[""])
    else:
        # As numpy.savez does, which would take an array named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, array, allow_pickle=False)


def _write_npy(stream: IO[bytes], array: NDArray[Any]) -> None:
    """Write through Python's file object, which raises if any byte is refused.

    `write_array` would hand a real file to `ndarray.tofile`, which ignores a failure of its last
    flush, and so reports success for a file that a full disk has cut short.
    """
    npy.write_array_header_1_0(stream, npy.header_data_from_array_1_0(array))
    stream.write(as_bytes(array))
