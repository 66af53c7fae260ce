"""Pointwise arithmetic, comparisons and special functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import numpy as ufuncs
from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._ops import special
from tensorwire._torch.devices import limits_of
from tensorwire._torch.elementwise import pointwise
from tensorwire._torch.registry import LackingError, expect, lowers
from tensorwire._torch.tensors import cast
from tensorwire_api import dtypes

_RENAMED: dict[str, Any] = {
    "bitwise_not": xp.bitwise_invert,
    "neg": xp.negative,
    "_conj_physical": xp.conj,
    "lgamma": special.gammaln,
    "igamma": special.gammainc,
    "igammac": special.gammaincc,
    "i0": special.i0,
    "xlogy.Tensor": special.xlogy,
    "special_bessel_j0": special.j0,
    "special_bessel_j1": special.j1,
    "special_bessel_y0": special.y0,
    "special_bessel_y1": special.y1,
    "special_modified_bessel_i0": special.i0,
    "special_modified_bessel_i1": special.i1,
    "special_modified_bessel_k0": special.k0,
    "special_modified_bessel_k1": special.k1,
}
_SAME = """
    abs acos acosh asin asinh atan atan2 atanh cos cosh exp exp2 expm1 gcd hypot isinf isnan log
    log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum
    nextafter reciprocal signbit sin sinh sqrt tan tanh
"""
_COMPARISONS = {
    "eq": xp.equal,
    "ne": xp.not_equal,
    "lt": xp.less,
    "le": xp.less_equal,
    "gt": xp.greater,
    "ge": xp.greater_equal,
    "bitwise_and": xp.bitwise_and,
    "bitwise_or": xp.bitwise_or,
    "bitwise_xor": xp.bitwise_xor,
    "copysign": xp.copysign,
    "remainder": xp.remainder,
    "mul": lambda x, y: x * y,
    "div": lambda x, y: x / y,
}


def _scaled(x: Any, alpha: Any) -> Any:
    return x if not isinstance(alpha, Array) and alpha == 1 else x * alpha


def _is_whole(x: Any, y: Any) -> bool:
    return (x if isinstance(x, Array) else y).dtype.kind in "biu"


def _floor_divide(x: Any, y: Any) -> Array:
    expect(isinstance(y, Array) or y or not _is_whole(x, y))
    return xp.floor_divide(x, y)


def _divide(x: Array, y: Any, mode: str | None) -> Array:
    if mode != "trunc":
        return x / y if mode is None else _floor_divide(x, y)
    return _floor_divide(x - ufuncs.fmod(x, y), y) if _is_whole(x, y) else xp.trunc(x / y)


def _power(x: Array, exponent: Any) -> Array:
    if isinstance(exponent, Array):
        if exponent.dtype.kind != "i":
            return xp.pow(x, exponent)
        # PyTorch rounds a negative power towards zero, where NumPy refuses it.
        is_negative = exponent < 0
        power = xp.pow(x, xp.where(is_negative, exponent & 1, exponent))
        return xp.where(is_negative & (xp.abs(x) != 1), 0, power)
    expect(x.dtype.kind not in "iu" or exponent >= 0)
    short: dict[Any, Callable[[], Array]] = {
        1: lambda: x,
        2: lambda: x * x,
        3: lambda: x * x * x,
        0.5: lambda: xp.sqrt(x),
        -0.5: lambda: 1 / xp.sqrt(x),
        -1: lambda: 1 / x,
        -2: lambda: 1 / (x * x),
    }
    return short[exponent]() if exponent in short else xp.pow(x, exponent)


def _rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: x if x.dtype.kind in "biu" else function(x)


def _clamp(x: Array, low: Any, high: Any) -> Array:
    x = x if low is None else xp.maximum(x, low)
    return x if high is None else xp.minimum(x, high)


def _lerp(start: Array, end: Array, weight: Any) -> Array:
    """From the nearer end, so that weights of 0 and 1 are exact."""
    gap = end - start
    if not isinstance(weight, Array):
        return start + weight * gap if abs(weight) < 0.5 else end - gap * (1 - weight)
    return xp.where(xp.abs(weight) < 0.5, start + weight * gap, end - gap * (1 - weight))


def _sign(x: Array) -> Array:
    if x.dtype.kind in "biuc":
        return x if x.dtype.kind == "b" else xp.sign(x)
    return cast(x > 0, x.dtype) - cast(x < 0, x.dtype)  # which is 0 for NaN


def _nan_to_num(x: Array, nan: Any, high: Any, low: Any) -> Array:
    if x.dtype.kind in "biu":
        return x
    if x.dtype.kind == "c":
        raise LackingError
    most = limits_of(x.dtype).max
    finite = xp.where(x == math.inf, most if high is None else high, x)
    finite = xp.where(x == -math.inf, -most if low is None else low, finite)
    return xp.where(xp.isnan(x), nan or 0.0, finite)


def _angle(x: Array) -> Array:
    if x.dtype.kind == "c":
        return xp.atan2(xp.imag(x), xp.real(x))
    return xp.where(xp.isnan(x), x, cast(x < 0, x.dtype) * math.pi)


def _logit(x: Array, eps: float | None) -> Array:
    if eps is not None and eps >= 0:
        x = xp.where(x < eps, eps, xp.where(x > 1 - eps, 1 - eps, x))
    return xp.log(x / (1 - x))


def _polygamma(order: int, x: Array) -> Array:
    if order:
        raise LackingError
    return special.digamma(x)


pointwise({name: getattr(xp, name) for name in _SAME.split()}, is_single_op=True)
pointwise(
    {f"{name}.Tensor {name}.Scalar": each for name, each in _COMPARISONS.items()}
    | {
        "add.Tensor add.Scalar": lambda x, y, alpha: x + _scaled(y, alpha),
        "sub.Tensor sub.Scalar": lambda x, y, alpha: x - _scaled(y, alpha),
        "rsub.Tensor rsub.Scalar": lambda x, y, alpha: y - _scaled(x, alpha),
        "floor_divide": _floor_divide,
        "remainder.Scalar_Tensor": xp.remainder,
        "bitwise_left_shift.Tensor __lshift__.Tensor __lshift__.Scalar": xp.bitwise_left_shift,
        "bitwise_right_shift.Tensor __rshift__.Tensor __rshift__.Scalar": xp.bitwise_right_shift,
        "where.self": xp.where,
        "masked_fill.Scalar masked_fill.Tensor": lambda x, mask, value: xp.where(mask, value, x),
        "clamp clamp.Tensor": _clamp,
        "clamp_min clamp_min.Tensor": xp.maximum,
        "clamp_max clamp_max.Tensor": xp.minimum,
        "nan_to_num": _nan_to_num,
        "pow.Scalar": xp.pow,
    },
    is_single_op=True,
)
pointwise(_RENAMED)
pointwise({name: getattr(special, name) for name in ("erf", "erfc", "erfinv", "digamma")})
pointwise(
    {
        f"special_{name}": getattr(special, name)
        for name in ("entr", "erfcx", "i0e", "i1", "i1e", "log_ndtr", "ndtri", "xlog1py")
    }
)
pointwise({name: _rounding(getattr(xp, name)) for name in ("ceil", "floor", "round", "trunc")})
pointwise(
    {
        "div.Tensor_mode div.Scalar_mode": _divide,
        "fmod.Tensor fmod.Scalar": ufuncs.fmod,
        "fmax": ufuncs.fmax,
        "fmin": ufuncs.fmin,
        "lcm": ufuncs.lcm,
        "logaddexp2": ufuncs.logaddexp2,
        "heaviside": lambda x, at_zero: xp.where(x == 0, at_zero, cast(x > 0, x.dtype)),
        "pow.Tensor_Scalar pow.Tensor_Tensor": _power,
        "rsqrt": lambda x: 1 / xp.sqrt(x),
        "sign sgn": _sign,
        "frac": lambda x: x - xp.trunc(x),
        "round.decimals": lambda x, decimals: xp.round(x, decimals),
        "sinc": lambda x: xp.where(x == 0, 1, xp.sin(math.pi * x) / (math.pi * x)),
        "angle": _angle,
        "isposinf": lambda x: x == math.inf,
        "isneginf": lambda x: x == -math.inf,
        "lerp.Scalar lerp.Tensor": _lerp,
        "addcmul": lambda x, first, second, value: x + _scaled(first, value) * second,
        "addcdiv": lambda x, first, second, value: x + _scaled(first, value) / second,
        "logit": _logit,
        "polygamma": _polygamma,
        "special_spherical_bessel_j0": lambda x: xp.where(
            xp.isinf(x), 0, xp.where(x == 0, 1, xp.sin(x) / x)
        ),
    }
)


@lowers("complex")
def _complex(real: Array, imaginary: Array) -> Array:
    expect(real.dtype == imaginary.dtype and real.dtype in (dtypes.float32, dtypes.float64))
    shape = np.broadcast_shapes(real.shape, imaginary.shape)
    result = xp.empty(shape, dtype=dtypes.promote(real.dtype, complex), device=real.device)
    xp.real(result)[...], xp.imag(result)[...] = real, imaginary
    return result


@lowers("polar")
def _polar(length: Array, angle: Array) -> Array:
    expect(length.dtype == angle.dtype and angle.dtype.kind == "f")
    return _complex(length * xp.cos(angle), length * xp.sin(angle))


@lowers("frexp.Tensor", widen=True)
def _frexp(x: Array) -> tuple[Array, ...]:
    expect(x.dtype.kind == "f")
    return tuple(xp.frexp(x))
