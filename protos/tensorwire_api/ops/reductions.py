"""Ops that reduce axes to one value each."""

from collections.abc import Callable

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import ShapeError
from tensorwire_api.schema import rules
from tensorwire_api.schema.argtypes import IntOrInts
from tensorwire_api.schema.checks import require_assignable, require_dtype, resolve_axes
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.spec import Ints, Tensor

_AXIS = "\n\nThis is over `axis`, by default every axis. `keepdims` keeps those axes, at length 1."
_CORRECTION = """

The squared deviations are divided by their count less `correction`, which is 1 for a sample. If
that leaves nothing, the result is NaN."""


def reduced_shape(x: Tensor, axis: Ints | None, keepdims: bool, *, identity: bool = True) -> Ints:
    """What is left of the shape of `x`. With no `identity`, an empty axis cannot be reduced."""
    axes = resolve_axes(axis, x)
    if not identity and any(x.shape[each] == 0 for each in axes):
        raise ShapeError("has no value for an empty axis, in shape {shape}", shape=x.shape)
    if keepdims:
        return tuple(1 if i in axes else length for i, length in enumerate(x.shape))
    return tuple(length for i, length in enumerate(x.shape) if i not in axes)


def summed(dtype: DType) -> DType:
    """The dtype of a sum: small integers and bools widen to 64 bits."""
    return {"b": dtypes.int64, "i": dtypes.int64, "u": dtypes.uint64}.get(dtype.kind, dtype)


def averaged(dtype: DType) -> DType:
    """The dtype of a mean: integers and bools become float64."""
    return dtype if dtype in dtypes.INEXACT else dtypes.float64


def _packing_bytes(x: Tensor, result: Tensor) -> int:
    """NumPy lays out a reduction's result as `x` is laid out, so it may need one more copy."""
    return 0 if x.contiguous or result.ndim < 2 else result.nbytes


def reduction(name: str, doc: str, gives: Callable[[DType], DType], *, identity: bool = True) -> Op:
    """Declare a reduction whose result's dtype follows from its operand's."""

    def declaration(
        x: Tensor, /, *, axis: IntOrInts | None = None, keepdims: bool = False
    ) -> Tensor:
        result = Tensor(reduced_shape(x, axis, keepdims, identity=identity), gives(x.dtype))
        return result.costs(scratch=_packing_bytes(x, result))

    declaration.__doc__ = doc + _AXIS
    return Op(declaration, name, rule=rules.reduction)


def accumulation(
    name: str, doc: str, gives: Callable[[DType], DType] = summed, *, divides: bool = False
) -> Op:
    """Declare a reduction whose caller may choose the dtype."""

    def declaration(
        x: Tensor,
        /,
        *,
        axis: IntOrInts | None = None,
        dtype: DType | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        require_assignable(x, dtype or x.dtype)
        result = Tensor(reduced_shape(x, axis, keepdims), dtype or gives(x.dtype))
        wide = dtypes.widened(result.dtype)
        total = wide.itemsize if divides or wide != result.dtype else 0
        quotient = dtypes.promote(wide, dtypes.float64).itemsize if divides else 0
        return result.costs(scratch=result.size * (total + quotient) + _packing_bytes(x, result))

    declaration.__doc__ = doc + _AXIS
    return Op(declaration, name, rule=rules.reduction)


def _spread(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor,
        /,
        *,
        axis: IntOrInts | None = None,
        correction: float = 0.0,
        dtype: DType | None = None,
        keepdims: bool = False,
    ) -> Tensor:
        deviations = Tensor(x.shape, dtype or averaged(x.dtype))
        require_dtype(dtypes.INEXACT, dtype=deviations)
        require_assignable(x, deviations.dtype)
        result = Tensor(reduced_shape(x, axis, keepdims), dtypes.real_part(deviations.dtype))
        itemsize = dtypes.widened(deviations.dtype).itemsize
        return result.costs(work=4 * x.size, scratch=(x.size + 3 * result.size) * itemsize)

    declaration.__doc__ = doc + _CORRECTION + _AXIS
    return Op(declaration, name)


sum_ = accumulation("sum", "The sum. Integers widen to 64 bits unless `dtype` is given.")
prod = accumulation("prod", "The product. Integers widen to 64 bits unless `dtype` is given.")
mean = accumulation("mean", "The arithmetic mean.", averaged, divides=True)
var = _spread("var", "The variance, which is real even if `x` is complex.")
std = _spread("std", "The standard deviation: the square root of the variance.")
max_ = reduction("max", "The greatest element, or NaN if any is.", lambda d: d, identity=False)
min_ = reduction("min", "The least element, or NaN if any is.", lambda d: d, identity=False)
all_ = reduction("all", "Whether every element is true.", lambda _: dtypes.bool_)
any_ = reduction("any", "Whether any element is true.", lambda _: dtypes.bool_)
