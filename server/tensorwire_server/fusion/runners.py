"""Each back end's way to run a program."""

from __future__ import annotations

from tensorwire_server.backends.base import Device
from tensorwire_server.fusion import cuda, tiles
from tensorwire_server.fusion.program import Operation, Program, Runner


def supports(operation: Operation, device: Device) -> bool:
    """Whether the device can fuse the operation, with the result that it gives alone."""
    return device.kind == "cpu" or cuda.supports(operation)


def runner(program: Program, device: Device) -> Runner:
    """A runner for a program of supported operations. Back ends cache them, since loops repeat."""
    return tiles.runner(program) if device.kind == "cpu" else cuda.runner(program, device)
