"""A function, compiled for one device and one way in which its arguments overlap."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from tensorwire_api import dtypes
from tensorwire_api.graph.functions import Function
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import codegen, nests
from tensorwire_server.compiler.nests import Placement
from tensorwire_server.compiler.nests.ir import Group, LibraryCall, Nest, Repeat, items_in
from tensorwire_server.compiler.nests.printing import show_launches


class CompiledFunction:
    """What a call needs: the code, the memory to allocate, and where the results will lie."""

    def __init__(
        self,
        function: Function,
        placements: Sequence[Placement],
        device: Device,
        stop: Callable[[], None],
    ) -> None:
        """May raise `UncompilableError`. `stop` is called now and then, and may raise too."""
        target, assemble = codegen.for_functions(device)
        body, self.outputs, new, arena, scratch = nests.schedule(function, placements, target)
        self.device, self.executable = device, assemble(body, stop)
        self.arena = Tensor((arena,), dtypes.uint8)
        self.new: list[Tensor] = [each.spec for each in new]  # type: ignore[misc]
        self.working_memory = arena + scratch
        """The bytes that a call holds beside its arguments and results."""
        self.charge = self.working_memory + sum(each.nbytes for each in self.new)
        self.advance = device.bind(_advance)
        """Takes a run's pauses and `stop`, and goes on to the next between two rounds, or the end.

        True if the call has ended.
        """
        self.work = 2**10 + sum(map(_work, items_in(body)))
        """Its time in element steps, which are infinite if there is a loop."""
        self._launches = show_launches(body)

    def explain(self) -> str:
        """Its launches and its working memory, as text."""
        kernels = f"distinct kernels: {self.executable.kernels}"
        return f"{self._launches}\n{kernels}\nworking memory: {self.working_memory} bytes"


def _advance(pauses: Iterator[bool], stop: Callable[[], None]) -> bool:
    for between_rounds in pauses:
        if between_rounds:
            return False
        stop()
    return True


def _work(item: object) -> float:
    if isinstance(item, Group):
        return sum(map(_work, item.nests))
    if isinstance(item, Nest):
        return 16 + math.prod(item.shape)
    if isinstance(item, LibraryCall):
        return 2**12 + item.work
    return math.inf if isinstance(item, Repeat) else 0
