"""Python scalars as elements of a dtype, by the same rules on every back end."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import IntegerOverflowError, InvalidValueError
from tensorwire_api.schema.checks import comparable
from tensorwire_api.schema.spec import Scalar, Tensor
from tensorwire_server.backends.base import Namespace, NDArray


def as_element(value: Any, dtype: DType) -> Any:
    """A Python scalar as a NumPy scalar of `dtype`. An array is passed through."""
    if type(value) not in dtypes.DEFAULTS:
        return value
    try:
        if dtype.kind in "iu":
            return dtype.type(int(value))
        return dtype.type(float(value) if dtype == dtypes.bfloat16 else value)
    except (OverflowError, ValueError) as error:
        kind = IntegerOverflowError if isinstance(error, OverflowError) else InvalidValueError
        raise kind("{value} is out of range for {dtype}", value=value, dtype=dtype) from None


def spec_of(value: Any) -> Tensor:
    """An array or a Python scalar as type promotion sees it."""
    return Scalar(value) if type(value) in dtypes.DEFAULTS else Tensor((), value.dtype)


def as_comparable(xp: Namespace, *values: Any) -> list[NDArray]:
    """Arrays and Python scalars as arrays of one dtype that can be sorted and searched."""
    dtype = comparable(*map(spec_of, values))
    wide = dtypes.widened(dtype)
    return [xp.asarray(as_element(value, dtype), wide, order="C") for value in values]


def wrapped(value: int, dtype: DType) -> Any:
    """An int as a NumPy scalar of an integer dtype, modulo that dtype's range."""
    return np.uint64(value % 2**64).astype(dtype)
