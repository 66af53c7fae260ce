"""Python scalars as elements of a dtype, by the same rules on every back end."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError


def as_element(value: Any, dtype: DType) -> Any:
    """A Python scalar as a NumPy scalar of `dtype`. An array is passed through."""
    if type(value) not in dtypes.DEFAULTS:
        return value
    try:
        if dtype.kind in "iu":
            return dtype.type(int(value))
        return dtype.type(float(value) if dtype == dtypes.bfloat16 else value)
    except (OverflowError, ValueError):
        raise InvalidValueError(
            "{value} is out of range for {dtype}", value=value, dtype=dtype
        ) from None


def wrapped(value: int, dtype: DType) -> Any:
    """An int as a NumPy scalar of an integer dtype, modulo that dtype's range."""
    return np.uint64(value % 2**64).astype(dtype)
