"""Kernels that draw random numbers, through the methods that both NumPy's and CuPy's have."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops import random as declared
from tensorwire_api.ops.random import Distribution
from tensorwire_api.schema.spec import Ints, Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import wrapped
from tensorwire_server.kernels.scans import scan

#: A `Generator` of either library.
Generator: TypeAlias = Any

_DIGITS = {dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}


class _Consecutive(np.random.SeedSequence):
    """Seeds for CuPy, which takes only 32 bits: hashed, two of 80,000 calls would likely agree."""

    counter = 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return super().generate_state(n_words, dtype) + wrapped(self.counter, np.dtype(dtype))


def _stream(xp: Namespace, seed: int, counter: int) -> Generator:
    if xp is np:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(counter,)))
    seeds = _Consecutive(seed)
    seeds.counter = counter
    return xp.random.Generator(xp.random.Philox4x3210(seeds))  # the quickest to set up


def _distribution(op: Distribution) -> Callable[[Callable[..., NDArray]], Callable[..., NDArray]]:
    """Register `draw(xp, generator, size, *parameters)`, which gets floats or float64 arrays."""

    def register(draw: Callable[..., NDArray]) -> Callable[..., NDArray]:
        def run(xp: Namespace, seed: int, counter: int, size: Ints, *given: Any) -> NDArray:
            values = [x.astype("float64") if type(x) is xp.ndarray else float(x) for x in given]
            for (name, domain), value in zip(op.domains.items(), values, strict=True):
                domain.check(name, value)
            return draw(xp, _stream(xp, seed, counter), size, *values)

        def with_one(
            xp: Namespace, seed: int, counter: int, x: Any, /, size: Any, *, result: Tensor
        ) -> NDArray:
            return run(xp, seed, counter, result.shape, x)

        def with_two(
            xp: Namespace,
            seed: int,
            counter: int,
            x1: Any,
            x2: Any,
            /,
            size: Any,
            *,
            result: Tensor,
        ) -> NDArray:
            return run(xp, seed, counter, result.shape, x1, x2)

        kernel(op)(with_one if len(op.domains) == 1 else with_two)
        return draw

    return register


def _moved(values: NDArray, start: Any, scale: Any) -> NDArray:
    values *= scale
    values += start
    return values


@_distribution(declared.uniform)
def uniform(xp: Namespace, rng: Generator, size: Ints, low: Any, high: Any) -> NDArray:
    declared.NON_NEGATIVE.check("high - low", width := high - low)
    return _moved(rng.random(size), low, width)


@_distribution(declared.normal)
def normal(xp: Namespace, rng: Generator, size: Ints, loc: Any, scale: Any) -> NDArray:
    return _moved(rng.standard_normal(size), loc, scale)


@_distribution(declared.lognormal)
def lognormal(xp: Namespace, rng: Generator, size: Ints, mean: Any, sigma: Any) -> NDArray:
    return xp.exp(normal(xp, rng, size, mean, sigma))


@_distribution(declared.laplace)
def laplace(xp: Namespace, rng: Generator, size: Ints, loc: Any, scale: Any) -> NDArray:
    values = rng.standard_exponential(size)
    values -= rng.standard_exponential(size)
    return _moved(values, loc, scale)


@_distribution(declared.exponential)
def exponential(xp: Namespace, rng: Generator, size: Ints, scale: Any) -> NDArray:
    return rng.standard_exponential(size) * scale


@_distribution(declared.gamma)
def gamma(xp: Namespace, rng: Generator, size: Ints, shape: Any, scale: Any) -> NDArray:
    return rng.standard_gamma(abs(shape), size) * scale  # NumPy refuses -0.0


@_distribution(declared.beta)
def beta(xp: Namespace, rng: Generator, size: Ints, a: Any, b: Any) -> NDArray:
    return rng.beta(a, b, size)


@_distribution(declared.chisquare)
def chisquare(xp: Namespace, rng: Generator, size: Ints, df: Any) -> NDArray:
    return gamma(xp, rng, size, df / 2, 2)


@_distribution(declared.standard_t)
def standard_t(xp: Namespace, rng: Generator, size: Ints, df: Any) -> NDArray:
    spread = xp.sqrt(gamma(xp, rng, size, df / 2, 2 / df))
    values = rng.standard_normal(size)
    values /= spread
    return values


@_distribution(declared.poisson)
def poisson(xp: Namespace, rng: Generator, size: Ints, lam: Any) -> NDArray:
    return rng.poisson(lam, size)


@_distribution(declared.binomial)
def binomial(xp: Namespace, rng: Generator, size: Ints, n: Any, p: Any) -> NDArray:
    return rng.binomial(int(n) if type(n) is float else n.astype("int64"), p, size)


@_distribution(declared.geometric)
def geometric(xp: Namespace, rng: Generator, size: Ints, p: Any) -> NDArray:
    return rng.geometric(p, size)


@kernel(declared.random, widen=dtypes.HALF)
def random(
    xp: Namespace, seed: int, counter: int, /, size: Any, dtype: DType | None, *, result: Tensor
) -> NDArray:
    values = _stream(xp, seed, counter).random(result.shape, dtypes.widened(result.dtype))
    if result.dtype in dtypes.HALF:  # cut to the digits that it has, since rounding could give 1
        steps = 2 ** _DIGITS[result.dtype]
        values *= steps
        xp.floor(values, out=values)
        values /= steps
    return values


@kernel(declared.standard_normal, widen=dtypes.HALF)
def standard_normal(
    xp: Namespace, seed: int, counter: int, /, size: Ints | None, dtype: DType | None
) -> NDArray:
    return _stream(xp, seed, counter).standard_normal(size or (), dtype or dtypes.float64)


@kernel(declared.integers)
def integers(
    xp: Namespace,
    seed: int,
    counter: int,
    low: Any,
    high: Any,
    /,
    size: Ints | None,
    dtype: DType | None,
    endpoint: bool,
    *,
    result: Tensor,
) -> NDArray:
    low, high = int(low), int(high)
    declared.require_range(low, high, result.dtype, endpoint)
    rng = _stream(xp, seed, counter)
    values = rng.integers(0, high - low, result.shape, dtypes.uint64, endpoint)
    values += wrapped(low, dtypes.uint64)
    return values.astype(result.dtype)


def _distinct(xp: Namespace, rng: Generator, n: int, count: int) -> NDArray:
    """`count` different integers below `n`, in a random order."""
    if not declared.is_sparse(count, n):
        return (rng.permutation(n) if xp is np else rng.random(n).argsort())[:count]
    while True:  # a round seldom finds too few
        drawn = rng.integers(0, n, 2 * count)
        _, firsts = xp.unique(drawn, return_index=True)
        if len(firsts) >= count:
            return drawn[xp.sort(firsts)[:count]]


def _weighted(xp: Namespace, rng: Generator, p: NDArray, count: int, replace: bool) -> NDArray:
    tolerance = 2 ** ((1 - _DIGITS.get(p.dtype, 53)) / 2)  # NumPy's: the root of epsilon
    p = p.astype("float64")
    declared.PROBABILITY.check("p", p)
    if abs((total := float(p.sum())) - 1) > tolerance:
        raise InvalidValueError("p sums to {total}, not to 1", total=total)
    if replace:
        bounds = scan(xp, "cumsum", p, 0, xp.empty(p.shape, p.dtype))
        return xp.searchsorted(bounds / bounds[-1], rng.random(count), side="right")
    if (possible := int(xp.count_nonzero(p))) < count:
        raise InvalidValueError(
            "p has only {possible} values above 0, for {count}", possible=possible, count=count
        )
    # The order in which exponential clocks with these rates ring is that of successive draws.
    return (xp.log(rng.standard_exponential(len(p))) - xp.log(p)).argsort()[:count]


@kernel(declared.choice)
def choice(
    xp: Namespace,
    seed: int,
    counter: int,
    n: int,
    /,
    size: Ints | None,
    replace: bool,
    p: NDArray | None,
    *,
    result: Tensor,
) -> NDArray:
    rng = _stream(xp, seed, counter)
    if p is not None:
        return _weighted(xp, rng, p, result.size, replace).reshape(result.shape)
    found = rng.integers(0, n, result.size) if replace else _distinct(xp, rng, n, result.size)
    return found.reshape(result.shape)
