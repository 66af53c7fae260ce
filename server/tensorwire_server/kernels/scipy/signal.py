"""Kernels for the filters of signals, and for windows."""

from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError
from tensorwire_api.ops.scipy import signal
from tensorwire_api.schema.slices import slices
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends import scipy_module
from tensorwire_server.backends.base import Namespace, NDArray
from tensorwire_server.kernels.registry import kernel
from tensorwire_server.kernels.scipy.support import from_host, to_host

_IN_CACHE = 64  # so many parts of a slice, so that each is summed inside a CPU's cache
_MOST_FEEDBACK = 512  # coefficients; CuPy gives each a thread of one block


@kernel(signal.correlate, widen=dtypes.HALF)
def correlate(xp: Namespace, x: NDArray, weights: NDArray, /, *, result: Tensor) -> NDArray:
    if xp is not np and x.dtype in dtypes.INEXACT:
        mirrored = weights[(slice(None, None, -1),) * x.ndim]
        return scipy_module(xp, "signal").convolve(x, mirrored, "valid", "direct")
    # SciPy's direct way keeps the GIL, and CuPy's sums integers as floats.
    sums = xp.zeros(result.shape, x.dtype)

    def window(corner: Any, shape: Any) -> NDArray:
        return x[tuple(slice(start, start + n) for start, n in zip(corner, shape, strict=True))]

    if result.size < weights.size:
        for at in np.ndindex(result.shape):
            terms = window(at, weights.shape) * weights
            sums[at] = terms.any() if x.dtype == dtypes.bool_ else terms.sum().astype(x.dtype)
        return sums
    for part in slices(result.shape, x.itemsize * (_IN_CACHE if xp is np else 1)):
        total = sums[part]
        for at in np.ndindex(weights.shape):
            corner = [cut.start + n for cut, n in zip(part, at, strict=True)]
            total += window(corner, total.shape) * weights[at]
    return sums


@kernel(signal.lfilter)
def lfilter(xp: Namespace, b: NDArray, a: NDArray, x: NDArray, zi: NDArray, /) -> Any:
    if a[0] == 0:
        raise InvalidValueError("the first coefficient of a is 0")
    if not x.size:
        return x, zi
    if xp is np or a.size > _MOST_FEEDBACK:
        b, a, x, zi = (to_host(xp, each) for each in (b, a, x, zi))
        found = scipy_module(np, "signal").lfilter(b, a, x, -1, zi)
        return [from_host(xp, each) for each in found]
    return _with_state(xp, b / a[0], a / a[0], x, zi)


def _with_state(xp: Namespace, b: NDArray, a: NDArray, x: NDArray, zi: NDArray) -> Any:
    """CuPy's state is past inputs and outputs. SciPy's is what they have yet to add to the sums."""
    run, one = scipy_module(xp, "signal").lfilter, xp.ones(1, x.dtype)
    length, order, zeros = x.shape[-1], zi.shape[-1], xp.zeros(zi.shape, x.dtype)
    forward = run(b, one, xp.concatenate([x, zeros], -1))
    forward[..., :order] += zi
    y = forward[..., :length]
    if a.size == 1:
        return y, forward[..., length:]
    y = run(one, a, y)
    feedback = run(a, one, xp.concatenate([y[..., -order:], zeros], -1))
    return y, forward[..., length:] - feedback[..., -order:]


@kernel(signal.sosfilt)
def sosfilt(xp: Namespace, sos: NDArray, x: NDArray, zi: NDArray, /) -> Any:
    if (sos[:, 3] != 1).any():
        raise InvalidValueError("sos[:, 3] must be all ones")
    if not x.size:
        return x, zi
    if xp is np:
        return scipy_module(np, "signal").sosfilt(sos.copy(), x, -1, zi)
    zf = xp.empty(zi.shape, zi.dtype)
    for number, section in enumerate(sos):
        x, zf[number] = _with_state(xp, section[:3], section[3:], x, zi[number])
    return x, zf


@kernel(signal.upfirdn)
def upfirdn(xp: Namespace, h: NDArray, x: NDArray, /, up: int, down: int) -> NDArray:
    return scipy_module(xp, "signal").upfirdn(h, xp.ascontiguousarray(x), up, down)


@kernel(signal.get_window)
def get_window(
    xp: Namespace, name: str, length: int, /, parameters: tuple[float, ...], *, periodic: bool
) -> NDArray:
    given: list[Any] = [parameters] if name == "general_cosine" else [*parameters]
    if name == "taylor" and given:
        given[0] = int(given[0])
    try:  # on the host for either back end, since a window is small
        found = scipy_module(np, "signal").get_window((name, *given), length, periodic)
    except (ValueError, TypeError, ArithmeticError, LookupError) as error:
        raise InvalidValueError("window '{window}': {cause}", window=name, cause=error) from None
    return from_host(xp, np.real(found).astype(dtypes.float64).reshape(length))
