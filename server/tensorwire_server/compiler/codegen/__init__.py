"""Each back end's way to run a fusion group as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Device
from tensorwire_server.compiler.codegen import cuda, tiles
from tensorwire_server.compiler.codegen.frames import Executable
from tensorwire_server.compiler.codegen.program import Operation, Program, Runner
from tensorwire_server.compiler.nests.ir import Block, Target, UncompilableError


def for_functions(
    device: Device,
) -> tuple[Target, Callable[[Block, Callable[[], None]], Executable]]:
    """What the passes need to know of a device, and what assembles their result for it."""
    if device.kind != "cpu":
        raise UncompilableError("this device has no code generator")
    from tensorwire_server.compiler.codegen import llvm  # which takes time that a start can save

    return llvm.target(device), llvm.Table


def supports(operation: Operation, device: Device) -> bool:
    """Whether the device can fuse the operation, with the result that it gives alone."""
    return device.kind == "cpu" or cuda.supports(operation)


def runner(program: Program, device: Device) -> Runner:
    """A runner for a program of supported operations. Back ends cache them, since loops repeat."""
    return tiles.runner(program) if device.kind == "cpu" else cuda.runner(program, device)


def kernel(program: Program, device: Device, layouts: Sequence[Tensor] | None) -> Compute:
    """A function of the program's arrays, scalars and outputs, one after the other.

    Given the arrays' and outputs' `layouts`, a GPU's kernel is compiled now and launches faster.
    """
    if layouts and device.kind == "cuda":
        return cuda.prepared(program, device, layouts)
    run, scalars, outputs = runner(program, device), len(program.arrays), -len(program.outputs)

    def fused(*given: Any) -> None:
        run(given[:scalars], given[scalars:outputs], given[outputs:])

    return fused
