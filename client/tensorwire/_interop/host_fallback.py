"""Running one of NumPy's functions here, on downloads, because the server has no form of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorwire._core.dispatch import first_handle
from tensorwire._core.handle import Handle
from tensorwire_api import errors


def on_host(
    name: str,
    function: Callable[..., Any],
    values: Sequence[Any],
    named: Mapping[str, Any],
    *,
    written: Any,
) -> Any:
    """Call `function` with each of our arrays downloaded, unless it would write to one."""
    if first_handle(written) is not None:
        raise errors.SignatureError(
            "{op}: has no such form on the server, and on a download its write would be lost",
            op=name,
        )
    seen: dict[int, Any] = {}
    values = [_downloaded(value, name, seen) for value in values]
    return function(*values, **{n: _downloaded(v, name, seen) for n, v in named.items()})


def _downloaded(value: Any, cause: str, seen: dict[int, Any]) -> Any:
    if isinstance(value, Handle):
        if id(value) not in seen:
            array: Any = value
            seen[id(value)] = array._export(cause)
        return seen[id(value)]
    if first_handle(value) is None:
        return value
    items = [_downloaded(item, cause, seen) for item in value]
    return items if isinstance(value, list) else tuple(items)
