"""The array: a tensor on the server, with NumPy's operators and indexing.

Higher layers add the rest of the class, as `_session/extension.py` explains: ndarray's methods are
in `_numpy/methods`, and other libraries' protocols in `_interop/protocols.py`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from types import GenericAlias, MethodType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike as HostArrayLike
from numpy.typing import NDArray

from tensorwire._core import iteration, positions, printing, scalars, shortcuts
from tensorwire._core.arguments import SEQUENCES
from tensorwire._core.dispatch import call
from tensorwire._core.downloads import admit, into
from tensorwire._core.handle import Handle
from tensorwire._session.device import Device
from tensorwire._session.exits import after_named_write
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import (
    creation,
    elementwise,
    indexing,
    linalg,
    manipulation,
    memory,
    reductions,
)
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Tensor

if TYPE_CHECKING:
    from tensorwire._interop.protocols import Protocols
    from tensorwire._numpy.methods.whole import Methods

    class _Extensions(Methods, Protocols): ...
else:
    _Extensions = object

ArrayLike: TypeAlias = "Array | HostArrayLike"
Axes: TypeAlias = int | Sequence[int] | None
_Operator: TypeAlias = Callable[["Array", Any], "Array"]

_OPERANDS = (Handle, bool, int, float, complex, np.ndarray, np.generic, *SEQUENCES)


def _has_its_own_say(other: Any) -> bool:
    """Whether `other` is of a foreign class, such as a labelled array, that gets to try first."""
    return not isinstance(other, _OPERANDS) and type(other).__module__ != "builtins"


def _repeats(op: Op, x: Array, other: Any) -> bool:
    """Whether this is a sequence times an integer scalar, which Python repeats by `__index__`."""
    is_sequence = isinstance(other, list | tuple | str | bytes)
    return is_sequence and op is elementwise.multiply and positions.is_position(x)


def _forward(op: Op) -> _Operator:
    def method(self: Array, other: Any) -> Any:
        if type(other) is not Array and (_has_its_own_say(other) or _repeats(op, self, other)):
            return NotImplemented
        return call(Array, op, (self, other))

    return shortcuts.binary(op, method)


def _reflected(op: Op) -> _Operator:
    def method(self: Array, other: Any) -> Any:
        return NotImplemented if _repeats(op, self, other) else call(Array, op, (other, self))

    return shortcuts.binary(op, method, reflected=True)


def _in_place(op: Op, anew: _Operator) -> _Operator:
    def method(self: Array, other: Any) -> Any:
        if scalars.is_scalar(self):
            return anew(self, other)
        try:
            return call(Array, op, (self, other), {"out": self})
        except (errors.DTypeError, errors.ShapeError):
            if self.shape:
                raise
        # A 0-d array that cannot hold the result, as in `count /= 2`, gives way to a new one.
        return call(Array, op, (self, other))

    return shortcuts.in_place(op, method)


def _equality(op: Op) -> Any:
    def method(self: Array, other: Any) -> Any:
        if other is None:
            unequal = op is elementwise.not_equal
            return call(Array, creation.full_like, (self, unequal), {"dtype": dtypes.bool_})
        return call(Array, op, (self, other)) if isinstance(other, _OPERANDS) else NotImplemented

    return shortcuts.binary(op, method)


def _unary(op: Op) -> Callable[[Array], Array]:
    def method(self: Array) -> Any:
        return call(Array, op, (self,))

    return method


def _three(op: Op) -> tuple[_Operator, _Operator, _Operator]:
    forward = _forward(op)
    return forward, _reflected(op), _in_place(op, forward)


class Array(Handle, _Extensions):
    """A tensor on a server. Ops on it are queued; only reading a value waits.

    Make one with `asarray`, `zeros` and the like. The class itself takes the arguments of
    `numpy.ndarray`, and gives zeros, or what `buffer` holds: a view if that is an array.
    """

    # For `setflags`, `Unpickled` and `Traced`. An array can change class only if the slots agree.
    __slots__ = ("_buffer", "_held", "_number", "_region")
    __array_priority__ = 100  # so that NumPy's operators defer to ours
    __class_getitem__: Any = classmethod(GenericAlias)  # for annotations like `ndarray[Any, Any]`
    _held: Any

    def __init__(
        self,
        shape: Any,
        dtype: Any = None,
        buffer: Any = None,
        offset: int = 0,
        strides: Any = None,
        order: Any = None,
    ) -> None:
        if type(dtype) is Tensor:  # the SDK's own call, with the id and the spec of a `Handle`
            self._named = self._base = None
            self._spec = dtype
            self._id = shape
            self.__del__ = MethodType(dtype.device.session._queue.free_later, -shape)
        else:
            self._construct(shape, dtype, buffer, offset, strides, order)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._spec.shape

    @shape.setter
    def shape(self, shape: int | Sequence[int]) -> None:
        try:
            view = self._run(manipulation.reshape, shape, copy=False)
        except errors.InvalidValueError as error:
            raise AttributeError(f"{error}; call reshape, which may copy") from None
        self._trade(view)
        scalars.as_array(self)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._spec.dtype

    @property
    def device(self) -> Device:
        """Where ops on this array run."""
        device: Device = self._spec.device
        return device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._spec.size

    @property
    def T(self) -> Array:  # noqa: N802
        """A view with the axes in reverse order."""
        return self._view(manipulation.permute_dims, tuple(range(self.ndim))[::-1])

    @property
    def mT(self) -> Array:  # noqa: N802
        """A view with the last two axes swapped."""
        return self._run(manipulation.matrix_transpose)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, which is what a download moves."""
        return self.size * self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis, on the server."""
        return self._spec.strides

    @property
    def real(self) -> Array:
        """A view of the real part."""
        return self._view(elementwise.real)

    @real.setter
    def real(self, value: ArrayLike) -> None:
        self._run(elementwise.real)[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary part; zeros if the array is real."""
        return scalars.like(self, self._view(elementwise.imag))

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        if self.dtype not in dtypes.COMPLEX:
            raise errors.DTypeError("imag: {dtype} has no imaginary part to set", dtype=self.dtype)
        self._run(elementwise.imag)[...] = value

    def sync(self, device: Device | str) -> Array:
        """Make the copy on `device` current, and return an array there that shares the storage."""
        synced = self._run(memory.sync, device)
        synced._base = self._base  # it is the same array elsewhere, and no view of this one
        return synced

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Array:
        """An independent copy on `device`."""
        if stream is not None:
            raise errors.InvalidValueError("to_device: a session has one stream; leave stream out")
        return scalars.like(self, self._run(memory.to_device, device))

    def release(self, device: Device | str, *, discard: bool = False) -> None:
        """Drop the storage's copy on `device`. This waits.

        The last current copy is dropped only with `discard`, which leaves it uninitialized.
        """
        iteration.drop_note(self)
        call(Array, memory.release, (self, device), {"discard": discard})

    def clear_error(self) -> None:
        """Remove the mark that a failed write left, so that the earlier values can be read."""
        iteration.drop_note(self)
        call(Array, memory.clear_error, (self,))
        if self._name_cell()[0]:
            after_named_write(self.device.session)

    def numpy(self) -> NDArray[Any]:
        """The values, in a new NumPy array. This waits."""
        return iteration.read(self)

    def tolist(self) -> Any:
        """The values, as nested lists of Python numbers. This waits."""
        return self.numpy().tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """The values, as raw bytes. This waits."""
        return self.numpy().tobytes(order)

    def item(self, *index: Any) -> Any:
        """One element as a Python number: the only one, or that at a flat or full index."""
        if not index:
            return self._element("a number")
        if len(index) == 1 and isinstance(index[0], tuple):
            index = index[0]
        elif len(index) == 1 and self.ndim != 1:
            return self._run(manipulation.reshape, -1)[index].item()
        return self[index].item()

    def _run(self, op: Op, *arguments: Any, **settings: Any) -> Array:
        result: Array = call(Array, op, (self, *arguments), settings)
        return result

    def _view(self, op: Op, *arguments: Any, **settings: Any) -> Array:
        """The result of an op that makes views. Of a scalar, a 0-d one is a value of its own."""
        was_scalar = not self._spec.shape and scalars.is_scalar(self)
        result: Array = call(Array, op, (self, *arguments), settings)
        return result[()] if was_scalar and not result.shape else result

    @shortcuts.selection
    def __getitem__(self, index: Any) -> Array:
        items = index if type(index) is tuple else (index,)
        result: Array = (
            positions.at_positions(Array, indexing.getitem, self, items)
            if positions.selects_view(self.ndim, items)
            else call(Array, indexing.getitem, (self, index))
        )
        return result

    @shortcuts.assignment
    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        call(Array, indexing.setitem, (self, index, value))

    def __len__(self) -> int:
        if not self.shape:
            raise errors.SignatureError("a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        length = len(self)
        return iteration.elements(self) if self.ndim == 1 else map(self.__getitem__, range(length))

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, _OPERANDS):
            return False
        return bool(self._run(elementwise.equal, value)._run(reductions.any_))

    def _gather(self, index: Any) -> NDArray[Any]:
        return self[index].numpy()

    def _export(self, cause: str) -> NDArray[Any]:
        """The values, for a library that has asked for them."""
        admit(self, cause)
        return self.numpy()

    def _element(self, wanted: str) -> Any:
        if self.size != 1:
            raise errors.ShapeError(
                "only an array of one element converts to {type}, and this has shape {shape}",
                type=wanted,
                shape=self.shape,
            )
        if self.dtype in dtypes.COMPLEX and wanted in ("int", "float"):
            raise errors.DTypeError(
                "{dtype} does not convert to {type}", dtype=self.dtype, type=wanted
            )
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self._element("bool"))

    def __int__(self) -> int:
        return int(self._element("int"))

    def __float__(self) -> float:
        return float(self._element("float"))

    def __complex__(self) -> complex:
        return complex(self._element("complex"))

    def __index__(self) -> int:
        if self.ndim or self.dtype not in dtypes.INTEGER:
            raise errors.DTypeError(
                "only a 0-d integer array is an index, and this is {dtype} with shape {shape}",
                dtype=self.dtype,
                shape=self.shape,
            )
        return operator.index(self._element("int"))

    def __hash__(self) -> int:
        if not scalars.is_scalar(self):
            raise errors.SignatureError("unhashable type: an Array that is not a scalar")
        return hash(self.item())

    def __bytes__(self) -> bytes:
        return bytes(self.__index__()) if positions.is_position(self) else self.tobytes()

    def __repr__(self) -> str:
        return printing.as_repr(self, self.device.name)

    def __str__(self) -> str:
        return printing.as_str(self)

    def __format__(self, spec: str) -> str:
        if spec and self.ndim:
            raise errors.SignatureError(
                "only a 0-d array takes a format, and this has shape {shape}", shape=self.shape
            )
        return format(self.item(), spec) if spec else str(self)

    def __copy__(self) -> Array:
        return scalars.like(self, self._run(creation.copy))

    def __deepcopy__(self, memo: object) -> Array:
        return self.__copy__()

    __add__, __radd__, __iadd__ = _three(elementwise.add)
    __sub__, __rsub__, __isub__ = _three(elementwise.subtract)
    __mul__, __rmul__, __imul__ = _three(elementwise.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _three(elementwise.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _three(elementwise.floor_divide)
    __mod__, __rmod__, __imod__ = _three(elementwise.remainder)
    _power, __rpow__, __ipow__ = _three(elementwise.pow_)
    __and__, __rand__, __iand__ = _three(elementwise.bitwise_and)
    __or__, __ror__, __ior__ = _three(elementwise.bitwise_or)
    __xor__, __rxor__, __ixor__ = _three(elementwise.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _three(elementwise.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _three(elementwise.bitwise_right_shift)
    __matmul__, __rmatmul__ = _forward(linalg.matmul), _reflected(linalg.matmul)
    __lt__, __le__ = _forward(elementwise.less), _forward(elementwise.less_equal)
    __gt__, __ge__ = _forward(elementwise.greater), _forward(elementwise.greater_equal)
    __eq__, __ne__ = _equality(elementwise.equal), _equality(elementwise.not_equal)
    __neg__, __pos__ = _unary(elementwise.negative), _unary(elementwise.positive)
    __abs__, __invert__ = _unary(elementwise.abs_), _unary(elementwise.bitwise_invert)

    def __pow__(self, other: Any) -> Array:
        if type(other) is int and other == 2 and self._spec.dtype == dtypes.bool_:
            return self._run(elementwise.square)  # as NumPy does, which makes it int8
        return self._power(other)

    def __imatmul__(self, other: Any) -> Array:
        return into(self, self._run(linalg.matmul, other), "matmul")

    def __divmod__(self, other: Any) -> tuple[Array, Array]:
        return NotImplemented if _has_its_own_say(other) else (self // other, self % other)

    def __rdivmod__(self, other: Any) -> tuple[Array, Array]:
        return self.__rfloordiv__(other), self.__rmod__(other)
