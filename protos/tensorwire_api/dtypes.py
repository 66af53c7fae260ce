"""The dtypes, their kinds and how they promote.

Promotion is NumPy 2's. NumPy takes bfloat16 for an opaque type, so it is handled here: it promotes
as float16 does, and the two together give float32.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar, cast

import ml_dtypes
import numpy as np

from tensorwire_api.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Number: TypeAlias = bool | int | float | complex
#: A dtype, or the type of a Python scalar, which takes its precision from the other operands.
Promotable: TypeAlias = DType | type[int] | type[float] | type[complex]
F = TypeVar("F", bound=Callable[..., Any])

bool_ = np.dtype("bool")
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))
bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
complex64, complex128 = np.dtype("complex64"), np.dtype("complex128")

BOOL: tuple[DType, ...] = (bool_,)
SIGNED: tuple[DType, ...] = (int8, int16, int32, int64)
UNSIGNED: tuple[DType, ...] = (uint8, uint16, uint32, uint64)
HALF: tuple[DType, ...] = (float16, bfloat16)
FLOAT: tuple[DType, ...] = (*HALF, float32, float64)
COMPLEX: tuple[DType, ...] = (complex64, complex128)
INTEGER = SIGNED + UNSIGNED
INEXACT = FLOAT + COMPLEX
REAL = BOOL + INTEGER + FLOAT
ALL = REAL + COMPLEX

#: What a Python scalar becomes when nothing else decides.
DEFAULTS: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}

_BY_NAME = {dtype.name: dtype for dtype in ALL}
_NAMES = {dtype: dtype.name for dtype in ALL}  # `dtype.name` takes 2 us
_SPELLINGS = _BY_NAME | {
    spelling: np.dtype(spelling)
    for spelling in ("int", "float", "complex", "half", "single", "double", "bool_")
}
_CODES = {
    order + code: dtype
    for dtype in ALL
    if dtype != bfloat16
    for code in (dtype.str[1:], dtype.char)
    for order in ("", "<", "=", "|")
}
_STAND_INS: dict[object, Number] = {int: 0, float: 0.0, complex: 0j}


def name(dtype: DType) -> str:
    """The dtype's name on the wire."""
    return _NAMES[dtype]


def as_dtype(value: Any) -> DType:
    """The dtype that a name, a scalar type or a NumPy dtype of either byte order stands for."""
    if isinstance(value, str):
        found = _CODES.get(value.strip(), _SPELLINGS.get(value.strip().lower()))
    else:
        try:
            value = np.dtype(value)
            found = _BY_NAME.get(_NAMES.get(value) or value.name)
        except (TypeError, ValueError):
            found = None
    if found is None:
        raise DTypeError(
            "'{dtype}' is not a dtype of tensorwire, which has {accepted}",
            dtype=value,
            accepted=", ".join(_BY_NAME),
        )
    return found


def kind(dtype: DType) -> str:
    """NumPy's letter for the kind: b, i, u, f or c."""
    return "f" if dtype == bfloat16 else dtype.kind


def real_part(dtype: DType) -> DType:
    """The dtype of a complex dtype's parts; any other dtype itself."""
    return {complex64: float32, complex128: float64}.get(dtype, dtype)


def widened(dtype: DType) -> DType:
    """The dtype in which to compute: float32 for the two 16-bit floats."""
    return float32 if dtype in HALF else dtype


def _for_numpy(given: Iterable[Promotable]) -> tuple[list[Any], DType]:
    """Types that NumPy can promote, and what a float16 among its answers stands for."""
    types = list(given)
    present = {each for each in types if isinstance(each, np.dtype)}
    if bfloat16 not in present:
        return types, float16
    stand_in = float32 if float16 in present else float16
    return [stand_in if each is bfloat16 else each for each in types], bfloat16


def _remembered(function: F) -> F:
    return cast(F, functools.lru_cache(1024, typed=True)(function))  # typed, as float64 == float


@_remembered
def promote(*given: Promotable) -> DType:
    """The dtype of a result that combines these."""
    types, half = _for_numpy(given)
    found = np.result_type(*(_STAND_INS.get(each, each) for each in types))
    return half if found == float16 else as_dtype(found)


@_remembered
def resolve(ufunc: np.ufunc, *given: Promotable) -> tuple[DType, ...]:
    """The dtypes in which a ufunc takes these operands, followed by those of its results."""
    types, half = _for_numpy(given)
    if all(each is int for each in types):  # NumPy would compare them as objects
        types = [int64] * len(types)
    try:
        found = ufunc.resolve_dtypes((*types, *[None] * ufunc.nout))
        return tuple(half if each == float16 else as_dtype(each) for each in found)
    except TypeError:
        shown = " and ".join(getattr(each, "__name__", str(each)) for each in given)
        raise DTypeError("is not defined for {dtypes}", dtypes=shown) from None


def can_cast(source: DType, target: DType, *, same_kind: bool = False) -> bool:
    """NumPy's "safe" rule, or with `same_kind` its rule for results written in place."""
    if same_kind:
        return "buifc".index(kind(source)) <= "buifc".index(kind(target))
    return promote(source, target) == target
