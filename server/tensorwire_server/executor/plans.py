"""A plan is a call made ready to run: what does not depend on the data is already worked out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

from tensorwire_api.ops import linalg, reductions, searching
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.spec import Interner, Tensor, View
from tensorwire_server.backends.base import Compute, Device
from tensorwire_server.fusion.recipes import Recipe, recipe_for
from tensorwire_server.memory.accounts import Account
from tensorwire_server.memory.copies import Copies
from tensorwire_server.memory.storage import Handle
from tensorwire_server.memory.turns import Turns

_NEVER_FAIL = (
    *(linalg.matmul, searching.argmax, searching.argmin),
    *(reductions.sum_, reductions.mean, reductions.max_, reductions.min_),
)


class Context(NamedTuple):
    """What a plan needs of the engine."""

    turns: Turns
    copies: Copies
    intern: Interner


class Kernel(NamedTuple):
    """A call as a bare function of its operands' values. The caller makes its device current."""

    function: Compute
    work: int
    scratch: int
    fills: bool = False
    """Whether it takes its results' buffers after the operands, instead of returning one."""
    elementwise: bool = False
    """Whether such a buffer may be exactly an operand."""


#: A function and its arguments; the tensors whose storages it is to make; and those that it writes.
Launch: TypeAlias = tuple[Compute, Sequence[Any], Sequence[Handle], Sequence[Handle]]


def slot_of(operand: Tensor) -> int:
    """Where a tensor argument stands among the operands that `Plan.run` is given."""
    return cast(int, operand.slot)


class Plan(ABC):
    """Runs one call. The caller holds the lock, and owns the handles that it gets back."""

    def __init__(self, call: Call, device: Device, context: Context) -> None:
        self.call, self.device, self.context = call, device, context
        self.specs = [context.intern(result, device) for result in call.results]
        self.written = None if call.write is None else slot_of(call.write.target)
        self.recipe: Recipe | None = None
        """Set if a session may defer the call, and fuse it with others."""
        self.kernel: Kernel | None = None
        """Set if that is all there is to the call, so long as its operands are at home."""
        self.large = False
        """Whether that kernel keeps a CPU busy for long, and so runs without the lock."""
        self.trifling = False
        """Whether, from operands that are at home, it just makes one number, and at once."""

    @cached_property
    def link(self) -> Recipe | None:
        """What the call would add to a chain, whatever its size."""
        return recipe_for(self.call, self.device, self.context.intern)

    @property
    def may_fail(self) -> bool:
        """Whether some values could make the kernel raise."""
        return not (self.call.op in _NEVER_FAIL or self.link)

    @cached_property
    def may_wait(self) -> bool:
        """Whether the kernel can be put off: it takes no memory but its result's buffer."""
        kernel = self.kernel
        plain = kernel and not kernel.scratch and (kernel.fills or self.written is not None)
        return bool(plain and self.device.kind == "cpu" and not (self.recipe or self.may_fail))

    def put_off(
        self, operands: Sequence[Any], account: Account, launches: list[Launch]
    ) -> Sequence[Handle] | None:
        """`run`, but adding the kernel to `launches`. None, with nothing done, if it cannot."""
        return None

    @abstractmethod
    def run(self, operands: Sequence[Any], account: Account) -> Sequence[Handle]:
        """Run on a handle or a Python scalar for each slot. If this raises, nothing has changed."""


class ViewPlan(Plan):
    """Makes views. It touches no data, so it works on a stale, failed or uninitialized storage."""

    def __init__(self, call: Call, device: Device, context: Context) -> None:
        super().__init__(call, device, context)
        views = cast(tuple[View, ...], call.results)
        self.views = [
            (slot_of(view.base), spec, view.offset)
            for view, spec in zip(views, self.specs, strict=True)
        ]

    def run(self, operands: Sequence[Any], account: Account) -> Sequence[Handle]:
        results = []
        for slot, spec, offset in self.views:
            base = operands[slot]
            results.append(Handle(base.storage, spec, (base.offset or 0) + offset))
        return results
