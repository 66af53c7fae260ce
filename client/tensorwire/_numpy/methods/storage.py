"""The methods and attributes that concern an array's memory: copies, casts, views and bytes."""

from __future__ import annotations

import math
import os
import pickle
import stat
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import errors_of, require_cast
from tensorwire._core.conversion import asarray
from tensorwire._core.scalars import is_scalar, is_shared, like
from tensorwire._numpy.creation import basic, conversion
from tensorwire._numpy.memory.flags import Flags, set_writeable
from tensorwire._numpy.memory.flat import flatiter
from tensorwire._numpy.normalize import Shape, called
from tensorwire._numpy.operands import as_scalar, holds, laid_out
from tensorwire._ops import main as ops
from tensorwire._session.extension import extends
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import creation, layouts
from tensorwire_api.schema.checks import require_at_least


@called("resize", "`Array.resize`.")
def _resize(x: Any, shape: Shape, refcheck: bool) -> None:
    if not x.flags.forc:
        raise errors.InvalidValueError("needs an array that is contiguous")
    size, fortran = math.prod(shape), x.flags.fnc
    if size != x.size and (x._base is not None or (refcheck and is_shared(x))):
        raise errors.InvalidValueError("the array shares its memory; use the function resize")
    flat = ops.reshape(x.T if fortran else x, -1)
    if size != x.size:
        flat = ops.pad(flat[:size], (0, max(size - x.size, 0)))
    resized = ops.reshape(flat, shape[::-1]).T if fortran else ops.reshape(flat, shape)
    del flat
    x._trade(resized)
    x._named, resized._base = resized._named, None


@extends(Array)
class StorageMethods:
    """A part of `Array`."""

    def _construct(self: Any, shape: Any, dtype: Any, buffer: Any, *layout: Any) -> None:
        """`Array(shape, ...)`, as a program calls it."""
        offset, strides, order = layout
        if type(self) is not Array:
            raise errors.SignatureError("Array cannot be subclassed; keep one in an attribute")
        if buffer is None and strides is None:
            made = basic.empty(shape, dtype, order)
        elif isinstance(buffer, Array):
            require_at_least(0, offset=offset)
            elements = buffer.reshape(-1, copy=False).view(dtypes.uint8)[offset:]
            size = dtypes.as_dtype(dtype).itemsize
            elements = elements[: len(elements) // size * size].view(dtypes.as_dtype(dtype))
            strides = strides or basic.empty(shape, dtype, order).strides
            made = elements._run(layouts.as_strided, shape, strides)
        else:
            made = asarray(np.ndarray(shape, dtype, buffer, offset, strides, order))
        object.__setattr__(self, "__class__", type(made))  # another, while a function is traced
        self._adopt(made)

    @property
    def flags(self: Any) -> Flags:
        """How the array is laid out, and whether it may be written."""
        return Flags(self)

    def setflags(self: Any, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Make the array read-only, or writable again."""
        if write is not None:
            with errors_of("setflags"):
                set_writeable(self, bool(write))

    @property
    def base(self: Any) -> Array | None:
        """For a view, the array that owns the memory; otherwise None."""
        return self._base  # type: ignore[no-any-return]

    @property
    def flat(self: Any) -> flatiter:
        """The elements as one axis, to read, to write and to iterate over."""
        return flatiter(self._place(None))

    @flat.setter
    def flat(self: Any, value: Any) -> None:
        if not (isinstance(value, flatiter) and value.base is self):  # as after `x.flat += 1`
            flatiter(self)[:] = value

    def astype(
        self: Any,
        dtype: Any,
        order: str = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """A copy as `dtype`; with `copy=False`, this array itself if nothing needs to change.

        `casting` is NumPy's rule for which casts to allow.
        """
        if casting == "same_value":
            result: Array = self.astype(dtype, order, copy=copy)
            if not holds((result == self) | ((result != result) & (self != self))):
                raise errors.InvalidValueError("{op}: the cast would change a value", op="astype")
            return result
        if casting != "unsafe":
            require_cast("astype", self.dtype, dtypes.as_dtype(dtype), casting)
        if not copy and dtypes.as_dtype(dtype) == self.dtype:
            return self if order == "K" else conversion.asarray(self, order=order)
        return laid_out(like(self, self._run(creation.astype, dtype)), order)

    def copy(self: Any, order: Any = "C") -> Array:
        """An independent copy on the server. It is C-contiguous unless `order` is "F"."""
        return self.__copy__() if order == "C" or not self.ndim else conversion.copy(self, order)

    def fill(self: Any, value: Any) -> None:
        """Set every element to `value`."""
        self[...] = value

    def resize(self: Any, *new_shape: Any, refcheck: bool = True) -> None:
        """Give the array another shape, in place. Elements are dropped, or zeros added."""
        if new_shape:
            _resize(self, new_shape[0] if len(new_shape) == 1 else new_shape, refcheck)

    def view(self: Any, dtype: Any = None, type: Any = None) -> Array:
        """Another array over the same bytes, as `dtype` if that is given."""
        if dtype in (Array, np.ndarray):
            dtype = None
        if type not in (None, Array, np.ndarray):
            raise errors.SignatureError("view: Array has no subclasses")
        was_scalar = is_scalar(self)
        same = dtype is None or dtypes.as_dtype(dtype) == self.dtype
        view: Array = self[...] if same else self._run(layouts.view, dtype)
        return as_scalar(view) if was_scalar else view

    def getfield(self: Any, dtype: Any, offset: int = 0) -> Array:
        """A view of the part of each element that starts `offset` bytes in, as `dtype`."""
        size = dtypes.as_dtype(dtype).itemsize
        if not 0 <= offset <= self.itemsize - size:
            raise errors.InvalidValueError(
                "{op}: the field is not inside an element", op="getfield"
            )
        part = self[..., None].view(dtypes.uint8)[..., offset : offset + size]
        return part.view(dtype)[..., 0]  # type: ignore[no-any-return]

    def setfield(self: Any, val: Any, /, dtype: Any, offset: int = 0) -> None:
        """Assign to `getfield(dtype, offset)`."""
        self.getfield(dtype, offset)[...] = val

    def byteswap(self: Any, inplace: bool = False) -> Array:
        """The elements with the bytes of each number in the opposite order."""
        result: Array = self if inplace else self.__copy__()
        if self.itemsize > 1:
            parts = result[..., None].view(dtypes.real_part(self.dtype))
            each = parts[..., None].view(dtypes.uint8)
            each[...] = each[..., ::-1]
        return result

    def tofile(self: Any, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Write the values to a file of this machine, as raw bytes or as text. This waits."""
        host = self.numpy()
        with (
            open(fid, "wb")
            if isinstance(fid, str | bytes | os.PathLike)
            else nullcontext(fid) as file
        ):
            host.tofile(file, sep, format)
            # NumPy ignores a failure of its last flush, and still counts those bytes as written.
            if (
                stat.S_ISREG((facts := os.fstat(file.fileno())).st_mode)
                and facts.st_size < file.tell()
            ):
                raise OSError(
                    f"{file.tell()} bytes were written, and the disk took {facts.st_size}"
                )

    def dumps(self: Any) -> bytes:
        """A pickle of the array. This waits."""
        return pickle.dumps(self)

    def dump(self: Any, file: Any) -> None:
        """Write `dumps()` to a path or an open file."""
        write = Path(file).write_bytes if isinstance(file, str | os.PathLike) else file.write
        write(self.dumps())
