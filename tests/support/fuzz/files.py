"""Inputs for a session's loads and saves: odd paths, and files that are often damaged.

Every path stays within the target's temporary folder, even if the server's checks should fail.
"""

import contextlib
import io
import itertools
import json
import zipfile
from functools import partial

import numpy as np
import safetensors.numpy

from support.fuzz import messages
from support.fuzz.batches import Program, Stream
from support.fuzz.calls import INTS, TEXTS, draw
from support.fuzz.operands import Family
from tensorwire_api import dtypes
from tensorwire_server.files.formats import SUFFIXES
from tensorwire_server.security import ANONYMOUS

_PLACES = ["", "", "new/", "shared/"]
_PARTS = [*TEXTS, ".", "shared", "folder.npy", "a.npy", "loop", "dangling", "\\", "*", "x" * 250]
_DESCRIPTIONS = [">f4", ">c16", "<f16", "O", "S0", "U3", "V2", "M8[s]", "(2,)f4", [("a", "f4")]]
_DESCRIPTIONS += ["F64", "BF16", "BOOL", "F8_E4M3", "F4", "C64", (), ("f4",), ("f4", 2**40)]
_METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED] * 8 + [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def files(target, rng):
    """Loads of a file that has just been written, and saves of tensors at the edges."""
    own, outside = target.data / ANONYMOUS, target.data / "outside.npy"
    for folder in own / "folder.npy", own / "new", target.data / "shared":
        folder.mkdir(parents=True)
    for link, to in {"loop": "loop", "dangling": "none", "out": "..", "out.npy": outside}.items():
        (own / link).symlink_to(to)
    np.save(outside, 1)
    escapes = ["../outside.npy", "shared/../outside.npy", "out/outside.npy", "out.npy", outside]
    while True:
        with contextlib.closing(Stream(target)) as stream:
            ids = itertools.count(1, 100)  # a load binds several
            while not stream.ended and rng.random() < 0.95:
                program, suffix, place = Program(rng, ids), *map(rng.choice, (SUFFIXES, _PLACES))
                path, data, kind = f"{place}a{suffix}", b"", rng.choice(["load"] * 7 + ["save"] * 3)
                request = getattr(program.batch, kind)
                if kind == "load":
                    data, request.first_id = _FORMATS[suffix](rng), next(ids)
                    (target.data / path if place == "shared/" else own / path).write_bytes(data)
                else:
                    names = [""] if suffix == ".npy" else _names(rng)
                    request.names.extend(names)
                    request.ids.extend(program.tensor(Family(rng).operand()) for _ in names)
                    request.replace = rng.random() < 0.85
                if rng.random() < 0.15:
                    messages.mutate(rng, request)
                if escaping := rng.random() < 0.04:
                    path = str(rng.choice(escapes))
                elif rng.random() < 0.2:
                    parts = rng.choices(_PARTS, k=rng.choice([1, 1, 2, 3, 20]))
                    path = "/".join(parts).lstrip("/") + rng.choice([*[suffix] * 4, ".NPY", "/"])
                request.path = path
                attempt = partial(_send, target, stream, stream.request(program.batch), escaping)
                yield f"{kind} of {request} with {data!r}", attempt


def _send(target, stream, message, escaping):
    stream.send(message)
    assert not escaping, "the path leads out of the caller's folder"
    target.reached[f"{message.batch.WhichOneof('request')}s"] += 1


def _names(rng):
    names = rng.sample(messages.NAMES, rng.choice([0, 1, 1, 2, 3]))
    return names + [rng.choice([*TEXTS, "__metadata__", "a/b", "a.npy"])] * (rng.random() < 0.2)


def _array(rng):
    contents = Family(rng).operand()._replace(layout="broadcast").contents()
    return np.frombuffer(contents["data"], dtypes.as_dtype(contents["dtype"])).reshape(
        contents["shape"]
    )


def _wrong_field(rng, header):
    family = Family(rng)
    wrong = [family.shape, draw(family, "tuple of int"), draw(family, "number | str | None")]
    wrong += [rng.choice(_DESCRIPTIONS), (0, rng.choice(INTS))]
    header[rng.choice([*header, *header, "a"])] = rng.choice(wrong)


def _sometimes_garbled(rng, data, chance=0.15):
    return messages.garbled(rng, data) if rng.random() < chance else data


def _npy(rng):
    array, version = _array(rng), rng.choice([1, 1, 2, 3])
    dtype = array.dtype.newbyteorder(rng.choice("<<>"))
    header = {"descr": dtype.str, "fortran_order": rng.random() < 0.3, "shape": array.shape}
    if rng.random() < 0.2:
        _wrong_field(rng, header)
    text = f"{header}\n".encode()
    length = len(text).to_bytes(2 if version == 1 else 4, "little")
    return _sometimes_garbled(
        rng, np.lib.format.magic(version, 0) + length + text + array.tobytes()
    )


def _npz(rng):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in _names(rng):
            member = zipfile.ZipInfo(f"{name}.npy")  # which has a fixed date
            if member.filename not in archive.namelist():
                archive.writestr(member, _npy(rng), rng.choice(_METHODS))
    return _sometimes_garbled(rng, file.getvalue(), 0.4)


def _safetensors(rng):
    arrays = {name: _array(rng) for name in _names(rng)}
    whole = safetensors.numpy.save({k: v for k, v in arrays.items() if v.dtype != np.complex128})
    end = 8 + int.from_bytes(whole[:8], "little")
    header = json.loads(whole[8:end])
    if rng.random() < 0.3:
        _wrong_field(rng, rng.choice([header, *header.values(), *header.values()]))
    text = json.dumps(header, default=str).encode()
    return _sometimes_garbled(rng, len(text).to_bytes(8, "little") + text + whole[end:])


_FORMATS = {".npy": _npy, ".npz": _npz, ".safetensors": _safetensors}
