"""Random numbers, generated on the server with no round trip.

A generator is only a seed and a count of its calls. Each call names the stream that it reads by
those two, so the server keeps nothing between calls.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import call
from tensorwire._numpy.random.derived import Derived
from tensorwire._ops import linalg
from tensorwire._session import recording
from tensorwire._session.device import Device
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import elementwise
from tensorwire_api.ops import random as ops
from tensorwire_api.schema.checks import resolve_axis
from tensorwire_api.schema.declare import Op

__all__ = ["Generator", "default_rng"]

_Size: TypeAlias = int | Sequence[int] | None
_Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | None

_counting = threading.Lock()  # not a generator's own, so that generators copy and pickle


def default_rng(seed: _Seed | Generator = None, *, device: Device | str | None = None) -> Generator:
    """A generator whose values are made on `device`. With no seed, it is unpredictable.

    A generator in the seed's place is returned as it is.
    """
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


def _as_word(seed: _Seed) -> int:
    if isinstance(seed, int | np.integer) and 0 <= seed < 2**63:
        return int(seed)
    if isinstance(seed, np.random.BitGenerator):
        seed = seed.random_raw(2).tolist()
    if isinstance(seed, Array):
        return _as_word(seed.tolist())
    try:
        seeds = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    except (TypeError, ValueError) as error:
        kind = errors.SignatureError if isinstance(error, TypeError) else errors.InvalidValueError
        raise kind(
            "{op}: the seed must be made of integers from 0 up, not {seed}",
            op="default_rng",
            seed=seed,
        ) from None
    return int(seeds.generate_state(1, np.uint64)[0]) >> 1


class Generator(Derived):
    """NumPy's `Generator`, for arrays on the server. Make one with `default_rng`.

    Parameters may be arrays, which broadcast to `size`. With no `size` the result has their
    shape, so it may be 0-d.
    """

    def __init__(self, seed: _Seed = None, *, device: Device | str | None = None) -> None:
        self._seed, self._calls, self._device = _as_word(seed), 0, device
        if seed is not None and (recorder := recording.current()):
            recorder.seeded.add(self)

    def __repr__(self) -> str:
        return f"Generator(seed={self._seed}, calls={self._calls})"

    def _count(self, calls: int = 1) -> int:
        """The first of that many new counters."""
        with _counting:
            self._calls += calls
            return self._calls - calls

    def _recorder(self) -> Any:
        """The trace, if there is one, whose calls each pass this generator's state."""
        recorder = recording.current()
        return None if recorder is None or self in recorder.seeded else recorder

    def _run(self, op: Op, *arguments: Any, device: Device | None = None) -> Array:
        if recorder := self._recorder():
            return recorder.draw(self, op, (*arguments, device or self._device))  # type: ignore[no-any-return]
        values = self._seed, self._count(), *arguments, device or self._device
        result: Array = call(Array, op, values)
        return result

    def _draw(self, op: ops.Distribution, size: _Size, *parameters: ArrayLike) -> Array:
        try:  # the server checks too, but could say so only when the result is read
            for (name, domain), value in zip(op.domains.items(), parameters, strict=True):
                if isinstance(value, int | float):
                    domain.check(name, value)
        except errors.Error as error:
            raise errors.in_op(error, op.name) from None
        return self._run(op, *parameters, size)

    def _array(self, x: ArrayLike) -> Array:
        return x if isinstance(x, Array) else asarray(x, device=self._device)

    def spawn(self, n_children: int) -> list[Generator]:
        """Generators that are independent of this one and of each other."""
        if self._recorder():
            raise recording.refusal(
                "spawn would give the same generators at each call of a traced function; spawn "
                "them outside, and pass them in"
            )
        seeds = np.random.SeedSequence(self._seed, spawn_key=(self._count(),))
        return [Generator(child, device=self._device) for child in seeds.spawn(n_children)]

    def random(self, size: _Size = None, dtype: DTypeLike | None = None) -> Array:
        """Uniform values from 0 up to, but never, 1."""
        return self._run(ops.random, size, dtype)

    def standard_normal(self, size: _Size = None, dtype: DTypeLike | None = None) -> Array:
        """Normal values with mean 0 and standard deviation 1."""
        return self._run(ops.standard_normal, size, dtype)

    def integers(
        self,
        low: int | Array,
        high: int | Array | None = None,
        size: _Size = None,
        dtype: DTypeLike | None = None,
        endpoint: bool = False,
    ) -> Array:
        """Integers from `low` up to `high`, or from 0 up to `low`; with `endpoint`, inclusive."""
        bounds = (0, low) if high is None else (low, high)
        plain = [int(each) if isinstance(each, np.integer) else each for each in bounds]
        return self._run(ops.integers, *plain, size, dtype, endpoint)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Uniform values from `low` up to `high`."""
        return self._draw(ops.uniform, size, low, high)

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Normal values with mean `loc` and standard deviation `scale`."""
        return self._draw(ops.normal, size, loc, scale)

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Values whose logarithm is `normal(mean, sigma)`."""
        return self._draw(ops.lognormal, size, mean, sigma)

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Values whose distance from `loc`, to either side, is `exponential(scale)`."""
        return self._draw(ops.laplace, size, loc, scale)

    def exponential(self, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Exponential values with mean `scale`."""
        return self._draw(ops.exponential, size, scale)

    def standard_exponential(self, size: _Size = None) -> Array:
        """Exponential values with mean 1."""
        return self.exponential(1.0, size)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Gamma values with mean `shape * scale`."""
        return self._draw(ops.gamma, size, shape, scale)

    def standard_gamma(self, shape: ArrayLike, size: _Size = None) -> Array:
        """Gamma values with scale 1."""
        return self.gamma(shape, 1.0, size)

    def beta(self, a: ArrayLike, b: ArrayLike, size: _Size = None) -> Array:
        """Beta values with mean `a / (a + b)`."""
        return self._draw(ops.beta, size, a, b)

    def chisquare(self, df: ArrayLike, size: _Size = None) -> Array:
        """Chi-square values with `df` degrees of freedom."""
        return self._draw(ops.chisquare, size, df)

    def standard_t(self, df: ArrayLike, size: _Size = None) -> Array:
        """Student's t values with `df` degrees of freedom."""
        return self._draw(ops.standard_t, size, df)

    def poisson(self, lam: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Poisson counts with mean `lam`."""
        return self._draw(ops.poisson, size, lam)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: _Size = None) -> Array:
        """How many of `n` trials succeed, each with probability `p`."""
        return self._draw(ops.binomial, size, n, p)

    def geometric(self, p: ArrayLike, size: _Size = None) -> Array:
        """How many trials it takes for one to succeed, each with probability `p`."""
        return self._draw(ops.geometric, size, p)

    def multivariate_normal(self, mean: ArrayLike, cov: ArrayLike, size: _Size = None) -> Array:
        """Normal vectors, along a last axis. `cov` is taken to be positive semidefinite."""
        mean, cov = self._array(mean), self._array(cov).astype(dtypes.float64)
        if mean.ndim != 1 or cov.shape != mean.shape * 2:
            raise errors.ShapeError(
                "{op}: mean has shape {mean} and cov {cov}, but they must be (n,) and (n, n)",
                op="random.multivariate_normal",
                mean=mean.shape,
                cov=cov.shape,
            )
        variances, axes = linalg.eigh(cov)
        root = axes * abs(variances)._run(elementwise.sqrt)
        stack = () if size is None else size if isinstance(size, Sequence) else (size,)
        draws = self._run(ops.standard_normal, (*stack, mean.size), None, device=cov.device)
        return draws @ root.T + mean

    def choice(
        self,
        a: ArrayLike,
        size: _Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
    ) -> Array:
        """A sample from `a` along `axis`, or from `arange(a)`, with the probabilities `p`."""
        if isinstance(a, int | np.integer):
            return self._run(ops.choice, a, size, replace, p)
        x, axis = self._population(a, axis, "random.choice")
        indices = self._run(ops.choice, x.shape[axis], size, replace, p, device=x.device)
        return x[(*[slice(None)] * axis, indices)]

    def permutation(self, x: ArrayLike, axis: int = 0) -> Array:
        """A copy of `x` in a random order along `axis`; for an int, of `arange(x)`."""
        if isinstance(x, int | np.integer):
            return self.choice(x, int(x), False)
        x, axis = self._population(x, axis, "random.permutation")
        return self.choice(x, x.shape[axis], False, axis=axis)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Put `x` in a random order along `axis`, in place."""
        if not isinstance(x, Array):
            raise errors.SignatureError(
                "{op}: takes an array on the server, not {type}",
                op="random.shuffle",
                type=type(x).__name__,
            )
        x[...] = self.permutation(x, axis)

    def _population(self, values: ArrayLike, axis: int, function: str) -> tuple[Array, int]:
        x = self._array(values)
        try:
            return x, resolve_axis(axis, x._spec)
        except errors.Error as error:
            raise errors.in_op(error, function) from None
