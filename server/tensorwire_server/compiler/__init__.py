"""From a checked graph to a list of launches, by pure passes.

The passes, in order: `steps.select`, `flatten.flatten`, `fuse.fuse`, `buffers.assign` and `lower`.
None of them touches a tensor, and none changes a bit of any result.
"""

from __future__ import annotations

from collections.abc import Mapping

from tensorwire_api.graph import Graph, check
from tensorwire_api.schema.forms import Form
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import buffers, fuse, steps
from tensorwire_server.compiler.flatten import flatten
from tensorwire_server.compiler.lower import Compiled
from tensorwire_server.compiler.steps import Kernel

__all__ = ["Compiled", "Kernel", "compile_graph"]


def compile_graph(
    graph: Graph, kernels: Mapping[Form, Kernel], device: Device, *, fuse_small: bool = False
) -> Compiled:
    """With `fuse_small`, small ops are fused too where it pays, and their kernels compiled now."""
    selected = steps.select(graph, check(graph), kernels)
    last_uses, ceiling = buffers.last_uses(graph), buffers.peak_singly(graph, selected)
    aliases = {}
    if device.kind == "cpu" and not (fuse_small or any(map(fuse.is_large, selected))):
        flat, windows = flatten(graph, selected)
        last_uses |= {window.buffer: last_uses[result] for result, window in windows.items()}
        if windows and not buffers.first_over(buffers.assign(graph, flat, last_uses), ceiling):
            selected, aliases = flat, windows
    # A fused kernel holds all of its inputs and outputs at once. Where that is more than its ops
    # would hold one by one, it is cut in two.
    cuts: set[int] = set()
    while True:
        fused = fuse.fuse(selected, last_uses, device, cuts, small=fuse_small)
        schedule = buffers.assign(graph, fused, last_uses)
        over = buffers.first_over(schedule, ceiling)
        if over is None or len(over) == 1:
            return Compiled(graph, kernels, schedule, last_uses, aliases, device)
        cuts.add(over[len(over) // 2])
