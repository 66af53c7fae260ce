"""Views with strides of the caller's choice."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, Operand, Shape, normalized
from tensorwire._ops import main as ops
from tensorwire_api.ops import layouts
from tensorwire_api.schema.spec import Ints, c_strides


def _reaches_into_base(x: Array, shape: Ints, strides: Ints) -> bool:
    base = x.base
    if base is None or base.dtype != x.dtype or len(shape) != len(strides) or 0 in shape:
        return False
    (low, high), (lowest, highest) = layouts.span(shape, strides), layouts.span(x.shape, x.strides)
    return base.flags.forc and (low < lowest or high > highest)


def _from_base(x: Array, shape: Ints, strides: Ints) -> Array:
    """The same view, made forwards from its lowest element, since the op starts at a first one."""
    flat = ops.reshape(x._base.T if x._base.flags.fnc else x._base, -1)
    lowest = int(flat._run(layouts.distance, x)[1]) + layouts.span(shape, strides)[0]
    rest = flat[lowest // x.itemsize :] if lowest >= 0 else flat[:0]
    view = rest._run(layouts.as_strided, shape, [*map(abs, strides)])
    return ops.flip(view, axis=[axis for axis, step in enumerate(strides) if step < 0])


@normalized
def as_strided(
    x: Operand,
    shape: Shape | None = None,
    strides: Axes = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """A view from the first element of `x`, with `strides` in bytes. It must lie within `x.base`.

    If it may hold an element twice, it is read-only. If it reaches outside `x`, this waits.
    """
    shape = x.shape if shape is None else shape
    if strides is None:
        strides = c_strides(shape, x.itemsize) if x.flags.c_contiguous else x.strides
    steps = (strides,) if isinstance(strides, int) else strides
    if _reaches_into_base(x, shape, steps):
        view = _from_base(x, shape, steps)
    else:
        view = x._run(layouts.as_strided, shape, steps)
    return view if writeable and not x._spec.readonly else ops.broadcast_to(view, shape)


@normalized
def sliding_window_view(
    x: Operand,
    window_shape: Shape,
    axis: Axes = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A view of every window of `window_shape` along `axis`, by default every axis.

    It is read-only if the windows overlap, whatever `writeable` says.
    """
    view = ops.sliding_window_view(x, window_shape, axis)
    return as_strided(x, view.shape, view.strides) if writeable else view
