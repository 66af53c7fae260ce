"""An array that has come out of a pickle, and holds its values here until an op needs them.

It is of a subclass, so that `Array` pays nothing for it. On first use it uploads the values and
turns into a plain `Array`, which keeps its identity and so the writes that are made to it.
"""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorwire._core import printing
from tensorwire._core.array import Array
from tensorwire._core.handle import Handle, upload
from tensorwire._core.scalars import as_array
from tensorwire._session import recording
from tensorwire._session.connect import default_session
from tensorwire._session.session import Session

_placing = threading.RLock()


def _slot(name: str) -> Any:
    def get(self: Any) -> Any:
        Unpickled._place(self, None)
        return getattr(self, name)

    return property(get)


def _from_host(name: str) -> Any:
    return property(lambda self: getattr(self._held[0], name))


class Unpickled(Array):
    """An `Array` that is not on a server yet. Its shape, dtype and values need no session."""

    __slots__ = ()
    _placed = _quick = False

    _id, _spec, _named = _slot("_id"), _slot("_spec"), _slot("_named")
    shape, dtype, ndim, size = map(_from_host, ("shape", "dtype", "ndim", "size"))

    def __init__(self, values: NDArray[Any] | np.generic, device: str) -> None:
        """`values` is one of NumPy's scalars for one of ours."""
        self._held, self._base = (values, device), None

    def _place(self, session: Session | None) -> Array:
        with _placing:
            if type(self) is not Unpickled:
                return self
            values, name = self._held
            session = session or default_session()
            device = session._devices.get(name, session._default_device)
            with recording.using(None):  # it outlives a trace that is the first to use it
                twin = upload(Handle, np.asarray(values), values.dtype, device)
            if isinstance(values, np.ndarray):
                as_array(twin)
            self._adopt(twin)
            self.__class__ = Array  # type: ignore[assignment]
            # Another thread may be about to ask for the shape, so keep that but not the memory.
            self._held = np.broadcast_to(np.zeros((), values.dtype), values.shape), name
            return self

    def numpy(self) -> NDArray[Any]:
        with _placing:
            return np.array(self._held[0]) if type(self) is Unpickled else Array.numpy(self)

    def _export(self, cause: str) -> NDArray[Any]:
        return self.numpy()

    def _gather(self, index: Any) -> NDArray[Any]:
        return np.asarray(self._held[0][index])

    def __repr__(self) -> str:
        return printing.as_repr(self, self._held[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Unpickled, (self._held[0].copy(), self._held[1])

    def __copy__(self) -> Array:
        return Unpickled(self._held[0].copy(), self._held[1])
