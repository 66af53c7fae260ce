"""Ops that take NaN for a missing value. The quantiles among them are in `order_statistics`."""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops.reductions import averaged, reduced_shape, summed
from tensorwire_api.schema.argtypes import IntOrInts
from tensorwire_api.schema.checks import require_assignable, require_dtype, resolve_axis
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.spec import Tensor

_AXIS = "\n\nThis is over `axis`, by default every axis."


def _filled_bytes(x: Tensor) -> int:
    """A mask of the NaNs, and a copy in which they are replaced."""
    return x.size * (1 + dtypes.widened(x.dtype).itemsize) if x.dtype in dtypes.INEXACT else 0


def _chosen(x: Tensor, dtype: DType | None, default: DType, *, inexact: bool = False) -> DType:
    """The dtype in which to accumulate."""
    if dtype is None:
        return default
    require_assignable(x, dtype)
    if inexact:
        require_dtype(dtypes.INEXACT, dtype=Tensor((), dtype))
    return dtype


def _total(name: str, doc: str, *, inexact: bool = False) -> Op:
    def declaration(
        x: Tensor,
        /,
        axis: IntOrInts | None = None,
        dtype: DType | None = None,
        *,
        keepdims: bool = False,
    ) -> Tensor:
        dtype = _chosen(x, dtype, (averaged if inexact else summed)(x.dtype), inexact=inexact)
        result = Tensor(reduced_shape(x, axis, keepdims), dtype)
        partial = 48 * result.size if inexact else result.nbytes  # counts, or a packed copy
        return result.costs(work=4 * x.size, scratch=_filled_bytes(x) + partial)

    declaration.__doc__ = doc + _AXIS
    return Op(declaration, name)


def _spread(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor,
        /,
        axis: IntOrInts | None = None,
        dtype: DType | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Tensor:
        inner = _chosen(x, dtype, averaged(x.dtype), inexact=True)
        result = Tensor(reduced_shape(x, axis, keepdims), dtype or dtypes.real_part(inner))
        deviations = x.size * dtypes.promote(x.dtype, dtypes.widened(inner)).itemsize
        scratch = _filled_bytes(x) + deviations * (1 + (inner.kind == "c")) + 48 * result.size
        return result.costs(work=8 * x.size, scratch=scratch)

    declaration.__doc__ = doc + _AXIS + " The divisor is their count less `ddof`."
    return Op(declaration, name)


def _extreme(name: str, doc: str) -> Op:
    def declaration(
        x: Tensor, /, axis: IntOrInts | None = None, *, keepdims: bool = False
    ) -> Tensor:
        result = Tensor(reduced_shape(x, axis, keepdims, identity=False), x.dtype)
        return result.costs(scratch=result.size + result.nbytes)

    declaration.__doc__ = doc + _AXIS
    return Op(declaration, name)


def _position(name: str, doc: str) -> Op:
    def declaration(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
        shape = reduced_shape(x, None if axis is None else (axis,), keepdims, identity=False)
        scratch = _filled_bytes(x) + x.size * dtypes.widened(x.dtype).itemsize
        return Tensor(shape, dtypes.int64).costs(work=4 * x.size, scratch=scratch)

    declaration.__doc__ = (
        f"{doc}\n\nThis is along `axis`, by default of the flattened `x`. All NaN is an error."
    )
    return Op(declaration, name)


def _running(name: str, doc: str) -> Op:
    def declaration(x: Tensor, /, axis: int | None = None, dtype: DType | None = None) -> Tensor:
        if axis is not None:
            resolve_axis(axis, x)
        shape = (x.size,) if axis is None else x.shape
        result = Tensor(shape, _chosen(x, dtype, summed(x.dtype)))
        flat_and_cast = x.size * (dtypes.widened(x.dtype).itemsize + result.dtype.itemsize)
        return result.costs(work=6 * x.size, scratch=_filled_bytes(x) + flat_and_cast)

    declaration.__doc__ = doc + "\n\nThis is along `axis`, by default of the flattened `x`."
    return Op(declaration, name)


nansum = _total("nansum", "The sum, with NaN taken for 0.")
nanprod = _total("nanprod", "The product, with NaN taken for 1.")
nanmean = _total("nanmean", "The mean of the elements that are not NaN.", inexact=True)
nanvar = _spread("nanvar", "The variance of the elements that are not NaN.")
nanstd = _spread("nanstd", "The standard deviation of the elements that are not NaN.")
nanmax = _extreme("nanmax", "The greatest element that is not NaN, or NaN if all are.")
nanmin = _extreme("nanmin", "The least element that is not NaN, or NaN if all are.")
nanargmax = _position("nanargmax", "The index of the first greatest element that is not NaN.")
nanargmin = _position("nanargmin", "The index of the first least element that is not NaN.")
nancumsum = _running("nancumsum", "The running sum, with NaN taken for 0.")
nancumprod = _running("nancumprod", "The running product, with NaN taken for 1.")


@op(function=False)
def nan_to_num(
    x: Tensor, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`x` with numbers for NaN and the infinities: by default 0 and the ends of the dtype."""
    return Tensor(x.shape, x.dtype).costs(work=6 * x.size, scratch=x.size)
