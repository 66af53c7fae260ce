"""Where random ops take their seeds from."""

from __future__ import annotations

import secrets
import struct
from typing import Any

import numpy as np
import torch

from tensorwire._numpy.random.generator import Generator
from tensorwire._session.recording import current, refusal
from tensorwire._torch import native

_STATE = struct.Struct("<QQQ")


class Stream:
    """A device's default source. It stays one object, since traces draw from it at each call."""

    def __init__(self, index: int, seed: int) -> None:
        self.generator, self._index = Generator(), index
        self.seed(seed)

    def seed(self, seed: int) -> None:
        """Start again. Each device reads another stream of the same seed."""
        self.initial_seed = int(seed) % 2**64
        self.generator._seed = Generator([self.initial_seed, self._index])._seed
        self.generator._calls = 0

    def state(self) -> Any:
        """A tensor of bytes on the CPU."""
        packed = _STATE.pack(self.initial_seed, self.generator._seed, self.generator._calls)
        return torch.from_numpy(np.frombuffer(packed, np.uint8).copy())

    def restore(self, state: Any) -> None:
        """Go back to what `state` gave."""
        if state.dtype != torch.uint8 or state.shape != (_STATE.size,):
            raise RuntimeError(f"the RNG state of a tensorwire device is {_STATE.size} bytes")
        values = _STATE.unpack(bytes(state.tolist()))
        self.initial_seed, self.generator._seed, self.generator._calls = values


class _Streams(dict[int, Stream]):
    def __init__(self) -> None:
        self._seed = secrets.randbits(64)

    def __missing__(self, index: int) -> Stream:
        return self.setdefault(index, Stream(index, self._seed))

    def seed(self, seed: int) -> None:
        self._seed = seed
        for each in self.values():
            each.seed(seed)


STREAMS = _Streams()


def _next_seed(generator: Any) -> int:
    """Advance a `torch.Generator`, which only a kernel of the CPU can do."""
    twin = torch.Generator("cpu").set_state(generator.get_state())
    seed = torch.empty((), dtype=torch.int64, device="cpu").random_(generator=twin)
    generator.set_state(twin.get_state())
    return int(seed)


def source(generator: Any, index: int) -> Generator:
    """What one op on that device draws from, given its `generator=` argument."""
    if generator is None:
        return STREAMS[index].generator
    if generator.device.type != native.NAME:
        raise RuntimeError(
            f"Expected a 'tensorwire' device type for generator but found '{generator.device.type}'"
        )
    if current() is not None:
        raise refusal("a torch.Generator would give the same values at each call")
    return Generator(_next_seed(generator))


def for_the_cpu(generator: Any, index: int = 0) -> Any:
    """A generator for one op that falls back."""
    ours = source(generator, index)
    return torch.Generator("cpu").manual_seed(Generator([ours._seed, ours._count()])._seed)
