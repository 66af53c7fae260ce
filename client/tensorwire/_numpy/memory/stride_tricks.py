"""Views with strides of the caller's choice."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._numpy.normalize import Axes, Operand, Shape, normalized
from tensorwire._ops import main as ops
from tensorwire_api.ops import layouts
from tensorwire_api.schema.spec import c_strides


@normalized
def as_strided(
    x: Operand,
    shape: Shape | None = None,
    strides: Axes = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """A view from the first element of `x`, with `strides` in bytes. It must lie within `x`.

    If it may hold an element twice, it is read-only.
    """
    shape = x.shape if shape is None else shape
    if strides is None:
        strides = c_strides(shape, x.itemsize) if x.flags.c_contiguous else x.strides
    view = x._run(layouts.as_strided, shape, strides)
    return view if writeable else ops.broadcast_to(view, shape)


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
