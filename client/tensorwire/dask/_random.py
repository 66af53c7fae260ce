"""What `dask.array.random` draws each chunk from: our generator, in the forms that Dask expects."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import tensorwire as tw
from tensorwire.dask._meta import Meta
from tensorwire.dask._nested import replaced

_NEW_NAMES = {"random_sample": "random", "randint": "integers"}


def _draw(seed: Any, theirs: Any, name: str, /, *values: Any, size: Any, **named: Any) -> Any:
    """`theirs` makes NumPy's generator from the seed."""
    if named.get("out") is None:
        named.pop("out", None)
    if not (size and math.prod(size)):  # Dask's trial, where there may be no session; or a scalar
        values, named = replaced((values, named), Meta, np.asarray)
        return Meta(getattr(theirs(seed), name)(*values, size=size, **named))
    # The distributions that `Generator` inherits are left to NumPy, whose values were released.
    if ours := vars(tw.random.Generator).get(_NEW_NAMES.get(name, name)):
        return ours(tw.random.Generator(seed), *values, size=size, **named)
    return tw.asarray(getattr(theirs(seed), name)(*values, size=size, **named))


class BitGenerator(tw.random.Generator):
    """Dask spawns one for each chunk, and draws from what `tensorwire.random.default_rng` gives.

    That is this object itself, since it is a `Generator`.
    """

    def __init__(self, seed: Any = None) -> None:
        given = isinstance(seed, np.random.SeedSequence)
        self._seed_seq = seed if given else np.random.SeedSequence(seed)
        super().__init__(self._seed_seq)

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("_") or name == "shuffle" or not hasattr(np.random.Generator, name):
            return super().__getattribute__(name)
        return functools.partial(_draw, self._seed_seq, np.random.default_rng, name)


class RandomState:
    """The same for the older functions, such as `dask.array.random.random`."""

    def __init__(self, seed: Any) -> None:
        self._seed = seed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.random.RandomState, name):
            raise AttributeError(name)
        return functools.partial(_draw, self._seed, np.random.RandomState, name)
