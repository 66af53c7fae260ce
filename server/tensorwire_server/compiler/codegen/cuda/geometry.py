"""How a nest is spread over a GPU's threads.

The indices that a nest keeps are numbered in C order, as its *outputs*, and those that it reduces
as its *terms*. Along the last axis a thread may take a *pack* of elements, which counts as one.
Each output has a power of two of threads, all in one block, which take its terms in turn. Threads
that are neighbours are neighbours along the last axis, so that their accesses coalesce.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from tensorwire_server.compiler.nests.ir import Nest, UncompilableError

MOST_THREADS = 512
"""In a block. It leaves each thread 128 registers."""
NARROW = 2**30
"""Counts and distances under this are computed in 32 bits."""
LONG_CODE = 96
"""Instructions. A longer kernel is not unrolled, which would only make it slow to compile."""

#: Places in a launch's words. `SHIFT` is log2 of the threads that lie along the last axis. Then
#: come a divisor for each axis, and the signature's words, in which the last length counts packs.
OUTPUTS, TERMS, SHIFT, DIVISORS = range(4)

_WARP, _USUAL_THREADS = 32, 256
_BUSY = 1024  # threads that keep one multiprocessor's share of the memory busy
_SECTOR, _LINE, _PACK_BYTES, _MOST_PACKED = 32, 128, 16, 4
_SERIAL = 32  # terms that a thread should add one by one, at most, to lose few digits
_MOST_WORDS = 500  # a kernel's parameters have 4 KiB


class Style(NamedTuple):
    """What a kernel is keyed on beside its signature."""

    pack: int
    narrow: bool
    by_value: bool
    """Whether its words are a parameter, or else lie in device memory."""
    guarded: bool
    """Whether it stores nothing once an index of the call has been out of range."""


class Geometry(NamedTuple):
    """One launch of a kernel."""

    style: Style
    blocks: int
    threads: int
    words: tuple[int, ...]


def geometry(nest: Nest, words: list[int], multiprocessors: int, *, guarded: bool) -> Geometry:
    """The launch of a nest, given its signature's words."""
    fill, size = multiprocessors * _BUSY, max(x.dtype.itemsize for x in nest.accesses)
    pack = _pack(nest, size) if math.prod(nest.shape) >= fill else 1
    lengths = [*nest.shape[:-1], *[length // pack for length in nest.shape[-1:]]]
    terms = math.prod(lengths[n] for n in nest.reduced)
    outputs, along_rows = math.prod(lengths) // terms, len(lengths) - 1 in nest.reduced
    sharing = max(fill // outputs, terms // _SERIAL)
    if along_rows:
        together, sharing = 1, max(sharing, min(terms // 2, _WARP))
    else:
        # A block reads whole cache lines, unless that would leave multiprocessors with no block.
        width = min(max(outputs // multiprocessors * pack * size, _SECTOR), _LINE)
        together = min(_power_over(width // (pack * size) + 1) // 2, _power_over(outputs), _WARP)
    sharing = min(_power_over(min(sharing, terms)), MOST_THREADS // together)
    threads = max(min(_power_over(outputs) * sharing, _USUAL_THREADS), together * sharing, _WARP)
    blocks = -(-outputs // (threads // sharing))
    if blocks >= 2**31:
        raise UncompilableError("a kernel would have too many blocks")
    spans = [x.span(nest.shape) for x in nest.accesses if x.buffer]
    narrow = max(pack * outputs, pack * terms, *(high - low for low, high in spans)) < NARROW
    shift = (sharing if along_rows else threads // sharing).bit_length() - 1
    divisors = [_divisor(length) if narrow else 0 for length in lengths]
    every = outputs, terms, shift, *divisors, *lengths, *words[len(lengths) :]
    style = Style(pack, narrow, len(every) <= _MOST_WORDS, guarded)
    return Geometry(style, blocks, threads, every)


def _pack(nest: Nest, size: int) -> int:
    """More than 1 if packed operands are aligned, should their slots be. The kernel tests those."""
    pack = min(_PACK_BYTES // size, _MOST_PACKED)
    if nest.shape[-1] % pack or len(nest.code) > LONG_CODE:
        return 1
    for n, (buffer, offset, (*outer, last), dtype, _) in enumerate(nest.accesses):
        if buffer and last == dtype.itemsize:
            if math.gcd(offset, *outer) % (pack * last):
                return 1
        elif buffer and last and n < len(nest.results):
            return 1
    return pack


def _power_over(count: int) -> int:
    """The least power of two that is no less."""
    return 1 << max(count - 1, 0).bit_length()


def _divisor(length: int) -> int:
    """A factor, and above it a shift, that divide any number under 2**31 by `length`."""
    shift = 31 + (length - 1).bit_length()
    return shift << 32 | -(-(1 << shift) // length)
