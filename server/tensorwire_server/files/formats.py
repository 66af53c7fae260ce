"""The .npy, .npz and .safetensors formats, through their own libraries. Nothing is unpickled.

Opening a file reads only headers, so that the caller can charge for the arrays before any is read.
"""

from __future__ import annotations

import math
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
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
from tensorwire_api.paths import is_text
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.spec import Tensor
from tensorwire_api.wire.chunks import as_bytes

try:
    from lzma import LZMAError
except ImportError:  # Python can be built without it, and zipfile then raises RuntimeError
    LZMAError = RuntimeError  # type: ignore[assignment, misc]

SUFFIXES = (".npy", ".npz", ".safetensors")

_OPENING_TRIES = 100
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


def entries(file: Path, suffix: str, keys: Sequence[str] | None, stack: ExitStack) -> list[Member]:
    """The arrays of a file, or those with these keys. It stays open until `stack` closes."""
    if suffix == ".safetensors":
        return _safetensors_entries(file, keys, stack)
    stream = stack.enter_context(file.open("rb"))
    if suffix == ".npy":
        if keys is not None:
            raise errors.InvalidValueError(
                "a .npy file holds one array, with no key; leave keys out"
            )
        return [_npy_entry("", stream)]
    archive = stack.enter_context(zipfile.ZipFile(stream))
    members = {x.filename.removesuffix(".npy"): x for x in archive.infolist() if not x.is_dir()}
    found = []
    for key, stored in _chosen(members, keys).items():
        with _in_member(stored):
            found.append(_npy_entry(key, stack.enter_context(archive.open(members[stored]))))
    return found


def _chosen(stored: Collection[str], keys: Sequence[str] | None) -> dict[str, str]:
    """The name in the file for each key, however its accents were typed."""
    limits.FILE_ARRAYS.check(len(stored if keys is None else keys), "load some with keys=")
    if keys is None:
        return {name: name for name in stored}
    composed = {unicodedata.normalize("NFC", name): name for name in stored}
    chosen = {}
    for key in keys:
        name = key if key in stored else composed.get(unicodedata.normalize("NFC", key))
        if name is None:
            raise errors.missing(
                "tensor",
                "the file has no array '{name}'; nearest: {nearest}",
                **errors.not_found("tensor", key, stored).metadata,
            )
        chosen[key] = name
    return chosen


@contextmanager
def _in_member(name: str) -> Iterator[None]:
    """Says which member of a file is at fault, and how to load the others."""
    advice = "the member '{member}' cannot be loaded: {message}. Choose the others with keys="
    try:
        yield
    except errors.Error as error:
        raise errors.reworded(error, advice, member=name) from None
    except (*_UNREADABLE, OSError) as error:
        if getattr(error, "errno", None):
            raise
        cause = errors.InvalidValueError(
            "it is no array, or this is not a whole .npz file ({cause})", cause=error
        )
        raise errors.reworded(cause, advice, member=name) from None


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


def _safetensors_entries(file: Path, keys: Sequence[str] | None, stack: ExitStack) -> list[Member]:
    """The library checks the header, and that the arrays fill the file's end with no gap.

    It would read them from a memory map, which holds the GIL, and which kills the process if
    someone overwrites the file meanwhile.
    """
    for _ in range(_OPENING_TRIES):
        stream = stack.enter_context(file.open("rb"))
        with safetensors.safe_open(file, "np") as opened:
            if os.path.samestat(os.fstat(stream.fileno()), file.stat()):  # or a save came between
                chosen = _chosen(dict.fromkeys(opened.keys()), keys)
                return _safetensors_members(stream, opened, chosen)
    raise EOFError("it kept changing while it was opened")


def _safetensors_members(
    stream: BufferedReader, opened: Any, chosen: dict[str, str]
) -> list[Member]:
    end, starts = os.fstat(stream.fileno()).st_size, {}
    for name in reversed(opened.offset_keys()):
        header = opened.get_slice(name)
        bits = re.search(r"\d+", header.get_dtype())  # as in F8_E4M3 and C64. BOOL takes a byte.
        starts[name] = end = end - math.prod(header.get_shape()) * int(bits[0] if bits else 8) // 8
    found = []
    for key, name in chosen.items():
        with _in_member(name):
            spec = _safetensors_spec(opened.get_slice(name))
        found.append(Member(key, spec, partial(_read_at, stream, starts[name], spec)))
    return found


def _read_at(stream: BufferedReader, offset: int, spec: Tensor) -> NDArray[Any]:
    array = np.empty(spec.shape, spec.dtype)
    stream.seek(offset)
    if stream.readinto(as_bytes(array)) != spec.nbytes:
        raise EOFError("it changed while it was read")
    return array


def _safetensors_spec(header: Any) -> Tensor:
    dtype = _SAFETENSORS_DTYPES.get(header.get_dtype())
    if dtype is None:
        raise errors.DTypeError("it is {dtype}, which tensorwire lacks", dtype=header.get_dtype())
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
        safe = suffix == ".safetensors"
        # A key of a .npz file is a path, which whoever unzips the file would follow.
        escapes = not safe and (name.startswith("/") or ".." in name.split("/") or "\\" in name)
        if reserved or escapes or not is_text(name):
            raise errors.InvalidValueError(
                "'{name}' cannot name an array in a {format} file", name=name, format=suffix
            )
        if spec.dtype == (dtypes.complex128 if safe else dtypes.bfloat16):
            raise errors.DTypeError(
                "{format} cannot hold {dtype}; use {other}, or convert with astype",
                format=suffix,
                dtype=spec.dtype,
                other=".npz" if safe else ".safetensors",
            )


def write(
    file: Path, suffix: str, arrays: dict[str, NDArray[Any]], metadata: dict[str, str] | None = None
) -> None:
    """Write C-contiguous arrays that `require_storable` has passed. `metadata` is safetensors'."""
    if suffix == ".safetensors":
        try:
            file.touch()
            usual = file.stat().st_mode  # the library makes its file readable by its owner alone
            safetensors.numpy.save_file(arrays, file, metadata)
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
