"""A loop nest as one function of LLVM IR: `kernel(words, frame, begin, end, local)`.

It does the indices from `begin` to `end` of the nest's `axis`. The last axis goes a vector at a
time, and then singly. For a sum, and for calls of NumPy's loops, it is also cut into *blocks*.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from tensorwire_api import dtypes
from tensorwire_server.compiler.codegen.llvm import ufunc_loops
from tensorwire_server.compiler.codegen.llvm.operands import Operands, StackArray
from tensorwire_server.compiler.codegen.llvm.operations import Lanes
from tensorwire_server.compiler.codegen.llvm.stages import ACCESSES, Stages, uses
from tensorwire_server.compiler.codegen.llvm.text import Text, scalar_type
from tensorwire_server.compiler.codegen.llvm.totals import (
    Columns,
    CompensatedColumns,
    CompensatedSum,
    Total,
)
from tensorwire_server.compiler.codegen.signatures import Signature

_BLOCK, _COLUMNS = 256, 2048  # elements, so that a block's arrays stay in the first cache
_IN_TURN = 16  # floats that are added one by one, as in NumPy's pairwise sum
_VECTOR_BYTES = 32  # one AVX register, or two of SSE or NEON

_Values: TypeAlias = Callable[[int], str]
#: Does what is wanted with the results, given the width and the index in the block.
_Finish: TypeAlias = Callable[[int, str, list[str]], None]


def source(signature: Signature) -> str:
    """A module that defines `kernel`."""
    text = _Kernel(signature).text
    head = "define void @kernel(ptr noalias %words, ptr %frame, i64 %begin, i64 %end, ptr %local)"
    return "\n".join([*text.declarations, f"{head} nounwind {{", str(text), "ret void", "}"])


class _Kernel:
    def __init__(self, signature: Signature) -> None:
        self.text = text = Text()
        self._signature, self._code = signature, signature.code
        self._stages = stages = Stages(signature)
        self._operands = Operands(text, signature)
        self._arrays = {n: StackArray(text, self._code[n][1], _BLOCK) for n in sorted(stages.saved)}
        self._has_calls, last = len(stages.calls) > 1, signature.rank - 1
        along_rows = last in signature.reduced
        widest = max(each[1].itemsize for each in self._code if each[0] != "position")
        # Along a row there are two registers of sums, so that no addition waits for the last.
        self._width = _VECTOR_BYTES // widest * (2 if along_rows else 1)
        positions = {n for n, each in enumerate(self._code) if each[0] == "position"}
        if not signature.rank or not stages.uniform.issuperset(positions):
            self._width = 1
        self._uniform: dict[tuple[int, int], str] = {}  # by instruction and width
        outer = [n for n in range(last) if n not in signature.reduced]
        with self._loops(outer, self._operands.starts) as row:
            if not signature.reduction:
                self._map(row)
            elif along_rows:
                self._reduce_rows(signature.reduction, row)
            else:
                self._reduce_columns(signature.reduction, row)

    def _map(self, row: list[str]) -> None:
        def store(width: int, index: str, results: list[str]) -> None:
            for n, result in enumerate(results):
                self._operands.store(n, block[n], width, index, result)

        with self._blocks(_BLOCK if self._has_calls else None, row) as (block, count):
            self._run(block, count, store)

    def _reduce_columns(self, name: str, row: list[str]) -> None:
        text, dtype = self.text, self._signature.operands[0].dtype
        rounds, size = name == "add" and dtype.kind == "f", _BLOCK if self._has_calls else _COLUMNS
        kind = CompensatedColumns if rounds else Columns
        totals = [kind(text, dtype, size, name) for _ in self._signature.results]

        def add(width: int, index: str, results: list[str]) -> None:
            for total, result in zip(totals, results, strict=True):
                total.add(width, index, result)

        def store(n: int, width: int, index: str) -> None:
            self._operands.store(n, block[n], width, index, totals[n].result(width, index))

        with self._blocks(size, row) as (block, count):
            for total in totals:
                self._each(count, total.clear)
            rows = Total(counting := Lanes(text, dtypes.int64, 1), "add")
            with self._loops(self._signature.reduced, block) as part:
                self._run(part, count, add)
                rows.add("1")
                with text.when(counting("icmp eq", counting("urem", rows.result(), _IN_TURN), 0)):
                    for total in (each for each in totals if isinstance(each, CompensatedColumns)):
                        self._each(count, total.settle)
            for n in range(len(totals)):
                self._each(count, partial(store, n))

    def _reduce_rows(self, name: str, row: list[str]) -> None:
        text, dtype = self.text, self._signature.operands[0].dtype
        rounds, parts = name == "add" and dtype.kind == "f", self._signature.results
        totals = [(CompensatedSum if rounds else Total)(Lanes(text, dtype, 1), name) for _ in parts]

        def add(width: int, index: str, results: list[str]) -> None:
            for total, result in zip(of_block[width], results, strict=True):
                total.add(result)

        size = min(_BLOCK, _IN_TURN * self._width) if rounds else _BLOCK
        with (
            self._loops(self._signature.reduced[:-1], row) as part,
            self._blocks(size if rounds or self._has_calls else None, part) as (block, count),
        ):
            widths = sorted({1, self._width})
            of_block = {n: [Total(Lanes(text, dtype, n), name) for _ in parts] for n in widths}
            self._run(block, count, add)
            for total, single, wide in zip(totals, of_block[1], of_block[self._width], strict=True):
                if wide is not single:
                    single.add(wide.result())
                total.add(single.result())
        for n, total in enumerate(totals):
            self._operands.store(n, row[n], 1, "0", total.result())

    @contextlib.contextmanager
    def _loops(self, axes: Sequence[int], starts: list[str]) -> Iterator[list[str]]:
        with contextlib.ExitStack() as stack:
            for axis in axes:
                index = stack.enter_context(self.text.loop("0", self._operands.lengths[axis]))
                starts = self._operands.moved(starts, axis, index)
            yield starts

    @contextlib.contextmanager
    def _blocks(self, size: int | None, row: list[str]) -> Iterator[tuple[list[str], str]]:
        """Where each operand's part of a block starts, and the block's length."""
        length = self._operands.lengths[-1]
        if size is None or not self._signature.rank:
            yield row, length
            return
        with self.text.loop("0", length, size) as start:
            count = self.text.intrinsic(
                "smin", "i64", self.text(f"sub i64 {length}, {start}"), str(size)
            )
            yield self._operands.moved(row, -1, start), count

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

    def _run(self, block: list[str], count: str, finish: _Finish) -> None:
        """Every stage of one block."""
        known = self._uniform
        for n in sorted(self._stages.uniform & self._stages.stage.keys()):
            one = known[n, 1] = self._computed(n, 1, "0", block, lambda x: known[x, 1])
            known[n, self._width] = self.text.splat(one, scalar_type(self._code[n][1]), self._width)
        for stage, calls in enumerate(self._stages.calls):
            self._each(count, partial(self._stage, stage, block, finish))
            for n in calls:
                self._call(n, count)

    def _stage(self, stage: int, block: list[str], finish: _Finish, width: int, index: str) -> None:
        stages, values = self._stages, dict[int, str]()

        def value(n: int) -> str:
            if n in stages.uniform:
                return self._uniform[n, width]
            if n not in values and n in self._arrays and stages.stage[n] < stage:
                values[n] = self._arrays[n].read(width, index)
            elif n not in values:
                values[n] = self._computed(n, width, index, block, value)
            return values[n]

        for n, array in self._arrays.items():
            if stages.stage[n] == stage:
                array.write(width, index, value(n))
        if not stages.calls[stage]:
            finish(width, index, [*map(value, self._signature.results)])

    def _computed(self, n: int, width: int, index: str, block: list[str], value: _Values) -> str:
        (name, dtype, *numbers), operands = self._code[n], self._operands
        if name == "number":
            return operands.number(numbers[0], dtype)
        if name == "position":
            return operands.position(value(numbers[0]), numbers[1])
        if name in ACCESSES:
            start = operands.advanced(numbers[-1], block[numbers[-1]], -1, index)
            if name == "gather":  # in a vector, every lane has the same offset
                offset = self._uniform.get((numbers[0], 1)) or value(numbers[0])
                start = operands.further(start, offset)
            return operands.load(numbers[-1], start, width)
        lanes, given = Lanes(self.text, self._code[numbers[-1]][1], width), [*map(value, numbers)]
        return lanes.cast(given[0], dtype) if name == "astype" else lanes.apply(name, *given)

    def _call(self, n: int, count: str) -> None:
        text, arrays = self.text, [self._arrays[each] for each in (*uses(self._code[n]), n)]
        found: Any = ufunc_loops.find(self._code[n][0], tuple(x.dtype for x in arrays[:-1]))
        pointers, sizes = (
            [f"ptr {x.address}" for x in arrays],
            [f"i64 {x.dtype.itemsize}" for x in arrays],
        )
        lists = []
        for items in pointers, [f"i64 {count}"], sizes:
            lists.append(text.variable(f"[{len(items)} x i64]"))
            for place, item in enumerate(items):
                text.do(f"store {item}, ptr {self._operands.further(lists[-1], str(8 * place))}")
        loop, context, data = (f"inttoptr (i64 {address} to ptr)" for address in found[:3])
        text(f"call i32 {loop}({', '.join(f'ptr {x}' for x in (context, *lists, data))})")
