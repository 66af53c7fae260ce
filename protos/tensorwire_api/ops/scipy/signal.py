"""Filters of signals, which lie along the last axis, and windows."""

import math
from typing import Literal, NamedTuple, TypeAlias

from tensorwire_api import dtypes
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.limits import Limit
from tensorwire_api.schema.argtypes import Device
from tensorwire_api.schema.checks import (
    require_at_least,
    require_dtype,
    require_ndim,
    require_same_dtype,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor

PRECISE = (dtypes.float32, dtypes.float64, *dtypes.COMPLEX)
"""The dtypes that SciPy's and CuPy's routines compute in."""
WINDOW_TERMS = Limit("terms of a cosine or Taylor window", 256)

Window: TypeAlias = Literal[
    "barthann",
    "bartlett",
    "blackman",
    "blackmanharris",
    "bohman",
    "boxcar",
    "chebwin",
    "cosine",
    "dpss",
    "exponential",
    "flattop",
    "gaussian",
    "general_cosine",
    "general_gaussian",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "kaiser_bessel_derived",
    "lanczos",
    "nuttall",
    "parzen",
    "taylor",
    "triang",
    "tukey",
]

_A_CALL = 2000  # element steps, which is what a round of a loop in Python takes


def _require_signal(x: Tensor, **vectors: Tensor) -> None:
    require_ndim(1, or_more=True, x=x)
    require_dtype(PRECISE, x=x)
    require_same_dtype(x=x, **vectors)
    require_ndim(1, or_more=False, **vectors)
    require_at_least(1, **{f"the length of {name}": each.size for name, each in vectors.items()})


def _state(x: Tensor, zi: Tensor, shape: Ints) -> Tensor:
    require_same_dtype(x=x, zi=zi)
    if zi.shape != shape:
        raise ShapeError(
            "zi has shape {shape}, and needs {expected}", shape=zi.shape, expected=shape
        )
    return Tensor(shape, x.dtype)


@op(namespace="signal", function=False)
def correlate(x: Tensor, weights: Tensor, /) -> Tensor:
    """The sum of `weights` times the elements of `x`, at each place where all of them fit."""
    require_same_dtype(x=x, weights=weights)
    require_ndim(1, or_more=True, x=x)
    lengths = [n - k + 1 for n, k in zip(x.shape, weights.shape, strict=False)]
    if x.ndim != weights.ndim or not weights.size or min(lengths) < 1:
        raise ShapeError(
            "shape {window} does not fit in {shape}", window=weights.shape, shape=x.shape
        )
    result, itemsize = Tensor(tuple(lengths), x.dtype), dtypes.widened(x.dtype).itemsize
    return result.costs(
        work=result.size * weights.size + _A_CALL * min(result.size, weights.size),
        scratch=slice_bytes(result.shape, itemsize) + 2 * itemsize * weights.size,
    )


class Filtered(NamedTuple):
    """A filter's output, and its state afterwards."""

    y: Tensor
    zf: Tensor


@op(namespace="signal", function=False)
def lfilter(b: Tensor, a: Tensor, x: Tensor, zi: Tensor, /) -> Filtered:
    """`x` through the filter `b / a`, from the state `zi` of its transposed direct form II."""
    _require_signal(x, b=b, a=a)
    order, rows = max(a.size, b.size) - 1, math.prod(x.shape[:-1])
    state = _state(x, zi, (*x.shape[:-1], order))
    work = (x.size + state.size) * (4 + 2 * order) + rows * _A_CALL * (a.size == 1)
    scratch = 5 * (x.nbytes + 2 * state.nbytes) + 4 * (a.nbytes + b.nbytes)
    return Filtered(Tensor(x.shape, x.dtype).costs(work=work, scratch=scratch), state)


@op(namespace="signal", function=False)
def sosfilt(sos: Tensor, x: Tensor, zi: Tensor, /) -> Filtered:
    """`x` through second-order sections, from the states `zi`, of shape `(sections, ..., 2)`."""
    _require_signal(x)
    require_same_dtype(x=x, sos=sos)
    if sos.shape[1:] != (6,) or not sos.size:
        raise ShapeError("sos has shape {shape}, and needs (sections, 6)", shape=sos.shape)
    state = _state(x, zi, (sos.shape[0], *x.shape[:-1], 2))
    work, scratch = sos.size * (x.size + _A_CALL), 5 * x.nbytes + 3 * state.nbytes + sos.nbytes
    return Filtered(Tensor(x.shape, x.dtype).costs(work=work, scratch=scratch), state)


@op(namespace="signal", function=False)
def upfirdn(h: Tensor, x: Tensor, /, up: int = 1, down: int = 1) -> Tensor:
    """Every `down`th element of the full convolution of `h` with `x`, spread out `up` times."""
    _require_signal(x, h=h)
    require_at_least(1, up=up, down=down, **{"the length of x": x.shape[-1]})
    if max(up, down) >= 2**31:
        raise InvalidValueError("up and down must be below 2**31")
    length = ((x.shape[-1] - 1) * up + h.size - 1) // down + 1
    result = Tensor((*x.shape[:-1], length), x.dtype)
    return result.costs(
        work=result.size * (8 + h.size // up) + 4 * up,
        scratch=x.nbytes + result.nbytes + 4 * (h.size + up) * x.dtype.itemsize,
    )


@op(namespace="signal", function=False)
def get_window(
    name: Window,
    length: int,
    /,
    parameters: tuple[float, ...] = (),
    *,
    periodic: bool = True,
    device: Device | None = None,
) -> Tensor:
    """One of `scipy.signal.windows`. Those of "general_cosine" are its coefficients."""
    require_at_least(1, length=length)
    if not all(map(math.isfinite, parameters)):
        raise InvalidValueError("the window's parameters {value} are not finite", value=parameters)
    terms = int(abs(parameters[0])) if name == "taylor" and parameters else len(parameters)
    WINDOW_TERMS.check(terms)
    return Tensor((length,), dtypes.float64).costs(
        work=(length + _A_CALL) * (256 + 16 * terms), scratch=(256 + 24 * terms) * length
    )
