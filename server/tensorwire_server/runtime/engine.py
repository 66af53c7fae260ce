"""The state that all callers share: the devices, the lock and the rules of memory."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Sequence

import numpy as np

from tensorwire_api import errors
from tensorwire_api.schema.argtypes import device_name
from tensorwire_api.schema.declare import OPS, Call, Op
from tensorwire_api.schema.forms import Form, Rule
from tensorwire_api.schema.interning import Interner
from tensorwire_api.schema.spec import Tensor, View
from tensorwire_server.backends.base import Device
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.copies import Copies
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle, Storage, StoredError
from tensorwire_server.runtime.kernel_plan import KernelPlan, RegionPlan
from tensorwire_server.runtime.memory_plans import MEMORY_PLANS
from tensorwire_server.runtime.plans import Context, Plan, ViewPlan

log = logging.getLogger(__name__)


class Engine:
    """Plans calls and makes tensors. Methods that touch tensors need the caller to hold `lock`."""

    def __init__(
        self, devices: Sequence[Device], *, host_staging: bool = True, fusion: bool = True
    ) -> None:
        self.fusion = fusion
        self.devices = {device.name: device for device in devices}
        self.lock = FairLock()
        self.copies = Copies(self.lock, host_staging=host_staging)
        self.intern = Interner()
        self.on_device_lost: Callable[[errors.Error], None] = lambda _: None
        self._default = devices[0]
        self._context = Context(self.lock, self.copies, self.intern)

    @property
    def host_limit(self) -> int:
        """The most that the CPU devices may hold together; 0 if there is none."""
        hosts = [device for device in self.devices.values() if device.kind == "cpu"]
        return min(sum(each.limit for each in hosts), hosts[0].pool.capacity) if hosts else 0

    def device(self, name: str | None) -> Device:
        """The device of that name; with none, the default."""
        if not name:
            return self._default
        found = self.devices.get(name) or self.devices.get(device_name(name))
        if found is None:
            raise errors.not_found("device", name, self.devices)
        return found

    @staticmethod
    def op(name: str) -> Op:
        """The op of that name."""
        if name not in OPS:
            raise errors.not_found("op", name, OPS)
        return OPS[name]

    def plan(self, form: Form, rule: Rule | None = None) -> Plan:
        """How to run a form. Given its rule, the plan serves any sizes if its kernel can."""
        call, device = form.call, self.device_of(form.call)
        kind: type[Plan] = KernelPlan
        if call.op in MEMORY_PLANS:
            kind, rule = MEMORY_PLANS[call.op], None
        elif call.write is None and all(isinstance(result, View) for result in call.results):
            kind = ViewPlan
        elif rule is not None and RegionPlan.suits(call):
            kind = RegionPlan
        return kind(form, rule, device, self._context)

    def device_of(self, call: Call) -> Device:
        """Where a call's results go."""
        device: Device = self.device(call.target) if call.target or not call.device else call.device
        return device

    def create(self, account: Account, spec: Tensor, data: bytes | memoryview) -> Handle:
        """A new tensor from all of its bytes."""
        if len(data) != spec.nbytes:
            raise errors.ShapeError(
                "shape {shape} of {dtype} takes {expected} bytes, but {given} were given",
                shape=spec.shape,
                dtype=spec.dtype,
                expected=spec.nbytes,
                given=len(data),
            )
        with self.copies.allocating(account, spec.device, spec) as buffer:
            self.copies.briefly(len(data), self.store, spec, buffer, 0, memoryview(data))
        return Handle(Storage(spec, account, buffer), spec)

    @staticmethod
    def store(spec: Tensor, buffer: object, offset: int, data: memoryview) -> None:
        """Put a caller's bytes into a buffer. Any byte but 0 is a true bool, and is stored as 1."""
        if spec.dtype.kind == "b":
            data = (np.asarray(data) != 0).view(np.uint8).data
        spec.device.store(buffer, offset, data)

    def synchronize(self) -> None:
        """Wait until every device has finished the kernels launched so far."""
        for device in self.devices.values():
            if device.kind != "cpu":
                self.lock.outside(device.synchronize)

    def explain(self, exception: Exception, op: Op | None = None) -> errors.Error:
        """The typed error for any exception, with no traceback to keep arrays alive."""
        if isinstance(exception, StoredError):
            return exception.failure.as_inherited()
        error = self._typed(exception)
        if isinstance(error, errors.DeviceLostError):
            self.on_device_lost(error)
        return errors.reworded(error) if op is None else errors.in_op(error, op.name)

    def _typed(self, exception: Exception) -> errors.Error:
        if isinstance(exception, errors.Error):
            return exception
        if isinstance(exception, MemoryError):
            return errors.AllocationError("the device is out of memory: {cause}", cause=exception)
        if isinstance(exception, np.linalg.LinAlgError):
            return errors.LinAlgError("{cause}", cause=exception)
        for device in self.devices.values():
            if error := device.explain(exception):
                log.error("%s", error, exc_info=exception, extra={"reason": error.reason})
                return error
        incident = secrets.token_hex(6)
        fields = {"reason": errors.UnknownError.reason, "error_id": incident}
        log.error("unforeseen error %s", incident, exc_info=exception, extra=fields)
        return errors.UnknownError("unforeseen error; the server's log has it as {id}", id=incident)
