"""How a kernel reads its words, and finds, loads and stores its operands' elements."""

from __future__ import annotations

import itertools

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen import signatures
from tensorwire_server.compiler.codegen.llvm.operations import Lanes
from tensorwire_server.compiler.codegen.llvm.text import Text
from tensorwire_server.compiler.codegen.signatures import (
    COUNTED,
    LOCAL,
    PACKED,
    UNIFORM,
    Signature,
)
from tensorwire_server.compiler.nests.ir import ARENA


def read(lanes: Lanes, address: str) -> str:
    """Neighbouring elements."""
    is_bool = lanes.dtype.kind == "b"
    stored = lanes.of(dtypes.uint8) if is_bool else lanes
    value = lanes.text(f"load {stored.type}, ptr {address}, align 1")
    return stored("icmp ne", value, 0) if is_bool else value


def write(lanes: Lanes, address: str, value: str) -> None:
    """The inverse of `read`."""
    if lanes.dtype.kind == "b":
        value, lanes = lanes.cast(value, dtypes.uint8), lanes.of(dtypes.uint8)
    lanes.text.do(f"store {lanes.type} {value}, ptr {address}, align 1")


class StackArray:
    """Room for a block's values."""

    def __init__(self, text: Text, dtype: DType, length: int) -> None:
        self._text, self.dtype = text, dtype
        self.address = text.variable(f"[{length * dtype.itemsize} x i8]")

    def _at(self, index: str) -> str:
        return self._text(
            f"getelementptr i{8 * self.dtype.itemsize}, ptr {self.address}, i64 {index}"
        )

    def read(self, width: int, index: str) -> str:
        """The values from `index` on."""
        return read(Lanes(self._text, self.dtype, width), self._at(index))

    def write(self, width: int, index: str, value: str) -> None:
        """Replace them."""
        write(Lanes(self._text, self.dtype, width), self._at(index), value)


class Operands:
    """A kernel's accesses. Each has a *start*: an address, or for a counted one, a number."""

    def __init__(self, text: Text, signature: Signature) -> None:
        self._text, self._operands = text, signature.operands
        places, rank, axis = itertools.count(), signature.rank, signature.axis

        def word() -> str:
            return self._word("%words", next(places))

        self.lengths = [word() for _ in range(rank)] or ["1"]
        if axis >= 0:
            self.lengths[axis] = text("sub i64 %end, %begin")
        self.starts: list[str] = []
        """At the first index that this launch does."""
        self._strides: list[list[str]] = []
        slots = text(f"getelementptr i64, ptr %frame, i64 {signatures.SLOTS}")
        for n, (dtype, place, step, anchored) in enumerate(signature.operands):
            slot, start = word(), word()
            if anchored:
                anchor = text(f"add i64 {self._word(slots, ARENA)}, {word()}")
                start = text(
                    f"add i64 {start}, {self._word(text(f'inttoptr i64 {anchor} to ptr'), 0)}"
                )
            *outer, last = [word() for _ in range(rank)] or ["0"]
            known = {UNIFORM: "0", PACKED: str(1 if place == COUNTED else dtype.itemsize)}
            self._strides.append([*outer, known.get(step, last)])
            if place == LOCAL:
                start = self.further("%local", start)
            elif place != COUNTED:
                start = self.further(text(f"inttoptr i64 {self._word(slots, slot)} to ptr"), start)
            whole = axis >= 0 and place != LOCAL  # a local buffer holds only this tile
            self.starts.append(self.advanced(n, start, axis, "%begin") if whole else start)
        self._first_number = next(places)

    def _word(self, base: str, place: int | str) -> str:
        address = self._text(f"getelementptr i64, ptr {base}, i64 {place}")
        return self._text(f"load i64, ptr {address}")

    def further(self, address: str, distance: str) -> str:
        """An address that many bytes on."""
        return self._text(f"getelementptr i8, ptr {address}, i64 {distance}")

    def advanced(self, operand: int, start: str, axis: int, index: str) -> str:
        """An operand's start, `index` steps along an axis."""
        distance = self._text(f"mul i64 {index}, {self._strides[operand][axis]}")
        if self._operands[operand].place == COUNTED:
            return self._text(f"add i64 {start}, {distance}")
        return self.further(start, distance)

    def moved(self, starts: list[str], axis: int, index: str) -> list[str]:
        """The same for every operand."""
        return [self.advanced(n, start, axis, index) for n, start in enumerate(starts)]

    def number(self, number: int, dtype: DType) -> str:
        """One of the constants."""
        address = self.further("%words", str(8 * (self._first_number + number)))
        return read(Lanes(self._text, dtype, 1), address)

    def position(self, index: str, first: int) -> str:
        """The offset for an index from the data, given the first of its check's constants."""
        length, stride, check = (self.number(first + n, dtypes.int64) for n in range(3))
        text, x = self._text, Lanes(self._text, dtypes.int64, 1)
        wrapped = x.select(x("icmp slt", index, 0), x("add", index, length), index)
        outside = x("icmp uge", wrapped, length)
        with text.when(outside):
            status = self.further("%frame", str(8 * signatures.FAILED_CHECK))
            tried = text(f"cmpxchg ptr {status}, i64 0, i64 {check} monotonic monotonic")
            with text.when(text(f"extractvalue {{i64, i1}} {tried}, 1")):
                write(x, self.further("%frame", str(8 * signatures.FAILED_INDEX)), index)
        return x("mul", x.select(outside, 0, wrapped), stride)

    def load(self, operand: int, start: str, width: int) -> str:
        """An operand's next elements along the last axis."""
        dtype, place, step, _ = self._operands[operand]
        lanes, value = Lanes(self._text, dtype, width), "poison"
        if place != COUNTED and (width == 1 or step == PACKED):
            return read(lanes, start)
        if width == 1:
            return start
        for lane in range(width):
            one = self.load(operand, self.advanced(operand, start, -1, str(lane)), 1)
            value = self._text(
                f"insertelement {lanes.type} {value}, {lanes.scalar} {one}, i32 {lane}"
            )
        return value

    def store(self, operand: int, start: str, width: int, index: str, value: str) -> None:
        """Replace an operand's elements from `index` on."""
        dtype, _, step, _ = self._operands[operand]
        lanes, start = Lanes(self._text, dtype, width), self.advanced(operand, start, -1, index)
        if width == 1 or step == PACKED:
            write(lanes, start, value)
            return
        for lane in range(width):
            one = self._text(f"extractelement {lanes.type} {value}, i32 {lane}")
            self.store(operand, start, 1, str(lane), one)
