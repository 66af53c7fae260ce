"""`x[index] = y` for a basic index, which loops do often enough to deserve two short cuts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire_api.declare import Call
from tensorwire_api.index import basic_view, is_basic
from tensorwire_api.ops import indexing
from tensorwire_server.backends.base import Device
from tensorwire_server.executor.kernel_plan import KernelPlan
from tensorwire_server.executor.launches import Value
from tensorwire_server.executor.plans import Context, slot_of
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

    def changes_nothing(self, operands: Sequence[Value]) -> bool:
        """Whether, in a run of launches, the value is the very region that it is assigned to."""
        x, value = operands[self._slots[0]], operands[self._slots[1]]
        same = value.root is x.root and value.offset == x.offset + self._offset
        return same and value.spec is self._region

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
