"""Ops that sort. NaN sorts above every number, and complex numbers by their real parts first."""

from tensorwire_api import dtypes
from tensorwire_api.schema.checks import resolve_axis
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.spec import Tensor

_COMPARISON_STEPS = 6  # what one comparison costs in a sort that has no vector instructions


def sorting_work(size: int, length: int, *, vectorised: bool = False) -> int:
    """The element steps of sorting `size` elements, or searching for them, in rows of `length`."""
    return size * length.bit_length() * (1 if vectorised else _COMPARISON_STEPS)


def _rows(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """`x` as it is sorted, and the length of its rows."""
    if axis is None:
        return Tensor((x.size,), x.dtype), x.size
    return Tensor(x.shape, x.dtype), x.shape[resolve_axis(axis, x)]


@op(can_fail=False)
def sort(
    x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """A copy sorted along `axis`; with `axis=None`, of the flattened `x`. NaN counts as greatest.

    With `stable`, elements that compare equal, such as 0.0 and -0.0, keep their order.
    """
    result, length = _rows(x, axis)
    work = sorting_work(x.size, length, vectorised=x.dtype not in dtypes.COMPLEX)
    return result.costs(work=work, scratch=x.size * (2 * dtypes.widened(x.dtype).itemsize + 1))


@op(can_fail=False)
def argsort(
    x: Tensor, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort `x` along `axis`; with `axis=None`, those of the flattened `x`.

    With `stable`, equal elements keep their order, whether or not the sort is `descending`.
    """
    rows, length = _rows(x, axis)
    result = Tensor(rows.shape, dtypes.int64)
    scratch = x.size * dtypes.widened(x.dtype).itemsize + 2 * result.nbytes
    return result.costs(work=sorting_work(x.size, length), scratch=scratch)
