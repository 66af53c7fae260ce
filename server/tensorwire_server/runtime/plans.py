"""A plan is a form made ready to run: what does not depend on sizes or data is worked out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from tensorwire_api.schema.forms import Form, Rule, Sized
from tensorwire_api.schema.interning import Interner
from tensorwire_api.schema.spec import Tensor, View
from tensorwire_server.backends.base import Device
from tensorwire_server.compiler import Kernel
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.copies import Copies
from tensorwire_server.memory.fair_lock import FairLock
from tensorwire_server.memory.storage import Handle


class Context(NamedTuple):
    """What a plan needs of the engine."""

    lock: FairLock
    copies: Copies
    intern: Interner


def slot_of(operand: Tensor) -> int:
    """Where a tensor argument stands among the operands that `Plan.run` is given."""
    return cast(int, operand.slot)


class Plan(ABC):
    """Runs calls of one form. The caller holds the lock, and owns the handles that it gets back."""

    has_region = False
    """Whether its `Sized` describes the part of the first operand that it works on."""

    def __init__(self, form: Form, rule: Rule | None, device: Device, context: Context) -> None:
        self.form, self.call, self.device, self.context = form, form.call, device, context
        self.rule = rule
        """None if the plan serves only the sizes of its form's example."""
        self.specs = [context.intern(each, device) for each in form.call.outputs]
        first: Any = self.specs[0] if self.specs else None
        self.sized: Sized = first, 0, 0, 0
        """What a rule would give for that example."""
        self.written = None if form.call.write is None else slot_of(form.call.write.target)

    @property
    def kernel(self) -> Kernel | None:
        """Set if the form can be a node of a graph."""
        return None

    @abstractmethod
    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        """Run on a handle or a Python scalar for each slot. If this raises, nothing has changed."""


class ViewPlan(Plan):
    """Makes views. It touches no data, so it works on a stale, failed or uninitialized storage."""

    def __init__(self, form: Form, rule: Rule | None, device: Device, context: Context) -> None:
        super().__init__(form, rule, device, context)
        self._views = cast(tuple[View, ...], self.call.results)
        self._single = self.call.single and len(self.call.operands) == 1
        if self._single:
            self.sized = self.specs[0], self._views[0].offset, 0, 0
        else:
            self.rule = None

    @property
    def kernel(self) -> Kernel | None:
        return Kernel(self.rule) if self._single and not self.call.waits else None

    def run(self, operands: Sequence[Any], sized: Sized, account: Account) -> Sequence[Handle]:
        if self._single:
            base = operands[0]
            return (Handle(base.storage, sized[0], (base.offset or 0) + sized[1]),)
        bases = (operands[slot_of(view.base)] for view in self._views)
        return [
            Handle(base.storage, spec, (base.offset or 0) + view.offset)
            for base, spec, view in zip(bases, self.specs, self._views, strict=True)
        ]
