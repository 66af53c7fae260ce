"""Plans: what is the same for every call of one form, whatever its shapes and bounds.

A session keeps them in one cache. A form that has a rule is found by its key. A call that no rule
serves gets a plan of its own, which is found by the key together with the call's sizes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from tensorwire._session.session import Session
from tensorwire._session.templates import ID_BYTES
from tensorwire_api import limits
from tensorwire_api.schema.declare import Call, Op
from tensorwire_api.schema.forms import Form
from tensorwire_api.schema.spec import View
from tensorwire_api.wire import templates

Key: TypeAlias = tuple[Any, ...]


class CallPlan:
    """How to queue a call."""

    __slots__ = (
        "bases",
        "device",
        "plain",
        "rule",
        "single",
        "specs",
        "template",
        "waits",
        "written",
    )

    def __init__(self, call: Call, names: Sequence[str], session: Session, words: int) -> None:
        """`words` is the length of a record, but for its results."""
        names_one = call.target is not None or not call.device
        self.device = session._device(call.target) if names_one else call.device
        serialized = templates.encode(call, names)
        limits.TEMPLATE_BYTES.check(len(serialized) + ID_BYTES)
        self.template = session._queue.template(serialized, words + len(call.results))
        self.rule: Any = None
        self.specs = [session._intern(result, self.device) for result in call.results]
        """Those of the call from which the plan was made."""
        self.bases = [each.base.slot if isinstance(each, View) else None for each in call.results]
        self.written = None if call.write is None else call.write.target.slot
        self.single = call.single
        self.waits = call.waits or session._eager
        self.plain = self.single and self.written is None and not self.waits
        """Whether the call just queues one result."""


def make(
    session: Session, op: Op, arguments: Mapping[str, Any], key: Key, sizes: list[Any], words: int
) -> CallPlan:
    """Run the declaration for a call that has no plan, and keep its plan."""
    call, plans = op.infer(arguments), session._plans
    plan = CallPlan(call, [*arguments], session, words)
    size = len(plan.template.serialized)
    if key not in plans:
        plan.rule = session._rules.rule(Form(call, arguments), plan.device, len(sizes), size)
    weight = len(key) + len(sizes) + len(plan.specs) + size // 8 + 8
    plans.add(key if plan.rule else (key, *sizes), plan, weight)
    if session._link.failure is not None:  # it failed meanwhile, and the cache must stay empty
        plans.clear()
    return plan
