"""`__array_function__`: NumPy's functions, run on the server where it has their like.

A call is bound to NumPy's signature, and each argument that is not NumPy's default is handed to
ours. If one has no place there, the call runs on downloads: an argument is never dropped silently.
"""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tensorwire import fft, lib, linalg
from tensorwire._core.dispatch import first_handle
from tensorwire._core.downloads import into
from tensorwire._core.handle import Handle
from tensorwire._interop.forms import FORMS, METHODS
from tensorwire._interop.host_fallback import LackingError, is_lacking, on_host
from tensorwire._numpy import namespace as xp
from tensorwire._numpy.normalize import holds_only_numbers, written_by
from tensorwire_api import errors

_Parameter = inspect.Parameter
_NO_VALUE = vars(np)["_NoValue"]
_SUBMODULES = {"fft": fft, "lib": lib, "linalg": linalg}

#: Our name for a parameter of NumPy's, if we do not have NumPy's.
_RENAMED = {
    "a_min": "min",
    "a_max": "max",
    "correction": "ddof",
    "ddof": "correction",
    "newshape": "shape",
    "rcond": "rtol",
}
#: These change how NumPy gets a result, or how it is laid out in memory, but not its values.
_HINTS = {"assume_unique", "kind", "optimize", "order", "overwrite_input", "stable", "subok"}
#: These look only at shapes and dtypes.
_WITHOUT_DATA = {
    *("can_cast", "common_type", "iscomplexobj", "isrealobj", "ndim", "shape", "size"),
    *("diag_indices_from", "tril_indices_from", "triu_indices_from", "einsum_path"),
}
_WRITE_TO_FIRST = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}


@functools.cache
def _signature(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # one of an older NumPy's C functions
        return None


def _ours(path: str) -> Any:
    if path in FORMS or path in METHODS:
        return FORMS.get(path) or getattr(xp.Array, METHODS[path])
    first, *rest = path.split(".")
    found = _SUBMODULES.get(first) or getattr(xp, first, None)
    for name in rest:
        found = getattr(found, name, None)
    if not inspect.isfunction(found):
        raise LackingError
    return found


@functools.cache
def _in_drop_in(path: str) -> Any:
    """The drop-in's function for NumPy's at `path`, or None."""
    found: Any = importlib.import_module("tensorwire.numpy")
    for name in path.replace("lib.scimath", "emath").split("."):
        found = getattr(found, name, None)
    home = getattr(found, "__module__", "")
    return found if home.startswith("tensorwire._numpy.") and ".earlier." not in home else None


def _is_default(value: Any, default: Any) -> bool:
    if value is _NO_VALUE:
        return True
    plain = type(value) is type(default) and isinstance(value, int | float | str | tuple)
    return value is default or (plain and first_handle(value) is None and value == default)


def numpys_arguments(
    function: Callable[..., Any], values: Sequence[Any], named: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """NumPy's required arguments in order, and the others by name, without the defaults."""
    signature = _signature(function)
    if signature is None:
        return list(values), dict(named)
    required: list[Any] = []
    optional: dict[str, Any] = {}
    for name, value in signature.bind(*values, **named).arguments.items():
        parameter = signature.parameters[name]
        if parameter.kind is _Parameter.VAR_POSITIONAL:
            required += value
        elif parameter.kind is _Parameter.VAR_KEYWORD:
            optional |= value
        elif parameter.default is _Parameter.empty:
            required.append(value)
        elif not _is_default(value, True if name == "where" else parameter.default):
            optional[name] = value
    return required, optional


def on_server(path: str, required: list[Any], optional: dict[str, Any], device: Any) -> Any:
    """Run our form of NumPy's function at `path`, or raise `LackingError`."""
    ours = _ours(path)
    signature = _signature(ours)
    assert signature is not None
    known = signature.parameters
    takes_any = any(each.kind is _Parameter.VAR_KEYWORD for each in known.values())
    optional = dict(optional)
    out = optional.pop("out", None)
    named = {
        name if name in known or takes_any else _RENAMED.get(name, name): value
        for name, value in optional.items()
        if name in known or name not in _HINTS
    }
    if "device" in known and first_handle([required, [*named.values()]]) is None:
        named["device"] = device  # that of the array given as `like`
    if path in METHODS:
        required = [xp.asarray(required[0], device=device), *required[1:]]
    try:
        signature.bind(*required, **named)
    except TypeError:
        raise LackingError from None
    result = ours(*required, **named)
    return into(out, result, path)


def _stand_in(value: Any) -> Any:
    if not isinstance(value, Handle):
        return value
    return np.broadcast_to(np.zeros((), value._spec.dtype), value._spec.shape)


def array_function(
    self: Handle,
    function: Callable[..., Any],
    types: Collection[type],
    values: Sequence[Any],
    named: Mapping[str, Any],
) -> Any:
    """Run a function of NumPy's on the server if it can be, and otherwise on downloads."""
    if not all(issubclass(each, Handle | np.ndarray) for each in types):
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}"
    path = name.removeprefix("numpy.")
    # Called as is, NumPy's function would come back here if an array hid where we do not look.
    plain = getattr(function, "_implementation", function)
    if (ours := _in_drop_in(path)) is not None:
        named = {n: v for n, v in named.items() if v is not _NO_VALUE}
        if holds_only_numbers(ours, values, named):
            if first_handle([values, [*named.values()]]) is None:
                named["like"] = self  # NumPy has taken it out
            return ours(*values, **named)
        written = written_by(ours, values, named)
        return on_host(name, plain, values, named, written=written, why=LackingError())
    if path in _WITHOUT_DATA:
        return plain(*map(_stand_in, values), **{n: _stand_in(v) for n, v in named.items()})
    if path == "arange" and len(values) == 4:  # NumPy takes that, though its signature does not
        values, named = values[:3], {**named, "dtype": values[3]}
    required, optional = numpys_arguments(function, values, named)
    try:
        return on_server(path, required, optional, self._spec.device)
    except (LackingError, errors.Error) as error:
        if not is_lacking(error):
            raise
        why = error
    in_place = path in _WRITE_TO_FIRST or (path == "nan_to_num" and "copy" in optional)
    written = required[0] if in_place else optional.get("out")
    return on_host(name, plain, values, named, written=written, why=why)
