"""One call's memory, and what every back end does with it in Python."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from tensorwire_api import dtypes
from tensorwire_api.graph import Node
from tensorwire_api.graph.functions import is_random, stream_of
from tensorwire_api.schema.index import out_of_range
from tensorwire_api.schema.spec import Tensor
from tensorwire_server.backends.base import Device, NDArray
from tensorwire_server.compiler.nests.ir import ARENA, Access, Check, LibraryCall, Window
from tensorwire_server.kernels import durations

_WORD = Tensor((), dtypes.int64)


class NodeError(Exception):
    """One node of a function has failed."""

    def __init__(self, node: Node, cause: Exception) -> None:
        self.node, self.cause = node, cause


def index_error(check: Check, index: int) -> NodeError:
    """The error for an index that generated code has found out of range."""
    return NodeError(check.node, out_of_range(index, check.axis, check.length))


class Frame:
    """The memory of one call."""

    __slots__ = ("_draws", "arrays", "device", "generators", "origins")

    def __init__(
        self,
        device: Device,
        arrays: list[NDArray],
        origins: list[int],
        generators: list[tuple[int, int]],
    ) -> None:
        """Each slot starts `origins[slot]` bytes into the buffer `arrays[slot]`."""
        self.device, self.arrays, self.origins = device, arrays, origins
        self.generators = generators
        self._draws: Counter[LibraryCall] | None = None

    def offset(self, access: Access) -> int:
        """Where an access starts in its slot's buffer. For an anchored one, a GPU is waited for."""
        buffer: Any = access.buffer
        offset: int = self.origins[buffer.slot] + buffer.place + access.offset
        if access.anchor:
            offset += int(self.device.view(self.arrays[ARENA], _WORD, access.anchor.place))
        return offset

    def array(self, window: Window) -> NDArray:
        """The array that a library is given."""
        access, spec = window
        return self.device.view(self.arrays[access.buffer.slot], spec, self.offset(access))  # type: ignore[union-attr]

    def call(self, item: LibraryCall) -> None:
        """Run an op through its own kernel, on the current device."""
        operands = [self.array(x) if type(x) is Window else x for x in item.operands]
        if is_random(item.node.form):
            self._draws = self._draws or Counter()
            operands[:2] = stream_of(item.node, self.generators, self._draws[item])
            self._draws[item] += 1
        try:
            if item.work >= durations.LEAST_WORK and self.device.kind == "cpu":
                durations.require_brief(item.node.form, self.device, operands, item.work)
            if item.fills:
                item.compute(*operands, self.array(item.results[0]))
                return
            made = item.compute(*operands)
            every = [made] if item.node.form.call.single else made
            for window, array in zip(item.results, every, strict=False):
                self.array(window)[...] = array
        except Exception as exception:  # noqa: BLE001 (every failure is stored)
            raise NodeError(item.node, exception) from None


class Executable(Protocol):
    """A schedule, in a back end's native form. Any number of calls may share one."""

    kernels: int
    """How many distinct kernels it has."""

    def run(self, frame: Frame) -> Iterator[bool]:
        """Do one call, pausing now and then so that it can be abandoned. May raise `NodeError`.

        A pause is true if it lies between two rounds of a loop. The caller may then let others use
        the inputs, and put other buffers with the same contents in the frame.
        """


def addresses(frame: Frame, address: Any) -> Sequence[int]:
    """Where each slot starts, given the function that finds an array's address."""
    return [address(x) + origin for x, origin in zip(frame.arrays, frame.origins)]  # noqa: B905
