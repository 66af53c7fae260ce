"""`__array_function__`: each of NumPy's functions runs the drop-in's, or else runs on downloads."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

import tensorwire.numpy
from tensorwire._core.dispatch import first_handle
from tensorwire._core.handle import Handle
from tensorwire._interop.host_fallback import on_host
from tensorwire._numpy.normalize import holds_only_numbers, written_by
from tensorwire._numpy.ufuncs.ufunc import ufunc
from tensorwire._standard.data_types import result_type
from tensorwire_api import dtypes, errors

_NO_VALUE = vars(np)["_NoValue"]
#: These look only at dtypes.
_WITHOUT_DATA = (np.can_cast, np.common_type, np.iscomplexobj, np.isrealobj, np.result_type)


@functools.lru_cache(1024)
def _ours(name: str) -> Any:
    """The drop-in's function of a name such as "numpy.linalg.solve", if it runs on the server."""
    found: Any = tensorwire
    for part in name.replace("lib.scimath", "emath").split("."):
        found = getattr(found, part, None)
    on_server = isinstance(found, ufunc) or hasattr(found, "_is_normalized")
    return found if on_server and name.startswith("numpy.") else None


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
    # Called as is, NumPy's function would come back here if an array hid where we do not look.
    plain = getattr(function, "_implementation", function)
    if function is np.result_type and dtypes.bfloat16 in (getattr(x, "dtype", x) for x in values):
        return result_type(*values)  # NumPy does not know how it promotes
    if function in _WITHOUT_DATA:
        return plain(*map(_stand_in, values), **{n: _stand_in(v) for n, v in named.items()})
    if function is np.empty_like and isinstance(named.get("dtype"), list):
        # Dask asks this way whether arrays can have fields, and otherwise keeps them apart.
        raise errors.DTypeError("{op}: a dtype cannot have fields", op="empty_like")
    name = f"{function.__module__}.{function.__name__}"
    if (ours := _ours(name)) is None:
        return on_host(name, plain, values, named, written=named.get("out"))
    if isinstance(ours, ufunc):  # as `linalg.matmul` is
        return ours(*values, **named)
    given = {key: value for key, value in named.items() if value is not _NO_VALUE}
    try:
        on_server, written = (
            holds_only_numbers(ours, values, given),
            written_by(ours, values, given),
        )
    except errors.Error as error:
        raise errors.in_op(error, function.__name__) from None
    if not on_server:
        return on_host(name, plain, values, named, written=written)
    if first_handle([values, [*given.values()]]) is None:
        if "like" in inspect.signature(ours).parameters:
            given["like"] = self  # NumPy has taken it out
    return ours(*values, **given)
