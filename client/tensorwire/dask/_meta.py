"""The empty array that stands for a Dask array's chunks while its graph is built.

Dask learns a result's type by running each op on such arrays, in a process that may have no
session. It also hands them to tasks, as the prototype of `ones_like` or as `like`. So ops on a
`Meta` run in NumPy and give a `Meta`, but an array that is made after one is made on the server.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

import tensorwire as tw
from tensorwire._session.defaults import OPEN
from tensorwire.dask._nested import found, replaced

_AFTER_A_PROTOTYPE = (np.empty_like, np.zeros_like, np.ones_like, np.full_like)
_CONVERSIONS = (np.array, np.asarray, np.asanyarray)


def _in_numpy(function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
    """Among real chunks, a `Meta` is an operand like any of NumPy's arrays."""
    values, named = replaced((values, named), Meta, np.asarray)
    result = function(*values, **named)
    if isinstance(result, np.generic):
        return Meta(result)
    return replaced(result, np.ndarray, _small_as_meta)


def _small_as_meta(host: NDArray[Any]) -> Any:
    return Meta(host) if host.size <= 1 else host


def _belongs_on_a_server(shape: Any) -> bool:
    """With no session, Dask still tries functions out on arrays of one element."""
    return math.prod(np.ravel(shape).tolist()) > (0 if OPEN else 1)


class Meta(NDArrayOperatorsMixin):
    """A NumPy array of at most one element, which passes for an array on a server."""

    __slots__ = ("_host",)
    __array_priority__ = 99  # above NumPy's, and below that of a real chunk

    def __init__(self, values: Any = ()) -> None:
        self._host = np.asarray(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Meta, (self._host,)

    def __repr__(self) -> str:
        return f"Meta({self._host!r})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._host, dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(tw.Array, name):
            raise AttributeError(name)
        value = _in_numpy(getattr, self, name)
        if not callable(value):
            return value
        return lambda *values, **named: _in_numpy(value, *values, **named)

    def __getitem__(self, index: Any) -> Any:
        return _in_numpy(self._host.__getitem__, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        _in_numpy(self._host.__setitem__, index, value)

    def __len__(self) -> int:
        return len(self._host)

    def __bool__(self) -> bool:
        return bool(self._host)

    def __int__(self) -> int:
        return int(self._host)

    def __float__(self) -> float:
        return float(self._host)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
        return _in_numpy(getattr(ufunc, method), *inputs, **named)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        values: Sequence[Any],
        named: Mapping[str, Any],
    ) -> Any:
        if not found((values, named), Meta):  # so this one was given as `like`
            if function in _CONVERSIONS and not OPEN:
                return _in_numpy(function, *values, **named)  # which goes up with the graph
            return function(*values, **named, like=tw.empty(0))
        if function in _AFTER_A_PROTOTYPE or function is np.broadcast_to:
            shape = named.get("shape", values[-1] if function is np.broadcast_to else None)
            if shape is not None and _belongs_on_a_server(shape):
                return function(tw.asarray(self._host), *values[1:], **named)
        return _in_numpy(function, *values, **named)
