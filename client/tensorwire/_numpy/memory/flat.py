"""`Array.flat`: the elements of any array as one axis, to read and to write."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorwire._core import iteration
from tensorwire._core.array import Array
from tensorwire._core.conversion import asarray
from tensorwire._numpy.normalize import as_integer
from tensorwire._numpy.operands import as_indices, flat_index, unraveled
from tensorwire._ops import main as ops
from tensorwire._session.session import Session
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.index import out_of_range
from tensorwire_api.schema.spec import Tensor

__all__ = ["flatiter"]


def cycled(values: Array, count: int) -> Array:
    """The first `count` of the flattened values, which start again if they run out."""
    values = ops.reshape(values, -1)
    return (values if values.size >= count else ops.tile(values, -(-count // values.size)))[:count]


def put_flat(x: Array, positions: Array, values: Any) -> None:
    """Write the values, over and over, to these positions of the flattened `x`."""
    if not isinstance(values, int | float | complex):
        values = asarray(values, x.dtype, device=x.device)
        if not values.size:
            return
        values = ops.reshape(cycled(values, positions.size), positions.shape)
    target, index = flat_index(x, positions)
    target[index] = values


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def method(self: flatiter, other: Any) -> Any:
        getattr(self.base[...], name)(
            other if not hasattr(other, "__len__") else self._shaped(other)
        )
        return self

    return method


class flatiter(Array):
    """An iterator over an array in C order, which is also a vector with an array's methods.

    Indexing it gives copies, and assigning to it writes to the array, however that is laid out.
    """

    __slots__ = ("_array", "_elements", "index")
    _quick = False

    def __init__(self, array: Array) -> None:
        self._array, self._base, self._named = array, array, array._name_cell()
        self._spec = array.device.session._intern(Tensor((array.size,), array.dtype), array.device)
        self._elements: Any = None
        self.index = 0
        """The position of the next element."""

    def _place(self, session: Session | None) -> Array:
        vector = ops.reshape(self._array, -1)
        # A write into a copy would be lost, so it must fail.
        return vector if vector._base is not None else ops.broadcast_to(vector, vector.shape)

    @property
    def _id(self) -> int:  # type: ignore[override]
        self._held = self._place(None)
        return self._held._id  # type: ignore[no-any-return]

    @property
    def base(self) -> Array:
        """The array."""
        return self._array

    @property
    def coords(self) -> tuple[int, ...]:
        """The index in the array of the next element."""
        return unraveled(self.index, self._array.shape)  # type: ignore[arg-type, return-value]

    def __iter__(self) -> flatiter:
        if self.index == self.size:  # like an array, it can be gone through again
            self._elements, self.index = None, 0
        return self

    def __next__(self) -> Array:
        x = self._array
        if self._elements is None and x._spec.contiguous:
            self._elements = iteration.elements(ops.reshape(x, -1))
        elif self._elements is None:
            self._elements = map(self.__getitem__, range(x.size))
        element: Array = next(self._elements)
        self.index += 1
        return element

    def _located(self, index: Any) -> tuple[int, ...] | Array:
        """The coordinates of one element, or else an array of flat positions."""
        x = self._array
        if isinstance(index, tuple):
            if len(index) > 1:
                raise errors.IndexOutOfRangeError(
                    "flat takes one index, not {count}", count=len(index)
                )
            index = index[0] if index else ...
        if isinstance(index, slice) or index is Ellipsis:
            span = range(x.size)[slice(None) if index is Ellipsis else index]
            return ops.arange(span.start, span.stop, span.step, device=x.device)
        if hasattr(index, "__index__") and not hasattr(index, "__len__"):
            if not -x.size <= (index := as_integer(index)) < x.size:
                raise out_of_range(index, 0, x.size)
            return unraveled(index % x.size, x.shape)[: x.ndim]  # type: ignore[return-value]
        positions = asarray(index, device=x.device)
        if positions.dtype == dtypes.bool_:
            return ops.arange(x.size, device=x.device)[positions]
        if positions.size and positions.dtype not in dtypes.INTEGER:
            raise errors.IndexOutOfRangeError("an index cannot be {dtype}", dtype=positions.dtype)
        return as_indices(positions)

    def __getitem__(self, index: Any) -> Array:
        if isinstance(index, slice) and self._array._spec.contiguous:
            return ops.copy(ops.reshape(self._array, -1)[index])
        if index is None or (isinstance(index, tuple) and len(index) > 1):  # as for any vector
            return ops.copy(self._place(None)[index])
        if isinstance(found := self._located(index), tuple):
            return self._array[found]
        source, index = flat_index(self._array, found)
        return source[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        is_number = isinstance(value, int | float | complex)
        if is_number and isinstance(index, slice) and self._array._spec.contiguous:
            ops.reshape(self._array, -1)[index] = value
        elif isinstance(found := self._located(index), tuple):
            self._array[found] = value
        else:
            put_flat(self._array, found, value)

    def _shaped(self, other: Any) -> Array:
        """An operand of the vector, as one of the array."""
        x = self._array
        return ops.reshape(ops.broadcast_to(asarray(other, device=x.device), x.size), x.shape)


for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    setattr(flatiter, f"__i{_name}__", _in_place(f"__i{_name}__"))
