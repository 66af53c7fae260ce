"""The awaitable forms of the functions on arrays and names."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import DTypeLike

from tensorwire._awaitable.running import default_session_async, run
from tensorwire._core.array import Array, ArrayLike
from tensorwire._core.names import lookup, publish, unpublish
from tensorwire._core.reads import synchronize, untold_loss
from tensorwire._numpy.creation.conversion import asarray
from tensorwire._session.device import Device
from tensorwire._session.session import Session


async def _session_of(*values: Any) -> Session:
    """That of the first device or array. One that has come out of a pickle has none yet."""
    for each in values:
        if isinstance(each, Device):
            return each.session
        if isinstance(each, Array) and each._placed:
            return each.device.session
    return await default_session_async()


async def asarray_async(
    obj: ArrayLike, /, dtype: DTypeLike | None = None, *, device: Device | str | None = None
) -> Array:
    """`asarray`, for a coroutine, since an upload of over 1 MiB waits.

    The values are read while this runs, so leave `obj` as it is until then.
    """
    return await run(await _session_of(device, obj), asarray, obj, dtype, device=device)


async def synchronize_async(*arrays: Array) -> None:
    """`synchronize`, for a coroutine. If this is cancelled, its error stays unreported."""
    session = (None if arrays else untold_loss()) or await _session_of(*arrays)
    await run(session, synchronize, *arrays)


async def publish_async(
    name: str,
    x: ArrayLike,
    *,
    replace: bool = False,
    replacing: Array | None = None,
    on_failed_write: Literal["mark", "keep"] = "mark",
) -> None:
    """`publish`, for a coroutine. If this is cancelled, the name may still be bound."""
    options = {"replace": replace, "replacing": replacing, "on_failed_write": on_failed_write}
    await run(await _session_of(x, replacing), publish, name, x, **options)


async def lookup_async(name: str) -> Array:
    """`lookup`, for a coroutine."""
    return await run(await default_session_async(), lookup, name)


async def unpublish_async(name: str) -> None:
    """`unpublish`, for a coroutine. If this is cancelled, the name may still be removed."""
    await run(await default_session_async(), unpublish, name)
