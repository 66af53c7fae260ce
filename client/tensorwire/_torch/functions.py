"""Lowerings that run as one op on the server, as generated kernels for its CPU or GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.handle import upload
from tensorwire._jit.function import Jitted
from tensorwire_api import dtypes

_RUN = 512  # tensors; each has a few arrays, which count towards a function's limit of inputs


class _Quiet(Jitted[..., Any]):
    def _count(self, values: Sequence[Any], named: Mapping[str, Any]) -> None:
        """A model has layers of many shapes, so tracing again is no reason for a warning."""


def on_server(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `tw.jit`."""
    return _Quiet(function)


def numbers(values: Any, beside: Array) -> Array:
    """Settings that change from step to step, which as constants would trace again each time."""
    return upload(Array, np.asarray(values, np.float64), dtypes.float64, beside.device)


def in_runs(count: int) -> Iterator[slice]:
    """Cuts a list of that many tensors into parts, each of which fits one function."""
    return (slice(start, start + _RUN) for start in range(0, count, _RUN))
