"""The decorator that makes the generated functions of `_ops` run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tensorwire._core.array import Array
from tensorwire._core.dispatch import call
from tensorwire_api.ops import OPS

F = TypeVar("F", bound=Callable[..., Any])


def remote(name: str, results: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Give a typed `def` its body. The op checks the arguments, so even their count is typed."""
    op = OPS[name]

    def decorate(declared: F) -> F:
        def function(*values: Any, **named: Any) -> Any:
            return call(Array, op, values, named)

        def with_named_results(*values: Any, **named: Any) -> Any:
            return results and results(*call(Array, op, values, named))

        return cast(F, functools.wraps(declared)(with_named_results if results else function))

    return decorate
