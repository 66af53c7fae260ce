"""Plans for the ops that have no kernel: they manage device copies, or know where a view lies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorwire_api.ops import indexing, layouts, memory
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.forms import Sized
from tensorwire_api.schema.index import out_of_range
from tensorwire_server.memory.accounts import Account, require_possible
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime.plans import Plan, slot_of


class _Uninitialized(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        (spec,) = self.specs
        require_possible(self.device, spec.nbytes)
        return [Handle(Storage(spec, account), spec)]


class _Sync(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        (x,) = operands
        synced = Handle(x.storage, self.specs[0], x.offset)
        try:
            with Claim(self.context.lock, [synced]):
                if x.storage.failure is None:  # otherwise the result shares the failure
                    self.context.copies.make_current(x.storage, self.device)
        except BaseException:
            x.storage.drop()
            raise
        return [synced]


class _ToDevice(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        (x,), (spec,), copies = operands, self.specs, self.context.copies
        storage, source = x.storage, x.spec.device
        with Claim(self.context.lock, [x]):
            storage.check()
            if storage.current & self.device.bit:
                source = self.device
            copies.make_current(storage, source)
            copies.route([source], self.device)
            array = source.view(storage.buffers[source], x.spec, x.offset or 0)
            with copies.allocating(account, self.device, spec) as buffer:
                copies.transfer(source, array, self.device, buffer)
        return [Handle(Storage(spec, account, buffer), spec)]


class _Release(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        storage = operands[0].storage
        with Claim(self.context.lock, [], storage):
            if not storage.buffers:
                storage.check()
            self.context.copies.release(
                storage, self.device, discard=self.call.arguments["discard"]
            )
        return []


class _ClearError(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        operands[0].storage.mark(None)
        return []


class _ViewAt(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        arguments, (spec,) = self.call.arguments, self.specs
        x, given = (operands[slot_of(arguments[name])] for name in ("x", "position"))
        position = np.frombuffer(self.context.copies.read(given), given.spec.dtype).item()
        axis = arguments["axis"] % x.spec.ndim
        length = x.spec.shape[axis]
        if not -length <= position < length:
            raise out_of_range(position, axis, length)
        offset = position % length * x.spec.strides[axis] if spec.size else 0
        return [Handle(x.storage, spec, (x.offset or 0) + offset)]


class _View(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        (x,), (spec,) = operands, self.specs
        offset = x.offset or 0
        if spec.size and offset % spec.dtype.itemsize:  # a misaligned read would lose a GPU
            raise layouts.misaligned(spec.dtype)
        return [Handle(x.storage, spec, offset)]


class _Distance(Plan):
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        x1, x2 = (operands[slot_of(each)] for each in self.call.arguments.values())
        (spec,), shared = self.specs, x1.storage is x2.storage
        found = np.array([1, (x2.offset or 0) - (x1.offset or 0)], spec.dtype) * shared
        with self.context.copies.allocating(account, self.device, spec) as buffer:
            self.device.store(buffer, 0, found.view(np.uint8).data)
        return [Handle(Storage(spec, account, buffer), spec)]


MEMORY_PLANS: dict[Op, type[Plan]] = {
    indexing.view_at: _ViewAt,
    layouts.view: _View,
    layouts.distance: _Distance,
    memory.uninitialized: _Uninitialized,
    memory.sync: _Sync,
    memory.to_device: _ToDevice,
    memory.release: _Release,
    memory.clear_error: _ClearError,
}
