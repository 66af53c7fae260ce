"""Downloads that the program did not ask for in so many words: counting and forbidding them."""

from __future__ import annotations

import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from tensorwire._core.handle import Handle, download
from tensorwire._session.recording import forbid_waiting
from tensorwire_api import dtypes, errors
from tensorwire_api.ops.elementwise import cannot_write
from tensorwire_api.schema.checks import require_broadcastable

if TYPE_CHECKING:
    from tensorwire._core.array import Array

_VARIABLE = "TENSORWIRE_IMPLICIT_DOWNLOADS"
_MODES = ("allow", "warn", "raise")
_MESSAGE = (
    "{cause} downloads a {dtype} array of shape {shape} from {device}; "
    "where that is meant, call its numpy() method"
)

_chosen: str | None = None  # for the whole process, since libraries download from their own threads


class ImplicitDownloadWarning(UserWarning):
    """NumPy or another library has downloaded an array. See `implicit_downloads`."""


class _Restorer:
    def __init__(self, earlier: str | None) -> None:
        self._earlier = earlier

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        global _chosen
        _chosen = self._earlier


def implicit_downloads(mode: Literal["allow", "warn", "raise"], /) -> _Restorer:
    """Choose what happens, in every thread, when NumPy or another library downloads an array.

    "warn" gives an `ImplicitDownloadWarning`, and "raise" a `PreconditionError`. The choice holds
    from now on; in a `with` statement, until its end. The default is
    `TENSORWIRE_IMPLICIT_DOWNLOADS`, or else "allow". Explicit reads, such as `numpy()`, `item()`
    and `float()`, are always allowed.
    """
    global _chosen
    restorer, _chosen = _Restorer(_chosen), _checked(mode, "implicit_downloads")
    return restorer


def _checked(mode: object, source: str) -> str:
    if not isinstance(mode, str) or mode.strip().lower() not in _MODES:
        raise errors.InvalidValueError(
            "{op}: '{value}' is not one of {accepted}",
            op=source,
            value=mode,
            accepted=", ".join(f'"{each}"' for each in _MODES),
        )
    return mode.strip().lower()


def admit(x: Handle, cause: str) -> None:
    """Count the download of `x` that is about to happen, or refuse it."""
    forbid_waiting()
    spec = x._spec
    mode = _chosen or _checked(os.environ.get(_VARIABLE) or "allow", _VARIABLE)
    if mode != "allow":
        error = errors.PreconditionError(
            _MESSAGE, cause=cause, dtype=spec.dtype, shape=spec.shape, device=spec.device
        )
        if mode == "raise":
            raise error
        warnings.warn(str(error), ImplicitDownloadWarning, stacklevel=callers_level())
    spec.device.session._implicit_downloads += 1
    if ledger := spec.device.session._ledger:
        ledger.count("implicit_downloads", 1)


def callers_level() -> int:
    """The `stacklevel` of the nearest caller outside the SDK's private packages."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__package__")).startswith("tensorwire._"):
        level, frame = level + 1, frame.f_back
    return level


def store(out: Any, result: Handle) -> Any:
    """Write `result` into `out`, an array of ours or of NumPy's, by a ufunc's rules."""
    spec = result._spec
    require_broadcastable(spec.shape, out.shape)
    numeric = out.dtype.kind in "biufc" or out.dtype == dtypes.bfloat16
    if not numeric or not dtypes.can_cast(spec.dtype, out.dtype, same_kind=True):
        raise cannot_write(spec.dtype, out.dtype)
    if not out.flags.writeable:
        raise errors.InvalidValueError("out is read-only")
    if isinstance(out, np.ndarray):
        admit(result, "writing into a NumPy array")
    out[...] = download(result) if isinstance(out, np.ndarray) else result
    return out


def into(out: Any, result: Any, op: str) -> Array:
    """`result`; or, if it is given, `out`, which has the same shape, after `result` is stored."""
    try:
        if out is None:
            return cast("Array", result)
        if not isinstance(out, Handle | np.ndarray):
            raise errors.SignatureError("out is a {type}, not an array", type=type(out).__name__)
        shape = out._spec.shape if isinstance(out, Handle) else out.shape
        if shape != result.shape:
            raise errors.ShapeError(
                "cannot write shape {result} into {shape}", result=result.shape, shape=shape
            )
        return cast("Array", store(out, result))
    except errors.Error as error:
        raise errors.in_op(error, op) from None
