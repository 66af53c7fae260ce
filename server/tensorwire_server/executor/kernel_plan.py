"""Running a kernel: access to the operands, the checks of memory and work, and the results.

A small kernel whose operands each have their one current copy on its device runs at once, under
the server's lock. A large one that only reads such operands lets go of the lock, and needs no claim
if none ever had a name, since only the session that is running it could change those. Every other
takes the careful way: a claim, and copies brought up to date.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire_api.limits import MIB, Limit
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.spec import Scalar, Tensor, Unsized, extent
from tensorwire_server.backends.base import Compute, Device, NDArray
from tensorwire_server.executor.plans import Context, Kernel, Launch, Plan, slot_of
from tensorwire_server.kernels import registry
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.storage import Handle, Storage

_SMALL_WORK = 2**16


class KernelPlan(Plan):
    """Computes new tensors, or writes into an argument."""

    def __init__(self, call: Call, device: Device, context: Context) -> None:
        super().__init__(call, device, context)
        self._tensors = [slot_of(t) for t in call.operands if not isinstance(t, Scalar)]
        self._reads = [slot_of(t) for t in call.reads]
        self._unsized = any(isinstance(result, Unsized) for result in call.results)
        self._single = call.single
        self._size = sum(getattr(t, "at_most", t.size) * t.dtype.itemsize for t in call.results)
        self._skip = not self._unsized and not any(t.size for t in call.outputs)
        bound = registry.bind(call, device)
        self._compute = device.bind(bound.compute)
        self._into = bound.into and device.bind(bound.into)
        self._measure = registry.bind_measure(call, device) if self._unsized else None
        self._work = 0 if self._skip else call.work
        self._scratch = 0 if self._skip else call.scratch + bound.scratch
        self._small = self._work <= _SMALL_WORK and self._scratch <= MIB
        self._quick = self._small and self._single and not (self._unsized or self._skip)
        makes_one = self._single and self.written is None and not (self._unsized or self._skip)
        self._unclaimed = makes_one and self._work <= device.work_limit and not self._quick
        self.trifling = self._quick and self.written is None and call.results[0].size == 1
        if device.kind == "cpu" and not (self._quick or self._skip):
            # A large write needs its claim in `run`. A backlog keeps readers away by itself.
            self.large = self._unclaimed or (self.written is not None and self.link is not None)
        if self._quick or self._unclaimed or self.large:
            function, fills = bound.into or bound.compute, bound.into is not None
            scratch = 0 if self._quick else self._scratch
            elementwise = fills and isinstance(call.op, Elementwise)
            self.kernel = Kernel(function, self._work, scratch, fills, elementwise)

    def run(self, operands: Sequence[Any], account: Account) -> Sequence[Handle]:
        # The hot path of every small op, so `Handle.array` is written out: 0.1 us an operand.
        unclaimed = self._unclaimed
        if not (self._quick or unclaimed):
            return self._run_carefully(operands, account)
        device, values = self.device, []
        for operand in operands:
            if type(operand) is Handle:
                storage = operand.storage
                if storage.home is not device or (unclaimed and storage.named):
                    return self._run_carefully(operands, account)
                if operand.offset is None:
                    operand = storage.buffers[device]
                else:
                    operand = device.view(storage.buffers[device], operand.spec, operand.offset)
            values.append(operand)
        if self.written is not None:
            self._compute(*values)
            return ()
        spec = self.specs[0]
        if unclaimed:
            account.charge(device, held := self._size + self._scratch)
            try:
                buffer = self.context.turns.outside(self._compute, *values)
                held = self._scratch
            finally:
                account.refund(device, held)
            return (Handle(Storage(spec, account, buffer), spec),)
        if self._into is not None:
            if spares := account.spares.get(spec):
                self._into(*values, spares[-1].storage.buffers[device])
                account.spare_room += 1
                return (spares.pop(),)
            if spares is None and account.spare_room:
                account.spares[spec] = []
        account.charge(device, self._size)
        try:
            buffer = self._compute(*values)
        except BaseException:
            account.refund(device, self._size)
            raise
        return (Handle(Storage(spec, account, buffer), spec),)

    def put_off(
        self, operands: Sequence[Any], account: Account, launches: list[Launch]
    ) -> Sequence[Handle] | None:
        device, values = self.device, []
        for operand in operands:
            if type(operand) is Handle:
                storage = operand.storage
                if storage.home is not device or storage.named:
                    return None
                operand = storage.buffers[device] if operand.offset is None else operand.array()
            values.append(operand)
        if self.written is not None:
            launches.append((self._compute, values, (), (operands[self.written],)))
            return ()
        spec = self.specs[0]
        if spares := account.spares.get(spec):
            account.spare_room += 1
            result = spares.pop()
        else:
            if spares is None and account.spare_room and spec.size <= _SMALL_WORK:
                account.spares[spec] = []
            account.charge(device, self._size)  # `Copies.allocating`, without its generator
            try:
                result = Handle(Storage(spec, account, device.empty(spec)), spec)
            except BaseException:
                account.refund(device, self._size)
                raise
        values.append(result.storage.buffers[device])
        launches.append((self._into, values, results := (result,), ()))  # type: ignore[arg-type]
        return results

    def _run_carefully(self, operands: Sequence[Any], account: Account) -> Sequence[Handle]:
        target = None if self.written is None else operands[self.written]
        reads = [operands[slot] for slot in self._reads]
        for slot in self._tensors:
            if slot != self.written and slot not in self._reads:
                operands[slot].storage.check()
        with Claim(self.context.turns, reads, *([target.storage] if target else ())):
            for handle in reads:
                handle.storage.check()
            values = [None if type(value) is Handle else value for value in operands]
            for handle in reads:
                self.context.copies.make_current(handle.storage, self.device)
            for slot in self._reads:
                values[slot] = operands[slot].array()
            if target is None:
                return self._make(values, account)
            self._write(values, target, reads, account)
            return ()

    def _write(
        self, values: list[Any], target: Handle, reads: list[Handle], account: Account
    ) -> None:
        write, storage = self.call.write, target.storage
        assert write is not None and self.written is not None  # noqa: PT018
        whole = write.fills and write.nbytes == storage.spec.nbytes
        if self._skip and not whole:
            storage.check()
            return
        # An input that overlaps the target is copied first.
        overlaps = any(
            h.storage is storage and (h.spec, h.offset) != (target.spec, target.offset)
            for h in reads
        )
        scratch = self._scratch + (write.nbytes if overlaps and write.fills else 0)
        account.charge(self.device, scratch)
        try:
            with self.context.copies.writing(storage, self.device, whole=whole) as buffer:
                values[self.written] = target.array(buffer)
                if not self._skip:
                    self._call(self._compute, values, self._work)
        finally:
            account.refund(self.device, scratch)

    def _make(self, values: list[Any], account: Account) -> list[Handle]:
        device, specs, work = self.device, self.specs, self._work
        held = self._size + self._scratch
        account.charge(device, held)
        try:
            skip = self._skip
            if self._measure is not None:
                specs = self._sized(self._call(self._measure, values, work))
                copies = max(getattr(result, "copies", 1) for result in self.call.results)
                size = copies * sum(spec.nbytes for spec in specs)
                account.charge(device, size)
                held += size
                skip, work = not size, max(work, *(extent(spec.shape) for spec in specs))
            if skip:
                buffers = [device.empty(spec) for spec in specs]
            else:
                buffers = self._call(self._compute, values, work)
                buffers = [buffers] if self._single else buffers
            if self._unsized:
                specs = self._sized([buffer.shape for buffer in buffers])
            held -= sum(spec.nbytes for spec in specs)  # the storages now hold that much
        finally:
            account.refund(device, held)
        return [
            Handle(Storage(spec, account, buffer), spec)
            for spec, buffer in zip(specs, buffers, strict=True)
        ]

    def _sized(self, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
        return [
            self.context.intern(Tensor(shape, spec.dtype), self.device)
            for shape, spec in zip(shapes, self.specs, strict=True)
        ]

    def _call(self, function: Compute, values: list[Any], work: int) -> NDArray:
        if work <= _SMALL_WORK:
            return function(*values)
        if work > self.device.work_limit:
            Limit("element steps of one op", self.device.work_limit).check(work, "work in parts")
        return self.context.turns.outside(function, *values)
