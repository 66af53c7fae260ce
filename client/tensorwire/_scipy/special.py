"""What `scipy.special` takes beyond the ops of `tensorwire.special`."""

from __future__ import annotations

import math
from typing import Any

from tensorwire import numpy as xp
from tensorwire._numpy.normalize import (
    Axes,
    Operand,
    Weak,
    normalized,
)
from tensorwire._numpy.operands import (
    as_inexact,
    cast,
    common_dtype,
    in_dtype,
)
from tensorwire._ops import special as ops
from tensorwire_api import dtypes

__all__ = ["logsumexp"]


@normalized
def logsumexp(
    a: Operand,
    axis: Axes = None,
    b: Weak | None = None,
    keepdims: Any = False,
    return_sign: Any = False,
) -> Any:
    """`log(sum(b * exp(a)))`; with `return_sign`, that of the sum's size, and its sign."""
    if b is None and not return_sign and a.dtype not in dtypes.COMPLEX:
        return ops.logsumexp(a, axis, keepdims=bool(keepdims))
    b = True if b is None else b
    a, b = xp.broadcast_arrays(a, in_dtype(b, common_dtype(a, b), a.device))
    a = xp.where(b == 0, -math.inf, as_inexact(cast(a, common_dtype(a, b))))
    peak = a.real.max(axis, keepdims=True, initial=-math.inf)
    peak = xp.where(xp.isfinite(peak), peak, 0)
    total = (b * xp.exp(a - peak)).sum(axis, keepdims=keepdims)
    found = xp.log(abs(total) if return_sign else total) + peak.reshape(total.shape)
    return (found, xp.sign(total)) if return_sign else found
