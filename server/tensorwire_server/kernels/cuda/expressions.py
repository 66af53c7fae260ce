"""Elementwise ops as C++ expressions of `a`, `b` and `c`, which have the loop's types.

`T` is the type of the last operand, and `U` an unsigned type at least as wide, in which integers
wrap without undefined behaviour. `$` is the suffix of a C math function: "f" or nothing.

An op gives the same bits in a fusion group as alone, for one of two reasons. Those in `_EXACT`
have one right answer, which CuPy's ufunc gives too. Those in `OWN` run alone as a group of one.
"""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType

# Each op has expressions by the kinds of `T` that they serve.
_ANY = "biuf"
_MAXIMUM = {"biu": "a > b ? a : b", "f": "a != a || b != b ? a + b : fmax$(a, b)"}
_EXACT: dict[str, dict[str, str]] = {
    "astype": {_ANY: "a"},
    "where": {_ANY: "a ? b : c"},
    "add": {"b": "a || b", "iu": "(U)a + (U)b", "f": "a + b"},
    "subtract": {"iu": "(U)a - (U)b", "f": "a - b"},
    "multiply": {"b": "a && b", "iu": "(U)a * (U)b", "f": "a * b"},
    "divide": {"f": "a / b"},
    "negative": {"iu": "-(U)a", "f": "-a"},
    "positive": {"iuf": "a"},
    "conj": {"iuf": "a"},
    "abs": {"bu": "a", "i": "a < 0 ? -(U)a : (U)a", "f": "fabs$(a)"},
    "square": {"iu": "(U)a * (U)a", "f": "a * a"},
    "maximum": _MAXIMUM,
    "minimum": {"biu": "a < b ? a : b", "f": "a != a || b != b ? a + b : fmin$(a, b)"},
    "nn.relu": {"iu": "a > 0 ? a : 0", "f": "a != a ? a : fmax$(a, (T)0)"},
    "sqrt": {"f": "sqrt$(a)"},
    "copysign": {"f": "copysign$(a, b)"},
    **{name: {"biu": "a", "f": f"{name}$(a)"} for name in ("ceil", "floor", "trunc")},
    "equal": {_ANY: "a == b"},
    "not_equal": {_ANY: "a != b"},
    "less": {_ANY: "a < b"},
    "less_equal": {_ANY: "a <= b"},
    "greater": {_ANY: "a > b"},
    "greater_equal": {_ANY: "a >= b"},
    "isnan": {"f": "a != a"},
    "isinf": {"f": "a == a && a - a != 0"},
    "isfinite": {"f": "a - a == 0"},
    "logical_and": {_ANY: "a && b"},
    "logical_or": {_ANY: "a || b"},
    "logical_xor": {_ANY: "!a != !b"},
    "logical_not": {_ANY: "!a"},
    "bitwise_and": {"biu": "a & b"},
    "bitwise_or": {"biu": "a | b"},
    "bitwise_xor": {"biu": "a ^ b"},
    "bitwise_invert": {"b": "!a", "iu": "~a"},
}

_FUNCTIONS = "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh"
OWN: dict[str, dict[str, str]] = {
    # The last bit of these depends on the compiler's options.
    **{name: {"f": f"{name}$(a)"} for name in (*_FUNCTIONS.split(), "atanh")},
    "atan2": {"f": "atan2$(a, b)"},
    "hypot": {"f": "hypot$(a, b)"},
    "pow": {"f": "b == 2 ? a * a : pow$(a, b)"},
    "nn.tanh": {"f": "tanh$(a)"},
    "nn.sigmoid": {"f": "1 / (1 + exp$(-a))"},
    # CuPy's answers differ from NumPy's for these.
    "floor_divide": {
        "i": "b == 0 ? 0 : b == -1 ? -(U)a : (U)(a / b - (a % b != 0 && (a < 0) != (b < 0)))",
        "u": "b == 0 ? 0 : a / b",
        "f": "floored(a, b, fmod$(a, b))",
    },
    "remainder": {
        "i": "b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0)",
        "u": "b == 0 ? 0 : a % b",
        "f": "with_sign_of(b, fmod$(a, b))",
    },
    "bitwise_left_shift": {"iu": "(u64)b < 8 * sizeof(T) ? (U)a << b : 0"},
    "bitwise_right_shift": {
        "i": "a >> ((u64)b < 8 * sizeof(T) ? b : 8 * sizeof(T) - 1)",
        "u": "b < 8 * sizeof(T) ? a >> b : 0",
    },
    "sign": {"iu": "(a > 0) - (a < 0)", "f": "a != a ? a : (T)((a > 0) - (a < 0))"},
    # For 0, what NumPy's cast of infinity gives on x86.
    "reciprocal": {
        "i": "a ? (U)(1 / a) : (U)1 << (8 * sizeof(U) - 1)",
        "u": "a == 1",
        "f": "1 / a",
    },
}

#: Python's `%` and `//` of floats, from C's remainder `rest`, which is exact.
HELPERS = """
template <class T> __device__ T with_sign_of(T b, T rest) {
  if (rest == 0) return (T)copysign(0.0, (double)b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> __device__ T floored(T a, T b, T rest) {
  if (b == 0) return a / b;
  T near = (a - rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) near -= 1;
  if (near == 0) return (T)copysign(0.0, (double)(a / b));
  T whole = (T)floor((double)near);
  return near - whole > (T)0.5 ? whole + 1 : whole;
}
"""

ALL = _EXACT | OWN


def expression(name: str, takes: tuple[DType, ...]) -> str | None:
    """The op's expression for operands of these dtypes, if it has one."""
    values = set(takes[1:] if name == "where" else takes)
    if len(values) != 1:  # as in comparing int64 with uint64, which C++ gets wrong
        return None
    (dtype,) = values
    for kinds, text in ALL.get(name, {}).items():
        if dtype.kind in kinds:
            return text.replace("$", "" if dtype == dtypes.float64 else "f")
    return None
