"""Tensors at the edges: every dtype, odd shapes, odd values and odd layouts."""

import math
import zlib
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.schema.spec import Tensor

_LENGTHS = [0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 8]
_LONG = [67, 257, 1009, 4096, 10**5, 10**6 + 3, 2**31, 10**12, 2**56]
_FILLS = ["small"] * 3 + ["zeros", "ones", "fractions", "extremes", "extremes", "nan", "bits"]
_LAYOUTS = ["packed"] * 12 + ["strided"] * 4 + ["transposed", "broadcast"] * 3
_LAYOUTS += ["uninitialized", "elsewhere"]
_DTYPES = [*dtypes.ALL, *dtypes.INEXACT, dtypes.int64, dtypes.float64]
_MOST_STORED = 20_000  # elements; a larger tensor is a broadcast view


class Operand(NamedTuple):
    """A recipe for a tensor."""

    dtype: str
    shape: tuple
    fill: str
    layout: str

    def spec(self):
        """Near enough to its spec to tell whether a declaration would accept it."""
        return Tensor(self.shape, dtypes.as_dtype(self.dtype), readonly=self.layout == "broadcast")

    def steps(self):
        """The shape to store, and the view of it to take: None, or an op and its settings."""
        shape = self.shape
        if self.layout == "broadcast":
            stored = [1] * len(shape)
            for axis in reversed(range(len(shape))):
                stored[axis] = shape[axis] if math.prod(stored) * shape[axis] <= 8 else 1
            return stored, ("broadcast_to", {"shape": shape})
        if self.layout == "strided" and shape:
            index = (slice(None, None, -1), ..., slice(None, None, -2))[len(shape) == 1 :]
            return (*shape[:-1], 2 * shape[-1]), ("getitem", {"index": index})
        if self.layout == "transposed":
            return shape[::-1], ("permute_dims", {"axes": tuple(reversed(range(len(shape))))})
        return shape, None

    def contents(self):
        """The fields of the stored tensor, as CreateTensor and a constant both take them."""
        shape, _ = self.steps()
        fields = {"dtype": self.dtype, "shape": shape}
        if self.layout == "elsewhere":
            fields["device"] = "cpu:1"
        if self.layout != "uninitialized":
            rng = np.random.default_rng(zlib.crc32(repr(self).encode()))
            with np.errstate(all="ignore"):
                fields["data"] = _data(rng, self.fill, math.prod(shape), self.spec().dtype)
        return fields


def _data(rng, fill, count, dtype):
    if fill == "bits":
        return rng.bytes(count * dtype.itemsize)
    part = dtypes.real_part(dtype)
    values = {"small": [0, 1, 1, 2, 3, -1], "zeros": [0], "ones": [1]}.get(fill)
    if values is not None:
        values = np.array(values).astype(part) if part.kind != "u" else np.abs(values).astype(part)
    elif fill == "fractions" or part == dtypes.bool_:
        values = np.array([0.0, 0.125, 0.25, 0.5, 1.0]).astype(part)
    elif part in dtypes.INTEGER:
        low, high = np.iinfo(part).min, np.iinfo(part).max
        values = np.array([low, high, high - 1, high // 2 + 1, 0, 1], part)
    else:
        facts = ml_dtypes.finfo(part)
        finite = [facts.max, facts.min, facts.smallest_subnormal, facts.eps, -0.0, 1, 1e15]
        values = np.array(finite if fill == "extremes" else [np.nan, np.inf, -np.inf, 0, 1], part)
    return rng.choice(values, count * dtype.itemsize // part.itemsize).tobytes()


class Family:
    """Draws operands that tend to fit each other, in dtype and in shape."""

    def __init__(self, rng):
        self.rng = rng
        self.dtype = rng.choice(_DTYPES)
        self.lengths = [rng.choice(_LENGTHS) for _ in range(rng.randint(1, 3))]
        if rng.random() < 0.25:
            self.lengths.append(rng.choice(_LONG))
        self.shape = self._new_shape()

    def _new_shape(self):
        rng = self.rng
        shape = [rng.choice(self.lengths) for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3, 4, 4]))]
        if rng.random() < 0.1:
            padding = [rng.choice([1, 1, 1, 2])] * (rng.choice([17, 31, 32, 32]) - len(shape))
            shape = rng.choice([padding + shape, shape + padding])
        return tuple(shape)

    def operand(self, dtype=None):
        rng = self.rng
        dtype = dtype or rng.choice([self.dtype] * 6 + [dtypes.int64, rng.choice(_DTYPES)])
        suffix = self.shape[rng.randint(0, len(self.shape)) :]
        shape = rng.choice([self.shape] * 3 + [suffix, self.shape[1:2], self._new_shape()])
        while math.prod(length or 1 for length in shape) * dtype.itemsize >= 2**62:
            shape = shape[1:]
        layout = rng.choice(_LAYOUTS) if math.prod(shape) <= _MOST_STORED else "broadcast"
        return Operand(dtypes.name(dtype), shape, rng.choice(_FILLS), layout)
