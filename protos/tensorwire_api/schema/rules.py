"""Short rules: the sizes of the common ops' results, in a tenth of a declaration's time.

A declaration names its rule's maker. That takes an example of a call, the kind of its result, and
the declaration as a rule, to which it leaves whatever is large, empty, wrong or unusual. So errors
are only ever the declaration's. A maker gives None if it has nothing for such calls.
"""

from __future__ import annotations

from typing import Any

from tensorwire_api import dtypes
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import SMALL_WORK, Rule, Sized
from tensorwire_api.schema.index import is_basic, locate
from tensorwire_api.schema.interning import Kind
from tensorwire_api.schema.spec import Ints, Scalar, Tensor, View

#: About how many multiply-adds BLAS does in the time of one elementwise step.
BLAS_SPEEDUP = 32
_HUGE = 2**32  # elements; only a result with more can be past a limit
# What an item of an index does. A slice is a tuple that says which of its three parts are bounds.
_POSITION, _NEW_AXIS, _WHOLE_AXIS = range(3)


def selection(call: Call, kind: Kind, declared: Rule) -> Rule | None:
    """`x[index]` for a basic index: a view, or the one element to copy."""
    x, index = call.arguments["x"], call.arguments["index"]
    if not is_basic(index):
        return None
    items: list[tuple[Any, int]] = []
    for item, axes in locate(x.shape, index):
        if isinstance(item, slice) and item != slice(None):
            parts = item.start, item.stop, item.step
            items.append((tuple(part is not None for part in parts), axes.start))
        elif isinstance(item, int) or item is None:
            items.append((_NEW_AXIS if item is None else _POSITION, axes.start))
        else:
            items += ((_WHOLE_AXIS, axis) for axis in axes)
    work = 0 if isinstance(call.outputs[0], View) else 1

    def rule(x: Tensor, *bounds: int) -> Sized | None:
        lengths, steps = x.shape, x.strides
        shape: Ints = ()
        strides: Ints = ()
        offset = taken = 0
        for item, axis in items:
            if item is _POSITION:
                position, length = bounds[taken], lengths[axis]
                if not -length <= position < length:
                    return None
                offset += position % length * steps[axis]
                taken += 1
            elif item is _WHOLE_AXIS:
                shape += (lengths[axis],)
                strides += (steps[axis],)
            elif item is _NEW_AXIS:
                shape += (1,)
                strides += (0,)
            else:
                has_start, has_stop, has_step = item
                start = bounds[taken] if has_start else None
                stop = bounds[taken + has_start] if has_stop else None
                taken += has_start + has_stop + has_step
                step = bounds[taken - 1] if has_step else 1
                if not step:
                    return None
                span = range(lengths[axis])[start:stop:step]
                offset += span.start * steps[axis]
                shape += (len(span),)
                strides += (step * steps[axis],)
        spec = kind[shape, strides]
        return spec, offset if spec.size else 0, work, 0

    return rule


def assignment(call: Call, kind: Kind, declared: Rule) -> Rule | None:
    """`x[index] = value` for a basic index. Unlike the declaration's, its spec has a layout."""
    select = selection(call, kind, declared)
    if select is None:
        return None

    def of_number(x: Tensor, *bounds: int) -> Sized | None:
        found = select(x, *bounds)
        return found and (found[0], found[1], found[0].size, 0)

    def of_tensor(x: Tensor, value: Tensor, *bounds: int) -> Sized | None:
        if (found := select(x, *bounds)) is None:
            return None
        region = found[0]
        if value.shape and value.shape != region.shape:
            if _broadcast(value.shape, region.shape) != region.shape:
                if declared(x, value, *bounds) is None:
                    return None
        return region, found[1], region.size, 0

    return of_number if type(call.arguments["value"]) is Scalar else of_tensor


def _broadcast(first: Ints, second: Ints) -> Ints | None:
    if len(first) < len(second):
        first, second = second, first
    shape = [*first]
    for axis, length in enumerate(second, len(first) - len(second)):
        if shape[axis] == 1:
            shape[axis] = length
        elif length != 1 and length != shape[axis]:
            return None
    return tuple(shape)


def elementwise(call: Call, kind: Kind, declared: Rule) -> Rule | None:
    """One step for each element of the operands' common shape, and no working memory."""

    def unary(x: Tensor) -> Sized | None:
        return (kind[x.shape], 0, x.size, 0) if 0 < x.size <= _HUGE else declared(x)

    def binary(x1: Tensor, x2: Tensor) -> Sized | None:
        shape: Ints | None = x1.shape
        if (work := x1.size + x2.size) > _HUGE:
            return declared(x1, x2)
        if x2.shape and x2.shape != shape:
            shape = _broadcast(x1.shape, x2.shape) if shape else x2.shape
            if shape is None or x1.size * x2.size > _HUGE:
                return declared(x1, x2)
        spec = kind[shape]
        return (
            (spec, 0, work if work > spec.size else spec.size, 0) if spec.size else declared(x1, x2)
        )

    def in_place(*specs: Tensor) -> Sized | None:
        shape, work = specs[-1].shape, 0
        for x in specs[:-1]:
            if x.shape and x.shape != shape and _broadcast(x.shape, shape) != shape:
                return None
            work += x.size
        spec = kind[shape]
        return (
            (spec, 0, work if work > spec.size else spec.size, 0) if spec.size else declared(*specs)
        )

    return in_place if call.write else {1: unary, 2: binary}.get(len(call.reads))  # type: ignore[return-value]


def reduction(call: Call, kind: Kind, declared: Rule) -> Rule | None:
    """One pass over `x`, which leaves the axes that are not in `axis`."""
    x, axis, keepdims = (call.arguments[name] for name in ("x", "axis", "keepdims"))
    chosen = range(x.ndim) if axis is None else (axis,) if isinstance(axis, int) else axis
    reduced = {each % x.ndim for each in chosen}
    kept = [None if n in reduced else n for n in range(x.ndim) if keepdims or n not in reduced]

    def rule(x: Tensor) -> Sized | None:
        if not 0 < x.size <= SMALL_WORK // 4:  # more could need working memory that is charged
            return declared(x)
        return kind[tuple([1 if n is None else x.shape[n] for n in kept])], 0, x.size, 0

    return rule


def product(call: Call, kind: Kind, declared: Rule) -> Rule | None:
    """`x1 @ x2`, where two stacks of matrices have the same shape."""
    x1, x2 = call.reads
    stacks = max(x1.ndim, x2.ndim) > 2
    if not (x1.ndim and x2.ndim):
        return None
    if stacks and (x1.ndim != x2.ndim or call.op.name != "matmul"):
        return None
    inner, speedup = max(x2.ndim - 2, 0), BLAS_SPEEDUP if kind.dtype in dtypes.INEXACT else 1

    def rule(x1: Tensor, x2: Tensor) -> Sized | None:
        left, right, work = x1.shape, x2.shape, x1.size + x2.size
        fit = left[-1] == right[inner] and (not stacks or left[:-2] == right[:-2])
        if fit and x1.size and x2.size and work <= SMALL_WORK:
            spec = kind[left[:-1] + right[inner + 1 :]]
            work = max(work, spec.size, spec.size * left[-1] // speedup)
            if work <= SMALL_WORK:
                return spec, 0, work, 0
        return declared(x1, x2)

    return rule
