"""The SDK's signatures as lines of the public surface, and whether a recorded one still holds.

A signature holds if every call that it accepted still binds, with each value going to the same
parameter and each omitted one getting the same default. So a function may gain parameters with
defaults, and a parameter may gain a default or another way to be passed.
"""

import ast
import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature
from typing import Any

import tensorwire

PREFIX = "signature "

_BY_POSITION = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
_BY_NAME = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
# Users get these from `connect` and from ops, and could not supply their constructors' arguments.
_MADE_BY_THE_SDK = tensorwire.Array, tensorwire.Session
_NEVER_CALLED_BY_USERS = "__init__", "__del__", "__setattr__", "__delattr__"


class _Shown(str):
    """Stands for a default that is no literal, by its repr."""

    def __repr__(self) -> str:
        return f"shown({str(self)!r})"


def _recordable(default: object) -> object:
    if default is Parameter.empty or isinstance(default, _Shown):
        return default
    try:
        return ast.literal_eval(repr(default))
    except (ValueError, SyntaxError):
        return _Shown(re.sub(r" at 0x\w+", "", repr(default)))


def of(function: Callable[..., Any], *, method: bool = False) -> Signature:
    """A signature as it is recorded: with no annotations, and a method's with no `self`."""
    parameters = list(inspect.signature(function).parameters.values())
    if method and parameters[0].kind in _BY_POSITION:
        del parameters[0]
    return Signature(
        [Parameter(p.name, p.kind, default=_recordable(p.default)) for p in parameters]
    )


def parse(line: str) -> tuple[str, Signature]:
    """The name and the signature in a line of the record."""
    name, _, parameters = line.removeprefix(PREFIX).partition(" ")
    return name, of(eval(f"lambda {parameters[1:-1]}: None", {"shown": _Shown}))


def _is_ours(value: object) -> bool:
    """What comes from NumPy or Dask changes with their versions, and is theirs to keep."""
    return callable(value) and (getattr(value, "__module__", None) or "").startswith("tensorwire")


def _members(owner: object) -> Iterator[tuple[str, Any]]:
    for name in dir(owner):
        special = name.endswith("__") and name not in _NEVER_CALLED_BY_USERS
        if (special or not name.startswith("_")) and _is_ours(value := getattr(owner, name, None)):
            yield name, value


def _methods(prefix: str, kind: type) -> Iterator[tuple[str, Signature]]:
    for name, value in _members(kind):
        unbound = not isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)
        yield f"{prefix}.{name}", of(value, method=unbound and not inspect.isclass(value))


def public_modules() -> list[str]:
    """The names of the SDK's modules that have no private part.

    `tensorwire.torch` needs PyTorch, so its own tests keep its record.
    """
    found = (each.name for each in pkgutil.walk_packages(tensorwire.__path__, "tensorwire."))
    return ["tensorwire", *(name for name in found if "._" not in name and "torch" not in name)]


def current() -> dict[str, Signature]:
    """The signature of each public function, class and method, by its dotted name."""
    info = type(tensorwire.__array_namespace_info__())
    found = dict(_methods("tensorwire.__array_namespace_info__()", info))
    for module in public_modules():
        for name, value in _members(importlib.import_module(module)):
            path = f"{module}.{name}"
            if not inspect.isclass(value):
                found[path] = of(value)
                continue
            if value not in _MADE_BY_THE_SDK and _is_ours(value.__init__):
                found[path] = of(value)
            # Another name for Array, and the errors, would only repeat their class's or base's.
            if value.__name__ == name and tensorwire.errors.Error not in value.__mro__[1:]:
                found.update(_methods(path, value))
    return found


def lines() -> set[str]:
    """Today's signatures, as lines of the record."""
    return {f"{PREFIX}{name} {signature}" for name, signature in current().items()}


def _of_kind(signature: Signature, *kinds: object) -> list[Parameter]:
    return [each for each in signature.parameters.values() if each.kind in kinds]


def breaks(old: Signature, new: Signature) -> Iterator[str]:
    """Each way in which a call that `old` accepts would fail under `new`, or change its meaning."""
    places = _of_kind(new, *_BY_POSITION)
    names = {each.name: each for each in _of_kind(new, *_BY_NAME)}
    kept = set()
    for place, was in enumerate(_of_kind(old, *_BY_POSITION, Parameter.KEYWORD_ONLY)):
        now = names.get(was.name)
        if was.kind in _BY_NAME and now is None:
            yield f"{was.name} can no longer be passed by name"
            continue
        if was.kind in _BY_POSITION:
            now = places[place] if place < len(places) else None
            # No call spells a positional-only name, so it may change, though not to another's.
            moved = (
                now
                and now.name != was.name
                and (was.name in new.parameters or now.name in old.parameters)
            )
            if now is None or moved:
                yield f"{was.name} can no longer be passed in place {place}"
                continue
        kept.add(now.name)
        if was.default is not Parameter.empty and repr(now.default) != repr(was.default):
            yield f"{was.name} no longer defaults to {was.default!r}"
    for now in _of_kind(new, *_BY_POSITION, Parameter.KEYWORD_ONLY):
        if now.default is Parameter.empty and now.name not in {*kept, *old.parameters}:
            yield f"{now.name} is new, and has no default"
    yield from _breaks_of_the_rest(old, new)


def _breaks_of_the_rest(old: Signature, new: Signature) -> Iterator[str]:
    """What went to `*args` or `**kwargs` must still go there."""
    for kind, rivals, stars in (
        (Parameter.VAR_POSITIONAL, _BY_POSITION, "*"),
        (Parameter.VAR_KEYWORD, _BY_NAME, "**"),
    ):
        for rest in _of_kind(old, kind):
            if not _of_kind(new, kind):
                yield f"{stars}{rest.name} is gone"
            elif len(_of_kind(new, *rivals)) > len(_of_kind(old, *rivals)):
                yield f"a new parameter takes what went to {stars}{rest.name}"


def broken(record: set[str]) -> list[str]:
    """What today's SDK breaks of the signatures among these lines."""
    today, found = current(), []
    for name, old in (parse(line) for line in sorted(record) if line.startswith(PREFIX)):
        reasons = breaks(old, today[name]) if name in today else ["it is gone"]
        found += (f"{name}{old}: {reason}" for reason in reasons)
    return found
