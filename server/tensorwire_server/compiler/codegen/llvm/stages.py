"""When a kernel computes each of its values.

Calls of NumPy's loops cut a kernel into *stages*. Each stage computes the operands of the next
calls for a whole block of elements, into arrays on the stack. The last one has no calls, and
gives the results.
"""

from __future__ import annotations

from collections.abc import Sequence

from tensorwire_server.compiler.codegen.llvm.operations import is_generated
from tensorwire_server.compiler.codegen.signatures import UNIFORM, Signature
from tensorwire_server.compiler.nests.ir import Instruction

ACCESSES = ("load", "index", "gather")
"""The instructions whose last number is that of an access."""
_OWN = (*ACCESSES, "number", "position", "astype")


def uses(instruction: Instruction) -> Sequence[int]:
    """The instructions whose values one takes."""
    name = instruction[0]
    if name in ("load", "index", "number"):
        return ()
    return instruction[2:3] if name in ("position", "gather") else instruction[2:]


class Stages:
    """Everything here numbers instructions."""

    def __init__(self, signature: Signature) -> None:
        self._code = code = signature.code
        self.uniform: set[int] = set()
        """Those whose values are the same all along the last axis, and so are computed before."""
        self.calls: list[list[int]] = [[]]
        """Those that end each stage."""
        depths: list[int] = []
        for n, instruction in enumerate(code):
            name, operands = instruction[0], uses(instruction)
            depths.append(max((depths[each] for each in operands), default=0))
            if name not in _OWN and not is_generated(name, code[operands[-1]][1]):
                self.calls[depths[n]].append(n)
                depths[n] += 1
                self.calls += [[]] * (depths[n] == len(self.calls))
            elif self.uniform.issuperset(operands):
                if name not in ACCESSES or signature.operands[instruction[-1]].step == UNIFORM:
                    self.uniform.add(n)
        self.stage = {n: -1 for calls in self.calls for n in calls}
        """For each that is needed, the first stage that needs it; for a call, -1."""
        self.saved = {*self.stage}
        """Those that have an array."""
        for stage, calls in enumerate(self.calls):
            operands = [each for n in calls for each in uses(code[n])]
            self.saved.update(operands)
            self._need(stage, operands if calls else [*signature.results])

    def _need(self, stage: int, needed: list[int]) -> None:
        for n in needed:
            if n not in self.stage:
                self.stage[n] = stage
                needed += uses(self._code[n])
            elif self.stage[n] < stage and uses(self._code[n]) and n not in self.uniform:
                self.saved.add(n)
