"""Activations and normalisations, with the results of `torch.nn.functional`."""

import math
from typing import Literal

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_api.errors import InvalidValueError, ShapeError
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.argtypes import Shape
from tensorwire_api.schema.checks import (
    require_at_least,
    require_dtype,
    require_fits,
    require_ndim,
    resolve_axis,
)
from tensorwire_api.schema.declare import op
from tensorwire_api.schema.slices import slice_bytes
from tensorwire_api.schema.spec import Ints, Tensor


class _Activation(Elementwise):
    def _check(self, operands: tuple[Tensor, ...], loop: tuple[DType, ...]) -> None:
        require_dtype(dtypes.REAL, x=operands[0])
        require_fits(dtypes.int64, *operands)  # NumPy takes a greater int for an object


relu = _Activation("nn.relu", "`maximum(x, 0)`.", np.positive)
sigmoid = _Activation("nn.sigmoid", "`1 / (1 + exp(-x))`, with no overflow on the way.", np.exp)
tanh = _Activation("nn.tanh", "The hyperbolic tangent.", np.tanh)


def row_bytes(row: Ints, dtype: DType) -> int:
    """Working memory to map a row of this shape: a widened copy, and four more on the way."""
    return 5 * math.prod(row) * dtypes.widened(dtype).itemsize


def _row_by_row(x: Tensor, axes: Ints, steps: int, *, held: int = 0) -> Tensor:
    """A result like `x`, in which elements depend on each other only along `axes`."""
    require_dtype(dtypes.FLOAT, x=x)
    outer = tuple(length for axis, length in enumerate(x.shape) if axis not in axes)
    scratch = slice_bytes(outer, row_bytes(tuple(x.shape[axis] for axis in axes), x.dtype))
    return Tensor(x.shape, x.dtype).costs(work=steps * x.size, scratch=scratch + held)


def _as_float(x: Tensor) -> Tensor:
    return Tensor(x.shape, dtypes.float64) if x.dtype in dtypes.INTEGER else x


def require_parameters(shape: Ints, /, **parameters: Tensor | None) -> None:
    """Each parameter that is given is a floating-point tensor of `shape`."""
    for name, tensor in parameters.items():
        if tensor is None:
            continue
        require_dtype(dtypes.FLOAT, **{name: tensor})
        if tensor.shape != shape:
            raise ShapeError(
                "{argument} has shape {shape}, and must have {expected}",
                argument=name,
                shape=tensor.shape,
                expected=shape,
            )


def require_inference(**settings: float) -> None:
    """Each setting that only training turns on is off."""
    for name, value in settings.items():
        if value:
            raise InvalidValueError(
                "{argument} is {value}, but there is only inference", argument=name, value=value
            )


@op(namespace="nn")
def elu(x: Tensor, /, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return _row_by_row(x, (), 8)


@op(namespace="nn")
def gelu(x: Tensor, /, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """`x` times the normal distribution function at `x`, or that function's "tanh" estimate."""
    return _row_by_row(x, (), 16)


@op(namespace="nn")
def silu(x: Tensor, /) -> Tensor:
    """`x * sigmoid(x)`."""
    return _row_by_row(x, (), 4)


@op(namespace="nn")
def softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `axis`. Large values do not overflow.

    Integers give float64.
    """
    return _row_by_row(_as_float(x), (resolve_axis(axis, x),), 5)


@op(namespace="nn")
def log_softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, which stays finite where that would round to 0."""
    return _row_by_row(_as_float(x), (resolve_axis(axis, x),), 5)


@op(namespace="nn")
def local_response_norm(
    x: Tensor, /, size: int, alpha: float = 0.0001, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """`x / (k + alpha * m) ** beta`, where `m` is the mean square over `size` channels.

    The channels are axis 1, and count as 0 past either end.
    """
    require_ndim(2, or_more=True, x=x)
    require_at_least(1, size=size)
    return _row_by_row(x, (1,), 16 + min(size, 2 * x.shape[1]))


@op(namespace="nn")
def batch_norm(
    x: Tensor,
    /,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-05,
) -> Tensor:
    """`(x - running_mean) / sqrt(running_var + eps) * weight + bias`, by the channels on axis 1.

    This is inference: `training` must be false, and `momentum` then has no effect.
    """
    require_inference(training=training)
    require_ndim(2, or_more=True, x=x)
    require_parameters(
        x.shape[1:2], running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    return _row_by_row(x, (), 4, held=row_bytes(x.shape[1:2], x.dtype))


def _over_last_axes(x: Tensor, normalized_shape: Ints, **parameters: Tensor | None) -> Tensor:
    if not normalized_shape or x.shape[-len(normalized_shape) :] != normalized_shape:
        raise ShapeError(
            "normalized_shape {normalized_shape} must be the end of shape {shape}",
            normalized_shape=normalized_shape,
            shape=x.shape,
        )
    require_parameters(normalized_shape, **parameters)
    return _row_by_row(x, tuple(range(x.ndim - len(normalized_shape), x.ndim)), 8)


@op(namespace="nn")
def layer_norm(
    x: Tensor,
    /,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-05,
) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes.

    Their lengths are `normalized_shape`.
    """
    return _over_last_axes(x, normalized_shape, weight=weight, bias=bias)


@op(namespace="nn")
def rms_norm(
    x: Tensor, /, normalized_shape: Shape, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the last axes.

    Their lengths are `normalized_shape`. `eps` is by default the machine epsilon of the dtype, or
    of float32 for the 16-bit floats.
    """
    return _over_last_axes(x, normalized_shape, weight=weight)
