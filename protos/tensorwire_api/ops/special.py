"""Special functions, with the names and the results of `scipy.special`.

They are those that CuPy has too, and that end for any argument. Integers give float64. A function
takes complex numbers only if it does on every back end.
"""

from collections.abc import Callable

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import DTypeError
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.ops.reductions import averaged, reduced_shape
from tensorwire_api.schema.argtypes import IntOrInts, Operand, Written
from tensorwire_api.schema.checks import require_dtype, resolve_axes
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Ints, Tensor, extent

# Element steps for one value: of a closed form, of a series, and of a search for a series' inverse.
_DIRECT, _SERIES, _SEARCH = 20, 200, 2000
#: Their work depends on their operands' values, so the kernel may refuse them.
INCOMPLETE_BETA = ("betainc", "fdtr", "fdtrc")


class Special(Elementwise):
    """An elementwise function that is computed in floating point."""

    _costs_one_pass = False

    def __init__(
        self, name: str, doc: str, arity: int = 1, steps: int = _DIRECT, *, real: bool = True
    ) -> None:
        self._arity, self._steps, self._real = arity, steps, real
        like = np.exp if arity == 1 else np.hypot
        super().__init__(f"special.{name}", doc, like, can_fail=name in INCOMPLETE_BETA)

    def _declare(self) -> Callable[..., Tensor]:
        def ternary(
            x1: Operand, x2: Operand, x3: Operand, /, *, out: Written | None = None
        ) -> Tensor:
            return self._result((x1, x2, x3), out)

        return ternary if self._arity == 3 else super()._declare()

    def loop(self, operands: tuple[Tensor, ...]) -> tuple[dtypes.DType, ...]:
        """The one floating-point dtype of the operands and the result."""
        dtype = averaged(dtypes.promote(*(each.promotable for each in operands)))
        if self._real and dtype in dtypes.COMPLEX:
            raise DTypeError("is not defined for {dtypes}", dtypes=dtype)
        return (dtype,) * (len(operands) + 1)

    def _result(self, operands: tuple[Tensor, ...], out: Tensor | None) -> Tensor:
        result, wide = super()._result(operands, out), dtypes.widened(self.loop(operands)[-1])
        converted = sum(each.size for each in operands if each.dtype != wide)
        return result.costs(
            work=self._steps * extent(result.shape), scratch=converted * wide.itemsize
        )


class _InverseErf(Special):
    def _result(self, operands: tuple[Tensor, ...], out: Tensor | None) -> Tensor:
        result = super()._result(operands, out)
        masked = operands[0].size * (dtypes.widened(self.loop(operands)[0]).itemsize + 2)
        return result.costs(work=result.work, scratch=result.scratch + masked)


erf = Special("erf", "The error function.")
erfc = Special("erfc", "`1 - erf(x)`, accurate for a large `x`.")
erfcx = Special("erfcx", "`exp(x**2) * erfc(x)`.")
erfinv = _InverseErf("erfinv", "The inverse of `erf`.")
erfcinv = Special("erfcinv", "The inverse of `erfc`.")
ndtr = Special("ndtr", "The standard normal distribution function.")
log_ndtr = Special("log_ndtr", "`log(ndtr(x))`, accurate in both tails.")
ndtri = Special("ndtri", "The inverse of `ndtr`.")

expit = Special("expit", "The logistic function, `1 / (1 + exp(-x))`.")
log_expit = Special("log_expit", "`log(expit(x))`, accurate in both tails.")
logit = Special("logit", "`log(x / (1 - x))`, the inverse of `expit`.")
exprel = Special("exprel", "`(exp(x) - 1) / x`, accurate near zero.")
exp1 = Special("exp1", "The exponential integral E1.", 1, _SERIES)
expi = Special("expi", "The exponential integral Ei.", 1, _SERIES)

xlogy = Special("xlogy", "`x1 * log(x2)`, which is 0 where `x1` is.", 2, real=False)
xlog1py = Special("xlog1py", "`x1 * log1p(x2)`, which is 0 where `x1` is.", 2, real=False)
entr = Special("entr", "`-x * log(x)`, a term of an entropy.")
rel_entr = Special("rel_entr", "`x1 * log(x1 / x2)`, a term of a relative entropy.", 2)
kl_div = Special("kl_div", "`rel_entr(x1, x2) - x1 + x2`.", 2)
huber = Special("huber", "The Huber loss of the residual `x2`, which turns linear at `x1`.", 2)
boxcox = Special("boxcox", "The Box-Cox transform, `(x1**x2 - 1) / x2`.", 2)
boxcox1p = Special("boxcox1p", "`boxcox(1 + x1, x2)`.", 2)
inv_boxcox = Special("inv_boxcox", "The inverse of `boxcox` in `x1`.", 2)
inv_boxcox1p = Special("inv_boxcox1p", "The inverse of `boxcox1p` in `x1`.", 2)

gamma = Special("gamma", "The gamma function.", real=False)
gammaln = Special("gammaln", "`log(abs(gamma(x)))`.")
gammasgn = Special("gammasgn", "The sign of `gamma(x)`.")
loggamma = Special("loggamma", "The principal branch of `log(gamma(x))`.", real=False)
digamma = Special("digamma", "The derivative of `loggamma`, also called `psi`.", real=False)
beta = Special("beta", "The beta function.", 2, _SERIES)
betaln = Special("betaln", "`log(abs(beta(x1, x2)))`.", 2, _SERIES)
binom = Special("binom", "The binomial coefficient, `x1` choose `x2`, of real numbers.", 2, _SERIES)

gammainc = Special("gammainc", "The regularised lower incomplete gamma, up to `x2`.", 2, _SERIES)
gammaincc = Special("gammaincc", "`1 - gammainc(x1, x2)`, accurate in the tail.", 2, _SERIES)
gammaincinv = Special("gammaincinv", "The inverse of `gammainc` in `x2`.", 2, _SEARCH)
gammainccinv = Special("gammainccinv", "The inverse of `gammaincc` in `x2`.", 2, _SEARCH)
betainc = Special("betainc", "The regularised incomplete beta function, up to `x3`.", 3, _SERIES)
chdtr = Special("chdtr", "The chi-square distribution function, of `x1` degrees.", 2, _SERIES)
chdtrc = Special("chdtrc", "`1 - chdtr(x1, x2)`, accurate in the tail.", 2, _SERIES)
chdtri = Special("chdtri", "The inverse of `chdtrc` in `x2`.", 2, _SEARCH)
fdtr = Special("fdtr", "The F distribution function, of `x1` and `x2` degrees.", 3, _SERIES)
fdtrc = Special("fdtrc", "`1 - fdtr(x1, x2, x3)`, accurate in the tail.", 3, _SERIES)

j0 = Special("j0", "The Bessel function of the first kind, of order 0.")
j1 = Special("j1", "The Bessel function of the first kind, of order 1.")
y0 = Special("y0", "The Bessel function of the second kind, of order 0.")
y1 = Special("y1", "The Bessel function of the second kind, of order 1.")
i0 = Special("i0", "The modified Bessel function of the first kind, of order 0.")
i1 = Special("i1", "The modified Bessel function of the first kind, of order 1.")
i0e = Special("i0e", "`exp(-abs(x)) * i0(x)`.")
i1e = Special("i1e", "`exp(-abs(x)) * i1(x)`.")
k0 = Special("k0", "The modified Bessel function of the second kind, of order 0.")
k1 = Special("k1", "The modified Bessel function of the second kind, of order 1.")


def _from_exponentials(x: Tensor, shape: Ints) -> Tensor:
    require_dtype(dtypes.REAL, x=x)
    dtype = averaged(x.dtype)
    return Tensor(shape, dtype).costs(
        work=_DIRECT * extent(x.shape), scratch=4 * x.size * dtypes.widened(dtype).itemsize
    )


@op(namespace="special")
def logsumexp(x: Tensor, /, axis: IntOrInts | None = None, *, keepdims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` over `axis`, by default every axis, with no overflow on the way."""
    return _from_exponentials(x, reduced_shape(x, axis, keepdims))


@op(namespace="special")
def softmax(x: Tensor, /, axis: IntOrInts | None = None) -> Tensor:
    """`exp(x)`, scaled to sum to 1 over `axis`: by default over every axis, unlike `nn.softmax`."""
    resolve_axes(axis, x)
    return _from_exponentials(x, x.shape)


@op(namespace="special")
def log_softmax(x: Tensor, /, axis: IntOrInts | None = None) -> Tensor:
    """`log(softmax(x, axis))`, accurate where that would underflow."""
    result: Tensor = softmax(x, axis)
    return result
