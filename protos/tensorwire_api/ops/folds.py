"""Ops that combine the elements along an axis by a binary ufunc, as NumPy's ufunc methods do."""

from typing import Literal, TypeAlias

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import DTypeError
from tensorwire_api.schema.argtypes import IntTensor
from tensorwire_api.schema.checks import require_ndim, resolve_axis
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Tensor

#: A GPU combines elements in a tree, so each of these is associative.
Associative: TypeAlias = Literal[
    "add",
    "multiply",
    "maximum",
    "minimum",
    "fmax",
    "fmin",
    "logaddexp",
    "logaddexp2",
    "hypot",
    "gcd",
    "lcm",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
]


def _folding(x: Tensor, ufunc: str, result: Tensor) -> Tensor:
    """`result` with the cost of a tree over `x`."""
    if dtypes.resolve(getattr(np, ufunc), x.dtype, x.dtype)[-1] != x.dtype:
        raise DTypeError("{ufunc} of {dtype} gives another dtype", ufunc=ufunc, dtype=x.dtype)
    return result.costs(
        work=4 * x.size * x.size.bit_length(),
        scratch=x.size * (4 * dtypes.widened(x.dtype).itemsize + 18),
    )


@op(function=False)
def accumulate(x: Tensor, /, ufunc: Associative, axis: int = 0) -> Tensor:
    """Each element combined by `ufunc` with all before it along `axis`, in the dtype of `x`."""
    resolve_axis(axis, x)
    return _folding(x, ufunc, Tensor(x.shape, x.dtype))


@op(function=False)
def reduceat(x: Tensor, starts: IntTensor, /, ufunc: Associative, axis: int = 0) -> Tensor:
    """The elements from each of `starts` up to the next, along `axis`, combined by `ufunc`.

    `starts` must increase, and the last run goes to the end of the axis.
    """
    require_ndim(1, starts=starts)
    shape = with_length(x.shape, resolve_axis(axis, x), starts.size)
    result = _folding(x, ufunc, Tensor(shape, x.dtype))
    return result.costs(work=result.work, scratch=result.scratch + 18 * starts.size)
