"""`seed`, `rand`, `RandomState` and their like, which give NumPy's own values.

NumPy draws them here, from its own state, and the arrays are uploaded. Single values stay Python's
numbers. A traced function would keep its first draw for ever, so it may not make one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import get_state, set_state

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import first_handle
from tensorwire._numpy.host import downloaded, on_host
from tensorwire._session import recording

__all__ = [
    "RandomState",
    "beta",
    "binomial",
    "bytes",
    "chisquare",
    "choice",
    "dirichlet",
    "exponential",
    "f",
    "gamma",
    "geometric",
    "get_state",
    "gumbel",
    "hypergeometric",
    "laplace",
    "logistic",
    "lognormal",
    "logseries",
    "multinomial",
    "multivariate_normal",
    "negative_binomial",
    "noncentral_chisquare",
    "noncentral_f",
    "normal",
    "pareto",
    "permutation",
    "poisson",
    "power",
    "rand",
    "randint",
    "randn",
    "random",
    "random_integers",
    "random_sample",
    "ranf",
    "rayleigh",
    "sample",
    "seed",
    "set_state",
    "shuffle",
    "standard_cauchy",
    "standard_exponential",
    "standard_gamma",
    "standard_normal",
    "standard_t",
    "triangular",
    "uniform",
    "vonmises",
    "wald",
    "weibull",
    "zipf",
]


def _require_untraced() -> None:
    if recording.current() is not None:
        raise recording.refusal(
            "NumPy's legacy random streams would draw only while tracing; pass in a generator "
            "from default_rng, or draw outside the function"
        )


def _drawing(function: Callable[..., Any]) -> Callable[..., Any]:
    draw = on_host(function, __name__, f"`numpy.random.{function.__name__}`, uploaded.")

    @functools.wraps(draw)
    def wrapper(*values: Any, **named: Any) -> Any:
        _require_untraced()
        return draw(*values, **named)

    return wrapper


def _is_population(x: Any) -> bool:
    """Whether it has rows on the server. Only their indices are then drawn here."""
    return x.ndim > 0 if isinstance(x, Array) else first_handle(x) is not None


def _choice(numpys: Any, a: Any, size: Any, replace: bool, p: Any) -> Any:
    draw = _drawing(numpys.choice)
    if not _is_population(a) or (x := asarray(a)).ndim > 1:  # which NumPy refuses
        return draw(a, size, replace, p)
    return x[draw(len(x), size, replace, p)]


def _permutation(numpys: Any, x: Any) -> Any:
    draw = _drawing(numpys.permutation)
    return asarray(x)[draw(len(x))] if _is_population(x) else draw(x)


def _shuffle(numpys: Any, x: Any) -> None:
    _require_untraced()
    if isinstance(x, Array):
        order = np.arange(len(x))
        numpys.shuffle(order)
        x[...] = x[order]
    else:
        numpys.shuffle(x)


def choice(a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
    """A sample from a vector, or from `arange(a)`, with the probabilities `p`."""
    return _choice(np.random, a, size, replace, p)


def permutation(x: Any) -> Any:
    """A copy in a random order along the first axis; for an int, of `arange(x)`."""
    return _permutation(np.random, x)


def shuffle(x: Any) -> None:
    """Put an array or a list in a random order along its first axis, in place."""
    _shuffle(np.random, x)


seed, bytes = _drawing(np.random.seed), _drawing(np.random.bytes)
beta = _drawing(np.random.beta)
binomial = _drawing(np.random.binomial)
chisquare = _drawing(np.random.chisquare)
dirichlet = _drawing(np.random.dirichlet)
exponential = _drawing(np.random.exponential)
f = _drawing(np.random.f)
gamma = _drawing(np.random.gamma)
geometric = _drawing(np.random.geometric)
gumbel = _drawing(np.random.gumbel)
hypergeometric = _drawing(np.random.hypergeometric)
laplace = _drawing(np.random.laplace)
logistic = _drawing(np.random.logistic)
lognormal = _drawing(np.random.lognormal)
logseries = _drawing(np.random.logseries)
multinomial = _drawing(np.random.multinomial)
multivariate_normal = _drawing(np.random.multivariate_normal)
negative_binomial = _drawing(np.random.negative_binomial)
noncentral_chisquare = _drawing(np.random.noncentral_chisquare)
noncentral_f = _drawing(np.random.noncentral_f)
normal = _drawing(np.random.normal)
pareto = _drawing(np.random.pareto)
poisson = _drawing(np.random.poisson)
power = _drawing(np.random.power)
rand = _drawing(np.random.rand)
randint = _drawing(np.random.randint)
randn = _drawing(np.random.randn)
random = _drawing(np.random.random)
random_integers = _drawing(np.random.random_integers)
random_sample = _drawing(np.random.random_sample)
ranf = _drawing(np.random.ranf)
rayleigh = _drawing(np.random.rayleigh)
sample = _drawing(np.random.sample)
standard_cauchy = _drawing(np.random.standard_cauchy)
standard_exponential = _drawing(np.random.standard_exponential)
standard_gamma = _drawing(np.random.standard_gamma)
standard_normal = _drawing(np.random.standard_normal)
standard_t = _drawing(np.random.standard_t)
triangular = _drawing(np.random.triangular)
uniform = _drawing(np.random.uniform)
vonmises = _drawing(np.random.vonmises)
wald = _drawing(np.random.wald)
weibull = _drawing(np.random.weibull)
zipf = _drawing(np.random.zipf)


class RandomState:
    """A stream of its own, with the methods and the values of NumPy's class."""

    def __init__(self, seed: Any = None) -> None:
        self._numpys = np.random.RandomState(downloaded(seed))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        """As the function."""
        return _choice(self._numpys, a, size, replace, p)

    def permutation(self, x: Any) -> Any:
        """As the function."""
        return _permutation(self._numpys, x)

    def shuffle(self, x: Any) -> None:
        """As the function."""
        _shuffle(self._numpys, x)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._numpys, name)
        return method if name.endswith("_state") else _drawing(method)
