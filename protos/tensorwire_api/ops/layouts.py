"""Views that see a tensor's bytes in another way. None reaches outside the bytes that it spans."""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import DTypeError, InvalidValueError, ShapeError
from tensorwire_api.schema.argtypes import Count, Lengths, Shape, Unread
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Ints, Tensor, View


def span(shape: Ints, strides: Ints) -> tuple[int, int]:
    """The offsets of the lowest and the highest element, from the first."""
    reaches = [(length - 1) * step for length, step in zip(shape, strides, strict=True)]
    return sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches)


def _may_overlap(x: Tensor) -> bool:
    """False if each axis steps over all that the finer axes span."""
    spanned = x.dtype.itemsize
    for step, length in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if length > 1 and step < spanned:
            return True
        spanned += (length - 1) * step
    return False


@op(function=False)
def as_strided(x: Tensor, /, shape: Shape, strides: Lengths, offset: Count = 0) -> Tensor:
    """A view with these strides, at `offset` from the first element of `x`. Both count bytes.

    It must lie between the lowest and the highest element of `x`. If it may hold an element twice,
    it is read-only.
    """
    if len(shape) != len(strides):
        raise ShapeError(
            "shape {shape} and strides {strides} differ in length", shape=shape, strides=strides
        )
    view = x.view(shape, strides, offset)
    if not view.size:
        return view
    (low, high), (lowest, highest) = span(shape, strides), span(x.shape, x.strides)
    if not x.size or offset + low < lowest or offset + high > highest:
        raise InvalidValueError(
            "shape {shape} with strides {strides} reaches outside x", shape=shape, strides=strides
        )
    if any(step % x.dtype.itemsize for step in view.strides):
        raise InvalidValueError(
            "strides {strides} must be multiples of {itemsize}",
            strides=strides,
            itemsize=x.dtype.itemsize,
        )
    if offset % x.dtype.itemsize:
        raise misaligned(x.dtype)
    return x.view(shape, strides, offset, readonly=_may_overlap(view))


def misaligned(dtype: DType) -> InvalidValueError:
    """The one error for this, whether the declaration or the server finds it."""
    return InvalidValueError(
        "elements of {dtype} must start at multiples of their size; copy the array first",
        dtype=dtype,
    )


@op(function=False)
def view(x: Tensor, /, dtype: DType) -> Tensor:
    """The bytes of `x` as `dtype`. If the sizes differ, the last axis gets another length.

    The byte of a bool is always 0 or 1. So nothing else can be viewed as bools, and a view of bools
    as anything else is read-only.
    """
    if dtype == dtypes.bool_ != x.dtype:
        raise DTypeError("{dtype} cannot be viewed as bool; compare it with 0", dtype=x.dtype)
    shape, strides, old, new = x.shape, x.strides, x.dtype.itemsize, dtype.itemsize
    if old != new:
        if not shape or strides[-1] != old or shape[-1] * old % new:
            raise ShapeError(
                "a view as {dtype} needs a contiguous last axis whose bytes it divides",
                dtype=dtype,
            )
        shape, strides = (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)
    result = View(x, shape, dtype, strides, 0, x.readonly or x.dtype == dtypes.bool_ != dtype)
    if any(step % new for step in result.strides):
        raise misaligned(dtype)
    return result


@op(function=False)
def distance(x1: Unread, x2: Unread, /) -> Tensor:
    """Two integers: 1 and the bytes from the first element of `x1` to that of `x2`.

    Both are 0 if the two do not view one storage.
    """
    return Tensor((2,), dtypes.int64)
