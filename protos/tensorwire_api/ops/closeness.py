"""Comparison within a tolerance."""

from tensorwire_api import dtypes
from tensorwire_api.schema.argtypes import Operand
from tensorwire_api.schema.checks import broadcast, require_dtype
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Tensor

#: Working memory to compare one pair, if it is complex128.
COMPARING_BYTES = 96


@op
def isclose(
    x1: Operand,
    x2: Operand,
    /,
    rtol: Operand = 1e-05,  # type: ignore[assignment]
    atol: Operand = 1e-08,  # type: ignore[assignment]
    equal_nan: bool = False,
) -> Tensor:
    """Whether `abs(x1 - x2) <= atol + rtol * abs(x2)`. An infinity is close only to itself."""
    require_dtype(dtypes.REAL, rtol=rtol, atol=atol)
    result = Tensor(broadcast(x1.shape, x2.shape, rtol.shape, atol.shape), dtypes.bool_)
    return result.costs(work=8 * result.size, scratch=slice_bytes(result.shape, COMPARING_BYTES))
