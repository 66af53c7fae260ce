"""Complex arithmetic on pairs of real numbers, so that no code generator needs to know of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType

#: Adds an instruction, given its name, dtype and operands, and gives its number.
Emit = Callable[..., int]


def take_apart(
    emit: Emit,
    constant: Callable[[float, DType], int],
    name: str,
    takes: DType,
    gives: DType,
    *xs: Any,
) -> Any:
    """An op that takes or gives complex numbers, each of which is a pair of instructions."""
    part, truth = dtypes.real_part(gives), dtypes.bool_
    if name == "complex":
        return xs
    if name == "where":
        return tuple(emit(name, part, xs[0], *both) for both in zip(*xs[1:], strict=True))
    if name == "astype" and takes.kind != "c":
        return xs[0] if takes == part else emit(name, part, xs[0]), constant(0, part)
    if name in ("astype", "equal", "not_equal") and gives == truth:
        each = [emit(name, truth, *parts) for parts in zip(*xs, strict=True)]
        return emit("bitwise_and" if name == "equal" else "bitwise_or", truth, *each)
    if name == "conj":
        return xs[0][0], emit("negative", part, xs[0][1])
    if name == "abs":
        return _magnitude(emit, constant, part, *xs[0])
    if name == "multiply":
        (a, b), (c, d) = xs
        ac, bd, ad, bc = (emit(name, part, *both) for both in ((a, c), (b, d), (a, d), (b, c)))
        return emit("subtract", part, ac, bd), emit("add", part, ad, bc)
    return tuple(emit(name, part, *parts) for parts in zip(*xs, strict=True))


def _magnitude(
    emit: Emit, constant: Callable[[float, DType], int], dtype: DType, real: int, imag: int
) -> int:
    """Scaled by the greater part, so that no square overflows."""
    real, imag, truth = emit("abs", dtype, real), emit("abs", dtype, imag), dtypes.bool_
    large, small = emit("maximum", dtype, real, imag), emit("minimum", dtype, real, imag)
    ratio, infinity = emit("divide", dtype, small, large), constant(math.inf, dtype)
    total = emit("add", dtype, constant(1, dtype), emit("multiply", dtype, ratio, ratio))
    value = emit("multiply", dtype, large, emit("sqrt", dtype, total))
    value = emit("where", dtype, emit("equal", truth, large, constant(0, dtype)), large, value)
    infinite = (emit("equal", truth, each, infinity) for each in (real, imag))
    return emit("where", dtype, emit("bitwise_or", truth, *infinite), infinity, value)
