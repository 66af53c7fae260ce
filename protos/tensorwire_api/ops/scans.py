"""Ops that run along one axis: running totals, and the differences that undo them."""

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.ops.manipulation import concat
from tensorwire_api.ops.reductions import summed
from tensorwire_api.schema.argtypes import Operand
from tensorwire_api.schema.checks import (
    require_assignable,
    require_at_least,
    require_fits,
    resolve_axis,
)
from tensorwire_api.schema.declare import Op, op
from tensorwire_api.schema.layout import with_length
from tensorwire_api.schema.spec import Tensor

_CALL_STEPS = 2000  # what one call of a ufunc costs, however small its operands


def _cumulative(name: str, total: str, initial: int) -> Op:
    def declaration(
        x: Tensor,
        /,
        *,
        axis: int | None = None,
        dtype: DType | None = None,
        include_initial: bool = False,
    ) -> Tensor:
        dtype = dtype or summed(x.dtype)
        require_assignable(x, dtype)
        x = x if x.ndim else Tensor((1,), x.dtype)
        axis = resolve_axis(axis, x)
        result = Tensor(with_length(x.shape, axis, x.shape[axis] + include_initial), dtype)
        return result.costs(work=3 * x.size, scratch=x.size * dtypes.widened(dtype).itemsize)

    declaration.__doc__ = (
        f"The running {total} along `axis`, which only a 1-d `x` may omit.\n\n"
        "Integers widen to 64 bits unless `dtype` is given. "
        f"`include_initial` puts a {initial} first."
    )
    return Op(declaration, name)


cumulative_sum = _cumulative("cumulative_sum", "sum", 0)
cumulative_prod = _cumulative("cumulative_prod", "product", 1)


@op
def diff(
    x: Tensor,
    /,
    n: int = 1,
    axis: int = -1,
    *,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Tensor:
    """Each element less the one before it along `axis`, `n` times over; for bools, `!=`.

    `prepend` and `append` are first joined to `x`. A number stands for one whole slice.
    """
    require_at_least(0, n=n)
    axis = resolve_axis(axis, x)
    parts = [part for part in (prepend, x, append) if part is not None]
    # As in NumPy, a Python number does not take the dtype of `x` here.
    slices = [Tensor(part.shape or with_length(x.shape, axis, 1), part.dtype) for part in parts]
    joined = concat(tuple(slices), axis=axis)
    require_fits(joined.dtype, *parts)
    result = Tensor(with_length(x.shape, axis, max(joined.shape[axis] - n, 0)), joined.dtype)
    copies = min(n, 2) - 1 + (len(parts) > 1)
    scratch = max(copies, 0) * joined.size * dtypes.widened(joined.dtype).itemsize
    return result.costs(work=n * (joined.size + _CALL_STEPS), scratch=scratch)
