"""Whether arrays share memory, and copying from one into another."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_cast
from tensorwire._core.dispatch import first_handle
from tensorwire._numpy.normalize import Target, Weak, Where, normalized
from tensorwire._numpy.operands import common_dtype, in_dtype
from tensorwire._ops import main as ops
from tensorwire._session import recording
from tensorwire_api.ops import layouts

__all__ = ["copyto", "may_share_memory", "shares_memory"]

_ANY_ADDRESS = 2**56


def _layout(x: Array, offset: int) -> Any:
    """A NumPy array that is laid out as `x` is, at an address that must never be read."""
    described = {"shape": x.shape, "strides": x.strides, "typestr": f"V{x.itemsize}", "version": 3}
    described["data"] = (_ANY_ADDRESS + offset, True)
    return np.asarray(SimpleNamespace(__array_interface__=described))


def _overlap(a: Any, b: Any, max_work: int) -> bool:
    solve: Any = np.shares_memory if max_work else np.may_share_memory
    if not (isinstance(a, Array) and isinstance(b, Array)):
        return first_handle([a, b]) is None and bool(solve(a, b, max_work=max_work))
    # The views of a storage share a cell, but each look-up of a name makes another.
    first, second = a._name_cell(), b._name_cell()
    if not (a.size and b.size and (first is second or (first[0] and second[0]))):
        return False
    if a is b or a.device != b.device or (recording.current() and not max_work):
        return True
    shared, offset = a._run(layouts.distance, b).tolist()
    return bool(shared and solve(_layout(a, 0), _layout(b, offset), max_work=max_work))


@normalized
def shares_memory(a: Any, b: Any, /, max_work: int = -1) -> bool:
    """Whether two arrays have an element in common. For views of one storage, this waits."""
    return _overlap(a, b, max_work)


@normalized
def may_share_memory(a: Any, b: Any, /, max_work: int = 0) -> bool:
    """Whether the bytes that two arrays span overlap. For views of one storage, this waits."""
    return _overlap(a, b, max_work)


@normalized
def copyto(dst: Target, src: Weak, casting: str = "same_kind", where: Where = True) -> None:
    """`dst[...] = src`, `where` that is true, if the rule `casting` allows the cast."""
    source = src.dtype if isinstance(src, Array) else common_dtype(dst, src)
    require_cast("copyto", source, dst.dtype, casting)
    if where is not True:
        src = ops.where(
            ops.broadcast_to(where, dst.shape), in_dtype(src, dst.dtype, dst.device), dst
        )
    dst[...] = src
