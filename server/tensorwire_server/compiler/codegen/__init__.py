"""Each back end's way to run a fusion group as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tensorwire_api.dtypes import DType
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Device
from tensorwire_server.compiler.codegen import cuda, llvm, native
from tensorwire_server.compiler.codegen.frames import Executable
from tensorwire_server.compiler.codegen.program import Operation, Program, Runner
from tensorwire_server.compiler.nests.ir import Block, Target

_STEP, _LAUNCH = 1000, 6000  # elements that take as long as calling a ufunc, and native code


def for_functions(
    device: Device,
) -> tuple[Target, Callable[[Block, Callable[[], None]], Executable]]:
    """What the passes need to know of a device, and what assembles their result for it."""
    if device.kind == "cuda":
        return cuda.target(device), partial(cuda.Launches, device)
    return llvm.target(device), llvm.assemble


def supports(operation: Operation, device: Device) -> bool:
    """Whether the device can fuse the operation, with the result that it gives alone."""
    return device.kind == "cpu" or cuda.supports(operation)


def supports_small(operation: Operation, operands: Sequence[DType], device: Device) -> bool:
    """Whether it can also do that at a low cost a launch, on operands of these dtypes."""
    return device.kind != "cpu" or native.supports(operation, operands)


def pays(steps: int, size: int, device: Device) -> bool:
    """Whether one kernel is quicker than that many small steps on `size` elements."""
    return device.kind != "cpu" or (steps - 1) * (size + _STEP) >= _LAUNCH


def runner(program: Program, device: Device) -> Runner:
    """A runner for a program of supported operations. Back ends cache them, since loops repeat."""
    return native.runner(program, device) if device.kind == "cpu" else cuda.runner(program, device)


def kernel(program: Program, device: Device, layouts: Sequence[Tensor] | None) -> Compute:
    """A function of the program's arrays, scalars and outputs, one after the other.

    Given the arrays' and outputs' `layouts`, the kernel is compiled now and launches faster.
    """
    if layouts and device.kind == "cuda":
        return cuda.prepared(program, device, layouts)
    if layouts:
        return native.prepared(
            program, device, (layouts[0].shape, tuple(x.strides for x in layouts))
        )
    run, scalars, outputs = runner(program, device), len(program.arrays), -len(program.outputs)

    def fused(*given: Any) -> None:
        run(given[:scalars], given[scalars:outputs], given[outputs:])

    return fused
