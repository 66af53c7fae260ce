"""`x[index] = y` for a basic index, which loops do often enough to deserve two short cuts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tensorwire_api.ops import indexing
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.index import basic_view, is_basic
from tensorwire_server.backends.base import Device, Namespace, NDArray
from tensorwire_server.executor.kernel_plan import KernelPlan
from tensorwire_server.executor.launches import Step, Value
from tensorwire_server.executor.plans import Context, Kernel, Launch, slot_of
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle


class AssignPlan(KernelPlan):
    """Skips the copy onto itself that ends `x[index] += y`, and makes small copies directly."""

    @staticmethod
    def suits(call: Call) -> bool:
        """Whether the call assigns a tensor to a view."""
        return (
            call.op is indexing.setitem and bool(call.reads) and is_basic(call.arguments["index"])
        )

    def __init__(self, call: Call, device: Device, context: Context) -> None:
        super().__init__(call, device, context)
        x, index, value = call.arguments.values()
        region = basic_view(x, index)
        self._slots = slot_of(x), slot_of(value)
        self._region, self._offset = context.intern(region, device), region.offset
        self._copy = device.bind(device.xp.copyto)
        self._direct = self._quick and value.dtype == x.dtype and value.ndim <= region.ndim

    def shortened(self, step: Step) -> Step | None:
        """The same short cuts, for a step of a run of launches. None if it changes nothing."""
        x, value = (step.operands[slot] for slot in self._slots)
        region = Value(self._region, x.root, x.offset + self._offset)
        if (value.root, value.spec, value.offset) == (region.root, region.spec, region.offset):
            return None
        apart = value.root is not x.root and not (value.root.is_input and x.root.is_input)
        if not self._direct:
            return step
        xp = self.device.xp
        copy = xp.copyto if apart else partial(_copy_unshared, xp)
        return Step(Kernel(copy, step.kernel.work, 0), [region, value], [], self)

    def put_off(
        self, operands: Sequence[Any], account: Account, launches: list[Launch]
    ) -> Sequence[Handle] | None:
        results = super().put_off(operands, account, launches)
        x, value = operands[self._slots[0]], operands[self._slots[1]]
        if results is not None and self._direct and value.storage is not x.storage:
            offset = (x.offset or 0) + self._offset
            region = self.device.view(x.storage.buffers[self.device], self._region, offset)
            launches[-1] = self._copy, (region, launches[-1][1][self._slots[1]]), (), (x,)
        return results

    def run(self, operands: Sequence[Any], account: Account) -> Sequence[Handle]:
        x, value = operands[self._slots[0]], operands[self._slots[1]]
        storage, device, offset = x.storage, self.device, (x.offset or 0) + self._offset
        if storage.home is device is value.storage.home:
            if value.storage is not storage:
                if self._direct:
                    region = device.view(storage.buffers[device], self._region, offset)
                    self._copy(region, value.array())
                    return ()
            elif value.spec is self._region and (value.offset or 0) == offset:
                return ()
        return super().run(operands, account)


def _copy_unshared(xp: Namespace, region: NDArray, value: NDArray) -> None:
    """CuPy's `copyto` looks for no overlap, and NumPy's misses one of 1-d views with two steps."""
    xp.copyto(region, value.copy() if xp.may_share_memory(region, value) else value)
