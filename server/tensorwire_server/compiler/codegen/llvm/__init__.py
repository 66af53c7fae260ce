"""Native code for the CPU, through LLVM, which is not loaded until something is to be compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tensorwire_api.dtypes import DType
from tensorwire_server.backends.base import Device
from tensorwire_server.backends.cpu import CORES
from tensorwire_server.compiler.codegen.llvm import operations, ufunc_loops
from tensorwire_server.compiler.nests.ir import Block, Target

if TYPE_CHECKING:
    from tensorwire_server.compiler.codegen.llvm.table import Table

THREADS = min(CORES, 16)


def _generates(name: str, takes: tuple[DType, ...]) -> bool:
    if not operations.DTYPES.issuperset(takes) or len({*takes}) > 1:
        return False
    return operations.is_generated(name, takes[0]) or ufunc_loops.find(name, takes) is not None


def target(device: Device) -> Target:
    """What the passes need to know."""
    return Target(device, operations.DTYPES, _generates, THREADS, tiles=True)


def assemble(body: Block, stop: Callable[[], None] = lambda: None) -> Table:
    """The `Executable` for a schedule. `stop` is called before each kernel is compiled."""
    from tensorwire_server.compiler.codegen.llvm.table import Table

    return Table(body, stop)
