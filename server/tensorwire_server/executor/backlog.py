"""Puts off a CPU's kernels from a large one onwards, to interpret the ops after it first.

A large kernel empties the cache, and the interpreter is three times slower for a while after it. In
a model, every few ops follow such a kernel. So from the first, results get their buffers at once,
and the kernels run later, in their order, with nothing in between.

Only kernels that no values can make fail are put off, and only on storages that never had a name.
The owner holds the server's lock, and flushes before anything else that touches data, before it
lets go of the lock, and at the end of the batch. Until then nobody may read the session's tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorwire_api.limits import MIB
from tensorwire_server.executor.plans import Launch, Plan, ViewPlan
from tensorwire_server.memory.accounts import SPARES, Account
from tensorwire_server.memory.storage import Failure, Handle
from tensorwire_server.memory.turns import Turns

_MOST_WORK = 2**27  # element steps; a backlog cannot be interrupted
_MOST_FREED = MIB  # bytes that the kernels still need, of tensors that are no longer charged


class Backlog:
    """The kernels that one session has put off."""

    def __init__(
        self, turns: Turns, account: Account, failure_of: Callable[[Exception], Failure]
    ) -> None:
        self.launches: list[Launch] = []
        """Empty unless `flush` has work, or is at it."""
        self._turns, self._account, self._failure_of = turns, account, failure_of
        self._work = self._freed = 0

    def run(self, plan: Plan, operands: Sequence[Any]) -> Sequence[Handle]:
        """Put an op off, or else run it after the backlog."""
        if plan.kernel is not None and plan.may_wait:
            if self._work + plan.kernel.work > _MOST_WORK:
                self.flush()
            if (results := plan.put_off(operands, self._account, self.launches)) is not None:
                self._work += plan.kernel.work
                return results
        if type(plan) is not ViewPlan:
            self.flush()
        return plan.run(operands, self._account)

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
        try:
            self._turns.outside(_run, self.launches)
        except Exception as exception:  # noqa: BLE001 (stored, as any op's failure is)
            failure = self._failure_of(exception)
            for _, arguments, storage, is_new in self.launches:
                if is_new:
                    arguments[-1].fill(0)  # or `clear_error` could show another user's bytes
                storage.mark(failure)
        self.launches.clear()
        self._work = self._freed = 0
        self._turns.notify()


def _run(launches: list[Launch]) -> None:
    for function, arguments, _, _ in launches:
        function(*arguments)
