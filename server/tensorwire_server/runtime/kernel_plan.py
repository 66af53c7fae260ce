"""Running one kernel: access to the operands, the checks of memory and work, and the results.

A small kernel whose operands each have their one current copy on its device runs at once, under
the server's lock. Every other takes a claim, brings copies up to date, and if it is large runs
outside the lock.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

from tensorwire_api.limits import Limit
from tensorwire_api.ops import indexing
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.forms import SMALL_WORK, Form, Rule, Sized, costs
from tensorwire_api.schema.index import is_basic
from tensorwire_api.schema.spec import Scalar, Tensor, Unsized, extent
from tensorwire_server.backends.base import THREAD, Compute, Device, NDArray
from tensorwire_server.compiler import Kernel
from tensorwire_server.compiler.recipes import recipe_for
from tensorwire_server.kernels import durations, registry
from tensorwire_server.kernels.indexing import assign
from tensorwire_server.kernels.registry import Bound, Style
from tensorwire_server.memory.accounts import Account, reserved
from tensorwire_server.memory.claims import Claim
from tensorwire_server.memory.fair_lock import MANY
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.runtime.plans import Context, Plan, slot_of


class KernelPlan(Plan):
    """Computes new tensors, or writes into an argument."""

    def __init__(self, form: Form, rule: Rule | None, device: Device, context: Context) -> None:
        super().__init__(form, rule, device, context)
        call = self.call
        bound = self._bind()
        self._function, self._style, self._scratch = bound.compute, Style.PLAIN, bound.scratch
        self.rule = None
        example = *call.operands, *self.specs
        if bound.any_size and all(each.size for each in example):  # an empty one hides `scratch`
            self._function, self._style, self.rule = bound.any_size, bound.style, rule
            if rule and bound.scratch:  # which is too little to charge where the work is small
                self.rule, self._scratch = partial(_if_small, rule), 0
        self._tensors = [slot_of(t) for t in call.operands if not isinstance(t, Scalar)]
        self._reads = [slot_of(t) for t in call.reads]
        self._unread = [*{*self._tensors} - {*self._reads, self.written}]
        self._unsized = any(isinstance(result, Unsized) for result in call.results)
        self._single = call.single and not self._unsized
        self._measure = registry.bind_measure(call, device) if self._unsized else None
        self._compute = device.bind(_returning(self._function, self._style, device))
        work, scratch = costs(call, bound.scratch)
        if len(self._tensors) > MANY:  # however small they are, it is too slow for the lock
            work = max(work, SMALL_WORK + 1)
        self.sized = self.specs[0], 0, work, scratch

    def _bind(self) -> Bound:
        return registry.bind(self.call, self.device)

    @cached_property
    def kernel(self) -> Kernel | None:
        if not self._single or self.call.waits:
            return None
        # An assignment's recipe fills its whole target, which must therefore be just the region.
        keeps_index = self.call.op is indexing.setitem and not self.has_region
        recipe = None if keeps_index else recipe_for(self.call, self.device)
        return Kernel(self.rule, self._function, self._style, self._scratch, recipe)

    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        # The hot path of every small op, so `Handle.array` is written out: 0.1 us an operand.
        spec, _, work, scratch = sized
        if work > SMALL_WORK or scratch or not (self._single and spec.size):
            return self._run_claimed(operands, sized, account)
        device, values = self.device, []
        for operand in operands:
            if type(operand) is Handle:
                storage = operand.storage
                if storage.home is not device:
                    return self._run_claimed(operands, sized, account)
                if operand.offset is None:
                    operand = storage.buffers[device]
                else:
                    operand = device.view(storage.buffers[device], operand.spec, operand.offset)
            values.append(operand)
        if self.written is not None:
            self._compute(values, spec)
            return ()
        account.charge(device, spec.nbytes)
        try:
            buffer = self._compute(values, spec)
        except BaseException:
            account.refund(device, spec.nbytes)
            raise
        return (Handle(Storage(spec, account, buffer), spec),)

    def _run_claimed(
        self, operands: Sequence[Any], sized: Sized, account: Account
    ) -> Sequence[Handle]:
        target = None if self.written is None else operands[self.written]
        reads = [operands[slot] for slot in self._reads]
        for slot in self._unread:
            operands[slot].storage.check()
        lock = self.context.lock
        each: Any = lock.paced if len(reads) > MANY else iter
        with Claim(lock, reads, *([target.storage] if target else ())):
            for handle in each(reads):
                handle.storage.check()
            values = [None if type(value) is Handle else value for value in operands]
            for handle in each(reads):
                self.context.copies.make_current(handle.storage, self.device)
            for slot in each(self._reads):
                values[slot] = operands[slot].array()
            if target is None:
                return self._make(values, sized, account)
            self._write(values, target, reads, sized, account)
            return ()

    def _write(
        self, values: list[Any], target: Handle, reads: list[Handle], sized: Sized, account: Account
    ) -> None:
        write, storage, (region, _, work, scratch) = self.call.write, target.storage, sized
        assert write is not None and self.written is not None  # noqa: PT018
        whole = write.fills and region.nbytes == storage.spec.nbytes
        if not (region.size or whole):
            storage.check()
            return
        # An input that overlaps the target is copied first.
        overlaps = any(
            h.storage is storage and (h.spec, h.offset) != (target.spec, target.offset)
            for h in reads
        )
        scratch = region.size and scratch + (region.nbytes if overlaps and write.fills else 0)
        account.charge(self.device, scratch)
        try:
            with self.context.copies.writing(storage, self.device, whole=whole) as buffer:
                values[self.written] = target.array(buffer)
                if region.size:
                    self._require_brief(values, work)
                    self._call(work, self._compute, values, region)
        finally:
            account.refund(self.device, scratch)

    def _make(self, values: list[Any], sized: Sized, account: Account) -> list[Handle]:
        device, (first, _, work, scratch) = self.device, sized
        specs = [first] if self._single else self.specs
        skip = not (self._unsized or any(spec.size for spec in specs))
        bounded = specs if self._single else self.call.results
        held = sum(getattr(t, "at_most", t.size) * t.dtype.itemsize for t in bounded)
        held += 0 if skip else scratch
        THREAD.reserve = partial(reserved, self.context.lock, account, device)
        account.charge(device, held)
        try:
            if not skip:
                self._require_brief(values, work)
            if self._measure is not None:
                specs = self._shaped(self._call(work, self._measure, *values))
                copies = max(getattr(result, "copies", 1) for result in self.call.results)
                size = copies * sum(spec.nbytes for spec in specs)
                account.charge(device, size)
                held += size
                skip, work = not size, max(work, *(extent(spec.shape) for spec in specs))
            if skip:
                buffers = [device.empty(spec) for spec in specs]
            else:
                buffers = self._call(work, self._compute, values, first)
                buffers = [buffers] if self.call.single else buffers
            if self._unsized:
                specs = self._shaped([buffer.shape for buffer in buffers])
            held -= sum(spec.nbytes for spec in specs)  # the storages now hold that much
        finally:
            account.refund(device, held)
        return [
            Handle(Storage(spec, account, buffer), spec)
            for spec, buffer in zip(specs, buffers, strict=True)
        ]

    def _shaped(self, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
        return [
            self.context.intern(Tensor(shape, spec.dtype), self.device)
            for shape, spec in zip(shapes, self.specs, strict=True)
        ]

    def _require_brief(self, values: list[Any], work: int) -> None:
        if durations.LEAST_WORK <= work <= self.device.work_limit and self.device.kind == "cpu":
            self.context.lock.outside(durations.require_brief, self.form, self.device, values, work)

    def _call(self, work: int, function: Compute, *arguments: Any) -> NDArray:
        if work <= SMALL_WORK:
            return function(*arguments)
        if work > self.device.work_limit:
            Limit("element steps of one op", self.device.work_limit).check(work, "work in parts")
        return self.context.lock.outside(function, *arguments)


def _if_small(rule: Rule, *sizes: Any) -> Sized | None:
    sized = rule(*sizes)
    return sized if sized and sized[2] <= SMALL_WORK else None


def _returning(function: Compute, style: Style, device: Device) -> Compute:
    """A kernel of any style as a function of a list of operands and its result's spec."""
    empty = device.xp.empty

    def fill(values: list[Any], spec: Tensor) -> NDArray:
        function(*values, buffer := empty(spec.shape, spec.dtype))
        return buffer

    if style is Style.SIZED:
        return lambda values, spec: function(*values, spec)
    return fill if style is Style.FILLS else lambda values, _: function(*values)


class RegionPlan(KernelPlan):
    """`x[index] = value`, or the copy of one element, as a kernel on the view that is selected."""

    has_region = True

    @staticmethod
    def suits(call: Call) -> bool:
        """Whether the call is one of those, with its operands in the usual order."""
        if call.op not in (indexing.getitem, indexing.setitem):
            return False
        in_order = [each.slot for each in call.operands] == [*range(len(call.operands))]
        return in_order and is_basic(call.arguments["index"]) and bool(call.outputs[0].size)

    def _bind(self) -> Bound:
        function: Compute = methodcaller("copy")
        if self.call.write is not None:
            function = partial(assign, self.device.xp)
        return Bound(function, 0, function)

    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        x = operands[0]
        region = Handle(x.storage, sized[0], (x.offset or 0) + sized[1])
        x.storage.refs -= 1  # it borrows the reference of `x`
        return KernelPlan.run(self, (region, *operands[1:]), sized, account)
