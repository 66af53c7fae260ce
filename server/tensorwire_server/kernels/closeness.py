"""The kernel that compares within a tolerance. CuPy's own takes no arrays of tolerances."""

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.ops import closeness
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element


@kernel(closeness.isclose)
def isclose(
    xp: Namespace, x1: Any, x2: Any, /, rtol: Any, atol: Any, equal_nan: bool, *, result: Tensor
) -> NDArray:
    kinds = (getattr(x, "dtype", complex if type(x) is complex else float) for x in (x1, x2))
    common = dtypes.promote(*kinds, float)
    wide, close = dtypes.widened(common), xp.empty(result.shape, bool)
    real = dtypes.real_part(wide)

    def part(x: Any, index: tuple[Any, ...], dtype: dtypes.DType) -> Any:
        if isinstance(x, xp.ndarray):
            return xp.broadcast_to(x, result.shape)[(*index, ...)].astype(dtype, copy=False)
        return xp.asarray(as_element(x, dtype))

    # A Python number stands for the nearest value of the tensor's dtype, as it does in `==`.
    x1, x2 = (x if hasattr(x, "dtype") else xp.asarray(as_element(x, common)) for x in (x1, x2))
    for index in slices(result.shape, closeness.COMPARING_BYTES):
        a, b = part(x1, index, wide), part(x2, index, wide)
        allowed = part(atol, index, real) + part(rtol, index, real) * abs(b)
        found = ((abs(a - b) <= allowed) & xp.isfinite(b)) | (a == b)
        close[index] = found | (xp.isnan(a) & xp.isnan(b)) if equal_nan else found
    return close
