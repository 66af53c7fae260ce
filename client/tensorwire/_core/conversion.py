"""The functions that are more than one op, and the decorator that makes the generated ones run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.dispatch import beside, call, first_handle, stacked, to_host
from tensorwire._core.downloads import CopyNeededError
from tensorwire._core.handle import spec_in, upload
from tensorwire._interop.spellings import in_numpys_form
from tensorwire._session.connect import default_session
from tensorwire._session.device import Device
from tensorwire._session.session import Session
from tensorwire_api import dtypes, errors, limits
from tensorwire_api.ops import OPS, creation
from tensorwire_api.schema.checks import require_assignable
from tensorwire_api.schema.spec import Tensor

F = TypeVar("F", bound=Callable[..., Any])


class _NoDLPackError(errors.SignatureError, AttributeError):
    """The standard asks for an AttributeError."""


def remote(name: str, results: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Give a typed `def` its body. The op checks the arguments, so even their count is typed."""
    op = OPS[name]

    def decorate(declared: F) -> F:
        def function(*values: Any, **named: Any) -> Any:
            try:
                return call(Array, op, values, named)
            except errors.SignatureError as error:
                refusal = error
            return in_numpys_form(op, values, named, refusal)

        def with_named_results(*values: Any, **named: Any) -> Any:
            try:
                return results and results(*call(Array, op, values, named))
            except errors.SignatureError as error:
                refusal = error
            return in_numpys_form(op, values, named, refusal)

        return cast(F, functools.wraps(declared)(with_named_results if results else function))

    return decorate


def resolve_device(device: Device | str | None, session: Session | None = None) -> Device:
    """The device that a `device=` argument means. A name is one of `session`, or of the default."""
    if isinstance(device, Device):
        return device.session._device(device.name)
    if not isinstance(device, str | None):
        raise errors.SignatureError("device is a {type}, not a name", type=type(device).__name__)
    return (session or default_session())._device(device)


def asarray(
    obj: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: Device | str | None = None,
    copy: bool | None = None,
) -> Array:
    """An array with the values that `obj` has now, uploading them if they are not on the server.

    An array that already has this dtype and device is returned as it is, unless `copy` is true.
    """
    try:
        wanted = None if dtype is None else dtypes.as_dtype(dtype)
        if isinstance(obj, Array):
            return _converted(obj, wanted or obj.dtype, device, copy)
        if copy is False:
            raise errors.InvalidValueError("an upload always copies, so copy=False cannot be met")
        if (inner := first_handle(obj)) is not None:
            whole = stacked(Array, obj, wanted, inner._spec.device)
            return _converted(whole, whole.dtype, device, None)
        if isinstance(obj, bytes):  # a buffer like any other, though NumPy takes it for text
            obj = memoryview(obj)
        # An array is cast chunk by chunk as it goes up, so that it is never copied whole.
        numeric = isinstance(obj, np.ndarray) and obj.dtype.kind in "biufc"
        host = to_host(obj, None if numeric else wanted)
        wanted = wanted or dtypes.as_dtype(host.dtype)
        if host.dtype.kind == "c":
            require_assignable(Tensor((), dtypes.complex128), wanted)
        return upload(Array, host, wanted, resolve_device(device))
    except errors.Error as error:
        raise errors.in_op(error, "asarray") from None


def together(*values: ArrayLike) -> list[Array]:
    """Arrays as they are, and anything else uploaded beside the first of them."""
    return beside(Array, values)


def from_dlpack(
    x: Any, /, *, device: Device | str | None = None, copy: bool | None = None
) -> Array:
    """A copy on the server of any array that DLPack can bring to this machine's CPU."""
    if copy is False:
        raise CopyNeededError(
            "{op}: an upload always copies, so copy=False cannot be met", op="from_dlpack"
        )
    if isinstance(x, Array):
        return asarray(x, device=device, copy=True)
    if not hasattr(x, "__dlpack__"):
        raise _NoDLPackError(
            "{op}: a {type} has no __dlpack__", op="from_dlpack", type=type(x).__name__
        )
    on_host = x.__dlpack_device__()[0] == 1  # older producers there take no device argument
    return asarray(np.from_dlpack(x, device=None if on_host else "cpu"), device=device)


def _converted(
    x: Array, dtype: dtypes.DType, device: Device | str | None, copy: bool | None
) -> Array:
    target = x.device if device is None else resolve_device(device, x.device.session)
    if (dtype, target) == (x.dtype, x.device):
        return x._run(creation.copy) if copy else x
    if copy is False:
        raise errors.InvalidValueError("another dtype or device needs a copy, but copy=False")
    x = x.astype(dtype, copy=False)
    return x if target == x.device else x.to_device(target)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Device | str | None = None
) -> Array:
    """A copy of `x` as `dtype`; with `copy=False`, `x` itself if nothing needs to change."""
    return _converted(asarray(x), dtypes.as_dtype(dtype), device, copy or None)


def _require_name(function: str, name: str) -> None:
    if not isinstance(name, str):
        raise errors.SignatureError("{op}: name is a {type}", op=function, type=type(name).__name__)
    limits.NAME_LENGTH.check(len(name))
    if not name.isprintable():
        raise errors.InvalidValueError(
            "{op}: '{name}' is not a tensor name", op=function, name=name
        )


def publish(name: str, x: ArrayLike, *, replace: bool = False) -> None:
    """Bind a name to `x`, which then outlives the session and is seen by unary calls. This waits.

    The name shares the storage: a write through `x` is seen through the name, and the reverse.
    """
    _require_name("publish", name)
    x = asarray(x)
    x._name_cell()[0] = True  # first, since the name is bound even if the wait is cut short
    x.device.session._ask(publish={"name": name, "id": x._id, "replace": bool(replace)})


def lookup(name: str) -> Array:
    """The tensor of that name, in the default session, sharing its storage. This waits."""
    _require_name("lookup", name)
    session = default_session()
    id_ = session._next_id()
    found = session._send(lookup={"name": name, "id": id_})
    x = Array(id_, session._intern(Tensor((), dtypes.bool_), session._default_device))
    x._spec = spec_in(session, session._wait(found).tensors[0])
    x._name_cell()[0] = True
    return x


def synchronize(*arrays: Array) -> None:
    """Wait for the queued ops, and raise the first error that has not been reported.

    Given arrays, raise only an error that one of them holds.
    """
    ids: dict[Session, list[int]] = {} if arrays else {default_session(): []}
    for x in arrays:
        if not isinstance(x, Array):
            raise errors.SignatureError(
                "synchronize: takes arrays, not {type}", type=type(x).__name__
            )
        ids.setdefault(x.device.session, []).append(x._id)
    for session, own in ids.items():
        session._synchronize(own)
