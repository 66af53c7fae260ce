"""Elementwise ops as expressions of the few ops that a code generator has."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tensorwire_api import dtypes, errors
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.nests.ir import Apply, Expression, Number, Target
from tensorwire_server.kernels.scalars import as_element

_AS_BITWISE = {
    "logical_and": "bitwise_and",
    "logical_or": "bitwise_or",
    "logical_xor": "bitwise_xor",
    "logical_not": "bitwise_invert",
}
_OF_WHOLE_NUMBERS = {"isnan": False, "isinf": False, "isfinite": True}
#: What `pairs` can take apart into real ops.
_OF_COMPLEX = {"add", "subtract", "multiply", "negative", "conj", "abs", "equal", "not_equal"}


class NotGeneratedError(Exception):
    """The node is left to its own kernel."""


def number(value: Any, dtype: DType) -> Expression:
    """A Python number, rounded to `dtype`."""
    # A float is keyed on its text, since 0.0 equals -0.0.
    return _number(value, dtype, repr(value) if not value or type(value) is complex else "")


@functools.lru_cache(4096, typed=True)
def _number(value: Any, dtype: DType, _: str) -> Expression:
    if dtype.kind == "c":
        value, part = complex(value), dtypes.real_part(dtype)
        return Apply("complex", dtype, (number(value.real, part), number(value.imag, part)))
    try:
        with np.errstate(all="ignore"):
            data = as_element(value, dtype).tobytes()
    except errors.Error:
        raise NotGeneratedError from None  # its kernel will say what is wrong
    return Number(int.from_bytes(data, "little", signed=True), dtype)


def cast(x: Expression, dtype: DType) -> Expression:
    """`x.astype(dtype)`."""
    return x if x.dtype == dtype else Apply("astype", dtype, (x,))


def apply(name: str, *operands: Any) -> Expression:
    """An op whose result has the dtype of its expressions. Python numbers take it too."""
    dtype = next(x.dtype for x in operands if isinstance(x, tuple))  # type: ignore[attr-defined]
    return Apply(name, dtype, tuple(_as_expression(x, dtype) for x in operands))


def compare(name: str, x1: Expression, x2: Any) -> Expression:
    """A comparison."""
    return Apply(name, dtypes.bool_, (x1, _as_expression(x2, x1.dtype)))


def where(condition: Expression, x1: Any, x2: Any) -> Expression:
    """A choice between two values, of which one may be a Python number."""
    dtype = (x1 if isinstance(x1, tuple) else x2).dtype  # type: ignore[union-attr]
    return Apply("where", dtype, (condition, _as_expression(x1, dtype), _as_expression(x2, dtype)))


def _as_expression(x: Any, dtype: DType) -> Any:
    return x if isinstance(x, tuple) else number(x, dtype)


def sigmoid(x: Expression) -> Expression:
    """The logistic function."""
    return apply("divide", 1, apply("add", 1, apply("exp", apply("negative", x))))


def elementwise(
    name: str, gives: DType, operands: tuple[Expression, ...], target: Target
) -> Expression:
    """A declared elementwise op, on operands in the dtypes that it takes."""
    x, kind = operands[0], operands[0].dtype.kind
    if name in _AS_BITWISE:
        return Apply(_AS_BITWISE[name], gives, tuple(cast(x, dtypes.bool_) for x in operands))
    if name == "positive" or (name == "conj" and kind != "c"):
        return x
    if name == "square":
        return Apply("multiply", gives, (x, x))
    if kind == "c":
        if name not in _OF_COMPLEX:
            raise NotGeneratedError
    elif kind != "f" and name in _OF_WHOLE_NUMBERS:
        return number(_OF_WHOLE_NUMBERS[name], gives)
    elif kind == "f" and name == "reciprocal":
        return apply("divide", 1, x)
    elif name == "nn.relu":
        return apply("maximum", x, 0)
    elif name in ("nn.sigmoid", "nn.tanh") and gives not in dtypes.HALF:
        return sigmoid(x) if name == "nn.sigmoid" else apply("tanh", x)
    elif not target.generates(name, tuple([each.dtype for each in operands])):
        raise NotGeneratedError
    return Apply(name, gives, operands)


def power(x: Expression, exponent: Any) -> Expression | None:
    """`x ** exponent` by a few products and a root, which is many times quicker; or None."""
    kind = x.dtype.kind
    if type(exponent) not in (int, float) or kind == "b" or x.dtype in dtypes.HALF:
        return None
    if exponent in (1, 2) or (exponent in (3, 4) and kind != "c"):
        square = apply("multiply", x, x)
        return [x, square, apply("multiply", square, x), apply("multiply", square, square)][
            int(exponent) - 1
        ]
    if kind != "f":
        return None
    if exponent in (-1, -2, -3):  # the reciprocal first, so that no product overflows too early
        return power(apply("divide", 1, x), -exponent)
    if exponent == 0.5:
        return apply("sqrt", x)  # as in NumPy, which takes this short cut too
    if exponent not in (-0.5, 1.5, -1.5):
        return None
    # Unlike a root, a power treats -0.0 and -infinity as if they were positive.
    x = where(compare("equal", x, -math.inf), math.inf, apply("add", x, 0))
    root = apply("sqrt", x)
    product = root if exponent == -0.5 else apply("multiply", root, x)
    return product if exponent > 0 else apply("divide", 1, product)
