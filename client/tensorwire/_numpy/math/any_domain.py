"""NumPy's `emath`. Each function waits, to learn whether its result must be complex."""

from __future__ import annotations

from collections.abc import Callable

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Operand, called, normalized
from tensorwire._numpy.operands import cast
from tensorwire._ops import main as ops
from tensorwire_api import dtypes

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]

_FIT_COMPLEX64 = (dtypes.int8, dtypes.int16, dtypes.uint8, dtypes.uint16, dtypes.float32)


def _negative(x: Array) -> Array:
    return x < 0


def _beyond_one(x: Array) -> Array:
    return abs(x) > 1


def _in_domain(x: Array, outside: Callable[[Array], Array] = _negative) -> Array:
    if x.dtype in dtypes.COMPLEX or not ops.any(outside(x)):
        return x
    return cast(x, dtypes.complex64 if x.dtype in _FIT_COMPLEX64 else dtypes.complex128)


def _extended(
    name: str, op: Callable[..., Array], outside: Callable[[Array], Array] = _negative
) -> Callable[..., Array]:
    @called(name, f"`{name}`, which is complex if any element is outside its real domain.")
    def function(x: Operand) -> Array:
        return op(_in_domain(x, outside))

    return function


sqrt, log = _extended("sqrt", ops.sqrt), _extended("log", ops.log)
log2, log10 = _extended("log2", ops.log2), _extended("log10", ops.log10)
arccos = _extended("arccos", ops.acos, _beyond_one)
arcsin = _extended("arcsin", ops.asin, _beyond_one)
arctanh = _extended("arctanh", ops.atanh, _beyond_one)


@normalized
def logn(n: Operand, x: Operand) -> Array:
    """The logarithm of `x` to base `n`, which is complex if any of either is negative."""
    return log(x) / log(n)


@normalized
def power(x: Operand, p: Operand) -> Array:
    """`x ** p`: complex if any of `x` is negative, and floating-point if any of `p` is."""
    return _in_domain(x) ** (p * 1.0 if p.dtype in dtypes.SIGNED and ops.any(p < 0) else p)
