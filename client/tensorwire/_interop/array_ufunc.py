"""`__array_ufunc__`: NumPy's and SciPy's ufuncs, run on the server where it has their like."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire import special
from tensorwire._core.checks import require_cast
from tensorwire._core.conversion import together
from tensorwire._core.dispatch import first_handle
from tensorwire._core.downloads import into
from tensorwire._core.handle import Handle
from tensorwire._interop.host_fallback import LackingError, is_lacking, on_host
from tensorwire._numpy import namespace as xp
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import OPS
from tensorwire_api.ops.elementwise import Elementwise

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ACCUMULATIONS = {"add": "cumsum", "multiply": "cumprod"}
_SPECIAL_NAMES = {"psi": "digamma"}
_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
}
_WEAK = (int, float, complex)


def _floating(ufunc: np.ufunc, x: Any) -> Any:
    return x.astype(dtypes.resolve(ufunc, x.dtype)[-1], copy=False)


def _ignoring_nan(choose: str) -> Callable[..., Any]:
    def function(x1: Any, x2: Any) -> Any:
        chosen = xp.where(x2 != x2, x1, getattr(xp, choose)(x1, x2))
        return xp.where(x1 != x1, x2, chosen)

    return function


#: The ufuncs that are a few of our ops.
_COMPOSED: dict[str, Callable[..., Any]] = {
    "clip": lambda x, low, high: xp.minimum(xp.maximum(x, low), high),
    "deg2rad": lambda x: _floating(np.deg2rad, x) * (math.pi / 180),
    "divmod": lambda x1, x2: (xp.floor_divide(x1, x2), xp.remainder(x1, x2)),
    "exp2": lambda x: 2 ** _floating(np.exp2, x),
    "fabs": lambda x: abs(_floating(np.fabs, x)),
    "fmax": _ignoring_nan("maximum"),
    "fmin": _ignoring_nan("minimum"),
    "rad2deg": lambda x: _floating(np.rad2deg, x) * (180 / math.pi),
    "rint": lambda x: xp.round(_floating(np.rint, x)),
}
_COMPOSED |= {"radians": _COMPOSED["deg2rad"], "degrees": _COMPOSED["rad2deg"]}


def _ours(ufunc: np.ufunc) -> Callable[..., Any]:
    """Our function for a ufunc. It goes by identity, since anyone can make a ufunc of any name."""
    name, found = ufunc.__name__, None
    if getattr(sys.modules["numpy._core.umath"], name, None) is ufunc:
        found = _COMPOSED.get(name) or getattr(xp, name, None)
    elif getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is ufunc:
        home = xp if name in ("log1p", "expm1") else special
        found = getattr(home, _SPECIAL_NAMES.get(name, name), None)
    if found is None:
        raise LackingError
    return found


def _in_dtype(ufunc: np.ufunc, inputs: Any, dtype: Any, casting: Any, device: Any) -> list[Any]:
    """The inputs in the dtypes that make the ufunc give `dtype`."""
    arrays = [x if type(x) in _WEAK else xp.asarray(x, device=device) for x in inputs]
    given = [type(x) if type(x) in _WEAK else x.dtype for x in arrays]
    wanted = (*[None] * ufunc.nin, *[dtype and np.dtype(dtype)] * ufunc.nout)
    try:
        loop = ufunc.resolve_dtypes(
            (*given, *[None] * ufunc.nout), signature=wanted, casting=casting
        )
    except TypeError as error:
        raise errors.DTypeError("{op}: {cause}", op=ufunc.__name__, cause=error) from None
    return [xp.asarray(x, each, device=device) for x, each in zip(arrays, loop, strict=False)]


def _stored(name: str, result: Any, out: Any, where: Any, casting: str) -> Any:
    if out is None:
        return result
    dtype = dtypes.as_dtype(out.dtype)
    require_cast(name, result.dtype, dtype, casting)
    result = xp.broadcast_to(result.astype(dtype, copy=False), out.shape)
    return into(out, result if where is True else xp.where(where, result, out), name)


def call_ufunc(
    ufunc: np.ufunc,
    *inputs: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
    **others: Any,
) -> Any:
    """Call our form of a ufunc with a ufunc's keywords, or raise `LackingError`."""
    function, name = _ours(ufunc), ufunc.__name__
    if others.keys() - ({"axis"} if name == "vecdot" else set()):
        raise LackingError
    device = _device([inputs, out, where])
    if dtype is not None or casting not in ("same_kind", "unsafe") or _device(inputs) is None:
        inputs = (*_in_dtype(ufunc, inputs, dtype, casting, device),)
    if out is None:
        return function(*inputs, **others)
    direct = isinstance(OPS.get(function.__name__), Elementwise)
    if direct and where is True and casting == "same_kind":
        return function(*inputs, out=out[0])
    results = function(*inputs, **others)
    pairs = zip(results if ufunc.nout > 1 else (results,), out, strict=True)
    stored = tuple(_stored(name, result, each, where, casting) for result, each in pairs)
    return stored if ufunc.nout > 1 else stored[0]


def _device(values: Any) -> Any:
    found = first_handle(values)
    return None if found is None else found._spec.device


def _outer(ufunc: np.ufunc, x1: Any, x2: Any, **named: Any) -> Any:
    x1, x2 = (xp.asarray(x, device=_device([x1, x2])) for x in (x1, x2))
    return call_ufunc(ufunc, x1.reshape(x1.shape + (1,) * x2.ndim), x2, **named)


def _along(methods: dict[str, str]) -> Callable[..., Any]:
    def run(ufunc: np.ufunc, x: Any, axis: Any = 0, out: Any = (None,), **named: Any) -> Any:
        _ours(ufunc)
        method = methods.get(ufunc.__name__)
        dtype = named.pop("dtype", None)
        if method in ("sum", "prod", "cumsum", "cumprod"):
            named["dtype"] = dtype
        elif method is None or (
            dtype is not None and (method not in ("all", "any") or np.dtype(dtype) != bool)
        ):
            raise LackingError
        return getattr(xp.asarray(x, device=_device([x, out])), method)(axis, out=out[0], **named)

    return run


def _at(ufunc: np.ufunc, x: Any, index: Any, values: Any = None) -> None:
    if not isinstance(x, xp.Array) or ufunc not in (np.add, np.subtract):
        raise LackingError
    if ufunc is np.subtract:
        values = -(values if type(values) in _WEAK else together(x, values)[1])
    xp.scatter_add(x, index, values)


_METHODS: dict[str, Callable[..., Any]] = {
    "__call__": call_ufunc,
    "outer": _outer,
    "reduce": _along(_REDUCTIONS),
    "accumulate": _along(_ACCUMULATIONS),
    "at": _at,
}


def _is_foreign(value: Any) -> bool:
    """Whether the value has a way of its own with ufuncs, as a labelled or a lazy array has."""
    return hasattr(value, "__array_ufunc__") and not isinstance(value, Handle | np.ndarray)


def array_ufunc(self: Handle, ufunc: np.ufunc, method: str, *inputs: Any, **named: Any) -> Any:
    """Run a ufunc's method on the server if it can be, and otherwise on downloads."""
    if method == "__call__" and not named and isinstance(inputs[0], np.generic):
        if ufunc in _REFLECTED:  # as NumPy calls it for `scalar * array`
            return getattr(self, _REFLECTED[ufunc])(inputs[0])
    out = named.get("out", ())
    if any(map(_is_foreign, (*inputs, *out))):
        return NotImplemented
    why: Exception = LackingError()
    try:
        if method in _METHODS:
            return _METHODS[method](ufunc, *inputs, **named)
    except (LackingError, errors.Error) as error:
        if not is_lacking(error):
            raise
        why = error
    name = f"the ufunc {ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    written = inputs[0] if method == "at" else out
    return on_host(name, getattr(ufunc, method), inputs, named, written=written, why=why)
