"""The standard's questions about dtypes. They are answered here, with no session."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire_api import dtypes, errors
from tensorwire_api.dtypes import DType
from tensorwire_api.schema.checks import require_dtype
from tensorwire_api.schema.spec import Tensor

__all__ = ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]

Kind: TypeAlias = DTypeLike | tuple[DTypeLike, ...]

_KINDS = {
    "bool": dtypes.BOOL,
    "signed integer": dtypes.SIGNED,
    "unsigned integer": dtypes.UNSIGNED,
    "integral": dtypes.INTEGER,
    "real floating": dtypes.FLOAT,
    "complex floating": dtypes.COMPLEX,
    "numeric": dtypes.INTEGER + dtypes.INEXACT,
}


def _dtype_of(value: Any) -> DType:
    """The dtype that a value is, names or has."""
    if not isinstance(value, str | type | np.dtype):
        if not hasattr(value, "dtype"):
            raise errors.SignatureError(
                "takes a dtype or an array, not {type}", type=type(value).__name__
            )
        value = value.dtype
    return dtypes.as_dtype(value)


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype, as Python numbers."""

    bits: int
    eps: float
    """The step from 1.0 to the next float."""
    max: float
    min: float
    smallest_normal: float
    smallest_subnormal: float
    resolution: float
    """The power of ten to which the dtype is precise."""
    dtype: DType

    @property
    def tiny(self) -> float:
        """NumPy's other name for `smallest_normal`."""
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def _float_info(dtype: DType) -> FloatInfo:
    found = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    names = "eps", "max", "min", "smallest_normal", "smallest_subnormal", "resolution"
    limits = {name: float(getattr(found, name)) for name in names}
    return FloatInfo(bits=found.bits, dtype=dtype, **limits)


_FLOAT_INFO = {dtype: _float_info(dtypes.real_part(dtype)) for dtype in dtypes.INEXACT}


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """The limits of a floating-point dtype, or of the parts of a complex one."""
    with errors_of("finfo"):
        dtype = _dtype_of(type)
        require_dtype(dtypes.INEXACT, type=Tensor((), dtype))
    return _FLOAT_INFO[dtype]


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    with errors_of("iinfo"):
        dtype = _dtype_of(type)
        require_dtype(dtypes.INTEGER, type=Tensor((), dtype))
    found = np.iinfo(dtype)
    return IntegerInfo(found.bits, found.max, found.min, dtype)


def can_cast(
    from_: DTypeLike | Array, to: DTypeLike, /, casting: Literal["safe", "same_kind"] = "safe"
) -> bool:
    """Whether `from_` promotes to `to`; with "same_kind", whether it may be written there."""
    with errors_of("can_cast"):
        if casting not in ("safe", "same_kind"):
            raise errors.InvalidValueError(
                "'{value}' is not one of {accepted}", value=casting, accepted='"safe", "same_kind"'
            )
        return dtypes.can_cast(_dtype_of(from_), _dtype_of(to), same_kind=casting == "same_kind")


def of_kind(kind: Kind) -> list[DType]:
    """The dtypes of a kind, or of any of several. A dtype is a kind with one member."""
    found: list[DType] = []
    for each in kind if isinstance(kind, tuple) else (kind,):
        if not isinstance(each, str):
            found.append(_dtype_of(each))
        elif each in _KINDS:
            found += _KINDS[each]
        else:
            raise errors.InvalidValueError(
                "'{kind}' is not a kind of dtype; those are {accepted}",
                kind=each,
                accepted=", ".join(_KINDS),
            )
    return found


def isdtype(dtype: DTypeLike, kind: Kind) -> bool:
    """Whether `dtype` is of a kind such as "real floating", or is a given dtype.

    A tuple of kinds asks for any of them. A NumPy dtype that tensorwire lacks is of no kind.
    """
    with errors_of("isdtype"):
        return (dtype if isinstance(dtype, np.dtype) else _dtype_of(dtype)) in of_kind(kind)


def result_type(*arrays_and_dtypes: DTypeLike | Array | complex) -> DType:
    """The dtype to which these promote. A Python number takes the precision of the others."""
    with errors_of("result_type"):
        if not arrays_and_dtypes:
            raise errors.InvalidValueError("needs at least one array, dtype or number")
        return dtypes.promote(*map(_promotable, arrays_and_dtypes))


def _promotable(value: Any) -> dtypes.Promotable:
    if type(value) in (int, float, complex):
        return type(value)
    return dtypes.bool_ if type(value) is bool else _dtype_of(value)
