"""A loop nest as one function of LLVM IR: `kernel(words, frame, begin, end, local)`.

It does the indices from `begin` to `end` of the nest's `axis`. The last axis goes a vector at a
time, and then singly. Where there are calls of NumPy's loops, it goes in *blocks*: each *stage*
computes the operands of the next calls for a whole block, into arrays on the stack.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen import signatures
from tensorwire_server.compiler.codegen.llvm import ufunc_loops
from tensorwire_server.compiler.codegen.llvm.operations import Lanes, is_generated
from tensorwire_server.compiler.codegen.llvm.text import Text, scalar_type
from tensorwire_server.compiler.codegen.signatures import (
    COUNTED,
    LOCAL,
    PACKED,
    UNIFORM,
    Signature,
)
from tensorwire_server.compiler.nests.ir import ARENA, Instruction

# Elements. A block's arrays stay in the first cache, and each lane adds few of its values one by
# one, which keeps a sum as accurate as a pairwise one.
_BLOCK, _COLUMNS = 256, 2048
_LEAVES = ("load", "index", "number")

#: Takes the width, the index in the block, and a function that gives an instruction's value.
_Body = Callable[[int, str, Callable[[int], str]], None]


def source(signature: Signature, vector_bytes: int) -> str:
    """A module that defines `kernel`."""
    text = _Kernel(signature, vector_bytes).text
    head = "define void @kernel(ptr noalias %words, ptr %frame, i64 %begin, i64 %end, ptr %local)"
    return "\n".join([*text.declarations, f"{head} nounwind {{", str(text), "ret void", "}"])


def _uses(instruction: Instruction) -> Sequence[int]:
    name = instruction[0]
    return () if name in _LEAVES else instruction[2 : 3 if name in ("position", "gather") else None]


def _identity(name: str, dtype: DType) -> float:
    if name in ("add", "multiply"):
        return name == "multiply"
    least, most = -math.inf, math.inf
    if dtype.kind != "f":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least if name == "maximum" else most


class _Kernel:
    def __init__(self, signature: Signature, vector_bytes: int) -> None:
        self.text, self._signature, self._code = Text(), signature, signature.code
        self._analyse()
        widest = max(each[1].itemsize for each in self._code if each[0] != "position")
        last = signature.rank - 1
        self._along_rows = last in signature.reduced
        # Two registers of sums, so that each addition need not wait for the one before.
        self._width = vector_bytes // widest * (2 if self._along_rows else 1)
        gathers = any(
            x[0] == "position" and n not in self._uniform for n, x in enumerate(self._code)
        )
        if gathers or not signature.rank:
            self._width = 1
        starts = self._read_words()
        self._row: dict[tuple[int, int], str] = {}
        with self._loops([n for n in range(last) if n not in signature.reduced], starts) as row:
            if not signature.reduction:
                self._map(row)
            elif self._along_rows:
                self._reduce_rows(row)
            else:
                self._reduce_columns(row)

    def _analyse(self) -> None:
        """Find what is the same along a row, the calls of each stage, and what passes between."""
        self._uniform: set[int] = set()
        self._calls: list[list[int]] = []
        ready: list[int] = []
        for n, instruction in enumerate(self._code):
            name, uses = instruction[0], _uses(instruction)
            ready.append(max((ready[each] for each in uses), default=0))
            own = name in (*_LEAVES, "position", "gather", "astype")
            if not (own or is_generated(name, self._code[uses[-1]][1])):
                self._calls += [[]] * (ready[n] == len(self._calls))
                self._calls[ready[n]].append(n)
                ready[n] += 1
            elif self._uniform.issuperset(uses):
                accesses = name in ("load", "index", "gather")
                if not accesses or self._signature.operands[instruction[-1]].step == UNIFORM:
                    self._uniform.add(n)
        # Each value is computed in the first stage that needs it.
        self._stage: dict[int, int] = {n: -1 for calls in self._calls for n in calls}
        kept = {*self._stage, *(x for n in self._stage for x in _uses(self._code[n]))}
        wanted = [[x for n in calls for x in _uses(self._code[n])] for calls in self._calls]
        for stage, needs in enumerate([*wanted, [*self._signature.results]]):
            for n in needs:
                if n not in self._stage:
                    self._stage[n] = stage
                    needs += _uses(self._code[n])
                elif self._stage[n] < stage and _uses(self._code[n]) and n not in self._uniform:
                    kept.add(n)
        self._arrays = {n: self._array(self._code[n][1], _BLOCK) for n in sorted(kept)}

    def _array(self, dtype: DType, length: int) -> str:
        return self.text.variable(f"[{length * dtype.itemsize} x i8]")

    def _word(self, base: str, place: int | str) -> str:
        return self.text(
            f"load i64, ptr {self.text(f'getelementptr i64, ptr {base}, i64 {place}')}"
        )

    def _read_words(self) -> list[str]:
        """Where each operand is at the first index."""
        text, signature, starts = self.text, self._signature, []
        words = iter(range(2**31))
        self._lengths = [self._word("%words", next(words)) for _ in range(signature.rank)] or ["1"]
        if signature.axis >= 0:
            self._lengths[signature.axis] = text("sub i64 %end, %begin")
        self._strides: list[list[str]] = []
        slots = text(f"getelementptr i64, ptr %frame, i64 {signatures.SLOTS}")
        for n, operand in enumerate(signature.operands):
            slot, start = self._word("%words", next(words)), self._word("%words", next(words))
            if operand.anchored:
                place = text(
                    f"add i64 {self._word(slots, ARENA)}, {self._word('%words', next(words))}"
                )
                start = text(
                    f"add i64 {start}, {self._word(text(f'inttoptr i64 {place} to ptr'), 0)}"
                )
            strides = [self._word("%words", next(words)) for _ in range(signature.rank)] or ["0"]
            size = 1 if operand.place == COUNTED else operand.dtype.itemsize
            strides[-1] = {UNIFORM: "0", PACKED: str(size)}.get(operand.step, strides[-1])
            self._strides.append(strides)
            if operand.place != COUNTED:
                base = "%local"
                if operand.place != LOCAL:
                    base = text(f"inttoptr i64 {self._word(slots, slot)} to ptr")
                start = text(f"getelementptr i8, ptr {base}, i64 {start}")
            if signature.axis >= 0 and operand.place != LOCAL:
                start = self._advanced(n, start, signature.axis, "%begin")
            starts.append(start)
        self._first_number = next(words)
        return starts

    def _advanced(self, operand: int, start: str, axis: int, index: str) -> str:
        distance = self.text(f"mul i64 {index}, {self._strides[operand][axis]}")
        if self._signature.operands[operand].place == COUNTED:
            return self.text(f"add i64 {start}, {distance}")
        return self.text(f"getelementptr i8, ptr {start}, i64 {distance}")

    def _moved(self, starts: list[str], axis: int, index: str) -> list[str]:
        return [self._advanced(n, start, axis, index) for n, start in enumerate(starts)]

    @contextlib.contextmanager
    def _loops(self, axes: Sequence[int], starts: list[str]) -> Iterator[list[str]]:
        with contextlib.ExitStack() as stack:
            for axis in axes:
                index = stack.enter_context(self.text.loop("0", self._lengths[axis]))
                starts = self._moved(starts, axis, index)
            yield starts

    @contextlib.contextmanager
    def _blocks(self, size: int | None, row: list[str]) -> Iterator[tuple[list[str], str]]:
        """Where each operand's part of a block starts, and the block's length."""
        length = self._lengths[-1]
        if size is None or not self._signature.rank:
            yield row, length
            return
        with self.text.loop("0", length, size) as start:
            rest = self.text(f"sub i64 {length}, {start}")
            yield self._moved(row, -1, start), self.text.intrinsic("smin", "i64", rest, str(size))

    def _each(self, count: str, body: Callable[[int, str], None]) -> None:
        """Run `body` with a width and an index, until it has done `count` elements."""
        if not self._signature.rank:
            body(1, "0")
            return
        whole = "0"
        if self._width > 1:
            whole = self.text(f"and i64 {count}, {-self._width}")
            with self.text.loop("0", whole, self._width) as index:
                body(self._width, index)
        with self.text.loop(whole, count) as index:
            body(1, index)

    def _run(self, block: list[str], count: str, finish: _Body) -> None:
        """Every stage of one block. `finish` does what is wanted with the results."""
        self._row = {}
        for n in sorted(self._uniform & self._stage.keys()):
            value = self._row[n, 1] = self._computed(n, 1, "0", block, lambda x: self._row[x, 1])
            self._row[n, self._width] = self.text.splat(
                value, scalar_type(self._code[n][1]), self._width
            )
        for stage, calls in enumerate([*self._calls, []]):

            def body(width: int, index: str, stage: int = stage, calls: list[int] = calls) -> None:
                value = self._evaluator(stage, width, index, block)
                for n in (n for n in self._arrays if self._stage[n] == stage or n in operands):
                    if self._stage[n] == stage or n not in saved:
                        self._save(self._arrays[n], self._code[n][1], width, index, value(n))
                if not calls:
                    finish(width, index, value)

            operands = {x for n in calls for x in _uses(self._code[n])}
            saved = {n for n in self._arrays if self._stage[n] < stage}
            self._each(count, body)
            for n in calls:
                self._call(n, count)

    def _evaluator(
        self, stage: int, width: int, index: str, block: list[str]
    ) -> Callable[[int], str]:
        values: dict[int, str] = {}

        def value(n: int) -> str:
            if n in self._uniform:
                return self._row[n, width]
            if n not in values:
                if n in self._arrays and self._stage[n] < stage:
                    values[n] = self._saved(self._arrays[n], self._code[n][1], width, index)
                else:
                    values[n] = self._computed(n, width, index, block, value)
            return values[n]

        return value

    def _computed(
        self, n: int, width: int, index: str, block: list[str], value: Callable[[int], str]
    ) -> str:
        name, dtype, *numbers = self._code[n]
        if name == "number":
            return self._number(numbers[0], dtype)
        if name == "position":
            return self._position(value(numbers[0]), numbers[1])
        if name in ("load", "index", "gather"):
            start = self._advanced(numbers[-1], block[numbers[-1]], -1, index)
            if name == "gather":
                offset = self._row.get((numbers[0], 1)) or value(numbers[0])
                start = self.text(f"getelementptr i8, ptr {start}, i64 {offset}")
            return self._load(numbers[-1], start, width)
        lanes = Lanes(self.text, self._code[numbers[-1]][1], width)
        operands = [*map(value, numbers)]
        return lanes.cast(operands[0], dtype) if name == "astype" else lanes.apply(name, *operands)

    def _number(self, number: int, dtype: DType) -> str:
        place = self.text(f"getelementptr i64, ptr %words, i64 {self._first_number + number}")
        return self._read(place, dtype, 1)

    def _position(self, index: str, first: int) -> str:
        length, stride, check = (self._number(first + n, dtypes.int64) for n in range(3))
        text, x = self.text, Lanes(self.text, dtypes.int64, 1)
        wrapped = x.select(x("icmp slt", index, 0), x("add", index, length), index)
        outside = x("icmp uge", wrapped, length)
        with text.when(outside):
            status = text(f"getelementptr i64, ptr %frame, i64 {signatures.FAILED_CHECK}")
            tried = text(f"cmpxchg ptr {status}, i64 0, i64 {check} monotonic monotonic")
            with text.when(text(f"extractvalue {{i64, i1}} {tried}, 1")):
                place = text(f"getelementptr i64, ptr %frame, i64 {signatures.FAILED_INDEX}")
                text.do(f"store i64 {index}, ptr {place}")
        return x("mul", x.select(outside, 0, wrapped), stride)

    def _read(self, address: str, dtype: DType, width: int) -> str:
        stored = Lanes(self.text, dtypes.uint8 if dtype.kind == "b" else dtype, width)
        value = self.text(f"load {stored.type}, ptr {address}, align 1")
        return stored("icmp ne", value, 0) if dtype.kind == "b" else value

    def _write(self, address: str, dtype: DType, width: int, value: str) -> None:
        lanes = Lanes(self.text, dtype, width)
        if dtype.kind == "b":
            value, lanes = lanes.cast(value, dtypes.uint8), lanes.of(dtypes.uint8)
        self.text.do(f"store {lanes.type} {value}, ptr {address}, align 1")

    def _element(self, array: str, dtype: DType, index: str) -> str:
        return self.text(f"getelementptr i{8 * dtype.itemsize}, ptr {array}, i64 {index}")

    def _saved(self, array: str, dtype: DType, width: int, index: str) -> str:
        return self._read(self._element(array, dtype, index), dtype, width)

    def _save(self, array: str, dtype: DType, width: int, index: str, value: str) -> None:
        self._write(self._element(array, dtype, index), dtype, width, value)

    def _load(self, number: int, start: str, width: int) -> str:
        dtype, place, step, _ = self._signature.operands[number]
        if place != COUNTED and (width == 1 or step == PACKED):
            return self._read(start, dtype, width)
        if width == 1:
            return start
        lanes, value = Lanes(self.text, dtype, width), "poison"
        for lane in range(width):
            one = self._load(number, self._advanced(number, start, -1, str(lane)), 1)
            value = self.text(
                f"insertelement {lanes.type} {value}, {lanes.scalar} {one}, i32 {lane}"
            )
        return value

    def _store(self, number: int, start: str, width: int, index: str, value: str) -> None:
        dtype, _, step, _ = self._signature.operands[number]
        start, type_ = self._advanced(number, start, -1, index), Lanes(self.text, dtype, width).type
        if width == 1 or step == PACKED:
            self._write(start, dtype, width, value)
            return
        for lane in range(width):
            one = self.text(f"extractelement {type_} {value}, i32 {lane}")
            self._write(self._advanced(number, start, -1, str(lane)), dtype, 1, one)

    def _call(self, n: int, count: str) -> None:
        text, every = self.text, [*_uses(self._code[n]), n]
        found: Any = ufunc_loops.find(self._code[n][0], tuple(self._code[x][1] for x in every[:-1]))
        sizes = [f"i64 {self._code[x][1].itemsize}" for x in every]
        lists = []
        for items in [f"ptr {self._arrays[x]}" for x in every], [f"i64 {count}"], sizes:
            lists.append(text.variable(f"[{len(items)} x i64]"))
            for place, item in enumerate(items):
                text.do(f"store {item}, ptr {self._element(lists[-1], dtypes.int64, str(place))}")
        loop, context, data = (f"inttoptr (i64 {address} to ptr)" for address in found[:3])
        text(f"call i32 {loop}({', '.join(f'ptr {x}' for x in (context, *lists, data))})")

    def _map(self, row: list[str]) -> None:
        with self._blocks(_BLOCK if self._calls else None, row) as (block, count):

            def store(width: int, index: str, value: Callable[[int], str]) -> None:
                for number, result in enumerate([*map(value, self._signature.results)]):
                    self._store(number, block[number], width, index, result)

            self._run(block, count, store)

    def _reduce_columns(self, row: list[str]) -> None:
        name, results = str(self._signature.reduction), self._signature.results
        dtype, size = self._code[results[0]][1], _BLOCK if self._calls else _COLUMNS
        totals = [self._array(dtype, size) for _ in results]

        def clear(width: int, index: str) -> None:
            start = Lanes(self.text, dtype, width).value(_identity(name, dtype))
            for total in totals:
                self._save(total, dtype, width, index, start)

        def add(width: int, index: str, value: Callable[[int], str]) -> None:
            for total, n in zip(totals, results, strict=True):
                before = self._saved(total, dtype, width, index)
                after = Lanes(self.text, dtype, width).apply(name, before, value(n))
                self._save(total, dtype, width, index, after)

        def store(width: int, index: str) -> None:
            for n, total in enumerate(totals):
                self._store(n, block[n], width, index, self._saved(total, dtype, width, index))

        with self._blocks(size, row) as (block, count):
            self._each(count, clear)
            with self._loops(self._signature.reduced, block) as part:
                self._run(part, count, add)
            self._each(count, store)

    def _reduce_rows(self, row: list[str]) -> None:
        text, name, results = self.text, str(self._signature.reduction), self._signature.results
        dtype, one = self._code[results[0]][1], Lanes(self.text, self._code[results[0]][1], 1)
        rounds = name == "add" and dtype.kind == "f"
        totals = [(_CompensatedSum if rounds else _Total)(one, name) for _ in results]
        with (
            self._loops(self._signature.reduced[:-1], row) as part,
            self._blocks(_BLOCK if rounds or self._calls else None, part) as (block, count),
        ):
            partial = {
                width: [_Total(Lanes(text, dtype, width), name) for _ in results]
                for width in {1, self._width}
            }

            def add(width: int, index: str, value: Callable[[int], str]) -> None:
                for total, n in zip(partial[width], results, strict=True):
                    total.add(value(n))

            self._run(block, count, add)
            for total, single, wide in zip(totals, partial[1], partial[self._width], strict=True):
                if wide is not single:
                    single.add(wide.result())
                total.add(single.result())
        for number, total in enumerate(totals):
            self._write(row[number], dtype, 1, total.result())


class _Total:
    """Combines values, lane by lane."""

    def __init__(self, lanes: Lanes, name: str) -> None:
        self._lanes, self._name, self._place = lanes, name, lanes.text.variable(lanes.type)
        self._set(lanes.value(_identity(name, lanes.dtype)))

    def _get(self) -> str:
        return self._lanes.text(f"load {self._lanes.type}, ptr {self._place}")

    def _set(self, value: str) -> None:
        self._lanes.text.do(f"store {self._lanes.type} {value}, ptr {self._place}")

    def add(self, value: str) -> None:
        self._set(self._lanes.apply(self._name, self._get(), value))

    def result(self) -> str:
        """The lanes combined, half with half."""
        lanes, value = self._lanes, self._get()
        while (half := lanes.width // 2) >= 1:
            parts = []
            for first in 0, half:
                picks = ", ".join(f"i32 {n}" for n in range(first, first + half))
                shuffle = f"shufflevector {lanes.type} {value}, {lanes.type} poison, <{half} x i32>"
                single = f"extractelement {lanes.type} {value}, i32 {first}"
                parts.append(lanes.text(f"{shuffle} <{picks}>" if half > 1 else single))
            lanes = Lanes(lanes.text, lanes.dtype, half)
            value = lanes.apply(self._name, *parts)
        return value


class _CompensatedSum(_Total):
    """Adds floats in double precision, and keeps what each addition rounds away (Knuth's TwoSum)."""

    def __init__(self, lanes: Lanes, name: str) -> None:
        super().__init__(lanes.of(dtypes.float64), name)
        self._given, self._lost = lanes, _Total(self._lanes, name)

    def add(self, value: str) -> None:
        x, before, value = self._lanes, self._get(), self._given.cast(value, dtypes.float64)
        self._set(after := x("fadd", before, value))
        taken = x("fsub", after, before)
        self._lost.add(
            x("fadd", x("fsub", before, x("fsub", after, taken)), x("fsub", value, taken))
        )

    def result(self) -> str:
        x, total = self._lanes, self._get()
        # Beside an infinity, what was lost is NaN.
        exact = x.select(x.apply("isfinite", total), x("fadd", total, self._lost.result()), total)
        return x.cast(exact, self._given.dtype)
