"""`pad`. The op has five modes, and the others are joined here an axis at a time."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._core.conversion import asarray
from tensorwire._core.scalars import as_array
from tensorwire._numpy.host import downloaded
from tensorwire._numpy.normalize import Operand, normalized
from tensorwire._numpy.operands import as_inexact, axis_in, cast, spread
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors
from tensorwire_api.schema.checks import require_at_least

__all__ = ["pad"]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": ops.max,
    "minimum": ops.min,
    "mean": ops.mean,
    "median": ops.median,
}
#: Each mode, with the one setting that it takes.
_SETTINGS: dict[str, str | None] = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("edge", "wrap", "empty")),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(_STATISTICS, "stat_length"),
}


def _pairs(value: Any, x: Array, name: str) -> list[Any]:
    """One value, one pair or a pair for each axis, as a pair for each axis."""
    given = np.asarray(downloaded(value), object)
    rows, columns = (1, 1, *given.shape)[-2:]
    if given.ndim > 2 or rows not in (1, x.ndim) or columns not in (1, 2):
        raise errors.ShapeError(
            "{argument} must be one {what}, one pair, or a pair for each of {ndim} axes",
            what="width" if name == "pad_width" else "value",
            argument=name,
            ndim=x.ndim,
        )
    return np.broadcast_to(given, (x.ndim, 2)).tolist()  # type: ignore[no-any-return]


def _widths(pad_width: Any, x: Array) -> list[Any]:
    if isinstance(pad_width, dict):
        by_axis = {axis_in(x, axis): np.resize(each, 2) for axis, each in pad_width.items()}
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(x.ndim)]
    widths = _pairs(pad_width, x, "pad_width")
    if not all(isinstance(n, int | np.integer) for pair in widths for n in pair):
        raise errors.SignatureError("pad_width must be integers")
    require_at_least(0, pad_width=min(map(min, widths), default=0))
    return widths


@normalized
def pad(
    array: Operand,
    pad_width: Any,
    mode: str | Callable[..., Any] = "constant",
    *,
    constant_values: Any = None,
    **kwargs: Any,
) -> Array:
    """`array` with elements added before and after each axis, by any of NumPy's modes."""
    widths = _widths(pad_width, array)
    if constant_values is not None:
        kwargs["constant_values"] = constant_values
    if callable(mode):
        return _by_callback(array, widths, mode, kwargs)
    require_choice("pad", mode, [*_SETTINGS])
    setting = kwargs.pop(_SETTINGS[mode] or "", None)
    if kwargs:
        raise errors.InvalidValueError(
            "mode '{mode}' takes no {argument}", mode=mode, argument=min(kwargs)
        )
    if not array.ndim:
        return as_array(ops.copy(array))
    if mode in ("constant", "empty"):
        return ops.pad(array, widths, constant_values=setting)
    if mode in ("edge", "wrap", "reflect", "symmetric") and setting != "odd":
        return ops.pad(array, widths, mode)  # type: ignore[arg-type]
    settings = _pairs(setting, array, _SETTINGS[mode] or "")
    x = array
    for axis, (before, after) in enumerate(widths):
        x = ops.moveaxis(x, axis, 0)
        if not len(x) and (before or after):
            raise errors.ShapeError("mode '{mode}' cannot extend an empty axis", mode=mode)
        first = [_border(x[::-1], before, mode, settings[axis][0])[::-1]] if before else []
        last = [_border(x, after, mode, settings[axis][1])] if after else []
        x = ops.concat([ops.moveaxis(each, 0, axis) for each in (*first, x, *last)], axis=axis)
    return x


def _border(x: Array, width: int, mode: str, setting: Any) -> Array:
    """What follows the end of the first axis."""
    if mode in _STATISTICS:
        if setting is not None and setting < (mode in ("maximum", "minimum")):
            raise errors.InvalidValueError(
                "stat_length is {value}, which is too few", value=setting
            )
        near = x if setting is None else x[max(len(x) - int(setting), 0) :]
        value = _STATISTICS[mode](near, axis=0)
        value = ops.round(value) if x.dtype in dtypes.INTEGER else value
        return ops.broadcast_to(cast(value, x.dtype), (width, *x.shape[1:]))
    if mode == "linear_ramp":
        end = asarray(setting or 0, device=x.device)
        steps = spread(ops.arange(width - 1, -1, -1, device=x.device), 0, x.ndim)
        ramp = steps * ((as_inexact(x[-1]) - end) / width) + end
        return cast(ops.floor(ramp) if x.dtype in dtypes.INTEGER else ramp, x.dtype)
    length = len(x)
    while len(x) < length + width:  # each reflection doubles it
        mirrored = x[-2::-1] if mode == "reflect" and length > 1 else x[::-1]
        x = ops.concat([x, cast(2 * x[-1] - mirrored[: length + width - len(x)], x.dtype)])
    return x[length:]


def _by_callback(x: Array, widths: list[Any], fill: Callable[..., Any], settings: Any) -> Array:
    padded = ops.pad(x, widths)
    for axis, pair in enumerate(widths):
        rows = ops.moveaxis(padded, axis, -1)
        for index in itertools.product(*map(range, rows.shape[:-1])):
            fill(rows[(*index, ...)], tuple(pair), axis, settings)
    return padded
