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
from typing import Any, Self, TypeAlias

from tensorwire_api import dtypes, limits
from tensorwire_api.dtypes import DType, Number

Ints: TypeAlias = tuple[int, ...]

_MOST_AXES, _MOST_BYTES = limits.DIMENSIONS.value, limits.TENSOR_BYTES.value


def extent(shape: Ints) -> int:
    """How many steps a loop over `shape` can take: the size, with a length of 0 counted as 1."""
    return math.prod(shape) or math.prod(length or 1 for length in shape)


def c_strides(shape: Ints, itemsize: int) -> Ints:
    """The strides of a C-contiguous array."""
    strides: Ints = ()
    for length in shape[::-1]:
        strides = (itemsize, *strides)
        itemsize *= length or 1
    return strides


class Tensor:
    """A shape, a dtype and a layout. Compared by identity; `Interner` makes equal ones one."""

    __slots__ = (
        *("shape", "dtype", "size", "nbytes", "strides", "contiguous", "readonly"),
        *("device", "kind", "slot", "work", "scratch"),
    )

    def __init__(
        self, shape: Ints, dtype: DType, strides: Ints | None = None, *, readonly: bool = False
    ) -> None:
        self.shape, self.dtype, self.readonly = shape, dtype, readonly
        self.size = size = math.prod(shape) if len(shape) <= _MOST_AXES else 0
        self.nbytes = size * dtype.itemsize
        if not 0 < self.nbytes <= _MOST_BYTES:  # a loop over slices makes a spec at each step
            limits.DIMENSIONS.check(len(shape))
            limits.TENSOR_BYTES.check(extent(shape) * dtype.itemsize)
        self.strides = packed = c_strides(shape, dtype.itemsize)
        if strides is not None and size:
            if 1 in shape:  # a stride that is never stepped along gets one value, to compare equal
                triples = zip(shape, strides, packed, strict=True)
                strides = tuple([given if n > 1 else plain for n, given, plain in triples])
            self.strides = strides
        self.contiguous = self.strides == packed
        #: Each end's own object for the device. Declarations leave it alone.
        self.device: Any = None
        #: The `Kind` of an interned spec.
        self.kind: Any = None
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

    def in_slot(self, slot: int | None) -> Tensor:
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


#: For each count of bits, the least that some integer dtype has for a value's magnitude.
_WIDTHS = [min(n for n in (7, 8, 15, 16, 31, 32, 63, 64) if n >= bits) for bits in range(65)]


def int_class(value: int) -> int:
    """The same number for all ints that fit the same dtypes and have the same sign."""
    bits = (value if value >= 0 else ~value).bit_length()
    width = _WIDTHS[bits] if bits <= 64 else bits
    return width if value >= 0 else ~width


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
