"""The ops' samples as data: kernel calls and their results, recorded while the op tests passed.

`tools/record_samples.py` writes the file, so that no sample is written by hand twice.
"""

from __future__ import annotations

import base64
import json
import lzma
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.ops import OPS
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_api.wire.chunks import as_bytes
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.kernels import registry

FILE = Path(__file__).with_name("samples.jsonl.xz")
Host: TypeAlias = np.ndarray[Any, Any]

_TOLERANCE = {
    dtypes.bfloat16: 5e-2,
    dtypes.float16: 1e-2,
    dtypes.float32: 1e-4,
    dtypes.float64: 1e-6,  # which may have been computed from float32
}
# Libraries choose the signs of vectors and the order of eigenvalues. These parts are unique.
_UNIQUE = {
    "linalg.svd": lambda u, s, vh: [s],
    "linalg.qr": lambda *parts: [abs(parts[-1])],
    # A device may leave either side of a partition in any order.
    **dict.fromkeys(("partition", "argpartition"), lambda found: [np.sort(found, axis=None)]),
    "linalg.eigh": lambda values, vectors: [values],
    "sparse.eigsh": lambda values, vectors: [values],
    "linalg.eig": lambda values, vectors: [np.sort(values.real), np.sort(values.imag)],
    "linalg.eigvals": lambda values: [np.sort(values.real), np.sort(values.imag)],
}


def encode(value: Any) -> Any:
    """An argument as JSON, with host arrays for its tensors."""
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.tobytes()).decode()
        return {"array": [dtypes.name(value.dtype), value.shape, data]}
    if isinstance(value, Scalar):
        return {"scalar": [encode(value.value)]}
    if isinstance(value, np.dtype):
        return {"dtype": [dtypes.name(value)]}
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, tuple):
        return list(map(encode, value))
    return {"ellipsis": []} if value is ... else value


def _array(dtype: str, shape: Sequence[int], data: str) -> Host:
    return np.frombuffer(base64.b64decode(data), dtypes.as_dtype(dtype)).reshape(shape)


_MAKERS: dict[str, Any] = {
    "array": _array,
    "scalar": Scalar,
    "dtype": dtypes.as_dtype,
    "slice": slice,
    "complex": complex,
    "ellipsis": lambda: ...,
}


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        ((tag, parts),) = value.items()
        return _MAKERS[tag](*_decode(parts))
    return tuple(map(_decode, value)) if isinstance(value, list) else value


def upload(device: Device, host: Host, *, strided: bool = False) -> NDArray:
    """A copy on the device; if `strided`, with gaps between the elements."""
    stored = np.stack([host, host], -1) if strided else host.copy()
    buffer = device.empty(Tensor(stored.shape, stored.dtype))
    if stored.size:
        device.store(buffer, 0, as_bytes(stored))
    return device.view(buffer, Tensor(host.shape, host.dtype, stored.strides[: host.ndim]), 0)


def run(device: Device, op: str, given: Mapping[str, Any], *, strided: bool = False) -> list[Host]:
    """An op's results, or the tensor that it wrote, from arguments with host arrays in them."""
    values: list[Any] = []

    def placed(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            values.append(array := upload(device, value, strided=strided))
            return Tensor(array.shape, array.dtype, array.strides).in_slot(len(values) - 1)
        if isinstance(value, Scalar):
            values.append(value.value)
            return Scalar(value.value, len(values) - 1)
        return tuple(map(placed, value)) if isinstance(value, tuple) else value

    call = OPS[op].infer({name: placed(each) for name, each in given.items() if name != "device"})
    found = device.bind(registry.bind(call, device).compute)(*values)
    if call.write is not None:
        found = registry.substitute(call.write.target, values)
    return [device.fetch(each) for each in ([found] if call.single else found)]


def require_close(found: Host, expected: Host) -> None:
    """Raise unless the two agree, floats within rounding."""
    if expected.dtype in dtypes.INEXACT:
        allowed, wide = _TOLERANCE[dtypes.real_part(expected.dtype)], dtypes.widened(expected.dtype)
        np.testing.assert_allclose(found.astype(wide), expected.astype(wide), allowed, allowed)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@dataclass(frozen=True)
class Sample:
    """One call, and what NumPy gave."""

    op: str
    arguments: dict[str, Any]
    results: tuple[Host, ...]

    def check(self, device: Device) -> None:
        """Raise unless the device gives the same, from packed and from strided operands."""
        unique: Any = _UNIQUE.get(self.op, lambda *parts: parts)
        for strided in False, True:
            results = run(device, self.op, self.arguments, strided=strided)
            for found, expected in zip(unique(*results), unique(*self.results), strict=True):
                if self.op.startswith("random."):  # each library has its own stream
                    found, expected = np.isfinite(found), np.isfinite(expected)
                require_close(found, expected)


def load() -> list[Sample]:
    """All samples, in the order of the ops' names."""
    lines = map(json.loads, lzma.decompress(FILE.read_bytes()).splitlines())
    return [
        Sample(op, {name: _decode(value) for name, value in arguments.items()}, _decode(results))
        for op, arguments, results in lines
    ]
