"""Getting xarray to index our arrays as it indexes NumPy's.

xarray picks an indexing adapter by looking for `__array_namespace__`. The adapter for arrays that
have it refuses pointwise indexing, so `idxmax` fails, and takes an assignment to two lists of
positions as pointwise, so it writes other elements than with NumPy's arrays. The adapter that comes
next is right for us, and there is no way to ask for it. So the method hides from that one look-up.
If xarray moves the look-up, it gets the first adapter again.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class _Hidden:
    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_name == "as_indexable":
            if caller.f_globals.get("__name__") == "xarray.core.indexing":
                raise AttributeError(self._method.__name__)
        return self._method.__get__(instance, owner)


def hidden_from_xarrays_indexing(method: F) -> F:
    """A method that everything sees but the function in which xarray picks its adapter."""
    return cast(F, _Hidden(method))
