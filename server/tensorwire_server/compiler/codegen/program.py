"""What fusion hands to a back end: elementwise steps, with no shapes, layouts or values in them.

Values are numbered: first the arrays, then the scalars, then one for each step. A runner gets all
arrays and outputs in one shape, inputs with a stride of 0 where they broadcast. An output may be
exactly the memory of an input, element for element, and overlaps nothing in any other way. So a
runner must read an element of every input before it writes that element of any output.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from tensorwire_api.dtypes import DType, Number
from tensorwire_server.backends.base import Compute, NDArray


@dataclass(frozen=True, slots=True)
class Operation:
    """An elementwise op in fixed dtypes. It cannot fail, whatever the values."""

    name: str
    """The op's name, such as "add" or "where"; "astype" for a cast or a plain copy."""
    takes: tuple[DType, ...]
    """The dtype to which each operand is cast first, as in a ufunc's loop."""
    gives: DType
    function: Compute = field(compare=False)
    """The op's own kernel, as `function(*operands, out=array)`. It does the casts itself."""


@dataclass(frozen=True, slots=True)
class Instruction:
    """One step of a program. Its result is rounded to `operation.gives` before anything uses it."""

    operation: Operation
    operands: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Program:
    """A whole fusion group. Equal programs can share a runner."""

    arrays: tuple[DType, ...]
    scalars: tuple[type, ...]
    """Python's bool, int, float or complex. An int fits the dtype in which its step takes it."""
    steps: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    """The steps' values to store, each in an array of its own dtype. None is named twice."""


#: Runs a program on its arrays, its scalars and its outputs.
Runner: TypeAlias = Callable[[Sequence[NDArray], Sequence[Number], Sequence[NDArray]], None]
