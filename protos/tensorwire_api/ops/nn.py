"""Neural-network ops, with the results of `torch.nn.functional`."""

from tensorwire_api import dtypes
from tensorwire_api.checks import require_dtype, resolve_axis
from tensorwire_api.declare import op
from tensorwire_api.spec import Tensor


@op(namespace="nn")
def softmax(x: Tensor, /, *, axis: int = -1) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`. Large values do not overflow."""
    require_dtype(dtypes.FLOAT, x=x)
    length = x.shape[resolve_axis(axis, x)]
    return Tensor(x.shape, x.dtype).costs(scratch=x.nbytes // max(length, 1))
