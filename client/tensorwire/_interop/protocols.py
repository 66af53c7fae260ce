"""The special methods by which other libraries reach an array."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._core.iteration import note_of
from tensorwire._core.scalars import is_scalar
from tensorwire._interop import dlpack
from tensorwire._interop.array_function import array_function
from tensorwire._interop.array_ufunc import array_ufunc
from tensorwire._interop.pickling import Unpickled
from tensorwire._interop.xarray import hidden_from_xarrays_indexing
from tensorwire._session.extension import extends
from tensorwire_api import errors

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


@extends(Array)
class Protocols:
    """The part of `Array` that NumPy, the array API, Matplotlib, Dask, pickle and DLPack use."""

    __array_ufunc__: Any = array_ufunc
    __array_function__: Any = array_function

    @hidden_from_xarrays_indexing
    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if api_version is not None:
            require_choice("__array_namespace__", api_version, _API_VERSIONS)
        return sys.modules["tensorwire"]

    def __array__(
        self: Any, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise errors.InvalidValueError("a download always copies, so copy=False cannot be met")
        return np.asarray(self._export("conversion to a NumPy array"), dtype)

    def to_numpy(self: Any) -> NDArray[Any]:
        """An implicit download. Matplotlib looks for this, and else reads element by element."""
        return self._export("to_numpy")  # type: ignore[no-any-return]

    def __dask_tokenize__(self: Any) -> tuple[str, int]:
        return note_of(self).token, self._id

    def __reduce__(self: Any) -> tuple[Any, ...]:
        values = self.numpy()
        return Unpickled, (values[()] if is_scalar(self) else values, self.device.name)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    def __dlpack__(
        self: Any,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.to_dlpack(self, stream, max_version, dl_device, copy)
