"""NumPy's names for the bit-wise ops."""

from __future__ import annotations

from tensorwire._ops import main as ops

__all__ = ["invert", "left_shift", "right_shift"]

invert = ops.bitwise_invert
left_shift, right_shift = ops.bitwise_left_shift, ops.bitwise_right_shift
