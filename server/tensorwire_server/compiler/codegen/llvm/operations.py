"""Elementwise ops as LLVM instructions, on scalars and vectors alike.

There is no fast-math. Whatever LLVM leaves undefined is guarded, and gives what NumPy does on x86:
division by zero, `INT_MIN // -1`, wide shifts, and casts from float to integer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen.llvm.elementary import FUNCTIONS
from tensorwire_server.compiler.codegen.llvm.text import Text, literal, scalar_type, vector

T = TypeVar("T")
DTYPES = frozenset(dtypes.REAL) - {*dtypes.HALF}

# By op, and then by the kinds of operand that they serve.
_INSTRUCTIONS = {
    "add": {"b": "or", "iu": "add", "f": "fadd"},
    "subtract": {"iu": "sub", "f": "fsub"},
    "multiply": {"b": "and", "iu": "mul", "f": "fmul"},
    "divide": {"f": "fdiv"},
    "maximum": {"b": "or"},
    "minimum": {"b": "and"},
    "bitwise_and": {"biu": "and"},
    "bitwise_or": {"biu": "or"},
    "bitwise_xor": {"biu": "xor"},
    "equal": {"biu": "icmp eq", "f": "fcmp oeq"},
    "not_equal": {"biu": "icmp ne", "f": "fcmp une"},
    "less": {"bu": "icmp ult", "i": "icmp slt", "f": "fcmp olt"},
    "less_equal": {"bu": "icmp ule", "i": "icmp sle", "f": "fcmp ole"},
    "greater": {"bu": "icmp ugt", "i": "icmp sgt", "f": "fcmp ogt"},
    "greater_equal": {"bu": "icmp uge", "i": "icmp sge", "f": "fcmp oge"},
}
_INTRINSICS = {
    "maximum": {"i": "smax", "u": "umax"},
    "minimum": {"i": "smin", "u": "umin"},
    "abs": {"f": "fabs"},
    **{name: {"f": name} for name in ("sqrt", "copysign", "floor", "ceil", "trunc", "rint")},
}


class Lanes:
    """Adds instructions on `width` values of one dtype."""

    def __init__(self, text: Text, dtype: DType, width: int) -> None:
        self.text, self.dtype, self.width = text, dtype, width
        self.scalar = scalar_type(dtype)
        self.type = vector(self.scalar, width)

    def of(self, dtype: DType) -> Lanes:
        """The same for another dtype."""
        return Lanes(self.text, dtype, self.width)

    def __call__(self, instruction: str, a: str | float, b: str | float) -> str:
        """An instruction with two operands, each a value or a constant."""
        return self.text(f"{instruction} {self.type} {self.value(a)}, {self.value(b)}")

    def value(self, x: str | float) -> str:
        """A constant as an operand."""
        return x if isinstance(x, str) else literal(x, self.scalar, self.width)

    def select(self, condition: str, a: str | float, b: str | float) -> str:
        """`a` where the condition holds, and `b` elsewhere."""
        choices = f"{self.type} {self.value(a)}, {self.type} {self.value(b)}"
        return self.text(f"select {vector('i1', self.width)} {condition}, {choices}")

    def convert(self, instruction: str, a: str, dtype: DType) -> str:
        """One of LLVM's casts."""
        return self.text(f"{instruction} {self.type} {a} to {self.of(dtype).type}")

    def intrinsic(self, name: str, *operands: str | float) -> str:
        """One of LLVM's functions."""
        return self.text.intrinsic(name, self.type, *map(self.value, operands))

    def apply(self, name: str, *operands: str) -> str:
        """An op for which `is_generated` holds."""
        kind = self.dtype.kind
        if instruction := _find(_INSTRUCTIONS, name, kind):
            return self(instruction, *operands)
        if intrinsic := _find(_INTRINSICS, name, kind):
            return self.intrinsic(intrinsic, *operands)
        composed = FUNCTIONS.get((name, self.dtype)) or _find(COMPOSED, name, kind)
        assert composed is not None, name
        return composed(self, *operands)

    def cast(self, a: str, target: DType) -> str:
        """`astype`."""
        source = self.dtype
        if target.kind == "b":
            return self.apply("not_equal", a, self.value(0))
        if source.kind == "f" and target.kind != "f":
            return _to_integer(self, a, target)
        if source.kind != "f" and target.kind == "f":
            return self.convert("sitofp" if source.kind == "i" else "uitofp", a, target)
        if source.itemsize == target.itemsize and source.kind != "b":
            return a
        if source.itemsize > target.itemsize:
            return self.convert("fptrunc" if source.kind == "f" else "trunc", a, target)
        return self.convert({"f": "fpext", "i": "sext"}.get(source.kind, "zext"), a, target)


def _find(table: Mapping[str, Mapping[str, T]], name: str, kind: str) -> T | None:
    return next((x for kinds, x in table.get(name, {}).items() if kind in kinds), None)


def is_generated(name: str, dtype: DType) -> bool:
    """Whether an op has instructions of its own, for operands of that dtype."""
    tables = _INSTRUCTIONS, _INTRINSICS, COMPOSED
    return (name, dtype) in FUNCTIONS or any(_find(table, name, dtype.kind) for table in tables)


def _to_integer(x: Lanes, a: str, target: DType) -> str:
    """Out of range, x86 gives the least signed integer, of 32 bits if the target is no wider."""
    if target == dtypes.uint64:
        high = x("fcmp oge", a, 2.0**63)
        low = _to_integer(x, x.select(high, x("fsub", a, 2.0**63), a), dtypes.int64)
        whole = x.of(target)
        return whole.select(high, whole("xor", low, -(2**63)), low)
    signed = x.of(dtypes.int64 if target in (dtypes.int64, dtypes.uint32) else dtypes.int32)
    least = -(2 ** (8 * signed.dtype.itemsize - 1))
    inside = x("fcmp olt", x.intrinsic("fabs", a), -least)
    whole_number = x.convert("fptosi", x.select(inside, a, least), signed.dtype)
    return signed.cast(whole_number, target)


def _extreme(comparison: str) -> Callable[..., str]:
    def choose(x: Lanes, a: str, b: str) -> str:
        return x.select(x("fcmp uno", a, a), a, x.select(x(comparison, a, b), a, b))

    return choose


def _divided(x: Lanes, a: str, b: str) -> tuple[str, str]:
    """Python's `divmod` of integers. By zero, both are 0."""
    by_zero, truth = x("icmp eq", b, 0), x.of(dtypes.bool_)
    if x.dtype.kind == "u":
        b = x.select(by_zero, 1, b)
        return x.select(by_zero, 0, x("udiv", a, b)), x("urem", a, b)
    negates = x("icmp eq", b, -1)
    b = x.select(truth("or", by_zero, negates), 1, b)
    quotient, rest = x("sdiv", a, b), x("srem", a, b)
    over = truth("and", x("icmp ne", rest, 0), x("icmp slt", x("xor", rest, b), 0))
    quotient = x.select(negates, x("sub", 0, a), x.select(over, x("sub", quotient, 1), quotient))
    return x.select(by_zero, 0, quotient), x.select(over, x("add", rest, b), rest)


def _shift(instruction: str) -> Callable[..., str]:
    def shift(x: Lanes, a: str, b: str) -> str:
        inside = x("icmp ult", b, bits := 8 * x.dtype.itemsize)
        shifted = x(instruction, a, x.select(inside, b, bits - 1))
        return shifted if instruction == "ashr" else x.select(inside, shifted, 0)

    return shift


def _same(x: Lanes, a: str) -> str:
    return a


COMPOSED: dict[str, dict[str, Callable[..., str]]] = {
    "where": {"biuf": lambda x, *operands: x.select(*operands)},
    "negative": {"iu": lambda x, a: x("sub", 0, a), "f": lambda x, a: x.text(f"fneg {x.type} {a}")},
    "abs": {"bu": _same, "i": lambda x, a: x.intrinsic("smax", a, x("sub", 0, a))},
    "bitwise_invert": {"biu": lambda x, a: x("xor", a, -1)},
    "maximum": {"f": _extreme("fcmp ogt")},
    "minimum": {"f": _extreme("fcmp olt")},
    **{name: {"biu": _same} for name in ("floor", "ceil", "trunc")},
    "isnan": {"f": lambda x, a: x("fcmp uno", a, a)},
    "isinf": {"f": lambda x, a: x("fcmp oeq", x.intrinsic("fabs", a), math.inf)},
    "isfinite": {"f": lambda x, a: x("fcmp olt", x.intrinsic("fabs", a), math.inf)},
    "floor_divide": {"iu": lambda x, a, b: _divided(x, a, b)[0]},
    "remainder": {"iu": lambda x, a, b: _divided(x, a, b)[1]},
    "bitwise_left_shift": {"iu": _shift("shl")},
    "bitwise_right_shift": {"i": _shift("ashr"), "u": _shift("lshr")},
}
