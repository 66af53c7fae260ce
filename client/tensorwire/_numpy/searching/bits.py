"""Packing bits into bytes, and unpacking them."""

from __future__ import annotations

from tensorwire._core.array import Array
from tensorwire._core.checks import require_choice
from tensorwire._numpy.normalize import Integer, Operand, normalized
from tensorwire._numpy.operands import along, as_mask, cast, packed
from tensorwire._ops import main as ops
from tensorwire_api import dtypes, errors

__all__ = ["packbits", "unpackbits"]

# Eight bytes are handled at once, as one little-endian word. Multiplying by one of these moves the
# lowest bit of each byte into the word's highest byte; the first also spreads one byte's bits out.
_GATHERS = {"big": 0x8040201008040201, "little": 0x0102040810204080}
_LOWEST_BITS = 0x0101010101010101


def _rows(a: Array, axis: int | None) -> tuple[Array, int]:
    x, axis = along(a, axis)
    return ops.moveaxis(x, axis, -1), axis


def _padded(x: Array, count: int) -> Array:
    return ops.pad(x, [*[(0, 0)] * (x.ndim - 1), (0, count)])


@normalized
def packbits(a: Operand, /, axis: Integer | None = None, bitorder: str = "big") -> Array:
    """A uint8 for each eight elements along `axis`, with a bit set for each that is true."""
    require_choice("packbits", bitorder, [*_GATHERS])
    if a.dtype in dtypes.INEXACT:
        raise errors.DTypeError("takes integers or bools, not {dtype}", dtype=a.dtype)
    bits, axis = _rows(as_mask(a), axis)
    words = _padded(bits, -bits.shape[-1] % 8).view(dtypes.uint64)
    return cast(ops.moveaxis(words * _GATHERS[bitorder] >> 56, -1, axis), dtypes.uint8)


@normalized
def unpackbits(
    a: Operand, /, axis: Integer | None = None, count: Integer | None = None, bitorder: str = "big"
) -> Array:
    """The bits of each uint8 along `axis`: the first `count`, or all but the last `-count`."""
    require_choice("unpackbits", bitorder, [*_GATHERS])
    if a.dtype != dtypes.uint8:
        raise errors.DTypeError("takes uint8, not {dtype}", dtype=a.dtype)
    rows, axis = _rows(a, axis)
    length = 8 * rows.shape[-1]
    if count is not None and count < -length:
        raise errors.InvalidValueError(
            "cannot drop {count} of {length} bits", count=-count, length=length
        )
    words = (cast(rows, dtypes.uint64) * _GATHERS["big"] >> 7) & _LOWEST_BITS
    bits = words[..., None].view(dtypes.uint8)
    bits = ops.reshape(bits if bitorder == "big" else bits[..., ::-1], (*rows.shape[:-1], length))
    if count is not None:
        bits = bits[..., :count] if count <= length else _padded(bits, count - length)
    return packed(ops.moveaxis(bits, -1, axis))
