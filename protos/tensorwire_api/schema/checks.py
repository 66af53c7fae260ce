"""Checks that declarations share. Tensors are passed by keyword, so that errors can name them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import (
    AxisError,
    DTypeError,
    IntegerOverflowError,
    InvalidValueError,
    ShapeError,
)
from tensorwire_api.schema.spec import Ints, Scalar, Tensor


def require_dtype(accepted: Sequence[DType], /, **tensors: Tensor) -> None:
    """Each tensor has one of the accepted dtypes."""
    for name, tensor in tensors.items():
        if tensor.dtype not in accepted:
            raise DTypeError(
                "{argument} is {dtype}, and must be one of {accepted}",
                argument=name,
                dtype=tensor.dtype,
                accepted=", ".join(map(dtypes.name, accepted)),
            )


def require_same_dtype(**tensors: Tensor) -> None:
    """All tensors have one dtype."""
    if len({tensor.dtype for tensor in tensors.values()}) > 1:
        found = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        raise DTypeError("dtypes must be the same, but {dtypes}", dtypes=found)


def require_same_shape(**tensors: Tensor) -> None:
    """All tensors have one shape."""
    if len({tensor.shape for tensor in tensors.values()}) > 1:
        found = ", ".join(f"{name} is {tensor.shape}" for name, tensor in tensors.items())
        raise ShapeError("shapes must be the same, but {shapes}", shapes=found)


def require_ndim(ndim: int, /, *, or_more: bool = False, **tensors: Tensor) -> None:
    """Each tensor has that many axes."""
    for name, tensor in tensors.items():
        if tensor.ndim < ndim or (tensor.ndim > ndim and not or_more):
            raise ShapeError(
                "{argument} has shape {shape}, and must be {ndim}-d" + " or more" * or_more,
                argument=name,
                shape=tensor.shape,
                ndim=ndim,
            )


def require_at_least(least: int, /, **settings: float) -> None:
    """Each setting is `least` or more."""
    for name, value in settings.items():
        if not value >= least:
            raise InvalidValueError(
                "{argument} is {value}, and must be at least {least}",
                argument=name,
                value=value,
                least=least,
            )


def fits(dtype: DType, operand: Tensor) -> bool:
    """False only for a Python int that is not a value of an integer `dtype`."""
    if isinstance(operand, Scalar) and type(operand.value) is int and dtype.kind in "iu":
        bounds = np.iinfo(dtype)
        return bounds.min <= operand.value <= bounds.max
    return True


def require_fits(dtype: DType, /, *operands: Tensor) -> None:
    """Each Python int among the operands is a value of `dtype`, if that is an integer dtype."""
    for operand in operands:
        if isinstance(operand, Scalar) and not fits(dtype, operand):
            raise IntegerOverflowError(
                "{value} is out of range for {dtype}", value=operand.value, dtype=dtype
            )


def require_assignable(value: Tensor, dtype: DType) -> None:
    """`value` can be stored as `dtype`: as in NumPy, except that no imaginary part is dropped."""
    if value.dtype in dtypes.COMPLEX and dtype not in dtypes.COMPLEX + dtypes.BOOL:
        raise DTypeError(
            "storing {source} as {dtype} would drop the imaginary part; take the real part first",
            source=value.dtype,
            dtype=dtype,
        )
    require_fits(dtype, value)


def resolve_axis(axis: int | None, x: Tensor, *, added: int = 0) -> int:
    """`axis` counted from the front, among the axes of `x` and `added` new ones.

    None is the only axis of a 1-d tensor.
    """
    ndim = x.ndim + added
    if axis is None:
        if ndim != 1:
            raise InvalidValueError("shape {shape} is not 1-d, so axis is needed", shape=x.shape)
        return 0
    if not -ndim <= axis < ndim:
        raise AxisError("axis {axis} is out of range for shape {shape}", axis=axis, shape=x.shape)
    return axis % ndim


def resolve_axes(axes: Ints | None, x: Tensor, *, added: int = 0) -> Ints:
    """Several distinct axes, in the order given. None is all of them."""
    if axes is None:
        return tuple(range(x.ndim))
    resolved = tuple(resolve_axis(axis, x, added=added) for axis in axes)
    if len(set(resolved)) < len(resolved):
        raise InvalidValueError("{axes} names an axis twice", axes=axes)
    return resolved


def broadcast(*shapes: Ints) -> Ints:
    """The shape to which all of these broadcast."""
    lengths = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(lengths) - len(shape)):
            if lengths[axis] == 1:
                lengths[axis] = length
            elif length not in (1, lengths[axis]):
                shown = " and ".join(map(str, dict.fromkeys(shapes)))
                raise ShapeError("shapes {shapes} do not broadcast", shapes=shown)
    return tuple(lengths)


def require_broadcastable(shape: Ints, target: Ints) -> None:
    """`shape` broadcasts to exactly `target`."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(length not in (1, wanted) for length, wanted in pairs):
        raise ShapeError("shape {shape} does not broadcast to {target}", shape=shape, target=target)


def promote(*operands: Tensor) -> DType:
    """The dtype that the operands have in common, which every Python int among them must fit."""
    dtype = dtypes.promote(*dict.fromkeys(operand.promotable for operand in operands))
    require_fits(dtype, *operands)
    return dtype


def comparable(*operands: Tensor) -> DType:
    """The dtype in which to compare: the promoted one, or a wider one if a Python int needs it."""
    dtype = dtypes.promote(*(operand.promotable for operand in operands))
    candidates = (dtypes.promote(dtype, each) for each in (dtype, dtypes.int64, dtypes.float64))
    return next(each for each in candidates if all(fits(each, x) for x in operands))
