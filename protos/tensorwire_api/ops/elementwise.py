"""Ops that work element by element, with broadcasting. Each follows a NumPy ufunc's type rules."""

from collections.abc import Callable

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import DTypeError, InvalidValueError
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import Operand, Written
from tensorwire_api.schema.checks import broadcast, require_broadcastable, require_fits
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.spec import Scalar, Tensor, View

_OUT = "\n\nWith `out`, the result is written there and `out` is returned."
_MOST_DECIMALS = 308  # a greater power of ten is not a finite float


class Elementwise(Op):
    """An op in which no element depends on another, and which can write its result into `out`."""

    _costs_one_pass = True
    """Whether it takes one step an element and no working memory, as the short rule assumes."""

    def __init__(
        self, name: str, doc: str, like: np.ufunc | None = None, *, can_fail: bool = False
    ) -> None:
        """Declare `name` with the type rules of `like`, by default NumPy's ufunc of that name."""
        self.like: np.ufunc = like or getattr(np, name)
        declaration = self._declare()
        declaration.__doc__ = doc + _OUT
        rule = rules.elementwise if self._costs_one_pass else None
        super().__init__(declaration, name, can_fail=can_fail, rule=rule)

    def _declare(self) -> Callable[..., Tensor]:
        def unary(x: Operand, /, *, out: Written | None = None) -> Tensor:
            return self._result((x,), out)

        def binary(x1: Operand, x2: Operand, /, *, out: Written | None = None) -> Tensor:
            return self._result((x1, x2), out)

        return unary if self.like.nin == 1 else binary

    def loop(self, operands: tuple[Tensor, ...]) -> tuple[dtypes.DType, ...]:
        """The dtypes in which the operands are taken, followed by the result's."""
        return dtypes.resolve(self.like, *(operand.promotable for operand in operands))

    def _check(self, operands: tuple[Tensor, ...], loop: tuple[dtypes.DType, ...]) -> None:
        for operand, dtype in zip(operands, loop, strict=False):
            require_fits(dtypes.int64 if dtype == dtypes.bool_ else dtype, operand)

    def _result(self, operands: tuple[Tensor, ...], out: Tensor | None) -> Tensor:
        loop = self.loop(operands)
        self._check(operands, loop)
        shape = broadcast(*(operand.shape for operand in operands))
        if out is None:
            return Tensor(shape, loop[-1])
        require_broadcastable(shape, out.shape)
        if not dtypes.can_cast(loop[-1], out.dtype, same_kind=True):
            raise cannot_write(loop[-1], out.dtype)
        return out.written()


class _Comparison(Elementwise):
    def _check(self, operands: tuple[Tensor, ...], loop: tuple[dtypes.DType, ...]) -> None:
        # As in NumPy, an integer tensor compares with any int, even one that it could not hold.
        if not any(x.dtype in dtypes.INTEGER and not isinstance(x, Scalar) for x in operands):
            super()._check(operands, loop)


class _Power(Elementwise):
    def _check(self, operands: tuple[Tensor, ...], loop: tuple[dtypes.DType, ...]) -> None:
        super()._check(operands, loop)
        exponent = operands[1]
        if loop[-1] in dtypes.INTEGER and isinstance(exponent, Scalar) and exponent.value.real < 0:
            raise negative_power()


class _Clip(Elementwise):
    _costs_one_pass = False

    def _declare(self) -> Callable[..., Tensor]:
        def declaration(
            x: Operand,
            /,
            min: Operand | None = None,
            max: Operand | None = None,
            *,
            out: Written | None = None,
        ) -> Tensor:
            operands = tuple(each for each in (x, min, max) if each is not None)
            dtype = self.loop(operands)[-1]
            require_fits(dtype, x)
            # As in NumPy, a bound may lie beyond an integer dtype where it cuts nothing.
            if isinstance(min, Scalar) and min.value.real >= 0:
                require_fits(dtype, min)
            if isinstance(max, Scalar) and max.value.real < 0:
                require_fits(dtype, max)
            result = self._result(operands, out)
            return result.costs(scratch=0 if out is None else result.size * dtype.itemsize)

        return declaration

    def loop(self, operands: tuple[Tensor, ...]) -> tuple[dtypes.DType, ...]:
        return (dtypes.promote(*(each.promotable for each in operands)),) * (len(operands) + 1)

    def _check(self, operands: tuple[Tensor, ...], loop: tuple[dtypes.DType, ...]) -> None:
        """The declaration has done this, since only it knows which bound is which."""


class _Round(Elementwise):
    _costs_one_pass = False

    def _declare(self) -> Callable[..., Tensor]:
        def declaration(x: Operand, /, decimals: int = 0, *, out: Written | None = None) -> Tensor:
            if abs(decimals) > _MOST_DECIMALS:
                raise InvalidValueError(
                    "decimals is {value}, and must be from -{most} to {most}",
                    value=decimals,
                    most=_MOST_DECIMALS,
                )
            one_pass = decimals == 0 and x.dtype in dtypes.INEXACT
            return self._result((x,), out).costs(scratch=0 if one_pass else 16 * x.size)

        return declaration

    def loop(self, operands: tuple[Tensor, ...]) -> tuple[dtypes.DType, ...]:
        dtype = operands[0].dtype
        return (dtype, dtype) if dtype in dtypes.INTEGER else super().loop(operands)


def cannot_write(result: dtypes.DType, dtype: dtypes.DType) -> DTypeError:
    """The error for a result that is of a higher kind than the tensor that it is to go into."""
    return DTypeError("cannot write a {result} result into {dtype}", result=result, dtype=dtype)


def negative_power() -> InvalidValueError:
    """The one error for this, whether the declaration or the kernel finds it."""
    return InvalidValueError("integers cannot be raised to a negative power; use floats")


add = Elementwise("add", "`x1 + x2`.")
subtract = Elementwise("subtract", "`x1 - x2`.")
multiply = Elementwise("multiply", "`x1 * x2`.")
divide = Elementwise("divide", "`x1 / x2`, which is floating-point even for integers.")
floor_divide = Elementwise("floor_divide", "`x1 // x2`: the quotient, rounded down.")
remainder = Elementwise("remainder", "`x1 % x2`, which has the sign of `x2`.")
pow_ = _Power("pow", "`x1 ** x2`.")
negative = Elementwise("negative", "`-x`.")
positive = Elementwise("positive", "`+x`.")
abs_ = Elementwise("abs", "The absolute value, or a complex number's magnitude.")
sign = Elementwise("sign", "-1, 0 or 1; for a complex number, `x / abs(x)`.")
square = Elementwise("square", "`x * x`.")
sqrt = Elementwise("sqrt", "The principal square root.")
reciprocal = Elementwise("reciprocal", "`1 / x`, in the dtype of `x`.")
conj = Elementwise("conj", "The complex conjugate.")
maximum = Elementwise("maximum", "The greater of `x1` and `x2`, or NaN if either is.")
minimum = Elementwise("minimum", "The lesser of `x1` and `x2`, or NaN if either is.")
hypot = Elementwise("hypot", "`sqrt(x1**2 + x2**2)`, with no overflow on the way.")
copysign = Elementwise("copysign", "The magnitude of `x1` with the sign of `x2`.")
nextafter = Elementwise("nextafter", "The float next to `x1` in the direction of `x2`.")
clip = _Clip(
    "clip", "`x`, raised to `min` and lowered to `max`, or NaN if any of them is.", np.maximum
)

round_ = _Round("round", "`x` rounded to `decimals` places, with halves going to even.", np.rint)
ceil = Elementwise("ceil", "The least whole number that is not below `x`.")
floor = Elementwise("floor", "The greatest whole number that is not above `x`.")
trunc = Elementwise("trunc", "`x` without its fractional part.")

exp = Elementwise("exp", "`e ** x`.")
expm1 = Elementwise("expm1", "`exp(x) - 1`, accurate near zero.")
log = Elementwise("log", "The natural logarithm.")
log1p = Elementwise("log1p", "`log(1 + x)`, accurate near zero.")
log2 = Elementwise("log2", "The logarithm to base 2.")
log10 = Elementwise("log10", "The logarithm to base 10.")
logaddexp = Elementwise("logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow on the way.")

sin = Elementwise("sin", "The sine of an angle in radians.")
cos = Elementwise("cos", "The cosine of an angle in radians.")
tan = Elementwise("tan", "The tangent of an angle in radians.")
asin = Elementwise("asin", "The inverse sine, in radians.")
acos = Elementwise("acos", "The inverse cosine, in radians.")
atan = Elementwise("atan", "The inverse tangent, in radians.")
atan2 = Elementwise("atan2", "The angle, in radians, of the point whose y is `x1` and x is `x2`.")
sinh = Elementwise("sinh", "The hyperbolic sine.")
cosh = Elementwise("cosh", "The hyperbolic cosine.")
tanh = Elementwise("tanh", "The hyperbolic tangent.")
asinh = Elementwise("asinh", "The inverse hyperbolic sine.")
acosh = Elementwise("acosh", "The inverse hyperbolic cosine.")
atanh = Elementwise("atanh", "The inverse hyperbolic tangent.")

equal = _Comparison("equal", "`x1 == x2`.")
not_equal = _Comparison("not_equal", "`x1 != x2`.")
less = _Comparison("less", "`x1 < x2`.")
less_equal = _Comparison("less_equal", "`x1 <= x2`.")
greater = _Comparison("greater", "`x1 > x2`.")
greater_equal = _Comparison("greater_equal", "`x1 >= x2`.")
isnan = Elementwise("isnan", "Whether `x` is NaN.")
isinf = Elementwise("isinf", "Whether `x` is infinite.")
isfinite = Elementwise("isfinite", "Whether `x` is neither infinite nor NaN.")
signbit = Elementwise("signbit", "Whether the sign bit is set, as it is for -0.0.")

logical_and = Elementwise("logical_and", "Whether both `x1` and `x2` are true.")
logical_or = Elementwise("logical_or", "Whether `x1` or `x2` is true.")
logical_xor = Elementwise("logical_xor", "Whether exactly one of `x1` and `x2` is true.")
logical_not = Elementwise("logical_not", "Whether `x` is false.")
bitwise_and = Elementwise("bitwise_and", "`x1 & x2`.")
bitwise_or = Elementwise("bitwise_or", "`x1 | x2`.")
bitwise_xor = Elementwise("bitwise_xor", "`x1 ^ x2`.")
bitwise_invert = Elementwise("bitwise_invert", "`~x`.")
bitwise_left_shift = Elementwise("bitwise_left_shift", "`x1 << x2`.")
bitwise_right_shift = Elementwise("bitwise_right_shift", "`x1 >> x2`.")
bitwise_count = Elementwise("bitwise_count", "How many bits of `abs(x)` are set.")

cbrt = Elementwise("cbrt", "The real cube root.")
exp2 = Elementwise("exp2", "`2 ** x`.")
gcd = Elementwise("gcd", "The greatest common divisor, which is never negative.")
ldexp = Elementwise("ldexp", "`x1 * 2 ** x2`, for an integer `x2`.")


@op
def frexp(x: Tensor, /) -> tuple[Tensor, Tensor]:
    """The mantissa, whose magnitude is from 0.5 up to 1, and the exponent that `ldexp` takes."""
    dtype = dtypes.resolve(np.fabs, x.dtype)[-1]
    return Tensor(x.shape, dtype).costs(scratch=20 * x.size), Tensor(x.shape, dtypes.int32)


@op
def real(x: Tensor, /) -> Tensor:
    """A view of the real part."""
    return View(x, x.shape, dtypes.real_part(x.dtype), x.strides, 0, x.readonly)


@op
def imag(x: Tensor, /) -> Tensor:
    """A view of the imaginary part; zeros if `x` is real."""
    if x.dtype not in dtypes.COMPLEX:
        return Tensor(x.shape, x.dtype)
    part = dtypes.real_part(x.dtype)
    return View(x, x.shape, part, x.strides, part.itemsize, x.readonly)
