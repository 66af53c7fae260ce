"""Calls of our functions that are written as for NumPy's: `tw.sum(x, 0)`, `tw.zeros(3, int)`.

The ops have the standard's parameters. A call that does not fit those is read with the parameters
of NumPy's function of that name, and runs as that function would on our arrays, but never here.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorwire._core.dispatch import first_handle
from tensorwire._interop.array_function import numpys_arguments, on_server
from tensorwire._interop.array_ufunc import call_ufunc
from tensorwire._interop.host_fallback import LackingError
from tensorwire_api import errors
from tensorwire_api.schema.declare import Op

_UFUNC_KEYWORDS = {"out", "where", "dtype", "casting"}


def in_numpys_form(
    op: Op, values: Sequence[Any], named: Mapping[str, Any], refusal: errors.SignatureError
) -> Any:
    """Run a call that `op` has refused as NumPy would read it, or else raise the refusal."""
    home, _, name = op.name.rpartition(".")
    theirs = getattr(getattr(np, home, None) if home else np, name, None)
    # If the arguments had their places, then their types were wrong, and will be again.
    if theirs is None or op.signature.arrange(len(values), tuple(named)) is not None:
        raise refusal
    try:
        if isinstance(theirs, np.ufunc):
            return _as_ufunc(theirs, values, dict(named))
        return _as_function(op.name, theirs, values, named)
    except (LackingError, errors.SignatureError):
        raise refusal from None


def _as_ufunc(ufunc: np.ufunc, values: Sequence[Any], named: dict[str, Any]) -> Any:
    if len(values) != ufunc.nin or not {"out"} < {"out", *named} <= _UFUNC_KEYWORDS:
        raise LackingError
    out = named.pop("out", None)
    if out is not None and not hasattr(out, "dtype"):
        raise LackingError
    return call_ufunc(ufunc, *values, out=None if out is None else (out,), **named)


def _as_function(path: str, function: Any, values: Sequence[Any], named: Mapping[str, Any]) -> Any:
    try:
        required, optional = numpys_arguments(function, values, named)
    except TypeError:
        raise LackingError from None
    first = first_handle([values, [*named.values()]])
    device = None if first is None else first._spec.device
    return on_server(path, required, optional, named.get("device", device))
