"""Ops that sort. NaN sorts above every number, and complex numbers by their real parts first."""

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.schema.argtypes import IntOrInts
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


def _require_ranks(x: Tensor, kth: tuple[int, ...], axis: int) -> None:
    length = x.shape[resolve_axis(axis, x)]
    for rank in kth if x.size else ():
        if not -length <= rank < length:
            raise InvalidValueError(
                "kth {kth} is out of range for length {length}", kth=rank, length=length
            )


@op(can_fail=False)
def partition(x: Tensor, /, kth: IntOrInts, axis: int = -1) -> Tensor:
    """A copy in which position `kth` along `axis` holds what it would after a sort.

    No element before it is greater, and none after it is less.
    """
    _require_ranks(x, kth, axis)
    result: Tensor = sort(x, axis)
    return result


@op(can_fail=False)
def argpartition(x: Tensor, /, kth: IntOrInts, axis: int = -1) -> Tensor:
    """The indices along `axis` that `partition` `x`."""
    _require_ranks(x, kth, axis)
    result: Tensor = argsort(x, axis)
    return result
