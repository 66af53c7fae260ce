"""Moving an array a piece at a time, so that no copy of the whole is needed."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorwire_api.limits import MIB
from tensorwire_api.schema.spec import Ints

CHUNK_BYTES = MIB


def blocks(
    shape: Ints, itemsize: int, limit: int = CHUNK_BYTES
) -> Iterator[tuple[int | slice | EllipsisType, ...]]:
    """Indices that cut an array into views of at most `limit` bytes, in C order."""
    if math.prod(shape) * itemsize <= limit:
        if math.prod(shape):
            yield (...,)
        return
    row = math.prod(shape[1:]) * itemsize
    if row <= limit:
        yield from ((slice(i, i + limit // row),) for i in range(0, shape[0], limit // row))
    else:
        for i in range(shape[0]):
            yield from ((i, *rest) for rest in blocks(shape[1:], itemsize, limit))


def as_bytes(array: NDArray[Any]) -> memoryview:
    """The bytes of a C-contiguous array of any dtype and shape, with no copy."""
    return array.reshape(-1).view(np.uint8).data
