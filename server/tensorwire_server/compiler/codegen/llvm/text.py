"""Writes one function of LLVM IR as text, which takes a tenth of the time of llvmlite's builder."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator

from tensorwire_api.dtypes import DType


def scalar_type(dtype: DType) -> str:
    """The type of a value. In memory a bool is a byte."""
    if dtype.kind == "f":
        return "double" if dtype.itemsize == 8 else "float"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def vector(scalar: str, width: int) -> str:
    """The type of `width` of them."""
    return scalar if width == 1 else f"<{width} x {scalar}>"


def literal(value: float, scalar: str, width: int = 1) -> str:
    """A constant in every lane."""
    text = str(int(value)) if scalar[0] == "i" else ""
    if not text:  # both kinds of float are written as the bits of a double
        rounded = struct.unpack("f", struct.pack("f", value))[0] if scalar == "float" else value
        text = f"0x{struct.pack('>d', rounded).hex()}"
    return text if width == 1 else f"splat ({scalar} {text})"


class Text:
    """The body of a function. Mutable values are `variable`s, which LLVM turns into registers."""

    def __init__(self) -> None:
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self.declarations: dict[str, None] = {}

    def __str__(self) -> str:
        return "\n".join((*self._entry, *self._lines))

    def __call__(self, instruction: str) -> str:
        """Add an instruction that gives a value, and name that."""
        self._count += 1
        self._lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def do(self, instruction: str) -> None:
        """Add an instruction that gives nothing."""
        self._lines.append(instruction)

    def variable(self, type_: str) -> str:
        """The address of room on the stack."""
        self._count += 1
        self._entry.append(f"%v{self._count} = alloca {type_}, align 64")
        return f"%v{self._count}"

    def intrinsic(self, name: str, type_: str, *operands: str) -> str:
        """Call one of LLVM's functions whose operands and result have one type."""
        width, _, scalar = type_.strip("<>").rpartition(" x ")
        suffix = f"v{width}" * bool(width) + {"float": "f32", "double": "f64"}.get(scalar, scalar)
        function = f"{type_} @llvm.{name}.{suffix}"
        self.declarations[f"declare {function}({', '.join([type_] * len(operands))})"] = None
        return self(f"call {function}({', '.join(f'{type_} {x}' for x in operands)})")

    def splat(self, value: str, scalar: str, width: int) -> str:
        """A value in every lane."""
        if width == 1:
            return value
        type_ = vector(scalar, width)
        one = self(f"insertelement {type_} poison, {scalar} {value}, i32 0")
        return self(f"shufflevector {type_} {one}, {type_} poison, <{width} x i32> zeroinitializer")

    @contextlib.contextmanager
    def when(self, condition: str) -> Iterator[None]:
        """What is added inside runs only if the condition holds."""
        self._count += 1
        name = f"if{self._count}"
        self.do(f"br i1 {condition}, label %{name}, label %{name}.end\n{name}:")
        yield
        self.do(f"br label %{name}.end\n{name}.end:")

    @contextlib.contextmanager
    def loop(self, start: str, stop: str, step: int = 1) -> Iterator[str]:
        """What is added inside runs for each index of the range, which this gives."""
        counter = self.variable("i64")
        name = f"loop{self._count}"
        self.do(f"store i64 {start}, ptr {counter}")
        with self.when(self(f"icmp slt i64 {start}, {stop}")):
            self.do(f"br label %{name}\n{name}:")
            yield (index := self(f"load i64, ptr {counter}"))
            self.do(
                f"store i64 {(following := self(f'add nsw i64 {index}, {step}'))}, ptr {counter}"
            )
            again = self(f"icmp slt i64 {following}, {stop}")
            self.do(f"br i1 {again}, label %{name}, label %{name}.end\n{name}.end:")
