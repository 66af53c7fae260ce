"""Operators and indexing, done in line when the session has a plan for them.

They are most ops of most programs, and take half the time this way. Each shortcut builds the same
key and the same record as `dispatch.call`, and leaves whatever is new, wrong or unusual to the
general method that it wraps.
"""

from __future__ import annotations

from collections.abc import Callable
from sys import _getframe
from typing import Any, TypeVar

import numpy as np

from tensorwire._core.arguments import basic_index
from tensorwire._core.dispatch import arranged
from tensorwire._session.sites import BASES, THREAD, here
from tensorwire_api.ops import indexing
from tensorwire_api.ops.elementwise import Elementwise
from tensorwire_api.schema.declare import Op
from tensorwire_api.schema.forms import WORD_MAX, WORD_MIN
from tensorwire_api.schema.spec import int_class
from tensorwire_api.wire.templates import float_to_word

F = TypeVar("F", bound=Callable[..., Any])
_GETITEM, _SETITEM = indexing.getitem, indexing.setitem


def _number(value: Any, dtype: Any) -> tuple[Any, int] | tuple[None, None]:
    """What stands for a real number in a key, and its word."""
    if type(value) is not int:
        value = _as_number(value, dtype)
    if type(value) is float:
        return float, float_to_word(value)
    if type(value) is int and WORD_MIN <= value <= WORD_MAX:
        return int_class(value), value
    return None, None


def _as_number(value: Any, dtype: Any) -> Any:
    """A NumPy scalar of the array's dtype acts just as a Python number, which needs no upload."""
    return value.item() if isinstance(value, np.generic) and value.dtype == dtype else value


def binary(op: Op, general: F, *, reflected: bool = False) -> F:
    """`x + other`, or `other + x`, where `other` is an array or a real number."""
    takes_numbers = isinstance(op, Elementwise)

    def method(self: Any, other: Any) -> Any:
        kind = type(self)
        if not kind._quick:
            return general(self, other)
        spec = self._spec
        if type(other) is kind:
            theirs, word = other._spec.kind, other._id
        elif type(other) is float:
            theirs, word = float, float_to_word(other)
        else:
            theirs, word = _number(other, spec.dtype)
        session = spec.device.session
        plan = session._plans.get((op, theirs, spec.kind) if reflected else (op, spec.kind, theirs))
        if plan is None or not plan.plain:
            return general(self, _as_number(other, spec.dtype) if takes_numbers else other)
        if type(other) is not kind:
            sized = plan.rule(spec)
        else:
            sized = plan.rule(other._spec, spec) if reflected else plan.rule(spec, other._spec)
        if sized is None:
            return general(self, other)
        queue, id_ = session._queue, session._next_id()
        try:  # the usual case of `here`, in line
            site = BASES[id((frame := _getframe(1)).f_code)]
            site = site + frame.f_lasti + THREAD.tag if site > 0 else here(2)
        except (KeyError, ValueError):
            site = here(2)
        if reflected:
            queue.records.extend((plan.template, site, word, self._id, id_))
        else:
            queue.records.extend((plan.template, site, self._id, word, id_))
        result = kind(id_, sized[0])
        queue.ops += 1
        if queue.ops >= queue.due:
            session._link.nudge(session._timeout)
        return result

    return method  # type: ignore[return-value]


def in_place(op: Op, general: F) -> F:
    """`x += other`, likewise."""
    parameters = arranged(op, 2, ("out",))

    def method(self: Any, other: Any) -> Any:
        kind = type(self)
        if not kind._quick or not (spec := self._spec).shape:  # a scalar is not changed
            return general(self, other)
        if type(other) is kind:
            theirs, word, sizes = other._spec.kind, other._id, (spec, other._spec, spec)
        else:
            (theirs, word), sizes = _number(other, spec.dtype), (spec, spec)  # type: ignore[assignment]
        session = spec.device.session
        plan = session._plans.get((op, parameters, spec.kind, theirs, spec.kind))
        if plan is None or plan.waits or not _is_private(self) or not plan.rule(*sizes):
            return general(self, _as_number(other, spec.dtype))
        queue = session._queue
        queue.records.extend((plan.template, here(2), self._id, word, self._id))
        queue.ops += 1
        if queue.ops >= queue.due:
            session._link.nudge(session._timeout)
        return self

    return method  # type: ignore[return-value]


def _is_private(x: Any) -> bool:
    """Whether a write to `x` concerns no name, and no note of `iteration.py`."""
    cell = x._named
    return cell is None or not (cell[0] or len(cell) > 1)


def selection(general: F) -> F:
    """`x[index]`, for a basic index."""

    def method(self: Any, index: Any) -> Any:
        kind = type(self)
        if not kind._quick:
            return general(self, index)
        spec = self._spec
        pattern, bounds = basic_index(index)
        session = spec.device.session
        plan = session._plans.get((_GETITEM, spec.kind, pattern))
        if plan is None or not plan.plain or (sized := plan.rule(spec, *bounds)) is None:
            return general(self, index)
        queue, id_ = session._queue, session._next_id()
        queue.records.extend((plan.template, here(2), self._id, *bounds, id_))
        result = kind(id_, sized[0])
        if plan.bases[0] is not None:
            result._named = self._named or self._name_cell()  # `_share`, in line
            result._base = self if self._base is None else self._base
        queue.ops += 1
        if queue.ops >= queue.due:
            session._link.nudge(session._timeout)
        return result

    return method  # type: ignore[return-value]


def assignment(general: F) -> F:
    """`x[index] = value`, for a basic index and an array or a real number."""

    def method(self: Any, index: Any, value: Any) -> None:
        kind = type(self)
        if not kind._quick:
            return general(self, index, value)  # type: ignore[no-any-return]
        spec = self._spec
        pattern, bounds = basic_index(index)
        if type(value) is kind:
            theirs, word, sizes = value._spec.kind, value._id, (spec, value._spec, *bounds)
        else:
            (theirs, word), sizes = _number(value, spec.dtype), (spec, *bounds)
        session = spec.device.session
        plan = session._plans.get((_SETITEM, spec.kind, pattern, theirs))
        if plan is None or plan.waits or not _is_private(self) or not plan.rule(*sizes):
            return general(self, index, _as_number(value, spec.dtype))  # type: ignore[no-any-return]
        queue = session._queue
        queue.records.extend((plan.template, here(2), self._id, *bounds, word))
        queue.ops += 1
        if queue.ops >= queue.due:
            session._link.nudge(session._timeout)
        return None

    return method  # type: ignore[return-value]
