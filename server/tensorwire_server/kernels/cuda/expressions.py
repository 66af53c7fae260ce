"""Elementwise ops as C++ expressions of `a`, `b` and `c`, which have the loop's types.

`T` is the type of the last operand, and `U` an unsigned type at least as wide, in which integers
wrap without undefined behaviour. `$` is the suffix of a C math function: "f" or nothing.

An op gives the same bits in a fusion group as alone, for one of two reasons. Those in `_EXACT`
have one right answer, which CuPy's ufunc gives too. Those in `OWN` run alone as a group of one.
"""

from collections.abc import Sequence

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.kernels.cuda.source import VALUE_TYPES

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

HELPERS = """
// Python's `%` and `//` of floats, from C's remainder `rest`, which is exact.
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

// C++ leaves a cast out of range undefined. This gives what x86 does, as the CPU's kernels do: the
// least signed integer, of 32 bits if those hold the target.
template <class R, class T> __device__ R to_integer(T a) {
  const T wide = (T)9223372036854775808.0, narrow = (T)2147483648.0;
  const bool is_unsigned = (R)-1 > 0;
  if (sizeof(R) + is_unsigned <= 4) return (R)(-narrow < a && a < narrow ? (int)a : 1u << 31);
  const bool high = sizeof(R) == 8 && is_unsigned && a >= wide;
  if (high) a -= wide;
  return (R)((-wide < a && a < wide ? (i64)a : 1ull << 63) ^ (u64)high << 63);
}
"""

ALL = _EXACT | OWN
_WITH_STEPS = ALL | {"rint": {"f": "rint$(a)"}}  # which is no op, but a step of `round`


def expression(name: str, takes: tuple[DType, ...]) -> str | None:
    """The op's expression for operands of these dtypes, if it has one."""
    values = set(takes[1:] if name == "where" else takes)
    if len(values) != 1:  # as in comparing int64 with uint64, which C++ gets wrong
        return None
    (dtype,) = values
    for kinds, text in _WITH_STEPS.get(name, {}).items():
        if dtype.kind in kinds:
            return text.replace("$", "" if dtype == dtypes.float64 else "f")
    return None


def cast(value: str, source: DType | None, target: DType) -> str:
    """An expression of one dtype, as another. A float must be in an integer target's range."""
    if source == target:
        return value
    if target == dtypes.float16:
        return f"(float)Half(({'double' if source == dtypes.float64 else 'float'})({value}))"
    return f"({VALUE_TYPES[target]})({value})"


def assignment(
    variable: str, name: str, takes: tuple[DType, ...], gives: DType, operands: Sequence[str]
) -> str:
    """Statements that define a variable as an op's result, rounded to its dtype."""
    last = takes[-1]
    lines = [
        f"typedef {VALUE_TYPES[last]} T;",
        f"typedef {'u64' if last.itemsize == 8 else 'unsigned'} U;",
    ]
    for letter, value, dtype in zip("abc", operands, takes, strict=False):
        lines.append(f"const {VALUE_TYPES[dtype]} {letter} = {value};")
    text = expression(name, takes)
    assert text is not None, (name, takes)
    result = cast(text, last if name == "astype" else None, gives)
    if name == "astype" and last.kind == "f" and gives.kind in "iu":
        result = f"to_integer<{VALUE_TYPES[gives]}>(a)"
    return f"{VALUE_TYPES[gives]} {variable}; {{ {' '.join(lines)} {variable} = {result}; }}"
