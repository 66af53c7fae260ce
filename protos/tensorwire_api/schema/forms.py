"""A call with its sizes left open, so that one plan serves every step of a loop.

A call's *sizes* are its tensors' specs, followed by its *bounds*: the ints of an index or of a
shape. Everything else is its *form*. A *rule* takes sizes and gives what the declaration would.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

from tensorwire_api import errors
from tensorwire_api.limits import KIB, MIB
from tensorwire_api.schema.declare import Call
from tensorwire_api.schema.interning import Interner
from tensorwire_api.schema.spec import Scalar, Tensor, View

WORD_MIN, WORD_MAX = -(2**63), 2**63 - 1
SMALL_WORK = 2**16
"""Element steps. Up to this, a kernel takes less time than giving other threads a turn."""
_MOST_SIZES, _MOST_REMEMBERED = 32, 4096

#: The spec of the result or of the written region; its offset in bytes from the first element of
#: the operand that it lies in; the element steps; and the bytes of working memory to charge.
Sized: TypeAlias = tuple[Tensor, int, int, int]
#: Gives None for sizes that the declaration refuses, or for which it gives another kind of result.
Rule: TypeAlias = Callable[..., Sized | None]


def is_bound(value: Any) -> bool:
    """Whether a value of an index or a shape travels with each call, and not in the form."""
    return type(value) is int and WORD_MIN <= value <= WORD_MAX


def costs(call: Call, scratch: int = 0) -> tuple[int, int]:
    """The work, and the working memory to charge, of a call whose kernel needs `scratch` more."""
    if isinstance(call.outputs[0] if call.outputs else None, View):
        return 0, 0
    work, scratch = call.work, call.scratch + scratch
    return work, 0 if work <= SMALL_WORK and scratch <= MIB else scratch


class Form:
    """An op and its settings, known from one example of a call."""

    def __init__(self, call: Call, names: Iterable[str]) -> None:
        """`names` are the arguments that were given, in the order of the call's sizes."""
        self.call, self.names = call, tuple(names)

    def __repr__(self) -> str:
        return f"<form of {self.call.op.name}>"

    @property
    def bounds(self) -> list[int]:
        """Those of the example."""
        parameters = self.call.op.signature.parameters
        given = (self.call.arguments[name] for name in self.names if parameters[name].type.bounds)
        return [*_bounds_in(tuple(given))]

    def infer(self, sizes: Sequence[Any]) -> Call:
        """Run the declaration on other sizes. If they have no bounds, the example's are kept."""
        op, arguments = self.call.op, self.call.arguments.copy()
        specs = (each for each in sizes if type(each) is not int)
        bounds = [each for each in sizes if type(each) is int][::-1]
        try:
            for name in self.names:
                kind = op.signature.parameters[name].type
                mine = bounds if kind.bounds else []
                had_bounds = bool(mine)
                value = _refilled(arguments[name], specs, mine)
                arguments[name] = kind.convert(value) if had_bounds else value
            return op.infer_bound(arguments)
        except errors.Error as error:
            raise errors.in_op(error, op.name) from None


def _bounds_in(value: Any) -> Iterator[int]:
    if type(value) is slice:
        value = value.start, value.stop, value.step
    if type(value) is tuple:
        for item in value:
            yield from _bounds_in(item)
    elif is_bound(value):
        yield value


def _refilled(value: Any, specs: Iterator[Tensor], bounds: list[int]) -> Any:
    if isinstance(value, Tensor):
        return value if type(value) is Scalar else next(specs).in_slot(value.slot)
    if type(value) is tuple:
        return tuple([_refilled(item, specs, bounds) for item in value])
    if type(value) is slice:
        return slice(*_refilled((value.start, value.stop, value.step), specs, bounds))
    return bounds.pop() if bounds and is_bound(value) else value


class Rules:
    """Makes one session's rules.

    An op's short rule, if its declaration names one, does the usual cases by arithmetic. The rest
    go to the declaration. The latest answers are remembered, since most loops repeat their sizes.
    """

    def __init__(self, intern: Interner) -> None:
        self._intern = intern
        self._remembered = lru_cache(_MOST_REMEMBERED)(operator.call)

    def rule(self, form: Form, device: Any, count: int, size: int) -> Rule | None:
        """The rule of a form that has `count` sizes, and takes `size` bytes as a template.

        None unless it has one result or one write, and is small enough to remember.
        """
        call = form.call
        if not call.single or call.waits or count > _MOST_SIZES or size > KIB:
            return None
        (output,) = call.outputs
        spec = self._intern(output, device)
        declared = partial(_declared, self._intern, form, spec.kind, isinstance(output, View))
        slots = [each.slot for each in call.operands if type(each) is not Scalar]
        short = call.op.rule if slots == sorted(slots) else None  # type: ignore[type-var]
        return partial(self._remembered, (short and short(call, spec.kind, declared)) or declared)


def _declared(intern: Interner, form: Form, kind: Any, view: bool, *sizes: Any) -> Sized | None:
    try:
        call = form.infer(sizes)
    except errors.Error:
        return None
    (output,) = call.outputs
    spec = intern(output, kind.device)
    if isinstance(output, View) is not view or spec.kind is not kind:
        return None
    return spec, getattr(output, "offset", 0), *costs(call)
