"""Norms of vectors and of matrices."""

import math
from dataclasses import replace
from typing import Annotated, Literal, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.linalg import magnitude, svdvals
from tensorwire_api.ops.products import other_axes
from tensorwire_api.ops.reductions import reduced_shape
from tensorwire_api.schema.argtypes import IntOrInts, Role, from_annotation
from tensorwire_api.schema.checks import require_ndim, resolve_axes
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.layout import select_axes
from tensorwire_api.schema.spec import Ints, Tensor, extent

# Not text, so that JSON's "Infinity" is read as a number.
Order: TypeAlias = Annotated[
    float | str, replace(from_annotation(float | Literal["fro", "nuc"]), role=Role.SETTING)
]
#: The matrix norms that are made of singular values.
SPECTRAL = (2, -2, "nuc")
_POWER_STEPS = 20


def _from_magnitudes(x: Tensor, shape: Ints, steps: int = 3) -> Tensor:
    """A result that is made from the absolute values, and a second array as large."""
    dtype = magnitude(x.dtype)
    scratch = 2 * x.size * dtypes.widened(dtype).itemsize
    return Tensor(shape, dtype).costs(work=steps * extent(x.shape), scratch=scratch)


@op(namespace="linalg")
def vector_norm(
    x: Tensor, /, *, axis: IntOrInts | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `axis`, by default every axis.

    For an infinite `ord` it is the greatest or least `abs(x)`; for 0, how many are not zero.
    """
    shape = reduced_shape(x, axis, keepdims, identity=ord != -math.inf)
    if ord in (0, 1, 2, math.inf, -math.inf):
        return _from_magnitudes(x, shape)
    return _from_magnitudes(x, shape, _POWER_STEPS)


def _matrix_norm(x: Tensor, axes: Ints, keepdims: bool, order: float | str) -> Tensor:
    if order not in ("fro", 1, -1, math.inf, -math.inf, *SPECTRAL):
        raise InvalidValueError(
            'ord is {ord}, and for a matrix must be "fro", "nuc", or plus or minus 1, 2 or inf',
            ord=order,
        )
    rows, columns = axes = resolve_axes(axes, x)
    least_of: dict[float | str, Ints] = {-1: (columns,), -math.inf: (rows,), -2: axes}
    reduced_shape(x, least_of.get(order, ()), False, identity=False)
    result = _from_magnitudes(x, reduced_shape(x, axes, keepdims))
    if order not in SPECTRAL:
        return result
    values = svdvals(select_axes(x, other_axes(x.ndim, axes) + axes))
    return result.costs(work=values.work, scratch=values.scratch)


@op(namespace="linalg")
def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: Order = "fro") -> Tensor:
    """The Frobenius norm, or the one that `ord` names.

    "nuc" is the sum of the singular values and 2 the greatest. 1 is the greatest sum of `abs(x)`
    down a column, and infinity along a row. A negative `ord` takes the least instead.
    """
    require_ndim(2, or_more=True, x=x)
    return _matrix_norm(x, (-2, -1), keepdims, ord)


@op(namespace="linalg")
def norm(
    x: Tensor, /, ord: Order | None = None, axis: IntOrInts | None = None, keepdims: bool = False
) -> Tensor:
    """NumPy's norm: `vector_norm` over one axis, and `matrix_norm` over two.

    With neither `ord` nor `axis`, it is the 2-norm of all the elements.
    """
    axes = resolve_axes(axis, x)
    if len(axes) not in (1, 2) and (ord, axis) != (None, None):
        raise InvalidValueError("takes the norm over one axis or two, not {count}", count=len(axes))
    if len(axes) == 2 and ord is not None:
        return _matrix_norm(x, axes, keepdims, ord)
    if isinstance(ord, str):
        raise InvalidValueError('ord is "{ord}", which only a matrix has', ord=ord)
    result: Tensor = vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    return result
