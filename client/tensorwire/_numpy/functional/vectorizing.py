"""`vectorize`. A function of single numbers is Python, so it runs on the host."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorwire._numpy.host import device_among, downloaded, uploaded

__all__ = ["vectorize"]


def _giving_host_values(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*values: Any, **named: Any) -> Any:
        return downloaded(function(*values, **named))  # it may use the drop-in, as in `np.exp(t)`

    return wrapper


class vectorize(np.vectorize):
    """NumPy's class, whose calls download their arguments and upload their results."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function for each element."""
        if not callable(self.pyfunc):  # `@vectorize(otypes=...)` is being given its function
            return super().__call__(*args, **kwargs)
        on_host = np.vectorize(
            _giving_host_values(self.pyfunc),
            otypes=self.otypes,
            excluded=self.excluded,
            cache=self.cache,
            signature=self.signature,
        )
        found = on_host(*downloaded(args), **downloaded(kwargs))
        return uploaded(found, device_among(*args, *kwargs.values()))
