"""Window functions, for spectra and filters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorwire._core.array import Array
from tensorwire._numpy.creation.ranges import number
from tensorwire._numpy.normalize import Weak, called, normalized
from tensorwire._numpy.operands import in_dtype
from tensorwire._ops import main as ops
from tensorwire._ops import special
from tensorwire_api import dtypes

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def _places(count: Any, device: Any = None) -> Array:
    """Evenly spaced from -1 to 1. A lone one is in the middle."""
    count = float(number(count))
    return ops.arange(1 - count, count, 2, device=device) / max(count - 1, 1)


def _cosines(name: str, *weights: float) -> Callable[..., Array]:
    @called(name, f"The {name.capitalize()} window of `M` points.")
    def function(M: Any) -> Array:
        angles = math.pi * _places(M)
        terms = (weight * ops.cos(n * angles) for n, weight in enumerate(weights) if n)
        return sum(terms, weights[0]) if angles.size > 1 else ops.ones_like(angles)  # type: ignore[return-value]

    return function


hanning, hamming = _cosines("hanning", 0.5, 0.5), _cosines("hamming", 0.54, 0.46)
blackman = _cosines("blackman", 0.42, 0.5, 0.08)


@normalized
def bartlett(M: Any) -> Array:
    """The triangular window of `M` points, whose ends are zero."""
    return 1 - abs(_places(M))


@normalized
def kaiser(M: Any, beta: Weak) -> Array:
    """The Kaiser window of `M` points, which narrows as `beta` grows."""
    places = _places(M, getattr(beta, "device", None))
    beta = in_dtype(beta, dtypes.float64, places.device)
    return special.i0(beta * ops.sqrt(1 - places * places)) / special.i0(beta)
