"""Neural-network kernels."""

from tensorwire_api import dtypes
from tensorwire_api.ops import nn
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel


@kernel(nn.softmax, widen=dtypes.HALF)
def softmax(xp: Namespace, x: NDArray, /, *, axis: int) -> NDArray:
    result = xp.subtract(x, x.max(axis=axis, keepdims=True), out=xp.empty(x.shape, x.dtype))
    xp.exp(result, out=result)
    result /= result.sum(axis=axis, keepdims=True)
    return result
