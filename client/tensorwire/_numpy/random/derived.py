"""The distributions that are a few ops on the draws of others."""

# mypy: disable-error-code=no-any-return
from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.downloads import into
from tensorwire._numpy.data_types.queries import shape as shape_of
from tensorwire._numpy.math.elementary import nan_to_num
from tensorwire._numpy.operands import as_double, axis_in
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import broadcast


def _shape(size: Any, *parameters: ArrayLike) -> tuple[int, ...]:
    """`size` as a shape; without one, that of the parameters."""
    if size is None:
        return broadcast(*map(shape_of, parameters))
    return tuple(size) if isinstance(size, Sequence) else (size,)


class Derived:
    """A part of `Generator`. Each method counts as one call for each draw that it makes."""

    def standard_cauchy(self: Any, size: Any = None) -> Array:
        """Cauchy values with median 0 and half-width 1."""
        return self.standard_t(1.0, size)

    def f(self: Any, dfnum: ArrayLike, dfden: ArrayLike, size: Any = None) -> Array:
        """Ratios of two chi-square values, each over its degrees of freedom."""
        shape = _shape(size, dfnum, dfden)
        return self.chisquare(dfnum, shape) / dfnum / (self.chisquare(dfden, shape) / dfden)

    def gumbel(self: Any, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Array:
        """Gumbel values with mode `loc`."""
        return loc - ops.log(self.standard_exponential(_shape(size, loc, scale))) * scale

    def logistic(
        self: Any, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None
    ) -> Array:
        """Logistic values with mean `loc`."""
        return loc + ops.log(ops.expm1(self.standard_exponential(_shape(size, loc, scale)))) * scale

    def pareto(self: Any, a: ArrayLike, size: Any = None) -> Array:
        """Lomax values: Pareto's with shape `a`, less 1."""
        return ops.expm1(self.exponential(1 / self._array(a), size))

    def power(self: Any, a: ArrayLike, size: Any = None) -> Array:
        """Values from 0 to 1, whose density is `a * x ** (a - 1)`."""
        return self.beta(a, 1.0, size)

    def rayleigh(self: Any, scale: ArrayLike = 1.0, size: Any = None) -> Array:
        """Lengths of pairs of normal values with standard deviation `scale`."""
        return ops.sqrt(2 * self.exponential(scale, size) * scale)

    def weibull(self: Any, a: ArrayLike, size: Any = None) -> Array:
        """Weibull values with shape `a` and scale 1."""
        return self.standard_exponential(_shape(size, a)) ** (1 / self._array(a))

    def triangular(
        self: Any, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Any = None
    ) -> Array:
        """Values whose density rises in a line from `left` to `mode`, and falls to `right`."""
        draws = self.random(_shape(size, left, mode, right))
        low, peak, high = (as_double(self._array(each)) for each in (left, mode, right))
        rising = low + ops.sqrt(draws * (high - low) * (peak - low))
        falling = high - ops.sqrt((1 - draws) * (high - low) * (high - peak))
        return ops.where(rising <= peak, rising, falling)

    def negative_binomial(self: Any, n: ArrayLike, p: ArrayLike, size: Any = None) -> Array:
        """How many trials fail before `n` succeed, each with probability `p`."""
        return self.poisson(self.gamma(n, 1 / self._array(p) - 1, size))

    def noncentral_chisquare(self: Any, df: ArrayLike, nonc: ArrayLike, size: Any = None) -> Array:
        """Sums of `df` squares of normal values, whose means have the sum of squares `nonc`."""
        return self.chisquare(2 * self.poisson(self._array(nonc) / 2, _shape(size, df, nonc)) + df)

    def dirichlet(self: Any, alpha: ArrayLike, size: Any = None) -> Array:
        """Vectors that sum to 1, along a last axis, with means in proportion to `alpha`."""
        draws = self.standard_gamma(alpha, _shape(size) + shape_of(alpha))
        return draws / ops.sum(draws, axis=-1, keepdims=True)

    def multinomial(self: Any, n: ArrayLike, pvals: ArrayLike, size: Any = None) -> Array:
        """How often each outcome comes in `n` trials, along a last axis. The last gets the rest."""
        chances = as_double(self._array(pvals))
        if not (chances.ndim and chances.shape[-1]):
            raise errors.ShapeError("{op}: pvals needs an outcome", op="random.multinomial")
        # Halve the outcomes again and again, so that the draws grow as their logarithm.
        count, levels = chances.shape[-1], (chances.shape[-1] - 1).bit_length()
        rest = ops.maximum(1 - ops.sum(chances[..., :-1], axis=-1, keepdims=True), 0)
        chances = ops.concat([chances[..., :-1], rest], axis=-1)
        chances = ops.pad(chances, [*[(0, 0)] * (chances.ndim - 1), (0, 2**levels - count)])
        shape = _shape(size, n, rest[..., 0])
        counts = ops.broadcast_to(self._array(n).astype(dtypes.int64), shape)[..., None]
        for level in range(levels):
            halves = ops.sum(ops.reshape(chances, (*chances.shape[:-1], 2**level, 2, -1)), axis=-1)
            first = self.binomial(counts, nan_to_num(halves[..., 0] / ops.sum(halves, axis=-1)))
            counts = ops.reshape(ops.stack([first, counts - first], axis=-1), (*shape, 2 << level))
        return ops.copy(counts[..., :count])

    def permuted(self: Any, x: ArrayLike, *, axis: int | None = None, out: Any = None) -> Array:
        """A copy with each vector along `axis` in a random order of its own; by default, all."""
        x = self._array(x)
        if axis is None:
            result = ops.reshape(self.permutation(ops.reshape(x, -1)), x.shape)
        else:
            order = ops.argsort(self.random(x.shape), axis_in(x, axis))
            result = ops.take_along_axis(x, order, axis)
        return into(out, result, "random.permuted")
