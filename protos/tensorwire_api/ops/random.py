"""Random numbers. The ops keep no state: a `seed` and a `counter` name the stream that one reads.

Those two and the parameters of a distribution travel inline, so a loop reuses one template. A
declaration therefore never sees their values, and the kernel checks them against their `Domain`.
"""

import sys
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.schema.argtypes import ArgType, Device, MismatchError, Operand, Role, Shape
from tensorwire_api.schema.checks import (
    broadcast,
    require_at_least,
    require_broadcastable,
    require_dtype,
    require_ndim,
)
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.spec import Ints, Scalar, Tensor, extent

# Element steps for one value: by a formula, by rejection, and by sorting.
_DIRECT, _REJECTION, _SORTING = 10, 100, 200


def _word(value: Any) -> Tensor:
    word = value if isinstance(value, Scalar) else Scalar(value) if type(value) is int else None
    if word is None or type(word.value) is not int:
        raise MismatchError
    if not 0 <= word.value < 2**63:
        raise InvalidValueError(
            "a seed or counter is {value}, not 0 to 2**63 - 1", value=word.value
        )
    return word


Word: TypeAlias = Annotated[Tensor, ArgType("int", "int", _word, Role.OPERAND)]


class Domain(NamedTuple):
    """The values that a parameter may have. NaN is never one."""

    least: float
    most: float
    described: str

    def check(self, name: str, values: Any) -> None:
        """Refuse a number, or a float64 array of any back end, that is not all inside."""
        inside = (values >= self.least) & (values <= self.most)
        if not (inside if isinstance(inside, bool) else inside.all()):
            raise InvalidValueError(
                "{argument} must be {domain}", argument=name, domain=self.described
            )


_LARGEST, _SMALLEST = sys.float_info.max, sys.float_info.min
FINITE = Domain(-_LARGEST, _LARGEST, "finite")
NON_NEGATIVE = Domain(0, _LARGEST, "finite and at least 0")
POSITIVE = Domain(_SMALLEST, _LARGEST, "finite and above 0")
PROBABILITY = Domain(0, 1, "from 0 to 1")
COUNT = Domain(0, 2**53, "from 0 to 2**53")


class Distribution(Op):
    """A distribution with one or two parameters, which broadcast to `size`."""

    def __init__(
        self, name: str, doc: str, steps: int, dtype: DType = dtypes.float64, **domains: Domain
    ) -> None:
        def drawn(size: Ints | None, *operands: Tensor) -> Tensor:
            require_dtype(dtypes.REAL, **dict(zip(domains, operands, strict=True)))
            shape = broadcast(*(each.shape for each in operands))
            if size is not None:
                require_broadcastable(shape, size)
            result = Tensor(shape if size is None else size, dtype)
            scratch = result.nbytes + 24 * sum(each.size for each in operands)
            return result.costs(work=steps * extent(result.shape), scratch=scratch)

        def with_one(
            seed: Word,
            counter: Word,
            x: Operand,
            /,
            size: Shape | None = None,
            device: Device | None = None,
        ) -> Tensor:
            return drawn(size, x)

        def with_two(
            seed: Word,
            counter: Word,
            x1: Operand,
            x2: Operand,
            /,
            size: Shape | None = None,
            device: Device | None = None,
        ) -> Tensor:
            return drawn(size, x1, x2)

        self.domains = domains
        declaration: Any = with_one if len(domains) == 1 else with_two
        operands = "`x` is" if len(domains) == 1 else "`x1` and `x2` are"
        names = " and ".join(f"`{each}`" for each in domains)
        declaration.__doc__ = f"{doc} {operands} NumPy's {names}."
        super().__init__(declaration, f"random.{name}", function=False)


uniform = Distribution("uniform", "Uniform values.", _DIRECT, low=FINITE, high=FINITE)
normal = Distribution("normal", "Normal values.", _DIRECT, loc=FINITE, scale=NON_NEGATIVE)
lognormal = Distribution(
    "lognormal", "Log-normal values.", _DIRECT, mean=FINITE, sigma=NON_NEGATIVE
)
laplace = Distribution("laplace", "Laplace values.", _DIRECT, loc=FINITE, scale=NON_NEGATIVE)
exponential = Distribution("exponential", "Exponential values.", _DIRECT, scale=NON_NEGATIVE)
gamma = Distribution("gamma", "Gamma values.", _REJECTION, shape=NON_NEGATIVE, scale=NON_NEGATIVE)
beta = Distribution("beta", "Beta values.", _REJECTION, a=POSITIVE, b=POSITIVE)
chisquare = Distribution("chisquare", "Chi-square values.", _REJECTION, df=POSITIVE)
standard_t = Distribution("standard_t", "Student's t values.", _REJECTION, df=POSITIVE)
poisson = Distribution("poisson", "Poisson counts.", _REJECTION, dtypes.int64, lam=COUNT)
binomial = Distribution(
    "binomial", "Binomial counts.", _REJECTION, dtypes.int64, n=COUNT, p=PROBABILITY
)
geometric = Distribution(
    "geometric",
    "Counts of trials up to a first success.",
    _DIRECT,
    dtypes.int64,
    p=Domain(_SMALLEST, 1, "above 0 and at most 1"),
)


def _require_among(accepted: tuple[DType, ...], dtype: DType) -> None:
    require_dtype(accepted, dtype=Tensor((), dtype))


def _standard(name: str, doc: str) -> Op:
    def declaration(
        seed: Word,
        counter: Word,
        /,
        size: Shape | None = None,
        dtype: DType | None = None,
        device: Device | None = None,
    ) -> Tensor:
        result = Tensor(size or (), dtype or dtypes.float64)
        _require_among(dtypes.FLOAT, result.dtype)
        return result.costs(work=_DIRECT * result.size)

    declaration.__doc__ = doc
    return Op(declaration, f"random.{name}", function=False)


random = _standard("random", "Uniform values from 0 up to, but never, 1.")
standard_normal = _standard("standard_normal", "Normal values with mean 0 and deviation 1.")


def require_range(low: int, high: int, dtype: DType, endpoint: bool) -> None:
    """There are integers from `low` to `high`, and `dtype` holds them all."""
    last = high if endpoint else high - 1
    if low > last:
        raise InvalidValueError("the range from {low} to {high} is empty", low=low, high=high)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if low < least or last > most:
        raise InvalidValueError(
            "the range from {low} to {high} does not fit {dtype}", low=low, high=high, dtype=dtype
        )


@op(namespace="random", function=False)
def integers(
    seed: Word,
    counter: Word,
    low: Operand,
    high: Operand,
    /,
    size: Shape | None = None,
    dtype: DType | None = None,
    endpoint: bool = False,
    device: Device | None = None,
) -> Tensor:
    """Uniform integers from `low` up to `high`, which is left out unless `endpoint` is true."""
    require_ndim(0, low=low, high=high)
    require_dtype(dtypes.BOOL + dtypes.INTEGER, low=low, high=high)
    result = Tensor(size or (), dtype or dtypes.int64)
    _require_among(dtypes.BOOL + dtypes.INTEGER, result.dtype)
    return result.costs(work=_DIRECT * result.size, scratch=8 * result.size)


def is_sparse(count: int, n: int) -> bool:
    """Whether `count` distinct values out of `n` are best found by dropping repeats."""
    return 4 * count <= n


@op(namespace="random", function=False)
def choice(
    seed: Word,
    counter: Word,
    n: int,
    /,
    size: Shape | None = None,
    replace: bool = True,
    p: Tensor | None = None,
    device: Device | None = None,
) -> Tensor:
    """Indices below `n`, with the probabilities `p` or equal ones; distinct unless `replace`."""
    result = Tensor(size or (), dtypes.int64)
    require_at_least(min(result.size, 1) if replace else result.size, **{"the population": n})
    if n:
        require_range(0, n, dtypes.int64, False)
    if p is not None:
        require_dtype(dtypes.REAL, p=p)
        if p.shape != (n,):
            raise ShapeError("p has shape {shape}, for a population of {n}", shape=p.shape, n=n)
    elif replace:
        return result.costs(work=_DIRECT * result.size, scratch=result.nbytes)
    touched = 2 * result.size if p is None and is_sparse(result.size, n) else max(n, result.size)
    return result.costs(work=_SORTING * touched, scratch=48 * touched)
