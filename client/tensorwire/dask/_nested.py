"""Finding arrays in what a task returns, which may be tuples, lists and dicts of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_DEPTH = 32


def replaced(
    value: Any, kind: type[T], change: Callable[[T], Any], holders: tuple[int, ...] = ()
) -> Any:
    """`value` with `change` applied to each `kind` in it. What holds none is not copied.

    An inner function that called itself would be a cycle, and keep chunks until a collection.
    """
    if isinstance(value, kind):
        return change(value)
    form = type(value)
    named = isinstance(value, tuple) and hasattr(form, "_make")
    if not (named or form in (tuple, list, dict)) or id(value) in holders or len(holders) > _DEPTH:
        return value
    old = value.values() if form is dict else value
    if not any(issubclass(each, (kind, tuple, list, dict)) for each in set(map(type, old))):
        return value
    new = [replaced(each, kind, change, (*holders, id(value))) for each in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    if form is dict:
        return dict(zip(value, new, strict=True))
    return form._make(new) if named else form(new)


def found(value: Any, kind: type[T]) -> list[T]:
    """Each `kind` in `value`."""
    items: list[T] = []

    def note(item: T) -> T:
        items.append(item)
        return item

    replaced(value, kind, note)
    return items
