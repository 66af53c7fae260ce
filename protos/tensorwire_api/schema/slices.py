"""Working in slices, so that an op's working memory stops growing with its operands.

A *row* is the least work that a kernel can do by itself. A declaration charges `slice_bytes`, and
its kernel walks `slices` with the same bytes a row, so the two cannot disagree.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from tensorwire_api.limits import MIB
from tensorwire_api.schema.spec import Ints

#: The working memory of one slice, unless a single row needs more.
SLICE_BYTES = 16 * MIB


def _rows_at_once(row_bytes: int) -> int:
    return max(SLICE_BYTES // max(row_bytes, 1), 1)


def slice_bytes(shape: Ints, row_bytes: int) -> int:
    """The working memory of the largest slice, where each position in `shape` is a row."""
    return min(math.prod(shape), _rows_at_once(row_bytes)) * row_bytes


def slices(shape: Ints, row_bytes: int) -> Iterator[tuple[slice, ...]]:
    """Indices that cover `shape` in C order. Each has a start and a stop for every axis."""
    if 0 in shape:
        return iter(())
    room, cuts = _rows_at_once(row_bytes), []
    for length in reversed(shape):
        step = min(room, length)
        cuts.append([slice(start, min(start + step, length)) for start in range(0, length, step)])
        room = max(room // length, 1)
    return itertools.product(*reversed(cuts))
