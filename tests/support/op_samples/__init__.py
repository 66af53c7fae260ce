"""Calls of every op, each with an oracle that shares no code with the server.

A module here has the name of the module of declarations that it covers. `test_ops.py` runs each
good sample in every dtype, on packed and on strided operands, and each bad one through the SDK.
"""

import functools
import sys
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

import tensorwire as tw
from tensorwire_api import dtypes

SAMPLES = {}
BAD = []

SHAPES = [(), (0,), (5,), (0, 3), (3, 4), (2, 1, 3)]


@dataclass
class Samples:
    generate: Any
    oracle: Any
    dtypes: tuple
    function: Any
    tolerance: float


def find(name):
    """The op's own function, with nothing composed around it."""
    home, _, last = name.rpartition(".")
    found = getattr(sys.modules.get(f"tensorwire._ops.{home or 'main'}"), last, None)
    return found or functools.reduce(getattr, name.split("."), tw)


def call(*arguments, **settings):
    return arguments, settings


def samples(*names, oracle=None, over=dtypes.ALL, function=None, tolerance=1):
    """Register a generator of calls, which is given a `Make` for one dtype.

    The oracle is by default NumPy's function of the same name. Where it raises TypeError, the op
    must raise DTypeError. It gets float32 for the 16-bit floats. `function` stands in for an op
    that the SDK has only as a method. `tolerance` scales the error that is allowed.
    """

    def register(generate):
        for name in names:
            assert name not in SAMPLES, name
            reference = oracle or functools.reduce(getattr, name.split("."), np)
            SAMPLES[name] = Samples(generate, reference, over, function, tolerance)
        return generate

    return register


def bad(kind, message, function):
    """Register a call that must fail with exactly this message, by the time it is read."""
    BAD.append((kind, message, function))


class Make:
    """Makes repeatable host arrays of one dtype, with values that every dtype holds exactly."""

    def __init__(self, dtype, seed):
        self.dtype = dtype
        self.rng = np.random.default_rng(zlib.crc32(f"{seed}{dtype}".encode()))

    def __call__(self, *shape, low=-4, high=4):
        kind = dtypes.kind(self.dtype)
        if kind == "b":
            return np.asarray(self.rng.integers(max(min(low, 1), 0), 2, shape), bool)
        if kind in "iu":
            least = max(low, 0) if kind == "u" else low
            return np.asarray(self.rng.integers(least, high + 1, shape), self.dtype)
        real, imag = self.rng.integers(8 * low, 8 * high + 1, (2, *shape)) / 8
        return np.asarray(real + 1j * imag if kind == "c" else real).astype(self.dtype)

    def exactly(self, values):
        return np.asarray(values).astype(self.dtype)
