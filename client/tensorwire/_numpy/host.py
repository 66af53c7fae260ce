"""Passing values to NumPy's own code and back, for the few functions that must run on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._core.dispatch import first_handle
from tensorwire._core.scalars import is_scalar
from tensorwire._numpy.normalize import is_numeric
from tensorwire._session.device import Device


def downloaded(value: Any) -> Any:
    """The value with NumPy's arrays and scalars for ours, in lists, tuples and dicts too."""
    if isinstance(value, Array):
        host = value.numpy()
        return host[()] if not host.ndim and is_scalar(value) else host
    if type(value) is dict:
        return {key: downloaded(item) for key, item in value.items()}
    if first_handle(value) is None:
        return value
    return (list if isinstance(value, list) else tuple)(map(downloaded, value))


def uploaded(value: Any, device: Device | None = None) -> Any:
    """An array of numbers on the server. Anything else, such as text or a scalar, stays here."""
    if type(value) in (tuple, list):
        return type(value)(uploaded(item, device) for item in value)
    is_plain = type(value) in (np.ndarray, np.memmap) and is_numeric(value)
    return asarray(value, device=device) if is_plain else value


def device_among(*values: Any) -> Device | None:
    """The device of the first array in these values or in their lists, if there is one."""
    first = first_handle(values)
    return None if first is None else first._spec.device


def on_host(function: Callable[..., Any], module: str, doc: str) -> Callable[..., Any]:
    """One of NumPy's functions, made to download its arguments and to upload its results."""

    def wrapper(*values: Any, **named: Any) -> Any:
        device = device_among(*values, *named.values())
        named.pop("like", None)
        return uploaded(function(*map(downloaded, values), **downloaded(named)), device)

    wrapper.__name__ = wrapper.__qualname__ = function.__name__
    wrapper.__module__, wrapper.__doc__ = module, doc
    wrapper.__wrapped__ = function  # type: ignore[attr-defined]  # for its signature
    return wrapper
