"""The padding kernel. NumPy's own loops in Python when a short axis gets a wide border."""

from typing import Any

from tensorwire_api.ops import windows
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scalars import as_element


def _sources(xp: Namespace, places: NDArray, length: int, mode: str) -> NDArray:
    """The element that each place repeats, both counted from the first of `length` elements."""
    if mode == "edge" or length == 1:
        return places.clip(0, length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length - 2 * (mode == "reflect")
    places = places % period
    return xp.minimum(places, period - (mode == "symmetric") - places)


@kernel(windows.pad)
def pad(
    xp: Namespace,
    x: NDArray,
    /,
    pad_width: windows.PadWidth,
    mode: str,
    *,
    constant_values: Any,
    result: Tensor,
) -> NDArray:
    pairs = windows.pad_pairs(pad_width, x.ndim)
    middle = [slice(before, before + n) for (before, _), n in zip(pairs, x.shape, strict=True)]
    padded = xp.empty(result.shape, result.dtype)
    padded[(*middle, ...)] = x
    given = as_element(0 if constant_values is None else constant_values, x.dtype)
    constants = xp.broadcast_to(xp.asarray(given).astype(x.dtype), (x.ndim, 2))
    for axis, inner in enumerate(middle):
        # Earlier axes are whole by now and later ones are not, so the last axis decides a corner.
        along = padded[(..., *middle[axis + 1 :])].swapaxes(0, axis)
        for side, (start, stop) in enumerate([(0, inner.start), (inner.stop, len(along))]):
            if start == stop:
                continue
            if mode == "constant":
                along[start:stop] = constants[axis, side]
            else:
                places = xp.arange(start - inner.start, stop - inner.start)
                along[start:stop] = along[inner][_sources(xp, places, x.shape[axis], mode)]
    return padded
