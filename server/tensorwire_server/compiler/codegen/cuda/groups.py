"""Runs a fusion group on a GPU, as one generated kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tensorwire_api import dtypes
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Compute, Device
from tensorwire_server.compiler.codegen.program import Operation, Program, Runner
from tensorwire_server.kernels.cuda.expressions import expression
from tensorwire_server.kernels.cuda.fused import FusedKernel, Statement

# Alone, bfloat16 is computed as float32, scalars and all, and complex numbers by CuPy's own code.
DTYPES = frozenset(dtypes.REAL) - {dtypes.bfloat16}


def supports(operation: Operation) -> bool:
    """Whether the operation gives the same bits in a fusion group as it does alone."""
    name, takes, gives = operation.name, operation.takes, operation.gives
    if name == "astype" and takes[0].kind == "f" and gives.kind in "iu":
        return False  # undefined out of range, where a compiler may do as it likes
    return DTYPES.issuperset((*takes, gives)) and expression(name, takes) is not None


@functools.lru_cache(1024)
def runner(program: Program, device: Device) -> Runner:
    """The runner of a program whose operations are all supported, and its arrays in `DTYPES`."""
    return device.bind(_kernel(program))


def prepared(program: Program, device: Device, layouts: Sequence[Tensor]) -> Compute:
    """The same for one layout of each array and output, compiled now."""
    launch: Compute = device.bind(_kernel(program).prepared)(layouts)
    return launch


@functools.lru_cache(1024)
def _kernel(program: Program) -> FusedKernel:
    statements = [
        Statement(step.operation.name, step.operation.takes, step.operation.gives, step.operands)
        for step in program.steps
    ]
    return FusedKernel(program.arrays, len(program.scalars), statements, program.outputs)
