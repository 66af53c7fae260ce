"""Puts off a CPU's kernels from a large one onwards, to interpret the ops after it first.

A large kernel empties the cache, and the interpreter is much slower for a while after it. In
a model, every few ops follow such a kernel. So from the first, results get their buffers at once,
and the kernels run later, in their order, with nothing in between.

Only kernels that no values can make fail are put off, and only on storages that never had a name.
The owner holds the server's lock, and flushes before anything else that touches data, before it
lets go of the lock, and at the end of the batch. Until then nobody may read the session's tensors.
A kernel can still fail, for want of working memory. Its error then spreads as if none had waited,
but for a replayed stretch, which is one launch, and fails or inherits as a whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import length_hint
from typing import Any, TypeAlias, cast

from tensorwire_api.limits import MIB
from tensorwire_server.backends.base import Compute
from tensorwire_server.executor.launches import Step
from tensorwire_server.executor.plans import Launch, Plan, ViewPlan, slot_of
from tensorwire_server.memory.accounts import SPARES, Account
from tensorwire_server.memory.storage import Handle, Storage
from tensorwire_server.memory.turns import Turns

_MOST_WORK = 2**27  # element steps; a backlog cannot be interrupted
_WORK_AT_ONCE = {"cpu": 2**20, "cuda": 2**30}  # under the lock, where a GPU only launches kernels
_MOST_FREED = MIB  # bytes that the kernels still need, of tensors that are no longer charged

#: An op's place in the client's program, and its plan. For a stretch, its first place, and None.
Cause: TypeAlias = tuple[int, Plan | None]
#: Marks storages with an error, which it also reports.
Fail: TypeAlias = Callable[[Exception, Cause, Sequence[Storage]], None]


class Load:
    """What the steps of a stretch come to, and so how they may run: at once, later, or either."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.work = 0
        self.size = 0
        """The bytes that they allocate in all, which whoever lays them out sets."""
        self.large = False
        """Whether they must run without the lock."""
        self._plain, self._written = True, False
        for step in steps:
            self.add(step)

    def add(self, step: Step, *, named: bool = False) -> bool:
        """Count a step, which may use a named storage. False if they can no longer run together."""
        plan = cast(Plan, step.plan)
        if self._written and plan.may_fail:  # a write is not undone
            return False
        self._written |= step.changes is not None
        self.work += step.kernel.work
        self._plain &= plan.may_wait and not named and self.work <= _MOST_WORK
        self.large |= plan.large or self.work > _WORK_AT_ONCE[plan.device.kind]
        return self._plain or not self.large

    @property
    def may_wait(self) -> bool:
        """Whether they can be put off, which takes all of their buffers at once."""
        return self._plain and self.size <= _MOST_FREED


class Backlog:
    """The kernels that one session has put off."""

    def __init__(self, turns: Turns, account: Account, fail: Fail) -> None:
        self.launches: list[Launch] = []
        """Empty unless `flush` has work, or is at it."""
        self._turns, self._account, self._fail = turns, account, fail
        self._ops: list[tuple[Cause, Sequence[Any]]] = []  # one for each launch
        self._work = self._freed = 0

    def run(self, cause: tuple[int, Plan], operands: Sequence[Any]) -> Sequence[Handle]:
        """Put an op off, or else run it after the backlog."""
        plan = cause[1]
        if plan.kernel is not None and plan.may_wait:
            if self._work + plan.kernel.work > _MOST_WORK:
                self.flush()
            if (results := plan.put_off(operands, self._account, self.launches)) is not None:
                self._work += plan.kernel.work
                self._ops.append((cause, operands))
                return results
        if type(plan) is not ViewPlan:
            self.flush()
        return plan.run(operands, self._account)

    def make_room(self, load: Load) -> None:
        """Flush, unless a stretch with that load could be added."""
        fits = self._work + load.work <= _MOST_WORK and self._freed + load.size <= _MOST_FREED
        if not (fits and load.may_wait):
            self.flush()

    def add(self, launch: Launch, load: Load, cause: Cause, inputs: Sequence[Handle]) -> None:
        """Put off a stretch, for which there is room."""
        self.launches.append(launch)
        self._ops.append((cause, inputs))
        self._work += load.work
        self._freed += load.size

    def run_now(self, run: Compute, cells: list[Any]) -> Any:
        """Run a large stretch that cannot wait, as a backlog of its own. Nothing is put off."""
        self.launches.append((run, (cells,), (), ()))
        try:
            return self._turns.outside(run, cells)
        finally:
            self.launches.clear()
            self._turns.notify()

    def before_freeing(self, size: int) -> None:
        """Say that a storage of that many bytes is about to be refunded."""
        self._freed += size
        if self._freed > _MOST_FREED:
            self.flush()

    def flush(self) -> None:
        """Run the kernels, without the lock."""
        if not self.launches:
            return
        # Another session of the account could take a spare that these kernels have yet to use.
        self._account.drop_spares(room=SPARES)
        rest = iter(self.launches)
        try:
            self._turns.outside(_run, rest)
        except Exception as exception:  # noqa: BLE001 (stored, as any op's failure is)
            self._go_on(len(self.launches) - length_hint(rest) - 1, exception)
        self.launches.clear()
        self._ops.clear()
        self._work = self._freed = 0
        self._turns.notify()

    def _go_on(self, failed: int, exception: Exception) -> None:
        """Store the error of one launch, and take the rest singly, since some may inherit it."""
        unmade: set[Storage] = set()
        for number in range(failed, len(self.launches)):
            function, arguments, made, written = self.launches[number]
            cause, operands = self._ops[number]
            new = [each.storage for each in made]
            storages = new + [each.storage for each in written]
            for storage in new:
                storage.mark(None)  # as a spare, it may have been a result that failed
            try:
                if number == failed:
                    raise exception
                _check(cause[1], operands)
                self._turns.outside(function, *arguments)
            except Exception as error:  # noqa: BLE001
                self._fail(error, cause, storages)
                unmade.update(new)
            else:
                for storage in storages:
                    storage.mark(None)  # if it had failed, all of it has now been overwritten
                unmade.difference_update(storages)
        for storage in unmade:
            if storage.buffers:  # `clear_error` would show what was there before
                storage.discard(storage.spec.device)


def _check(plan: Plan | None, operands: Sequence[Any]) -> None:
    """Raise the failure that an op or a stretch inherits, if there is one."""
    for slot, operand in enumerate(operands):
        if type(operand) is Handle and not (plan and slot == plan.written):
            operand.storage.check()
    if plan and (write := plan.call.write) is not None:
        storage = operands[slot_of(write.target)].storage
        if not (write.fills and write.nbytes == storage.spec.nbytes):
            storage.check()


def _run(launches: Iterable[Launch]) -> None:
    for function, arguments, _, _ in launches:
        function(*arguments)
