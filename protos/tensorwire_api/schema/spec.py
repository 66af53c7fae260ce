"""What a declaration sees of a tensor, and what it can say about a result. Never any data.

A declaration returns, for each result, one of:

- `Tensor(shape, dtype)`: new, C-contiguous memory that a kernel fills;
- `x.view(...)`: another layout of an argument's storage, for which no kernel runs;
- `x.written(...)`: an argument that the kernel writes into;
- `Unsized(ndim, dtype)`: new memory whose shape depends on the data, so the call waits.

Strides and offsets are in bytes. Sizes are Python integers, so they cannot overflow.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Self, TypeAlias

from tensorwire_api import dtypes, limits
from tensorwire_api.dtypes import DType, Number

Ints: TypeAlias = tuple[int, ...]


def extent(shape: Ints) -> int:
    """How many steps a loop over `shape` can take: the size, with a length of 0 counted as 1."""
    return math.prod(shape) or math.prod(length or 1 for length in shape)


def c_strides(shape: Ints, itemsize: int) -> Ints:
    """The strides of a C-contiguous array."""
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= length or 1
    return tuple(reversed(strides))


class Tensor:
    """A shape, a dtype and a layout. Compared by identity; `Interner` makes equal ones one."""

    __slots__ = (
        *("shape", "dtype", "size", "nbytes", "strides", "contiguous", "readonly"),
        *("device", "slot", "work", "scratch"),
    )

    def __init__(
        self, shape: Ints, dtype: DType, strides: Ints | None = None, *, readonly: bool = False
    ) -> None:
        limits.DIMENSIONS.check(len(shape))
        limits.TENSOR_BYTES.check(extent(shape) * dtype.itemsize)
        self.shape, self.dtype, self.readonly = shape, dtype, readonly
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self.strides = packed = c_strides(shape, dtype.itemsize)
        if strides is not None and self.size:
            # A stride that is never stepped along is given one value, so that layouts compare.
            self.strides = tuple(
                given if length > 1 else plain
                for length, given, plain in zip(shape, strides, packed, strict=True)
            )
        self.contiguous = self.strides == packed
        #: Each end's own object for the device. Declarations leave it alone.
        self.device: Any = None
        #: An argument's place among the operands of its call.
        self.slot: int | None = None
        self.work = self.scratch = 0

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def promotable(self) -> dtypes.Promotable:
        """What this operand brings to type promotion."""
        return self.dtype

    def view(self, shape: Ints, strides: Ints, offset: int = 0, *, readonly: bool = False) -> View:
        """A result that shares this argument's storage, `offset` bytes from its first element."""
        return View(self, shape, self.dtype, strides, offset, readonly or self.readonly)

    def alias(self) -> View:
        """A view of exactly this argument."""
        return self.view(self.shape, self.strides)

    def written(self, region: Ints | None = None, *, fills: bool = True) -> Write:
        """Say that the kernel writes a region of this argument, by default all of it.

        `fills` is false if the region may name an element twice, or fewer than its size.
        """
        return Write(self, self.shape if region is None else region, fills)

    def costs(self, *, work: int = 0, scratch: int = 0) -> Self:
        """Declare element steps beyond one pass over the operands, and bytes of working memory."""
        self.work, self.scratch = work, scratch
        return self

    def in_slot(self, slot: int) -> Tensor:
        """A copy that stands for one operand of a call."""
        operand = Tensor.__new__(Tensor)
        operand.shape, operand.dtype, operand.readonly = self.shape, self.dtype, self.readonly
        operand.size, operand.nbytes, operand.device = self.size, self.nbytes, self.device
        operand.strides, operand.contiguous, operand.slot = self.strides, self.contiguous, slot
        operand.work = operand.scratch = 0
        return operand

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape}, {self.dtype})"


class Scalar(Tensor):
    """A Python number in a tensor's place. It is 0-d, and promotes weakly, as in NumPy 2.

    Inference is cached across values, so a declaration may depend on `value` only through
    its type and, for an int, `int_class`.
    """

    __slots__ = ("value",)

    def __init__(self, value: Number, slot: int | None = None) -> None:
        super().__init__((), dtypes.DEFAULTS[type(value)])
        self.value, self.slot = value, slot

    @property
    def promotable(self) -> dtypes.Promotable:
        """The Python type, apart from bool, which is the weakest dtype anyway."""
        return self.dtype if isinstance(self.value, bool) else type(self.value)


def int_class(value: int) -> int:
    """The same number for all ints that fit the same dtypes and have the same sign."""
    return value.bit_length() if value >= 0 else ~(~value).bit_length()


class View(Tensor):
    """A result that shares the storage of `base`."""

    __slots__ = ("base", "offset")

    def __init__(
        self, base: Tensor, shape: Ints, dtype: DType, strides: Ints, offset: int, readonly: bool
    ) -> None:
        super().__init__(shape, dtype, strides, readonly=readonly)
        if isinstance(base, View):
            offset += base.offset
            base = base.base
        self.base: Tensor = base
        self.offset: int = offset if self.size else 0


class Write(Tensor):
    """A region of the argument `target` that the kernel writes."""

    __slots__ = ("fills", "target")

    def __init__(self, target: Tensor, region: Ints, fills: bool) -> None:
        super().__init__(region, target.dtype)
        self.target, self.fills = target, fills


class Unsized(Tensor):
    """A result whose shape only the data can tell.

    Either the server registers a function that measures it, or `at_most` bounds its size.
    A measured result is charged for `copies` of itself while the kernel runs.
    """

    __slots__ = ("at_most", "copies")

    def __init__(self, ndim: int, dtype: DType, *, at_most: int = 0, copies: int = 1) -> None:
        super().__init__((0,) * ndim, dtype)
        self.at_most, self.copies = at_most, copies


class Interner:
    """Gives equal specs on one device one identity, which makes them cheap cache keys.

    The table is bounded. Forgetting a spec costs a cache miss, and is never wrong.
    """

    _CAPACITY = 8192

    def __init__(self) -> None:
        self._known: dict[Hashable, Tensor] = {}

    def __call__(self, spec: Tensor, device: Hashable) -> Tensor:
        """The one plain `Tensor` with the layout of `spec` on `device`."""
        key = spec.shape, spec.dtype, spec.strides, spec.readonly, device
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= self._CAPACITY:
                self._known = {}
            known = spec.in_slot(0)
            known.slot, known.device = None, device
            self._known[key] = known
        return known
