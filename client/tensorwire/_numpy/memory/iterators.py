"""Stepping through arrays in Python. Each element is an op, and reading one may be a round trip."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast, require_choice
from tensorwire._core.conversion import asarray, together
from tensorwire._numpy.memory.flat import flatiter
from tensorwire._numpy.operands import cast, common_dtype, unraveled
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.schema import checks

__all__ = ["broadcast", "ndenumerate", "nditer"]

_FLAGS = (
    *("buffered", "c_index", "common_dtype", "copy_if_overlap", "delay_bufalloc", "external_loop"),
    *("f_index", "grow_inner", "multi_index", "reduce_ok", "refs_ok", "zerosize_ok"),
)


class ndenumerate:
    """An iterator over pairs of an index and the element there."""

    def __init__(self, arr: Any) -> None:
        x = asarray(arr)
        self._pairs = zip(np.ndindex(x.shape), flatiter(x), strict=True)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[tuple[int, ...], Array]:
        return next(self._pairs)


class broadcast:
    """The shape that some arrays broadcast to, and an iterator over tuples of their elements."""

    def __init__(self, *arrays: Any) -> None:
        self._arrays = together(*arrays)
        self.shape = checks.broadcast(*(x.shape for x in self._arrays))
        self.nd = self.ndim = len(self.shape)
        self.size, self.numiter = math.prod(self.shape), len(arrays)
        self.reset()

    def reset(self) -> None:
        """Go back to the first element."""
        self.iters = tuple(flatiter(ops.broadcast_to(x, self.shape)) for x in self._arrays)

    @property
    def index(self) -> int:
        """The position of the next tuple."""
        return self.iters[0].index if self.iters else 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Array, ...]:
        if self.index >= self.size * bool(self.iters):
            raise StopIteration
        return tuple(map(next, self.iters))


def _for_each(count: int, setting: Any, nested: bool = False) -> list[Any]:
    """A setting that is given once, or once for each operand."""
    several = isinstance(setting, list | tuple) and not (nested and isinstance(setting[0], str))
    settings = [*setting] if several else [setting] * count
    if len(settings) != count:
        raise errors.InvalidValueError("{op}: needs a setting for each operand", op="nditer")
    return settings


def _with_axes(x: Array, axes: Sequence[int | None] | None) -> Array:
    """A view with those axes of `x`, where -1 and None are new ones. Others are held at 0."""
    if axes is None:
        return x
    kept = [axis for axis in axes if axis not in (-1, None)]
    x = ops.moveaxis(x, kept, range(len(kept)))
    fresh = (None if axis in (-1, None) else slice(None) for axis in axes)
    return x[(*fresh, ..., *[0] * (x.ndim - len(kept)))]


class nditer:
    """An iterator over 0-d views of several arrays at once; with "external_loop", over rows.

    Writes go straight to the operands, so there is no buffer to flush.
    """

    def __init__(
        self,
        op: Any,
        flags: Sequence[str] | None = None,
        op_flags: Any = None,
        op_dtypes: Any = None,
        order: str = "K",
        casting: str = "safe",
        op_axes: Any = None,
        itershape: Sequence[int] | None = None,
        buffersize: int = 0,
    ) -> None:
        given = [*op] if isinstance(op, list | tuple) else [op]
        self.nop, self._flags = len(given), {*(flags or ())}
        for flag in self._flags:
            require_choice("nditer", flag, _FLAGS)
        require_choice("nditer", order, ("C", "F", "A", "K"))
        present = iter(together(*(x for x in given if x is not None)))
        arrays = [None if x is None else next(present) for x in given]
        inputs = [x for x in arrays if x is not None]
        axes = _for_each(self.nop, op_axes)
        pairs = [*zip(arrays, axes, strict=True)]
        lengths = [max(n, 1) for n in itershape or ()]
        shapes = (_with_axes(x, each).shape for x, each in pairs if x is not None)
        self.shape = checks.broadcast((*lengths,), *shapes)
        self.ndim, self.itersize = len(self.shape), math.prod(self.shape)
        common = common_dtype(*inputs)
        modes = _for_each(self.nop, op_flags or None, nested=True)
        asked = _for_each(self.nop, common if "common_dtype" in self._flags else op_dtypes)
        operands, self._views = [], []
        for (x, own), mode, name in zip(pairs, modes, asked, strict=True):
            written = bool({"readwrite", "writeonly"} & {*(mode or ())}) or x is None
            dtype = None if name is None else dtypes.as_dtype(name)
            if x is None:
                order_of = enumerate(own or range(self.ndim))
                kept = sorted((axis, n) for n, axis in order_of if axis not in (-1, None))
                shape = [self.shape[n] for _, n in kept]
                x = ops.zeros(shape, dtype=dtype or common, device=inputs[0].device)
            elif dtype is not None and not written:
                require_cast("nditer", x.dtype, dtype, casting)
                x = cast(x, dtype)
            operands.append(x)
            self._views.append(self._aligned(_with_axes(x, own), written))
        self.operands, self.dtypes = tuple(operands), tuple(x.dtype for x in operands)
        self._choose_order(order, _with_axes(*next(x for x in pairs if x[0] is not None)))  # type: ignore[arg-type]
        self.reset()

    def _aligned(self, x: Array, written: bool) -> Array:
        if not written:
            return ops.broadcast_to(x, self.shape)
        if x.size != self.itersize and "reduce_ok" not in self._flags:
            raise errors.InvalidValueError(
                '{op}: writing to an operand that is broadcast needs "reduce_ok"', op="nditer"
            )
        return x[(*[None] * (self.ndim - x.ndim), ...)]

    def _choose_order(self, order: str, first: Array) -> None:
        """Set the axes from the slowest to the fastest, and those that go backwards."""
        self._axes, self._reversed = [*range(self.ndim)], set[int]()
        if order == "F" or (order == "A" and all(x.flags.fnc for x in self.operands)):
            self._axes.reverse()
        elif order == "K" and first.shape == self.shape and all(first.strides):
            self._axes.sort(key=lambda axis: -abs(first.strides[axis]))
            if self.nop == 1:
                self._reversed = {axis for axis in self._axes if first.strides[axis] < 0}
        whole = all(x.shape == self.shape for x in self._views)
        self._row = self._axes.pop() if self._axes and "external_loop" in self._flags else None
        if self._row is not None and whole and not self._reversed:
            arranged = [ops.permute_dims(x, [*self._axes, self._row]) for x in self._views]
            only_read = "buffered" in self._flags and all(x._spec.readonly for x in arranged)
            if only_read or all(x._spec.contiguous for x in arranged):  # then all is one row
                self._views, self._axes, self._row = [ops.reshape(x, -1) for x in arranged], [], 0
        self._lengths = [self.shape[axis] for axis in self._axes]
        self._steps = math.prod(self._lengths) if self.itersize else 0

    def reset(self) -> None:
        """Go back to the first element."""
        self.iterindex, self._started = 0, False

    @property
    def finished(self) -> bool:
        """Whether it has gone past the last element."""
        return self.iterindex >= self._steps

    def iternext(self) -> bool:
        """Step on, and say whether there is an element there."""
        self.iterindex += 1
        return not self.finished

    @property
    def multi_index(self) -> tuple[int, ...]:
        """The index of the current element."""
        index = [0] * self.ndim
        places: Any = unraveled(self.iterindex, self._lengths)  # type: ignore[arg-type]
        for axis, place in zip(self._axes, places, strict=False):
            index[axis] = self.shape[axis] - 1 - place if axis in self._reversed else place
        return tuple(index)

    @property
    def index(self) -> int:
        """The flat position of the current element: in C order, or with "f_index" in Fortran's."""
        order: Any = "F" if "f_index" in self._flags else "C"
        return int(np.ravel_multi_index(self.multi_index, self.shape, order=order))

    def __getitem__(self, number: int | slice) -> Any:
        if isinstance(number, slice):
            return tuple(map(self.__getitem__, range(self.nop)[number]))
        if self.finished:
            raise errors.InvalidValueError("{op}: is past its end", op="nditer")
        x = self._views[number]
        places = enumerate(zip(self.multi_index, x.shape, strict=False))
        return x[(*(slice(None) if n == self._row else i % size for n, (i, size) in places), ...)]

    def __setitem__(self, number: int, value: Any) -> None:
        self[number][...] = value

    def __len__(self) -> int:
        return self.nop

    @property
    def value(self) -> Any:
        """The current element of the one operand, or a tuple of those of all."""
        return self[0] if self.nop == 1 else self[:]

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        self.iterindex, self._started = self.iterindex + self._started, True
        if self.finished:
            raise StopIteration
        return self.value

    def close(self) -> None:
        """Nothing is left to write."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass
