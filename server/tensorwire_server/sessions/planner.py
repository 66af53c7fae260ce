"""A session's plans: one for each form, or where no rule serves, one for each set of sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorwire_api import errors
from tensorwire_api.caches import Cache
from tensorwire_api.schema.forms import Form, Rules, Sized
from tensorwire_api.v1 import session_pb2 as pb
from tensorwire_api.wire import templates
from tensorwire_server.memory.fair_lock import MANY
from tensorwire_server.runtime import Engine, Plan
from tensorwire_server.sessions.records import Key, ParsedTemplate

_CACHE_WORDS = 30_000  # of keys, templates and results, in each cache


class Planner:
    """Finds the plan for a record."""

    def __init__(self, engine: Engine) -> None:
        self.by_form: Cache[Key, Any] = Cache(_CACHE_WORDS)
        """Plans that have a rule."""
        self._by_sizes: Cache[Key, Plan] = Cache(_CACHE_WORDS)
        self._engine, self._rules = engine, Rules(engine.intern)

    def find(self, key: Key, operands: Sequence[Any], sizes: tuple[Any, ...]) -> tuple[Plan, Sized]:
        """The plan, and what it gives for these sizes. Raises the declaration's error."""
        plan = self.by_form.get(key)
        if plan is not None and (sized := plan.rule(*sizes)) is not None:
            return plan, sized
        if (plan := self._by_sizes.get((key, sizes))) is None:
            template: ParsedTemplate = key[0]
            words = len(sizes) + len(operands) + template.results + template.size // 8 + 8
            plan = self._engine.lock.outside_if(words > MANY, self._make, key, operands, sizes)
            if plan.rule is not None:
                self.by_form.add(key, plan, words)
                return self.find(key, operands, sizes)
            self._by_sizes.add((key, sizes), plan, words)
        return plan, plan.sized

    def _make(self, key: Key, operands: Sequence[Any], sizes: tuple[Any, ...]) -> Plan:
        """This reads only specs, so it needs no lock."""
        template: ParsedTemplate = key[0]
        form = self._form(template, operands, sizes)
        general = key not in self.by_form and _has_usual_holes(template, form)
        device = self._engine.device_of(form.call)
        rule = self._rules.rule(form, device, len(sizes), template.size) if general else None
        return self._engine.plan(form, rule)

    def _form(
        self, template: ParsedTemplate, operands: Sequence[Any], sizes: Sequence[Any]
    ) -> Form:
        op, arguments = self._engine.op(template.message.op), template.arguments(operands, sizes)
        call = op.infer(arguments)
        if len(call.results) != template.results:
            raise errors.SignatureError(
                "{op}: gives {results} results, and the template has {given}",
                op=op.name,
                results=len(call.results),
                given=template.results,
            )
        return Form(call, arguments)


def _has_usual_holes(template: ParsedTemplate, form: Form) -> bool:
    """Whether its bounds are those that a rule takes. A client may put them in other places."""
    usual = pb.Template.FromString(templates.encode(form.call, form.names))
    return usual.arguments == template.message.arguments
