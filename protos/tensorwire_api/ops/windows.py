"""Padding, sliding windows, and the sums of products over them."""

from typing import Literal, TypeAlias

from tensorwire_api import dtypes, limits
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.schema.argtypes import IntOrInts, Operand, Shape
from tensorwire_api.schema.checks import (
    promote,
    require_assignable,
    require_at_least,
    require_broadcastable,
    require_ndim,
    resolve_axis,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Tensor

PadWidth: TypeAlias = int | tuple[int, ...] | tuple[tuple[int, ...], ...]


def pad_pairs(pad_width: PadWidth, ndim: int) -> list[tuple[int, int]]:
    """The width before and after each axis."""
    given = (pad_width,) if isinstance(pad_width, int) else pad_width
    rows = [row for row in given if isinstance(row, tuple)]
    rows = rows or [tuple(width for width in given if isinstance(width, int))]
    if len(rows) not in (1, ndim) or any(len(row) not in (1, 2) for row in rows):
        raise ShapeError(
            "pad_width must be one width, one pair, or a pair for each of {ndim} axes", ndim=ndim
        )
    require_at_least(0, pad_width=min(map(min, rows)))
    return [(row[0], row[-1]) for row in rows] * (ndim // len(rows))


@op
def pad(
    x: Tensor,
    /,
    pad_width: PadWidth,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Operand | None = None,
) -> Tensor:
    """`x` with elements added before and after each axis.

    `pad_width` is one width, one pair (before, after), or a pair for each axis, and so is
    `constant_values`, by default 0. "reflect" mirrors about the last element, and "symmetric"
    about the edge, so that it repeats that element.
    """
    pairs = pad_pairs(pad_width, x.ndim)
    shape = tuple(length + sum(pair) for length, pair in zip(x.shape, pairs, strict=True))
    result = Tensor(shape, x.dtype)
    if mode == "constant":
        if constant_values is not None:
            require_assignable(constant_values, x.dtype)
            require_broadcastable(constant_values.shape, (x.ndim, 2))
        return result.costs(work=result.size * x.ndim)
    if constant_values is not None:
        raise InvalidValueError("mode '{mode}' takes no constant_values", mode=mode)
    if any(padded and not length for length, padded in zip(x.shape, shape, strict=True)):
        raise ShapeError(
            "mode '{mode}' cannot extend an empty axis, in shape {shape}", mode=mode, shape=x.shape
        )
    widest = max(map(max, pairs), default=0)
    return result.costs(work=4 * result.size, scratch=result.nbytes - x.nbytes + 32 * widest)


@op
def sliding_window_view(x: Tensor, /, window_shape: Shape, axis: IntOrInts | None = None) -> Tensor:
    """A read-only view of every window of `window_shape` along `axis`, by default every axis.

    The axes of `x` count the windows' positions, and the windows' own axes are added at the end.
    """
    axes = range(x.ndim) if axis is None else axis
    if len(axes) != len(window_shape):
        raise ShapeError(
            "window_shape {window_shape} needs one length for each of {count} axes",
            window_shape=window_shape,
            count=len(axes),
        )
    limits.DIMENSIONS.check(x.ndim + len(axes))
    axes, positions = tuple(resolve_axis(each, x) for each in axes), list(x.shape)
    for each, length in zip(axes, window_shape, strict=True):
        if length > positions[each]:
            raise ShapeError(
                "window_shape {window_shape} does not fit in shape {shape}",
                window_shape=window_shape,
                shape=x.shape,
            )
        positions[each] -= length - 1
    strides = x.strides + tuple(x.strides[each] for each in axes)
    return x.view((*positions, *window_shape), strides, readonly=True)


@op(function=False)
def convolve(
    x: Tensor, weights: Tensor, /, mode: Literal["full", "same", "valid"] = "full"
) -> Tensor:
    """The sum of `x[n] * weights[k - n]` for each `k`. `weights` is the shorter of two vectors.

    "valid" keeps only the sums that use every weight, and "same" the middle `len(x)`.
    """
    require_ndim(1, x=x, weights=weights)
    require_at_least(1, **{"the number of weights": weights.size})
    require_at_least(weights.size, **{"the length of x": x.size})
    extra = {"full": weights.size - 1, "same": 0, "valid": 1 - weights.size}[mode]
    result = Tensor((x.size + extra,), promote(x, weights))
    itemsize = dtypes.widened(result.dtype).itemsize
    copies = (x.size + 4 * weights.size + result.size) * (itemsize + 1)
    return result.costs(
        work=result.size * (8 + weights.size // (4 if result.dtype in dtypes.INEXACT else 1)),
        scratch=copies + slice_bytes(result.shape, (2 * weights.size + 1) * itemsize),
    )
