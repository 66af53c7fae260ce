"""Tensors as nested JSON values, in both directions.

JSON has only doubles. So non-finite numbers are strings, a complex number is {"re", "im"}, and an
integer from 2^53 up is a string: as a bare number it may already have lost digits.
"""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Value
from numpy.typing import NDArray

from tensorwire_api import dtypes, limits
from tensorwire_api.dtypes import DType, Number
from tensorwire_api.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api.schema.argtypes import as_shape
from tensorwire_api.schema.checks import require_assignable
from tensorwire_api.schema.spec import Ints, Scalar, Tensor

EXACT = 2**53
_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_INTEGER = re.compile(r"[+-]?[0-9]{1,300}")
_NUMBER_BYTES, _LEAST_BYTES = 11, 4  # of one item of a list, on the wire
_STREAM_IT = "use the streaming RPC Download"


def number_in(text: str) -> int | float | None:
    """The number that a string stands for, if it stands for one."""
    return int(text) if _INTEGER.fullmatch(text) else _NON_FINITE.get(text)


def read_number(value: Value) -> Number:
    """One element. A bare number is a float here, even if it is whole."""
    kind = value.WhichOneof("kind")
    if kind == "number_value":
        return value.number_value
    if kind == "bool_value":
        return value.bool_value
    if kind == "string_value" and (number := number_in(value.string_value)) is not None:
        return number
    parts = value.struct_value.fields
    if parts and set(parts) <= {"re", "im"}:
        if not any(part.HasField("struct_value") for part in parts.values()):
            return complex(*(read_number(parts[p]) if p in parts else 0 for p in ("re", "im")))
    shown = f'"{value.string_value}"' if kind == "string_value" else (kind or "null_value")[:-6]
    raise InvalidValueError(
        "{value} is not an element; write a number, true, false, an integer in a string, "
        '"NaN", "Infinity", "-Infinity" or {{"re": 1, "im": 2}}',
        value=shown,
    )


def lost_digits(number: float) -> InvalidValueError:
    """The error for an integer that came as a bare number, and is too large for that."""
    return InvalidValueError(
        "{value} may have lost digits as a JSON number; write integers from 2^53 up as strings",
        value=f"{number:.0f}",
    )


def _first_shape(values: Value) -> Ints:
    """The shape of nested values, if they are not ragged, from the first item at each depth."""
    shape: list[int] = []
    count = 0
    while values.HasField("list_value"):
        items = values.list_value.values
        shape.append(len(items))
        count += math.prod(shape)
        limits.DIMENSIONS.check(len(shape))
        limits.JSON_VALUES.check(count, "send `data`, or use the streaming RPC Upload")
        if not items:
            break
        values = items[0]
    return tuple(shape)


def _flatten(values: Value) -> tuple[Ints, list[Number]]:
    shape = _first_shape(values)
    numbers: list[Number] = []

    # Depth first: holding a Python object for every item of a level takes far more time and memory.
    def collect(item: Value, depth: int) -> None:
        is_list = item.HasField("list_value")
        if depth == len(shape) and not is_list:
            numbers.append(read_number(item))
        elif is_list and shape[depth : depth + 1] == (len(items := item.list_value.values),):
            for each in items:
                collect(each, depth + 1)
        else:
            raise ShapeError("`values` is ragged at depth {depth}", depth=depth)

    collect(values, 0)
    return shape, numbers


def to_array(values: Value, dtype: DType | None) -> NDArray[Any]:
    """The array that nested values spell. No value is changed, beyond rounding to a float dtype."""
    shape, numbers = _flatten(values)
    types = set(map(type, numbers))
    if dtype is None:
        dtype = dtypes.DEFAULTS[bool if types == {bool} else complex if complex in types else float]
        if int in types and any(type(n) is int and float(n) != n for n in numbers):
            raise DTypeError("float64 would round these integers; set `dtype`, such as int64")
    if complex in types:
        require_assignable(Scalar(0j), dtypes.int8 if dtype == dtypes.bool_ else dtype)
    if dtype in dtypes.INEXACT:
        wide = np.array(numbers, dtypes.promote(dtype, dtypes.float64))
        array = wide.astype(dtype)
        for number in wide[np.isfinite(wide) & ~np.isfinite(array)][:1]:
            raise _misfit(number, dtype)
        return array.reshape(shape)
    low, high = (0, 1) if dtype == dtypes.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    whole: list[Any] = numbers
    for number in whole:
        if type(number) is float and EXACT <= abs(number) <= 2**64:
            raise lost_digits(number)
        if not low <= number <= high or number % 1:
            raise _misfit(number, dtype)
    return np.array([int(number) for number in whole], dtype).reshape(shape)


def fit(found: Ints, stated: Ints) -> Ints:
    """The shape of a new tensor: the stated one, if the values are flat or nested that way."""
    if not stated:
        return found
    same_count = math.prod(as_shape(stated)) == math.prod(found)
    if not same_count or (len(found) > 1 and found != stated[: len(found)]):
        raise ShapeError(
            "`values` has shape {found}, which does not fill `shape` {shape}",
            found=found,
            shape=stated,
        )
    return stated


def _misfit(number: object, dtype: DType) -> InvalidValueError:
    return InvalidValueError("{value} is not a value of {dtype}", value=number, dtype=dtype)


def least_bytes(shape: Ints, dtype: DType) -> int:
    """What such a tensor's values take in a reply, at the least."""
    lists = sum(math.prod(shape[:depth]) for depth in range(len(shape)))
    each = _LEAST_BYTES if dtype == dtypes.bool_ else _NUMBER_BYTES
    return lists * _LEAST_BYTES + math.prod(shape) * each


def require_sendable(spec: Tensor) -> None:
    """Refuse, before any work, a tensor whose values cannot fit one reply."""
    limits.REPLY_BYTES.check(least_bytes(spec.shape, spec.dtype), _STREAM_IT)


def require_fits(size: int) -> None:
    """Refuse a reply whose exact size is over the limit."""
    limits.REPLY_BYTES.check(size, _STREAM_IT)


def write_array(target: Value, array: NDArray[Any]) -> None:
    """Spell an array as nested values."""
    _write(target, array.astype(dtypes.widened(array.dtype)).tolist())


def _write(target: Value, item: Any) -> None:
    if isinstance(item, list):
        target.list_value.SetInParent()
        for each in item:
            _write(target.list_value.values.add(), each)
    elif isinstance(item, bool):
        target.bool_value = item
    elif isinstance(item, complex):
        _write(target.struct_value.fields["re"], item.real)
        _write(target.struct_value.fields["im"], item.imag)
    elif isinstance(item, int) and abs(item) >= EXACT:
        target.string_value = str(item)
    elif math.isfinite(item):
        target.number_value = item
    else:
        target.string_value = "NaN" if math.isnan(item) else "Infinity" if item > 0 else "-Infinity"
