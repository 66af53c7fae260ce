"""A loop nest as one kernel of CUDA C, `run(frame, words)`, with its threads as `geometry` says.

The frame is a table of addresses in device memory: first the call's status, and then each slot's.
A reduction combines its values in an order that depends on the sizes alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tensorwire_api import dtypes
from tensorwire_api.dtypes import DType
from tensorwire_server.compiler.codegen.cuda import geometry
from tensorwire_server.compiler.codegen.cuda.geometry import DIVISORS, OUTPUTS, SHIFT, TERMS, Style
from tensorwire_server.compiler.codegen.signatures import COUNTED, PACKED, UNIFORM, Signature
from tensorwire_server.compiler.nests.ir import ARENA
from tensorwire_server.kernels.cuda.expressions import HELPERS, assignment
from tensorwire_server.kernels.cuda.source import PRELUDE, STORED_TYPES, VALUE_TYPES

# A bool in memory may be any byte, which C++ does not allow.
_STORED = STORED_TYPES | {dtypes.bool_: "unsigned char"}
_FROM_BITS = {
    dtypes.float16: "half_from({})",
    dtypes.float32: "__uint_as_float((unsigned){})",
    dtypes.float64: "__longlong_as_double((i64){})",
}

_ACCESS = """
#define EACH _Pragma("unroll") for (int k = 0; k < PACK; ++k)
template <class S> struct alignas(PACK * sizeof(S)) Pack { S at[PACK]; };

template <class S> __device__ Pack<S> load(const char* place, bool aligned) {
  if (aligned) return *(const Pack<S>*)place;
  Pack<S> x;
  EACH x.at[k] = ((const S*)place)[k];
  return x;
}

template <class S> __device__ void store(char* place, const Pack<S>& x, bool aligned) {
  if (aligned) *(Pack<S>*)place = x;
  else EACH ((S*)place)[k] = x.at[k];
}

__device__ inline char* slot(char* const* frame, i64 number) {
  char* start = frame[1 + (int)number];
  __builtin_assume(__isGlobal(start));
  return start;
}

__device__ inline float half_from(i64 bits) {
  Half x;
  x.bits = bits;
  return x;
}

// Divides `rest` by an axis's length, and gives the remainder.
__device__ inline I peel(I& rest, i64 length, i64 divisor) {
  const I whole = rest;
  rest = sizeof(I) == 4 ? (u64)(unsigned)whole * (unsigned)divisor >> (int)(divisor >> 32)
                        : (u64)whole / length;
  return whole - rest * (I)length;
}

// The first index that is out of range leaves its check's number and itself in the status.
__device__ inline i64 position(char* const* frame, i64 index, i64 length, i64 stride, i64 check) {
  const i64 wrapped = index < 0 ? index + length : index;
  if ((u64)wrapped < (u64)length) return wrapped * stride;
  u64* status = (u64*)frame[0];
  if (atomicCAS(status, 0ull, (u64)check) == 0) status[1] = index;
  return 0;
}
"""
_ACROSS = """
// Combines the values of threads that are `step` apart, within each run of `span` threads, into the
// first of them. Both are powers of two, and every thread of the block must call this.
template <int N> __device__ void across(Total (&values)[N], int step, int span) {
  for (; step < span && step < 32; step *= 2)
    for (int n = 0; n < N; ++n)
      values[n] = combine(values[n], (Total)__shfl_xor_sync(0xffffffff, values[n], step));
  if (step >= span) return;
  __shared__ Total parts[N][MOST_THREADS];
  for (int n = 0; n < N; ++n) parts[n][threadIdx.x] = values[n];
  __syncthreads();
  if ((threadIdx.x & (span - 1)) >= step) return;
  for (int other = step; other < span; other += step)
    for (int n = 0; n < N; ++n) values[n] = combine(values[n], parts[n][threadIdx.x + other]);
}
"""


def source(signature: Signature, style: Style) -> str:
    """A source that defines `run`."""
    return _Kernel(signature, style).source()


def _word(place: int) -> str:
    return f"w.at[{place}]"


def _from_bits(bits: str, dtype: DType) -> str:
    return _FROM_BITS.get(dtype, f"({VALUE_TYPES[dtype]}){{}}").format(bits)


def _identity(name: str, dtype: DType) -> str:
    least, most = -math.inf, math.inf
    if dtype.kind != "f":
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    value = {"add": 0, "multiply": 1, "maximum": least, "minimum": most}[name]
    return _from_bits(f"{int.from_bytes(np.array(value, dtype).tobytes(), 'little')}ull", dtype)


class _Kernel:
    """Operand `n` starts at `s{n}`, and lies at `p{n}` for an output and at `q{n}` for a term."""

    def __init__(self, signature: Signature, style: Style) -> None:
        self._signature, self._style, self._operands = signature, style, signature.operands
        self._stores, self._last = range(len(signature.results)), signature.rank - 1
        self._kept = [n for n in range(signature.rank) if n not in signature.reduced]
        self._places: list[tuple[int, int]] = []
        """For each operand, where its words start, and where its strides do."""
        place = DIVISORS + 2 * signature.rank
        for operand in self._operands:
            self._places.append((place, place + 2 + operand.anchored))
            place += 2 + operand.anchored + signature.rank
        self._first_number = place
        used = [*self._stores, *(x[2] for x in signature.code if x[0] == "load")]
        self._or_failed = " || *(const u64*)frame[0]" * style.guarded
        self._packed = [n for n in used if style.pack > 1 and self._operands[n].step == PACKED]

    def source(self) -> str:
        signature, style = self._signature, self._style
        numbers = sum({"number": 1, "position": 3}.get(x[0], 0) for x in signature.code)
        head = [
            f"typedef {'int' if style.narrow else 'i64'} I;",
            f"constexpr int PACK = {style.pack}, MOST_THREADS = {geometry.MOST_THREADS};",
            f"struct Words {{ i64 at[{self._first_number + numbers}]; }};",
            _ACCESS,
        ]
        if signature.reduction:
            dtype = self._operands[0].dtype
            step = assignment("z", signature.reduction, (dtype, dtype), dtype, "xy")
            head.append(f"typedef {VALUE_TYPES[dtype]} Total;")
            head.append(f"__device__ inline Total combine(Total x, Total y) {{ {step} return z; }}")
            head.append(_ACROSS)
        words = "const Words w" if style.by_value else "const Words* __restrict__ words"
        odd = [f"(u64)s{n} % sizeof(Pack<{self._stored(n)}>)" for n in self._packed]
        lines = [
            'extern "C" __global__ void __launch_bounds__(MOST_THREADS)',
            f"run(char* const* __restrict__ frame, {words}) {{",
            *["const Words& w = *words;"] * (not style.by_value),
            *map(self._start, range(len(self._operands))),
            f"const bool aligned = !({' | '.join(odd) or 0});",
            *(self._reduce() if signature.reduction else self._map()),
            "}",
        ]
        return "\n".join([PRELUDE, HELPERS, *head, *lines])

    def _stored(self, n: int) -> str:
        return _STORED[self._operands[n].dtype]

    def _start(self, n: int) -> str:
        first, operand = self._places[n][0], self._operands[n]
        terms = [f"slot(frame, {_word(first)})"] * (operand.place != COUNTED) + [_word(first + 1)]
        if operand.anchored:
            terms.append(f"*(const i64*)(slot(frame, {ARENA}) + {_word(first + 2)})")
        return f"const auto s{n} = {' + '.join(terms)};"

    def _distance(self, n: int, axis: int, index: str) -> str:
        dtype, place, step, _ = self._operands[n]
        stride = _word(self._places[n][1] + axis)
        if axis < 0 or (axis == self._last and step == UNIFORM):
            return "0"
        if place == COUNTED:
            return f"{index} * {stride}"
        packed = axis == self._last and step == PACKED
        return f"{index} * (I){dtype.itemsize if packed else stride}"

    def _moved(self, new: str, old: str, axes: Sequence[int], number: str) -> list[str]:
        """Lines that take a number apart into indices of these axes, and move each operand."""
        lines = [f"I {new}_rest = {number};"]
        for axis in reversed(axes):
            length, divisor = _word(DIVISORS + self._signature.rank + axis), _word(DIVISORS + axis)
            index = f"{new}_rest" if axis == axes[0] else f"peel({new}_rest, {length}, {divisor})"
            lines.append(f"const I i{axis} = {index}{' * PACK' * (axis == self._last)};")
        for n in range(len(self._operands)):
            distance = " + ".join(self._distance(n, axis, f"i{axis}") for axis in axes)
            lines.append(f"const auto {new}{n} = {old}{n} + ({distance or 0});")
        return lines

    def _either_way(self, aligned: list[str], unaligned: list[str]) -> list[str]:
        """A test outside all loops, so that the loads inside can be issued together."""
        return (
            ["if (aligned) {", *aligned, "} else {", *unaligned, "}"] if self._packed else aligned
        )

    def _values(self, at: str, aligned: str, finish: Sequence[str]) -> list[str]:
        """Lines that compute each element of a pack, and then `finish` it."""
        loads = [
            f"const auto x{n} = load<{self._stored(n)}>({at}{n}, {aligned});"
            for n in self._packed
            if n not in self._stores
        ]
        steps = (self._instruction(n, at) for n in range(len(self._signature.code)))
        return [*loads, "EACH {", *steps, *finish, "}"]

    def _instruction(self, n: int, at: str) -> str:
        name, dtype, *numbers = self._signature.code[n]
        if name == "number":
            value = _from_bits(_word(self._first_number + numbers[0]), dtype)
        elif name == "position":
            check = ", ".join(_word(self._first_number + numbers[1] + m) for m in range(3))
            value = f"position(frame, v{numbers[0]}, {check})"
        elif name == "load" and numbers[0] in self._packed:
            value = f"x{numbers[0]}.at[k]"
        elif name in ("load", "index", "gather"):
            value = f"{at}{numbers[-1]} + {self._distance(numbers[-1], self._last, 'k')}"
            if name != "index":
                further = f" + v{numbers[0]}" * (name == "gather")
                value = f"*(const {_STORED[dtype]}*)({value}{further})"
        else:
            takes = tuple(self._signature.code[m][1] for m in numbers)
            return assignment(f"v{n}", name, takes, dtype, [f"v{m}" for m in numbers])
        return f"const {VALUE_TYPES[dtype]} v{n} = {value};"

    def _map(self) -> list[str]:
        def body(aligned: str) -> list[str]:
            keep = [f"y{n}.at[k] = v{m};" for n, m in enumerate(self._signature.results)]
            stores = [f"store(p{n}, y{n}, {aligned});" for n in self._stores]
            return self._values("p", aligned, keep) + stores

        return [
            "const I output = (I)blockIdx.x * blockDim.x + threadIdx.x;",
            f"if (output >= (I){_word(OUTPUTS)}{self._or_failed}) return;",
            *self._moved("p", "s", self._kept, "output"),
            *(f"Pack<{self._stored(n)}> y{n};" for n in self._stores),
            *self._either_way(body("true"), body("false")),
        ]

    def _reduce(self) -> list[str]:
        signature, count = self._signature, len(self._stores)
        along_rows = self._last in signature.reduced
        identity = _identity(str(signature.reduction), self._operands[0].dtype)
        totals = [f"totals[{n} * PACK + k]" for n in self._stores]
        add = [f"{t} = combine({t}, v{m});" for t, m in zip(totals, signature.results, strict=True)]

        def loop(aligned: str, unrolled: int) -> list[str]:
            return [
                f"#pragma unroll {unrolled}",
                "for (I term = lane; term < terms; term += lanes) {",
                *self._moved("q", "p", signature.reduced, "term"),
                *self._values("q", aligned, add),
                "}",
            ]

        fast = "threadIdx.x & ((1 << shift) - 1)", "1 << shift"
        slow = "threadIdx.x >> shift", "blockDim.x >> shift"
        (lane, lanes), (member, members) = (fast, slow) if along_rows else (slow, fast)
        if along_rows:
            finish = [f"Total found[{count}];"]
            for n, total in enumerate(totals):
                finish.append(f"EACH found[{n}] = k ? combine(found[{n}], {total}) : {total};")
            finish.append("across(found, 1, lanes);")
            stores = [f"*({self._stored(n)}*)p{n} = found[{n}];" for n in self._stores]
        else:
            finish = ["across(totals, members, blockDim.x);"]
            stores = [
                f"Pack<{self._stored(n)}> y{n}; EACH y{n}.at[k] = {total};"
                f" store(p{n}, y{n}, aligned);"
                for n, total in enumerate(totals)
            ]
        unrolled = 4 if len(signature.code) * self._style.pack <= geometry.LONG_CODE else 1
        return [
            f"const int shift = {_word(SHIFT)}, lane = {lane}, lanes = {lanes};",
            f"const int member = {member}, members = {members};",
            "const I output = (I)blockIdx.x * members + member;",
            # A thread past the last output has no terms, but must still reach the barrier.
            f"const I terms = output < (I){_word(OUTPUTS)} ? (I){_word(TERMS)} : 0;",
            *self._moved("p", "s", self._kept, "terms ? output : 0"),
            f"Total totals[{count} * PACK];",
            *(f"EACH {total} = {identity};" for total in totals),
            *self._either_way(loop("true", unrolled), loop("false", 1)),
            *finish,
            f"if (lane || !terms{self._or_failed}) return;",
            *stores,
        ]
