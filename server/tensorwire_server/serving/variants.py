"""One graph of a published function, with the tensors that it closes over, and running it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tensorwire_api import errors
from tensorwire_server import interrupts
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.storage import Handle
from tensorwire_server.runtime import Engine
from tensorwire_server.runtime.calls import Pacing, call_compiled, compiled_for
from tensorwire_server.runtime.evaluate_function import evaluate_function
from tensorwire_server.runtime.failures import Failures
from tensorwire_server.runtime.functions import Defined


class Variant(NamedTuple):
    """The function for arguments of one shape. Its callers hold the server's lock."""

    defined: Defined
    closed_over: Sequence[Handle]
    seeds: Sequence[int]

    def compile(self, engine: Engine, account: Account, arguments: Sequence[Handle]) -> int:
        """Compile it unless that has been done, and give the bytes that a call is charged."""
        inputs = [*arguments, *self.closed_over]
        compiled = compiled_for(self.defined, inputs, *_context(engine, account))
        return 0 if isinstance(compiled, str) else compiled.charge

    def run(
        self, engine: Engine, account: Account, arguments: Sequence[Handle], counter: int
    ) -> list[Handle]:
        """The results of a call, which stops if the thread's work becomes unwanted.

        As under `jit`, a failure on the way marks what it writes. So all else is refused first.
        """
        inputs = [*arguments, *self.closed_over]
        if self.defined.written:
            charge, device = self.compile(engine, account, arguments), inputs[0].spec.device
            account.charge(device, charge)
            account.refund(device, charge)
        for each in self.closed_over:
            if (earlier := each.storage.failure) is not None:
                raise errors.PreconditionError(
                    "an array that it closes over is marked by an earlier failure ({cause}); clear "
                    "that array's error, or publish the function with new arrays",
                    cause=earlier.error,
                )
        for each in inputs:
            each.storage.check()
        failures, pacing = _context(engine, account)
        generators = [(seed, counter) for seed in self.seeds]
        results = call_compiled(self.defined, inputs, generators, failures, 0, pacing, lambda _: 0)
        if results is None:
            results = evaluate_function(
                self.defined, inputs, generators, failures, pacing.checkpoint
            )
        if failures.latest is not None:
            for each in results:
                each.storage.drop()
            raise errors.reworded(failures.latest.error)
        return results


def _context(engine: Engine, account: Account) -> tuple[Failures, Pacing]:
    check, turns = interrupts.THREAD.check, engine.lock.paced(itertools.repeat(None))

    def checkpoint() -> None:
        next(turns)
        check()

    return Failures(engine, account, "", lambda _: None), Pacing(checkpoint, check)
