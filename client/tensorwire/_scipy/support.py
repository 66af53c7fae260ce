"""Conversions of arguments, and other small pieces, that several of SciPy's modules need."""

from __future__ import annotations

import importlib
import importlib.util
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of
from tensorwire._core.dispatch import call, to_host
from tensorwire._core.downloads import callers_level
from tensorwire._session import recording
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.declare import Op


def run(op: Op, *values: Any, **settings: Any) -> Array:
    """Queue an op that has one result."""
    result: Array = call(Array, op, values, settings)
    return result


def run_several(op: Op, *values: Any, **settings: Any) -> tuple[Array, ...]:
    """Queue an op that has several."""
    results: tuple[Array, ...] = call(Array, op, values, settings)
    return results


def on_host(value: Any) -> Any:
    """A small parameter whose values decide shapes, as a NumPy array. Ours is read."""
    return value.numpy() if isinstance(value, Array) else to_host(value)


def as_real(value: Any, name: str) -> float:
    """`float`, with a typed error."""
    if not hasattr(value, "__float__") or np.iscomplexobj(value) or np.ndim(value):
        kind = type(value).__name__
        raise errors.SignatureError(
            "{argument} is a {type}, not a real number", argument=name, type=kind
        )
    return float(value)


def per_axis(value: Any, count: int, name: str) -> list[Any]:
    """A parameter that is one value for all of `count` axes, or one for each."""
    if isinstance(value, Array | np.ndarray):
        value = on_host(value).tolist()
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [value] * count
    if len(values := [*value]) != count:
        raise errors.ShapeError(
            "{argument} has {given} values, for {count} axes",
            argument=name,
            given=len(values),
            count=count,
        )
    return values


def choice(name: str, value: Any, accepted: Iterable[Any]) -> Any:
    """`value`, which must be one of a few. If those are a dict's keys, this gives its value."""
    if not isinstance(value, str | int | np.integer | None) or value not in accepted:
        raise errors.InvalidValueError(
            "{argument} is {value}, and must be one of {accepted}",
            argument=name,
            value=repr(value),
            accepted=", ".join(map(repr, accepted)),
        )
    return accepted[value] if isinstance(accepted, dict) else value


def precise(*values: Any) -> dtypes.DType:
    """The floating-point or complex dtype, of single precision or more, that holds the values."""
    return dtypes.promote(*(dtypes.widened(each.dtype) for each in values), dtypes.float32)


def complex_of(real: Array, imaginary: Array) -> Array:
    """Their complex numbers. Multiplying by `1j` would turn an infinity into NaN."""
    result: Array = real.astype(dtypes.promote(dtypes.widened(real.dtype), dtypes.complex64))
    result.imag[...] = imaginary
    return result


def count_of(value: Array) -> Any:
    """A count as an int, which waits; while tracing, it stays an array."""
    return int(value) if recording.current() is None else value


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line."""
    warnings.warn(message, category, stacklevel=callers_level())


def refuse_callback(name: str, value: Any) -> None:
    """A parameter is no function."""
    if callable(value):
        raise errors.SignatureError(
            "{argument} is a callback, and no callback runs on the server; write that step with "
            "array ops, or call SciPy on array.numpy()",
            argument=name,
        )


def with_callback(name: str) -> Callable[..., Any]:
    """Stands for one of SciPy's functions that does nothing without a callback."""

    def function(*values: Any, **named: Any) -> Any:
        with errors_of(name):
            refuse_callback("its function", function)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = "Raises `SignatureError`, since no callback runs on the server."
    return function


def lacking(module: str, forwarded: Sequence[str] = ()) -> Callable[[str], Any]:
    """A public module's `__getattr__`. The `forwarded` names are SciPy's own."""

    def find(name: str) -> Any:
        theirs = module.removeprefix("tensorwire.")
        if name in forwarded and importlib.util.find_spec("scipy"):
            return getattr(importlib.import_module(theirs), name)
        advice = f"if {theirs} has it, call that on array.numpy()"
        advice = "it is SciPy's own, so install SciPy" if name in forwarded else advice
        raise AttributeError(f"module {module!r} has no attribute {name!r}; {advice}")

    return find
