"""Arithmetic on PyTorch's strides, which count elements.

An *order* lists a tensor's axes from the slowest in memory to the fastest. None is C order.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from tensorwire_api.schema.spec import Ints, c_strides

Order: TypeAlias = Ints | None


def _or_none(order: Sequence[int]) -> Order:
    return None if [*order] == sorted(order) else tuple(order)


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The elements from the first to the last."""
    return 0 if 0 in shape else 1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))


def order_of(strides: Sequence[int]) -> Order:
    """The order that these strides have."""
    return _or_none(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def dense(shape: Sequence[int], order: Order) -> Ints:
    """The strides of a tensor with no gaps."""
    if order is None:
        return c_strides(tuple(shape), 1)
    steps = dict(zip(order, c_strides(tuple(shape[axis] for axis in order), 1), strict=True))
    return tuple(steps[axis] for axis in range(len(shape)))


def is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements fill their span, once each."""
    triples = zip(shape, strides, dense(shape, order_of(strides)), strict=True)
    return all(length < 2 or given == packed for length, given, packed in triples)


def format_order(rank: int, memory_format: Any) -> Order:
    """The order of a `torch.memory_format`."""
    needed = {torch.channels_last: 4, torch.channels_last_3d: 5}.get(memory_format)
    if needed is None:
        return None
    if rank != needed:
        raise RuntimeError(f"required rank {needed} tensor to use {memory_format} format")
    return (0, *range(2, rank), 1)


def channels_order(tensor: Any) -> Order:
    """The order of an image's result: channels last if it has them last, and otherwise C order."""
    if tensor.dim() not in (4, 5) or tensor.is_contiguous():
        return None
    return format_order(tensor.dim(), torch._prims_common.suggest_memory_format(tensor))


@functools.lru_cache(4096)
def elementwise_order(*layouts: tuple[Ints, Ints]) -> Order:
    """The order of a pointwise result, from each operand's shape and strides, as in PyTorch.

    For each pair of axes, the first operand that steps along both decides.
    """
    shape = np.broadcast_shapes(*(each for each, _ in layouts))
    rank, steps = len(shape), []
    for own, strides in layouts:
        triples = zip(own[::-1], strides[::-1], shape[::-1], strict=False)
        backwards = [step if length == full else 0 for length, step, full in triples]
        steps.append([0] * (rank - len(own)) + backwards[::-1])

    def is_slower(first: int, second: int) -> bool | None:
        for each in steps:
            if each[first] and each[second]:
                if each[first] != each[second]:
                    return each[first] > each[second]
                if shape[first] > shape[second]:
                    return True
        return None

    fastest_first = [*range(rank)][::-1]
    for start in range(1, rank):  # an insertion sort, which passes over undecided pairs
        moving = start
        for place in reversed(range(start)):
            slower = is_slower(fastest_first[place], fastest_first[moving])
            if slower is False:
                break
            if slower:
                fastest_first[place], fastest_first[moving] = (
                    fastest_first[moving],
                    fastest_first[place],
                )
                moving = place
    return _or_none(fastest_first[::-1])
