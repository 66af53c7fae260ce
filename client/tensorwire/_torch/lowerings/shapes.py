"""Joining, rearranging and padding; ranges and other new tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from tensorwire._core.array import Array
from tensorwire._ops import main as xp
from tensorwire._torch.axes import axes_of, axis_of, padded
from tensorwire._torch.devices import OURS, THEIRS
from tensorwire._torch.registry import LackingError, expect, kernel, lowers
from tensorwire._torch.tensors import Tensor, cast, device_of, store


def _promoted(arrays: Sequence[Array]) -> list[Array]:
    kinds = {THEIRS[each.dtype] for each in arrays}
    dtype = OURS[functools.reduce(torch.promote_types, kinds)]
    return [cast(each, dtype) for each in arrays]


@lowers("cat", like=0)
def _cat(arrays: list[Array], dim: int) -> Array:
    expect(arrays and all(each.ndim for each in arrays))
    arrays = _promoted(arrays)
    joined = [each for each in arrays if each.shape != (0,)]  # those fit any shape
    return xp.concat(joined, axis=dim) if joined else arrays[0]


@lowers("stack")
def _stack(arrays: list[Array], dim: int) -> Array:
    return xp.stack(_promoted(arrays), axis=dim)


@lowers("flip")
def _flip(x: Array, dims: list[int]) -> Array:
    return xp.flip(x, axis=axes_of(x, dims)) if dims else x


@lowers("roll")
def _roll(x: Array, shifts: list[int], dims: list[int]) -> Array:
    expect(len(shifts) == (len(dims) or 1))
    return xp.roll(x, shifts, axis=dims or None)


@lowers("repeat")
def _repeat(x: Array, counts: list[int]) -> Array:
    expect(len(counts) >= x.ndim)
    return xp.tile(x, counts)


@lowers("tril")
def _tril(x: Array, k: int) -> Array:
    expect(x.ndim > 1)
    return xp.tril(x, k=k)


@lowers("triu")
def _triu(x: Array, k: int) -> Array:
    expect(x.ndim > 1)
    return xp.triu(x, k=k)


@lowers("constant_pad_nd", like=0)
def _pad(x: Array, pad: list[int], value: Any) -> Array:
    expect(len(pad) <= 2 * x.ndim)
    value = x.dtype.type(value).item()
    return padded(x, [*zip(pad[::2], pad[1::2], strict=True)][::-1], value)


@lowers("unfold_backward", widen=True)
def _unfold_backward(grad: Array, shape: list[int], dim: int, size: int, step: int) -> Array:
    result = xp.zeros(tuple(shape or [1]), dtype=grad.dtype, device=grad.device)
    if grad.size:
        axis = axis_of(result, dim)
        grad = xp.moveaxis(grad if shape else grad[None], -1, axis + 1)
        starts = xp.arange(grad.shape[axis], device=grad.device) * step
        places = starts[:, None] + xp.arange(size, device=grad.device)
        xp.scatter_add(result, (*[slice(None)] * axis, places), grad)
    return xp.reshape(result, tuple(shape))


def _filled(out: Tensor, values: Array) -> Tensor:
    if out.numel() != values.size or out.dim() < values.ndim:
        out.resize_(values.shape)
    store(
        out,
        xp.reshape(values, tuple(out.shape)) if out.dim() != values.ndim else values,
        is_new=True,
    )
    return out


@kernel("arange.start_out")
def _arange(start: Any, end: Any, step: Any, out: Tensor) -> Tensor:
    if out.dtype is torch.int64 and not all(type(each) is int for each in (start, end, step)):
        raise LackingError
    expect(step and (end - start) * step >= 0 and math.isfinite(end - start))
    expect(out.dtype is not torch.bool and not out.is_complex())
    if all(type(each) is int for each in (start, end, step)):
        return _filled(out, xp.arange(start, end, step, device=device_of(out)))
    count = math.ceil((end - start) / step)
    if not out.is_floating_point():
        start, step = int(start), int(step)
    return _filled(out, start + step * xp.arange(count, device=device_of(out)))


def _spaced(start: Any, end: Any, count: int, out: Tensor) -> Array:
    expect(count >= 0 and (out.is_complex() or complex not in (type(start), type(end))))
    if not (out.is_floating_point() or out.is_complex()):
        start, end = int(start), int(end)
    return xp.linspace(start, end, count, device=device_of(out))


@kernel("linspace.out")
def _linspace(start: Any, end: Any, count: int, out: Tensor) -> Tensor:
    return _filled(out, _spaced(start, end, count, out))


@kernel("logspace.out")
def _logspace(start: Any, end: Any, count: int, base: float, out: Tensor) -> Tensor:
    return _filled(out, xp.pow(base, _spaced(start, end, count, out)))


@kernel("eye.m_out")
def _eye(rows: int, columns: int, out: Tensor) -> Tensor:
    out.resize_(rows, columns)
    return _filled(out, xp.eye(rows, columns, dtype=OURS[out.dtype], device=device_of(out)))


@kernel("eye.out")
def _square_eye(rows: int, out: Tensor) -> Tensor:
    return _eye(rows, rows, out)
