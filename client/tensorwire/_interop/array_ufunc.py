"""`__array_ufunc__`: NumPy's and SciPy's ufuncs, run on the server where it has their like."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from tensorwire._core.handle import Handle
from tensorwire._interop.host_fallback import on_host
from tensorwire._numpy.math.elementary import clip
from tensorwire._numpy.normalize import is_numeric, is_ours
from tensorwire._numpy.ufuncs import table
from tensorwire._numpy.ufuncs.ufunc import ufunc as our_ufunc
from tensorwire_api.ops import OPS

_SCIPYS_NAMES = {"psi": "special.digamma", "log1p": "log1p", "expm1": "expm1"}
_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
}


@functools.lru_cache(1024)
def _ours(ufunc: np.ufunc) -> Any:
    """Our form of a ufunc, or None. It goes by identity, since anyone can make one of any name."""
    name = ufunc.__name__
    if getattr(sys.modules["numpy._core.umath"], name, None) is ufunc:
        return clip if name == "clip" else getattr(table, name, None)
    if getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc:
        op = OPS.get(_SCIPYS_NAMES.get(name, f"special.{name}"))
        return op and our_ufunc(ufunc, op)
    return None


def _is_foreign(value: Any) -> bool:
    """Whether the value has a way of its own with ufuncs, as a labelled or a lazy array has."""
    return hasattr(value, "__array_ufunc__") and not isinstance(value, Handle | np.ndarray)


def array_ufunc(self: Handle, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
    """Run a ufunc's method on the server if it can be, and otherwise on downloads."""
    if method == "__call__" and not named and isinstance(inputs[0], np.generic):
        if ufunc in _REFLECTED and is_ours(
            inputs[0].dtype
        ):  # as NumPy calls it for `scalar * array`
            return getattr(self, _REFLECTED[ufunc])(inputs[0])
    outs = [each for each in named.get("out", ()) if each is not None]
    data = [inputs[0], *inputs[2:]] if method == "at" else [*inputs, *outs]
    if any(map(_is_foreign, data)):
        return NotImplemented
    dtype = named.get("dtype")
    if (ours := _ours(ufunc)) and all(map(is_numeric, data)) and (dtype is None or is_ours(dtype)):
        return getattr(ours, method)(*inputs, **named)
    name = f"the ufunc {ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    written = inputs[0] if method == "at" else outs
    return on_host(name, getattr(ufunc, method), inputs, named, written=written)
