"""Arrays as sets."""

from __future__ import annotations

import itertools
from typing import Any

from tensorwire._core.array import ArrayLike
from tensorwire._core.conversion import asarray
from tensorwire._ops import main as ops
from tensorwire_api import dtypes

__all__ = ["unique"]


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, in order. With `equal_nan`, all NaNs count as one. This waits.

    If asked for, there follow their first places, `ar` as places among them, and their counts.
    """
    x = asarray(ar)
    asked = return_index, return_inverse, return_counts
    values, *others = ops.unique_all(x) if any(asked) else (ops.unique_values(x),)
    if equal_nan and x.dtype in dtypes.INEXACT and (nans := int(ops.isnan(values).sum())) > 1:
        last = values.size - nans  # they sort to the end
        values = values[: last + 1]
        if others:
            first, inverse, counts = others
            counts[last] = nans
            others = [first[: last + 1], ops.minimum(inverse, last), counts[: last + 1]]
    return (values, *itertools.compress(others, asked)) if others else values
