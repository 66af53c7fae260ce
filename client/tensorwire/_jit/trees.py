"""Nests of tuples, lists and dicts: their leaves, their like with other leaves, and their keys."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tensorwire._core.array import Array
from tensorwire._core.scalars import is_scalar
from tensorwire._numpy.random.generator import Generator
from tensorwire_api import errors, limits

_MOST_LEVELS = limits.NESTING.value


def _items(tree: Any) -> Iterable[tuple[Any, Any]] | None:
    """A container's keys or places, with what is there. None for a leaf."""
    kind = type(tree)
    if isinstance(tree, dict):
        return tree.items()
    if (
        isinstance(tree, list)
        or kind is tuple
        or (isinstance(tree, tuple) and hasattr(kind, "_make"))
    ):
        return enumerate(tree)
    return None


def leaves(tree: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each leaf in order, after a text such as `[0]['w']` that says where it is."""
    if (items := _items(tree)) is None:
        yield path, tree
        return
    limits.NESTING.check(depth + 1)
    for key, item in items:
        yield from leaves(item, f"{path}[{key!r}]", depth + 1)


def mapped(function: Callable[[Any], Any], tree: Any, depth: int = 0) -> Any:
    """A nest like `tree`, with what `function` gives for each leaf in order."""
    if (items := _items(tree)) is None:
        return function(tree)
    limits.NESTING.check(depth + 1)
    kind, inner = type(tree), [mapped(function, item, depth + 1) for _, item in items]
    if isinstance(tree, tuple):
        return tuple(inner) if kind is tuple else kind._make(inner)
    like = copy.copy(tree)  # which keeps what a subclass adds, such as a defaultdict's factory
    for place, item in zip(
        tree if isinstance(tree, dict) else range(len(tree)), inner, strict=True
    ):
        like[place] = item
    return like


def refilled(tree: Any, values: Iterable[Any]) -> Any:
    """A nest like `tree`, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), tree)


def matching(model: Any, tree: Any, what: str, path: str = "") -> list[Any]:
    """The leaves of `tree` in the order of `model`'s. `what` names the two, in case they differ."""
    ours, theirs = _items(model), _items(tree)
    if ours is None and theirs is None:
        return [tree]
    items = dict(ours or ())
    if type(model) is not type(tree) or items.keys() != dict(theirs or ()).keys():
        raise errors.SignatureError(
            "{what} differ in structure: {first} and {second}",
            what=what + (path and f" at {path}"),
            first=_described(model),
            second=_described(tree),
        )
    return [
        leaf
        for key, item in items.items()
        for leaf in matching(item, tree[key], what, f"{path}[{key!r}]")
    ]


def _described(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with keys {[*tree]}"
    if _items(tree) is not None:
        return f"a {type(tree).__name__} of {len(tree)}"
    return "an array" if isinstance(tree, Array) else "None" if tree is None else "a single value"


class _ByIdentity:
    """The key of an object that has no hash. It keeps the object, and so its `id` its own."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _ByIdentity and other._value is self._value


def add_keys(values: Iterable[Any], key: list[Any], passed: list[Any], depth: int = 0) -> None:
    """Add all that a trace depends on to `key`, and the arrays and generators to `passed`.

    This is the hot path of a call. Each value's part of the key starts with what says its length.
    """
    for value in values:
        kind = type(value)
        if kind is Array:
            spec = value._spec  # equal specs need not be one object, so it is not the key itself
            key += spec.kind, spec.shape or is_scalar(value), spec.strides
            passed.append(value)
        elif kind is float:
            key += kind, value if value and value == value else repr(value)
        elif kind is int or kind is str or kind is bool or value is None:
            key += kind, value
        elif _items(value) is not None:
            if depth >= _MOST_LEVELS:
                limits.NESTING.check(depth + 1)
            key += kind, len(value)
            if is_dict := isinstance(value, dict):
                key += [name if type(name) is str else constant_key(name) for name in value]
            add_keys(value.values() if is_dict else value, key, passed, depth + 1)
        elif isinstance(value, Array):
            add_keys((value._place(None),), key, passed)
        elif isinstance(value, np.ndarray):
            key += np.ndarray, value.dtype, value.shape
            passed.append(value)
        elif isinstance(value, Generator):
            key += Generator, value._device
            passed.append(value)
        else:
            key += object, constant_key(value)


def constant_key(value: Any) -> Any:
    """What is equal for two constants only if a function would trace alike with either."""
    kind = type(value)
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, float | complex):
        return kind, repr(value)
    if kind is slice:
        return kind, *map(constant_key, (value.start, value.stop, value.step))
    if kind is tuple:
        return kind, *map(constant_key, value)
    if kind is set or kind is frozenset:
        return kind, frozenset(map(constant_key, value))
    try:
        hash(value)
    except TypeError:
        return _ByIdentity(value)
    return kind, value
