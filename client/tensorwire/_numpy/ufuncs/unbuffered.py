"""`ufunc.at`: applying a ufunc in place, once for each time that an index names an element."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

from tensorwire._core.array import Array
from tensorwire._core.reads import synchronize
from tensorwire._numpy.normalize import Target, Weak, normalized
from tensorwire._numpy.operands import cast, common_dtype, flat_index, in_dtype, spread
from tensorwire._numpy.ufuncs.folds import ASSOCIATIVE
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.ops import folds

if TYPE_CHECKING:
    from tensorwire._numpy.ufuncs.ufunc import ufunc


def _positions(x: Array, index: Any) -> Array:
    """Where in the flattened `x` the elements of `x[index]` lie, without numbering all of `x`."""
    found = ops.broadcast_to(ops.zeros((), dtype=dtypes.int64, device=x.device), x.shape)[index]
    synchronize(found)  # so that a bad index fails once, and not again for each axis
    for axis, length in enumerate(x.shape):
        coordinates = spread(ops.arange(length, device=x.device), axis, x.ndim)
        found = found * length + ops.broadcast_to(coordinates, x.shape)[index]
    return found


@normalized
def at(self: ufunc, a: Target, indices: Any, b: Weak | None = None, /) -> None:
    """Set `a[indices]` to the ufunc of itself and `b`, as often as each element is named.

    This waits, unless the ufunc is `add` or `subtract`.
    """
    if self.nout != 1 or self.signature or self.nin != 1 + (b is not None):
        raise errors.InvalidValueError(
            "does not fit {name}, which takes {count} operands", name=self.__name__, count=self.nin
        )
    name, dtype = self.__name__, a.dtype if b is None else common_dtype(a, b)
    values = None if b is None else in_dtype(b, dtype, a.device)
    keeps_kind = dtypes.can_cast(dtype, a.dtype, same_kind=True)
    if name in ("add", "subtract") and keeps_kind and dtype != dtypes.bool_:
        ops.scatter_add(a, indices, values if name == "add" else -values)  # type: ignore[arg-type, operator]
        return
    positions = _positions(a, indices)
    operands = [] if values is None else [ops.broadcast_to(values, positions.shape).ravel()]
    if not positions.size:
        return
    order = ops.argsort(positions, axis=None)
    positions, operands = positions.ravel()[order], [x[order] for x in operands]
    if name in ASSOCIATIVE and keeps_kind and dtypes.resolve(self._like, dtype, dtype)[-1] == dtype:
        (starts,) = ops.nonzero(ops.diff(positions, prepend=-1))
        _apply(
            self, a, positions[starts], operands[0]._run(folds.reduceat, starts, ASSOCIATIVE[name])
        )
        return
    # Round n takes the nth mention of each element, so no element comes twice in a round.
    mentions = ops.arange(positions.size, device=a.device) - ops.searchsorted(positions, positions)
    order = ops.argsort(mentions)
    ends = itertools.accumulate(ops.bincount(mentions).tolist())
    for start, stop in itertools.pairwise([0, *ends]):
        chosen = order[start:stop]
        _apply(self, a, positions[chosen], *(x[chosen] for x in operands))


def _apply(f: ufunc, x: Array, positions: Array, *operands: Array) -> None:
    target, index = flat_index(x, positions)
    target[index] = cast(f(target[index], *operands), x.dtype)
